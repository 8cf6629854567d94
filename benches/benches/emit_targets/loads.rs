//! Loads of 96 to 416 bytes into a jitdump. Nothing is freed, so the live code keeps growing.

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::ops::Range;
use std::thread;
use std::time::Duration;

use jitproof_agent::{Agent, Backend, Code};
use rustix::time::ClockId::{self, ProcessCPUTime, ThreadCPUTime};
use tempfile::NamedTempFile;

use crate::c_agent::CAgent;
use crate::contenders::{BURST, Floor, Functions, Ours, Peer, WasmtimeJitdump};
use crate::race::Target::{AtLeast, AtMost};
use crate::race::{Series, Target, ns_each, print_limit, print_row, race};

jitproof_agent::define_gdb_symbols!();

const BATCH: usize = 16;
/// Long enough for the agent's thread to fall asleep.
const PAUSE: Duration = Duration::from_millis(18);

/// A contender that does `tidy` untimed, and then `load`s `count` functions that are new.
fn turns(
    (clock, count): (ClockId, usize),
    tidy: impl Fn(),
    load: impl Fn(Range<usize>),
) -> impl FnMut() -> f64 {
    let mut next = 0;
    move || {
        tidy();
        // A burst then pays for waking the thread. This spins, as an idle processor is slow for a while.
        let start = std::time::Instant::now();
        while start.elapsed() < PAUSE {
            thread::yield_now();
        }
        next += count;
        ns_each(clock, count, || load(next - count..next))
    }
}

/// A whole number of batches.
const ONE_BURST: (ClockId, usize) = (ThreadCPUTime, BURST / BATCH * BATCH);

fn single_loads<'a>(ours: &'a Ours, functions: &'a Functions) -> impl FnMut() -> f64 + 'a {
    turns(ONE_BURST, || ours.tidy(), |indexes| indexes.for_each(|it| _ = ours.load(functions, it)))
}

fn batches<'a>(ours: &'a Ours, functions: &'a Functions) -> impl FnMut() -> f64 + 'a {
    let load_batch = move |first| {
        ours.agent.batch(|batch| {
            (first..first + BATCH).for_each(|it| _ = functions.describe(it, |code| batch.load(code)).unwrap());
        });
    };
    turns(ONE_BURST, || ours.tidy(), move |indexes| indexes.step_by(BATCH).for_each(load_batch))
}

fn c_loads<'a>(agent: &'a CAgent, functions: &'a Functions) -> impl FnMut() -> f64 + 'a {
    turns(ONE_BURST, || agent.tidy(), |indexes| indexes.for_each(|it| agent.load(functions, it)))
}

fn peer_loads<'a>(turn: (ClockId, usize), peer: &'a impl Peer, functions: &'a Functions) -> impl FnMut() -> f64 + 'a {
    turns(turn, || peer.tidy(), |indexes| indexes.for_each(|it| peer.load(functions, it)))
}

/// What the kernel alone takes to append records that are ready, `per_write` at a time.
fn bare_writes(turn: (ClockId, usize), file: &NamedTempFile<File>, per_write: usize) -> impl FnMut() -> f64 {
    // The fields, a name of 22 bytes with its NUL, and the average code.
    const RECORD_BYTES: usize = 56 + 23 + 256;
    let (file, records) = (file.as_file(), vec![1; per_write * RECORD_BYTES]);
    let write = move |indexes: Range<usize>| indexes.step_by(per_write).for_each(|_| (&*file).write_all(&records).unwrap());
    turns(turn, || file.set_len(0).unwrap(), write)
}

fn log_file() -> NamedTempFile<File> {
    tempfile::Builder::new().append(true).tempfile().unwrap()
}

fn time_disabled(functions: &Functions) -> f64 {
    const COUNT: usize = 1_000_000;
    let (agent, ranges) = (Agent::builder().build().unwrap(), functions.place(0));
    ns_each(ThreadCPUTime, COUNT, || {
        for index in 0..COUNT {
            let agent = black_box(&agent);
            let load = || agent.load(&Code::new(&format!("function[{index}]"), &ranges));
            black_box(agent.load_with(load).unwrap());
        }
    })
}

fn compare(what: &str, ours: &Series, (name, theirs): (&str, &Series), target: Target) {
    let ratio = if let AtLeast(_) = target { theirs.over(ours) } else { ours.over(theirs) };
    let beside = format!("{name}, {:.0} ns", theirs.median());
    print_row(what, &format!("{:.0} ns", ours.median()), &beside, &ratio, "x", target);
}

/// It must come first: once a process has had a second thread, each write takes a system call more.
pub(crate) fn one_thread() {
    let (functions, wasmtime, file) = (&Functions::mixed(), WasmtimeJitdump::new(), &log_file());
    let [direct, batched, gdb] = [Backend::Jitdump, Backend::Jitdump, Backend::Gdb].map(|it| Ours::new(it, false).unwrap());
    let [disabled, wasmtime, bare, bare_batches, direct, from_c, batched, gdb] = race(
        100,
        [
            &mut || time_disabled(functions),
            &mut peer_loads(ONE_BURST, &wasmtime, functions),
            &mut bare_writes(ONE_BURST, file, 1),
            &mut bare_writes(ONE_BURST, file, BATCH),
            &mut single_loads(&direct, functions),
            &mut c_loads(&CAgent::new(false), functions),
            &mut batches(&batched, functions),
            &mut single_loads(&gdb, functions),
        ],
    );
    print_row("no back end on", "", "", &disabled, " ns", AtMost(2.0));
    print_limit("a bare `write` for each load", &bare, &wasmtime);
    print_limit(&format!("a bare `write` for {BATCH} loads"), &bare_batches, &wasmtime);
    compare("default mode", &direct, ("Wasmtime", &wasmtime), AtLeast(1.0));
    compare("default mode, from C", &from_c, ("Wasmtime", &wasmtime), AtLeast(1.0));
    compare(&format!("batches of {BATCH}"), &batched, ("Wasmtime", &wasmtime), AtLeast(3.3));
    compare("`gdb`, with no debugger attached", &gdb, ("a bare `write`", &bare), AtMost(10.0));
}

pub(crate) fn threads() {
    let (functions, wasmtime, file) = (&Functions::mixed(), WasmtimeJitdump::new(), &log_file());
    let [direct, batched, deferred] = [false, false, true].map(|it| Ours::new(Backend::Jitdump, it).unwrap());
    let [floor, wasmtime, bare, direct, batched, deferred, from_c] = race(
        100,
        [
            &mut peer_loads(ONE_BURST, &Floor, functions),
            &mut peer_loads(ONE_BURST, &wasmtime, functions),
            &mut bare_writes(ONE_BURST, file, 1),
            &mut single_loads(&direct, functions),
            &mut batches(&batched, functions),
            &mut single_loads(&deferred, functions),
            &mut c_loads(&CAgent::new(true), functions),
        ],
    );
    compare("default mode, with threads", &direct, ("Wasmtime", &wasmtime), AtLeast(1.0));
    compare(&format!("batches of {BATCH}, with threads"), &batched, ("Wasmtime", &wasmtime), AtLeast(3.3));
    print_limit("the floor", &floor, &wasmtime);
    compare("deferred, calling thread", &deferred, ("Wasmtime", &wasmtime), AtLeast(15.0));
    compare("deferred, calling thread, from C", &from_c, ("a bare `write`", &bare), AtLeast(8.0));
}

/// Whole-process CPU time, until the last byte is in the file. A turn fills the ring several times.
pub(crate) fn sustained() {
    let turn = (ProcessCPUTime, 8 * BURST);
    let (functions, wasmtime) = (&Functions::mixed(), WasmtimeJitdump::new());
    let ours = Ours::new(Backend::Jitdump, true).unwrap();
    let load = |indexes: Range<usize>| {
        indexes.for_each(|index| _ = ours.load(functions, index));
        ours.agent.flush();
    };
    let [wasmtime, bare, ours] = race(
        100,
        [
            &mut peer_loads(turn, &wasmtime, functions),
            &mut bare_writes(turn, &log_file(), BURST),
            &mut turns(turn, || ours.tidy(), load),
        ],
    );
    print_limit("a bare `write` for 1,000 loads", &bare, &wasmtime);
    compare("deferred, whole process", &ours, ("Wasmtime", &wasmtime), AtLeast(7.0));
}
