//! The pictures as SVG geometry. Each is stored once, however many cells show it.

use std::collections::HashMap;
use std::sync::Arc;

use jitproof_consumers::text::excerpt;
use serde::Serialize;

use crate::picture::{BIN, Bin, Block, HEIGHT, Picture, WIDTH};
use crate::score::{Evidence, Grade};

/// Neighbouring blocks differ in shade, and code keeps its shade when it moves.
const SHADES: u32 = 3;
const MAX_NAMES: usize = 16;
const MAX_TIME_TICKS: u64 = 6;
/// The room that a label needs, in points.
const TEXT_HEIGHT: u32 = 16;
const TEXT_WIDTH: u32 = 48;

/// (mark, the path of the bins that have it). The worst is drawn last.
type Layers = Vec<(&'static str, String)>;

#[derive(Serialize)]
pub(crate) struct Drawings {
    /// (width, height) in points and in bins.
    points: (u32, u32),
    bins: (u32, u32),
    caches: Vec<Cache>,
    marks: Vec<Layers>,
    #[serde(skip)]
    cache_indexes: HashMap<*const Picture, usize>,
    #[serde(skip)]
    mark_indexes: HashMap<Layers, usize>,
}

/// Paths are in points or bins. Labels are placed by percentages, so that their text keeps its size.
#[derive(Serialize)]
struct Cache {
    shades: Vec<String>,
    crowded: String,
    phase_starts: String,
    breaks: String,
    /// (x, y, width, height, text). Text is cut off at its box.
    names: Vec<(f32, f32, f32, f32, String)>,
    /// (x, width, text)
    phases: Vec<(f32, f32, String)>,
    /// (x or y, text)
    times: Vec<(f32, String)>,
    offsets: Vec<(f32, String)>,
    processes: Vec<(f32, String)>,
}

impl Default for Drawings {
    fn default() -> Self {
        let (caches, marks, cache_indexes, mark_indexes) = Default::default();
        let (points, bins) = ((WIDTH, HEIGHT), (WIDTH / BIN, HEIGHT / BIN));
        Self { points, bins, caches, marks, cache_indexes, mark_indexes }
    }
}

impl Drawings {
    /// Gives the indexes of its cache and of its marks.
    pub(crate) fn add(&mut self, evidence: &Evidence) -> (usize, usize) {
        let cache = self.cache_indexes.entry(Arc::as_ptr(&evidence.picture)).or_insert_with(|| {
            self.caches.push(Cache::new(&evidence.picture));
            self.caches.len() - 1
        });
        let mut kinds: Vec<_> = evidence.marks.values().copied().collect();
        kinds.sort();
        kinds.dedup();
        let layer = |kind: Grade| {
            let bins = evidence.marks.iter().filter(|(_, mark)| **mark == kind);
            (mark_name(kind), runs(bins.map(|(bin, _)| *bin)))
        };
        let layers = kinds.into_iter().map(layer).collect();
        let marks = self.mark_indexes.entry(layers).or_insert_with_key(|layers| {
            self.marks.push(layers.clone());
            self.marks.len() - 1
        });
        (*cache, *marks)
    }
}

pub(super) fn mark_name(mark: Grade) -> &'static str {
    match mark {
        Grade::Excluded => "excluded",
        Grade::Right => "right",
        Grade::Dropped => "dropped",
        Grade::Unnamed => "unnamed",
        Grade::Wrong => "wrong",
    }
}

/// A line through each run of neighbours in a row. Stroked with a pattern of one bin's size, it
/// draws a shape in each, for a few bytes a run.
fn runs(sorted: impl Iterator<Item = Bin>) -> String {
    let bins: Vec<_> = sorted.collect();
    let runs = bins.chunk_by(|a, b| (a.0, a.1 + 1) == *b);
    runs.map(|run| format!("M{} {}h{}", run[0].1, run[0].0, run.len())).collect()
}

impl Cache {
    fn new(picture: &Picture) -> Self {
        let Picture { blocks, bands, phases, .. } = picture;
        let outline = |Block { x, y, .. }: &Block| {
            format!("M{} {}H{}V{}H{}z", x.start, y.start, x.end, y.end, x.start)
        };
        let shade = |n| blocks.iter().filter(|it| it.id % SHADES == n).map(outline).collect();
        let has_room = |Block { x, y, .. }: &&Block| {
            x.end - x.start >= TEXT_WIDTH && y.end - y.start >= TEXT_HEIGHT
        };
        let name = |Block { x, y, name, .. }: &Block| {
            let (width, height) = (across(x.end - x.start), down(y.end - y.start));
            (across(x.start), down(y.start), width, height, excerpt(name))
        };

        let ends = phases.iter().skip(1).map(|(x, _)| *x).chain([WIDTH]);
        let phases: Vec<_> =
            phases.iter().zip(ends).filter(|((x, _), end)| end - x >= BIN).collect();
        let firsts: Vec<_> = bands.chunk_by(|a, b| a.pid == b.pid).map(|it| &it[0]).collect();
        let processes = firsts.iter().filter(|_| firsts.len() > 1);
        let mut tops: Vec<_> = bands.iter().skip(1).map(|band| picture.top(band)).collect();
        tops.dedup();
        Self {
            shades: (0..SHADES).map(shade).collect(),
            crowded: runs(picture.crowded.iter().copied()),
            phase_starts: phases.iter().map(|((x, _), _)| format!("M{x} 0V{HEIGHT}")).collect(),
            breaks: tops.iter().map(|y| format!("M0 {y}H{WIDTH}")).collect(),
            names: blocks.iter().filter(has_room).take(MAX_NAMES).map(name).collect(),
            phases: (phases.iter())
                .map(|((x, name), end)| (across(*x), across(end - x), excerpt(name)))
                .collect(),
            times: time_ticks(picture),
            offsets: offset_ticks(picture),
            processes: processes
                .map(|band| (down(picture.top(band)), format!("process {}", band.pid)))
                .collect(),
        }
    }
}

fn time_ticks(picture: &Picture) -> Vec<(f32, String)> {
    let length_ns = picture.times_ns.end - picture.times_ns.start;
    let mut steps_ms = (0..12).flat_map(|power| [1, 2, 5].map(|n| n * 10_u64.pow(power)));
    let step_ms = steps_ms.find(|step| length_ns / 1_000_000 / step < MAX_TIME_TICKS).unwrap_or(1);
    let tick = |ms: u64| (picture.x(picture.times_ns.start + ms * 1_000_000), format!("{ms} ms"));
    let ticks = (0..MAX_TIME_TICKS).map(|n| tick(n * step_ms));
    ticks.filter(|(x, _)| x + TEXT_WIDTH <= WIDTH).map(|(x, text)| (across(x), text)).collect()
}

fn offset_ticks(picture: &Picture) -> Vec<(f32, String)> {
    let (mut ticks, mut free_from) = (Vec::new(), 0);
    for (&y, offset) in &picture.offsets {
        if y >= free_from {
            ticks.push((down(y), format!("+{offset:#x}")));
            free_from = y + TEXT_HEIGHT;
        }
    }
    ticks
}

fn across(points: u32) -> f32 {
    percent(points, WIDTH)
}

fn down(points: u32) -> f32 {
    percent(points, HEIGHT)
}

/// In eighths, which are short to write.
fn percent(part: u32, whole: u32) -> f32 {
    (part * 800 / whole) as f32 / 8.0
}
