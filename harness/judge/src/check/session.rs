//! What the jobs of one check share.

use jitproof_consumers::{Host, Question};

use super::column::Column;
use super::settings::{Check, Progress};
use crate::cell::{Cell, TOY};
use crate::score::Score;
use crate::subject::Subject;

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
        let mut cell = Cell::new(
            (TOY, subject.name()),
            about,
            column.version.clone().ok(),
            (question, method),
            score,
        );
        cell.host = self.check.host.clone().unwrap_or(cell.host);
        cell.arguments = self.check.arguments(subject);
        if cell.ran() && !about.assumes.is_empty() {
            let stop = if cell.reason.is_empty() { "" } else { ". " };
            cell.reason += &format!("{stop}{}", about.assumes.trim_end_matches('.'));
        }
        self.check.expectations.apply(&mut cell, subject);
        cell
    }
}
