//! The second matrix: a row for each runtime, with its aspects and then its consumers.

use serde::Serialize;

use super::columns::groups;
use super::label::Style;
use super::matrix::Entry;
use super::results::Report;
use crate::aspect::{ASPECTS, Aspect, OVERHEAD};
use crate::verdict::Verdict;

pub(super) const HEADING: &str = "What real runtimes announce, and how profilers name their code";

#[derive(Serialize)]
pub(super) struct RuntimeMatrix {
    pub(super) headings: Vec<String>,
    /// A title, and an entry under each heading. A runtime that was skipped has none.
    pub(super) rows: Vec<(String, Vec<(Style, String)>)>,
}

impl RuntimeMatrix {
    pub(super) fn new(report: &Report) -> Self {
        let cells = &report.cells[report.scenario_cells().len()..];
        let consumers = Vec::from_iter(
            groups(cells.iter().filter(|it| it.ran()), |it| &it.consumer)
                .iter()
                .map(|it| &*it[0].consumer),
        );
        let runs = report.runtimes.chunk_by(|a, b| (&a.host, &a.runtime) == (&b.host, &b.runtime));
        let rows = runs.filter(|aspects| aspects.iter().any(Aspect::ran)).map(|aspects| {
            let own = |consumer: &&str| {
                let key = (&aspects[0].host, &aspects[0].runtime, *consumer);
                let entry = Entry::new(
                    cells
                        .iter()
                        .filter(|it| (&it.host, &it.subject, &*it.consumer) == key)
                        .collect(),
                );
                entry.map_or((Style::Skipped, String::new()), |it| (it.style, it.label))
            };
            (
                title(report, &aspects[0]),
                aspects
                    .iter()
                    .map(|it| (it.style(), it.label()))
                    .chain(consumers.iter().map(own))
                    .collect(),
            )
        });
        Self {
            rows: rows.collect(),
            headings: ASPECTS.iter().chain(&consumers).map(|&it| it.into()).collect(),
        }
    }
}

fn title(report: &Report, Aspect { runtime, version, host, .. }: &Aspect) -> String {
    let mut title = runtime.clone();
    title.extend(version.iter().map(|it| format!(" {it}")));
    title.extend(report.runtimes.iter().any(|it| it.host != *host).then(|| format!(" [{host}]")));
    title
}

/// (what it is about, the explanation) for the aspects that stand in one of these ways.
pub(super) fn explained(report: &Report, styles: &[Style]) -> Vec<(String, String)> {
    let aspects = report.runtimes.iter().filter(|it| styles.contains(&it.style()));
    let aspects = Vec::from_iter(aspects.filter(|it| match it.style() {
        Style::Pass => it.has_warning(),
        Style::Known => it.aspect != OVERHEAD,
        _ => true,
    }));
    let causes = aspects.chunk_by(|a, b| {
        (title(report, a), a.explanation()) == (title(report, b), b.explanation())
    });
    let item = |alike: &[&Aspect]| {
        let names = Vec::from_iter(alike.iter().map(|it| &*it.aspect)).join(", ");
        let which =
            if alike.len() == ASPECTS.len() { String::new() } else { format!(" ({names})") };
        (title(report, alike[0]) + &which, alike[0].explanation())
    };
    causes.map(item).collect()
}

impl Aspect {
    pub(super) fn style(&self) -> Style {
        Style::of_standing(self.verdict, self.is_unexpected(), self.excused, self.by_chance)
    }

    fn has_warning(&self) -> bool {
        self.verdict == Verdict::Pass && self.aspect != OVERHEAD && !self.reason.is_empty()
    }

    /// The verdict in a few words.
    pub fn label(&self) -> String {
        let outcome = match self.verdict {
            Verdict::Pass | Verdict::Fail if self.aspect == OVERHEAD => &self.reason,
            _ if self.by_chance => "by chance",
            Verdict::Skipped => "skipped",
            Verdict::Pass if self.has_warning() => "pass, with a warning",
            verdict => verdict.in_words(),
        };
        format!("{}{outcome}", self.style().prefix())
    }

    pub(super) fn explanation(&self) -> String {
        let Self { reason, expected, expected_reason, .. } = self;
        let what = if reason.is_empty() { "it passed" } else { reason };
        match self.style() {
            Style::Unlisted => format!("{what}. This version is not listed in the expectations."),
            Style::Chance => {
                format!("chance decides the verdict. {expected_reason} This time {what}.")
            }
            Style::Known => format!("{what}. {expected_reason}"),
            Style::Unexpected if !expected_reason.is_empty() => format!(
                "{what}. The expectations say `{expected}`, for this reason: {expected_reason}"
            ),
            _ => what.into(),
        }
    }
}
