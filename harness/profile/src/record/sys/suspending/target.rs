//! One sampled process: which of its threads to stop, and what to read while one is stopped.

use std::ops::Range;

use super::code_map::CodeMap;
use super::stack::MAX_STACK_WORDS;
use super::{Activity, Process, Registers, Stack, Thread};
use crate::formats::recording::{Recording, Sample, StackCopy, ThreadChange, ThreadEvent};
use crate::record::config::SamplerConfig;

/// A thread that makes no progress is left alone for ever more rounds, up to this many.
const MAX_ROUNDS_OFF: u32 = 8;

pub(super) struct Target<P: Process> {
    pub(super) process: P,
    threads: Vec<Followed<P::Thread>>,
    /// `None` in our own process, since it allocates while a thread is stopped.
    code: Option<CodeMap<P>>,
    samples: Vec<Sample>,
    thread_names: Vec<ThreadEvent>,
    is_listed: bool,
}

struct Followed<T> {
    thread: T,
    stack: Range<u64>,
    last_registers: Registers,
    rounds_off: u32,
    rounds_to_wait: u32,
}

/// What is filled in while a thread is stopped, when nothing may be allocated.
pub(super) struct Room {
    stack: Box<[u64]>,
    callers: Vec<u64>,
}

impl Room {
    pub(super) fn new() -> Self {
        let callers = Vec::with_capacity(Sample::MAX_CALLERS);
        Self { stack: vec![0; MAX_STACK_WORDS].into(), callers }
    }
}

/// Resumes the thread, even on a panic.
struct Stopped<'a, T: Thread>(&'a T);

impl<T: Thread> Drop for Stopped<'_, T> {
    fn drop(&mut self) {
        self.0.resume();
    }
}

impl<P: Process> Target<P> {
    pub(super) fn of_other(process: P) -> Self {
        let mut target = Self { code: Some(CodeMap::new()), ..Self::of_this(process) };
        // A thread with no name of its own is shown by this one.
        target.note_name(target.process.id(), target.process.name());
        target
    }

    pub(super) fn of_this(process: P) -> Self {
        let (threads, samples, thread_names) = Default::default();
        Self { process, threads, code: None, samples, thread_names, is_listed: false }
    }

    /// False if it is followed already.
    pub(super) fn follow(&mut self, thread: P::Thread) -> bool {
        let is_new = self.threads.iter().all(|followed| followed.thread.id() != thread.id());
        if is_new {
            let (stack, last_registers, rounds_off, rounds_to_wait) = Default::default();
            self.threads.push(Followed {
                thread,
                stack,
                last_registers,
                rounds_off,
                rounds_to_wait,
            });
        }
        is_new
    }

    pub(super) fn drop_threads(&mut self, mut is_dropped: impl FnMut(&P::Thread) -> bool) {
        let dropped = self.threads.extract_if(.., |followed| is_dropped(&followed.thread));
        let names: Vec<_> = dropped.map(|it| (it.thread.id(), it.thread.name())).collect();
        names.into_iter().for_each(|(tid, name)| self.note_name(tid, name));
    }

    pub(super) fn update_threads(&mut self) {
        self.drop_threads(Thread::has_exited);
        self.process.threads().into_iter().for_each(|thread| _ = self.follow(thread));
    }

    fn note_name(&mut self, tid: u32, name: Option<Vec<u8>>) {
        let pid = self.process.id();
        let name = name.filter(|name| !name.is_empty());
        let noted = name.map(|name| ThreadEvent {
            pid,
            tid,
            time_ns: 0,
            change: ThreadChange::Named(name),
        });
        self.thread_names.extend(noted);
    }

    /// Takes a sample of each thread that is running.
    pub(super) fn sample(&mut self, config: &SamplerConfig, room: &mut Room) {
        for followed in &mut self.threads {
            // Asked in every round, since being stopped makes even a waiting thread run a little.
            let activity = followed.thread.activity();
            if followed.rounds_to_wait > 0 {
                followed.rounds_to_wait -= 1;
            } else if activity != Activity::Idle {
                let (process, code) = (&mut self.process, self.code.as_mut());
                self.samples.extend(followed.sample(process, code, activity, config, room));
            }
        }
    }

    pub(super) fn finish(mut self, config: &SamplerConfig, into: &mut Recording) {
        self.drop_threads(|_| true);
        self.take(config, into);
    }

    /// Hands over what is new.
    pub(super) fn take(&mut self, config: &SamplerConfig, into: &mut Recording) {
        into.samples.append(&mut self.samples);
        if let Some(code) = self.code.as_mut().filter(|_| config.capture_mappings) {
            into.mappings.extend(code.take_mappings(self.process.id()));
            into.context
                .suspended_pids
                .extend((!std::mem::replace(&mut self.is_listed, true)).then(|| self.process.id()));
            into.context.threads.append(&mut self.thread_names);
        }
    }
}

impl<T: Thread> Followed<T> {
    fn sample<P: Process>(
        &mut self,
        process: &mut P,
        mut code: Option<&mut CodeMap<P>>,
        activity: Activity,
        config: &SamplerConfig,
        room: &mut Room,
    ) -> Option<Sample> {
        let stopped = self.thread.suspend().then(|| Stopped(&self.thread))?;
        let registers = self.thread.registers()?;
        // The thread cannot go on to change any code before this time.
        let time_ns = P::now_ns();
        let Registers { instruction_pointer, stack_pointer, frame_pointer, .. } = registers;

        let is_unchanged = std::mem::replace(&mut self.last_registers, registers) == registers;
        let is_in_kernel = process.is_in_system_call(instruction_pointer);
        if is_unchanged && (is_in_kernel || activity == Activity::Unknown) {
            self.rounds_off = (2 * self.rounds_off).clamp(1, MAX_ROUNDS_OFF);
            self.rounds_to_wait = self.rounds_off;
            return None;
        }
        self.rounds_off = 0;
        if is_in_kernel {
            return None;
        }

        let needs_stack = config.capture_callers || config.stack_bytes > 0;
        if needs_stack && !self.stack.contains(&stack_pointer) {
            self.stack = process.stack_around(stack_pointer).unwrap_or_default();
        }
        if let Some(code) = code.as_mut().filter(|_| config.capture_mappings) {
            // Wine's own code, which stands for the kernel's, is in none of the process's memory.
            code.note_sampled(process, instruction_pointer, time_ns)?;
        }
        let mut stack = Stack::new(&*process, stack_pointer..self.stack.end, &mut room.stack);
        let copied_words = stack.top(config.stack_bytes as usize / 8).len();
        room.callers.clear();
        let mut frame = registers;
        while config.capture_callers
            && room.callers.len() < Sample::MAX_CALLERS
            && let Some(caller) = match &mut code {
                Some(code) => {
                    code.caller(process, &frame, room.callers.is_empty(), &mut stack, time_ns)
                }
                None => stack.caller_by_frame_pointer(&frame),
            }
        {
            room.callers.push(caller.instruction_pointer);
            frame = caller;
        }
        drop(stopped);

        let mut sample = Sample::new(process.id(), self.thread.id(), time_ns, instruction_pointer);
        sample.register = config.capture_register.then_some(registers.captured);
        sample.callers = room.callers.clone();
        sample.stack = (config.stack_bytes > 0).then(|| {
            let (link_register, words) = (registers.link_register, &room.stack[..copied_words]);
            StackCopy {
                stack_pointer,
                frame_pointer,
                link_register,
                words: words.into(),
                ..Default::default()
            }
        });
        Some(sample)
    }
}
