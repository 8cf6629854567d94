//! Ties the compilers, the code cache and the announcer to the running program.

mod countdowns;
mod describe;
mod enter;
mod fault_injector;
mod generator;
mod orders;
mod paths;
mod policy;
mod setup;

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use countdowns::Countdowns;
pub(crate) use enter::Ending;
use fault_injector::FaultInjector;
use generator::Generator;
pub(crate) use orders::Order;
use paths::Paths;
pub(crate) use setup::reserve_memory;

use crate::announce::Announcer;
use crate::bytecode::{Bytecode, FunctionId};
use crate::cache::{Change, CodeCache};
use crate::code::{Code, CodeId, Link};
use crate::lock::lock;
use crate::opt::Feedback;
use crate::threads::{Failure, Parked, World};
use crate::{Error, Stats, Tier};

pub(crate) struct Jit<'a> {
    bytecode: &'a Bytecode,
    generator: Generator<'a>,
    /// Each function's address, or zero. Generated code reads it.
    entries: Box<[AtomicU64]>,
    fixed: FixedPoints,
    tier: Tier,
    countdowns: Countdowns<'a>,
    /// For each function, whether the optimising tier has refused it.
    too_large: Box<[AtomicBool]>,
    paths: Paths<'a>,
    /// Changed only while the world is stopped, so a running thread may lock it to look.
    state: Mutex<State<'a>>,
}

struct State<'a> {
    cache: CodeCache<'a>,
    faults: FaultInjector,
    announcer: Announcer,
    /// How often each link's code has been evicted or has found no room.
    setbacks: HashMap<Link, u32>,
    /// Optimised code that found no room. It took long to make, so it is kept for the next try.
    shelved: HashMap<Link, Arc<Code>>,
}

/// What the runtime needs of the stubs, which never move.
#[derive(Default)]
struct FixedPoints {
    entry_address: u64,
    /// The entry trampoline's, with the witness on.
    entry_id: Option<CodeId>,
    interpret_address: u64,
}

/// A change to the cache, with what it takes to decide on it.
struct Edit<'c, 'a, 's> {
    change: Change<'c, 'a, 's>,
    announcer: &'c Announcer,
    shelved: &'c mut HashMap<Link, Arc<Code>>,
    /// The links of code that did not fit.
    refused: Vec<Link>,
}

impl Edit<'_, '_, '_> {
    /// Does nothing if another thread has filled the link meanwhile.
    fn load(&mut self, code: impl Into<Arc<Code>>) {
        let code = code.into();
        let (link, gap_bytes) = (code.link, self.announcer.gap_bytes(&code.machine));
        if self.change.cache().linked(link).is_none() && !self.change.load(&code, gap_bytes) {
            self.refused.push(link);
            self.shelved.extend(code.optimised.then_some((link, code)));
        }
    }

    fn replace(&mut self, code: impl Into<Arc<Code>>) {
        let code = code.into();
        self.change.retire(code.link);
        self.load(code);
    }
}

impl Jit<'_> {
    pub(crate) fn stats(&self) -> Stats {
        lock(&self.state).cache.stats()
    }

    #[inline]
    pub(crate) fn feedback(&self) -> &Feedback {
        &self.generator.optimiser.feedback
    }

    /// Where a call goes for a function that is to be interpreted.
    pub(crate) fn interpret_address(&self) -> u64 {
        self.fixed.interpret_address
    }

    /// The call path that ends with the code whose witness this is, shifted as a witness holds it.
    pub(crate) fn extend_path(&self, witness: u64) -> u64 {
        self.paths.extend(witness)
    }

    pub(crate) fn dropped_events(&self) -> u64 {
        lock(&self.state).announcer.dropped_events()
    }

    pub(crate) fn adopt_in_child(&self, threads: Parked<'_>) -> Result<(), Error> {
        self.paths.record_all();
        let State { cache, faults, announcer, .. } = &mut *lock(&self.state);
        let failed = Error::system("give a forked process a code cache of its own");
        let events = cache.adopt_in_child(threads).map_err(failed)?;
        Ok(announcer.announce(&faults.distort(events), cache)?)
    }

    fn entry(&self, function: FunctionId) -> Option<u64> {
        Some(self.entries[function.0 as usize].load(Relaxed)).filter(|&address| address != 0)
    }

    /// Stops the world for a change to the cache. A failure halts the program.
    fn edit(&self, world: &World, decide: impl FnOnce(&mut Edit<'_, '_, '_>)) {
        if let Err(error) = world.stop(|threads| self.edit_while_parked(threads, decide)) {
            world.fail(Failure::Vm(error));
        }
    }

    fn edit_while_parked(
        &self,
        threads: Parked<'_>,
        decide: impl FnOnce(&mut Edit<'_, '_, '_>),
    ) -> Result<(), Error> {
        let State { cache, faults, announcer, setbacks, shelved } = &mut *lock(&self.state);
        let walk = |cache: &CodeCache<'_>| cache.return_slots(threads);
        let mut edit =
            Edit { change: Change::begin(cache, &walk), announcer, shelved, refused: Vec::new() };
        decide(&mut edit);

        for &link in edit.change.evicted.iter().chain(&edit.refused) {
            self.countdowns.set_back(link, setbacks.entry(link).or_default());
        }
        let retired = edit.change.broken_links();
        let events = edit.change.commit(threads);
        for link in events.iter().map(|event| event.code.link).chain(retired) {
            if let Link::Function(function) = link {
                self.entries[function.0 as usize]
                    .store(cache.address(link, 0).unwrap_or(0), Relaxed);
            }
        }
        if events.is_empty() {
            return Ok(());
        }
        announcer.announce(&faults.distort(events), cache)?;
        cache.check_function_tables().map_err(Error::system("register a function table"))
    }
}
