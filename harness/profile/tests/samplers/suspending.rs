//! The sampler that suspends threads of its own process. The tests of `record` run the other.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{process, thread};

use jitproof_profile::{Event, PerfSampler, Recording, SamplerConfig, TimerSampler};
use libtest_mimic::{Failed, Trial};

const ENOUGH_SAMPLES: usize = 40;
/// Far more than the frames of `spin` and of the sampler's guard, and far less than a stack.
const FRAMES_BYTES: u64 = 64 << 10;

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        Trial::test("suspending::only_followed_threads_are_sampled", only_followed_threads),
        Trial::test("suspending::what_it_cannot_do_is_an_error", what_it_cannot_do),
    ]
}

/// Spins until it is told to stop, and gives an address in its frame.
fn spin(is_stopping: &AtomicBool) -> u64 {
    let mut turns = 0_u64;
    while !is_stopping.load(Relaxed) {
        *black_box(&mut turns) += 1;
    }
    &raw const turns as u64
}

/// Two threads spin, and one is followed. The address is in that one's stack.
fn record_one_of_two(time: Duration) -> (Recording, u64) {
    let config = SamplerConfig { stack_bytes: 64, ..Default::default() };
    let (sampler, is_stopping) = (TimerSampler::start(&config).unwrap(), AtomicBool::new(false));
    let frame = thread::scope(|scope| {
        scope.spawn(|| spin(&is_stopping));
        let followed = scope.spawn(|| {
            let _guard = sampler.follow_current_thread().unwrap();
            spin(&is_stopping)
        });
        thread::sleep(time);
        is_stopping.store(true, Relaxed);
        followed.join().unwrap()
    });
    (sampler.finish(), frame)
}

fn only_followed_threads() -> Result<(), Failed> {
    let mut takes = (0..8).map(|take| record_one_of_two(Duration::from_millis(200 << take)));
    let (recording, frame) =
        takes.find(|it| it.0.samples.len() >= ENOUGH_SAMPLES).ok_or("too few samples")?;
    assert!(recording.samples.is_sorted_by_key(|sample| sample.time_ns));
    for sample in &recording.samples {
        assert_eq!((sample.pid, sample.tid), (process::id(), recording.samples[0].tid));
        let stack = sample.stack.as_ref().ok_or("a sample has no stack")?;
        assert!(stack.stack_pointer.abs_diff(frame) < FRAMES_BYTES, "{frame:#x}: {sample:?}");
        assert_eq!(stack.words.len(), 8);
    }
    Ok(())
}

fn what_it_cannot_do() -> Result<(), Failed> {
    let config = SamplerConfig::default();
    let refusal = PerfSampler::attach(process::id(), &config).unwrap_err().to_string();
    assert!(refusal.contains("only with a `TimerSampler`"), "{refusal}");
    let refusal = PerfSampler::probe(Event::PageFaults).unwrap_err().to_string();
    assert!(refusal.contains("`page-faults` needs Linux"), "{refusal}");

    let sampler = TimerSampler::start(&config)?;
    let _guard = sampler.follow_current_thread()?;
    assert!(sampler.follow_current_thread().unwrap_err().to_string().contains("already"));
    Ok(())
}
