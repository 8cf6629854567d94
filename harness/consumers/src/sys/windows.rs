//! Windows.

use std::fs::Metadata;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, ExitStatus};
use std::time::Duration;
use std::{io, ptr};

use signal_hook::consts::SIGINT;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetProcessTimes, GetThreadTimes,
};

/// Whether this is Linux, where perf and its kin run.
pub const IS_LINUX: bool = false;
/// What the built-in sampler does that needs a permission.
pub const SAMPLING: &str = "suspending threads";
/// What it does without.
pub const FALLBACK: &str = "a thread inside the VM";
/// The command that chooses another temporary folder.
pub const SET_TEMPORARY_FOLDER: &str = "set TMP=%USERPROFILE%";
/// A sampler that suspends threads needs a core beside the VM's.
pub const CORES_PER_RECORDING: usize = 2;

/// About how many times as long the built-in sampler takes over as many samples as on plain Linux.
pub fn sampler_slowness() -> u32 {
    4
}

/// Wine takes in a child by itself.
pub fn emulator() -> Option<Vec<String>> {
    None
}

pub(super) fn ending_signals() -> impl Iterator<Item = i32> {
    [SIGINT].into_iter()
}

pub(super) fn is_quit(_signal: i32) -> bool {
    false
}

/// A child inherits that from the console, whatever is caught here.
pub(super) fn is_ignored(_signal: i32) -> bool {
    false
}

pub(super) fn ignore_in(_command: &mut Command, _signals: Vec<i32>) {}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    str::from_utf8(bytes).ok().map(Path::new)
}

/// It advances a tick at a time, which is usually 16 ms.
#[allow(unsafe_code)]
pub fn process_cpu_time() -> Duration {
    let mut times = [0_u64; 4];
    let [created, exited, kernel, user] = times.each_mut().map(|it| ptr::from_mut(it).cast());
    // SAFETY: each pointer is to a live integer, which has the size and the layout of a `FILETIME`.
    unsafe { GetProcessTimes(GetCurrentProcess(), created, exited, kernel, user) };
    Duration::from_nanos(100 * (times[2] + times[3]))
}

/// That of the calling thread, likewise.
#[allow(unsafe_code)]
pub fn thread_cpu_time() -> Duration {
    let mut times = [0_u64; 4];
    let [created, exited, kernel, user] = times.each_mut().map(|it| ptr::from_mut(it).cast());
    // SAFETY: as above.
    unsafe { GetThreadTimes(GetCurrentThread(), created, exited, kernel, user) };
    Duration::from_nanos(100 * (times[2] + times[3]))
}

/// Nothing forks here.
pub fn children_cpu_time() -> Duration {
    Duration::ZERO
}

/// Windows has none.
pub fn exec(_: &mut Command) -> io::Error {
    io::ErrorKind::Unsupported.into()
}

pub(crate) fn is_root() -> bool {
    false
}

pub(crate) fn locked_bytes_per_cpu() -> u64 {
    0
}

pub(crate) fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether it is a regular file of this user's.
pub fn is_own_file(metadata: &Metadata) -> bool {
    metadata.is_file()
}

/// A child and all that it starts, but for what it starts in its first moment. They end with this
/// process, however that ends.
pub(crate) struct Group {
    leader: Child,
    job: OwnedHandle,
}

impl Group {
    #[allow(unsafe_code)]
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        // SAFETY: it gives null or a handle that nobody owns.
        let job =
            unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let leader = command.spawn()?;
        // SAFETY: both handles are open, and the class, the struct and its size belong together.
        // A leader that cannot join, as one that has exited cannot, is still ended on its own.
        unsafe {
            let (class, size_bytes) =
                (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
            SetInformationJobObject(
                job.as_raw_handle(),
                class,
                (&raw const limits).cast(),
                size_bytes,
            );
            AssignProcessToJobObject(job.as_raw_handle(), leader.as_raw_handle());
        }
        Ok(Self { leader, job })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.leader.id()
    }

    pub(crate) fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.leader.stdin.take()
    }

    pub(crate) fn leader_has_exited(&mut self) -> bool {
        !matches!(self.leader.try_wait(), Ok(None))
    }

    /// Windows has no gentler way that every program heeds.
    pub(crate) fn ask_to_stop(&mut self) {
        _ = self.leader.kill();
    }

    pub(crate) fn interrupt_leader(&mut self) {
        self.ask_to_stop();
    }

    /// Kills whatever is left of the group, and gives the leader's status.
    pub(crate) fn end(mut self) -> io::Result<ExitStatus> {
        _ = self.leader.kill();
        drop(self.job);
        self.leader.wait()
    }
}
