//! Two profiles compared by source function. `docs/reference/record.md` gives the test.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;
use std::io;

use serde::Serialize;

use super::table::Table;
use super::{Report, ReportOptions, SCHEMA, percent};
use crate::formats::file::base_name;
use crate::profile::Profile;
use crate::profile::by_source::ANONYMOUS;
use crate::profile::tables::{Definition, Function, Kind};
use crate::text::{counted, grouped, printable};

/// The chance that any row of two like profiles is marked, if samples are independent.
const FALSE_ALARM_RATE: f64 = 0.01;
/// With fewer in both together, a row can show nothing, and does not count as a test.
const MIN_SAMPLES: u64 = 10;

/// What a [`Diff`] compares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// Each function's share of its recording. When one grows, the others shrink.
    #[default]
    Share,
    /// Each function's CPU time or count of events, for two runs of the same work.
    Amount,
}

/// How each function's own samples changed.
#[derive(Debug, Serialize)]
pub struct Diff {
    schema: u64,
    measure: Measure,
    before: Side,
    after: Side,
    /// The largest change first.
    rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
struct Side {
    event: String,
    samples: u64,
    #[serde(skip)]
    is_clock: bool,
    #[serde(skip)]
    weight: u64,
    /// Nanoseconds or events.
    #[serde(skip)]
    amount_per_weight: f64,
}

#[derive(Debug, Serialize)]
struct Row {
    name: String,
    /// Its name for people.
    #[serde(skip)]
    shown_name: String,
    /// Where it starts, in the later recording if that has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    jit: bool,
    before: Figures,
    after: Figures,
    /// In standard errors.
    z: f64,
    significant: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Figures {
    samples: u64,
    /// In percent.
    share: f64,
    amount: f64,
}

/// A function of one of the two profiles.
#[derive(Clone, Copy)]
struct Member<'a> {
    side: usize,
    function: &'a Function,
    figures: Figures,
}

impl Diff {
    /// The profiles should have been opened [by source](crate::ProfileOptions::is_by_source). It is an error if either has no samples, or their events count different things.
    pub fn new(before: &Profile, after: &Profile, measure: Measure) -> io::Result<Self> {
        let mut members_by_name = BTreeMap::new();
        let [before, after] = [(before, 0), (after, 1)]
            .map(|(profile, side)| tally(profile, side, &mut members_by_name));
        name_anonymous(&mut members_by_name);
        let bare = |side: &Side| {
            crate::resolve::run::EventTotals::without_modifiers(&side.event).to_owned()
        };
        if let Some(which) =
            [(&before, "first"), (&after, "second")].iter().find(|(it, _)| it.samples == 0)
        {
            return Err(io::Error::other(format!("the {} recording has no samples", which.1)));
        } else if !(before.is_clock && after.is_clock) && bare(&before) != bare(&after) {
            let message = format!(
                "cannot compare `{}` with `{}`; choose one with --event",
                before.event, after.event
            );
            return Err(io::Error::other(message));
        }

        let is_tested = |[a, b]: &[Figures; 2]| a.samples + b.samples >= MIN_SAMPLES;
        let groups = members_by_name.into_iter().flat_map(|(key, members)| {
            same_functions(members, 0).into_iter().map(move |it| (key.clone(), sums(&it), it))
        });
        let groups = Vec::from_iter(groups);
        let test_count = groups.iter().filter(|(_, figures, _)| is_tested(figures)).count();
        let rows = groups.into_iter().map(|((name, jit), figures, members)| {
            let last = members
                .iter()
                .max_by_key(|it| (it.side, it.figures.samples))
                .expect("no group is empty")
                .function;
            let shown_name =
                if *last.name == name { last.shown_name().into() } else { name.clone() };
            let (file, line) = last.source().map(|(file, line)| (file.into(), line)).unzip();
            let z = z_score(measure, figures, [&before, &after]);
            let chance = libm::erfc(z.abs() / SQRT_2);
            let significant =
                is_tested(&figures) && chance * (test_count as f64) < FALSE_ALARM_RATE;
            Row {
                name,
                shown_name,
                file,
                line,
                jit,
                before: figures[0],
                after: figures[1],
                z,
                significant,
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|a, b| b.change(measure).abs().total_cmp(&a.change(measure).abs()));
        Ok(Self { schema: SCHEMA, measure, before, after, rows })
    }

    /// For a terminal: the `max_rows` largest changes, and any others that exceed the noise.
    pub fn table(&self, max_rows: usize) -> String {
        let headings = ["before", "after", "change", ""].map(String::from);
        let mut table = Table::new(headings.into(), "function");
        let shown = self
            .rows
            .iter()
            .enumerate()
            .filter(|(index, row)| *index < max_rows || row.significant);
        let mut hidden_count = self.rows.len() as u64;
        for (_, row) in shown {
            let (scale, unit) = match self.measure {
                Measure::Share => (1.0, "%"),
                Measure::Amount if self.before.is_clock => (1e-6, " ms"),
                Measure::Amount => (1.0, ""),
            };
            let [before, after] = [row.before, row.after]
                .map(|it| format!("{:.1}{unit}", scale * it.value(self.measure)));
            let change = format!("{:+.1}{unit}", scale * row.change(self.measure));
            table.push(
                vec![before, after, change, if row.significant { "*" } else { "" }.into()],
                &row.shown_name,
            );
            hidden_count -= 1;
        }
        let [before, after] = [&self.before, &self.after]
            .map(|it| format!("{} of {}", counted(it.samples, "sample"), printable(&it.event)));
        let hidden = if hidden_count > 0 {
            format!("and {}\n", counted(hidden_count, "more row"))
        } else {
            String::new()
        };
        let marked = grouped(self.rows.iter().filter(|row| row.significant).count() as u64);
        format!(
            "before: {before}\nafter:  {after}\n\n{}{hidden}\n* exceeds sampling noise: {marked}\n",
            table.render()
        )
    }

    /// Writes every row. `docs/reference/record.md` has the keys.
    pub fn write_json(&self, mut out: impl io::Write) -> io::Result<()> {
        serde_json::to_writer(&mut out, self)?;
        out.write_all(b"\n")
    }
}

/// Engines differ in which functions get a name from where they stand. One that has a name in the
/// other profile alone, and the same first line, takes that.
fn name_anonymous(members_by_name: &mut BTreeMap<(String, bool), Vec<Member<'_>>>) {
    let mark = |member: &Member<'_>| match member.function.definition.as_deref()? {
        Definition::Source { mark, .. } => *mark,
        Definition::Entry(_) => None,
    };
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for (key, member) in
        members_by_name.iter().flat_map(|(key, all)| all.iter().map(move |it| (key, it)))
    {
        names.entry((member.side, mark(member))).or_default().push(key.clone());
    }
    let anonymous = (ANONYMOUS.to_owned(), true);
    for member in members_by_name.remove(&anonymous).unwrap_or_default() {
        let only = |side| names.get(&(side, Some(mark(&member)?))).filter(|it| it.len() == 1);
        let key = only(member.side).and(only(1 - member.side)).map_or(&anonymous, |it| &it[0]);
        members_by_name.entry(key.clone()).or_default().push(member);
    }
}

/// Splits functions of one name until each group has at most one of each profile: by the text of
/// their first lines, then by their files' names, then by their paths. Line numbers change with any edit.
fn same_functions(members: Vec<Member<'_>>, step: usize) -> Vec<Vec<Member<'_>>> {
    let key = |member: &Member<'_>| match (step, member.function.definition.as_deref()?) {
        (0, Definition::Source { mark, .. }) => mark.map(|it| it.to_le_bytes().into()),
        (1, Definition::Source { file, .. }) => Some(base_name(file.as_bytes()).to_vec()),
        (_, Definition::Source { file, .. }) => Some(file.as_bytes().to_vec()),
        (_, Definition::Entry(_)) => None,
    };
    let of_side = |side| members.iter().filter(move |it| it.side == side);
    if step > 2 || [0, 1].iter().all(|&side| of_side(side).count() <= 1) {
        return vec![members];
    }
    // One recording may have kept no source, and one runtime may name no files.
    let is_known =
        |&side: &usize| of_side(side).count() == 0 || of_side(side).any(|it| key(it).is_some());
    let (is_usable, mut groups) = ([0, 1].iter().all(is_known), BTreeMap::<_, Vec<_>>::new());
    members
        .iter()
        .for_each(|it| groups.entry(key(it).filter(|_| is_usable)).or_default().push(*it));
    groups.into_values().flat_map(|group| same_functions(group, step + 1)).collect()
}

fn sums(members: &[Member<'_>]) -> [Figures; 2] {
    let mut sums = [Figures::default(); 2];
    for Member { side, figures, .. } in members {
        sums[*side].samples += figures.samples;
        sums[*side].share += figures.share;
        sums[*side].amount += figures.amount;
    }
    sums
}

fn tally<'a>(
    profile: &'a Profile,
    side: usize,
    into: &mut BTreeMap<(String, bool), Vec<Member<'a>>>,
) -> Side {
    let (report, event) = (Report::new(profile, &ReportOptions::default()), profile.lead());
    let all = report.totals[0].all;
    let amount_per_weight =
        if event.is_clock { event.period as f64 / event.samples.max(1) as f64 } else { 1.0 };
    for row in &report.rows {
        let own = report.counts_of(row)[0].own;
        let Some(id) = row.subject.function().filter(|_| own.samples > 0) else { continue };
        let function = &profile.tables[id];
        // These go by addresses, which differ from run to run.
        let name = match function.kind {
            kind @ (Kind::Ambiguous | Kind::Unnamed) => format!("[{}]", kind.name()),
            _ => function.name.to_string(),
        };
        let (share, amount) =
            (percent(own.weight, all.weight), own.weight as f64 * amount_per_weight);
        let member =
            Member { side, function, figures: Figures { samples: own.samples, share, amount } };
        into.entry((name, function.kind.is_generated())).or_default().push(member);
    }
    Side {
        event: event.name.clone(),
        samples: all.samples,
        is_clock: event.is_clock,
        weight: all.weight,
        amount_per_weight,
    }
}

/// Were there no change, a function's samples would fall to the two sides at a known ratio. This
/// says how far from that they fell, less half a sample for their being whole.
fn z_score(measure: Measure, [before, after]: [Figures; 2], sides: [&Side; 2]) -> f64 {
    // What one sample stands for. Those of other events than clocks differ from function to function.
    let [before_step, after_step] =
        [(before, sides[0]), (after, sides[1])].map(|(figures, side)| {
            match (figures.samples, measure) {
                (0, Measure::Share) => percent(1, side.samples),
                (0, Measure::Amount) => {
                    side.amount_per_weight * side.weight as f64 / side.samples as f64
                }
                (samples, _) => figures.value(measure) / samples as f64,
            }
        });
    let (count, chance_of_after) =
        ((before.samples + after.samples) as f64, before_step / (before_step + after_step));
    let mut variance = count * chance_of_after * (1.0 - chance_of_after);
    if measure == Measure::Share {
        // The totals are given, so a function with nearly all the samples can hardly vary.
        variance *= 1.0 - count / (sides[0].samples + sides[1].samples) as f64;
    }
    let excess = after.samples as f64 - count * chance_of_after;
    let z = (excess.abs() - 0.5).max(0.0).copysign(excess) / variance.sqrt();
    if z.is_finite() { z } else { 0.0 }
}

impl Figures {
    fn value(self, measure: Measure) -> f64 {
        match measure {
            Measure::Share => self.share,
            Measure::Amount => self.amount,
        }
    }
}

impl Row {
    fn change(&self, measure: Measure) -> f64 {
        self.after.value(measure) - self.before.value(measure)
    }
}
