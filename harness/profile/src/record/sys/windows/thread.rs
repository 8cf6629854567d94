//! A thread, of this process or of another.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, iter, ptr, slice};

use windows_sys::Win32::Foundation::{HANDLE, LocalFree};
use windows_sys::Win32::System::Diagnostics::Debug::{
    CONTEXT, CONTEXT_CONTROL_AMD64, CONTEXT_INTEGER_AMD64, GetThreadContext,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentThreadId, GetThreadDescription, GetThreadId, OpenThread, ResumeThread, SuspendThread,
    THREAD_GET_CONTEXT, THREAD_QUERY_INFORMATION, THREAD_SUSPEND_RESUME, THREAD_SYNCHRONIZE,
};
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

use super::ntdll::GET_NEXT_THREAD;
use super::{has_exited, own};
use crate::record::sys::suspending::{self, Activity, Registers};

const RIGHTS: u32 =
    THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION | THREAD_SUSPEND_RESUME | THREAD_SYNCHRONIZE;

pub(crate) struct Thread {
    handle: OwnedHandle,
    id: u32,
    cycles: u64,
}

impl Thread {
    pub(super) fn current() -> io::Result<Self> {
        // SAFETY: the handle is new.
        unsafe { own(OpenThread(RIGHTS, 0, GetCurrentThreadId())) }.map(Self::new)
    }

    pub(super) fn all_of(process: &OwnedHandle) -> Vec<Self> {
        let after = |previous: HANDLE| {
            let (get_next, mut next) = ((*GET_NEXT_THREAD)?, ptr::null_mut());
            // SAFETY: `previous` is null or open, and on success `next` is a new handle.
            unsafe {
                let status =
                    get_next(process.as_raw_handle(), previous, RIGHTS, 0, 0, &raw mut next);
                (status >= 0).then(|| own(next).ok())?.map(Self::new)
            }
        };
        iter::successors(after(ptr::null_mut()), |it| after(it.handle.as_raw_handle())).collect()
    }

    fn new(handle: OwnedHandle) -> Self {
        // SAFETY: the handle is open.
        Self { id: unsafe { GetThreadId(handle.as_raw_handle()) }, handle, cycles: 0 }
    }
}

impl suspending::Thread for Thread {
    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> Option<Vec<u8>> {
        let mut text = ptr::null_mut();
        // SAFETY: on success, `text` ends with a NUL and is ours to free.
        unsafe {
            if GetThreadDescription(self.handle.as_raw_handle(), &raw mut text) < 0
                || text.is_null()
            {
                return None;
            }
            let length = (0..).take_while(|&index| *text.add(index) != 0).count();
            let name = String::from_utf16_lossy(slice::from_raw_parts(text, length));
            LocalFree(text.cast());
            Some(name.into())
        }
    }

    fn has_exited(&self) -> bool {
        has_exited(&self.handle)
    }

    fn activity(&mut self) -> Activity {
        let before = self.cycles;
        // SAFETY: the handle is open, and the call writes one integer.
        match unsafe { QueryThreadCycleTime(self.handle.as_raw_handle(), &raw mut self.cycles) } {
            // Wine counts no cycles.
            0 => Activity::Unknown,
            _ if self.cycles == before => Activity::Idle,
            _ => Activity::Ran,
        }
    }

    fn suspend(&self) -> bool {
        // SAFETY: the handle is open.
        let earlier_suspensions = unsafe { SuspendThread(self.handle.as_raw_handle()) };
        if !matches!(earlier_suspensions, 0 | u32::MAX) {
            self.resume();
        }
        earlier_suspensions == 0
    }

    fn resume(&self) {
        // SAFETY: the handle is open.
        unsafe { ResumeThread(self.handle.as_raw_handle()) };
    }

    fn registers(&self) -> Option<Registers> {
        /// The bindings leave out the alignment that the call insists on.
        #[repr(C, align(16))]
        struct Aligned(CONTEXT);

        let flags = CONTEXT_CONTROL_AMD64 | CONTEXT_INTEGER_AMD64;
        let Aligned(it) = &mut Aligned(CONTEXT { ContextFlags: flags, ..CONTEXT::default() });
        // SAFETY: the handle is open, and the context is aligned.
        if unsafe { GetThreadContext(self.handle.as_raw_handle(), it) } == 0 {
            return None;
        }
        let mut general = [0; 32];
        general[..8]
            .copy_from_slice(&[it.Rax, it.Rcx, it.Rdx, it.Rbx, it.Rsp, it.Rbp, it.Rsi, it.Rdi]);
        general[8..16]
            .copy_from_slice(&[it.R8, it.R9, it.R10, it.R11, it.R12, it.R13, it.R14, it.R15]);
        Some(Registers {
            instruction_pointer: it.Rip,
            stack_pointer: it.Rsp,
            frame_pointer: it.Rbp,
            link_register: 0,
            captured: it.R15,
            general,
        })
    }
}
