//! What `libproc` tells of a process, which takes no task port.

use std::{mem, ptr};

use libc::{c_int, proc_bsdinfo, proc_fdinfo, proc_regionwithpathinfo};

use super::text_of;
use crate::record::sys::suspending::Code;

/// These three are from `<sys/proc_info.h>`, and the `libc` crate lacks them.
const PROC_PIDFDVNODEPATHINFO: c_int = 2;
const PROC_REGION_SUBMAP: u32 = 1;
#[repr(C)]
struct VnodeFdInfoWithPath {
    /// A `proc_fileinfo`.
    _file: [u64; 3],
    vnode: libc::vnode_info_path,
}

/// # Safety
/// `T` is the plain C struct that `flavor` fills in.
unsafe fn ask<T>(pid: u32, flavor: c_int, argument: u64) -> Option<T> {
    let size_bytes = size_of::<T>() as c_int;
    // SAFETY: all zeros is valid for such a struct, and the size is its own.
    unsafe {
        let mut answer: T = mem::zeroed();
        let filled = libc::proc_pidinfo(
            pid.cast_signed(),
            flavor,
            argument,
            (&raw mut answer).cast(),
            size_bytes,
        );
        (filled == size_bytes).then_some(answer)
    }
}

pub(super) fn status(pid: u32) -> Option<proc_bsdinfo> {
    // SAFETY: the flavor and the struct belong together.
    unsafe { ask(pid, libc::PROC_PIDTBSDINFO, 0) }
}

/// Each process's pid and its parent's, of those that this user may look at.
pub(super) fn list_all() -> Vec<(u32, u32)> {
    // SAFETY: with no buffer, it only counts.
    let mut pids =
        vec![0_u32; 2 * unsafe { libc::proc_listallpids(ptr::null_mut(), 0) }.max(0) as usize];
    // SAFETY: the size is the buffer's.
    let count =
        unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as c_int) };
    pids.truncate(count.max(0) as usize);
    pids.into_iter().filter_map(|pid| Some((pid, status(pid)?.pbi_ppid))).collect()
}

pub(super) fn code_around(pid: u32, address: u64) -> Option<Code> {
    // SAFETY: the flavor and the struct belong together.
    let found: proc_regionwithpathinfo =
        unsafe { ask(pid, libc::PROC_PIDREGIONPATHINFO, address) }?;
    let (region, path) = (found.prp_prinfo, text_of(found.prp_vip.vip_path.as_flattened()));
    let addresses = region.pri_address..region.pri_address.saturating_add(region.pri_size);
    if region.pri_flags & PROC_REGION_SUBMAP != 0 {
        // The system's libraries are no files of their own.
        return Some(Code { addresses, file_offset: 0, path: b"[dyld shared cache]".into() });
    }
    let path = if path.is_empty() { b"//anon".into() } else { path };
    let is_executable = region.pri_protection & libc::VM_PROT_EXECUTE.cast_unsigned() != 0;
    is_executable.then_some(Code { addresses, file_offset: region.pri_offset, path })
}

/// The path of the file that is mapped at `address`, or else of the next one.
pub(super) fn file_from(pid: u32, address: u64) -> Vec<u8> {
    let mut path = [0; libc::PATH_MAX as usize];
    // SAFETY: the size is the buffer's.
    unsafe {
        libc::proc_regionfilename(
            pid.cast_signed(),
            address,
            path.as_mut_ptr().cast(),
            path.len() as u32,
        )
    };
    text_of(&path)
}

pub(super) fn open_files(pid: u32) -> Vec<Vec<u8>> {
    let pid = pid.cast_signed();
    let list = |into: &mut [proc_fdinfo]| {
        let buffer = if into.is_empty() { ptr::null_mut() } else { into.as_mut_ptr().cast() };
        // SAFETY: the size is the buffer's. With none, it gives the size that is needed.
        let size_bytes = unsafe {
            libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, buffer, size_of_val(into) as c_int)
        };
        size_bytes.max(0) as usize / size_of::<proc_fdinfo>()
    };
    let mut descriptors = vec![proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; list(&mut [])];
    let count = list(&mut descriptors);
    let path_of = |descriptor: &proc_fdinfo| {
        let size_bytes = size_of::<VnodeFdInfoWithPath>() as c_int;
        // SAFETY: all zeros is valid for the struct, and the size is its own.
        let (filled, info) = unsafe {
            let mut info: VnodeFdInfoWithPath = mem::zeroed();
            let (flavor, buffer) = (PROC_PIDFDVNODEPATHINFO, (&raw mut info).cast());
            (libc::proc_pidfdinfo(pid, descriptor.proc_fd, flavor, buffer, size_bytes), info)
        };
        (filled == size_bytes).then(|| text_of(info.vnode.vip_path.as_flattened()))
    };
    descriptors.iter().take(count).filter_map(path_of).collect()
}
