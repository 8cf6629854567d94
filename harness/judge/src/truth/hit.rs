//! The truth about one sample.

use std::iter;
use std::ops::Range;

use jitproof_profile::Sample;
use jitproof_vm::ledger::{Code, Line};

/// A sample in generated code.
#[derive(Debug)]
pub(crate) struct Hit<'a> {
    pub(crate) sample: &'a Sample,
    pub(crate) code: &'a Code,
    pub(super) offset: u64,
    /// In a range of the code other than its first.
    pub(crate) is_cold: bool,
    /// The time since the code was loaded.
    pub(crate) age_ns: u64,
    pub(crate) phase: Option<&'a str>,
    /// From the running code to the nearest entry trampoline, if the witness tells.
    pub(crate) stack: Option<Vec<&'a Code>>,
    /// How many of its frames the sample's copy of the stack reaches, if that is known to be too few
    /// to reach them all.
    pub(crate) frames_in_copy: Option<usize>,
}

impl Hit<'_> {
    /// The line in the innermost function. Trampolines and wrappers have none.
    pub(crate) fn line(&self) -> Option<u32> {
        self.line_entry().map(|entry| entry.line)
    }

    /// (callee, line of the call), outermost first.
    pub(crate) fn inlined(&self) -> Vec<(String, u32)> {
        let inlines = &self.code.inlines;
        let call = |index: Option<u32>| inlines.get(index? as usize);
        let innermost = self.line_entry().and_then(|entry| call(entry.inline));
        let chain = iter::successors(innermost, |inner| call(inner.parent)).take(inlines.len());
        let mut chain: Vec<_> = chain.map(|call| (call.name.clone(), call.call_line)).collect();
        chain.reverse();
        chain
    }

    /// Whether the frame pointer is still, or again, the caller's.
    pub(crate) fn is_frameless(&self) -> bool {
        self.code.frameless.iter().any(|offsets| covers(offsets, self.offset))
    }

    /// Fills in [`Self::frames_in_copy`]. Every caller must keep a frame pointer.
    pub(crate) fn measure_copy(&mut self) {
        let Some(copy) = &self.sample.stack else { return };
        let record = |address: u64| {
            let index = usize::try_from(address.checked_sub(copy.stack_pointer)? / 8).ok()?;
            copy.words.get(index..)?.first_chunk().map(|&[next, _return_address]| next)
        };
        let records = iter::successors(record(copy.frame_pointer), |&next| record(next));
        let depth = self.stack.as_ref().map_or(0, Vec::len);
        let reached = 1 + usize::from(self.is_frameless()) + records.take(depth).count();
        self.frames_in_copy = (reached < depth).then_some(reached);
    }

    fn line_entry(&self) -> Option<&Line> {
        self.code.lines.iter().rfind(|entry| u64::from(entry.offset) <= self.offset)
    }
}

pub(super) fn covers(offsets: &Range<u32>, offset: u64) -> bool {
    u32::try_from(offset).is_ok_and(|offset| offsets.contains(&offset))
}
