//! Builds a [`Jit`], with its cache sized and its stubs in place.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::{Countdowns, FaultInjector, FixedPoints, Generator, Jit, Paths, State};
use crate::announce::Announcer;
use crate::arch::{Architecture, RuntimeAddresses};
use crate::cache::{CodeCache, Memory, block_bytes};
use crate::code::{Code, Link, Service, Stub};
use crate::ledger::Ledger;
use crate::lock::lock;
use crate::opt::Optimiser;
use crate::threads::Parked;
use crate::{CacheSize, Error, Options, Program, Repeat, Tier};

/// More than the stubs need. They do not count against the size that the user gives.
const STUB_ROOM_BYTES: u32 = 8 << 10;
/// A soak's cache is no larger than this, unless the program's functions are.
const SOAK_CACHE_BYTES: u32 = 16 << 10;

pub(crate) fn reserve_memory(
    architecture: &dyn Architecture,
    options: &Options,
    announcer: &Announcer,
) -> Result<Memory, Error> {
    let bytes = options.code_cache.unwrap_or(CacheSize::DEFAULT).bytes();
    let limit_mib = (architecture.reach_bytes() - STUB_ROOM_BYTES) >> 20;
    if bytes > limit_mib << 20 {
        return Err(Error::CacheOutOfReach { limit_mib });
    }
    let size_bytes = STUB_ROOM_BYTES + bytes;
    match announcer.reserve_dll(size_bytes)? {
        Some(dll) => Memory::of_dll(dll),
        None => Memory::reserve(size_bytes, options.memory, options.cache_address),
    }
}

impl<'a> Jit<'a> {
    pub(crate) fn new(
        architecture: &'static dyn Architecture,
        memory: Memory,
        program: &'a Program,
        options: &Options,
        ledger: &'a Ledger,
        announcer: Announcer,
        runtime_addresses: fn(&[AtomicU64], Option<u64>) -> RuntimeAddresses,
    ) -> Result<Self, Error> {
        let bytecode = &program.bytecode;
        let entries: Box<[_]> = bytecode.function_ids().map(|_| AtomicU64::new(0)).collect();
        let countdowns = Countdowns::new(bytecode, options.tier);
        let heat = (options.tier == Tier::Auto).then(|| countdowns.heat_table_address());
        let generator = Generator {
            optimiser: Optimiser::new(architecture, bytecode),
            architecture,
            bytecode,
            runtime: runtime_addresses(&entries, heat),
            witness: options.witness,
            frame_pointers: !options.omit_frame_pointers,
            listings: !options.emit.is_empty(),
            last_id: AtomicU32::new(0),
        };
        let room =
            |code: &Code| block_bytes(&code.machine, announcer.gap_bytes(&code.machine)).sum();

        let function_bytes = match (options.code_cache, options.repeat) {
            (Some(size), _) => size.bytes(),
            (None, Repeat::Times(_)) => CacheSize::DEFAULT.bytes(),
            (None, Repeat::Soak(_)) => {
                // Inlining makes optimised code larger.
                let growth = if options.tier == Tier::Baseline { 1 } else { 4 };
                let sizes = bytecode.function_ids().map(|id| room(&generator.baseline(id)));
                soak_cache_bytes(sizes.map(|bytes: u32| bytes.saturating_mul(growth)))
            }
        };
        generator.last_id.store(0, Relaxed);
        let stubs: Vec<_> = Stub::ALL.iter().map(|&stub| generator.stub(stub)).collect();
        let stub_bytes: u32 = stubs.iter().map(room).sum();
        assert!(stub_bytes <= STUB_ROOM_BYTES);

        let mut jit = Self {
            bytecode,
            generator,
            entries,
            fixed: FixedPoints::default(),
            tier: options.tier,
            countdowns,
            too_large: bytecode.function_ids().map(|_| AtomicBool::new(false)).collect(),
            paths: Paths::new(ledger),
            state: Mutex::new(State {
                cache: CodeCache::new(architecture, ledger, memory, stub_bytes + function_bytes),
                faults: FaultInjector::new(options.fault),
                announcer,
                setbacks: HashMap::new(),
                shelved: HashMap::new(),
            }),
        };
        jit.edit_while_parked(Parked::NONE, |edit| {
            stubs.into_iter().for_each(|stub| edit.load(stub))
        })?;
        jit.fixed = jit.find_fixed_points();
        Ok(jit)
    }

    fn find_fixed_points(&self) -> FixedPoints {
        let cache = &lock(&self.state).cache;
        let address = |stub| cache.address(Link::Stub(stub), 0).expect("the stubs have room");
        let entry = cache.linked(Link::Stub(Stub::Entry)).filter(|_| self.generator.witness);
        FixedPoints {
            entry_address: address(Stub::Entry),
            entry_id: entry.map(|entry| entry.id),
            interpret_address: address(Stub::Wrapper(Service::Interpret)),
        }
    }
}

/// Room for the whole program and for any one function to move, if that is small; otherwise so
/// little that functions evict each other.
fn soak_cache_bytes(function_bytes: impl Iterator<Item = u32>) -> u32 {
    let (total, largest) = function_bytes.fold((0_u32, 0), |(total, largest), bytes| {
        (total.saturating_add(bytes), bytes.max(largest))
    });
    let limit = SOAK_CACHE_BYTES.max(largest.saturating_mul(3)).min(CacheSize::DEFAULT.bytes());
    total.saturating_add(largest).min(limit)
}
