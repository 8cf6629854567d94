//! Functions of ntdll that are in no import library.

use std::ffi::c_void;
use std::sync::LazyLock;
use std::time::Duration;
use std::{mem, thread};

use windows_sys::Win32::Foundation::{FARPROC, HANDLE, NTSTATUS};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::w;

type GetNextThread =
    unsafe extern "system" fn(HANDLE, HANDLE, u32, u32, u32, *mut HANDLE) -> NTSTATUS;
type WaitOnAddress =
    unsafe extern "system" fn(*const c_void, *const c_void, usize, *const i64) -> NTSTATUS;

/// The documented way lists every thread of the machine, which takes longer than many threads live.
pub(super) static GET_NEXT_THREAD: LazyLock<Option<GetNextThread>> =
    // SAFETY: that is the function's type.
    LazyLock::new(|| unsafe { mem::transmute(function(c"NtGetNextThread")) });

/// Wine's timers count whole milliseconds, in its server. This wait is as fine as Linux's there; on
/// Windows it would be the coarser one.
static WINE_WAIT: LazyLock<Option<WaitOnAddress>> = LazyLock::new(|| {
    function(c"wine_get_version")?;
    // SAFETY: that is the function's type.
    unsafe { mem::transmute(function(c"RtlWaitOnAddress")) }
});

fn function(name: &std::ffi::CStr) -> FARPROC {
    // SAFETY: both names end with a NUL, and ntdll is never unloaded.
    unsafe { GetProcAddress(GetModuleHandleW(w!("ntdll.dll")), name.as_ptr().cast()) }
}

pub(super) fn sleep(time: Duration) {
    let Some(wait) = *WINE_WAIT else { return thread::sleep(time) };
    // Negative for a time from now, in units of 100 ns.
    let (unchanging, timeout) = (0_u8, -((time.as_nanos() / 100) as i64));
    let address = (&raw const unchanging).cast();
    // SAFETY: all three pointers are to live locals.
    unsafe { wait(address, address, size_of_val(&unchanging), &raw const timeout) };
}
