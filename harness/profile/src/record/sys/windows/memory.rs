//! What a process has at an address.

use std::ops::Range;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr;

use windows_sys::Win32::Storage::FileSystem::QueryDosDeviceW;
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_IMAGE, MEM_MAPPED, MEMORY_BASIC_INFORMATION, PAGE_EXECUTE, PAGE_EXECUTE_READ,
    PAGE_EXECUTE_READWRITE, PAGE_EXECUTE_WRITECOPY, PAGE_GUARD, VirtualQueryEx,
};
use windows_sys::Win32::System::ProcessStatus::K32GetMappedFileNameW;

use super::text_from;
use crate::record::sys::suspending::Code;

const EXECUTABLE: u32 =
    PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;

/// Fills all of `into`, or gives false.
pub(super) fn read<T: Into<u64>>(process: &OwnedHandle, address: u64, into: &mut [T]) -> bool {
    let (handle, start, size_bytes) =
        (process.as_raw_handle(), into.as_mut_ptr(), size_of_val(into));
    // SAFETY: it writes within `into`, which holds integers. The kernel checks the address.
    unsafe {
        ReadProcessMemory(handle, address as _, start.cast(), size_bytes, ptr::null_mut()) != 0
    }
}

/// From the start of the allocation to the last page that is like the one at `address`.
pub(super) fn region_around(
    process: &OwnedHandle,
    address: u64,
) -> Option<(Range<u64>, MEMORY_BASIC_INFORMATION)> {
    let mut info = MEMORY_BASIC_INFORMATION::default();
    let size_bytes = size_of_val(&info);
    // SAFETY: the handle is open, and the size is that of `info`.
    let filled =
        unsafe { VirtualQueryEx(process.as_raw_handle(), address as _, &raw mut info, size_bytes) };
    let addresses = info.AllocationBase as u64..info.BaseAddress as u64 + info.RegionSize as u64;
    (filled != 0 && info.State == MEM_COMMIT).then_some((addresses, info))
}

/// From the page of `address` up, unless that is a guard page. One fires only once, and the thread
/// needs it to grow its stack.
pub(super) fn stack_above(process: &OwnedHandle, address: u64) -> Option<Range<u64>> {
    let (addresses, info) = region_around(process, address)?;
    (info.Protect & PAGE_GUARD == 0).then_some(info.BaseAddress as u64..addresses.end)
}

/// As the kernel names it.
pub(super) fn mapped_file(process: &OwnedHandle, address: u64) -> Option<String> {
    // SAFETY: the handle is open, and the buffer has that capacity.
    text_from(|buffer, capacity| unsafe {
        K32GetMappedFileNameW(process.as_raw_handle(), address as _, buffer, capacity)
    })
}

/// Memory that is not a module gets the name that Linux has for its kind.
pub(super) fn code_around(process: &OwnedHandle, address: u64) -> Option<Code> {
    let (addresses, info) =
        region_around(process, address).filter(|it| it.1.Protect & EXECUTABLE != 0)?;
    let path = match info.Type {
        MEM_IMAGE => {
            mapped_file(process, address).map_or("[image]".into(), |it| usual_path(&it, drives()))
        }
        MEM_MAPPED => "[anon_shmem:section]".into(),
        _ => "//anon".into(),
    };
    Some(Code { addresses, file_offset: 0, path: path.into() })
}

/// Each drive, such as `C:`, and the kernel's name for it.
fn drives() -> impl Iterator<Item = (String, String)> {
    ('A'..='Z').filter_map(|letter| {
        let drive = [letter as u16, ':' as u16, 0];
        // SAFETY: the name ends with a NUL, and the buffer has that capacity.
        let device = text_from(|buffer, capacity| unsafe {
            QueryDosDeviceW(drive.as_ptr(), buffer, capacity)
        });
        Some((format!("{letter}:"), device?))
    })
}

fn usual_path(kernel_path: &str, mut drives: impl Iterator<Item = (String, String)>) -> String {
    let on_drive = |(drive, device): (String, String)| {
        Some(format!(r"{drive}\{}", kernel_path.strip_prefix(&device)?.strip_prefix('\\')?))
    };
    // Wine gives the first form.
    (kernel_path.strip_prefix(r"\??\").map(str::to_owned))
        .or_else(|| drives.find_map(on_drive))
        .unwrap_or_else(|| format!(r"\\?\GLOBALROOT{kernel_path}"))
}

#[cfg(test)]
mod tests {
    use std::os::windows::io::BorrowedHandle;

    use windows_sys::Win32::System::Memory::{
        MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualProtect,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    use super::*;

    #[test]
    fn no_stack_has_a_guard_page() {
        const PAGE_BYTES: usize = 4096;
        // SAFETY: the memory is new and never touched, and the process's own handle is always open.
        let (process, start) = unsafe {
            let start =
                VirtualAlloc(ptr::null(), 3 * PAGE_BYTES, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
            assert_ne!(VirtualProtect(start, PAGE_BYTES, PAGE_READWRITE | PAGE_GUARD, &mut 0), 0);
            (BorrowedHandle::borrow_raw(GetCurrentProcess()).try_clone_to_owned().unwrap(), start)
        };
        let page = |index| (start.addr() + index * PAGE_BYTES) as u64;
        assert_eq!(stack_above(&process, page(0) + 8), None);
        assert_eq!(stack_above(&process, page(1) + 8), Some(page(1)..page(3)));
    }

    #[test]
    fn the_kernels_paths_become_ones_that_can_be_opened() {
        let drives = [("C:", r"\Device\HarddiskVolume1"), ("D:", r"\Device\HarddiskVolume12")];
        let drives = drives.map(|(drive, device)| (drive.to_owned(), device.to_owned()));
        for (kernel_path, usual) in [
            (r"\Device\HarddiskVolume1\vm.exe", r"C:\vm.exe"),
            (r"\Device\HarddiskVolume12\a\vm.exe", r"D:\a\vm.exe"),
            (r"\??\Z:\vm.exe", r"Z:\vm.exe"),
            (r"\Device\Mup\host\vm.exe", r"\\?\GLOBALROOT\Device\Mup\host\vm.exe"),
        ] {
            assert_eq!(usual_path(kernel_path, drives.clone().into_iter()), usual);
        }
    }
}
