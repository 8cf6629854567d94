//! Runs a function in a forked child.

use std::net::Shutdown;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::{io, thread};

use super::Thread;
use super::child::Process;
use super::family::Message;
use super::thread::Task;
use crate::bytecode::{FunctionId, Pc};
use crate::jit::Jit;
use crate::syntax::Position;
use crate::sys::{self, Channel};
use crate::threads::{Failure, Ran};
use crate::value::Value;
use crate::{Error, Feature, Stats};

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
