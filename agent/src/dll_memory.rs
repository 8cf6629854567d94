//! Code memory that can become a DLL, for [`Backend::Image`] on Windows.

#![allow(unsafe_code)]

use std::sync::{Mutex, PoisonError};
use std::{fmt, ptr};

use crate::agent::Agent;
use crate::backend::Backend;
use crate::error::Error;
use crate::sys::DllSpace;

/// A code cache from [`Agent::reserve_dll`]. Dropping it frees the memory, and leaves the files.
pub struct DllMemory {
    address: usize,
    size_bytes: usize,
    space: Mutex<DllSpace>,
}

impl DllMemory {
    /// Whole pages, which never move. They start as zeros that can be read and written, and
    /// `VirtualProtect` changes that as for any other memory.
    pub fn pages(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(
            ptr::with_exposed_provenance_mut(self.address),
            self.size_bytes,
        )
    }
}

impl fmt::Debug for DllMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DllMemory").field(&self.pages()).finish()
    }
}

impl Agent {
    /// For [`Backend::Image`] on Windows: memory for the code cache, in place
    /// of `VirtualAlloc`'s. A DLL cannot be laid over memory that someone else has allocated.
    ///
    /// It is `None` on other systems, and unless that back end is on or the agent is on standby.
    /// The VM then allocates as usual. The size is rounded up to whole pages, all committed. They lie
    /// far from the program and from each other's, so a 32-bit distance reaches only their own code.
    ///
    /// ```
    /// # let agent = jitproof_agent::Agent::builder().build()?;
    /// if let Some(cache) = agent.reserve_dll(1 << 20)? {
    ///     // Write code to `cache.pages()`, announce it, and then:
    ///     // SAFETY: no other thread uses the cache.
    ///     unsafe { agent.publish_dll(&cache) }?;
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`] if the size is 0 or over 1 GiB, or the system has no such memory.
    pub fn reserve_dll(&self, size_bytes: usize) -> Result<Option<DllMemory>, Error> {
        let is_wanted = cfg!(all(windows, feature = "image")) && self.may_publish;
        is_wanted.then(|| reserve(size_bytes)).transpose()
    }

    /// Makes all of `memory` readable and executable. If events have touched it since the last
    /// call, also copies it into a new DLL, unloads the old one, and loads that in its place.
    ///
    /// Call it after announcing a change and before running the code. Addresses and contents stay
    /// the same, so threads can have frames of the code on their stacks. A file that cannot be
    /// written or loaded is counted in [`stats`](Self::stats), and the next call tries again.
    ///
    /// # Errors
    ///
    /// [`Error::MemoryLost`], after which none of the code can run.
    ///
    /// # Safety
    ///
    /// - **The memory is absent for part of the call.** No thread runs, reads, writes or unwinds
    ///   through it meanwhile.
    /// - None of it has been freed or decommitted, and no earlier call has lost it.
    /// - The caller is not inside `DllMain` or a thread-local's destructor.
    /// - No exception is thrown through its code: the DLL's unwind data hides any function table of
    ///   the VM's own, and has no handlers and no register but `rbp`.
    pub unsafe fn publish_dll(&self, memory: &DllMemory) -> Result<(), Error> {
        let mut space = memory.space.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: our caller has promised that nothing else uses the memory.
        let published = unsafe { publish(self, memory, &mut space) };
        published.map_err(|cause| Error::MemoryLost {
            address: memory.address as u64,
            cause: cause.into(),
        })
    }
}

fn reserve(size_bytes: usize) -> Result<DllMemory, Error> {
    // The DLL's headers take the page before the cache.
    const PAGE_BYTES: usize = 4096;
    let refusal = |reason: &dyn fmt::Display| {
        Error::unavailable(
            Backend::Image,
            format_args!("cannot reserve {size_bytes} bytes for a DLL: {reason}"),
        )
    };
    // An image can have 2 GiB. This leaves half for the tables.
    if !(1..=1 << 30).contains(&size_bytes) {
        return Err(refusal(&"it can have from 1 byte to 1 GiB"));
    }
    let size_bytes = size_bytes.next_multiple_of(PAGE_BYTES);
    let space = DllSpace::reserve(PAGE_BYTES + size_bytes).map_err(|it| refusal(&it))?;
    Ok(DllMemory { address: space.base() + PAGE_BYTES, size_bytes, space: Mutex::new(space) })
}

/// # Safety
///
/// As [`Agent::publish_dll`].
#[cfg(feature = "image")]
unsafe fn publish(agent: &Agent, memory: &DllMemory, space: &mut DllSpace) -> std::io::Result<()> {
    let pages = memory.pages();
    // SAFETY: the pages are the space's, and nothing else uses them. They are read after they are
    // made readable, and filled in only after they are allocated again.
    unsafe {
        crate::sys::make_executable(pages)?;
        let Some(handle) = &agent.handle else { return Ok(()) };
        let written = handle.with_session(|session, call| {
            session.flush(call);
            session.emitters.dlls.as_mut()?.write(&*pages, &session.live, &mut session.stats)
        });
        let Some(written) = written.flatten() else { return Ok(()) };
        // Outside our lock, for which a thread that has the loader's may be waiting.
        let Err(cause) = space.load(&written.path) else { return Ok(()) };
        let mut restored = Ok(());
        if space.is_vacant() {
            restored = space.allocate().and_then(|()| {
                written.dll.restore(&mut *pages);
                crate::sys::make_executable(pages)
            });
        }
        handle.with_session(|session, _| {
            session
                .emitters
                .dlls
                .as_mut()
                .map(|it| it.take_back(written, cause, &mut session.stats))
        });
        restored
    }
}

#[cfg(not(feature = "image"))]
unsafe fn publish(_: &Agent, _: &DllMemory, _: &mut DllSpace) -> std::io::Result<()> {
    Ok(())
}
