//! What a program's threads share.

use std::io::{self, Write};
use std::sync::Mutex;

use super::census::Census;
use super::family::{Family, Message};
use super::heap::Heap;
use crate::bytecode::Bytecode;
use crate::jit::Jit;
use crate::ledger::Ledger;
use crate::lock::lock;
use crate::threads::{Failure, Ran, World};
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
    pub(super) fn print(&self, text: String) -> Ran<()> {
        let forwarded = self.family.tell_parent(|| Message::Print(text.clone()));
        let written = forwarded.unwrap_or_else(|| self.output.write(&text));
        written.map_err(|cause| self.world.fail(Failure::Vm(Error::Output(cause))))
    }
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
