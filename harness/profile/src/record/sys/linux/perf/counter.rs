//! One open perf event.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use perf_event_open_sys::{bindings as abi, ioctls, perf_event_open};

use super::records::layout;
use crate::record::config::SamplerConfig;

#[derive(Debug)]
pub(super) struct Counter(File);

impl Counter {
    /// Starts sampling thread `tid` (0 is the caller) and its later children while they run on
    /// `cpu` (-1 is any). Samples go nowhere until the counter has a ring.
    pub(super) fn open(config: &SamplerConfig, tid: i32, cpu: i32) -> io::Result<Self> {
        // A sample that is moved back to its instruction would no longer match the captured register.
        let best_precision =
            if config.event.is_hardware() && !config.capture_register { 3 } else { 0 };
        let mut attr = attributes(config);
        for precision in (1..=best_precision).rev() {
            attr.set_precise_ip(precision);
            if let Ok(counter) = Self::open_on_any_kernel(attr, tid, cpu) {
                return Ok(counter);
            }
        }
        attr.set_precise_ip(0);
        Self::open_on_any_kernel(attr, tid, cpu)
    }

    fn open_on_any_kernel(mut attr: abi::perf_event_attr, tid: i32, cpu: i32) -> io::Result<Self> {
        // Kernels before 6.0 keep no count of lost samples, and those before 5.12 give no build ids.
        let concessions: [fn(&mut abi::perf_event_attr); 2] =
            [|attr| attr.read_format = 0, |attr| attr.set_build_id(0)];
        for concede in concessions {
            match Self::open_with(attr, tid, cpu) {
                Err(error) if error.raw_os_error() == Some(libc::EINVAL) => concede(&mut attr),
                result => return result,
            }
        }
        Self::open_with(attr, tid, cpu)
    }

    fn open_with(mut attr: abi::perf_event_attr, tid: i32, cpu: i32) -> io::Result<Self> {
        // SAFETY: `attr` is initialised, and its `size` is its size.
        let fd =
            unsafe { perf_event_open(&mut attr, tid, cpu, -1, abi::PERF_FLAG_FD_CLOEXEC.into()) };
        check(fd)?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd) }))
    }

    pub(super) fn file(&self) -> &File {
        &self.0
    }

    /// Sends samples to the ring of `owner`, which is on the same CPU.
    pub(super) fn share_ring_of(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: both descriptors are open perf events, and the request takes no pointer.
        check(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), owner.0.as_raw_fd()) })
    }

    /// Stops this counter and those inherited from it.
    pub(super) fn stop(&self) -> io::Result<()> {
        // SAFETY: the descriptor is an open perf event, and the request takes no pointer.
        check(unsafe { ioctls::DISABLE(self.0.as_raw_fd(), 0) })
    }

    /// How often the event has happened; and how many samples found the ring full, or 0 if the
    /// kernel does not count them.
    pub(super) fn count_and_lost(&self) -> [u64; 2] {
        let mut values = [[0; 8]; 2];
        _ = (&self.0).read(values.as_flattened_mut());
        values.map(u64::from_ne_bytes)
    }
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn attributes(config: &SamplerConfig) -> abi::perf_event_attr {
    let ((type_, event_number), layout) = (config.event.perf_numbers(), layout(config));
    let mut attr = abi::perf_event_attr {
        size: size_of::<abi::perf_event_attr>() as u32,
        type_,
        config: event_number,
        sample_type: layout.sample_type,
        sample_regs_user: layout.register_mask,
        sample_stack_user: config.stack_bytes,
        read_format: abi::PERF_FORMAT_LOST.into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attr.__bindgen_anon_1.sample_freq = config.frequency_hz.into();
    attr.set_freq(1);
    attr.set_use_clockid(1);
    attr.set_inherit(1);
    attr.set_exclude_kernel((!config.counts_kernel).into());
    attr.set_exclude_hv(1);
    attr.set_exclude_callchain_kernel(1);
    attr.set_sample_id_all(layout.has_trailers.into());
    if config.capture_mappings {
        attr.set_mmap(1);
        attr.set_mmap2(1);
        attr.set_build_id(1);
        attr.set_task(1);
        attr.set_comm(1);
        attr.set_comm_exec(1);
    }
    attr
}
