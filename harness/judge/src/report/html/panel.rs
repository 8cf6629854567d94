//! What an entry of the matrix opens: each of its cells, with the evidence.

use jitproof_consumers::text::grouped;
use jitproof_consumers::{Kind, Level};
use serde::Serialize;

use super::drawing::{Drawings, mark_name};
use super::text::Prose;
use crate::report::label::{Style, level_title};
use crate::report::matrix::Entry;
use crate::score::{Evidence, Grade};
use crate::{Cell, Verdict};

#[derive(Serialize)]
pub(super) struct Panel<'a> {
    /// The fragment of its URL.
    link: String,
    scenario: &'a str,
    summary: Prose,
    consumer: &'a str,
    version: Option<&'a str>,
    host: &'a str,
    is_model: bool,
    unit: &'static str,
    has_pictures: bool,
    cells: Vec<Details>,
}

#[derive(Serialize)]
struct Details {
    level: Level,
    title: String,
    label: String,
    style: Style,
    is_open: bool,
    /// A plain pass needs none.
    explanation: Option<Prose>,
    /// (mark, how many), for those that occur.
    counts: Vec<(&'static str, String)>,
    /// The indexes of the code cache's drawing and of the marks that go over it.
    picture: Option<(usize, usize)>,
    /// (mark, how many, truth, claim)
    mistakes: Vec<(&'static str, String, Vec<String>, Vec<String>)>,
    unlisted: Option<String>,
    /// There are samples, and the report was made without keeping them.
    lacks_evidence: bool,
    command: Option<String>,
    bug_report: Option<String>,
    /// With `--out`, the command would write one.
    lacks_bug_report: bool,
}

impl<'a> Panel<'a> {
    pub(super) fn new(
        entry: &Entry<'a>,
        link: String,
        summary: &str,
        drawings: &mut Drawings,
    ) -> Self {
        let worst = entry.worst;
        let details = |&cell: &&Cell| Details::new(cell, std::ptr::eq(cell, worst), drawings);
        Self {
            link,
            scenario: &worst.scenario,
            summary: Prose::new(summary),
            consumer: &worst.consumer,
            version: worst.version.as_deref(),
            host: &worst.host,
            is_model: worst.kind == Kind::Model,
            unit: worst.unit(),
            has_pictures: entry.cells.iter().any(|cell| evidence(cell).is_some()),
            cells: entry.cells.iter().map(details).collect(),
        }
    }
}

impl Details {
    fn new(cell: &Cell, is_open: bool, drawings: &mut Drawings) -> Self {
        let (style, evidence) = (Style::of(cell), evidence(cell));
        let all = cell.counts.unwrap_or_default();
        let counts = [
            (Grade::Right, all.right),
            (Grade::Wrong, all.wrong),
            (Grade::Unnamed, all.unnamed),
            (Grade::Dropped, all.dropped),
            (Grade::Excluded, all.excluded),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count > 0);
        let mistakes = evidence.iter().flat_map(|it| &it.mistakes).map(|(mistake, count)| {
            (mark_name(mistake.mark), grouped(*count), mistake.truth.clone(), mistake.claim.clone())
        });
        let is_plain_pass = style == Style::Pass && cell.counts.is_some();
        Self {
            level: cell.level,
            title: level_title(cell),
            label: cell.label(),
            style,
            is_open,
            explanation: (!is_plain_pass).then(|| Prose::new(&capitalised(cell))),
            counts: counts.map(|(mark, count)| (mark_name(mark), grouped(count))).collect(),
            picture: evidence.map(|evidence| drawings.add(evidence)),
            mistakes: mistakes.collect(),
            unlisted: evidence.filter(|it| it.unlisted > 0).map(|it| grouped(it.unlisted as u64)),
            lacks_evidence: evidence.is_none() && all.samples > 0,
            command: (cell.verdict != Verdict::Unsupported).then(|| cell.command()),
            bug_report: cell.bug_report.clone(),
            lacks_bug_report: cell.bug_report.is_none()
                && cell.kind == Kind::Real
                && cell.verdict == Verdict::Fail,
        }
    }
}

/// A verdict on shares does not rest on single samples.
fn evidence(cell: &Cell) -> Option<&Evidence> {
    cell.evidence.as_ref().filter(|_| cell.counts.is_some())
}

/// The reason for not running may start with a tool's name, whose case matters.
fn capitalised(cell: &Cell) -> String {
    let mut text = cell.explanation();
    if let Some(first) = text.get_mut(..1).filter(|_| cell.ran()) {
        first.make_ascii_uppercase();
    }
    text
}
