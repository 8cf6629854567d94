//! A process, as the sampler sees it.

use std::io;
use std::ops::Range;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_INVALID_PARAMETER, FILETIME};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::ProcessStatus::K32GetProcessImageFileNameW;
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetProcessTimes, IsWow64Process, OpenProcess, PROCESS_QUERY_INFORMATION,
    PROCESS_SYNCHRONIZE, PROCESS_VM_READ, SetThreadPriority, THREAD_PRIORITY_TIME_CRITICAL,
};

use super::thread::Thread;
use super::unwind::UnwindTables;
use super::{has_exited, memory, own, text_from};
use crate::formats::file::base_name;
use crate::record::error::SamplerError;
use crate::record::sys::suspending::{self, Code, Registers, Stack};

/// `syscall` or `int 0x2e`, and the `ret` at which a thread in the kernel stands.
const SYSTEM_CALLS: [[u8; 3]; 2] = [[0x0f, 0x05, 0xc3], [0xcd, 0x2e, 0xc3]];
const REMEMBERED_ADDRESSES: usize = 1021;

pub(crate) struct Process {
    handle: OwnedHandle,
    id: u32,
    /// Addresses, and whether each follows a system call. An address has one place here.
    system_calls: Box<[(u64, bool)]>,
}

impl suspending::Process for Process {
    type Thread = Thread;
    type UnwindTables = UnwindTables;

    fn now_ns() -> u64 {
        super::now_ns()
    }

    fn sleep(time: Duration) {
        super::ntdll::sleep(time);
    }

    fn hurry_this_thread() {
        // SAFETY: the handle is always valid.
        unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL) };
    }

    fn list_all() -> Vec<(u32, u32)> {
        let mut all = Vec::new();
        let mut entry =
            PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
        // SAFETY: the handle is new, and the entry states its size.
        unsafe {
            let Ok(snapshot) = own(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) else {
                return all;
            };
            let mut has_entry = Process32FirstW(snapshot.as_raw_handle(), &raw mut entry);
            while has_entry != 0 {
                all.push((entry.th32ProcessID, entry.th32ParentProcessID));
                has_entry = Process32NextW(snapshot.as_raw_handle(), &raw mut entry);
            }
        }
        all
    }

    fn open(pid: u32) -> Result<Self, SamplerError> {
        let rights = PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | PROCESS_SYNCHRONIZE;
        // SAFETY: the handle is new.
        let handle = unsafe { own(OpenProcess(rights, 0, pid)) }.map_err(|error| {
            let error = match error.raw_os_error().map(i32::cast_unsigned) {
                Some(ERROR_INVALID_PARAMETER) => {
                    io::Error::new(io::ErrorKind::NotFound, "there is no such process")
                }
                Some(ERROR_ACCESS_DENIED) => io::Error::new(
                    io::ErrorKind::PermissionDenied,
                    "access is denied; it may be another user's, or run as administrator",
                ),
                _ => error,
            };
            SamplerError::Io { action: format!("sample process {pid}"), error }
        })?;
        let mut is_32_bit = 0;
        // SAFETY: the handle is open, and the call writes one integer.
        unsafe { IsWow64Process(handle.as_raw_handle(), &raw mut is_32_bit) };
        if is_32_bit != 0 {
            let why = format!("process {pid} is a 32-bit one, and only x64 code can be sampled");
            return Err(SamplerError::Unsupported(why));
        }
        Ok(Self { handle, id: pid, system_calls: [(0, false); REMEMBERED_ADDRESSES].into() })
    }

    fn this_thread() -> Result<Thread, SamplerError> {
        Thread::current()
            .map_err(|error| SamplerError::Io { action: "open this thread".into(), error })
    }

    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> Option<Vec<u8>> {
        // SAFETY: the handle is open, and the buffer has that capacity.
        let path = text_from(|buffer, capacity| unsafe {
            K32GetProcessImageFileNameW(self.handle.as_raw_handle(), buffer, capacity)
        });
        Some(base_name(path?.as_bytes()).into())
    }

    fn start_time(&self) -> u64 {
        let mut times = [FILETIME::default(); 4];
        let [created, exited, kernel, user] = &mut times;
        // SAFETY: the handle is open, and the call writes these four.
        unsafe { GetProcessTimes(self.handle.as_raw_handle(), created, exited, kernel, user) };
        u64::from(created.dwHighDateTime) << 32 | u64::from(created.dwLowDateTime)
    }

    fn has_exited(&self) -> bool {
        has_exited(&self.handle)
    }

    fn threads(&mut self) -> Vec<Thread> {
        Thread::all_of(&self.handle)
    }

    fn read(&self, address: u64, words: &mut [u64]) -> bool {
        memory::read(&self.handle, address, words)
    }

    fn stack_around(&self, address: u64) -> Option<Range<u64>> {
        memory::stack_above(&self.handle, address)
    }

    fn is_in_system_call(&mut self, address: u64) -> bool {
        let remembered = &mut self.system_calls[address as usize % REMEMBERED_ADDRESSES];
        let mut code = [0; 3];
        if remembered.0 != address && memory::read(&self.handle, address.wrapping_sub(2), &mut code)
        {
            *remembered = (address, SYSTEM_CALLS.contains(&code));
        }
        *remembered == (address, true)
    }

    fn file_identity(&self, address: u64) -> Vec<u8> {
        memory::mapped_file(&self.handle, address).unwrap_or_default().into()
    }

    fn code_around(&self, address: u64) -> Option<Code> {
        memory::code_around(&self.handle, address)
    }

    fn unwind_tables(code: &Code) -> Option<UnwindTables> {
        // The names of other memory are no paths.
        let path = str::from_utf8(&code.path).ok().filter(|path| !path.starts_with(['/', '[']))?;
        UnwindTables::of_file(path.as_ref())
    }

    fn leave_frame(
        tables: &UnwindTables,
        offset: u64,
        registers: &mut Registers,
        stack: &mut Stack<'_, Self>,
    ) -> Option<()> {
        tables.leave_frame(offset.try_into().ok()?, registers, &mut |address| stack.word(address))
    }
}
