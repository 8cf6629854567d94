//! What this platform cannot run, and why.

use jitproof_agent::Backend;

use crate::bytecode::{Builtin, Op};
use crate::{MemoryLayout, Options, Program, cache, sys};

/// Something that the VM can do only on some platforms.
///
/// ```
/// use jitproof_vm::{Feature, Options, Program};
///
/// let program = Program::compile("t.toy", "fn f(x) {} fn main() { fork(f, 0); }")?;
/// let needed = Feature::needed_by(&program, &Options::default());
/// assert!(needed.contains(&Feature::Fork));
/// if let Some(reason) = needed.into_iter().find_map(Feature::why_unsupported) {
///     println!("unsupported: {reason}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// The built-in `fork`. Without it, a call is an error in the program.
    Fork,
    /// A layout of the code cache. Without it, [`run`](crate::run) refuses.
    Memory(MemoryLayout),
    /// Running code from the files of [`Backend::Image`]. Without it, [`run`](crate::run) refuses.
    Image,
    /// A thread CPU clock that is finer than the system's timer tick. Without it, `cpu_us` and
    /// [`Options::measure_cpu_time`] still work, but can be out by 10 ms or more.
    PreciseCpuTime,
}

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
        Self::needed_to_start(options)
            .chain(forks.then_some(Self::Fork))
            .chain(options.measure_cpu_time.then_some(Self::PreciseCpuTime))
            .collect()
    }

    pub(crate) fn needed_to_start(options: &Options) -> impl Iterator<Item = Self> {
        let image = options.emit.contains(&Backend::Image).then_some(Self::Image);
        image.into_iter().chain([Self::Memory(options.memory)])
    }
}
