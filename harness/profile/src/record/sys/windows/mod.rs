//! Sampling on Windows, by suspending threads. It needs no administrator and no trace session.
#![allow(unsafe_code)]

mod memory;
mod ntdll;
mod process;
mod thread;
mod unwind;
mod watch;

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE, WAIT_TIMEOUT};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, OpenProcess, PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
};

use self::process::Process;
pub(crate) use self::watch::Watched;
use super::suspending::{self, Process as _, Thread as _};
use crate::formats::event::Event;
use crate::formats::recording::Recording;
use crate::record::error::SamplerError;

pub(crate) type PerfSampler = suspending::Outside<Process>;
pub(crate) type TimerSampler = suspending::Inside<Process>;
pub(crate) type ThreadTimer = suspending::Following<Process>;

impl PerfSampler {
    pub(crate) fn probe(event: Event) -> Result<(), SamplerError> {
        suspending::check_event(event)
    }
}

pub(crate) fn paranoid_level() -> Option<i32> {
    None
}

/// Calls `attach` before the command's first instruction. If it fails, the command never runs.
pub(crate) fn spawn_sampled<T>(
    command: &mut Command,
    attach: impl FnOnce(u32) -> Result<T, SamplerError>,
) -> Result<(Child, T), SamplerError> {
    let child = command.creation_flags(CREATE_SUSPENDED).spawn();
    let mut child = child.map_err(|error| SamplerError::cannot_run(command, error))?;
    let started = attach(child.id()).and_then(|attached| {
        match Process::open(child.id())?.threads().first() {
            Some(first) => first.resume(),
            None => {
                return Err(SamplerError::cannot_run(
                    command,
                    io::Error::other("it has no thread"),
                ));
            }
        }
        Ok(attached)
    });
    if started.is_err() {
        _ = child.kill().and_then(|()| child.wait());
    }
    Ok((child, started?))
}

/// Windows has no gentler way that every program heeds.
pub(crate) fn ask_to_end(pid: u32) {
    // SAFETY: the handle is new, and stays open for the call that takes it.
    unsafe {
        if let Ok(process) = own(OpenProcess(PROCESS_TERMINATE, 0, pid)) {
            TerminateProcess(process.as_raw_handle(), 1);
        }
    }
}

pub(crate) fn with_descendants(pid: u32) -> Vec<u32> {
    suspending::with_descendants::<Process>(pid)
}

/// The sampler notes mappings and names as it meets them, however old they are.
pub(crate) fn describe_running(_pid: u32, _: &mut Recording) {}

pub(crate) fn is_running(pid: u32) -> bool {
    Process::open(pid).is_ok_and(|process| !process.has_exited())
}

pub(crate) fn cpu_ticks() -> Option<u64> {
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    Some(unsafe { std::arch::x86_64::_rdtsc() })
}

/// The clock of samples: the performance counter, rounded down as the agent rounds it.
pub(crate) fn now_ns() -> u64 {
    let (mut ticks, mut ticks_per_second) = (0, 0);
    // SAFETY: each writes one integer, and cannot fail.
    unsafe {
        QueryPerformanceFrequency(&raw mut ticks_per_second);
        QueryPerformanceCounter(&raw mut ticks);
    }
    (ticks as u128 * 1_000_000_000 / ticks_per_second as u128) as u64
}

/// # Safety
/// `handle` has just been returned by a call that opens one.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    match handle.is_null() || handle == INVALID_HANDLE_VALUE {
        true => Err(io::Error::last_os_error()),
        // SAFETY: nothing else owns it.
        false => Ok(unsafe { OwnedHandle::from_raw_handle(handle) }),
    }
}

/// For a process or a thread.
fn has_exited(handle: &OwnedHandle) -> bool {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(handle.as_raw_handle(), 0) != WAIT_TIMEOUT }
}

/// What `fill` writes to a buffer of the size that it is given, up to the first NUL. It gives 0 if
/// it fails.
fn text_from(fill: impl Fn(*mut u16, u32) -> u32) -> Option<String> {
    const USUAL_AND_LONGEST_PATH: [usize; 2] = [512, 1 << 15];
    for capacity in USUAL_AND_LONGEST_PATH {
        let mut buffer = vec![0; capacity];
        match fill(buffer.as_mut_ptr(), capacity as u32) as usize {
            0 => break,
            length if length + 1 >= capacity => {}
            _ => return buffer.split(|&unit| unit == 0).next().map(String::from_utf16_lossy),
        }
    }
    None
}
