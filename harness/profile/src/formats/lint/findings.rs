//! Collects findings, one for each rule however often it is broken.

use std::fmt::Display;

use super::{Format, Rule, rules};

/// A rule that a file breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The rule.
    pub rule: &'static Rule,
    /// How many times it is broken.
    pub count: u64,
    /// Where it is first broken.
    pub place: Place,
    /// What is wrong there: one line, in which the file's own text is escaped.
    pub message: String,
    /// The consumers that suffer.
    pub hurts: &'static [&'static str],
}

/// A place in a file, once that is unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// The start of a record or header field, in bytes from the start of the file.
    Offset(u64),
    /// A line of a map, from 1.
    Line(u64),
}

impl Place {
    /// `offset` or `line`, and the number.
    pub fn parts(self) -> (&'static str, u64) {
        match self {
            Self::Offset(offset) => ("offset", offset),
            Self::Line(line) => ("line", line),
        }
    }

    pub(crate) fn start_of(format: Format) -> Self {
        if format == Format::PerfMap { Self::Line(1) } else { Self::Offset(0) }
    }

    pub(crate) fn at(offset: usize) -> Self {
        Self::Offset(offset as u64)
    }
}

#[derive(Default)]
pub(crate) struct Findings {
    list: Vec<Finding>,
    lost_events: u64,
}

impl Findings {
    pub(crate) fn add(&mut self, rule: &'static Rule, place: Place, message: impl Display) {
        match self.list.iter_mut().find(|finding| finding.rule.name == rule.name) {
            Some(finding) => finding.count += 1,
            None => {
                let message = message.to_string();
                self.list.push(Finding { rule, count: 1, place, message, hurts: rule.hurts });
            }
        }
    }

    /// For a mark that the writer has left. The message gives the sum of them all.
    pub(crate) fn add_loss(&mut self, place: Place, events: u64) {
        self.lost_events = self.lost_events.saturating_add(events);
        self.add(&rules::LOST_EVENTS, place, "");
        if let Some(finding) = self.list.iter_mut().find(|it| *it.rule == rules::LOST_EVENTS) {
            finding.message = format!("the writer lost {} events", self.lost_events);
        }
    }

    pub(crate) fn has_losses(&self) -> bool {
        self.lost_events > 0
    }

    /// Puts what was found of one rule under another, which must have no finding yet.
    pub(crate) fn reclassify(&mut self, from: &Rule, to: &'static Rule) {
        if let Some(finding) = self.list.iter_mut().find(|finding| finding.rule == from) {
            (finding.rule, finding.hurts) = (to, to.hurts);
        }
    }

    pub(crate) fn finish(mut self, format: Format) -> Vec<Finding> {
        if format == Format::Journal {
            // Nothing else reads one, and that reader copes with all but errors.
            for finding in &mut self.list {
                let is_error = finding.rule.severity == super::Severity::Error;
                finding.hurts = if is_error { &["jitproof"] } else { &[] };
            }
        }
        self.list.sort_by_key(|finding| (finding.rule.severity, finding.place));
        self.list
    }
}
