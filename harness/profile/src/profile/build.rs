//! Resolves each sample once, into the tables.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::children::Children;
use super::frames::{Frames, Sighting};
use super::options::ProfileOptions;
use super::roots::{Root, Start};
use super::tables::{self, FrameId, Stack, StackId, Tables, Thread, ThreadId};
use super::unnamed::FoundCode;
use crate::formats::recording::Sample;
use crate::resolve::resolver::Resolver;
use crate::resolve::timeline::Span;
use crate::text::of_bytes;

pub(super) struct Built {
    pub(super) tables: Tables,
    /// By frame, if the code was asked for.
    pub(super) sightings: Vec<Sighting>,
    pub(super) found_code: FoundCode,
    pub(super) pids_with_unnamed_code: Vec<u32>,
}

pub(super) fn build(
    resolver: &Resolver,
    options: &ProfileOptions,
    times_ns: &RangeInclusive<u64>,
) -> Built {
    let run = &resolver.run;
    // macOS has those functions in a cache of libraries, whose symbols are not read.
    let is_of_windows =
        run.processes.modules.iter().any(|it| it.location.path.ends_with(b"ntdll.dll"));
    let mut builder = Builder {
        resolver,
        frames: Frames::new(resolver, options),
        knows_starts: !run.processes.modules.is_empty()
            && (run.recording.context.suspended_pids.is_empty() || is_of_windows),
        tables: Tables::default(),
        thread_ids: HashMap::default(),
        trails: Vec::new(),
        callees: Children::default(),
        root_ids: Vec::new(),
    };
    builder.tables.samples.reserve(run.events.iter().map(|it| it.samples as usize).sum());
    run.for_each_sample(|sample| {
        // A file that was rewritten since it was first read can have other events.
        if times_ns.contains(&sample.time_ns) && usize::from(sample.event) < run.events.len() {
            if sample.stack.is_some() && !options.ignores_stack_copies {
                resolver.unwind(sample);
            }
            builder.add(sample);
        }
    });
    let mut tables = builder.tables;
    let (sightings, found_code, pids_with_unnamed_code) = builder.frames.finish(&mut tables);
    Built { tables, sightings, found_code, pids_with_unnamed_code }
}

struct Builder<'a> {
    resolver: &'a Resolver,
    frames: Frames<'a>,
    knows_starts: bool,
    tables: Tables,
    thread_ids: HashMap<(u32, u32), ThreadId>,
    /// By thread.
    trails: Vec<Trail>,
    callees: Children,
    /// By frame. Samples with no callers need no hashing.
    root_ids: Vec<Option<StackId>>,
}

/// The callers of a thread's last sample. The next one mostly has the same outer ones.
#[derive(Default)]
struct Trail {
    root: Root,
    /// Outermost first.
    calls: Vec<Call>,
}

struct Call {
    return_address: u64,
    /// For how long this and all the calls before it mean the same.
    span: Span,
    /// `None` if it is in no code. All before it were read through a bad frame pointer.
    stack: Option<StackId>,
}

impl Builder<'_> {
    fn add(&mut self, sample: &Sample) {
        let &Sample { pid, time_ns, address, period, event, .. } = sample;
        let thread = self.thread(pid, sample.tid);
        let mut trail = std::mem::take(&mut self.trails[thread.index()]);
        let mut root = Root::of(sample, self.knows_starts);
        if root == Root::LikelyStart && pid == sample.tid {
            let second = sample.callers.iter().nth_back(1).map_or(address, |it| it.wrapping_sub(1));
            root = Root::of_first_thread(self.frames.locate(pid, time_ns, second).start);
        }
        let is_same = |(call, address): &(&Call, &u64)| {
            call.return_address == **address && call.span.contains(time_ns)
        };
        let outer_first = sample.callers.iter().rev();
        let shared_count = trail.calls.iter().zip(outer_first.clone()).take_while(is_same).count();
        trail.calls.truncate(if std::mem::replace(&mut trail.root, root) == root {
            shared_count
        } else {
            0
        });
        for &return_address in outer_first.skip(trail.calls.len()) {
            let location = self.frames.locate(pid, time_ns, return_address.wrapping_sub(1));
            let mut span = trail.calls.last().map_or_else(Span::default, |it| it.span);
            span.narrow_to(location.span);
            let stack = location.frame.map(|frame| self.push(&trail, frame, location.start));
            trail.calls.push(Call { return_address, span, stack });
        }
        let (frame, start) = if sample.is_in_kernel {
            (self.frames.kernel((pid, time_ns), address), Start::No)
        } else {
            let location = self.frames.locate(pid, time_ns, address);
            (
                location.frame.unwrap_or_else(|| {
                    self.frames.unnamed((pid, time_ns), address, &mut Span::default())
                }),
                location.start,
            )
        };
        let stack = self.push(&trail, frame, start);
        self.trails[thread.index()] = trail;
        self.tables.samples.push(tables::Sample { time_ns, period, thread, stack, event });
    }

    fn push(&mut self, trail: &Trail, frame: FrameId, start: Start) -> StackId {
        let root = match trail.calls.last() {
            Some(&Call { stack: parent @ Some(_), .. }) => return self.stack(parent, frame),
            Some(_) => Root::LikelyStart,
            None => trail.root,
        };
        let cut = (!root.accepts(start)).then(|| self.frames.cut());
        let parent = cut.map(|cut| self.stack(None, cut));
        self.stack(parent, frame)
    }

    /// `frame` comes with those that it was inlined in.
    fn stack(&mut self, mut parent: Option<StackId>, frame: FrameId) -> StackId {
        let inlined_in = |it: &FrameId| self.frames.frames[it.index()].inlined_in;
        if let Some(outer) = inlined_in(&frame) {
            for frame in
                Vec::from_iter(std::iter::successors(Some(outer), inlined_in)).into_iter().rev()
            {
                parent = Some(self.intern(Stack { parent, frame }));
            }
        }
        self.intern(Stack { parent, frame })
    }

    fn intern(&mut self, stack: Stack) -> StackId {
        let mut add = || StackId::push(&mut self.tables.stacks, stack);
        if let Some(parent) = stack.parent {
            return StackId(self.callees.find_or_add(parent.0, stack.frame.0, || add().0));
        }
        self.root_ids.resize(self.frames.frames.len(), None);
        *self.root_ids[stack.frame.index()].get_or_insert_with(add)
    }

    fn thread(&mut self, pid: u32, tid: u32) -> ThreadId {
        *self.thread_ids.entry((pid, tid)).or_insert_with(|| {
            let name = |tid| of_bytes(self.resolver.run.processes.thread_name(pid, tid)).into();
            self.trails.push(Trail::default());
            ThreadId::push(
                &mut self.tables.threads,
                Thread { pid, tid, name: name(tid), process_name: name(pid) },
            )
        })
    }
}
