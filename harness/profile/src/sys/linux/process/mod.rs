//! Other processes, as `/proc` shows them.

mod launch;
mod stat;
mod watch;

use std::collections::BTreeMap;
use std::{fs, iter};

pub(crate) use self::launch::{ask_to_end, spawn_sampled};
use self::stat::{Stat, fork_of};
pub(crate) use self::watch::Watched;
use super::perf::threads_of;
use crate::native::Module;
use crate::recording::{MappedFile, ThreadName};
use crate::{Mapping, Recording};

pub(crate) fn is_running(pid: u32) -> bool {
    // A process is a zombie from when its first thread exits, though others may go on.
    Stat::of(pid).is_some_and(|it| !it.is_zombie() || threads_of(pid).is_ok_and(|it| it.len() > 1))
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
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let lines = maps.split(|&byte| byte == b'\n');
    for (mapping, is_shared) in lines.filter_map(|line| executable_mapping(pid, line)) {
        let reachable = [format!("/proc/{pid}/root/").as_bytes(), &mapping.path].concat();
        let build_id = Module::new(reachable, None, None).read_build_id();
        into.add_mapping(mapping, MappedFile { build_id, is_shared });
    }
    for tid in threads_of(pid).unwrap_or_default() {
        if let Ok(name) = fs::read(format!("/proc/{pid}/task/{tid}/comm")) {
            let (tid, name) = (tid.cast_unsigned(), name.trim_ascii_end().into());
            into.context.thread_names.push(ThreadName {
                pid,
                tid,
                time_ns: 0,
                name,
                is_exec: false,
            });
        }
    }
}

/// A line is `START-END PERMISSIONS OFFSET DEVICE INODE PATH`. Also gives whether it is shared.
fn executable_mapping(pid: u32, line: &[u8]) -> Option<(Mapping, bool)> {
    let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
    let [addresses, [_, _, b'x', sharing], offset, _, _, rest @ ..] = &fields[..] else {
        return None;
    };
    let hex = |text: &str| u64::from_str_radix(text, 16).ok();
    let (start, end) = str::from_utf8(addresses).ok()?.split_once('-')?;
    let path = rest.first().map(|path| path.trim_ascii_start()).filter(|path| !path.is_empty());
    let offset = hex(str::from_utf8(offset).ok()?)?;
    let path = path.unwrap_or(b"//anon").into();
    Some((
        Mapping { pid, time_ns: 0, addresses: hex(start)?..hex(end)?, file_offset: offset, path },
        *sharing == b's',
    ))
}
