use std::io::{self, Read, Write};
use std::time::Duration;
use std::{process, thread};

use jitproof_profile::{Event, Recording, Sample, SamplerConfig, SamplerError, TimerSampler};

use super::capturing_everything;
use super::workload::{self, assert_saw_work_of, fork, now_ns, wait_for_success, work};

pub(super) fn followed_threads_are_sampled_and_no_others() {
    let since_ns = now_ns(libc::CLOCK_MONOTONIC);
    let sampler = TimerSampler::start(&capturing_everything()).unwrap();
    let followed_work = || {
        let _guard = sampler.follow_current_thread().unwrap();
        (process::id(), work())
    };
    let threads = thread::scope(|scope| {
        scope.spawn(work);
        let other = scope.spawn(followed_work);
        [followed_work(), other.join().unwrap()]
    });
    // A sample after the guard has gone, or after `finish`, would have the wrong marker.
    workload::spin(0, 0, 10);
    let _guard = sampler.follow_current_thread().unwrap();
    sampler.finish();
    workload::spin(0, 0, 10);
    assert_saw_work_of(&sampler.finish(), &threads, since_ns);
}

pub(super) fn a_forked_child_has_a_recording_of_its_own() {
    let since_ns = now_ns(libc::CLOCK_MONOTONIC);
    let sampler = TimerSampler::start(&capturing_everything()).unwrap();
    let mut guard = Some(sampler.follow_current_thread().unwrap());
    let tid = work();
    wait_for_success(fork(|| assert_eq!(sampler.finish(), Recording::default())));
    wait_for_success(fork(|| {
        let forked_ns = now_ns(libc::CLOCK_MONOTONIC);
        let _guard = sampler.follow_current_thread().unwrap();
        // The inherited guard must not take the child's timer with it.
        guard.take();
        let tid = work();
        assert_saw_work_of(&sampler.finish(), &[(process::id(), tid)], forked_ns);
    }));
    assert_saw_work_of(&sampler.finish(), &[(process::id(), tid)], since_ns);
}

pub(super) fn the_highest_rate_spares_progress_errno_and_system_calls() {
    let config = SamplerConfig { frequency_hz: u32::MAX, ..Default::default() };
    let sampler = TimerSampler::start(&config).unwrap();
    let _guard = sampler.follow_current_thread().unwrap();

    // SAFETY: the location of errno is always valid.
    unsafe { *libc::__errno_location() = libc::EDOM };
    (0..20).for_each(|_| workload::descend(0, 1));
    assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::EDOM));

    let (mut reader, mut writer) = io::pipe().unwrap();
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(20));
        writer.write_all(&[0])
    });
    assert_eq!(reader.read(&mut [0]).unwrap(), 1);
    thread::sleep(Duration::from_millis(20));

    let recording = sampler.finish();
    assert!(!workload::spinning(&recording).is_empty());
    assert!(recording.samples.iter().all(|s| s.register.is_none() && s.callers.is_empty()));
}

pub(super) fn deep_stacks_are_cut_at_the_limit() {
    let sampler = TimerSampler::start(&capturing_everything()).unwrap();
    let _guard = sampler.follow_current_thread().unwrap();
    workload::spin(0, 200, 50);
    assert_cut_at_the_limit(&sampler.finish());
}

pub(super) fn assert_cut_at_the_limit(recording: &Recording) {
    let samples = workload::spinning(recording);
    assert!(!samples.is_empty());
    for sample in samples {
        assert_eq!(
            sample.callers,
            [&raw const workload::descend_return as u64; Sample::MAX_CALLERS]
        );
    }
}

pub(super) fn what_it_cannot_do_is_an_error() {
    let complaint = |error: SamplerError| error.to_string();
    let start = |event, frequency_hz| {
        let config = SamplerConfig { event, frequency_hz, ..Default::default() };
        TimerSampler::start(&config).map_err(complaint)
    };
    assert!(
        start(Event::PageFaults, 99).unwrap_err().contains("`page-faults` needs perf_event_open")
    );
    assert!(start(Event::CpuClock, 0).unwrap_err().contains("at least 1 Hz"));

    let sampler = start(Event::TaskClock, 1).unwrap();
    let guard = sampler.follow_current_thread().unwrap();
    assert!(complaint(sampler.follow_current_thread().unwrap_err()).contains("already"));
    drop(guard);

    extern "C" fn other_profiler(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGPROF, other_profiler as *const () as libc::sighandler_t) };
    assert!(start(Event::CpuClock, 99).unwrap_err().contains("handles SIGPROF"));
}
