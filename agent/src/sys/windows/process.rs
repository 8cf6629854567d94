//! The process's clock and modules, and what all calls to Windows share.

use std::ffi::c_int;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{FILETIME, HMODULE};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    GetModuleHandleW,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, GetProcessTimes,
};
use windows_sys::core::BOOL;

pub(crate) const IS_SUPPORTED: bool = true;

/// The performance counter, which is also ETW's usual clock.
pub(crate) fn monotonic_ns() -> u64 {
    let (mut ticks, mut ticks_per_second) = (0, 0);
    // SAFETY: both pointers are to live integers. Neither call can fail.
    unsafe {
        QueryPerformanceCounter(&raw mut ticks);
        QueryPerformanceFrequency(&raw mut ticks_per_second);
    }
    (ticks as u128 * 1_000_000_000 / ticks_per_second.max(1) as u128) as u64
}

pub(crate) fn thread_id() -> u32 {
    // SAFETY: it takes no arguments.
    unsafe { GetCurrentThreadId() }
}

pub(crate) fn process_start() -> Option<SystemTime> {
    let [mut start, mut exit, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: each pointer is to a live time.
    check(unsafe {
        GetProcessTimes(GetCurrentProcess(), &mut start, &mut exit, &mut kernel, &mut user)
    })
    .ok()?;
    Some(system_time(start))
}

pub(super) fn system_time(time: FILETIME) -> SystemTime {
    const TICKS_BEFORE_1970: u64 = 116_444_736_000_000_000;
    let ticks = (u64::from(time.dwHighDateTime) << 32) | u64::from(time.dwLowDateTime);
    SystemTime::UNIX_EPOCH + Duration::from_micros(ticks.saturating_sub(TICKS_BEFORE_1970) / 10)
}

pub(crate) fn page_bytes() -> u64 {
    4096
}

/// Runs the handlers at the C library's `exit`, but in a DLL only the last. A DLL's handlers run
/// when other threads have been ended and the DLLs that it has loaded are detached.
pub(crate) fn at_exit(handler: extern "C" fn(), last_handler: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> c_int;
    }
    // SAFETY: no name means the program, and the handlers are safe functions that stay loaded.
    unsafe {
        atexit(last_handler);
        if pin_own_module() == Some(GetModuleHandleW(ptr::null())) {
            atexit(handler);
        }
    }
}

/// Makes `FreeLibrary` leave this code loaded.
pub(super) fn pin_own_module() -> Option<HMODULE> {
    module_at(pin_own_module as *const () as usize, GET_MODULE_HANDLE_EX_FLAG_PIN)
}

/// With no flags, the caller gets a reference to the module.
pub(super) fn module_at(address: usize, flags: u32) -> Option<HMODULE> {
    let (mut module, flags) = (ptr::null_mut(), flags | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS);
    // SAFETY: the address is only compared, and the other pointer is to a live handle.
    let found = unsafe { GetModuleHandleExW(flags, ptr::without_provenance(address), &mut module) };
    (found != 0).then_some(module)
}

pub(super) fn check(worked: BOOL) -> io::Result<()> {
    if worked == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Ended by a NUL.
pub(super) fn wide(path: &Path) -> io::Result<Vec<u16>> {
    if path.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(path.as_os_str().encode_wide().chain([0]).collect())
}
