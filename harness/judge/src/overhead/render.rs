//! The forms of an [`OverheadReport`].

use minijinja::value::Serde;
use serde::Serialize;

use super::estimate::Estimate;
use super::measure::{OverheadReport, Row};
use crate::report::html;
use jitproof_consumers::text::grouped;

/// A figure that every row has, and which gets a column and a chart.
struct Measure {
    heading: &'static str,
    title: &'static str,
    of: fn(&Row) -> Estimate,
    show: fn(f64) -> String,
}

const fn in_ns(heading: &'static str, title: &'static str, of: fn(&Row) -> Estimate) -> Measure {
    Measure { heading, title, of, show: |ns| grouped(ns.round() as u64) }
}

const fn in_percent(
    heading: &'static str,
    title: &'static str,
    of: fn(&Row) -> Estimate,
) -> Measure {
    Measure { heading, title, of, show: |percent| format!("{percent:+.1}") }
}

const CALLS: [Measure; 2] = [
    in_ns("median ns", "A call, at the median (ns)", |it| it.event_median_ns),
    in_ns("p99 ns", "A call, at the 99th percentile (ns)", |it| it.event_p99_ns),
];
const CPU: Measure =
    in_ns("CPU ns", "CPU time of all threads for a load (ns)", |it| it.cpu_ns_per_event);
const SLOWDOWNS: [Measure; 2] = [
    in_percent("steady workload %", "Slowdown of a steady workload (%)", |it| {
        it.steady_slowdown_percent
    }),
    in_percent("compile storm %", "Slowdown of a compile storm (%)", |it| {
        it.storm_slowdown_percent
    }),
];

impl Measure {
    fn text(&self, row: &Row) -> String {
        (self.of)(row).text(self.show)
    }
}

impl Row {
    fn name(&self) -> String {
        match (&self.backends[..], self.deferred) {
            ([], _) => "none".into(),
            (backends, false) => backends.join(","),
            (backends, true) => backends.join(",") + " deferred",
        }
    }
}

/// The first row has the headings, and the first column the names.
type Grid = Vec<Vec<String>>;

#[derive(Serialize)]
struct Page {
    version: &'static str,
    method: String,
    charts: Vec<Chart>,
    tables: [Grid; 2],
}

#[derive(Serialize)]
struct Chart {
    title: &'static str,
    bars: Vec<Bar>,
}

/// Spans are a start and a width, in percent of the chart's.
#[derive(Serialize)]
struct Bar {
    name: String,
    text: String,
    deferred: bool,
    span: [String; 2],
    interval: [String; 2],
}

impl OverheadReport {
    /// For programs. Each interval is an object of `value`, `low` and `high`.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it is numbers and text") + "\n"
    }

    /// For a terminal.
    pub fn table(&self) -> String {
        let [events, slowdowns] = self.grids().map(|grid| aligned(&grid));
        format!("{events}\n{slowdowns}\n{}\n", textwrap::fill(&self.method(), 80))
    }

    /// A web page with charts, which needs no other file.
    pub fn html(&self) -> String {
        let costs = CALLS.iter().chain([&CPU]).map(|it| chart(it, &self.rows));
        let charts = costs.chain(SLOWDOWNS.iter().map(|it| chart(it, &self.rows[1..]))).collect();
        let version = env!("CARGO_PKG_VERSION");
        let page = Page { version, method: self.method(), charts, tables: self.grids() };
        html::fill(include_str!("page.html"), Serde(page).into())
    }

    fn method(&self) -> String {
        let Self { rounds, load_bytes, .. } = self;
        format!(
            "Each figure is the median of {rounds} rounds, with its 95% interval; the maximum is of \
             all rounds. A round has {} loads of {load_bytes} bytes. The time of a call includes \
             reading the clock, as the row for none shows. A slowdown whose interval has 0 in it \
             cannot be told from noise.",
            grouped(self.loads_per_round as u64)
        )
    }

    fn grids(&self) -> [Grid; 2] {
        let costs = |row: &Row| {
            let [median, p99] = CALLS.each_ref().map(|it| it.text(row));
            let bytes = format!("{:.0}", row.bytes_per_event);
            vec![row.name(), median, p99, grouped(row.event_max_ns), CPU.text(row), bytes]
        };
        let slowdowns =
            |row: &Row| vec![row.name(), SLOWDOWNS[0].text(row), SLOWDOWNS[1].text(row)];
        let headed = |headings: &[&str], rows: Grid| {
            [headings.iter().map(|&it| it.to_owned()).collect()].into_iter().chain(rows).collect()
        };
        [
            headed(
                &["Each load", CALLS[0].heading, CALLS[1].heading, "max ns", CPU.heading, "bytes"],
                self.rows.iter().map(costs).collect(),
            ),
            headed(
                &["Slowdown", SLOWDOWNS[0].heading, SLOWDOWNS[1].heading],
                self.rows[1..].iter().map(slowdowns).collect(),
            ),
        ]
    }
}

fn aligned(grid: &Grid) -> String {
    let width = |column: usize| grid.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let cell = |(column, text): (usize, &String)| match (column, width(column)) {
        (0, width) => format!("{text:width$}"),
        (_, width) => format!("  {text:>width$}"),
    };
    grid.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>() + "\n").collect()
}

/// Bars start at 0, on a scale that has room for every interval.
fn chart(measure: &Measure, rows: &[Row]) -> Chart {
    let least = rows.iter().map(|row| (measure.of)(row).low).fold(0.0, f64::min);
    let most = rows.iter().map(|row| (measure.of)(row).high).fold(0.0, f64::max);
    let span = |from: f64, to: f64| {
        let share =
            |length: f64| format!("{:.2}", 100.0 * length / (most - least).max(f64::EPSILON));
        [share(from.min(to) - least), share((to - from).abs())]
    };
    let bar = |row: &Row| {
        let Estimate { value, low, high } = (measure.of)(row);
        let (name, text, deferred) = (row.name(), measure.text(row), row.deferred);
        Bar { name, text, deferred, span: span(0.0, value), interval: span(low, high) }
    };
    Chart { title: measure.title, bars: rows.iter().map(bar).collect() }
}
