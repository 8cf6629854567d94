//! The Firefox Profiler's processed format.

use std::borrow::Cow;
use std::io;
use std::time::SystemTime;

use foldhash::HashMap;
use fxprof_processed_profile::{
    self as fxprof, CategoryColor, CategoryHandle, CpuDelta, FrameFlags, FrameHandle, FrameInfo,
    ProcessHandle, SamplingInterval, StackHandle, ThreadHandle, Timestamp,
};

use crate::profile::Profile;
use crate::profile::children::Children;
use crate::profile::tables::{FrameId, Kind, StackId, Tables, Thread, ThreadId};
use crate::text::printable;

const TIER_COLOURS: [CategoryColor; 6] = [
    CategoryColor::Green,
    CategoryColor::Blue,
    CategoryColor::Purple,
    CategoryColor::LightBlue,
    CategoryColor::Magenta,
    CategoryColor::LightGreen,
];
/// The format numbers its categories in 16 bits. Further tiers go under "Other".
const MAX_CATEGORIES: usize = 256;

/// Writes JSON with a timeline for each thread, and a category for each tier.
pub fn firefox(profile: &Profile, out: impl io::Write) -> io::Result<()> {
    let event = profile.lead();
    let mean_period_ns =
        event.period.checked_div(event.samples).filter(|&it| event.is_clock && it > 0);
    let interval = SamplingInterval::from_nanos(mean_period_ns.unwrap_or(1_000_000));
    let mut builder = Builder {
        tables: &profile.tables,
        // A recording has no wall-clock time.
        output: fxprof::Profile::new(
            &printable(&event.name),
            SystemTime::UNIX_EPOCH.into(),
            interval,
        ),
        processes: HashMap::default(),
        threads: HashMap::default(),
        categories: HashMap::default(),
        frames: HashMap::default(),
        stacks: Vec::new(),
        stack_indexes: Children::default(),
    };
    let mut samples: Vec<_> = profile.lead_samples().collect();
    samples.sort_by_key(|sample| sample.time_ns);
    for sample in samples {
        let thread = builder.thread(sample.thread);
        let stack = builder.stack((sample.thread, thread), sample.stack);
        let time_ns = sample.time_ns.saturating_sub(*profile.resolver.run.times_ns.start());
        let cpu = CpuDelta::from_nanos(if event.is_clock { sample.period } else { 0 });
        let weight = profile.weight_of(sample).try_into().unwrap_or(i32::MAX);
        builder.output.add_sample(
            thread,
            Timestamp::from_nanos_since_reference(time_ns),
            stack,
            cpu,
            weight,
        );
    }
    builder.output.set_symbolicated(true);
    Ok(serde_json::to_writer(out, &builder.output)?)
}

struct Builder<'a> {
    tables: &'a Tables,
    output: fxprof::Profile,
    processes: HashMap<u32, ProcessHandle>,
    threads: HashMap<ThreadId, ThreadHandle>,
    categories: HashMap<Cow<'a, str>, CategoryHandle>,
    frames: HashMap<(ThreadHandle, FrameId), FrameHandle>,
    /// Each thread has tables of its own, so a stack's "children" are its threads.
    stack_indexes: Children,
    stacks: Vec<Option<StackHandle>>,
}

impl<'a> Builder<'a> {
    fn thread(&mut self, id: ThreadId) -> ThreadHandle {
        let Thread { pid, tid, ref name, ref process_name } = self.tables[id];
        let start = Timestamp::from_nanos_since_reference(0);
        *self.threads.entry(id).or_insert_with(|| {
            let process = self
                .processes
                .entry(pid)
                .or_insert_with(|| self.output.add_process(&printable(process_name), pid, start));
            let thread = self.output.add_thread(*process, tid, start, pid == tid);
            self.output.set_thread_name(thread, &printable(name));
            thread
        })
    }

    fn stack(
        &mut self,
        (thread_id, thread): (ThreadId, ThreadHandle),
        id: StackId,
    ) -> Option<StackHandle> {
        let (mut new, mut next, mut stack) = (Vec::new(), Some(id), None);
        while let Some(id) = next.filter(|_| stack.is_none()) {
            let index = self.stack_indexes.find_or_add(id.0, thread_id.0, || {
                self.stacks.push(None);
                new.push((id, self.stacks.len() - 1));
                self.stacks.len() as u32 - 1
            });
            (stack, next) = (self.stacks[index as usize], self.tables[id].parent);
        }
        for (id, index) in new.into_iter().rev() {
            let frame = self.frame(thread, self.tables[id].frame);
            stack = Some(self.output.intern_stack(thread, stack, frame));
            self.stacks[index] = stack;
        }
        stack
    }

    fn frame(&mut self, thread: ThreadHandle, id: FrameId) -> FrameHandle {
        *self.frames.entry((thread, id)).or_insert_with(|| {
            let (tier, function) =
                (self.tables.tier(&self.tables[id]), &self.tables[self.tables[id].function]);
            let known_count = self.categories.len();
            let category = *self.categories.entry(tier).or_insert_with_key(|tier| {
                let colour = match function.kind {
                    _ if known_count >= MAX_CATEGORIES => return CategoryHandle::OTHER,
                    Kind::Named => TIER_COLOURS[known_count % TIER_COLOURS.len()],
                    Kind::Ambiguous => CategoryColor::Yellow,
                    Kind::Unnamed | Kind::Cut => CategoryColor::DarkGray,
                    Kind::Native => CategoryColor::Orange,
                    Kind::Kernel => CategoryColor::Brown,
                };
                self.output.add_category(&printable(tier), colour)
            });
            let label = self.output.intern_string(&printable(&function.shown_name()));
            // So the profiler's "JavaScript" filter shows just the generated code.
            let flags =
                if function.kind.is_generated() { FrameFlags::IS_JS } else { FrameFlags::empty() };
            let info = FrameInfo {
                frame: fxprof::Frame::Label(label),
                category_pair: category.into(),
                flags,
            };
            self.output.intern_frame(thread, info)
        })
    }
}
