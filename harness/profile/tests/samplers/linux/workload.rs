//! Work whose address, register and callers are known.

use std::arch::global_asm;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jitproof_profile::{Recording, Sample};

// `descend(marker, depth)` calls itself `depth` times, then spins with `marker` in the captured
// register. So the spin has `depth` callers at `descend_return`.
#[cfg(target_arch = "x86_64")]
global_asm!(
    ".globl descend, descend_return, spin_start, spin_end",
    "descend: push rbp; mov rbp, rsp; test rsi, rsi; jz 2f; dec rsi; call descend",
    "descend_return: pop rbp; ret",
    "2: push r15; mov r15, rdi; mov ecx, 1000000",
    "spin_start: dec ecx; jnz spin_start",
    "spin_end: pop r15; pop rbp; ret",
);
#[cfg(target_arch = "aarch64")]
global_asm!(
    ".globl descend, descend_return, spin_start, spin_end",
    ".p2align 2",
    "descend: stp x29, x30, [sp, -16]!; mov x29, sp; cbz x1, 2f; sub x1, x1, 1; bl descend",
    "descend_return: ldp x29, x30, [sp], 16; ret",
    "2: mov x3, x21; mov x21, x0; mov x2, 0x100000",
    "spin_start: subs x2, x2, 1; b.ne spin_start",
    "spin_end: mov x21, x3; ldp x29, x30, [sp], 16; ret",
);

unsafe extern "C" {
    pub(super) safe fn descend(marker: u64, depth: u64);
    pub(super) safe static descend_return: u8;
    safe static spin_start: u8;
    safe static spin_end: u8;
}

const DEPTH: usize = 3;
/// A tenth of what `work` gives at the default rate.
const ENOUGH_SAMPLES: usize = 40;

pub(super) fn now_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Counts CPU time, so that a busy machine gives no fewer samples.
pub(super) fn spin(marker: u64, depth: usize, cpu_time_ms: u64) {
    let end_ns = now_ns(libc::CLOCK_THREAD_CPUTIME_ID) + cpu_time_ms * 1_000_000;
    while now_ns(libc::CLOCK_THREAD_CPUTIME_ID) < end_ns {
        descend(marker, depth as u64);
    }
}

/// Spins with the thread's id as the marker, and returns that id.
pub(super) fn work() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    let tid = unsafe { libc::gettid() } as u32;
    spin(tid.into(), DEPTH, 100);
    tid
}

pub(super) fn spinning(recording: &Recording) -> Vec<&Sample> {
    let spin = &raw const spin_start as u64..&raw const spin_end as u64;
    recording.samples.iter().filter(|sample| spin.contains(&sample.address)).collect()
}

/// Checks that exactly these (pid, tid) were seen in `work`, and seen rightly.
pub(super) fn assert_saw_work_of(recording: &Recording, threads: &[(u32, u32)], since_ns: u64) {
    assert!(recording.samples.is_sorted_by_key(|sample| sample.time_ns));
    let (samples, times_ns) = (spinning(recording), since_ns..now_ns(libc::CLOCK_MONOTONIC));
    for sample in &samples {
        assert!(threads.contains(&(sample.pid, sample.tid)), "{sample:?} is not of {threads:?}");
        assert!(times_ns.contains(&sample.time_ns), "{sample:?}");
        assert_eq!(sample.register, Some(sample.tid.into()));
        let inner = sample.callers.iter().take_while(|&&at| at == &raw const descend_return as u64);
        assert_eq!(inner.count(), DEPTH, "{sample:?}");
        let stack = sample.stack.as_ref().unwrap();
        let frame = (stack.frame_pointer - stack.stack_pointer) as usize / 8;
        assert_eq!((stack.words.len(), stack.words[frame + 1]), (32, sample.callers[0]));
    }
    for thread in threads {
        let count = samples.iter().filter(|sample| sample.tid == thread.1).count();
        assert!(count >= ENOUGH_SAMPLES, "{count} samples of {thread:?}");
    }
}

/// Runs `child` in a forked process, where the workload has the same addresses. Returns its pid.
pub(super) fn fork(child: impl FnOnce()) -> u32 {
    // SAFETY: no other thread holds a lock but malloc's, which the C library hands over.
    match unsafe { libc::fork() } {
        0 => {
            let failed = catch_unwind(AssertUnwindSafe(child)).is_err();
            // SAFETY: ends the child without running the parent's exit handlers.
            unsafe { libc::_exit(failed.into()) }
        }
        pid => pid.try_into().expect("fork failed"),
    }
}

pub(super) fn wait_for_success(pid: u32) {
    let mut status = -1;
    // SAFETY: `status` is valid for writing.
    unsafe { libc::waitpid(pid as i32, &mut status, 0) };
    assert_eq!(status, 0);
}
