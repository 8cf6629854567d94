use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::Barrier;
use std::{env, process, ptr, thread};

use jitproof_profile::{Event, PerfSampler, Recording, SamplerConfig, SamplerError, TimerSampler};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::workload::{self, assert_saw_work_of, fork, now_ns, wait_for_success, work};
use super::{capturing_everything, timer};

/// Samples a child from when it calls the function that it is given. Returns its pid too.
fn record(config: &SamplerConfig, child: impl FnOnce(&dyn Fn())) -> (u32, Recording) {
    let (ready, attached) = (io::pipe().unwrap(), io::pipe().unwrap());
    let pid = fork(|| {
        // SAFETY: the request takes no pointer. It ends the child if a failed test abandons it.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        child(&|| {
            (&ready.1).write_all(&[0]).unwrap();
            (&attached.0).read_exact(&mut [0]).unwrap();
        });
    });
    drop(ready.1);
    (&ready.0).read_exact(&mut [0]).unwrap();
    let sampler = PerfSampler::attach(pid, config).unwrap();
    (&attached.1).write_all(&[0]).unwrap();
    wait_for_success(pid);
    (pid, sampler.finish().unwrap())
}

pub(super) fn earlier_threads_later_threads_and_forks_are_sampled() {
    let since_ns = now_ns(libc::CLOCK_MONOTONIC);
    let (mut ids, mut report) = io::pipe().unwrap();
    let (pid, recording) = record(&capturing_everything(), |wait_for_sampler| {
        let attached = Barrier::new(2);
        let earlier = thread::scope(|scope| {
            let earlier = scope.spawn(|| (attached.wait(), work()).1);
            wait_for_sampler();
            attached.wait();
            work();
            earlier.join().unwrap()
        });
        let later = thread::spawn(work).join().unwrap();
        let forked = fork(|| _ = work());
        wait_for_success(forked);
        report.write_all([earlier, later, forked].map(u32::to_ne_bytes).as_flattened()).unwrap();
    });
    let mut bytes = [[0; 4]; 3];
    ids.read_exact(bytes.as_flattened_mut()).unwrap();
    let [earlier, later, forked] = bytes.map(u32::from_ne_bytes);
    let threads = [(pid, pid), (pid, earlier), (pid, later), (forked, forked)];
    assert_saw_work_of(&recording, &threads, since_ns);
}

pub(super) fn nothing_is_captured_unasked_and_too_high_a_rate_is_lowered() {
    let config = SamplerConfig { event: Event::TaskClock, frequency_hz: u32::MAX, ..Default::default() };
    let (_, recording) = record(&config, |wait_for_sampler| {
        wait_for_sampler();
        workload::spin(0, 1, 20);
    });
    assert!(!workload::spinning(&recording).is_empty());
    assert!(recording.samples.iter().all(|s| s.register.is_none() && s.callers.is_empty()));
}

pub(super) fn mappings_and_forks_are_recorded_with_their_times() {
    const OFFSET: u32 = 1 << 16;
    let config = SamplerConfig { capture_mappings: true, ..Default::default() };
    let (path, since_ns) = (env::current_exe().unwrap(), now_ns(libc::CLOCK_MONOTONIC));
    let (pid, recording) = record(&config, |wait_for_sampler| {
        let file = File::open(&path).unwrap();
        wait_for_sampler();
        let (protection, fd) = (libc::PROT_READ | libc::PROT_EXEC, file.as_raw_fd());
        // SAFETY: the kernel picks unused addresses, and nothing reads them.
        unsafe {
            libc::mmap(ptr::null_mut(), 1 << 16, protection, libc::MAP_PRIVATE, fd, OFFSET.into())
        };
        thread::spawn(|| {}).join().unwrap();
        wait_for_success(fork(|| {}));
    });
    let ([mapping], [forked]) = (&recording.mappings[..], &recording.forks[..]) else {
        panic!("{:?} {:?}", recording.mappings, recording.forks)
    };
    assert_eq!(mapping.path, path.as_os_str().as_encoded_bytes());
    assert_eq!((mapping.pid, mapping.file_offset), (pid, OFFSET.into()));
    assert_eq!(mapping.addresses.end - mapping.addresses.start, 1 << 16);
    assert!(forked.parent_pid == pid && forked.pid != pid);
    assert!([since_ns, mapping.time_ns, forked.time_ns, now_ns(libc::CLOCK_MONOTONIC)].is_sorted());
    assert!(matches!(TimerSampler::start(&config), Err(SamplerError::Unsupported(_))));
}

pub(super) fn samples_that_find_the_ring_full_are_counted() {
    let reader = process::id() as i32;
    let (_, recording) = record(&capturing_everything(), |wait_for_sampler| {
        // SAFETY: the calls take no pointer, and the process is this test's own.
        let signal_reader = |signal| unsafe { libc::kill(reader, signal) };
        wait_for_sampler();
        signal_reader(libc::SIGSTOP);
        // A ring holds 250 of these deep samples, and each CPU has one.
        let cpus = thread::available_parallelism().unwrap().get() as u64;
        workload::spin(0, 200, 200 + 100 * cpus.min(32));
        signal_reader(libc::SIGCONT);
        workload::spin(0, 200, 100);
    });
    assert!(recording.lost > 0);
    timer::assert_cut_at_the_limit(&recording);
}

pub(super) fn a_missing_process_is_named() {
    for pid in [0, i32::MAX as u32, u32::MAX] {
        let error = PerfSampler::attach(pid, &SamplerConfig::default()).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("cannot attach to process {pid}: No such process")),
            "{error}"
        );
    }
}

pub(super) fn a_hardware_event_points_to_cpu_clock() {
    let config = SamplerConfig { event: Event::Cycles, ..Default::default() };
    let error = PerfSampler::attach(process::id(), &config).unwrap_err();
    assert!(matches!(error, SamplerError::NoPmu { event: Event::Cycles, .. }), "{error}");
}

pub(super) fn a_seccomp_filter_is_a_refusal_that_the_timer_survives() {
    let rules = [(libc::SYS_perf_event_open, Vec::new())].into();
    let (deny, arch) =
        (SeccompAction::Errno(libc::EPERM as u32), env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, deny, arch).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();

    let error = PerfSampler::attach(process::id(), &SamplerConfig::default()).unwrap_err();
    assert!(matches!(error, SamplerError::Refused { .. }), "{error}");
    assert!(error.to_string().contains("seccomp"), "{error}");
    timer::followed_threads_are_sampled_and_no_others();
}
