//! The VM's process.

use std::error::Error;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use jitproof_consumers::{Sampling, WAITING, sys, timer_samples_name};
use jitproof_vm::{Options, Program, Repeat};

use super::order::{AFTER_EXEC, CONTROL_PREFIX, ENDING, Ending, MARKER, Order, PROGRAM, Usage};
use super::samplers;

/// Where the code cache is on both sides of an `exec`. The kernel puts nothing there by itself.
const SHARED_CACHE_ADDRESS: usize = 64 << 30;
/// A program that is kept alive does not outlive a judge that was killed by more than this.
const MAX_WAIT: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(20);

/// If this process was started by a [`Check`](crate::Check) to be its VM, does that and exits.
/// Otherwise does nothing. Call it first in `main`.
pub fn enter_if_child() {
    let mut args = env::args_os().skip(1);
    if args.next().is_none_or(|arg| arg != MARKER) {
        return;
    }
    let order_path = PathBuf::from(args.next().unwrap_or_default());
    let ended = obey(&order_path, args.next().is_some());
    if let Err(error) = &ended {
        eprintln!("{error}");
    }
    std::process::exit(if ended.is_ok() { 0 } else { 2 })
}

fn obey(order_path: &Path, is_after_exec: bool) -> Result<(), Box<dyn Error>> {
    // A tool may start the program in another folder.
    env::set_current_dir(order_path.parent().unwrap_or(order_path))?;
    let order: Order = serde_json::from_slice(&fs::read(order_path)?)?;
    let ending = run(&order, is_after_exec).unwrap_or_else(|it| Ending::Failed(it.to_string()));
    if order.exec.is_some() && !is_after_exec && matches!(ending, Ending::Finished(_)) {
        fs::create_dir(AFTER_EXEC)?;
        let mut again = Command::new(env::current_exe()?);
        return Err(sys::exec(again.arg(MARKER).arg(order_path).arg(AFTER_EXEC)).into());
    }
    fs::write(ENDING, serde_json::to_vec(&ending)?)?;
    if order.is_kept_alive {
        fs::write(WAITING, "")?;
        let polls = 0..MAX_WAIT.as_millis() / POLL.as_millis();
        polls.take_while(|_| Path::new(WAITING).exists()).for_each(|_| thread::sleep(POLL));
    }
    Ok(())
}

fn run(order: &Order, is_after_exec: bool) -> Result<Ending, Box<dyn Error>> {
    let mut program = match Program::from_bytes(PROGRAM, &fs::read(PROGRAM)?) {
        Ok(program) => program,
        Err(mistake) => return Ok(Ending::Mistake(mistake)),
    };
    if let Some(start) = order.exec.as_ref().filter(|_| is_after_exec) {
        let missing = || format!("`exec` names {start:?}, which is no function without parameters");
        program = program.starting_at(start).ok_or_else(missing)?;
    } else if order.sampling == Sampling::Attached {
        io::stdin().read_exact(&mut [0])?;
    }
    let (options, execs) = (options(order, is_after_exec)?, u32::from(is_after_exec));
    let (outcome, sample_seconds) = match order.sampling {
        Sampling::Timer => {
            samplers::by_timer(&program, options, move |pid| timer_samples_name(pid, execs))?
        }
        Sampling::Probes => (samplers::with_probes(&program, options)?, 0.0),
        _ if order.has_control => samplers::with_control(&program, options, move |pid| {
            format!("{CONTROL_PREFIX}{pid}-{execs}.bin")
        })?,
        _ => (jitproof_vm::run(&program, options, &mut io::sink())?, 0.0),
    };
    let cpu_seconds = (sys::process_cpu_time() + sys::children_cpu_time()).as_secs_f64();
    Ok(match (outcome.error, outcome.dropped_events) {
        (Some(mistake), _) => Ending::Mistake(mistake),
        (None, 0) => Ending::Finished(Usage { sample_seconds, cpu_seconds }),
        // A consumer cannot be blamed for what it was never told.
        (None, count) => Ending::Failed(format!("its agent could not write {count} events")),
    })
}

fn options(order: &Order, is_after_exec: bool) -> io::Result<Options> {
    let dir = env::current_dir()?;
    Ok(Options {
        emit: order.emit.iter().map(|named| named.0).collect(),
        fault: order.fault.map(|named| named.0),
        deferred: order.deferred,
        ledger_dir: Some(if is_after_exec { dir.join(AFTER_EXEC) } else { dir.clone() }),
        emit_dir: Some(dir),
        repeat: order.soak.map_or_else(Repeat::default, Repeat::Soak),
        cache_address: order.exec.is_some().then_some(SHARED_CACHE_ADDRESS),
        keeps_code: order.is_kept_alive || (order.exec.is_some() && !is_after_exec),
        ..order.vm.options()
    })
}
