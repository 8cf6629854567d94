//! A report as a table, and as JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use serde::{Serialize, Serializer};

use super::{By, Counts, Report, Row, Subject, Totals};
use crate::formats::file::base_name;
use crate::profile::tables::{Definition, Function, Kind};
use crate::profile::view::table::Table;
use crate::profile::view::windows::Score;
use crate::profile::view::{SCHEMA, percent};
use crate::text::{counted, grouped, of_bytes, printable};

impl Report<'_> {
    /// For a terminal, with at most `max_rows` rows.
    pub fn table(&self, max_rows: usize) -> String {
        let (mut text, mut headings) = (String::new(), Vec::new());
        for (name, Totals { all, ambiguous }) in self.event_names().zip(&self.totals) {
            text += &format!("{}: {}", printable(name), counted(all.samples, "sample"));
            text += &if *ambiguous > 0 {
                format!(", {} ambiguous\n", grouped(*ambiguous))
            } else {
                "\n".into()
            };
            headings.push(if self.events.len() > 1 { name.into() } else { "self".into() });
            headings.extend(self.has_stacks.then(|| "total".into()));
            headings.push("samples".into());
        }
        if let Some(Score { right, wrong, unnamed, .. }) = self.score() {
            let [right, wrong, unnamed] = [right, wrong, unnamed].map(grouped);
            text += &format!("windows: {right} right, {wrong} wrong, {unnamed} unnamed\n");
        }
        let mut table = Table::new(
            headings,
            match self.by {
                _ if let Some(heading) = &self.heading => heading,
                By::Function => "function",
                By::Line => "function and line",
                By::Address => "address",
                By::Tier => "tier",
                By::Thread => "thread",
            },
        );
        for row in self.heaviest(max_rows) {
            let figures =
                self.counts_of(row).iter().zip(&self.totals).flat_map(|(counts, totals)| {
                    let share = |weight| format!("{:.1}%", percent(weight, totals.all.weight));
                    let total = self.has_stacks.then(|| share(counts.total.weight));
                    [Some(share(counts.own.weight)), total, Some(grouped(counts.own.samples))]
                });
            let function = self.function_of(row);
            let module = function.filter(|it| !it.name.starts_with('[')).and_then(|it| it.module);
            let module = module.map(|path| {
                format!(
                    "  [{}]",
                    of_bytes(base_name(&self.profile.tables[path])).trim_matches(['[', ']'])
                )
            });
            let module = module
                .or_else(|| function.filter(|it| it.is_region()).map(|_| "  (region)".into()));
            table.push(
                figures.flatten().collect(),
                &format!("{}{}", self.name(row, true), module.unwrap_or_default()),
            );
        }
        text += &format!("\n{}", table.render());
        if let more @ 1.. = self.rows.len().saturating_sub(max_rows) {
            text += &format!("and {}\n", counted(more as u64, "more row"));
        }
        text
    }

    /// Writes every row. `docs/reference/record.md` has the keys.
    pub fn write_json(&self, mut out: impl io::Write) -> io::Result<()> {
        let events = self.event_names().zip(&self.totals).map(|(name, totals)| JsonEvent {
            name,
            samples: totals.all.samples,
            weight: totals.all.weight,
            ambiguous: totals.ambiguous,
        });
        let json = Json {
            schema: SCHEMA,
            samples: self.totals[0].all.samples,
            ambiguous: self.totals[0].ambiguous,
            lost: self.profile.resolver.run.recording.lost,
            events: events.collect(),
            windows: self.score(),
            rows: JsonRows(self),
        };
        serde_json::to_writer(&mut out, &json)?;
        out.write_all(b"\n")
    }

    fn event_names(&self) -> impl Iterator<Item = &str> {
        self.events.iter().map(|&index| self.profile.events[index].name.as_str())
    }

    fn score(&self) -> Option<Score> {
        self.scored.as_ref().map(|it| it.score)
    }

    fn function_of(&self, row: &Row<'_>) -> Option<&Function> {
        row.subject.function().map(|id| &self.profile.tables[id])
    }

    fn name<'a>(&'a self, row: &'a Row<'_>, is_for_people: bool) -> Cow<'a, str> {
        let (tables, function) = (&self.profile.tables, self.function_of(row));
        let function =
            function.map(|it| if is_for_people { it.shown_name() } else { Cow::from(&*it.name) });
        let function = function.unwrap_or_default();
        match row.subject {
            Subject::Function(_) => function,
            Subject::Line(_, file, line) => {
                format!("{function}  {}:{line}", tables.text(file)).into()
            }
            Subject::Address(_, address, Some(offset)) => {
                format!("{address:#x}  {function}+{offset:#x}").into()
            }
            Subject::Address(_, address, None) => format!("{address:#x}  {function}").into(),
            Subject::Tier(ref tier) => tier.as_ref().into(),
            Subject::Thread((pid, tid), id) => {
                let name = &tables[id].name;
                format!("{name} {pid}/{tid}").trim_start().to_owned().into()
            }
        }
    }

    fn json_row<'a>(&'a self, row: &'a Row<'_>) -> JsonRow<'a> {
        let tables = &self.profile.tables;
        let (counts, function) = (self.counts_of(row), self.function_of(row));
        let events = self.event_names().zip(counts.iter().map(JsonCounts::from));
        let mut json = JsonRow {
            name: self.name(row, false),
            jit: row.is_generated,
            counts: (&counts[0]).into(),
            kind: function.map(|it| it.kind.name()),
            function: function.filter(|_| self.by != By::Function).map(|it| &*it.name),
            module: function.and_then(|it| it.module).map(|it| tables.text(it)),
            candidates: (function.filter(|it| it.kind == Kind::Ambiguous))
                .map(|it| it.candidates.iter().map(|&name| tables.text(name)).collect()),
            events: (self.events.len() > 1).then(|| events.collect()),
            region: function.is_some_and(Function::is_region),
            place: None,
        };
        json.place = match row.subject {
            Subject::Line(_, file, line) => Some(JsonPlace::Line { file: tables.text(file), line }),
            Subject::Address(_, address, offset) => {
                Some(JsonPlace::Address { address: format!("{address:#x}"), offset })
            }
            Subject::Thread((pid, tid), _) => Some(JsonPlace::Thread { pid, tid }),
            Subject::Function(id) => tables[id].definition.as_deref().map(|it| match it {
                Definition::Entry(address) => JsonPlace::Entry { entry: format!("{address:#x}") },
                Definition::Source { file, line, .. } => {
                    JsonPlace::Line { file: (**file).into(), line: *line }
                }
            }),
            Subject::Tier(_) => None,
        };
        json
    }
}

#[derive(Serialize)]
struct Json<'a> {
    schema: u64,
    samples: u64,
    ambiguous: u64,
    lost: u64,
    events: Vec<JsonEvent<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    windows: Option<Score>,
    rows: JsonRows<'a>,
}

#[derive(Serialize)]
struct JsonEvent<'a> {
    name: &'a str,
    samples: u64,
    weight: u64,
    ambiguous: u64,
}

/// There can be millions, so each is made as it is written.
struct JsonRows<'a>(&'a Report<'a>);

impl Serialize for JsonRows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_seq(self.0.heaviest(usize::MAX).into_iter().map(|row| self.0.json_row(row)))
    }
}

#[derive(Serialize)]
struct JsonRow<'a> {
    name: Cow<'a, str>,
    jit: bool,
    #[serde(flatten)]
    counts: JsonCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    candidates: Option<Vec<Cow<'a, str>>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    region: bool,
    #[serde(flatten)]
    place: Option<JsonPlace<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<BTreeMap<&'a str, JsonCounts>>,
}

#[derive(Serialize)]
struct JsonCounts {
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    self_weight: u64,
    total_weight: u64,
}

impl From<&Counts> for JsonCounts {
    fn from(Counts { own, total }: &Counts) -> Self {
        Self {
            own: own.samples,
            total: total.samples,
            self_weight: own.weight,
            total_weight: total.weight,
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum JsonPlace<'a> {
    Line {
        file: Cow<'a, str>,
        line: u32,
    },
    /// As text, since JSON's numbers cannot hold every address.
    Address {
        address: String,
        offset: Option<u32>,
    },
    Entry {
        entry: String,
    },
    Thread {
        pid: u32,
        tid: u32,
    },
}
