//! A W^X code cache whose functions share pages, move and replace each other.
//!
//! All of them have the same bytes, and none has a frame pointer. A call passes `step * 256 + n` in
//! `rsi` to function `f<n>`, so a sample or a stop says by itself which name is right.

#![allow(unsafe_code)]

use std::time::Duration;
use std::{env, mem, slice};

use jitproof_agent::{
    Agent, Backend, Batch, Builder, Cfa, Code, CodeId, CodeRange, Inline, Line, Listing,
    ListingKind, UnwindRule,
};
use jitproof_testkit::Suite;
use region::{Allocation, Protection};

pub(super) const PAGE: usize = 4096;

/// The function that each step of the workload runs. 0 is code that was never announced.
pub(super) const STEPS: [u64; 13] = [1, 2, 3, 4, 1, 2, 3, 4, 5, 2, 0, 5, 3];

/// `sub rsp, 24; nop; 5: dec rdi; jnz 5; 10: add rsp, 24; ret`
const SPIN: [u8; 15] = *b"\x48\x83\xec\x18\x90\x48\xff\xcf\x75\xfb\x48\x83\xc4\x18\xc3";
/// `sub rsp, 40; call rdx; add rsp, 40; ret`
const CALLER: [u8; 11] = *b"\x48\x83\xec\x28\xff\xd2\x48\x83\xc4\x28\xc3";

pub(super) fn add_to(suite: &mut Suite) {
    suite.workload("jit", || run(Jit::new(Agent::from_env().unwrap(), 4), &|_| ()));
    suite.workload("jit, announced late", run_before_announcing);
    suite.workload("jit, packed", || run_packed(|act| act()));
    suite.workload("jit, packed and forked", || run_packed(|act| _ = super::support::os::in_fork(act)));
    suite.workload("jit, started late", || {
        let backend: Backend = env::var("LATE_BACKEND").unwrap().parse().unwrap();
        let agent = Builder::from_env().unwrap().standby(true).build().unwrap();
        run(Jit::new(agent, 4), &|agent| agent.enable(backend).unwrap());
    });
}

fn run(mut jit: Jit, after_loads: &dyn Fn(&Agent)) {
    // In the order of `STEPS`. Function 3 lies across two pages.
    let [a, b, across, far, later] = [512, 1024, PAGE - 8, 3 * PAGE, 2 * PAGE + 64];
    let [f1, f2, f3, _] = [(1, a), (2, b), (3, across), (4, far)].map(|(n, at)| jit.load(n, at));
    after_loads(&jit.agent);
    jit.publish();
    [a, b, across, far].into_iter().for_each(|at| jit.call(at));

    // Two swap places.
    jit.change(&[a, b, later], |batch, place| {
        for (id, at) in [(f1, b), (f2, a), (f3, later)] {
            batch.moved(id, &place(at)).unwrap();
        }
    });
    [b, a, later, far].into_iter().for_each(|at| jit.call(at));

    jit.change(&[], |batch, _| batch.free(f1).unwrap());
    jit.load(5, b);
    [b, a].into_iter().for_each(|at| jit.call(at));

    jit.change(&[a], |batch, _| batch.free(f2).unwrap());
    [a, b, later].into_iter().for_each(|at| jit.call(at));
    assert_eq!(jit.agent.stats().dropped_events, 0);
}

/// The functions leave no room for unwind data, and are announced from the highest address down.
fn run_packed(in_process: fn(&mut dyn FnMut())) {
    let mut jit = Jit::new(Agent::from_env().unwrap(), 1);
    jit.iterations /= 4;
    (0..=5).rev().for_each(|n| _ = jit.load(n, 512 + 16 * n as usize));
    in_process(&mut || STEPS.into_iter().for_each(|n| jit.call(512 + 16 * n as usize)));
}

/// Each step's function runs at one address, and is announced only when it has finished.
fn run_before_announcing() {
    let mut jit = Jit::new(Agent::from_env().unwrap(), 1);
    jit.write(&[512], &SPIN);
    jit.iterations /= 4;
    for n in STEPS {
        jit.call(512);
        let (name, ranges) = (format!("f{n}"), [CodeRange::new(jit.address(512), &SPIN)]);
        let id = jit.agent.load_late(&Code::new(&name, &ranges), Duration::MAX).unwrap();
        jit.agent.free(id).unwrap();
    }
}

pub(super) struct Jit {
    pub(super) agent: Agent,
    memory: Allocation,
    /// With `int3` for the `nop` under a debugger.
    spin: [u8; 15],
    iterations: u64,
    steps: usize,
}

impl Jit {
    pub(super) fn new(agent: Agent, page_count: usize) -> Self {
        let memory = region::alloc(page_count * PAGE, Protection::READ_EXECUTE).unwrap();
        let (mut spin, is_debugged) = (SPIN, env::var_os("DEBUGGED").is_some());
        spin[4] = if is_debugged { 0xcc } else { spin[4] };
        let iterations = if is_debugged { 1 } else { 100_000_000 };
        let mut jit = Self { agent, memory, spin, iterations, steps: 0 };

        jit.write(&[0], &CALLER);
        let ranges = [CodeRange::new(jit.address(0), &CALLER)];
        let rules = [UnwindRule::new(4, Cfa::Sp(48)), UnwindRule::new(10, Cfa::Sp(8))];
        jit.agent.load(&Code::new("caller", &ranges).unwind(&rules)).unwrap();
        println!("cache {:x} {:x}", jit.address(0), jit.address(page_count * PAGE));
        jit
    }

    pub(super) fn address(&self, offset: usize) -> u64 {
        (self.memory.as_ptr::<u8>().addr() + offset) as u64
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the memory is readable and this long, and `&self` rules out a write.
        unsafe { slice::from_raw_parts(self.memory.as_ptr(), self.memory.len()) }
    }

    pub(super) fn publish(&self) {
        // SAFETY: the memory is a private mapping of ours, and only `write` makes it writable.
        unsafe { self.agent.publish(self.bytes()) }.unwrap();
    }

    /// Loads `f<n>`, whose loop is line `n` of `hot.js`, inlined at line `10 * n` of `f<n>.js`.
    pub(super) fn load(&mut self, n: u32, offset: usize) -> CodeId {
        let (name, file, ir) =
            (format!("f{n}"), format!("f{n}.js"), format!("enter\nloop{n}\nleave\n"));
        let inlines = [Inline::new("hot", 10 * n).source_file("hot.js")];
        let lines = [Line::new(0, 1), Line::new(4, n).inline(0), Line::new(10, 99)];
        let ir_lines = [Line::new(0, 1), Line::new(4, 2), Line::new(10, 3)];
        let rules = [UnwindRule::new(4, Cfa::Sp(32)), UnwindRule::new(14, Cfa::Sp(8))];
        self.change(&[offset], |batch, place| {
            let ranges = place(offset);
            let code = Code::new(&name, &ranges).source_file(&file).lines(&lines).inlines(&inlines);
            let code = code.listing(Listing::new(ListingKind::Ir, &ir, &ir_lines)).unwind(&rules);
            batch.load(&code).unwrap()
        })
    }

    /// Writes a function at each offset, announces the change, and publishes it.
    pub(super) fn change<R>(
        &mut self,
        offsets: &[usize],
        announce: impl for<'a> FnOnce(&mut Batch<'_>, &'a dyn Fn(usize) -> [CodeRange<'a>; 1]) -> R,
    ) -> R {
        let spin = self.spin;
        self.write(offsets, &spin);
        let place = |offset| [CodeRange::new(self.address(offset), &spin)];
        let result = self.agent.batch(|batch| announce(batch, &place));
        self.publish();
        result
    }

    fn write(&mut self, offsets: &[usize], code: &[u8]) {
        let (start, size_bytes) = (self.memory.as_mut_ptr::<u8>(), self.memory.len());
        // SAFETY: the memory is ours, nothing runs in it now, and it is writable while we write.
        unsafe {
            region::protect(start, size_bytes, Protection::READ_WRITE).unwrap();
            for &offset in offsets {
                slice::from_raw_parts_mut(start, size_bytes)[offset..][..code.len()]
                    .copy_from_slice(code);
            }
            region::protect(start, size_bytes, Protection::READ_EXECUTE).unwrap();
        }
    }

    #[inline(never)]
    pub(super) fn call(&mut self, offset: usize) {
        type Caller = extern "C" fn(u64, u64, u64);
        // SAFETY: the memory starts with `CALLER`, and a function was written at the offset.
        let caller = unsafe { mem::transmute::<*const u8, Caller>(self.memory.as_ptr()) };
        caller(self.iterations, self.steps as u64 * 256 + STEPS[self.steps], self.address(offset));
        self.steps += 1;
    }
}
