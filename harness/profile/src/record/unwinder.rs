//! Unwinds samples and finds their symbols, on a thread of its own: to read a large program takes
//! longer than a short process lives, and its files must be found meanwhile.

use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use foldhash::HashMap;
use rangemap::RangeMap;

use super::jit_rules::{Change, JitRules};
use super::sys;
use super::used_module::UsedModule;
use crate::formats::recording::{Fork, Recording, Sample};
use crate::formats::unwind::Frame;
use crate::resolve::native::Location;
use crate::resolve::unwind::{EPILOGUE_BYTES, Step, frame_by_epilogue, unwind};

/// Code that has no rules is read again after this long, in case it has been replaced.
const EPILOGUE_TRUST_NS: u64 = 100_000_000;
const MAX_EPILOGUES: usize = 1 << 16;

/// They come in the order of time, but for `Rules`, which are read ahead. Each `u32` is a pid.
pub(super) enum Job {
    /// It gets the next index.
    Module(Location),
    /// With a module's index, and what makes an address an offset in it.
    Map(u32, Range<u64>, Option<(usize, u64)>),
    /// With its time.
    Rules(u32, u64, Change),
    Fork(Fork),
    /// A fork from before the recording.
    EarlierFork(Fork),
    Exec(u32, u64),
    Gone(u32),
    Sample(Sample),
    /// No later job is about an earlier time.
    Advance(u64),
}

/// A part of the recording, and warnings.
pub(super) type Results = (Recording, Vec<String>);

pub(super) struct Unwinder {
    jobs: Sender<(Vec<Job>, usize)>,
    results: Receiver<Results>,
    waiting_bytes: Arc<AtomicUsize>,
    thread: thread::JoinHandle<()>,
}

impl Unwinder {
    pub(super) fn start() -> io::Result<Self> {
        let ((jobs, inbox), (outbox, results)) = (channel::<(Vec<Job>, usize)>(), channel());
        let waiting_bytes = Arc::new(AtomicUsize::new(0));
        let own_waiting_bytes = Arc::clone(&waiting_bytes);
        let thread = thread::Builder::new().name("unwinder".into()).spawn(move || {
            let mut state = State::default();
            for (jobs, size_bytes) in inbox {
                let mut results = Results::default();
                jobs.into_iter().for_each(|job| state.run(job, &mut results));
                own_waiting_bytes.fetch_sub(size_bytes, Relaxed);
                _ = outbox.send(results);
            }
            for lines in state.modules.into_iter().filter_map(UsedModule::into_lines) {
                let mut results = Results::default();
                results.0.context.modules.push(lines);
                _ = outbox.send(results);
            }
        })?;
        Ok(Self { jobs, results, waiting_bytes, thread })
    }

    /// How much memory the samples take that it has yet to reach.
    pub(super) fn waiting_bytes(&self) -> usize {
        self.waiting_bytes.load(Relaxed)
    }

    pub(super) fn send(&self, jobs: Vec<Job>) {
        let size_bytes = jobs
            .iter()
            .map(|job| if let Job::Sample(it) = job { it.size_bytes() } else { size_of::<Job>() })
            .sum();
        self.waiting_bytes.fetch_add(size_bytes, Relaxed);
        _ = self.jobs.send((jobs, size_bytes));
    }

    /// Before its end, that is by a panic, which [`finish`](Self::finish) passes on.
    pub(super) fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub(super) fn results(&self) -> impl Iterator<Item = Results> {
        self.results.try_iter()
    }

    /// The last results are the lines that the samples met, which can take seconds to read.
    pub(super) fn finish(self, take: impl FnMut(Results)) {
        drop(self.jobs);
        self.results.into_iter().for_each(take);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}

#[derive(Default)]
struct State {
    modules: Vec<UsedModule>,
    memories: HashMap<u32, Memory>,
}

/// That of one process, as it is now.
#[derive(Default)]
struct Memory {
    /// A forked child shares them until either maps more.
    mappings: Rc<RangeMap<u64, Option<(usize, u64)>>>,
    rules: JitRules,
    /// By the address of an instruction, and whether a call returns to it: its frame, and when that was found.
    epilogues: HashMap<(u64, bool), (Option<Frame>, u64)>,
}

impl State {
    fn run(&mut self, job: Job, (part, warnings): &mut Results) {
        match job {
            Job::Module(location) => self.modules.push(UsedModule::new(location)),
            Job::Map(pid, addresses, module) => {
                Rc::make_mut(&mut self.memory(pid).mappings).insert(addresses, module)
            }
            Job::Rules(pid, time_ns, change) => self.memory(pid).rules.add(time_ns, change),
            Job::Fork(Fork { pid, parent_pid, time_ns }) => {
                let parent = self.memory(parent_pid);
                parent.rules.advance(time_ns);
                let child = Memory {
                    mappings: parent.mappings.clone(),
                    rules: parent.rules.inherited(),
                    ..Default::default()
                };
                self.memories.insert(pid, child);
            }
            Job::EarlierFork(Fork { pid, parent_pid, .. }) => {
                let rules = self.memory(parent_pid).rules.inherited();
                self.memory(pid).rules.fall_back_on(rules);
            }
            Job::Exec(pid, time_ns) => {
                let memory = self.memory(pid);
                memory.rules.exec(time_ns);
                (memory.mappings, memory.epilogues) = Default::default();
            }
            Job::Gone(pid) => _ = self.memories.remove(&pid),
            Job::Advance(time_ns) => {
                self.memories.values_mut().for_each(|it| it.rules.advance(time_ns))
            }
            Job::Sample(mut sample) => {
                let (memory, moment) =
                    (self.memories.entry(sample.pid).or_default(), (sample.pid, sample.time_ns));
                memory.rules.advance(sample.time_ns);
                unwind(&mut sample, |address, is_call| {
                    memory.step_at(address, is_call, moment, &self.modules)
                });
                let calls = sample.callers.iter().map(|address| address.wrapping_sub(1));
                for address in calls.chain((!sample.is_in_kernel).then_some(sample.address)) {
                    if let Some(&Some((index, shift))) = memory.mappings.get(&address) {
                        self.modules[index].keep(
                            address.wrapping_add(shift),
                            &mut part.context.modules,
                            warnings,
                        );
                    }
                }
                part.samples.push(sample);
            }
        }
    }

    fn memory(&mut self, pid: u32) -> &mut Memory {
        self.memories.entry(pid).or_default()
    }
}

impl Memory {
    fn step_at<'a>(
        &mut self,
        address: u64,
        is_call: bool,
        moment: (u32, u64),
        modules: &'a [UsedModule],
    ) -> Step<'a> {
        let Some(&mapped) = self.mappings.get(&address) else { return Step::NoCode };
        let by_module = || {
            mapped.and_then(|(index, shift)| {
                modules[index].module.step_at(address.wrapping_add(shift))
            })
        };
        self.rules.frame_at(address).map(Step::Rule).or_else(by_module).unwrap_or_else(|| {
            Step::Rule(
                self.frame_by_code(address + u64::from(is_call), is_call, moment)
                    .unwrap_or(Frame::CHAINED),
            )
        })
    }

    fn frame_by_code(
        &mut self,
        address: u64,
        is_past_call: bool,
        (pid, time_ns): (u32, u64),
    ) -> Option<Frame> {
        if self.epilogues.len() == MAX_EPILOGUES {
            self.epilogues.clear();
        }
        let (frame, found_ns) = self.epilogues.entry((address, is_past_call)).or_default();
        if cfg!(target_arch = "x86_64") && time_ns > *found_ns + EPILOGUE_TRUST_NS {
            let mut code = [0; EPILOGUE_BYTES];
            // Once the process has gone, what was found before is all there is.
            if let size_bytes @ 1.. = sys::read_memory(pid, address, &mut code) {
                *frame = frame_by_epilogue(&code[..size_bytes], is_past_call);
            }
            *found_ns = time_ns;
        }
        *frame
    }
}
