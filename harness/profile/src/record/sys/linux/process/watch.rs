//! Finds the files of a process that may be in a container, and may soon be gone.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use super::stat::{Stat, folder_of};
use crate::formats::file::{DELETED, path_from_bytes, without_deleted};
use crate::formats::recording::{Mapping, ProcessFacts};
use crate::record::sys::chosen::clocks::namespace_offset_ns;
use crate::record::sys::watch::{ReadBuffer, ReadMemory, Watch};
use crate::resolve::container::{inner_pid, under};

pub(crate) struct Watched {
    pid: u32,
    /// They tell it from a later process with its pid. `None` if it was gone at once.
    start_ticks: Option<u64>,
    /// Those that it has been seen to run as.
    users: Vec<u32>,
    /// Unless it sees the files that this process does.
    own_root: Option<Arc<OwnRoot>>,
    /// Only who may trace it may read this.
    last_working_folder: Option<PathBuf>,
}

impl Watch for Watched {
    fn new(pid: u32) -> Self {
        let mut watched = Self {
            pid,
            start_ticks: Stat::of(pid).and_then(|it| it.start_ticks()),
            users: Vec::new(),
            own_root: None,
            last_working_folder: None,
        };
        watched.refresh();
        watched
    }

    fn is_running(&self) -> bool {
        self.folder().is_some()
    }

    fn open_files(&mut self) -> Vec<(PathBuf, PathBuf)> {
        let file = |entry: fs::DirEntry| {
            let path = fs::read_link(entry.path()).ok()?.into_os_string();
            Some((path_from_bytes(without_deleted(path.as_bytes())), entry.path()))
        };
        let entries = self.refresh().and_then(|folder| fs::read_dir(folder.join("fd")).ok());
        entries.into_iter().flatten().flatten().filter_map(file).collect()
    }

    fn describe(&self, facts: &mut ProcessFacts) {
        let Some(folder) = self.folder() else { return };
        facts.inner_pid = inner_pid(&folder).unwrap_or(facts.inner_pid);
        facts.started_ns = Stat::of(self.pid).and_then(|it| it.started_ns()).unwrap_or(0);
        facts.clock_offset_ns = namespace_offset_ns(Path::new(&format!("/proc/{}", self.pid)));
    }

    fn root(&self) -> PathBuf {
        self.own_root.as_ref().map_or_else(PathBuf::new, |own| {
            format!("/proc/self/fd/{}", own.root.as_raw_fd()).into()
        })
    }

    fn working_folder(&self) -> Option<PathBuf> {
        let last = || Some(under(&self.root(), self.last_working_folder.as_ref()?));
        self.folder().map(|folder| folder.join("cwd")).or_else(last)
    }

    fn settings(&self) -> Option<String> {
        let folder = self.folder()?;
        let [arguments, variables] =
            ["cmdline", "environ"].map(|name| fs::read(folder.join(name)).ok());
        let both = [arguments.filter(|it| !it.is_empty())?, variables?].concat();
        Some(String::from_utf8_lossy(&both).replace('\0', " "))
    }

    fn memory(&self) -> Option<ReadMemory> {
        let memory = File::open(self.folder()?.join("mem")).ok()?;
        Some(Box::new(move |address, words| {
            memory.read_exact_at(bytemuck::cast_slice_mut(words), address).is_ok()
        }))
    }

    fn buffer_of(&self, opener: &Path) -> io::Result<Option<ReadBuffer>> {
        super::stdio::buffer_of(opener)
    }

    fn is_out_of_reach(&self) -> bool {
        self.last_working_folder.is_none() && self.is_running()
    }

    fn runs_as(&self, user: u32) -> bool {
        self.users.last().is_some_and(|&it| it == user || it == 0)
    }

    fn may_own(&self, user: u32) -> bool {
        user == 0
            || self.users.contains(&user)
            || self.users.is_empty() && user_of(Path::new("/proc/self")) == Some(user)
    }

    fn ways_to_mapped_file(&mut self, mapping: &Mapping) -> Vec<PathBuf> {
        let Some(folder) = self.refresh() else { return Vec::new() };
        // Only root may open the first.
        let range = format!("map_files/{:x}-{:x}", mapping.addresses.start, mapping.addresses.end);
        let mut ways = vec![folder.join(range), folder.join("exe")];
        if let Some(path) = mapping.path.strip_suffix(DELETED).map(path_from_bytes) {
            ways.extend(
                self.open_files()
                    .into_iter()
                    .filter(|(it, _)| *it == path)
                    .map(|(_, opener)| opener),
            );
        }
        // What has no build id or inode to go by could be taken for any file.
        ways.retain(|_| !mapping.file.build_id.is_empty() || mapping.file.inode != 0);
        ways
    }
}

impl Watched {
    /// `None` once it has gone.
    fn folder(&self) -> Option<PathBuf> {
        let stat = Stat::of(self.pid).filter(|it| it.start_ticks() == self.start_ticks)?;
        folder_of(self.pid, &stat)
    }

    /// Also gives its folder.
    fn refresh(&mut self) -> Option<PathBuf> {
        static OUR_VIEW: LazyLock<Option<View>> =
            LazyLock::new(|| View::of(Path::new("/proc/self")));
        let folder = self.folder()?;
        self.last_working_folder =
            fs::read_link(folder.join("cwd")).ok().or(self.last_working_folder.take());
        self.users.extend(user_of(&folder).filter(|it| self.users.last() != Some(it)));
        if let Some(view) =
            View::of(&folder).filter(|view| OUR_VIEW.as_ref().is_some_and(|ours| ours != view))
        {
            self.own_root = OwnRoot::of(&folder, view).or(self.own_root.take());
        }
        Some(folder)
    }
}

/// The one whose rights it has for files.
fn user_of(folder: &Path) -> Option<u32> {
    let status = fs::read(folder.join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status
        .lines()
        .find_map(|line| line.strip_prefix("Uid:"))?
        .split_whitespace()
        .next_back()?
        .parse()
        .ok()
}

/// Processes that have the same of these see the same files.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct View {
    mount_namespace: PathBuf,
    root_device_and_inode: (u64, u64),
}

impl View {
    fn of(folder: &Path) -> Option<Self> {
        let root = fs::metadata(folder.join("root/.")).ok()?;
        let mount_namespace = fs::read_link(folder.join("ns/mnt")).ok()?;
        Some(Self { mount_namespace, root_device_and_inode: (root.dev(), root.ino()) })
    }
}

/// Held open, it outlasts its container. A JVM writes its map as it exits.
struct OwnRoot {
    root: File,
    /// Without it, the mounts under `root` would go with the last process.
    _namespace: File,
}

impl OwnRoot {
    /// A container can have more processes than there may be open files, so they share one.
    fn of(folder: &Path, view: View) -> Option<Arc<Self>> {
        static HELD: Mutex<BTreeMap<View, Weak<OwnRoot>>> = Mutex::new(BTreeMap::new());
        let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
        held.get(&view).and_then(Weak::upgrade).or_else(|| {
            let open = |path| File::open(folder.join(path)).ok();
            let own = Arc::new(Self { root: open("root/.")?, _namespace: open("ns/mnt")? });
            held.retain(|_, it| it.strong_count() > 0);
            held.insert(view, Arc::downgrade(&own));
            Some(own)
        })
    }
}
