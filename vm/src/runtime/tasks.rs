//! The threads and processes that a program starts, and waits for.
#![allow(unsafe_code)]

use std::{mem, panic, thread};

use super::objects::wrong_type;
use super::thread::Task;
use super::{NATIVE_STACK_BYTES, Thread};
use crate::bytecode::{FunctionId, Pc};
use crate::threads::Ran;
use crate::value::Value;

impl Thread<'_> {
    pub(super) fn spawn(&self, pc: Pc, function: FunctionId, argument: Value) -> Ran<Value> {
        let engine = self.engine;
        let handle = engine.census.admit(true).map_err(|message| self.fail(pc, message))?;
        let body = move || Thread::attach(engine, |thread| thread.run(function, &[argument]));
        let builder = thread::Builder::new().name(format!("toy-{handle}"));
        // SAFETY: the thread borrows only the engine. That outlives `self`, which joins its tasks
        // at the latest when it is dropped, and `attach` never lets it be forgotten.
        let spawned = unsafe { builder.stack_size(NATIVE_STACK_BYTES).spawn_unchecked(body) };
        let spawned =
            spawned.map_err(|cause| self.fail(pc, format!("cannot start a thread: {cause}")))?;
        Ok(self.keep(handle, Task::Thread(spawned)))
    }

    pub(super) fn keep(&self, handle: i64, task: Task) -> Value {
        self.tasks.borrow_mut().insert(handle, task);
        Value::count(handle as usize)
    }

    pub(super) fn join(&self, pc: Pc, handle: Value) -> Ran<Value> {
        let handle = handle.as_integer().ok_or_else(|| {
            self.fail(pc, wrong_type("the argument of `join`", "an integer", handle))
        })?;
        let task = self.tasks.borrow_mut().remove(&handle).ok_or_else(|| {
            self.fail(pc, format!("this thread did not start {handle}, or has joined it already"))
        })?;
        self.engine.world.while_parked(|| self.wait_for(task))
    }

    /// Waits for every task, however the others ended.
    pub(super) fn join_all(&self) -> Ran<()> {
        let tasks = mem::take(&mut *self.tasks.borrow_mut());
        let mut all_ended = Ok(());
        for task in tasks.into_values() {
            all_ended = self.engine.world.while_parked(|| self.wait_for(task)).and(all_ended);
        }
        all_ended
    }

    fn wait_for(&self, task: Task) -> Ran<Value> {
        let census = &self.engine.census;
        match task {
            Task::Thread(thread) => {
                let ended = thread.join();
                census.release(true);
                ended.unwrap_or_else(|payload| panic::resume_unwind(payload))
            }
            Task::Process(process) => {
                census.release(false);
                process.wait(self.engine).map(|()| Value::NIL)
            }
        }
    }
}

impl Drop for Thread<'_> {
    /// Tasks are left only by a panic.
    fn drop(&mut self) {
        for task in mem::take(self.tasks.get_mut()).into_values() {
            self.engine.world.halt();
            match task {
                Task::Thread(thread) => _ = thread.join(),
                Task::Process(_) => {}
            }
        }
    }
}
