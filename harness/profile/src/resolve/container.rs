//! The files of a recorded process that still runs in a container on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use crate::formats::recording::Mapping;

#[derive(Debug)]
pub(crate) struct Container {
    /// What the process calls `/`.
    pub(crate) root: PathBuf,
    pub(crate) inner_pid: u32,
}

impl Container {
    /// `mapping` is one that the recording has. It shows that the pid is still that process's.
    pub(crate) fn of(mapping: &Mapping) -> Option<Self> {
        let folder = PathBuf::from(format!("/proc/{}", mapping.pid));
        if fs::read_link(folder.join("ns/mnt")).ok()? == fs::read_link("/proc/self/ns/mnt").ok()? {
            return None;
        }
        let (maps, start) =
            (fs::read(folder.join("maps")).ok()?, format!("{:08x}-", mapping.addresses.start));
        maps.split(|&byte| byte == b'\n')
            .find(|it| it.starts_with(start.as_bytes()) && it.ends_with(&mapping.path))?;
        Some(Self { root: folder.join("root"), inner_pid: inner_pid(&folder)? })
    }
}

/// The pid that a process knows itself by. `folder` is its own under `/proc`.
pub(crate) fn inner_pid(folder: &Path) -> Option<u32> {
    let status = fs::read(folder.join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let pids = status.lines().find_map(|line| line.strip_prefix("NStgid:"))?;
    pids.split_whitespace().next_back()?.parse().ok()
}

/// A way from here to what is called `path` under `root`. An empty root is our own.
pub(crate) fn under(root: &Path, path: &Path) -> PathBuf {
    match path.strip_prefix("/") {
        Ok(rest) if !root.as_os_str().is_empty() => root.join(rest),
        _ => path.into(),
    }
}
