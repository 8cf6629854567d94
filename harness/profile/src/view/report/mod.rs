//! Samples counted by function, line, address, tier or thread.

mod render;

use std::borrow::Cow;

use foldhash::HashMap;

use super::windows::{Score, Scorer, Windows};
use crate::naming::{Frame, FunctionId, Kind, Namer};
use crate::{Profile, Sample};

/// What a row of a [`Report`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum By {
    /// All code of one name.
    #[default]
    Function,
    /// A source line of a function.
    Line,
    /// An instruction of a function.
    Address,
    /// All code from one compiler.
    Tier,
    /// A thread.
    Thread,
}

/// How to make a [`Report`].
#[derive(Debug, Default)]
pub struct ReportOptions {
    /// What a row is.
    pub by: By,
    /// Whether inlined functions count as frames of their own. Only a journal has any.
    pub inlined: bool,
    /// What to score the names against.
    pub windows: Option<Windows>,
}

/// A table of where the samples are, with a column for each event.
pub struct Report<'a> {
    profile: &'a Profile,
    by: By,
    pub(super) namer: Namer<'a>,
    /// The indexes of the profile's events, by column.
    events: Vec<usize>,
    /// By column.
    pub(super) totals: Vec<Totals>,
    pub(super) rows: Vec<Row<'a>>,
    counts: Vec<Counts>,
    has_stacks: bool,
    score: Option<Score>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) all: Count,
    ambiguous: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Count {
    pub(super) weight: u64,
    pub(super) samples: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Counts {
    /// In the row's own code.
    pub(super) own: Count,
    /// Also in what it called.
    total: Count,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Subject<'a> {
    Function(FunctionId),
    Line(FunctionId, &'a [u8], u32),
    Address(FunctionId, u64, Option<u64>),
    Tier(Cow<'a, str>),
    Thread { pid: u32, tid: u32 },
}

pub(super) struct Row<'a> {
    pub(super) subject: Subject<'a>,
    is_generated: bool,
    /// Where its columns start in `Report::counts`.
    first_count: usize,
    /// The number of the last sample that it was counted in: a recursive one counts once.
    last_sample: u64,
}

/// Where each subject is in `Report::rows`.
#[derive(Default)]
struct RowIndexes<'a> {
    /// By `FunctionId`: the usual subject needs no hashing.
    of_functions: Vec<Option<usize>>,
    of_others: HashMap<Subject<'a>, Option<usize>>,
}

impl<'a> RowIndexes<'a> {
    fn slot(&mut self, subject: &Subject<'a>) -> &mut Option<usize> {
        let &Subject::Function(FunctionId(number)) = subject else {
            return self.of_others.entry(subject.clone()).or_default();
        };
        let index = number as usize;
        self.of_functions.resize(self.of_functions.len().max(index + 1), None);
        &mut self.of_functions[index]
    }
}

impl Count {
    pub(super) fn add(&mut self, weight: u64) {
        self.merge(Self { weight, samples: 1 });
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight = self.weight.saturating_add(other.weight);
    }

    pub(super) fn sum(counts: impl Iterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        counts.for_each(|count| sum.merge(count));
        sum
    }
}

impl Subject<'_> {
    pub(super) fn function(&self) -> Option<FunctionId> {
        match *self {
            Self::Function(id) | Self::Line(id, ..) | Self::Address(id, ..) => Some(id),
            Self::Tier(_) | Self::Thread { .. } => None,
        }
    }
}

impl<'a> Report<'a> {
    /// Counts the samples of `profile`.
    pub fn new(profile: &'a Profile, options: &ReportOptions) -> Self {
        let events = profile.shown_events();
        let mut report = Self {
            profile,
            by: options.by,
            namer: Namer::new(profile),
            totals: vec![Totals::default(); events.len()],
            events,
            rows: Vec::new(),
            counts: Vec::new(),
            has_stacks: false,
            score: None,
        };
        let mut scorer = options.windows.as_ref().map(Scorer::new);
        let (mut frames, mut row_by_subject, mut number) = (Vec::new(), RowIndexes::default(), 0);
        profile.for_each_sample(|sample| {
            let Some(column) = report.events.iter().position(|&it| it == usize::from(sample.event))
            else {
                return;
            };
            number += 1;
            report.namer.stack(sample, options.inlined, &mut frames);
            report.count(sample, number, column, &frames, &mut row_by_subject);
            if let (Some(scorer), 0) = (&mut scorer, column)
                && let Some(sampled) = frames.iter().find(|frame| !frame.is_inlined)
            {
                scorer.add(
                    sample.time_ns,
                    sampled.function,
                    report.namer.function(sampled.function),
                );
            }
        });
        report.score = scorer.map(|scorer| scorer.score);
        report
    }

    /// At most `max_rows`, the heaviest first. Of a million, a table needs only a few in order.
    fn heaviest(&self, max_rows: usize) -> Vec<&Row<'a>> {
        let order = |a: &&Row<'_>, b: &&Row<'_>| {
            let by_name = || (self.name_key(a), &a.subject).cmp(&(self.name_key(b), &b.subject));
            self.counts_of(b).cmp(self.counts_of(a)).then_with(by_name)
        };
        let mut rows: Vec<_> = self.rows.iter().collect();
        if max_rows < rows.len() {
            rows.select_nth_unstable_by(max_rows, order);
            rows.truncate(max_rows);
        }
        rows.sort_unstable_by(order);
        rows
    }

    /// What the user should know besides [`Profile::warnings`].
    pub fn warnings(&self) -> Vec<String> {
        let scores_nothing = |it: &Score| it.right + it.wrong + it.unnamed == 0;
        let why = "no sample is scored: check that the windows are in nanoseconds on \
                   CLOCK_MONOTONIC, and are named as the code is";
        self.score.filter(scores_nothing).map(|_| why.into()).into_iter().collect()
    }

    fn count(
        &mut self,
        sample: &Sample,
        number: u64,
        column: usize,
        frames: &[Frame<'a>],
        row_by_subject: &mut RowIndexes<'a>,
    ) {
        let weight = self.profile.run.weight_of(sample);
        self.totals[column].all.add(weight);
        self.totals[column].ambiguous += u64::from(self.kind_of(&frames[0]) == Kind::Ambiguous);
        self.has_stacks |= frames.len() > 1;
        for (depth, frame) in frames.iter().enumerate() {
            let subject = self.subject(sample, frame);
            let index = *row_by_subject.slot(&subject).get_or_insert_with(|| {
                let is_generated = self.by != By::Thread && self.kind_of(frame).is_generated();
                let first_count = self.counts.len();
                self.counts.resize(first_count + self.events.len(), Counts::default());
                self.rows.push(Row { subject, is_generated, first_count, last_sample: 0 });
                self.rows.len() - 1
            });
            let row = &mut self.rows[index];
            let counts = &mut self.counts[row.first_count + column];
            if depth == 0 {
                counts.own.add(weight);
            }
            if std::mem::replace(&mut row.last_sample, number) != number {
                counts.total.add(weight);
            }
        }
    }

    fn subject(&self, sample: &Sample, frame: &Frame<'a>) -> Subject<'a> {
        match (self.by, frame.line) {
            (By::Line, Some((file, line))) => Subject::Line(frame.function, file, line),
            (By::Function | By::Line, _) => Subject::Function(frame.function),
            (By::Address, _) => Subject::Address(frame.function, frame.address, frame.offset()),
            (By::Tier, _) => Subject::Tier(self.namer.tier(frame)),
            (By::Thread, _) => Subject::Thread { pid: sample.pid, tid: sample.tid },
        }
    }

    fn kind_of(&self, frame: &Frame<'_>) -> Kind {
        self.namer.function(frame.function).kind
    }

    /// By column.
    pub(super) fn counts_of(&self, row: &Row<'_>) -> &[Counts] {
        &self.counts[row.first_count..][..self.events.len()]
    }

    fn name_key(&self, row: &Row<'_>) -> Option<&str> {
        row.subject.function().map(|id| &*self.namer.function(id).name)
    }
}
