//! Samples counted by function, line, address, tier or thread.

mod render;

use std::borrow::Cow;

use foldhash::HashMap;

use super::matching::{NoSuchFunction, named};
use super::windows::{Scored, Windows};
use crate::profile::lacks::why_no_lines;
use crate::profile::tables::{Frame, FrameId, FunctionId, Kind, Stack, StringId, Tables, ThreadId};
use crate::profile::{Detail, Profile};

/// With a smaller share, rows that lack lines get no warning.
const MIN_PERCENT_WITHOUT_LINES: f64 = 20.0;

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

impl By {
    /// What the profile must have been opened with.
    pub fn detail(self) -> Detail {
        match self {
            Self::Line => Detail::Lines,
            Self::Address => Detail::Addresses,
            Self::Function | Self::Tier | Self::Thread => Detail::Functions,
        }
    }
}

/// How to make a [`Report`].
#[derive(Debug, Default)]
pub struct ReportOptions {
    /// What a row is.
    pub by: By,
    /// What to score the names against.
    pub windows: Option<Windows>,
    /// Limits the rows to those next to some functions.
    pub neighbours: Option<Neighbours>,
}

/// The callers or the callees of the functions of one name.
#[derive(Debug)]
pub struct Neighbours {
    name: String,
    are_callers: bool,
    /// By function.
    is_named: Vec<bool>,
}

impl Neighbours {
    /// A row is then a caller, with the samples that the functions have in its calls.
    pub fn callers(profile: &Profile, name: &str) -> Result<Self, NoSuchFunction> {
        Ok(Self { are_callers: true, ..Self::callees(profile, name)? })
    }

    /// A row is then a callee, with the samples that it has in the functions' calls.
    pub fn callees(profile: &Profile, name: &str) -> Result<Self, NoSuchFunction> {
        let (tables, mut is_named) = (&profile.tables, vec![false; profile.tables.functions.len()]);
        let met =
            tables.frames.iter().map(|it| it.function).collect::<std::collections::BTreeSet<_>>();
        named(name, met.into_iter(), tables)?
            .into_iter()
            .for_each(|id| is_named[id.index()] = true);
        Ok(Self { name: name.into(), are_callers: false, is_named })
    }

    /// The frame whose row a stack counts for.
    fn frame_of(&self, stack: &Stack, tables: &Tables) -> Option<FrameId> {
        let (caller, callee) = (tables[stack.parent?].frame, stack.frame);
        let (named, other) = if self.are_callers { (callee, caller) } else { (caller, callee) };
        self.is_named[tables[named].function.index()].then_some(other)
    }
}

/// A table of where the samples are, with a column for each event.
pub struct Report<'a> {
    profile: &'a Profile,
    by: By,
    /// The indexes of the profile's events, by column.
    events: Vec<usize>,
    /// By column.
    pub(super) totals: Vec<Totals>,
    pub(super) rows: Vec<Row<'a>>,
    counts: Vec<Counts>,
    has_stacks: bool,
    /// What the rows are, if they are neighbours.
    heading: Option<String>,
    scored: Option<Scored>,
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
    Line(FunctionId, StringId, u32),
    Address(FunctionId, u64, Option<u32>),
    Tier(Cow<'a, str>),
    /// With its pid and tid, by which it is sorted.
    Thread((u32, u32), ThreadId),
}

pub(super) struct Row<'a> {
    pub(super) subject: Subject<'a>,
    is_generated: bool,
    /// Where its columns start in `Report::counts`.
    first_count: usize,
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
            Self::Tier(_) | Self::Thread(..) => None,
        }
    }
}

impl<'a> Report<'a> {
    /// Counts the samples of `profile`.
    pub fn new(profile: &'a Profile, options: &ReportOptions) -> Self {
        let (tables, events, by) = (&profile.tables, profile.shown_events(), options.by);
        let (mut rows, row_of_frame) = rows_of(tables, by, events.len());
        let row_of = |stack: &Stack| {
            let frame = options
                .neighbours
                .as_ref()
                .map_or(Some(stack.frame), |it| it.frame_of(stack, tables))?;
            row_of_frame.get(frame.index()).copied()
        };
        let is_first_of_row = first_of_row(&tables.stacks, row_of, rows.len());
        let mut counts = vec![Counts::default(); rows.len() * events.len()];
        let mut totals = vec![Totals::default(); events.len()];
        for (column, &event) in
            events.iter().enumerate().filter(|&(_, &it)| profile.events[it].samples > 0)
        {
            let mut by_stack = vec![Count::default(); tables.stacks.len()];
            for sample in profile.samples_of(event) {
                by_stack[sample.stack.index()].add(profile.weight_of(sample));
                if by == By::Thread {
                    let counts = &mut counts[rows[sample.thread.index()].first_count + column];
                    counts.own.add(profile.weight_of(sample));
                    counts.total = counts.own;
                }
            }
            let mut in_callees = vec![Count::default(); tables.stacks.len()];
            for (index, stack) in tables.stacks.iter().enumerate().rev() {
                let (own, mut total) = (by_stack[index], in_callees[index]);
                total.merge(own);
                stack.parent.inspect(|parent| in_callees[parent.index()].merge(total));
                totals[column].all.merge(own);
                if tables[tables[stack.frame].function].kind == Kind::Ambiguous {
                    totals[column].ambiguous += own.samples;
                }
                if let Some(row) = row_of(stack) {
                    let counts = &mut counts[rows[row].first_count + column];
                    counts.own.merge(own);
                    counts.total.merge(if is_first_of_row[index] {
                        total
                    } else {
                        Count::default()
                    });
                }
            }
        }
        rows.retain(|row| {
            counts[row.first_count..][..events.len()].iter().any(|it| it.total.samples > 0)
        });
        let has_stacks = tables.stacks.iter().any(|stack| stack.parent.is_some());
        let scored = options.windows.as_ref().map(|windows| windows.score(profile));
        let heading =
            options.neighbours.as_ref().map(|Neighbours { name, are_callers, .. }| {
                format!("{} {name}", if *are_callers { "caller of" } else { "called by" })
            });
        Self { profile, by, events, totals, rows, counts, has_stacks, heading, scored }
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
        self.scored
            .iter()
            .flat_map(|it| &it.warnings)
            .cloned()
            .chain(self.lack_of_lines())
            .collect()
    }

    fn lack_of_lines(&self) -> Option<String> {
        let mut weights = HashMap::<_, u64>::default();
        for row in self.rows.iter().filter(|_| self.by == By::Line) {
            if let Subject::Function(id) = row.subject
                && let Some(why) =
                    why_no_lines(self.profile.tables[id].kind, &self.profile.resolver)
            {
                let weight = weights.entry(why).or_default();
                *weight = weight.saturating_add(self.counts_of(row)[0].own.weight);
            }
        }
        let (weight, why) = weights.into_iter().map(|(why, weight)| (weight, why)).max()?;
        let share = super::percent(weight, self.totals[0].all.weight);
        (share >= MIN_PERCENT_WITHOUT_LINES)
            .then(|| format!("{share:.0}% of the samples are in code with no lines: {why}"))
    }

    /// By column.
    pub(super) fn counts_of(&self, row: &Row<'_>) -> &[Counts] {
        &self.counts[row.first_count..][..self.events.len()]
    }

    fn name_key(&self, row: &Row<'_>) -> Option<&str> {
        row.subject.function().map(|id| &*self.profile.tables[id].name)
    }
}

/// Also gives each frame's row, unless the rows are threads.
fn rows_of(tables: &Tables, by: By, column_count: usize) -> (Vec<Row<'_>>, Vec<usize>) {
    let mut rows = Vec::new();
    let mut add_row = |subject, is_generated| {
        rows.push(Row { subject, is_generated, first_count: rows.len() * column_count });
        rows.len() - 1
    };
    if by == By::Thread {
        for (thread, id) in tables.threads.iter().zip(0..) {
            add_row(Subject::Thread((thread.pid, thread.tid), ThreadId(id)), false);
        }
        return (rows, Vec::new());
    }
    // The usual subject needs no hashing.
    let (mut of_functions, mut of_others) =
        (vec![None; tables.functions.len()], HashMap::default());
    let row_of_frame =
        tables.frames.iter().map(|frame @ &Frame { function, address, offset, .. }| {
            let kind = tables[function].kind;
            let subject = match (by, frame.line) {
                (By::Line, Some((file, line))) => Subject::Line(function, file, line),
                (By::Address, _) if kind != Kind::Cut => {
                    Subject::Address(function, address, offset)
                }
                (By::Tier, _) => Subject::Tier(tables.tier(frame)),
                _ => Subject::Function(function),
            };
            let row = match subject {
                Subject::Function(id) => &mut of_functions[id.index()],
                _ => of_others.entry(subject.clone()).or_default(),
            };
            *row.get_or_insert_with(|| add_row(subject, kind.is_generated()))
        });
    let row_of_frame = row_of_frame.collect();
    (rows, row_of_frame)
}

/// For each stack, whether none of its callers is in its row. A recursive one counts once.
fn first_of_row(
    stacks: &[Stack],
    row_of: impl Fn(&Stack) -> Option<usize>,
    row_count: usize,
) -> Vec<bool> {
    // Each stack and all that it calls take one run of numbers.
    let mut sizes = vec![1_u32; stacks.len()];
    for (index, stack) in stacks.iter().enumerate().rev() {
        stack.parent.inspect(|parent| sizes[parent.index()] += sizes[index]);
    }
    let (mut next_numbers, mut next_root, mut in_order) =
        (Vec::with_capacity(stacks.len()), 0, vec![0; stacks.len()]);
    for (index, stack) in stacks.iter().enumerate() {
        let next = stack.parent.map_or(&mut next_root, |parent| &mut next_numbers[parent.index()]);
        let number = std::mem::replace(next, *next + sizes[index]);
        next_numbers.push(number + 1);
        in_order[number as usize] = index as u32;
    }
    let (mut is_first, mut run_ends) = (vec![false; stacks.len()], vec![0; row_count]);
    for (index, number) in in_order.into_iter().map(|it| it as usize).zip(0..) {
        let Some(run_end) = row_of(&stacks[index]).map(|row| &mut run_ends[row]) else { continue };
        if number >= *run_end {
            (is_first[index], *run_end) = (true, number + sizes[index]);
        }
    }
    is_first
}
