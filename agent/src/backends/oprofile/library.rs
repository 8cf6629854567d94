//! The system's libopagent, with one handle for the whole process: opening another would empty
//! the file of the first. Every call here is under the process's lock.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::ptr::{self, NonNull};
use std::{io, mem};

use crate::sys;

const LIBRARY: &CStr = c"libopagent.so.1";

/// OProfile installs it in a directory that the loader does not search.
const USUAL_PLACES: [&CStr; 3] = [
    c"/usr/lib64/oprofile/libopagent.so.1",
    c"/usr/lib/oprofile/libopagent.so.1",
    c"/usr/local/lib/oprofile/libopagent.so.1",
];

#[repr(transparent)]
#[derive(Clone, Copy)]
struct Handle(NonNull<c_void>);

// SAFETY: libopagent ties a handle to no thread.
unsafe impl Send for Handle {}

#[repr(C)]
struct DebugLineInfo {
    address: c_ulong,
    line: c_uint,
    file: *const c_char,
}

#[derive(Clone, Copy)]
struct Functions {
    open: unsafe extern "C" fn() -> Option<Handle>,
    close: unsafe extern "C" fn(Handle) -> c_int,
    load: unsafe extern "C" fn(Handle, *const c_char, u64, *const u8, c_uint) -> c_int,
    lines: unsafe extern "C" fn(Handle, *const c_void, usize, *const DebugLineInfo) -> c_int,
    unload: unsafe extern "C" fn(Handle, u64) -> c_int,
}

#[derive(Clone, Copy)]
pub(crate) struct Library {
    functions: Functions,
    handle: Handle,
    /// A forked child leaves its parent's handle alone: closing it would end the parent's file.
    pid: u32,
}

impl Functions {
    fn find() -> Result<Self, String> {
        Self::find_in(LIBRARY).or_else(|error| {
            USUAL_PLACES.into_iter().find_map(|place| Self::find_in(place).ok()).ok_or(error)
        })
    }

    #[expect(clippy::missing_transmute_annotations, reason = "the fields give the types")]
    fn find_in(library: &CStr) -> Result<Self, String> {
        let symbol = |name| sys::library_symbol(library, name);
        // SAFETY: the fields have the types that `opagent.h` gives these functions.
        unsafe {
            Ok(Self {
                open: mem::transmute(symbol(c"op_open_agent")?),
                close: mem::transmute(symbol(c"op_close_agent")?),
                load: mem::transmute(symbol(c"op_write_native_code")?),
                lines: mem::transmute(symbol(c"op_write_debug_line_info")?),
                unload: mem::transmute(symbol(c"op_unload_native_code")?),
            })
        }
    }
}

impl Library {
    /// Makes sure that `opened` is this process's.
    pub(crate) fn open(opened: &mut Option<Self>) -> io::Result<Self> {
        let pid = std::process::id();
        if let Some(own) = opened.filter(|library| library.pid == pid) {
            return Ok(own);
        }
        let functions = Functions::find().map_err(|error| {
            io::Error::other(format!("{error}; install OProfile, or set LD_LIBRARY_PATH"))
        })?;
        // SAFETY: it takes no arguments.
        let handle = unsafe { (functions.open)() }.ok_or_else(|| failed("op_open_agent"))?;
        Ok(*opened.insert(Self { functions, handle, pid }))
    }

    /// No copy of it is used afterwards.
    pub(crate) fn close(self) {
        if self.pid == std::process::id() {
            // SAFETY: the handle is open.
            unsafe { (self.functions.close)(self.handle) };
        }
    }

    pub(super) fn load(self, name: &CStr, address: u64, code: &[u8]) -> io::Result<()> {
        // SAFETY: the handle is open, and the name and code outlive the call.
        check("op_write_native_code", unsafe {
            (self.functions.load)(
                self.handle,
                name.as_ptr(),
                address,
                code.as_ptr(),
                code.len() as c_uint,
            )
        })
    }

    /// Each line is an address, a number and a file.
    pub(super) fn lines<'a>(
        self,
        address: u64,
        lines: impl Iterator<Item = (u64, u32, &'a CStr)>,
    ) -> io::Result<()> {
        let entry = |(address, line, file): (u64, u32, &CStr)| DebugLineInfo {
            address: address as c_ulong,
            line,
            file: file.as_ptr(),
        };
        let lines: Vec<_> = lines.map(entry).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let code = ptr::without_provenance(address as usize);
        // SAFETY: the handle is open, and the entries and their files outlive the call. The code's
        // address is only recorded, never read.
        check("op_write_debug_line_info", unsafe {
            (self.functions.lines)(self.handle, code, lines.len(), lines.as_ptr())
        })
    }

    pub(super) fn unload(self, address: u64) -> io::Result<()> {
        // SAFETY: the handle is open.
        check("op_unload_native_code", unsafe { (self.functions.unload)(self.handle, address) })
    }
}

fn check(function: &str, status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(failed(function)) }
}

fn failed(function: &str) -> io::Error {
    io::Error::other(format!("{function} failed: {}", io::Error::last_os_error()))
}
