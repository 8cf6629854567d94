//! The linked list of objects, and the call on which a debugger stops to read it.
//!
//! It has no lock of its own. Every use here, drops included, is under the process's lock.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::{io, mem};

use crate::sys;

const VERSION: u32 = 1;
const JIT_NOACTION: u32 = 0;
const JIT_REGISTER_FN: u32 = 1;
const JIT_UNREGISTER_FN: u32 = 2;

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size_bytes: u64,
}

#[derive(Clone, Copy)]
pub(super) struct List {
    descriptor: NonNull<Descriptor>,
    stop_here: extern "C" fn(),
}

// SAFETY: the descriptor is a global, and the process's lock orders our uses of it.
unsafe impl Send for List {}

impl List {
    pub(super) fn find() -> io::Result<Self> {
        let [descriptor, function] = sys::gdb_symbols().map_err(|advice| {
            io::Error::other(format!(
                "__jit_debug_descriptor and __jit_debug_register_code were not found; define them \
                with define_gdb_symbols!() in Rust or JITPROOF_DEFINE_GDB_SYMBOLS in C, and {advice}"
            ))
        })?;
        let descriptor = descriptor.cast::<Descriptor>();
        // SAFETY: the interface fixes the types of both symbols, and the version comes first in
        // any layout.
        let (version, stop_here) = unsafe {
            let version = descriptor.cast::<u32>().read();
            (version, mem::transmute::<NonNull<c_void>, extern "C" fn()>(function))
        };
        if version != VERSION {
            return Err(io::Error::other(format!(
                "__jit_debug_descriptor has version {version}, not {VERSION}"
            )));
        }
        Ok(Self { descriptor, stop_here })
    }

    pub(super) fn register(self, object: Vec<u8>) -> Registration {
        let descriptor = self.descriptor.as_ptr();
        // SAFETY: the descriptor is valid, and so is every entry on its list: whoever owns one
        // unlinks it before freeing it. The new entry is complete before it is linked.
        unsafe {
            let (next, size_bytes) = ((*descriptor).first, object.len() as u64);
            let entry =
                Entry { next, previous: ptr::null_mut(), object: object.as_ptr(), size_bytes };
            let entry = Box::into_raw(Box::new(entry));
            if !next.is_null() {
                (*next).previous = entry;
            }
            (*descriptor).first = entry;
            self.notify(JIT_REGISTER_FN, entry);
            Registration { list: self, entry, _object: object }
        }
    }

    fn notify(self, action: u32, entry: *mut Entry) {
        let set = |action, entry| {
            let descriptor = self.descriptor.as_ptr();
            // SAFETY: the descriptor is valid. The writes are volatile as only a debugger reads them.
            unsafe {
                (&raw mut (*descriptor).relevant).write_volatile(entry);
                (&raw mut (*descriptor).action).write_volatile(action);
            }
        };
        set(action, entry);
        sys::call_debugger(self.stop_here);
        set(JIT_NOACTION, ptr::null_mut());
    }
}

/// An object on the list, until this is dropped.
pub(super) struct Registration {
    list: List,
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: it owns its entry, and the process's lock orders our uses of the list.
unsafe impl Send for Registration {}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: the entry came from a box in `register` and is still linked, so its neighbours
        // are valid. It is freed last, since LLDB reads it during the call.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if !next.is_null() {
                (*next).previous = previous;
            }
            if previous.is_null() {
                (*self.list.descriptor.as_ptr()).first = next;
            } else {
                (*previous).next = next;
            }
            self.list.notify(JIT_UNREGISTER_FN, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}
