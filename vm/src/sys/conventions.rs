//! The ways in which operating systems differ.

/// Lets the calling thread write code memory, or else execute it. Other threads see no change.
pub(crate) type WriteSwitch = fn(is_writing: bool);

/// The family of rules by which functions call each other, and by which stacks are walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "a system has only one")]
pub(crate) enum Abi {
    Unix,
    Windows,
}
