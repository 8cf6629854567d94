//! What only some platforms can run.

use crate::MemoryLayout;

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
    /// Running code from the files of the `image` back end. Without it, [`run`](crate::run) refuses.
    Image,
}
