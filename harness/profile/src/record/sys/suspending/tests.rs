//! The sampler's logic, on a made-up system whose one thread stands wherever a test puts it.

use std::cell::RefCell;

use super::target::{Room, Target};
use super::*;
use crate::formats::recording::Recording;
use crate::record::config::SamplerConfig;

const CODE: Range<u64> = 0x1000..0x2000;
const SYSTEM_CALL: u64 = 0x1f00;
const STACK_START: u64 = 0x8000;

#[derive(Default)]
struct System {
    time_ns: u64,
    /// Each one's pid, its parent's, and when it started.
    processes: Vec<(u32, u32, u64)>,
    code_path: &'static str,
    stack: Vec<u64>,
    registers: Option<Registers>,
    activity: Option<Activity>,
    suspensions: u32,
    resumptions: u32,
}

thread_local! {
    static SYSTEM: RefCell<System> = RefCell::default();
}

fn system<T>(access: impl FnOnce(&mut System) -> T) -> T {
    SYSTEM.with_borrow_mut(access)
}

/// A process and its thread.
struct Fake(u32);

impl Thread for Fake {
    fn id(&self) -> u32 {
        self.0
    }
    fn name(&self) -> Option<Vec<u8>> {
        None
    }
    fn has_exited(&self) -> bool {
        false
    }
    fn activity(&mut self) -> Activity {
        system(|it| it.activity.unwrap_or(Activity::Ran))
    }
    fn suspend(&self) -> bool {
        system(|it| it.suspensions += 1);
        true
    }
    fn resume(&self) {
        system(|it| it.resumptions += 1);
    }
    fn registers(&self) -> Option<Registers> {
        system(|it| it.registers)
    }
}

impl Process for Fake {
    type Thread = Self;
    type UnwindTables = ();

    fn now_ns() -> u64 {
        system(|it| it.time_ns)
    }
    fn hurry_this_thread() {}
    fn list_all() -> Vec<(u32, u32)> {
        system(|it| it.processes.iter().map(|&(pid, parent, _)| (pid, parent)).collect())
    }
    fn open(pid: u32) -> Result<Self, SamplerError> {
        Ok(Self(pid))
    }
    fn this_thread() -> Result<Self, SamplerError> {
        Ok(Self(0))
    }
    fn id(&self) -> u32 {
        self.0
    }
    fn name(&self) -> Option<Vec<u8>> {
        None
    }
    fn start_time(&self) -> u64 {
        system(|it| it.processes.iter().find(|process| process.0 == self.0).unwrap().2)
    }
    fn has_exited(&self) -> bool {
        false
    }
    fn threads(&mut self) -> Vec<Self> {
        vec![Self(self.0)]
    }
    fn read(&self, address: u64, words: &mut [u64]) -> bool {
        let start = (address - STACK_START) as usize / 8;
        system(|it| words.copy_from_slice(&it.stack[start..][..words.len()]));
        true
    }
    fn stack_around(&self, address: u64) -> Option<Range<u64>> {
        let stack = STACK_START..STACK_START + 8 * system(|it| it.stack.len() as u64);
        stack.contains(&address).then_some(stack)
    }
    fn is_in_system_call(&mut self, address: u64) -> bool {
        address == SYSTEM_CALL
    }
    fn file_identity(&self, _: u64) -> Vec<u8> {
        system(|it| it.code_path.into())
    }
    fn code_around(&self, address: u64) -> Option<Code> {
        Some(Code { addresses: CODE, file_offset: 0, path: self.file_identity(address) })
    }
    fn unwind_tables(_: &Code) -> Option<()> {
        None
    }
    fn leave_frame((): &(), _: u64, _: &mut Registers, _: &mut Stack<'_, Self>) -> Option<()> {
        None
    }
}

/// Takes a round of samples after each step, and checks that the thread is never left stopped.
fn record(rounds: u64, mut step: impl FnMut(u64, &mut System)) -> Recording {
    let config =
        SamplerConfig { capture_callers: true, capture_mappings: true, ..Default::default() };
    let (mut target, mut room) = (Target::of_other(Fake(1)), Room::new());
    target.update_threads();
    for round in 0..rounds {
        system(|it| {
            it.time_ns = round;
            step(round, it);
        });
        target.sample(&config, &mut room);
        system(|it| assert_eq!(it.suspensions, it.resumptions));
    }
    let mut recording = Recording::default();
    target.finish(&config, &mut recording);
    recording
}

fn at(instruction_pointer: u64, frame_pointer: u64) -> Option<Registers> {
    let stack_pointer = STACK_START;
    Some(Registers { instruction_pointer, stack_pointer, frame_pointer, ..Default::default() })
}

#[test]
fn a_walk_follows_frame_pointers_and_stops_where_they_lead_astray() {
    const S: u64 = STACK_START;
    let cases: [(&str, u64, &[u64], &[u64]); 6] = [
        ("a chain", S, &[S + 16, 0x1100, 0, 0x1200], &[0x1100, 0x1200]),
        ("a cycle", S, &[S + 16, 0x1100, S, 0x1200], &[0x1100, 0x1200]),
        ("a caller that is no code", S, &[S + 16, 0x1100, 0, 0x9999], &[0x1100]),
        ("a record past the stack's end", S, &[S + 24, 0x1100, 0, 0], &[0x1100]),
        ("a leaf, with data in the register", u64::MAX - 7, &[0x1300, 0x1400], &[0x1300]),
        ("another stack", S, &[], &[]),
    ];
    for (case, frame_pointer, stack, callers) in cases {
        let recording =
            record(1, |_, it| (it.registers, it.stack) = (at(0x1000, frame_pointer), stack.into()));
        assert_eq!(recording.samples[0].callers, callers, "{case}");
    }
}

#[test]
fn a_thread_that_waits_gives_no_samples_and_is_seldom_stopped() {
    for (activity, registers, most_samples, most_stops) in [
        (Activity::Idle, at(0x1000, 0), 0, 0),
        (Activity::Ran, at(SYSTEM_CALL, 0), 0, 15),
        (Activity::Unknown, at(0x1000, 0), 1, 15),
        (Activity::Ran, None, 0, 100),
        (Activity::Ran, at(CODE.end, 0), 0, 100),
    ] {
        SYSTEM.take();
        let recording =
            record(100, |_, it| (it.activity, it.registers) = (Some(activity), registers));
        assert!(recording.samples.len() <= most_samples, "{activity:?}");
        assert!(system(|it| it.suspensions) <= most_stops, "{activity:?}");
    }
}

#[test]
fn a_thread_that_runs_is_sampled_even_if_its_registers_repeat() {
    assert_eq!(record(100, |_, it| it.registers = at(0x1000, 0)).samples.len(), 100);
}

#[test]
fn a_file_that_replaces_another_is_noted_with_its_first_sample() {
    let paths = ["first.dll", "first.dll", "second.dll", "second.dll", "first.dll"];
    let recording = record(5, |round, it| {
        (it.registers, it.code_path) = (at(0x1000, 0), paths[round as usize]);
    });
    let noted = Vec::from_iter(recording.mappings.iter().map(|it| (it.time_ns, &*it.path)));
    assert_eq!(noted, [(0, &b"first.dll"[..]), (2, b"second.dll"), (4, b"first.dll")]);
}

#[test]
fn the_child_of_an_earlier_process_with_the_same_pid_is_no_descendant() {
    // These are above any real pid, as the sampler leaves out its own.
    let [root, child, grandchild, orphan, stranger] = [1, 2, 3, 4, 5].map(|n| u32::MAX - n);
    let processes = [
        (grandchild, child, 70),
        (root, 0, 50),
        (child, root, 60),
        (orphan, root, 40),
        (stranger, 0, 80),
    ];
    system(|it| it.processes = processes.into());
    assert_eq!(with_descendants::<Fake>(root), [root, child, grandchild]);
}
