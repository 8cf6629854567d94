//! Finds the files that a process has open.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::ptr;

use windows_sys::Win32::Foundation::DuplicateHandle;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_TYPE_DISK, GetFileType, GetFinalPathNameByHandleW,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, PROCESS_DUP_HANDLE, PROCESS_SYNCHRONIZE,
};

use super::process::Process;
use super::{has_exited, own, text_from};
use crate::formats::recording::ProcessFacts;
use crate::record::sys::suspending::Process as _;
use crate::record::sys::watch::{ReadMemory, Watch, time_of_wall_ns};

/// Handles are multiples of this, given out from the lowest, and nothing documented lists them.
const HANDLE_STEP: usize = 4;
/// The search ends after so many values in a row that are no handles.
const LONGEST_GAP: usize = 128;
const MOST_HANDLES: usize = 4096;
/// A `FILETIME` counts these from 1601.
const TICK_NS: u64 = 100;
const TICKS_BEFORE_1970: u64 = 116_444_736_000_000_000;

pub(crate) struct Watched {
    pid: u32,
    process: Option<OwnedHandle>,
}

impl Watch for Watched {
    fn new(pid: u32) -> Self {
        // SAFETY: the handle is new.
        let process = unsafe { own(OpenProcess(PROCESS_DUP_HANDLE | PROCESS_SYNCHRONIZE, 0, pid)) };
        Self { pid, process: process.ok() }
    }

    fn is_running(&self) -> bool {
        self.process.as_ref().is_some_and(|it| !has_exited(it))
    }

    fn describe(&self, facts: &mut ProcessFacts) {
        let ticks = Process::open(self.pid)
            .ok()
            .and_then(|it| it.start_time().checked_sub(TICKS_BEFORE_1970));
        facts.started_ns = ticks.map_or(0, |ticks| time_of_wall_ns(ticks * TICK_NS));
    }

    fn is_out_of_reach(&self) -> bool {
        Process::open(self.pid).is_err() && (self.process.is_none() || self.is_running())
    }

    fn memory(&self) -> Option<ReadMemory> {
        let process = Process::open(self.pid).ok()?;
        Some(Box::new(move |address, words| process.read(address, words)))
    }

    fn open_files(&mut self) -> Vec<(PathBuf, PathBuf)> {
        let (mut files, mut last_found) = (Vec::new(), 0);
        let Some(process) = self.process.as_ref().filter(|it| !has_exited(it)) else {
            return files;
        };
        for index in 1..=MOST_HANDLES {
            if let Some(handle) = copy_handle(process, index * HANDLE_STEP) {
                files.extend(path_of(&handle).map(|path| (path.clone(), path)));
                last_found = index;
            } else if index - last_found > LONGEST_GAP {
                break;
            }
        }
        files
    }
}

/// The copy has no rights: it can only be asked what it is.
fn copy_handle(process: &OwnedHandle, value: usize) -> Option<OwnedHandle> {
    let (process, mut copy) = (process.as_raw_handle(), ptr::null_mut());
    // SAFETY: the kernel checks the value, and on success `copy` is a new handle.
    unsafe {
        let is_copied =
            DuplicateHandle(process, value as _, GetCurrentProcess(), &raw mut copy, 0, 0, 0);
        (is_copied != 0).then(|| own(copy).ok())?
    }
}

fn path_of(handle: &OwnedHandle) -> Option<PathBuf> {
    let handle = handle.as_raw_handle();
    // Asking a pipe for its name waits for whoever is reading it.
    // SAFETY: the handle is open.
    if unsafe { GetFileType(handle) } != FILE_TYPE_DISK {
        return None;
    }
    // SAFETY: the handle is open, and the buffer has that capacity.
    let path = text_from(|buffer, capacity| unsafe {
        GetFinalPathNameByHandleW(handle, buffer, capacity, 0)
    })?;
    let on_drive = path.strip_prefix(r"\\?\").filter(|rest| rest.get(1..2) == Some(":"));
    Some(on_drive.unwrap_or(&path).into())
}
