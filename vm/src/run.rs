//! Sets a VM up, runs a program in it, and reports.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use jitproof_agent::Backend;

use crate::announce::Announcer;
use crate::jit::{self, Jit, Order};
use crate::ledger::Ledger;
use crate::runtime::{self, Census, Engine, Family, Heap, NATIVE_STACK_BYTES, Thread};
use crate::threads::{Failure, World};
use crate::{
    Error, Feature, MemoryLayout, Options, Outcome, Program, ProgramError, Repeat, Tier, arch, sys,
};

/// How often a soak stirs the code cache.
const STIRS_PER_SOAK: u32 = 8;
const SOAK_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Runs `program` on a thread of its own, and writes what it prints to `output`.
///
/// An error in the program is part of the [`Outcome`]; `Err` is for failures around it.
pub fn run(
    program: &Program,
    options: Options,
    output: &mut (dyn Write + Send),
) -> Result<Outcome, Error> {
    if let Some(reason) = Feature::needed_to_start(&options).find_map(Feature::why_unsupported) {
        return Err(Error::Unsupported(reason));
    }
    if options.emit.contains(&Backend::Image) && options.memory != MemoryLayout::Private {
        return Err(Error::ImageNeedsPrivateMemory(options.memory));
    }
    let architecture = match options.tier {
        Tier::Interp => None,
        Tier::Auto => arch::host(),
        Tier::Baseline | Tier::Opt => Some(arch::host().ok_or(Error::NoJit)?),
    };
    let announcer = Announcer::start(program, &options)?;
    let memory = architecture.map(|machine| jit::reserve_memory(machine, &options, &announcer));
    let memory = memory.transpose()?;
    let cache_range = memory.as_ref().map_or(0..0, |memory| memory.range());
    // All that toy code uses is boxed: in a forked child, the C library frees this thread's stack.
    let ledger = Box::new(match &options.ledger_dir {
        Some(dir) => Ledger::create(dir, cache_range, options.witness)?,
        None => Ledger::default(),
    });
    let jit = architecture.zip(memory).map(|(architecture, memory)| {
        Jit::new(
            architecture,
            memory,
            program,
            &options,
            &ledger,
            announcer,
            runtime::runtime_addresses,
        )
    });
    let output = Mutex::new(output);
    let engine = Box::new(Engine {
        bytecode: &program.bytecode,
        heap: Heap::reserve()?,
        world: World::default(),
        jit: jit.transpose()?,
        ledger: &ledger,
        output: &output,
        thread_hook: options.thread_hook.clone(),
        census: Census::default(),
        family: Family::default(),
    });

    let owned;
    let engine = if options.keeps_code {
        &*Box::leak(engine)
    } else {
        owned = engine;
        &*owned
    };

    run_threads(engine, &options)?;

    let stats = engine.jit.as_ref().map(Jit::stats).unwrap_or_default();
    let flushed = engine.output.flush().map_err(Error::Output);
    ledger.finish(stats)?;
    let error = match engine.world.take_failure() {
        Some(Failure::Vm(error)) => return Err(error),
        Some(Failure::Program(error)) => Some(ProgramError::new(&program.file_name, error)),
        None => flushed.map(|()| None)?,
    };
    let dropped_events = engine.jit.as_ref().map_or(0, Jit::dropped_events)
        + engine.family.dropped_events.load(Relaxed);
    Ok(Outcome { error, stats, dropped_events })
}

/// Keeps its thread in existence once the thread's work is done. Some tools find a process's code
/// through the thread that they sampled.
struct NeverExits;

impl Drop for NeverExits {
    fn drop(&mut self) {
        thread::sleep(Duration::MAX);
    }
}

thread_local!(static NEVER_EXITS: NeverExits = const { NeverExits });

fn run_threads<'a>(engine: &'a Engine<'a>, options: &Options) -> Result<(), Error> {
    thread::scope(|scope| {
        let (still_running, main_ended) = mpsc::channel();
        let main =
            thread::Builder::new().name("toy-main".to_owned()).stack_size(NATIVE_STACK_BYTES);
        let main = main.spawn_scoped(scope, move || {
            let _still_running = still_running;
            Thread::attach(engine, |thread| repeat_main(thread, options.repeat));
            if options.keeps_code && cfg!(target_os = "linux") {
                NEVER_EXITS.with(|_| ());
            }
        });
        let main = main.map_err(Error::system("start the program's thread"))?;
        if let Repeat::Soak(cpu_time) = options.repeat {
            pace_soak(&engine.world, cpu_time, &main_ended);
        }
        if !options.keeps_code {
            main.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        }
        Ok(())
    })
}

fn repeat_main(thread: &Thread<'_>, repeat: Repeat) {
    match repeat {
        Repeat::Soak(_) => while thread.run_main().is_ok() {},
        Repeat::Times(count) => {
            for left in (0..count).rev() {
                if thread.run_main().is_err() || left == 0 {
                    break;
                }
                // No code is running, so this frees it all.
                thread.order(Order::Stir);
            }
        }
    }
}

/// Stirs at even steps of CPU time, and halts the program after the last.
fn pace_soak(world: &World, cpu_time: Duration, main_ended: &Receiver<()>) {
    let start = sys::process_cpu_time();
    for step in 1..=STIRS_PER_SOAK + 1 {
        while sys::process_cpu_time() - start < cpu_time / (STIRS_PER_SOAK + 1) * step {
            if main_ended.recv_timeout(SOAK_POLL_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
        world.request_stir();
    }
    world.halt();
}
