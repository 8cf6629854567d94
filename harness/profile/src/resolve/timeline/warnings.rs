//! Collects a file's damage, up to a limit: garbage can hold millions of bad records.

use std::fmt::Display;

use crate::formats::{Damage, Ending};

const MAX_LISTED: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Warnings {
    listed: Vec<Damage>,
    unlisted_count: u64,
    first_unlisted_offset: Option<usize>,
    /// Where the writer first said that it lost events, and how many it lost in all.
    losses: Option<(usize, u64)>,
    /// Where framing broke off. It is always listed, since it costs the rest of the file.
    end: Option<Damage>,
}

impl Warnings {
    pub(super) fn push(&mut self, offset: usize, message: impl Display) {
        if self.listed.len() < MAX_LISTED {
            self.listed.push(Damage::new(offset, message));
        } else {
            self.unlisted_count += 1;
            self.first_unlisted_offset.get_or_insert(offset);
        }
    }

    pub(super) fn skipped(&mut self, offset: usize, why: impl Display) {
        self.push(offset, format_args!("a record was skipped: {why}"));
    }

    pub(super) fn lost(&mut self, offset: usize, events: u64) {
        let (_, total) = self.losses.get_or_insert((offset, 0));
        *total = total.saturating_add(events);
    }

    pub(super) fn has_losses(&self) -> bool {
        self.losses.is_some()
    }

    pub(super) fn ended(&mut self, (_, damage): (Ending, Option<Damage>)) {
        self.end = damage;
    }

    pub(super) fn finish(mut self) -> Vec<Damage> {
        // First, since a long list is shown only in part.
        if let Some((offset, events)) = self.losses {
            let message = format!("the writer lost {events} events, so later names can be stale");
            self.listed.insert(0, Damage::new(offset, message));
        }
        if let Some(offset) = self.first_unlisted_offset {
            let message = format!("{} more records from here on are damaged", self.unlisted_count);
            self.listed.push(Damage::new(offset, message));
        }
        self.listed.extend(self.end);
        self.listed
    }
}
