//! Plays what the samplers saw in the order of time, and keeps what each sample needs.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use foldhash::HashMap;

use super::mapped_files::MappedFiles;
use super::output::{Output, Written};
use super::process::{Process, Surroundings};
use super::sources::Sources;
use super::switches::Switches;
use super::sys;
use super::unwinder::{Job, Unwinder};
use crate::formats::event::Event;
use crate::formats::recording::{Fork, Mapping, Recording, Sample, ThreadChange, ThreadEvent};

/// How often hot code that nothing announced is looked at.
const CODE_POLL: Duration = Duration::from_micros(500);

enum Happening {
    Fork(Fork),
    Thread(ThreadEvent),
    Mapping(Mapping),
    Sample(Sample),
}

pub(super) struct Stream<'a> {
    around: Surroundings<'a>,
    unwinder: Unwinder,
    processes: BTreeMap<u32, Process>,
    /// With their times. Something earlier may still be on its way, from another CPU or sampler.
    waiting: Vec<(u64, Happening)>,
    /// Until its `exec`, the command's process is a copy of this one.
    launcher_pid: Option<u32>,
    /// No process of a command is older.
    earliest_start_ns: u64,
}

impl<'a> Stream<'a> {
    pub(super) fn new(
        out: &'a mut dyn Write,
        events: &[Event],
        unwinds: bool,
        switches: Option<&'a Switches>,
    ) -> io::Result<Self> {
        let mut first = Recording::default();
        (first.context.events, first.context.keeps_sources) =
            (events.iter().map(Event::to_string).collect(), true);
        let folders = env::var_os("JITPROOF_DIR")
            .map(PathBuf::from)
            .into_iter()
            .chain([env::temp_dir(), ".".into()])
            .chain(switches.into_iter().flat_map(Switches::folders));
        let around = Surroundings {
            output: Output::new(out, first)?,
            sources: Sources::default(),
            mapped_files: MappedFiles::default(),
            jobs: Vec::new(),
            usual_folders: folders.flat_map(path::absolute).collect(),
            switches,
            unwinds,
            played_ns: sys::now_ns(),
            counts_by_inner_pid: HashMap::default(),
        };
        let (unwinder, (processes, waiting)) = (Unwinder::start()?, Default::default());
        Ok(Self { around, unwinder, processes, waiting, launcher_pid: None, earliest_start_ns: 0 })
    }

    pub(super) fn follow_command(&mut self, pid: u32) {
        (self.launcher_pid, self.earliest_start_ns) =
            (cfg!(target_os = "linux").then_some(pid), self.around.played_ns);
        self.around.sources.command_pid = Some(pid);
        self.with_process(pid, Process::look);
    }

    /// Copies what their JIT files have so far.
    pub(super) fn follow_running(&mut self, pids: &[u32]) {
        for &pid in pids {
            self.with_process(pid, Process::look);
            while self.with_process(pid, Process::read_records) {
                self.around.played_ns = sys::now_ns();
                self.hand_over();
            }
        }
        self.hand_over();
    }

    /// For what was there before the samplers were.
    pub(super) fn add_present(&mut self, mut present: Recording) {
        // A child that never called its agent is named by the files of these.
        self.follow_running(&Vec::from_iter(present.forks.iter().map(|fork| fork.parent_pid)));
        self.around.jobs.extend(present.forks.iter().rev().cloned().map(Job::EarlierFork));
        self.around.output.part.forks.append(&mut present.forks);
        self.add(present, 0);
    }

    pub(super) fn add(&mut self, mut seen: Recording, event: u16) {
        seen.shed(self.unwinder.waiting_bytes());
        let forks = seen.forks.drain(..).map(|it| (it.time_ns, Happening::Fork(it)));
        let threads = seen.context.threads.drain(..).map(|it| (it.time_ns, Happening::Thread(it)));
        let mappings = seen.mappings.drain(..).map(|it| (it.time_ns, Happening::Mapping(it)));
        let samples = seen
            .samples
            .drain(..)
            .map(|it| (it.time_ns, Happening::Sample(Sample { event, ..it })));
        self.waiting.extend(forks.chain(threads).chain(mappings).chain(samples));
        seen.context.suspended_pids.iter().for_each(|&pid| self.with_process(pid, |_, _| {}));
        self.around.output.part.append(seen);
    }

    /// All up to `until_ns` has been added. Returns whether a JIT file has more to be copied.
    pub(super) fn advance(&mut self, until_ns: u64) -> bool {
        let mut is_behind = false;
        self.processes
            .values_mut()
            .for_each(|process| is_behind |= process.read_records(&mut self.around));
        self.waiting.sort_by_key(|&(time_ns, _)| time_ns);
        let later = self
            .waiting
            .split_off(self.waiting.partition_point(|&(time_ns, _)| time_ns <= until_ns));
        for (_, happening) in mem::replace(&mut self.waiting, later) {
            match happening {
                Happening::Fork(fork) => self.fork(fork),
                Happening::Thread(event) => self.change_thread(event),
                Happening::Mapping(mapping) => {
                    self.with_process(mapping.pid, |process, around| process.map(mapping, around))
                }
                Happening::Sample(sample) => self.sample(sample),
            }
        }
        self.around.played_ns = self.around.played_ns.max(until_ns);
        let gone = self.processes.extract_if(.., |_, process| !process.watch(&mut self.around));
        Vec::from_iter(gone)
            .into_iter()
            .for_each(|(_, process)| _ = process.finish(&mut self.around));
        self.hand_over();
        self.read_code();
        self.around.output.write_if_due();
        is_behind
    }

    /// Watches hot code meanwhile.
    pub(super) fn wait(&mut self, time: Duration) {
        let until = Instant::now() + time;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            thread::sleep(if self.read_code() { CODE_POLL } else { left });
        }
    }

    /// Returns whether any is hot.
    fn read_code(&mut self) -> bool {
        self.processes
            .values_mut()
            .filter_map(|it| it.read_code(&mut self.around.output).then_some(()))
            .count()
            > 0
    }

    pub(super) fn has_failed(&self) -> bool {
        self.around.output.written.error.is_some() || self.unwinder.has_ended()
    }

    pub(super) fn running_pids(&self) -> Vec<u32> {
        self.processes
            .iter()
            .filter(|(_, process)| process.is_running())
            .map(|(&pid, _)| pid)
            .collect()
    }

    pub(super) fn pids_with_generated_code(&self) -> Vec<u32> {
        self.processes
            .iter()
            .filter(|(_, it)| it.has_generated_code())
            .map(|(&pid, _)| pid)
            .collect()
    }

    /// What was mapped in the last few milliseconds is not known to be.
    pub(super) fn is_native(&self, pid: u32, address: u64) -> bool {
        self.processes.get(&pid).is_some_and(|it| it.is_native(address))
    }

    pub(super) fn finish(mut self) -> Written {
        self.processes.values_mut().for_each(|process| process.look(&mut self.around));
        let roots = Vec::from_iter(
            self.processes.into_values().map(|process| process.finish(&mut self.around)),
        );
        self.around.output.write();
        self.unwinder.finish(|results| {
            self.around.output.add_results(results);
            self.around.output.write();
        });
        drop(roots);
        self.around.output.finish()
    }

    fn with_process<T>(
        &mut self,
        pid: u32,
        act: impl FnOnce(&mut Process, &mut Surroundings<'a>) -> T,
    ) -> T {
        let process = self
            .processes
            .entry(pid)
            .or_insert_with(|| Process::new(pid, self.earliest_start_ns, &mut self.around));
        act(process, &mut self.around)
    }

    fn fork(&mut self, fork: Fork) {
        self.processes.remove(&fork.pid).map(|earlier| earlier.finish(&mut self.around));
        let child = self.with_process(fork.parent_pid, |parent, around| parent.fork(&fork, around));
        self.processes.insert(fork.pid, child);
        self.around.output.part.forks.push(fork);
    }

    fn change_thread(&mut self, event: ThreadEvent) {
        match event.change {
            ThreadChange::Exec(_) => {
                self.launcher_pid.take_if(|pid| *pid == event.pid);
                self.with_process(event.pid, |process, around| process.exec(event.time_ns, around));
            }
            ThreadChange::Exited if event.tid == event.pid => {
                self.processes.get_mut(&event.pid).into_iter().for_each(Process::look_soon)
            }
            _ => {}
        }
        self.around.output.part.context.threads.push(event);
    }

    fn sample(&mut self, sample: Sample) {
        if self.launcher_pid == Some(sample.pid) {
            return;
        }
        // Time in a kernel that may not be sampled is no one process's.
        if sample.pid != 0 {
            self.with_process(sample.pid, |process, around| process.note_sample(&sample, around));
        }
        self.around.jobs.push(Job::Sample(sample));
    }

    fn hand_over(&mut self) {
        if !self.around.jobs.is_empty() {
            self.around.jobs.push(Job::Advance(self.around.played_ns));
            self.unwinder.send(mem::take(&mut self.around.jobs));
        }
        for results in self.unwinder.results() {
            for sample in &results.0.samples {
                self.processes
                    .get_mut(&sample.pid)
                    .into_iter()
                    .for_each(|it| it.note_callers(sample));
            }
            self.around.output.add_results(results);
        }
    }
}
