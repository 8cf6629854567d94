//! What this platform cannot run, and why.

use jitproof_agent::Backend;

use crate::bytecode::{Builtin, Op};
use crate::{Feature, MemoryLayout, Options, Program, cache, sys};

impl Feature {
    /// The reason, if this platform lacks it.
    pub fn why_unsupported(self) -> Option<&'static str> {
        sys::why_unsupported(self).or_else(|| {
            (self == Self::Memory(MemoryLayout::Memfd) && *cache::SECOND_VIEW_IS_IGNORED)
                .then_some("this emulator goes on running old code after a write to a second view")
        })
    }

    /// All that a run can need. A `fork` counts whether or not the program reaches it.
    pub fn needed_by(program: &Program, options: &Options) -> Vec<Self> {
        let is_fork = |op: &Op| matches!(op, Op::Builtin { builtin: Builtin::Fork, .. });
        let forks = program.bytecode.ops.iter().any(is_fork);
        Self::needed_to_start(options).chain(forks.then_some(Self::Fork)).collect()
    }

    pub(crate) fn needed_to_start(options: &Options) -> impl Iterator<Item = Self> {
        let image = options.emit.contains(&Backend::Image).then_some(Self::Image);
        image.into_iter().chain([Self::Memory(options.memory)])
    }
}
