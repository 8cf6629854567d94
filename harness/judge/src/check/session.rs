//! What the jobs of one check share.

use jitproof_consumers::{Host, Question, platform};

use super::column::Column;
use super::settings::{Check, Progress};
use crate::cell::Cell;
use crate::score::Score;
use crate::subject::Subject;
use crate::verdict::{Method, Verdict};

pub(super) struct Session<'a> {
    pub(super) check: &'a Check,
    pub(super) host: &'a Host,
    pub(super) progress: &'a (dyn Fn(Progress) + Sync),
}

impl Session<'_> {
    pub(super) fn cell(
        &self,
        subject: &dyn Subject,
        column: &Column,
        question: Question,
        score: Score,
    ) -> Cell {
        let (about, method) = (column.consumer.about(), column.method());
        let mut cell = Cell {
            host: self.check.host.clone().unwrap_or_else(platform),
            scenario: subject.name().to_owned(),
            consumer: about.name.to_owned(),
            version: column.version.clone().ok(),
            kind: about.kind,
            level: question.level(),
            variant: about.cell_variant(question).to_owned(),
            method,
            verdict: score.verdict,
            expected: Verdict::Pass,
            counts: (method != Method::Shares).then_some(score.counts),
            reason: score.reason,
            expected_reason: String::new(),
            excused: false,
            by_chance: false,
            bug_report: None,
            assumes: about.assumes.to_owned(),
            arguments: self.check.arguments(subject),
            evidence: None,
            error_is_ours: false,
        };
        if cell.ran() && !about.assumes.is_empty() {
            let stop = if cell.reason.is_empty() { "" } else { ". " };
            cell.reason += &format!("{stop}{}", about.assumes.trim_end_matches('.'));
        }
        self.check.expectations.apply(&mut cell, subject);
        cell
    }
}
