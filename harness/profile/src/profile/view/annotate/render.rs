//! An annotation for the terminal, and as a web page.

use anstyle::{AnsiColor, Style};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, escape_formatter};

use super::{Annotation, Line, Region, Share};
use crate::profile::view::table::{BOLD, Table};
use crate::text::{counted, grouped, printable};

/// The share, in percent, from which an instruction stands out.
const HOT_PERCENT: f64 = 2.0;

impl Annotation {
    /// For a terminal.
    pub fn text(&self) -> String {
        let mut text = format!("{}: {}\n", printable(&self.event), counted(self.samples, "sample"));
        for (region, number) in self.regions.iter().zip(1..) {
            text += &region.text(number);
        }
        for (heading, shares) in [("hottest functions", &self.functions), ("tier", &self.tiers)] {
            let mut table = Table::new(vec!["share".into(), "samples".into()], heading);
            for Share { name, samples, share, .. } in shares {
                table.push(vec![format!("{share:.1}%"), grouped(*samples)], name);
            }
            text += &format!("\n{}", table.render());
        }
        text
    }

    /// One page, with no script and nothing to fetch.
    pub fn html(&self) -> String {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_formatter(|out, state, value| match value.as_str() {
            Some(text) if !value.is_safe() => {
                escape_formatter(out, state, &Value::from(printable(text)))
            }
            _ => escape_formatter(out, state, value),
        });
        templates.add_filter("percent", |share: f64| format!("{share:.2}%"));
        templates.add_filter("grouped", grouped);
        templates.add_global("hot_percent", HOT_PERCENT);
        let page = templates.render_named_str("page.html", include_str!("page.html"), Serde(self));
        page.expect("the template fits the annotation")
    }
}

impl Region {
    fn text(&self, number: usize) -> String {
        let Share { name, samples, share, .. } = &self.function;
        let (name, facts) = (printable(name), printable(&self.facts.join(", ")));
        let samples = counted(*samples, "sample");
        let mut text =
            format!("\n{BOLD}Region {number}: {share:.1}% in {name}{BOLD:#}\n{samples}, {facts}\n");
        let width = self.lines.iter().map(|line| line.place.len()).max().unwrap_or(0);
        for Line { kind, share, place, margin, text: line } in &self.lines {
            let (style, lead) = match (*kind, share) {
                ("code", Some(HOT_PERCENT..)) => (AnsiColor::Red.on_default().bold(), ""),
                ("code", _) => (Style::new(), ""),
                ("source", _) => (AnsiColor::Cyan.on_default(), "; "),
                ("bytecode", _) => (Style::new().dimmed(), ";   bytecode: "),
                _ => (Style::new().dimmed(), ";   ir: "),
            };
            let share = share.map(|share| format!("{share:.2}%")).unwrap_or_default();
            let figures = format!("{share:>7}  {place:>width$}");
            let rest = format!("{lead}{}", printable(line));
            text += &format!("{style}{figures}{style:#} {margin} {style}{rest}{style:#}\n");
        }
        text
    }
}
