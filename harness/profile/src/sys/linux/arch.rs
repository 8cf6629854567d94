//! What differs between CPUs.

/// The registers of an interrupted thread.
pub(super) struct Registers {
    pub(super) instruction_pointer: u64,
    pub(super) stack_pointer: u64,
    pub(super) frame_pointer: u64,
    /// The one that `Sample::register` holds.
    pub(super) captured: u64,
    /// A hash of the general registers: if it has not changed, the thread has probably not run.
    pub(super) digest: u64,
}

fn digest(registers: impl Iterator<Item = u64>) -> u64 {
    registers.fold(0, |hash, value| (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    pub(super) const CAPTURED_PERF_INDEX: u32 = perf_event_open_sys::bindings::PERF_REG_X86_R15;

    pub(super) fn of(context: &libc::mcontext_t) -> Self {
        let get = |index: libc::c_int| context.gregs[index as usize] as u64;
        Self {
            instruction_pointer: get(libc::REG_RIP),
            stack_pointer: get(libc::REG_RSP),
            frame_pointer: get(libc::REG_RBP),
            captured: get(libc::REG_R15),
            digest: digest((0..=libc::REG_RIP).map(get)),
        }
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    pub(super) const CAPTURED_PERF_INDEX: u32 = perf_event_open_sys::bindings::PERF_REG_ARM64_X21;

    pub(super) fn of(context: &libc::mcontext_t) -> Self {
        Self {
            instruction_pointer: context.pc,
            stack_pointer: context.sp,
            frame_pointer: context.regs[29],
            captured: context.regs[21],
            digest: digest(context.regs.into_iter().chain([context.sp, context.pc])),
        }
    }
}
