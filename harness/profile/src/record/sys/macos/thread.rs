//! A Mach thread, of this task or of another.

use std::mem;

use mach2::kern_return::KERN_SUCCESS;
use mach2::structs::arm_thread_state64_t;
use mach2::thread_act::{thread_get_state, thread_resume, thread_suspend};
use mach2::thread_status::ARM_THREAD_STATE64;

use super::{Port, text_of};
use crate::record::sys::suspending::{self, Activity, Registers};

/// The system's libraries sign their return addresses in the bits above these.
pub(super) const ADDRESS_MASK: u64 = (1 << 47) - 1;

pub(crate) struct Thread {
    port: Port,
    id: u32,
    cpu_time_ns: u64,
}

impl Thread {
    pub(super) fn new(port: Port) -> Option<Self> {
        // SAFETY: the flavor and the struct belong together.
        let identity: libc::thread_identifier_info =
            unsafe { ask(&port, libc::THREAD_IDENTIFIER_INFO) }?;
        // The low half, as samply and the agent have it.
        Some(Self { port, id: identity.thread_id as u32, cpu_time_ns: 0 })
    }

    fn info(&self) -> Option<libc::thread_extended_info> {
        // SAFETY: the flavor and the struct belong together.
        unsafe { ask(&self.port, libc::THREAD_EXTENDED_INFO) }
    }
}

/// # Safety
/// `T` is the plain C struct that `flavor` fills in.
unsafe fn ask<T>(thread: &Port, flavor: libc::c_int) -> Option<T> {
    let mut count = (size_of::<T>() / size_of::<libc::integer_t>()) as u32;
    // SAFETY: all zeros is valid for such a struct, and the count is its size.
    unsafe {
        let mut answer: T = mem::zeroed();
        let result = libc::thread_info(
            thread.0,
            flavor.cast_unsigned(),
            (&raw mut answer).cast(),
            &raw mut count,
        );
        (result == KERN_SUCCESS).then_some(answer)
    }
}

impl suspending::Thread for Thread {
    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> Option<Vec<u8>> {
        Some(text_of(&self.info()?.pth_name))
    }

    fn has_exited(&self) -> bool {
        self.info().is_none()
    }

    fn activity(&mut self) -> Activity {
        let Some(info) = self.info() else { return Activity::Idle };
        let cpu_time_ns = info.pth_user_time + info.pth_system_time;
        let has_run = mem::replace(&mut self.cpu_time_ns, cpu_time_ns) != cpu_time_ns;
        match (info.pth_run_state == libc::TH_STATE_RUNNING, has_run) {
            (false, _) => Activity::Idle,
            (true, true) => Activity::Ran,
            // It waits for a CPU; or it has one, and is charged only when it leaves it.
            (true, false) => Activity::Unknown,
        }
    }

    fn suspend(&self) -> bool {
        // SAFETY: the port is ours.
        unsafe { thread_suspend(self.port.0) == KERN_SUCCESS }
    }

    fn resume(&self) {
        // SAFETY: the port is ours.
        unsafe { thread_resume(self.port.0) };
    }

    fn registers(&self) -> Option<Registers> {
        let (mut state, mut count) = (arm_thread_state64_t::new(), arm_thread_state64_t::count());
        // SAFETY: the flavor and the struct belong together, and the count is its size.
        let result = unsafe {
            thread_get_state(
                self.port.0,
                ARM_THREAD_STATE64,
                (&raw mut state).cast(),
                &raw mut count,
            )
        };
        let mut general = [0; 32];
        general[..state.__x.len()].copy_from_slice(&state.__x);
        (result == KERN_SUCCESS).then_some(Registers {
            instruction_pointer: state.__pc & ADDRESS_MASK,
            stack_pointer: state.__sp & ADDRESS_MASK,
            frame_pointer: state.__fp & ADDRESS_MASK,
            link_register: state.__lr & ADDRESS_MASK,
            captured: state.__x[21],
            general,
        })
    }
}
