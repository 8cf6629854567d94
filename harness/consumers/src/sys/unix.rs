//! Linux and macOS.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
pub(crate) use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, ExitStatus};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{
    Pid, Resource, Signal, WaitId, WaitIdOptions, geteuid, getrlimit, kill_process,
    kill_process_group, test_kill_process_group, waitid,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// Whether this is Linux, where perf and its kin run.
pub const IS_LINUX: bool = cfg!(target_os = "linux");
/// What the built-in sampler does that needs a permission.
pub const SAMPLING: &str = if IS_LINUX { "perf_event_open" } else { "suspending threads" };
/// What it does without.
pub const FALLBACK: &str = if IS_LINUX { "a timer signal" } else { "a thread inside the VM" };
/// The command that chooses another temporary folder.
pub const SET_TEMPORARY_FOLDER: &str = "export TMPDIR=\"$HOME\"";
/// A sampler that suspends threads needs a core beside the VM's.
pub const CORES_PER_RECORDING: usize = if IS_LINUX { 1 } else { 2 };

/// About how many times as long the built-in sampler takes over as many samples as on plain Linux.
pub fn sampler_slowness() -> u32 {
    if IS_LINUX && emulator().is_none() { 1 } else { 4 }
}

/// The command that this program was built to run under, such as qemu, in words. The kernel cannot
/// start such a program by itself, and no tool can look into it.
pub fn emulator() -> Option<Vec<String>> {
    let runner = std::env::var(option_env!("RUNNER_VARIABLE")?).ok()?;
    Some(runner.split_whitespace().map(str::to_owned).collect())
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    Some(OsStr::from_bytes(bytes).as_ref())
}

/// That of the children that have been waited for.
#[allow(unsafe_code)]
pub fn children_cpu_time() -> Duration {
    // SAFETY: all zeros is a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    time(usage.ru_utime) + time(usage.ru_stime)
}

/// Becomes `command`, or says why not.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// That of all threads.
pub fn process_cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.try_into().unwrap_or_default()
}

/// That of the calling thread.
pub fn thread_cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    time.try_into().unwrap_or_default()
}

pub(crate) fn is_root() -> bool {
    geteuid().is_root()
}

/// The memory that a process may lock, shared among all the CPUs, even those that it cannot use.
#[allow(unsafe_code)]
pub(crate) fn locked_bytes_per_cpu() -> u64 {
    // SAFETY: the call takes no pointer and changes nothing.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    getrlimit(Resource::Memlock).current.unwrap_or(u64::MAX) / cpus.max(1) as u64
}

/// Whether it is a regular file of this user's.
pub fn is_own_file(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.uid() == geteuid().as_raw()
}

/// A child and all that it starts. The terminal's Ctrl-C does not reach it.
pub(crate) struct Group(Child);

impl Group {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        command.process_group(0).spawn().map(Self)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.0.stdin.take()
    }

    /// Leaves the leader unreaped, so that the group's id cannot pass to a stranger.
    pub(crate) fn leader_has_exited(&mut self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.0)), options), Ok(None))
    }

    pub(crate) fn ask_to_stop(&mut self) {
        // An error means that the group is gone, which is the aim.
        _ = kill_process_group(Pid::from_child(&self.0), Signal::INT);
    }

    /// As Ctrl-C would, but sparing the processes that the leader has started.
    pub(crate) fn interrupt_leader(&mut self) {
        _ = kill_process(Pid::from_child(&self.0), Signal::INT);
    }

    /// Kills whatever is left of the group, and gives the leader's status.
    pub(crate) fn end(mut self) -> io::Result<ExitStatus> {
        let group = Pid::from_child(&self.0);
        _ = kill_process_group(group, Signal::KILL);
        let status = self.0.wait();
        // A dying process can still make a file. The wait is bounded because orphans stay
        // zombies in a container whose first process reaps nothing.
        for _ in 0..50 {
            if test_kill_process_group(group).is_err() {
                break;
            }
            sleep(Duration::from_millis(10));
        }
        status
    }
}

/// Under nohup, a hang-up must stay harmless.
pub(super) fn ending_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM].into_iter().chain([SIGHUP, SIGQUIT].into_iter().filter(|&it| !is_ignored(it)))
}

pub(super) fn is_quit(signal: i32) -> bool {
    signal == SIGQUIT
}

#[allow(unsafe_code)]
pub(super) fn ignore_in(command: &mut Command, signals: Vec<i32>) {
    // SAFETY: `signal` may be called after a fork, and nothing is allocated.
    unsafe {
        command.pre_exec(move || {
            signals.iter().for_each(|&signal| _ = libc::signal(signal, libc::SIG_IGN));
            Ok(())
        })
    };
}

#[allow(unsafe_code)]
pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
