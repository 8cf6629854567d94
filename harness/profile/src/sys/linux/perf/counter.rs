//! One open perf event.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use perf_event_open_sys::{bindings as abi, ioctls, perf_event_open};

use super::records::register_mask;
use crate::{Event, SamplerConfig};

#[derive(Debug)]
pub(super) struct Counter(File);

impl Counter {
    /// Starts sampling thread `tid` (0 is the caller) and its later children while they run on
    /// `cpu` (-1 is any). Samples go nowhere until the counter has a ring.
    pub(super) fn open(config: &SamplerConfig, tid: i32, cpu: i32) -> io::Result<Self> {
        let mut attr = attributes(config);
        match Self::open_with(attr, tid, cpu) {
            // Kernels before 6.0 keep no count of lost samples.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                attr.read_format = 0;
                Self::open_with(attr, tid, cpu)
            }
            result => result,
        }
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

    /// How many samples found the ring full, if the kernel counts them.
    pub(super) fn lost(&self) -> Option<u64> {
        let mut count_and_lost = [[0; 8]; 2];
        let len = (&self.0).read(count_and_lost.as_flattened_mut()).ok()?;
        (len == size_of_val(&count_and_lost)).then(|| u64::from_ne_bytes(count_and_lost[1]))
    }
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// `records::decode` reads the fields that are asked for here.
fn attributes(config: &SamplerConfig) -> abi::perf_event_attr {
    let is_hardware = config.event.is_hardware();
    let mut attr = abi::perf_event_attr {
        size: size_of::<abi::perf_event_attr>() as u32,
        type_: if is_hardware { abi::PERF_TYPE_HARDWARE } else { abi::PERF_TYPE_SOFTWARE },
        config: event_id(config.event).into(),
        sample_type: u64::from(abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME),
        read_format: abi::PERF_FORMAT_LOST.into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attr.__bindgen_anon_1.sample_freq = config.frequency_hz.into();
    attr.set_freq(1);
    attr.set_use_clockid(1);
    attr.set_inherit(1);
    attr.set_exclude_kernel(1);
    attr.set_exclude_hv(1);
    if config.capture_callers {
        attr.sample_type |= u64::from(abi::PERF_SAMPLE_CALLCHAIN);
        attr.set_exclude_callchain_kernel(1);
    }
    if config.capture_mappings {
        attr.set_mmap(1);
        attr.set_task(1);
        // A mapping's record has no time without this.
        attr.set_sample_id_all(1);
    }
    attr.sample_regs_user = register_mask(config);
    if attr.sample_regs_user != 0 {
        attr.sample_type |= u64::from(abi::PERF_SAMPLE_REGS_USER);
    }
    if config.stack_bytes > 0 {
        attr.sample_type |= u64::from(abi::PERF_SAMPLE_STACK_USER);
        attr.sample_stack_user = config.stack_bytes;
    }
    attr
}

fn event_id(event: Event) -> u32 {
    match event {
        Event::CpuClock => abi::PERF_COUNT_SW_CPU_CLOCK,
        Event::TaskClock => abi::PERF_COUNT_SW_TASK_CLOCK,
        Event::PageFaults => abi::PERF_COUNT_SW_PAGE_FAULTS,
        Event::MinorFaults => abi::PERF_COUNT_SW_PAGE_FAULTS_MIN,
        Event::MajorFaults => abi::PERF_COUNT_SW_PAGE_FAULTS_MAJ,
        Event::Cycles => abi::PERF_COUNT_HW_CPU_CYCLES,
        Event::Instructions => abi::PERF_COUNT_HW_INSTRUCTIONS,
        Event::CacheReferences => abi::PERF_COUNT_HW_CACHE_REFERENCES,
        Event::CacheMisses => abi::PERF_COUNT_HW_CACHE_MISSES,
        Event::Branches => abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
        Event::BranchMisses => abi::PERF_COUNT_HW_BRANCH_MISSES,
        Event::BusCycles => abi::PERF_COUNT_HW_BUS_CYCLES,
        Event::StalledCyclesFrontend => abi::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
        Event::StalledCyclesBackend => abi::PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
        Event::RefCycles => abi::PERF_COUNT_HW_REF_CPU_CYCLES,
    }
}
