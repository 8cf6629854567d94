//! Runs a function in a forked child, which reports to its parent in lines of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tasks::Task;
use super::{Engine, Failure, Ran, Stopped, Thread, lock, meter};
use crate::bytecode::{FunctionId, Pc};
use crate::jit::Jit;
use crate::syntax::Position;
use crate::sys::{self, Channel, Forked};
use crate::value::Value;
use crate::{Error, Feature, Stats};

/// How soon a parent that waits for a child sees that the program has been halted.
const HALT_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A process's ties to its parent and children.
#[derive(Default)]
pub(crate) struct Family {
    parent: OnceLock<Mutex<Channel>>,
    pub dropped_events: AtomicU64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Print(String),
    Mistake { line: u32, column: u32, message: String },
    Failed(String),
    End { dropped_events: u64 },
}

impl Family {
    /// `None` in a process that was not forked.
    pub(super) fn tell_parent(&self, message: impl FnOnce() -> Message) -> Option<io::Result<()>> {
        let parent = self.parent.get()?;
        let line = serde_json::to_string(&message()).map_err(io::Error::from);
        Some(line.and_then(|line| lock(parent).write_all((line + "\n").as_bytes())))
    }
}

/// A child, as its parent sees it. Shutting the channel tells the child to stop.
pub(super) struct Process {
    forked: Forked,
    channel: Channel,
}

impl Thread<'_> {
    pub(super) fn fork(&self, pc: Pc, function: FunctionId, argument: Value) -> Ran<Value> {
        let engine = self.engine;
        let fail = |message: &str| self.fail(pc, message.to_owned());
        if let Some(reason) = Feature::Fork.why_unsupported() {
            return Err(fail(&format!("cannot fork: {reason}")));
        } else if engine.census.has_threads() {
            return Err(fail("`fork` needs every other thread to have been joined"));
        } else if engine.family.parent.get().is_some() {
            return Err(fail("a forked process cannot fork again"));
        }
        let handle = engine.census.admit(false).map_err(|message| fail(&message))?;
        let cannot_fork = |cause: io::Error| fail(&format!("cannot fork: {cause}"));
        let (channel, childs_channel) = sys::channel_pair().map_err(cannot_fork)?;
        // With the world's lock held here, the child cannot inherit it from a thread that it lacks.
        let forked = engine.world.stop(|_| {
            engine.ledger.flush();
            sys::fork()
        });
        let Some(forked) = forked.map_err(cannot_fork)? else {
            drop(channel);
            let live = AssertUnwindSafe(|| self.live_as_child(childs_channel, function, argument));
            sys::exit_forked(if let Ok(Ok(())) = panic::catch_unwind(live) { 0 } else { 1 })
        };
        Ok(self.keep(handle, Task::Process(Process { forked, channel })))
    }

    fn live_as_child(
        &self,
        parent: Channel,
        function: FunctionId,
        argument: Value,
    ) -> io::Result<()> {
        let (engine, watched) = (self.engine, parent.try_clone()?);
        engine.family.parent.get_or_init(|| Mutex::new(parent));
        self.tasks.borrow_mut().clear();
        let dropped_events = || engine.jit.as_ref().map_or(0, Jit::dropped_events);
        // As the first call to the agent, this gives the child its files, which samply needs.
        let dropped_before = dropped_events();

        let ran = thread::scope(|scope| {
            // Whatever ends the work below also ends this read.
            let _unblock = ShutOnDrop(&watched);
            thread::Builder::new().spawn_scoped(scope, || {
                _ = io::copy(&mut &watched, &mut io::sink());
                engine.world.halt();
            })?;
            Ok::<_, io::Error>(self.run_as_child(function, argument))
        })?;
        let ending = match ran.err().map(Failure::Vm).or_else(|| engine.world.take_failure()) {
            None => Message::End { dropped_events: dropped_events() - dropped_before },
            Some(Failure::Vm(error)) => Message::Failed(error.to_string()),
            Some(Failure::Program(error)) => {
                let Position { line, column } = error.position;
                Message::Mistake { line, column, message: error.message }
            }
        };
        engine.family.tell_parent(|| ending).unwrap_or(Ok(()))
    }

    fn run_as_child(&self, function: FunctionId, argument: Value) -> Result<(), Error> {
        let engine = self.engine;
        engine.ledger.start_in_child()?;
        // That time was the parent's.
        drop(meter::take());
        if let Some(jit) = &engine.jit {
            engine.world.stop(|threads| jit.adopt_in_child(threads))?;
        }
        let hooked = engine.thread_hook.as_ref().map(|hook| hook());
        _ = self.run(function, &[argument]);
        drop(hooked);
        engine.ledger.finish(engine.jit.as_ref().map_or_else(Stats::default, Jit::stats))
    }
}

struct ShutOnDrop<'a>(&'a Channel);

impl Drop for ShutOnDrop<'_> {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Read);
    }
}

impl Process {
    /// Passes on what the child printed, and its error.
    pub(super) fn wait(self, engine: &Engine<'_>) -> Ran<()> {
        let relayed = self.relay(engine);
        _ = self.channel.shutdown(Shutdown::Both);
        let status = self.forked.wait();
        relayed.unwrap_or_else(|cause| {
            let cause = match status {
                Ok(status) if !status.success() => io::Error::other(status.to_string()),
                _ => cause,
            };
            Err(engine.world.fail(Failure::Vm(Error::system("finish a forked process")(cause))))
        })
    }

    fn relay(&self, engine: &Engine<'_>) -> io::Result<Ran<()>> {
        self.channel.set_read_timeout(Some(HALT_POLL_INTERVAL))?;
        let (mut reader, mut line) = (BufReader::new(&self.channel), Vec::new());
        loop {
            let halted = engine.world.is_halted();
            if halted {
                _ = self.channel.shutdown(Shutdown::Write);
            }
            match reader.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                read => _ = read?,
            }
            match serde_json::from_slice(&std::mem::take(&mut line))? {
                // A failure to print halts the program, and so the child.
                Message::Print(text) if !halted => _ = engine.print(text),
                Message::Print(_) => {}
                Message::Mistake { line, column, message } => {
                    let error = Position { line, column }.error(message);
                    return Ok(Err(engine.world.fail(Failure::Program(error))));
                }
                Message::Failed(why) => return Err(io::Error::other(why)),
                Message::End { dropped_events } => {
                    engine.family.dropped_events.fetch_add(dropped_events, Relaxed);
                    return Ok(if halted { Err(Stopped) } else { Ok(()) });
                }
            }
        }
    }
}
