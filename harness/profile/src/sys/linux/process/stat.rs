//! What `/proc/PID/stat` says of a process.

use std::fs;
use std::str::FromStr;

use super::super::timer::clock::now_ns;
use crate::Fork;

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
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // They follow its name, which can have any character.
        Some(Self(str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.into()))
    }

    pub(super) fn is_zombie(&self) -> bool {
        self.field(STATE) == Some('Z')
    }

    pub(super) fn parent(&self) -> Option<u32> {
        self.field(PARENT)
    }

    fn field<T: FromStr>(&self, number: usize) -> Option<T> {
        self.0.split_whitespace().nth(number - STATE)?.parse().ok()
    }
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
    let started_ns = (stat.field::<u64>(START_TICKS)? + 1) * TICK_NS;
    let age_ns = now_ns(libc::CLOCK_BOOTTIME).saturating_sub(started_ns);
    Some(Fork { pid, parent_pid, time_ns: now_ns(libc::CLOCK_MONOTONIC).saturating_sub(age_ns) })
}
