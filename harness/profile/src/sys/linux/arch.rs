//! What differs between CPUs.

use perf_event_open_sys::bindings as abi;

/// `perf_event_open`'s numbers for the registers of the same names in [`Registers`].
pub(super) struct PerfIndexes {
    pub(super) stack_pointer: u32,
    pub(super) frame_pointer: u32,
    pub(super) link_register: Option<u32>,
    pub(super) captured: u32,
}

/// The registers of an interrupted thread.
#[derive(Default)]
pub(super) struct Registers {
    pub(super) instruction_pointer: u64,
    pub(super) stack_pointer: u64,
    pub(super) frame_pointer: u64,
    /// 0 where there is none.
    pub(super) link_register: u64,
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
    pub(super) const PERF: PerfIndexes = PerfIndexes {
        stack_pointer: abi::PERF_REG_X86_SP,
        frame_pointer: abi::PERF_REG_X86_BP,
        link_register: None,
        captured: abi::PERF_REG_X86_R15,
    };

    pub(super) fn of(context: &libc::mcontext_t) -> Self {
        let get = |index: libc::c_int| context.gregs[index as usize] as u64;
        Self {
            instruction_pointer: get(libc::REG_RIP),
            stack_pointer: get(libc::REG_RSP),
            frame_pointer: get(libc::REG_RBP),
            link_register: 0,
            captured: get(libc::REG_R15),
            digest: digest((0..=libc::REG_RIP).map(get)),
        }
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    pub(super) const PERF: PerfIndexes = PerfIndexes {
        stack_pointer: abi::PERF_REG_ARM64_SP,
        frame_pointer: abi::PERF_REG_ARM64_X29,
        link_register: Some(abi::PERF_REG_ARM64_LR),
        captured: abi::PERF_REG_ARM64_X21,
    };

    pub(super) fn of(context: &libc::mcontext_t) -> Self {
        Self {
            instruction_pointer: context.pc,
            stack_pointer: context.sp,
            frame_pointer: context.regs[29],
            link_register: context.regs[30],
            captured: context.regs[21],
            digest: digest(context.regs.into_iter().chain([context.sp, context.pc])),
        }
    }
}
