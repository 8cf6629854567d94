//! Stops a thread for a moment, with ptrace.
//!
//! A thread is traced only for that moment, and never made to step. So signals, children and
//! set-uid programs work as usual, and if this process is killed the kernel lets the thread run on.
//! This calls libc itself, since `nix` cannot pass on a real-time signal.
#![allow(unsafe_code)]

use std::{fs, io, mem, ptr, thread};

use super::super::arch;
use super::super::perf::threads_of;
use super::stat::Stat;
use super::transfer::Transfer;
use crate::record::error::SamplerError;
use crate::record::sys::stop::{Registers, Stop};

pub(crate) fn tids_of(pid: u32) -> Vec<u32> {
    threads_of(pid).into_iter().flatten().map(i32::cast_unsigned).collect()
}

/// Or waiting for one.
pub(crate) fn is_on_cpu(pid: u32, tid: u32) -> bool {
    Stat::of_thread(pid, tid).is_some_and(|it| it.is_runnable())
}

/// How often it has been given a CPU, if the kernel counts that.
pub(crate) fn turns_on_cpu(pid: u32, tid: u32) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{pid}/task/{tid}/schedstat")).ok()?;
    counts.split_whitespace().nth(2)?.parse().ok().filter(|&turns| turns > 0)
}

/// Asks for short turns on the CPU for the calling thread, or for the usual ones again. From Linux 6.12
/// on, such a thread runs as soon as it wakes. Otherwise one that shares its CPU is stopped mostly in
/// system calls, where the scheduler looks.
pub(crate) fn wake_promptly(is_wanted: bool) {
    // SAFETY: it has only integers, and each call reads or writes no more than its size.
    unsafe {
        let mut settings: libc::sched_attr = mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut settings, size_of_val(&settings), 0)
            == 0
        {
            settings.sched_runtime = if is_wanted { 100_000 } else { 0 };
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const settings, 0);
        }
    }
}

/// Tries it on a child, if there is one yet.
pub(crate) fn may_trace(child: Option<u32>) -> Result<(), SamplerError> {
    let Some(pid) = child else { return Ok(()) };
    let mut traced = Traced::interrupt(pid, pid, pid).map_err(|error| {
        let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let advice = match scope.trim() {
            "2" => "Run it as root, or after `sudo sysctl kernel.yama.ptrace_scope=1`",
            "3" => "kernel.yama.ptrace_scope is 3, which only a restart can change",
            _ => "A container needs `--cap-add SYS_PTRACE`, and a debugger or an emulator is in the way",
        };
        SamplerError::Unsupported(format!("probes need ptrace, and that is refused: {error}. {advice}"))
    })?;
    while !matches!(traced.poll(), Stop::Gone) {
        thread::yield_now();
    }
    Ok(())
}

/// A thread that has been asked to stop. It must be polled until it is `Gone`: one that is killed
/// meanwhile would otherwise keep its process from ending.
pub(crate) struct Traced {
    pid: u32,
    tid: u32,
    /// The exit status of this one is for its `Child`.
    own_child: u32,
    is_detached: bool,
    /// It stays stopped until this is finished.
    transfer: Option<Transfer>,
    may_be_held: bool,
}

/// It runs on when this is dropped, or once the call that it was in is finished.
pub(crate) struct Stopped<'a> {
    traced: &'a mut Traced,
    /// One that reached it first, and must be passed on; or 0.
    signal: usize,
}

impl Traced {
    pub(crate) fn interrupt(pid: u32, tid: u32, own_child: u32) -> io::Result<Self> {
        request(libc::PTRACE_SEIZE as _, tid, 0)?;
        // If this fails then it is exiting, which `poll` finds.
        _ = request(libc::PTRACE_INTERRUPT as _, tid, 0);
        Ok(Self { pid, tid, own_child, is_detached: false, transfer: None, may_be_held: true })
    }

    pub(crate) fn tid(&self) -> u32 {
        self.tid
    }

    /// From now on, a transfer that would have to wait is left short.
    pub(crate) fn hurry(&mut self) {
        self.may_be_held = false;
    }

    pub(crate) fn poll(&mut self) -> Stop<Stopped<'_>> {
        if self.is_detached {
            return Stop::Gone;
        }
        match self.wait(libc::WNOWAIT) {
            // It was held, and another thread's `exec` has taken its id.
            Ok(None) if self.transfer.is_some() && !self.is_traced() => Stop::Gone,
            Ok(None) => Stop::Pending,
            Ok(Some((libc::CLD_TRAPPED, status))) => {
                let signal = if status >> 8 == 0 { status as usize } else { 0 };
                Stop::Done(Stopped { traced: self, signal })
            }
            Ok(Some(_)) => {
                // Its parent hears of the exit only after its tracer has.
                _ = (self.tid != self.own_child).then(|| self.wait(0));
                Stop::Gone
            }
            // After an `exec` it has the id of its process.
            Err(_) if self.tid != self.pid => {
                self.tid = self.pid;
                if self.is_traced() { self.poll() } else { Stop::Gone }
            }
            Err(_) => Stop::Gone,
        }
    }

    fn is_traced(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.tid)).unwrap_or_default();
        !status.contains("TracerPid:\t0\n")
    }

    /// What has happened to it, and its status.
    fn wait(&self, flags: i32) -> io::Result<Option<(i32, i32)>> {
        let flags = flags | libc::WEXITED | libc::WSTOPPED | libc::WNOHANG | libc::__WALL;
        // SAFETY: zeros are a valid `siginfo_t`, which the call fills in as that of a child.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            check(libc::waitid(libc::P_PID, self.tid, &raw mut info, flags).into())?;
            Ok((info.si_pid() != 0).then(|| (info.si_code, info.si_status())))
        }
    }
}

impl Stopped<'_> {
    pub(crate) fn registers(&self) -> Option<Registers> {
        self.all_registers().map(|it| arch::of_traced(&it))
    }

    fn all_registers(&self) -> Option<libc::user_regs_struct> {
        // SAFETY: it has only integers.
        let mut registers = unsafe { mem::zeroed() };
        self.exchange(libc::PTRACE_GETREGSET as _, &mut registers).ok().map(|()| registers)
    }

    /// Makes up for what the stop did to a system call. Gives whether that needs more time.
    fn mend_call(&mut self) -> Option<bool> {
        /// The kernel then makes the call again, unless a signal's handler runs.
        const ERESTARTNOHAND: i64 = 514;
        let registers = self.all_registers()?;
        let call = arch::ended_call(&registers)?;
        let (pid, tid, transfer) = (self.traced.pid, self.traced.tid, self.traced.transfer.take());
        let set_result = |result| {
            self.exchange(libc::PTRACE_SETREGSET as _, &mut arch::with_result(registers, result))
        };
        // A stop makes a few fail in this way, such as `epoll_wait`.
        if call.result == -i64::from(libc::EINTR) && call.number != libc::SYS_close {
            _ = set_result(-ERESTARTNOHAND);
        }
        // A signal that reached it first would have ended the call anyway.
        if self.signal != 0 {
            return None;
        }
        let mut transfer = transfer.or_else(|| Transfer::rest_of(&call, pid, tid))?;
        let has_more = transfer.advance(|count| set_result(count.cast_signed()));
        self.traced.transfer = has_more.then_some(transfer);
        Some(has_more && self.traced.may_be_held)
    }

    fn exchange(&self, request: u32, registers: &mut libc::user_regs_struct) -> io::Result<()> {
        let mut place = libc::iovec {
            iov_len: size_of_val(registers),
            iov_base: ptr::from_mut(registers).cast(),
        };
        // SAFETY: the kernel reads or writes no more than `place` describes.
        check(unsafe {
            libc::ptrace(request as _, self.traced.tid, libc::NT_PRSTATUS as usize, &raw mut place)
        })
    }
}

impl Drop for Stopped<'_> {
    fn drop(&mut self) {
        if self.mend_call() == Some(true) {
            return;
        }
        self.traced.is_detached =
            request(libc::PTRACE_DETACH as _, self.traced.tid, self.signal).is_ok();
    }
}

fn request(request: u32, tid: u32, data: usize) -> io::Result<()> {
    // SAFETY: none of the requests that are made here takes a pointer.
    check(unsafe { libc::ptrace(request as _, tid, 0_usize, data) })
}

fn check(result: libc::c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
