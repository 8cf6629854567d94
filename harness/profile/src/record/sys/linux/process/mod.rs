//! Other processes, as `/proc` shows them.

mod channel;
mod launch;
mod stat;
mod stdio;
mod thread;
mod trace;
mod transfer;
mod watch;

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::{fs, iter};

pub(crate) use self::launch::{ask_to_end, spawn_sampled};
use self::stat::{Stat, folder_of, fork_of};
pub(crate) use self::trace::{Traced, is_on_cpu, may_trace, tids_of, turns_on_cpu, wake_promptly};
pub(crate) use self::watch::Watched;
use super::perf::threads_of;
use crate::formats::file::DELETED;
use crate::formats::recording::{MappedFile, Mapping, Recording, ThreadChange, ThreadEvent};

pub(crate) fn is_running(pid: u32) -> bool {
    Stat::of(pid).is_some_and(|stat| folder_of(pid, &stat).is_some())
}

/// Gives how much could be read.
pub(crate) fn read_memory(pid: u32, address: u64, into: &mut [u8]) -> usize {
    fs::File::open(format!("/proc/{pid}/mem"))
        .and_then(|memory| memory.read_at(into, address))
        .unwrap_or(0)
}

/// `pid` comes first. This process is left out, should it be one of them.
pub(crate) fn with_descendants(pid: u32) -> Vec<u32> {
    let mut children = BTreeMap::<u32, Vec<u32>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(child) = entry.file_name().to_str().and_then(|name| name.parse().ok())
            && child != std::process::id()
            && let Some(parent) = Stat::of(child).and_then(|it| it.parent())
        {
            children.entry(parent).or_default().push(child);
        }
    }
    let (mut pids, mut next) = (vec![pid], 0);
    while let Some(parent) = pids.get(next) {
        pids.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    pids
}

/// Adds the mappings and the threads' names that `pid` has already, as of time 0, and the forks by
/// which it inherited its code.
pub(crate) fn describe_running(pid: u32, into: &mut Recording) {
    for fork in iter::successors(fork_of(pid), |fork| fork_of(fork.parent_pid)) {
        if into.forks.iter().any(|known| known.pid == fork.pid) {
            break;
        }
        into.forks.push(fork);
    }
    let maps = Stat::of(pid)
        .and_then(|stat| fs::read(folder_of(pid, &stat)?.join("maps")).ok())
        .unwrap_or_default();
    into.mappings
        .extend(maps.split(|&byte| byte == b'\n').filter_map(|line| executable_mapping(pid, line)));
    for tid in threads_of(pid).unwrap_or_default() {
        if let Ok(name) = fs::read(format!("/proc/{pid}/task/{tid}/comm")) {
            let change = ThreadChange::Named(name.trim_ascii_end().into());
            into.context.threads.push(ThreadEvent {
                pid,
                tid: tid.cast_unsigned(),
                time_ns: 0,
                change,
            });
        }
    }
}

/// A line is `START-END PERMISSIONS OFFSET DEVICE INODE PATH`.
fn executable_mapping(pid: u32, line: &[u8]) -> Option<Mapping> {
    let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
    let [addresses, [_, _, b'x', sharing], offset, _, inode, rest @ ..] = &fields[..] else {
        return None;
    };
    let hex = |text: &str| u64::from_str_radix(text, 16).ok();
    let (start, end) = str::from_utf8(addresses).ok()?.split_once('-')?;
    let path = rest.first().map(|path| path.trim_ascii_start()).filter(|path| !path.is_empty());
    let (file_offset, path) = (hex(str::from_utf8(offset).ok()?)?, path.unwrap_or(b"//anon"));
    // Any other is still at its path, where a stacked file system may give it another number.
    let inode =
        if path.ends_with(DELETED) { str::from_utf8(inode).ok()?.parse().ok()? } else { 0 };
    let file = MappedFile { inode, is_shared: *sharing == b's', ..Default::default() };
    Some(Mapping {
        pid,
        time_ns: 0,
        addresses: hex(start)?..hex(end)?,
        file_offset,
        path: path.into(),
        file,
    })
}
