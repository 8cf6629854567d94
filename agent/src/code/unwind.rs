//! How to get from a frame of generated code to its caller's.

/// Where the canonical frame address is: the value of the stack pointer just before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cfa {
    /// This many bytes above the stack pointer.
    Sp(u32),
    /// This many bytes above the frame pointer (`rbp`, `x29`).
    Fp(u32),
}

/// The shape of the frame, from one offset up to the next rule's or the end of the code.
///
/// Each rule is complete, and takes nothing from the one before. Before the first rule, the frame
/// is as the call left it. Of several rules at one offset, the last holds.
///
/// ```
/// use jitproof_agent::{Cfa, UnwindRule};
///
/// // 0: push rbp   1: mov rbp, rsp   4: ...   30: pop rbp   31: ret
/// let rules = [
///     UnwindRule::new(0, Cfa::Sp(8)),
///     UnwindRule::new(1, Cfa::Sp(16)).saved_fp(-16),
///     UnwindRule::new(4, Cfa::Fp(16)).saved_fp(-16),
///     UnwindRule::new(31, Cfa::Sp(8)),
/// ];
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct UnwindRule {
    pub(crate) offset: u32,
    pub(crate) cfa: Cfa,
    pub(crate) saved_fp: Option<i32>,
    pub(crate) return_address: Option<i32>,
}

impl UnwindRule {
    /// A frame in which the frame pointer is unchanged, and the return address is where a call
    /// leaves it: 8 bytes below the CFA on x86-64, in the link register on AArch64.
    pub const fn new(offset: u32, cfa: Cfa) -> Self {
        Self { offset, cfa, saved_fp: None, return_address: None }
    }

    /// The caller's frame pointer is stored at the CFA plus `cfa_offset`.
    pub const fn saved_fp(self, cfa_offset: i32) -> Self {
        Self { saved_fp: Some(cfa_offset), ..self }
    }

    /// The return address is stored at the CFA plus `cfa_offset`.
    pub const fn return_address(self, cfa_offset: i32) -> Self {
        Self { return_address: Some(cfa_offset), ..self }
    }
}
