//! Addresses that hold plain memory at first, and then one DLL after another.
//!
//! The loader takes only free addresses, so between two tenants anyone could get them. Windows
//! allocates from the two ends of the address space unless it is asked for a place. In the middle,
//! only a thread that asks for these very addresses at that moment can.

use std::ffi::c_void;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::Path;
use std::{io, mem, ptr};

use windows_sys::Win32::Foundation::FreeLibrary;
use windows_sys::Win32::System::Diagnostics::Debug::{
    FlushInstructionCache, SEM_FAILCRITICALERRORS, SetThreadErrorMode,
};
use windows_sys::Win32::System::LibraryLoader::LoadLibraryW;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_EXECUTE_READ, PAGE_READWRITE, VirtualAlloc,
    VirtualFree, VirtualProtect,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::process::{check, module_at, wide};

const MIDDLE: Range<usize> = 0x2000_0000_0000..0x6000_0000_0000;
const BASE_ALIGNMENT_BYTES: usize = 64 << 10;

#[derive(PartialEq)]
enum Tenant {
    None,
    Memory,
    Dll,
}

pub(crate) struct DllSpace {
    base: usize,
    size_bytes: usize,
    tenant: Tenant,
}

impl DllSpace {
    /// Zeros, which can be read and written.
    pub(crate) fn reserve(size_bytes: usize) -> io::Result<Self> {
        let attempt = || {
            let offset = RandomState::new().hash_one(size_bytes) as usize % MIDDLE.len();
            let base = (MIDDLE.start + offset).next_multiple_of(BASE_ALIGNMENT_BYTES);
            let mut space = Self { base, size_bytes, tenant: Tenant::None };
            space.allocate().map(|()| space)
        };
        (0..32).fold(attempt(), |result, _| result.or_else(|_| attempt()))
    }

    pub(crate) fn base(&self) -> usize {
        self.base
    }

    pub(crate) fn is_vacant(&self) -> bool {
        self.tenant == Tenant::None
    }

    /// Fills a vacant space as [`reserve`](Self::reserve) does.
    pub(crate) fn allocate(&mut self) -> io::Result<()> {
        // SAFETY: it fails if the addresses are taken.
        let start = unsafe {
            VirtualAlloc(self.start(), self.size_bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
        };
        check((!start.is_null()).into())?;
        start.expose_provenance();
        self.tenant = Tenant::Memory;
        Ok(())
    }

    /// On failure the space has its old tenant, or is vacant.
    ///
    /// # Safety
    ///
    /// Nothing uses the memory. The DLL has this base, and no entry point or imports.
    pub(crate) unsafe fn load(&mut self, path: &Path) -> io::Result<()> {
        let name = wide(path)?;
        let was_dll = self.tenant == Tenant::Dll;
        self.vacate();
        if was_dll && module_at(self.base, 0).is_some() {
            self.tenant = Tenant::Dll;
            return Err(io::Error::other("something else keeps the last one loaded"));
        }
        let mut error_mode = 0;
        // SAFETY: the name ends with a NUL, and loading runs none of the DLL's code.
        unsafe {
            // Or a refusal could open a dialogue.
            SetThreadErrorMode(SEM_FAILCRITICALERRORS, &raw mut error_mode);
            let module = LoadLibraryW(name.as_ptr());
            let loaded = check((!module.is_null()).into());
            SetThreadErrorMode(error_mode, ptr::null_mut());
            loaded?;
            if module.expose_provenance() != self.base {
                FreeLibrary(module);
                return Err(io::Error::other("the loader has moved it"));
            }
        }
        self.tenant = Tenant::Dll;
        Ok(())
    }

    fn vacate(&mut self) {
        // SAFETY: the tenant is ours, and both callers have exclusive use of it.
        unsafe {
            match mem::replace(&mut self.tenant, Tenant::None) {
                Tenant::None => {}
                Tenant::Memory => _ = VirtualFree(self.start(), 0, MEM_RELEASE),
                Tenant::Dll => _ = FreeLibrary(self.start()),
            }
        }
    }

    fn start(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.base)
    }
}

impl Drop for DllSpace {
    fn drop(&mut self) {
        self.vacate();
    }
}

/// # Safety
///
/// The pages are in a [`DllSpace`], and nothing is writing to them.
pub(crate) unsafe fn make_executable(pages: *mut [u8]) -> io::Result<()> {
    // SAFETY: as our caller has promised.
    unsafe {
        check(VirtualProtect(pages.cast(), pages.len(), PAGE_EXECUTE_READ, &mut 0))?;
        check(FlushInstructionCache(GetCurrentProcess(), pages.cast(), pages.len()))
    }
}
