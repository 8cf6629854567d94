//! The values that the page shows.

use jitproof_consumers::{Kind, Level};
use serde::Serialize;

use super::drawing::Drawings;
use super::panel::Panel;
use super::text::Prose;
use crate::Method;
use crate::report::columns::{Column, Columns, url_encoded};
use crate::report::label::{Style, level_noun};
use crate::report::matrix::{Entry, Matrix};
use crate::report::prose;
use crate::report::results::Report;
use crate::report::runtimes::{self, RuntimeMatrix};
use crate::report::scores::{self, Scores};

#[derive(Serialize)]
pub(super) struct Page<'a> {
    version: &'static str,
    alarm: Option<String>,
    /// (a column, what it fails)
    unlisted: Vec<(String, String)>,
    /// `None` if there are several, which the columns then name.
    host: Option<&'a str>,
    notes: Vec<Prose>,
    scores_heading: &'static str,
    scores: Scores,
    /// The consumers that were skipped throughout, and so have no score.
    absent: Vec<String>,
    /// The levels to filter by, each with its plain name.
    levels: Vec<(Level, &'static str)>,
    /// The title of each run of columns of one kind, whether they are models, and how many.
    kinds: Vec<(&'static str, bool, usize)>,
    headings: Vec<Heading<'a>>,
    /// The width of screen on which the matrix surely needs no scroll bars of its own.
    roomy_rem: usize,
    scenarios: Vec<Line>,
    runtimes_heading: &'static str,
    runtimes: RuntimeMatrix,
    /// The heading, and each subject with its explanation. What matters most is first.
    sections: Vec<(&'static str, Vec<(String, Prose)>)>,
    totals: Vec<String>,
    panels: Vec<Panel<'a>>,
    drawings: Drawings,
}

#[derive(Serialize)]
struct Heading<'a> {
    consumer: &'a str,
    title: String,
    slug: String,
    details: Vec<&'a str>,
    is_model: bool,
    starts_kind: bool,
}

#[derive(Serialize)]
struct Line {
    title: String,
    summary: String,
    entries: Vec<Option<Button>>,
}

#[derive(Serialize)]
struct Button {
    /// The index of the panel that it opens.
    panel: usize,
    /// First for `all` levels, then for each that the filter can choose.
    faces: Vec<Face>,
}

/// What an entry shows at one level, or at all.
#[derive(Serialize)]
struct Face {
    level: &'static str,
    label: String,
    style: Style,
    /// The choices of the verdict filter that keep it.
    verdicts: Vec<&'static str>,
}

impl<'a> Page<'a> {
    pub(super) fn new(report: &'a Report) -> Self {
        let matrix = Matrix::new(report.scenario_cells());
        let (mut panels, mut drawings) = (Vec::new(), Drawings::default());
        let scenarios = matrix.scenarios.iter().map(|row| {
            let cells = row.entries.iter().flatten().flat_map(|entry| &entry.cells);
            // A user's program may have the name of a scenario.
            let is_program = cells.into_iter().any(|cell| cell.argument("--program").is_some());
            let summary = report.summaries.get(&row.title).filter(|_| !is_program);
            let summary = summary.map_or("", String::as_str);
            let entries = row.entries.iter().zip(&matrix.columns).map(|(entry, column)| {
                let entry = entry.as_ref()?;
                let link = format!("{}/{}", url_encoded(&row.title), column.slug);
                panels.push(Panel::new(entry, link, summary, &mut drawings));
                Some(Button::new(entry, panels.len() - 1))
            });
            Line { title: row.title.clone(), summary: summary.into(), entries: entries.collect() }
        });
        let scenarios = scenarios.collect();

        let kinds = || matrix.columns.chunk_by(|a, b| a.head().kind == b.head().kind);
        let headings = (kinds().flat_map(|columns| columns.iter().enumerate()))
            .map(|(at, column)| Heading::new(column, at == 0, matrix.has_several_hosts));
        let kind = |columns: &[Column]| match columns[0].head().kind {
            Kind::Builtin => ("Built into jitproof", false, columns.len()),
            Kind::Real => ("Real tools", false, columns.len()),
            Kind::Model => ("Models, not the real tools", true, columns.len()),
        };
        let sections = prose::sections(report).into_iter().rev().map(|section| {
            let items = section.items.into_iter();
            (section.heading, items.map(|(subject, text)| (subject, Prose::new(&text))).collect())
        });
        let absent = Columns::new(&report.cells).all.into_iter().filter(Column::is_skipped);
        let levels = Level::ALL.iter().filter(|&&it| report.cells.iter().any(|c| c.level == it));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            alarm: prose::alarm(report),
            unlisted: prose::unlisted_failures(report),
            host: report.cells.first().filter(|_| !matrix.has_several_hosts).map(|it| &*it.host),
            notes: report.notes.iter().map(|note| Prose::new(note)).collect(),
            scores_heading: scores::HEADING,
            scores: Scores::new(&matrix),
            absent: absent.map(|column| column.title).collect(),
            levels: levels.map(|&level| (level, level_noun(level))).collect(),
            kinds: kinds().map(kind).collect(),
            headings: headings.collect(),
            roomy_rem: roomy_rem(&matrix),
            scenarios,
            runtimes_heading: runtimes::HEADING,
            runtimes: RuntimeMatrix::new(report),
            sections: sections.collect(),
            totals: prose::totals(report),
            panels,
            drawings,
        }
    }
}

/// Allows half a rem for each character of a column's longest entry.
fn roomy_rem(matrix: &Matrix) -> usize {
    let column_rem = |at: usize| {
        let entries = matrix.scenarios.iter().filter_map(|row| row.entries[at].as_ref());
        entries.map(|entry| entry.label.len() / 2 + 2).fold(6, usize::max)
    };
    15 + (0..matrix.columns.len()).map(column_rem).sum::<usize>()
}

impl<'a> Heading<'a> {
    fn new(column: &Column<'a>, starts_kind: bool, has_several_hosts: bool) -> Self {
        let head = column.head();
        let method = match head.method {
            Method::Samples => None,
            Method::Probes => Some("by stops"),
            Method::Shares => Some("by shares"),
        };
        let details = [head.version.as_deref(), has_several_hosts.then_some(&head.host), method];
        let details = details.into_iter().flatten().collect();
        let (title, slug) = (column.title.clone(), column.slug.clone());
        let is_model = head.kind == Kind::Model;
        Self { consumer: &head.consumer, title, slug, details, is_model, starts_kind }
    }
}

impl Button {
    fn new(entry: &Entry, panel: usize) -> Self {
        let levels = Level::ALL.iter().filter_map(|&level| {
            let cells = entry.cells.iter().copied().filter(|cell| cell.level == level);
            Some(Face::new(level.name(), &Entry::new(cells.collect())?))
        });
        Self { panel, faces: [Face::new("all", entry)].into_iter().chain(levels).collect() }
    }
}

impl Face {
    fn new(level: &'static str, entry: &Entry) -> Self {
        let has = |style| entry.cells.iter().any(|cell| Style::of(cell) == style);
        let verdicts = [
            ("pass", entry.style == Style::Pass),
            ("fail", entry.cells.iter().any(|cell| cell.failed())),
            ("unexpected", has(Style::Unexpected)),
            ("chance", has(Style::Chance)),
            ("not-run", has(Style::Skipped) || entry.style == Style::Unsupported),
        ];
        let verdicts = verdicts.into_iter().filter_map(|(name, holds)| holds.then_some(name));
        Self { level, label: entry.label.clone(), style: entry.style, verdicts: verdicts.collect() }
    }
}
