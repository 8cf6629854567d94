//! What `/proc/PID/stat` says of a process.

use std::fs;
use std::path::PathBuf;
use std::str::FromStr;

use super::super::clocks::now_ns;
use super::super::perf::threads_of;
use super::super::timer::clock;
use crate::formats::recording::Fork;

// The fields, as `proc_pid_stat(5)` numbers them.
const STATE: usize = 3;
const PARENT: usize = 4;
const FLAGS: usize = 9;
const START_TICKS: usize = 22;
/// Where its code starts and ends, and where its stack starts. A fork keeps them.
const LAYOUT: [usize; 3] = [26, 27, 28];

const PF_FORKNOEXEC: u32 = 0x40;
/// `USER_HZ` is 100 on every processor that this runs on.
const TICK_NS: u64 = 10_000_000;

/// The fields from `STATE` on.
pub(super) struct Stat(String);

impl Stat {
    pub(super) fn of(pid: u32) -> Option<Self> {
        Self::at(&format!("/proc/{pid}/stat"))
    }

    pub(super) fn of_thread(pid: u32, tid: u32) -> Option<Self> {
        Self::at(&format!("/proc/{pid}/task/{tid}/stat"))
    }

    fn at(path: &str) -> Option<Self> {
        let stat = fs::read(path).ok()?;
        // They follow its name, which can have any character.
        Some(Self(str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.into()))
    }

    pub(super) fn is_runnable(&self) -> bool {
        self.field(STATE) == Some('R')
    }

    fn is_zombie(&self) -> bool {
        self.field(STATE) == Some('Z')
    }

    pub(super) fn parent(&self) -> Option<u32> {
        self.field(PARENT)
    }

    pub(super) fn start_ticks(&self) -> Option<u64> {
        self.field(START_TICKS)
    }

    /// The start of its tick, on the clock of samples.
    pub(super) fn started_ns(&self) -> Option<u64> {
        let age_ns =
            clock::now_ns(libc::CLOCK_BOOTTIME).saturating_sub(self.start_ticks()? * TICK_NS);
        Some(now_ns().saturating_sub(age_ns))
    }

    fn field<T: FromStr>(&self, number: usize) -> Option<T> {
        self.0.split_whitespace().nth(number - STATE)?.parse().ok()
    }
}

/// Where `/proc` shows the memory and the files of `pid`. `None` if it has no thread left.
pub(super) fn folder_of(pid: u32, stat: &Stat) -> Option<PathBuf> {
    // A process is a zombie from when its first thread exits, though others may go on.
    let other =
        || threads_of(pid).ok()?.into_iter().map(i32::cast_unsigned).find(|&tid| tid != pid);
    Some(format!("/proc/{}", if stat.is_zombie() { other()? } else { pid }).into())
}

/// The fork that made `pid`, if it and its parent still run the program that they had then.
pub(super) fn fork_of(pid: u32) -> Option<Fork> {
    let stat = Stat::of(pid)?;
    let parent_pid = stat.parent()?;
    let layout = |stat: &Stat| LAYOUT.map(|number| stat.field::<u64>(number).filter(|&it| it > 1));
    // An orphan's parent is a stranger.
    let is_alike =
        !layout(&stat).contains(&None) && layout(&stat) == layout(&Stat::of(parent_pid)?);
    if stat.field::<u32>(FLAGS)? & PF_FORKNOEXEC == 0 || !is_alike {
        return None;
    }
    // The end of its tick, since code is often loaded just before a fork.
    Some(Fork { pid, parent_pid, time_ns: (stat.started_ns()? + TICK_NS).min(now_ns()) })
}
