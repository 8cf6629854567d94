//! A [`Verification`] as text, JSON and JUnit.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use jitproof_profile::lint::Severity;
use jitproof_profile::{counted, demangled, grouped, printable};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;
use textwrap::core::display_width;

use super::findings::Problem;
use super::run::{RuleResult, Verification};
use crate::report::Status;
use crate::verdict::Verdict;

const SCHEMA: u64 = 1;
const WIDTH: usize = 100;

impl Verification {
    /// For a terminal. It has ANSI colours, and says the same without them.
    pub fn text(&self) -> String {
        let findings = self.findings.iter().rev().map(|it| {
            let colour = match it.severity {
                Severity::Error => AnsiColor::Red,
                Severity::Warning => AnsiColor::Yellow,
                Severity::Note => AnsiColor::Cyan,
            };
            it.text(colour.on_default().bold()) + "\n"
        });
        let results = self
            .results()
            .into_iter()
            .map(|(name, verdict, reason)| vec![name, verdict.in_words().into(), reason]);
        format!(
            "{}{}\n{}\n",
            String::from_iter(findings),
            columns(&Vec::from_iter(results), ""),
            self.totals()
        )
    }

    /// For programs.
    pub fn json(&self) -> String {
        let report = json!({
            "schema": SCHEMA,
            "probes": self.probes,
            "probes_in_generated_code": self.met.len(),
            "command_exit_code": self.exit_status.and_then(|it| it.code()),
            "rules": self.rules,
            "findings": self.findings,
            "cells": self.cells,
        });
        format!("{report:#}\n")
    }

    /// A case for each rule, for `lint` and for each consumer. What was not checked is skipped.
    pub fn junit(&self) -> String {
        let mut suite = TestSuite::new(printable(&self.name));
        for (name, verdict, reason) in self.results() {
            let own = self
                .findings
                .iter()
                .filter(|it| it.rule == name || name == "lint" && it.percent.is_none());
            let details = String::from_iter(own.map(|it| it.text(Style::new())));
            let mut status = match verdict {
                Verdict::Pass => TestCaseStatus::success(),
                Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
                _ => TestCaseStatus::skipped(),
            };
            status.set_message(printable(&reason)).set_description(&details);
            let mut case = TestCase::new(printable(&name), status);
            case.set_classname("verify");
            if verdict == Verdict::Pass && !details.is_empty() {
                case.set_system_out(details);
            }
            suite.add_test_case(case);
        }
        if let Status::CannotRun(why) = self.status() {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(why);
            suite.add_test_case(TestCase::new("probes", status));
        }
        let mut junit = quick_junit::Report::new("jitproof");
        junit.add_test_suite(suite);
        junit.to_string().expect("writing to a string cannot fail")
    }

    /// (what was judged, the verdict, what that rests on)
    pub(super) fn results(&self) -> Vec<(String, Verdict, String)> {
        let rules = self.rules.iter().map(|RuleResult { rule, verdict, probes, reason }| {
            let errors = self
                .findings
                .iter()
                .filter(|it| it.rule == *rule && it.severity == Severity::Error);
            let grounds = match verdict {
                Verdict::Pass => counted(*probes, "probe"),
                Verdict::Fail => format!(
                    "{} of {}",
                    grouped(errors.map(|it| it.count).sum()),
                    counted(*probes, "probe")
                ),
                _ => reason.clone(),
            };
            ((*rule).into(), *verdict, grounds)
        });
        let (verdict, reason) = self.lint();
        let cells = self.cells.iter().map(|cell| {
            let grounds = match cell.verdict {
                Verdict::Pass => counted(cell.counts.unwrap_or_default().samples, "sample"),
                _ => cell.reason.clone(),
            };
            (
                format!("{} {}", cell.consumer, cell.version.as_deref().unwrap_or_default()),
                cell.verdict,
                grounds,
            )
        });
        rules.chain([("lint".into(), verdict, reason)]).chain(cells).collect()
    }

    /// The verdict on the files, and the rules that they break.
    pub(crate) fn lint(&self) -> (Verdict, String) {
        let errors = self
            .findings
            .iter()
            .filter(|it| it.percent.is_none() && it.severity == Severity::Error);
        match (self.files, Vec::from_iter(errors.map(|it| it.rule))) {
            (0, _) => (Verdict::Inconclusive, "no jitdump, perf map or journal was found".into()),
            (files, broken) if broken.is_empty() => (Verdict::Pass, counted(files as u64, "file")),
            (_, broken) => (Verdict::Fail, format!("errors under {}", broken.join(", "))),
        }
    }

    pub(super) fn totals(&self) -> String {
        let [errors, warnings, notes] =
            [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
                counted(
                    self.findings.iter().filter(|it| it.severity == severity).count() as u64,
                    severity.name(),
                )
            });
        format!(
            "{errors}, {warnings} and {notes}. {} of {} met generated code.",
            grouped(self.met.len() as u64),
            counted(self.probes, "probe")
        )
    }
}

impl Problem {
    pub(crate) fn text(&self, style: Style) -> String {
        let label = format!("{style}{}[{}]{style:#}: ", self.severity.name(), self.rule);
        let mut text = filled(&self.message, &label, "  ") + &columns(&self.evidence, "    ");
        if self.names.len() > 1 {
            text += &filled(&self.shown_names().join(", "), "  in: ", "      ");
        }
        text + &filled(self.fix, "  fix: ", "       ")
    }

    pub(super) fn shown_names(&self) -> Vec<String> {
        let shown = |name: &String| {
            jitproof_consumers::text::excerpt(
                &demangled(name.as_bytes()).unwrap_or_else(|| name.clone()),
            )
        };
        self.names.iter().map(shown).collect()
    }
}

fn filled(text: &str, first_indent: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), options.initial_indent(first_indent).subsequent_indent(indent))
        + "\n"
}

fn columns(rows: &[Vec<String>], indent: &str) -> String {
    let rows =
        Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(|it| printable(it)))));
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|it| display_width(it)).max().unwrap_or(0)
    };
    let mut text = String::new();
    for row in &rows {
        let padded = row.iter().enumerate().map(|(column, it)| {
            format!("{it}{}", " ".repeat(width(column) - display_width(it) + 3))
        });
        _ = writeln!(text, "{indent}{}", String::from_iter(padded).trim_end());
    }
    text
}
