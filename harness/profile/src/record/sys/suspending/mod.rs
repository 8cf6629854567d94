//! Sampling where the kernel does not do it for us: a thread of ours wakes up, and stops each
//! running thread for long enough to read its registers and its stack.
//!
//! A system supplies a [`Process`] and a [`Thread`]. Nothing else here depends on one.

mod code_map;
mod inside;
mod outside;
mod stack;
mod target;
#[cfg(test)]
mod tests;
mod worker;

use std::ops::Range;
use std::time::Duration;

pub(crate) use self::inside::{Following, Inside};
pub(crate) use self::outside::Outside;
pub(crate) use self::stack::Stack;
use crate::formats::event::Event;
use crate::record::error::SamplerError;

/// The registers of a stopped thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Registers {
    pub(crate) instruction_pointer: u64,
    pub(crate) stack_pointer: u64,
    pub(crate) frame_pointer: u64,
    /// 0 where there is none.
    pub(crate) link_register: u64,
    /// The one that `Sample::register` holds.
    pub(crate) captured: u64,
    /// By the numbers that the processor gives them.
    pub(crate) general: [u64; 32],
}

/// Executable memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) addresses: Range<u64>,
    /// These two are as in a [`Mapping`](crate::Mapping).
    pub(crate) file_offset: u64,
    pub(crate) path: Vec<u8>,
}

/// What a thread has done since this was last asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Idle,
    Ran,
    /// The system cannot tell.
    Unknown,
}

/// No method allocates, but `name`: the thread may be one of ours, and stopped inside the allocator.
pub(crate) trait Thread: Send + 'static {
    fn id(&self) -> u32;
    fn name(&self) -> Option<Vec<u8>>;
    fn has_exited(&self) -> bool;
    fn activity(&mut self) -> Activity;
    /// False if it has gone, or if someone else has suspended it. Then it is not to be resumed.
    fn suspend(&self) -> bool;
    fn resume(&self);
    /// The thread has really stopped by the time that this returns.
    fn registers(&self) -> Option<Registers>;
}

pub(crate) trait Process: Sized + Send + 'static {
    type Thread: Thread;
    /// What it takes to unwind the frames of a module's code.
    type UnwindTables: Send;

    /// The bits of a saved return address that are an address.
    const ADDRESS_MASK: u64 = u64::MAX;

    fn now_ns() -> u64;
    /// As finely as the system can. A wait that can be cut short may be coarser.
    fn sleep(time: Duration) {
        std::thread::sleep(time);
    }
    /// Called once by the thread that takes the samples.
    fn hurry_this_thread();
    /// Each process's pid and its parent's.
    fn list_all() -> Vec<(u32, u32)>;
    fn open(pid: u32) -> Result<Self, SamplerError>;
    fn this_thread() -> Result<Self::Thread, SamplerError>;

    fn id(&self) -> u32;
    /// Its program's file name.
    fn name(&self) -> Option<Vec<u8>>;
    /// On any clock.
    fn start_time(&self) -> u64;
    fn has_exited(&self) -> bool;
    fn threads(&mut self) -> Vec<Self::Thread>;

    /// Fills all of `words`, or gives false. It does not allocate.
    fn read(&self, address: u64, words: &mut [u64]) -> bool;
    /// The stack that has `address`, which is readable from there up. It does not allocate.
    fn stack_around(&self, address: u64) -> Option<Range<u64>>;
    /// Whether a thread that has stopped there is in the kernel. It does not allocate.
    fn is_in_system_call(&mut self, instruction_pointer: u64) -> bool;

    /// Something that differs once another file is mapped at `address`, and is quick to find.
    fn file_identity(&self, address: u64) -> Vec<u8>;
    fn code_around(&self, address: u64) -> Option<Code>;
    fn unwind_tables(code: &Code) -> Option<Self::UnwindTables>;
    /// Makes `registers` the caller's. `offset` is that of the instruction in its module.
    fn leave_frame(
        tables: &Self::UnwindTables,
        offset: u64,
        registers: &mut Registers,
        stack: &mut Stack<'_, Self>,
    ) -> Option<()>;
}

pub(crate) fn check_event(event: Event) -> Result<(), SamplerError> {
    match event.is_clock() {
        true => Ok(()),
        false => Err(SamplerError::Unsupported(format!(
            "`{event}` needs Linux; here only `cpu-clock` and `task-clock` can be sampled"
        ))),
    }
}

/// `pid` comes first. This process is left out, should it be one of them.
pub(crate) fn with_descendants<P: Process>(pid: u32) -> Vec<u32> {
    let mut known = Vec::from_iter(P::open(pid).map(|root| (pid, root.start_time())));
    let found = outside::open_descendants::<P>(&mut known);
    [pid].into_iter().chain(found.iter().map(P::id)).collect()
}
