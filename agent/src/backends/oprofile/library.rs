//! The system's libopagent, with one handle for the whole process: opening another would empty
//! the file of the first. Every call here is under the process's lock.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::{io, mem};

use crate::process::{self, nested_lock};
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

enum State {
    Unopened,
    /// A forked child leaves its parent's handle alone: closing it would end the parent's file.
    Open {
        functions: Functions,
        handle: Handle,
        pid: u32,
    },
    Closed,
}

static STATE: Mutex<State> = Mutex::new(State::Unopened);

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

/// Makes sure that this process has a handle.
pub(super) fn open() -> io::Result<()> {
    let (state, own_pid) = (&mut *nested_lock(&STATE), std::process::id());
    let functions = match *state {
        State::Open { functions, pid, .. } if pid != own_pid => functions,
        State::Open { .. } | State::Closed => return Ok(()),
        State::Unopened => Functions::find().map_err(|error| {
            io::Error::other(format!("{error}; install OProfile, or set LD_LIBRARY_PATH"))
        })?,
    };
    *state = State::Unopened;
    // SAFETY: it takes no arguments.
    let handle = unsafe { (functions.open)() }.ok_or_else(|| failed("op_open_agent"))?;
    *state = State::Open { functions, handle, pid: own_pid };
    sys::at_exit(close);
    Ok(())
}

extern "C" fn close() {
    process::while_exiting(|| {
        if let State::Open { functions, handle, pid } =
            mem::replace(&mut *nested_lock(&STATE), State::Closed)
            && pid == std::process::id()
        {
            // SAFETY: the handle is open, and is forgotten now.
            unsafe { (functions.close)(handle) };
        }
    });
}

pub(super) fn load(name: &CStr, address: u64, code: &[u8]) -> io::Result<()> {
    // SAFETY: the handle is open, and the name and code outlive the call.
    call("op_write_native_code", |functions, handle| unsafe {
        (functions.load)(handle, name.as_ptr(), address, code.as_ptr(), code.len() as c_uint)
    })
}

/// Each line is an address, a number and a file.
pub(super) fn lines<'a>(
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
    // SAFETY: the handle is open, and the entries and their files outlive the call. The code's
    // address is only recorded, never read.
    call("op_write_debug_line_info", |functions, handle| unsafe {
        let code = ptr::without_provenance(address as usize);
        (functions.lines)(handle, code, lines.len(), lines.as_ptr())
    })
}

pub(super) fn unload(address: u64) -> io::Result<()> {
    // SAFETY: the handle is open.
    call("op_unload_native_code", |functions, handle| unsafe {
        (functions.unload)(handle, address)
    })
}

fn call(name: &str, function: impl FnOnce(Functions, Handle) -> c_int) -> io::Result<()> {
    match *nested_lock(&STATE) {
        State::Open { functions, handle, .. } if function(functions, handle) != 0 => {
            Err(failed(name))
        }
        State::Open { .. } | State::Closed => Ok(()),
        State::Unopened => Err(io::Error::other("op_open_agent failed in this forked child")),
    }
}

fn failed(function: &str) -> io::Error {
    io::Error::other(format!("{function} failed: {}", io::Error::last_os_error()))
}
