//! Code memory that can become a DLL.

use std::ffi::c_void;
use std::ptr;

use ::jitproof_agent::DllMemory;

use crate::agent::jitproof_agent;
use crate::pointers::{check, one};
use crate::status::{guard, jitproof_status};

/// A code cache from `jitproof_reserve_dll`.
pub struct jitproof_dll(DllMemory);

/// For the `image` back end on Windows: a code cache of at most 1 GiB, in place of VirtualAlloc's.
/// Stores it in `*dll`, and its address in `*memory`. That is whole committed pages of zeros, which
/// can be read and written, and VirtualProtect works on them. They lie far from all other code.
///
/// On other systems, and unless `image` is on or the agent is on standby, it succeeds and stores
/// null in both. Allocate as usual then. A failure stores null too.
///
/// # Safety
///
/// `agent` is null or open, and the other pointers are null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_reserve_dll(
    agent: *const jitproof_agent,
    size_bytes: usize,
    dll: *mut *mut jitproof_dll,
    memory: *mut *mut c_void,
) -> jitproof_status {
    guard(|| {
        // SAFETY: each is written only once it has been checked, and our caller promises the rest.
        unsafe {
            let has_dll = check(dll, "dll").map(|()| dll.write(ptr::null_mut()));
            let has_memory = check(memory, "memory").map(|()| memory.write(ptr::null_mut()));
            has_dll.and(has_memory)?;
            if let Some(reserved) = one(agent, "agent")?.0.reserve_dll(size_bytes)? {
                memory.write(reserved.pages().cast());
                dll.write(Box::into_raw(Box::new(jitproof_dll(reserved))));
            }
        }
        Ok(())
    })
}

/// Makes all of the cache readable and executable. If events have touched it, also copies it into
/// a new DLL, and loads that at the same addresses. Call it after announcing a change and before
/// running the code. With a null `dll` it does nothing. After `JITPROOF_MEMORY_LOST`, none of the
/// code can run, and the cache can only be released.
///
/// # Safety
///
/// `agent` is null or open, and `dll` is null or reserved. The memory is absent for part of the
/// call: no thread runs, reads, writes or unwinds through it meanwhile. None of it has been freed
/// or decommitted. The caller is not inside DllMain or a thread-local's destructor. No exception or
/// longjmp passes through its code, since the DLL's unwind data hides the VM's own function tables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_publish_dll(
    agent: *const jitproof_agent,
    dll: *const jitproof_dll,
) -> jitproof_status {
    // SAFETY: our caller has made the promises of `Agent::publish_dll`.
    guard(|| unsafe {
        let agent = &one(agent, "agent")?.0;
        if dll.is_null() { Ok(()) } else { Ok(agent.publish_dll(&one(dll, "dll")?.0)?) }
    })
}

/// Frees the cache, in place of VirtualFree, and leaves its files for the profiler. Null is
/// allowed, and so is a call after `jitproof_close`.
///
/// # Safety
///
/// `dll` is null or reserved, and nothing uses it or its memory again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_release_dll(dll: *mut jitproof_dll) {
    if !dll.is_null() {
        guard(|| {
            // SAFETY: it came from a box in `jitproof_reserve_dll`, and our caller has given it up.
            drop(unsafe { Box::from_raw(dll) });
            Ok(())
        });
    }
}
