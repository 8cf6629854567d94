//! Finds out whether code that is changed through a second view runs as changed.
//!
//! A processor needs only the flush. But qemu 7.2 ignores that, and watches for writes at the
//! addresses where it has run code, so it would go on running the old code until that crashed.
#![allow(unsafe_code)]

use std::mem;
use std::sync::LazyLock;

use dynasmrt::cache_control::prepare_for_execution;

use super::Memory;
use crate::threads::Parked;
use crate::{MemoryLayout, arch};

pub(crate) static SECOND_VIEW_IS_IGNORED: LazyLock<bool> = LazyLock::new(|| {
    let Some(functions) = arch::host().and_then(|machine| machine.flush_probes()) else {
        return false;
    };
    // A run that cannot have this memory reports that itself.
    let Ok(mut memory) = Memory::reserve(1, MemoryLayout::Memfd, None) else { return false };
    let start = memory.range().start;
    functions.into_iter().zip(0..).any(|(code, expected)| {
        let range = start..start + code.len() as u64;
        memory.write(Parked::NONE, |editor| editor.bytes(&range).copy_from_slice(&code));
        prepare_for_execution(&[]);
        // SAFETY: old or new, the code there is a function that only returns a number.
        let function: extern "C" fn() -> u64 = unsafe { mem::transmute(start as usize) };
        function() != expected
    })
});
