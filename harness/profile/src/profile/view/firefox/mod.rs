//! The export for the Firefox Profiler.

mod format;

use std::borrow::Cow;
use std::io;

use foldhash::HashMap;

use self::format::{Category, CodeMarker, Output};
use crate::profile::Profile;
use crate::profile::children::Children;
use crate::profile::tables::{FrameId, FunctionId, Kind, StackId, StringId, Tables, ThreadId};
use crate::resolve::timeline::{Event, Resolved};
use crate::runtime::Name;
use crate::text::{demangled, of_bytes, printable};

const TIER_COLOURS: [&str; 6] = ["green", "blue", "purple", "lightblue", "magenta", "lightgreen"];
/// The profiler numbers its categories in 8 bits. Further tiers go under the first.
const MAX_CATEGORIES: usize = 255;
const NO_ROW: u32 = u32::MAX;

/// Writes JSON with a timeline for each thread, a category for each tier, and a marker for each
/// compilation, move and free.
pub fn firefox(profile: &Profile, out: impl io::Write) -> io::Result<()> {
    let (tables, event) = (&profile.tables, profile.lead());
    let mut builder = Builder {
        tables,
        threads: Vec::new(),
        thread_indexes: vec![None; tables.threads.len()],
        categories: vec![Category {
            name: "Other".into(),
            color: "grey",
            subcategories: ["Other"],
        }],
        category_indexes: HashMap::default(),
        frames: Children::default(),
        stacks: Children::default(),
        stack_rows: Vec::new(),
    };
    let mut samples: Vec<_> = profile.lead_samples().collect();
    samples.sort_by_key(|sample| sample.time_ns);
    let code_events = profile.code_events();
    let first_ns =
        code_events.iter().map(|it| it.1).fold(*profile.resolver.run.times_ns.start(), u64::min);
    // A process's markers stand on the first of its threads to run generated code.
    let mut marked_threads = HashMap::default();
    for sample in samples {
        if tables[tables[tables[sample.stack].frame].function].kind.is_generated() {
            marked_threads.entry(tables[sample.thread].pid).or_insert(sample.thread);
        }
        let index = builder.thread(sample.thread);
        let (stack, thread) = (builder.stack(index, sample.stack), &mut builder.threads[index]);
        let since_ns = std::mem::replace(&mut thread.last_ns, sample.time_ns).max(first_ns);
        let cpu_us = if event.is_clock { sample.period / 1000 } else { 0 };
        thread.output.samples.table.push(
            stack,
            ms(sample.time_ns.saturating_sub(since_ns)),
            profile.weight_of(sample),
            cpu_us,
        );
    }
    for (thread, id) in tables.threads.iter().zip(0..) {
        marked_threads.entry(thread.pid).or_insert(ThreadId(id));
    }
    for (pid, time_ns, event, code) in code_events {
        if let Some(&thread) = marked_threads.get(&pid) {
            builder.marker(thread, ms(time_ns - first_ns), event, code);
        }
    }
    let mean_period_ns =
        event.period.checked_div(event.samples).filter(|&it| event.is_clock && it > 0);
    let threads = builder.threads.into_iter().map(|it| it.output).collect();
    let output = Output::new(
        printable(&event.name),
        mean_period_ns.map_or(1.0, ms),
        builder.categories,
        threads,
    );
    // The columns are written a number at a time.
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, &output)?;
    io::Write::flush(&mut out)
}

fn ms(time_ns: u64) -> f64 {
    time_ns as f64 / 1e6
}

struct Builder<'a> {
    tables: &'a Tables,
    threads: Vec<Thread>,
    /// By the profile's thread.
    thread_indexes: Vec<Option<usize>>,
    categories: Vec<Category>,
    category_indexes: HashMap<Cow<'a, str>, u32>,
    /// Each thread has tables of its own, so the "children" of a frame or a stack are its threads.
    frames: Children,
    stacks: Children,
    stack_rows: Vec<u32>,
}

#[derive(Default)]
struct Thread {
    output: format::Thread,
    last_ns: u64,
    strings: HashMap<String, u32>,
    /// Each one's row, and its file.
    functions: HashMap<FunctionId, (u32, Option<StringId>)>,
}

impl Thread {
    fn string(&mut self, text: &str) -> u32 {
        *self.strings.entry(printable(text)).or_insert_with_key(|text| {
            self.output.string_array.push(text.clone());
            self.output.string_array.len() as u32 - 1
        })
    }
}

impl<'a> Builder<'a> {
    fn thread(&mut self, id: ThreadId) -> usize {
        *self.thread_indexes[id.index()].get_or_insert_with(|| {
            let it = &self.tables[id];
            let output = format::Thread::new(
                (it.pid, it.tid),
                printable(&it.name),
                printable(&it.process_name),
            );
            self.threads.push(Thread { output, ..Thread::default() });
            self.threads.len() - 1
        })
    }

    fn stack(&mut self, thread: usize, id: StackId) -> u32 {
        let (mut new, mut next, mut row) = (Vec::new(), Some(id), NO_ROW);
        while let Some(id) = next.filter(|_| row == NO_ROW) {
            let index = self.stacks.find_or_add(id.0, thread as u32, || {
                new.push((id, self.stack_rows.len()));
                self.stack_rows.push(NO_ROW);
                self.stack_rows.len() as u32 - 1
            });
            (row, next) = (self.stack_rows[index as usize], self.tables[id].parent);
        }
        for (id, index) in new.into_iter().rev() {
            let frame = self.frame(thread, self.tables[id].frame);
            row =
                self.threads[thread].output.stack_table.push((row != NO_ROW).then_some(row), frame);
            self.stack_rows[index] = row;
        }
        row
    }

    fn frame(&mut self, thread: usize, id: FrameId) -> u32 {
        let next_row = self.threads[thread].output.frame_table.func.len() as u32;
        let row = self.frames.find_or_add(id.0, thread as u32, || next_row);
        if row != next_row {
            return row;
        }
        let (tables, frame) = (self.tables, &self.tables[id]);
        let function = &tables[frame.function];
        let (category, thread) =
            (self.category(tables.tier(frame), function.kind), &mut self.threads[thread]);
        let (row, mut file) = thread.functions.get(&frame.function).copied().unwrap_or_else(|| {
            let (name, line) =
                (thread.string(&function.shown_name()), Name::of(&function.name).line_and_column.0);
            // So the profiler's "JavaScript" filter shows just the generated code.
            (
                thread.output.func_table.push(
                    name,
                    function.kind.is_generated(),
                    None,
                    (line > 0).then_some(line),
                ),
                None,
            )
        });
        if let (None, Some((first, _))) = (file, frame.line) {
            (file, thread.output.func_table.fileName[row as usize]) =
                (Some(first), Some(thread.string(&tables.text(first))));
        }
        thread.functions.insert(frame.function, (row, file));
        let line = frame.line.filter(|it| Some(it.0) == file).map(|(_, line)| line);
        let address = frame.address.try_into().ok().filter(|it| (1..1 << 53).contains(it));
        let depth = tables.frames_at(id).count() as u32 - 1;
        thread.output.frame_table.push(row, category, address.unwrap_or(-1), line, depth)
    }

    fn marker(&mut self, thread: ThreadId, time_ms: f64, event: Event, code: Resolved<'a>) {
        let (kind, address) = match event {
            Event::Load(address) => ("Compile", Some(address)),
            Event::Move(address) => ("Move", Some(address)),
            Event::Free => ("Free", None),
        };
        let tier = code
            .tier()
            .map_or_else(|| Name::of_bytes(code.name()).tier_or_default().into(), of_bytes);
        let data = CodeMarker {
            name: printable(&demangled(code.name()).map_or(of_bytes(code.name()), Into::into)),
            tier: printable(&tier),
            address: address.map(|it| format!("{it:#x}")),
            size: code.size_bytes(),
        };
        let (category, index) = (self.category(tier, Kind::Named), self.thread(thread));
        let name = self.threads[index].string(kind);
        self.threads[index].output.markers.push(name, category, time_ms, data);
    }

    fn category(&mut self, tier: Cow<'a, str>, kind: Kind) -> u32 {
        let count = self.categories.len();
        *self.category_indexes.entry(tier).or_insert_with_key(|tier| {
            let color = match kind {
                _ if count == MAX_CATEGORIES => return 0,
                Kind::Named => TIER_COLOURS[count % TIER_COLOURS.len()],
                Kind::Ambiguous => "yellow",
                Kind::Unnamed | Kind::Cut => "darkgray",
                Kind::Native => "orange",
                Kind::Kernel => "brown",
            };
            self.categories.push(Category {
                name: printable(tier),
                color,
                subcategories: ["Other"],
            });
            count as u32
        })
    }
}
