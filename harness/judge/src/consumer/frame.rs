//! A function in a backtrace, which may have been inlined into the next.

use crate::score::{Claim, Name};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(super) name: Name,
    /// The file and the line.
    pub(super) line: Option<(Vec<u8>, u32)>,
}

impl Frame {
    /// `frames` are all those at one address, innermost first.
    pub(super) fn inlined_calls(frames: &[Self]) -> Claim {
        let call = |[callee, caller]: &[Self; 2]| {
            let name = String::from_utf8_lossy(callee.name.as_deref().unwrap_or_default());
            (name.into_owned(), caller.line.as_ref().map_or(0, |&(_, line)| line))
        };
        let is_known = frames.last().is_some_and(|outermost| outermost.name.is_some());
        Claim::Inlined(is_known.then(|| frames.array_windows().rev().map(call).collect()))
    }
}
