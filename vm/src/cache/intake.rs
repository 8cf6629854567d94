//! The cache as cranelift-jit's memory provider.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};
use std::{io, mem};

use cranelift_jit::{BranchProtection, JITMemoryKind, JITMemoryProvider};
use cranelift_module::ModuleResult;

use crate::runtime::lock;

/// Gives Cranelift the room for one function's master copy, from which the cache writes the code
/// wherever it is to stand. Cranelift cannot have the executable pages themselves: it compiles
/// while other threads run there.
#[derive(Clone, Default)]
pub(crate) struct Intake(Arc<Mutex<Vec<u8>>>);

impl Intake {
    pub(crate) fn take(self) -> Vec<u8> {
        mem::take(&mut lock(&self.0))
    }
}

impl JITMemoryProvider for Intake {
    fn allocate(&mut self, size: usize, _align: u64, kind: JITMemoryKind) -> io::Result<*mut u8> {
        let mut bytes = lock(&self.0);
        if !bytes.is_empty() || !matches!(kind, JITMemoryKind::Executable) {
            return Err(io::Error::other("the code cache takes one function, and no data"));
        }
        bytes.resize(size, 0);
        Ok(bytes.as_mut_ptr())
    }

    /// The cache frees code when it sees fit.
    unsafe fn free_memory(&mut self) {}

    /// Code becomes executable when a change to the cache is committed.
    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        Ok(())
    }
}
