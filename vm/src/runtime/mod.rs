//! What runs a program, whichever tier its functions are in.
//!
//! The meaning of every op, and every error message, is written once, here. Generated code covers
//! only the ordinary case of an op and asks the runtime for the rest, so the tiers cannot differ.

mod arithmetic;
mod builtins;
mod context;
mod fork;
mod heap;
mod interpreter;
pub(crate) mod meter;
mod objects;
mod print;
mod resume;
mod tasks;
mod thread;
mod world;

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use context::{Context, PATH_CACHE_BITS, PATH_HASH_FACTOR};
pub(crate) use fork::Family;
pub(crate) use heap::Heap;
pub(crate) use tasks::Census;
pub(crate) use thread::{Frame, NATIVE_STACK_BYTES, Thread};
pub(crate) use world::{Parked, World};

use crate::bytecode::Bytecode;
use crate::jit::Jit;
use crate::ledger::Ledger;
use crate::syntax::SourceError;
use crate::{Error, ThreadHook};

/// Everything that a program's threads share.
pub(crate) struct Engine<'a> {
    pub bytecode: &'a Bytecode,
    pub heap: Heap,
    pub world: World,
    /// `None` when only the interpreter runs.
    pub jit: Option<Jit<'a>>,
    pub ledger: &'a Ledger,
    /// A forked child must not use it.
    pub output: &'a dyn Output,
    pub thread_hook: Option<ThreadHook>,
    pub census: Census,
    pub family: Family,
}

impl Engine<'_> {
    fn print(&self, text: String) -> Ran<()> {
        let forwarded = self.family.tell_parent(|| fork::Message::Print(text.clone()));
        let written = forwarded.unwrap_or_else(|| self.output.write(&text));
        written.map_err(|cause| self.world.fail(Failure::Vm(Error::Output(cause))))
    }
}

/// The program must not go on. [`World::take_failure`] says why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopped;

pub(crate) type Ran<T> = Result<T, Stopped>;

#[derive(Debug)]
pub(crate) enum Failure {
    Program(SourceError),
    Vm(Error),
}

/// Where `print` writes.
pub(crate) trait Output: Sync {
    fn write(&self, text: &str) -> io::Result<()>;
    fn flush(&self) -> io::Result<()>;
}

impl<W: Write + Send> Output for Mutex<W> {
    fn write(&self, text: &str) -> io::Result<()> {
        lock(self).write_all(text.as_bytes())
    }

    fn flush(&self) -> io::Result<()> {
        lock(self).flush()
    }
}

/// A panic ends the run when its thread is joined, so poisoning has nothing to add.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
