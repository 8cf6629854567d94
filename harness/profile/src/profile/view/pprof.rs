//! pprof's `profile.proto`.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use prost::Message;

use crate::profile::Profile;
use crate::profile::tables::{FrameId, FunctionId, StackId, StringId, Tables};
use crate::text::printable;

const MAPPING_ID: u64 = 1;
/// Messages that follow each other are read as one, so the samples need not all be held.
const SAMPLES_PER_MESSAGE: usize = 1024;

/// Writes it gzipped. Each event has two values: its samples, and its nanoseconds or its count.
pub fn pprof(profile: &Profile, out: impl Write) -> io::Result<()> {
    let (tables, events) = (&profile.tables, profile.shown_events());
    let (mut builder, mut out) = (Builder::new(tables), GzEncoder::new(out, Compression::fast()));
    let mut columns = vec![None; profile.events.len()];
    events.iter().enumerate().for_each(|(column, &event)| columns[event] = Some(column));
    let samples =
        tables.samples.iter().filter_map(|it| Some((it, columns[usize::from(it.event)]?)));
    let samples = samples.map(|(it, column)| ((it.thread, it.stack), column, it.period));
    let mut samples = Vec::from_iter(samples);
    samples.sort_unstable_by_key(|it| it.0);

    let (thread_key, mut part) = (builder.string("thread"), Output::default());
    for alike in samples.chunk_by(|a, b| a.0 == b.0) {
        let (mut values, (thread, stack)) = (vec![0_i64; 2 * events.len()], alike[0].0);
        for &(_, column, period) in alike {
            values[2 * column] += 1;
            values[2 * column + 1] = values[2 * column + 1].saturating_add_unsigned(period.max(1));
        }
        let label = Label { key: thread_key, number: tables[thread].tid.into() };
        part.samples.push(Sample { location_ids: builder.locations(stack), values, label });
        if part.samples.len() == SAMPLES_PER_MESSAGE {
            out.write_all(&std::mem::take(&mut part).encode_to_vec())?;
        }
    }
    builder.output.samples = part.samples;
    for (column, &index) in events.iter().enumerate() {
        let event = &profile.events[index];
        let count_name =
            if column == 0 { "samples".into() } else { format!("{}-samples", event.name) };
        let unit = if event.is_clock && event.period > 0 { "nanoseconds" } else { "count" };
        let types =
            [(count_name, "count"), (format!("{}-total", event.name), unit)].map(|(name, unit)| {
                ValueType { name: builder.string(&name), unit: builder.string(unit) }
            });
        builder.output.sample_types.extend(types);
    }
    let times_ns = &profile.resolver.run.times_ns;
    builder.output.default_sample_type = builder.output.sample_types[1].name;
    builder.output.duration_ns = times_ns.end() - times_ns.start();
    out.write_all(&builder.output.encode_to_vec())?;
    out.finish().map(drop)
}

struct Builder<'a> {
    tables: &'a Tables,
    output: Output,
    strings: HashMap<String, u64>,
    functions: HashMap<(FunctionId, Option<StringId>), u64>,
    /// By the innermost frame: its id, or 0; and how many frames are at its address.
    locations: Vec<(u32, u32)>,
}

impl<'a> Builder<'a> {
    fn new(tables: &'a Tables) -> Self {
        // Told that it has all of these, pprof looks for no file to take them from.
        let mapping = Mapping {
            id: MAPPING_ID,
            end: u64::MAX,
            has_functions: true,
            has_files: true,
            has_lines: true,
            has_inlines: true,
        };
        let output = Output { mappings: vec![mapping], ..Output::default() };
        let ((strings, functions), locations) =
            (Default::default(), vec![(0, 0); tables.frames.len()]);
        let mut builder = Self { tables, output, strings, functions, locations };
        builder.string("");
        builder
    }

    fn string(&mut self, text: &str) -> u64 {
        *self.strings.entry(printable(text)).or_insert_with_key(|text| {
            self.output.strings.push(text.clone());
            self.output.strings.len() as u64 - 1
        })
    }

    fn locations(&mut self, stack: StackId) -> Vec<u8> {
        let (mut ids, mut frames, mut outer_count) =
            (Vec::with_capacity(128), self.tables.frames_of(stack), 0);
        while let Some(frame) = frames.nth(outer_count) {
            if self.locations[frame.index()].0 == 0 {
                self.add_location(frame);
            }
            let (id, frame_count) = self.locations[frame.index()];
            prost::encode_length_delimiter(id as usize, &mut ids).expect("a vector grows");
            outer_count = frame_count as usize - 1;
        }
        ids
    }

    fn add_location(&mut self, frame: FrameId) {
        let lines = self.tables.frames_at(frame).map(|frame| {
            let (file, line) = frame.line.unzip();
            Line {
                function_id: self.function(frame.function, file),
                line: line.unwrap_or(0).into(),
            }
        });
        let (lines, id) = (Vec::from_iter(lines), self.output.locations.len() as u32 + 1);
        self.locations[frame.index()] = (id, lines.len() as u32);
        let address = self.tables[frame].address;
        self.output.locations.push(Location {
            id: id.into(),
            mapping_id: MAPPING_ID,
            address,
            lines,
        });
    }

    fn function(&mut self, function: FunctionId, file: Option<StringId>) -> u64 {
        if let Some(&id) = self.functions.get(&(function, file)) {
            return id;
        }
        let (id, tables) = (self.output.functions.len() as u64 + 1, self.tables);
        let name = self.string(&tables[function].shown_name());
        let described =
            Function { id, name, file: file.map_or(0, |it| self.string(&tables.text(it))) };
        self.output.functions.push(described);
        self.functions.insert((function, file), id);
        id
    }
}

#[derive(Message)]
struct Output {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "10")]
    duration_ns: u64,
    #[prost(uint64, tag = "14")]
    default_sample_type: u64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// Packed already, as prost would go over a list of numbers four times.
    #[prost(bytes, tag = "1")]
    location_ids: Vec<u8>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, required, tag = "3")]
    label: Label,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(int64, tag = "3")]
    number: i64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "3")]
    end: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
    #[prost(bool, tag = "8")]
    has_files: bool,
    #[prost(bool, tag = "9")]
    has_lines: bool,
    #[prost(bool, tag = "10")]
    has_inlines: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}
