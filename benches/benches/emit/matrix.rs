//! Benchmarks are named `EVENT/SIZE/TABLES/THREADS/CONTENDER`.

use std::ops::Range;
use std::process::Command;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, hint, thread};

use criterion::{Criterion, SamplingMode};
use jitproof_agent::{Backend, CodeId};

use crate::contenders::{BURST, Floor, FlushedMap, Functions, Ittapi, Ours, Peer, WasmtimeJitdump};

jitproof_agent::define_gdb_symbols!();

const EVENTS: [&str; 3] = ["load", "move", "free"];

pub(crate) fn run() {
    let _collector = use_an_idle_collector();
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .configure_from_args();
    let peers: [(&str, Box<dyn Peer>); 4] = [
        ("floor", Box::new(Floor)),
        ("wasmtime-jitdump", Box::new(WasmtimeJitdump::new())),
        ("flushed-map-model", Box::new(FlushedMap::new())),
        ("ittapi", Box::new(Ittapi::default())),
    ];
    let backends = backends();
    let shapes = [64, 256, 4096].into_iter().flat_map(|size| [(size, false), (size, true)]);
    let cases = shapes.flat_map(|shape| [(shape, 1), (shape, 2)]);
    for event in EVENTS {
        for ((size_bytes, has_tables), thread_count) in cases.clone() {
            let tables = if has_tables { "tables" } else { "plain" };
            let name = format!("{event}/{size_bytes}B/{tables}/{thread_count}-thread");
            let mut group = criterion.benchmark_group(name);
            group.sampling_mode(SamplingMode::Flat);
            let mut functions = Functions::new(size_bytes, has_tables);
            for (name, peer) in peers.iter().filter(|_| event == "load" && !has_tables) {
                group.bench_function(*name, |bencher| {
                    bencher.iter_custom(|count| time_peer(&**peer, &functions, count, thread_count));
                });
            }
            let cache = region::alloc(functions.offset_bytes(2 * BURST), region::Protection::READ)
                .expect("memory for a code cache");
            functions.base_address = cache.as_ptr::<u8>().addr() as u64;
            for &(backend, is_deferred) in &backends {
                let name = format!("{backend}{}", if is_deferred { "-deferred" } else { "" });
                let mut ours = None;
                group.bench_function(name, |bencher| {
                    let ours = ours.get_or_insert_with(|| Ours::new(backend, is_deferred).unwrap());
                    let cache = (backend == Backend::Image).then(|| pages(&cache));
                    let case = Case { ours, functions: &functions, cache, thread_count };
                    bencher.iter_custom(|count| in_bursts(count, |size| case.time(event, size)));
                });
            }
        }
    }
    criterion.final_summary();
}

/// Each that runs here, with whether it is deferred.
fn backends() -> Vec<(Backend, bool)> {
    let runs = |&backend: &Backend| {
        Ours::new(backend, false).inspect_err(|error| eprintln!("skipped: {error}")).is_ok()
    };
    let direct = Backend::ALL.iter().copied().filter(runs).map(|it| (it, false));
    direct.chain([Backend::PerfMap, Backend::Jitdump, Backend::Journal].map(|it| (it, true))).collect()
}

/// Without a collector, the agent's `vtune` does nothing at all. This one takes every event.
#[allow(unsafe_code)]
fn use_an_idle_collector() -> tempfile::TempDir {
    let dir = tempfile::tempdir().expect("a temporary directory");
    let [source, library] = ["idle.c", "idle.so"].map(|name| dir.path().join(name));
    let text = "int Initialize(void) { return 1; }\nint NotifyEvent(int kind, void *data) { return 1; }\n";
    fs::write(&source, text).expect("a file for the collector");
    let compiled = Command::new("cc").args(["-shared", "-O2", "-o"]).args([&library, &source]).status();
    assert!(compiled.expect("a C compiler").success());
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var("INTEL_JIT_PROFILER64", library) };
    dir
}

#[allow(unsafe_code)]
fn pages(cache: &region::Allocation) -> &[u8] {
    // SAFETY: the mapping is readable, and nothing writes to it.
    unsafe { std::slice::from_raw_parts(cache.as_ptr(), cache.len()) }
}

/// A burst is always whole, and its time is scaled down if fewer events are asked for.
fn in_bursts(count: u64, mut time_burst: impl FnMut(usize) -> Duration) -> Duration {
    let burst_count = count.div_ceil(BURST as u64);
    let total: Duration = (0..burst_count).map(|_| time_burst(BURST)).sum();
    total.mul_f64(count as f64 / (burst_count * BURST as u64) as f64)
}

/// The time from when all threads are ready until the last has done its share.
fn on_threads(thread_count: usize, indexes: Range<usize>, act: impl Fn(usize) + Sync) -> Duration {
    let (awake, spinning) = (Barrier::new(thread_count), AtomicUsize::new(0));
    let share = |first| {
        awake.wait();
        spinning.fetch_add(1, Relaxed);
        while spinning.load(Relaxed) < thread_count {
            hint::spin_loop();
        }
        let start = Instant::now();
        let share = indexes.len() / thread_count;
        indexes.clone().skip(first * share).take(share).for_each(&act);
        start.elapsed()
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..thread_count).map(|it| scope.spawn(move || share(it))).collect();
        let own = share(0);
        others.into_iter().map(|it| it.join().unwrap()).fold(own, Duration::max)
    })
}

fn time_peer(peer: &dyn Peer, functions: &Functions, count: u64, thread_count: usize) -> Duration {
    in_bursts(count, |size| {
        peer.tidy();
        on_threads(thread_count, 0..size, |index| peer.load(functions, index))
    })
}

struct Case<'a> {
    ours: &'a Ours,
    functions: &'a Functions,
    /// For `image`, whose events take effect only when they are published.
    cache: Option<&'a [u8]>,
    thread_count: usize,
}

impl Case<'_> {
    /// Loads `size` functions and frees them, and gives the time of the step that is `event`.
    fn time(&self, event: &str, size: usize) -> Duration {
        let Self { ours, functions, .. } = self;
        let ids: Vec<_> = (0..size).map(|_| AtomicU64::new(0)).collect();
        let id = |index: usize| CodeId::from_bits(ids[index].load(Relaxed));
        let mut time = Duration::ZERO;
        // Not between the steps, as a move reads its code back from the file.
        ours.tidy();
        for step in EVENTS.into_iter().filter(|&step| step != "move" || event == "move") {
            ours.agent.flush();
            let act = |index: usize| match step {
                "load" => ids[index].store(ours.load(functions, index).to_bits(), Relaxed),
                "move" => ours.agent.moved(id(index), &functions.place(BURST + index)).unwrap(),
                _ => ours.agent.free(id(index)).unwrap(),
            };
            if step == event {
                time = on_threads(self.thread_count, 0..size, |index| {
                    act(index);
                    self.publish();
                });
            } else {
                (0..size).for_each(act);
                self.publish();
            }
        }
        time
    }

    #[allow(unsafe_code)]
    fn publish(&self) {
        if let Some(cache) = self.cache {
            // SAFETY: it is a private mapping of our own, which nothing writes to.
            unsafe { self.ours.agent.publish(cache) }.unwrap();
        }
    }
}
