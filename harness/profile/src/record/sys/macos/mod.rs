//! Sampling on macOS, by suspending threads through Mach. It has been compiled, and never run.
#![allow(unsafe_code)]

mod process_info;
mod task;
mod thread;

use std::path::PathBuf;
use std::process::{Child, Command};

use mach2::mach_port::mach_port_deallocate;
use mach2::port::mach_port_t;
use mach2::traps::mach_task_self;

use self::task::Task;
use super::suspending;
use super::watch::{ReadMemory, Watch, time_of_wall_ns};
use crate::formats::event::Event;
use crate::formats::file::path_from_bytes;
use crate::formats::recording::{ProcessFacts, Recording};
use crate::record::error::SamplerError;

pub(crate) type PerfSampler = suspending::Outside<Task>;
pub(crate) type TimerSampler = suspending::Inside<Task>;
pub(crate) type ThreadTimer = suspending::Following<Task>;

const WHO_MAY_SAMPLE: &str = "macOS lets only root, or a program that is signed with the \
    entitlement com.apple.security.cs.debugger, sample another process";

impl PerfSampler {
    /// Whether this program has the entitlement shows only when it attaches.
    pub(crate) fn probe(event: Event) -> Result<(), SamplerError> {
        suspending::check_event(event)?;
        // SAFETY: the call takes nothing and cannot fail.
        match unsafe { libc::geteuid() } {
            0 => Ok(()),
            _ => Err(SamplerError::Unsupported(WHO_MAY_SAMPLE.into())),
        }
    }
}

pub(crate) fn paranoid_level() -> Option<i32> {
    None
}

/// A process gets a new task with each program that it runs, so `attach` comes just after the `exec`.
pub(crate) fn spawn_sampled<T>(
    command: &mut Command,
    attach: impl FnOnce(u32) -> Result<T, SamplerError>,
) -> Result<(Child, T), SamplerError> {
    let mut child = command.spawn().map_err(|error| SamplerError::cannot_run(command, error))?;
    let attached = attach(child.id());
    if attached.is_err() {
        _ = child.kill().and_then(|()| child.wait());
    }
    Ok((child, attached?))
}

/// `pid` must have been found just now, or it could be another process's.
pub(crate) fn ask_to_end(pid: u32) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(pid.cast_signed(), libc::SIGTERM) };
}

pub(crate) fn with_descendants(pid: u32) -> Vec<u32> {
    suspending::with_descendants::<Task>(pid)
}

/// The sampler notes mappings and names as it meets them, however old they are.
pub(crate) fn describe_running(_pid: u32, _: &mut Recording) {}

pub(crate) fn is_running(pid: u32) -> bool {
    process_info::status(pid).is_some_and(|status| status.pbi_status != libc::SZOMB)
}

pub(crate) struct Watched(u32);

impl Watch for Watched {
    fn new(pid: u32) -> Self {
        Self(pid)
    }

    fn is_running(&self) -> bool {
        is_running(self.0)
    }

    fn describe(&self, facts: &mut ProcessFacts) {
        facts.started_ns = task::start_time_us(self.0).map_or(0, |it| time_of_wall_ns(it * 1000));
    }

    fn memory(&self) -> Option<ReadMemory> {
        let process = <Task as suspending::Process>::open(self.0).ok()?;
        Some(Box::new(move |address, words| suspending::Process::read(&process, address, words)))
    }

    fn open_files(&mut self) -> Vec<(PathBuf, PathBuf)> {
        let paths = process_info::open_files(self.0).into_iter().map(|path| path_from_bytes(&path));
        paths.map(|path| (path.clone(), path)).collect()
    }
}

pub(crate) fn cpu_ticks() -> Option<u64> {
    None
}

/// The clock of samples: `mach_absolute_time` in nanoseconds, as samply and the agent have it.
pub(crate) fn now_ns() -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A right to send to a task or a thread, which is given up when this is dropped.
struct Port(mach_port_t);

impl Drop for Port {
    fn drop(&mut self) {
        // SAFETY: the right is ours, and is not used again.
        unsafe { mach_port_deallocate(mach_task_self(), self.0) };
    }
}

/// The text before the first NUL.
fn text_of(characters: &[libc::c_char]) -> Vec<u8> {
    characters
        .iter()
        .map(|character| character.cast_unsigned())
        .take_while(|&byte| byte != 0)
        .collect()
}
