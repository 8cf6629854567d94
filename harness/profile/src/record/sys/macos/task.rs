//! A process, as the sampler sees it through its Mach task.

use std::convert::Infallible;
use std::ops::Range;
use std::{io, mem, process, ptr, slice};

use mach2::kern_return::KERN_SUCCESS;
use mach2::mach_init::mach_thread_self;
use mach2::port::{MACH_PORT_NULL, mach_port_t};
use mach2::task::task_threads;
use mach2::traps::{mach_task_self, task_for_pid};
use mach2::vm::{mach_vm_deallocate, mach_vm_read_overwrite, mach_vm_region};
use mach2::vm_region::{
    VM_REGION_BASIC_INFO_64, VM_REGION_BASIC_INFO_COUNT_64, vm_region_basic_info_64,
};

use super::thread::{self, Thread};
use super::{Port, WHO_MAY_SAMPLE, process_info, text_of};
use crate::record::error::SamplerError;
use crate::record::sys::suspending::{self, Code, Registers, Stack};

pub(crate) struct Task {
    /// `None` for our own.
    port: Option<Port>,
    pid: u32,
    start_time_us: u64,
}

impl Task {
    fn port(&self) -> mach_port_t {
        // SAFETY: it reads a variable that the system has set.
        self.port.as_ref().map_or_else(|| unsafe { mach_task_self() }, |port| port.0)
    }

    fn list_threads(&self) -> Option<Vec<Thread>> {
        let (mut list, mut count) = (ptr::null_mut(), 0);
        // SAFETY: on success the list has that many ports, and both they and it are ours to free.
        unsafe {
            if task_threads(self.port(), &raw mut list, &raw mut count) != KERN_SUCCESS
                || list.is_null()
            {
                return None;
            }
            let ports = slice::from_raw_parts(list, count as usize);
            let threads = ports.iter().filter_map(|&port| Thread::new(Port(port))).collect();
            mach_vm_deallocate(mach_task_self(), list as u64, size_of_val(ports) as u64);
            Some(threads)
        }
    }
}

pub(super) fn start_time_us(pid: u32) -> Option<u64> {
    process_info::status(pid).map(|it| it.pbi_start_tvsec * 1_000_000 + it.pbi_start_tvusec)
}

impl suspending::Process for Task {
    type Thread = Thread;
    /// All code keeps frame pointers here.
    type UnwindTables = Infallible;

    const ADDRESS_MASK: u64 = thread::ADDRESS_MASK;

    fn now_ns() -> u64 {
        super::now_ns()
    }

    fn hurry_this_thread() {
        // SAFETY: the call takes no pointer.
        unsafe {
            libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_USER_INTERACTIVE, 0)
        };
    }

    fn list_all() -> Vec<(u32, u32)> {
        process_info::list_all()
    }

    fn open(pid: u32) -> Result<Self, SamplerError> {
        let failed = |error| SamplerError::Io { action: format!("sample process {pid}"), error };
        let start_time_us = start_time_us(pid).ok_or_else(|| failed(io::Error::last_os_error()))?;
        if pid == process::id() {
            return Ok(Self { port: None, pid, start_time_us });
        }
        let mut port = MACH_PORT_NULL;
        // SAFETY: the call writes one port, which is then ours.
        if unsafe { task_for_pid(mach_task_self(), pid.cast_signed(), &raw mut port) }
            != KERN_SUCCESS
        {
            let why =
                format!("{WHO_MAY_SAMPLE}; and nobody one of the system's, or a hardened one");
            return Err(failed(io::Error::new(io::ErrorKind::PermissionDenied, why)));
        }
        Ok(Self { port: Some(Port(port)), pid, start_time_us })
    }

    fn this_thread() -> Result<Thread, SamplerError> {
        // SAFETY: the call takes nothing, and gives a right that is ours.
        let thread = Thread::new(Port(unsafe { mach_thread_self() }));
        thread.ok_or_else(|| SamplerError::Unsupported("Mach does not know this thread".into()))
    }

    fn id(&self) -> u32 {
        self.pid
    }

    fn name(&self) -> Option<Vec<u8>> {
        Some(text_of(&process_info::status(self.pid)?.pbi_comm))
    }

    fn start_time(&self) -> u64 {
        self.start_time_us
    }

    fn has_exited(&self) -> bool {
        start_time_us(self.pid) != Some(self.start_time_us)
    }

    fn threads(&mut self) -> Vec<Thread> {
        let threads = self.list_threads().or_else(|| {
            // If it is still there, it has run another program, and so has a new task.
            *self = (!self.has_exited()).then(|| Self::open(self.pid).ok())??;
            self.list_threads()
        });
        threads.unwrap_or_default()
    }

    fn read(&self, address: u64, words: &mut [u64]) -> bool {
        let (size_bytes, mut read_bytes) = (size_of_val(words) as u64, 0);
        // SAFETY: it writes within `words`. The kernel checks the address.
        let result = unsafe {
            mach_vm_read_overwrite(
                self.port(),
                address,
                size_bytes,
                words.as_mut_ptr() as u64,
                &raw mut read_bytes,
            )
        };
        result == KERN_SUCCESS && read_bytes == size_bytes
    }

    fn stack_around(&self, address: u64) -> Option<Range<u64>> {
        let (mut start, mut size_bytes, mut object) = (address, 0, MACH_PORT_NULL);
        let mut count = VM_REGION_BASIC_INFO_COUNT_64;
        // SAFETY: the flavor and the struct belong together, all zeros is valid for it, and the
        // count is its size.
        let result = unsafe {
            let mut info: vm_region_basic_info_64 = mem::zeroed();
            let (flavor, info) = (VM_REGION_BASIC_INFO_64, (&raw mut info).cast());
            mach_vm_region(
                self.port(),
                &raw mut start,
                &raw mut size_bytes,
                flavor,
                info,
                &raw mut count,
                &raw mut object,
            )
        };
        // Where nothing is mapped, it gives the next region.
        Some(start..start + size_bytes).filter(|it| result == KERN_SUCCESS && it.contains(&address))
    }

    /// A thread that waits is known by its state. One that works in the kernel is sampled.
    fn is_in_system_call(&mut self, _: u64) -> bool {
        false
    }

    fn file_identity(&self, address: u64) -> Vec<u8> {
        process_info::file_from(self.pid, address)
    }

    fn code_around(&self, address: u64) -> Option<Code> {
        process_info::code_around(self.pid, address)
    }

    fn unwind_tables(_: &Code) -> Option<Infallible> {
        None
    }

    fn leave_frame(
        tables: &Infallible,
        _: u64,
        _: &mut Registers,
        _: &mut Stack<'_, Self>,
    ) -> Option<()> {
        match *tables {}
    }
}
