//! Ways to show a [`Profile`](crate::Profile).
//!
//! Text for a terminal has ANSI styles, which a stream such as `anstream`'s drops where they are not
//! wanted. No name from a file can add a style, a line, markup or a separator to any of them.

mod annotate;
mod diff;
mod firefox;
mod flame_graph;
mod folded;
mod matching;
mod pprof;
mod report;
mod table;
mod windows;

pub use annotate::{AnnotateOptions, Annotation, Interleaved};
pub use diff::{Diff, Measure};
pub use firefox::firefox;
pub use flame_graph::flame_graph;
pub use folded::folded;
pub use matching::NoSuchFunction;
pub use pprof::pprof;
pub use report::{By, Neighbours, Report, ReportOptions};
pub use windows::Windows;

/// The version of each JSON output. Keys may be added within one.
const SCHEMA: u64 = 1;

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
