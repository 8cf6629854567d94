//! What differs between CPUs.

use crate::formats::perf_event::RegisterNumbers;
use crate::record::sys::stop;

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
    pub(super) const PERF: RegisterNumbers = RegisterNumbers::X86_64;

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
    pub(super) const PERF: RegisterNumbers = RegisterNumbers::AARCH64;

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

pub(super) fn of_traced(all: &libc::user_regs_struct) -> stop::Registers {
    let [instruction_pointer, stack_pointer, frame_pointer, link_register, captured] = cfg_select! {
        target_arch = "x86_64" => { [all.rip, all.rsp, all.rbp, 0, all.r15] }
        _ => { [all.pc, all.sp, all.regs[29], all.regs[30], all.regs[21]] }
    };
    stop::Registers { instruction_pointer, stack_pointer, frame_pointer, link_register, captured }
}

/// The system call from which a stopped thread is about to return.
pub(super) struct EndedCall {
    pub(super) number: i64,
    pub(super) arguments: [u64; 4],
    pub(super) result: i64,
}

/// On AArch64 the result has replaced the first argument by then.
pub(super) fn ended_call(_all: &libc::user_regs_struct) -> Option<EndedCall> {
    cfg_select! {
        target_arch = "x86_64" => {
            let (number, result) = (_all.orig_rax.cast_signed(), _all.rax.cast_signed());
            let arguments = [_all.rdi, _all.rsi, _all.rdx, _all.r10];
            (number >= 0).then_some(EndedCall { number, arguments, result })
        }
        _ => { None }
    }
}

pub(super) fn with_result(mut all: libc::user_regs_struct, result: i64) -> libc::user_regs_struct {
    let register = cfg_select! {
        target_arch = "x86_64" => { &mut all.rax }
        _ => { &mut all.regs[0] }
    };
    *register = result.cast_unsigned();
    all
}

/// The CPU's own counter, with which some runtimes stamp their jitdumps.
#[allow(unsafe_code)]
pub(crate) fn cpu_ticks() -> Option<u64> {
    cfg_select! {
        target_arch = "x86_64" => {
            // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
            Some(unsafe { std::arch::x86_64::_rdtsc() })
        }
        _ => {
            let ticks: u64;
            // SAFETY: Linux lets every process read this register.
            unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
            Some(ticks)
        }
    }
}
