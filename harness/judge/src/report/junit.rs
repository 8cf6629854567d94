//! The report as JUnit XML: a suite for each column, and a case for each cell.

use jitproof_consumers::text::printable;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::columns::{Column, Columns};
use super::label::Style;
use super::prose;
use super::results::Report;
use crate::aspect::ASPECTS;
use crate::{Cell, Verdict};

pub(super) fn render(report: &Report) -> String {
    let mut junit = quick_junit::Report::new("jitproof");
    for Column { cells, title, .. } in Columns::new(&report.cells).all {
        let (head, title) = (cells[0], printable(&title));
        let mut properties = vec![("host", &head.host)];
        properties.extend(head.version.iter().map(|version| ("version", version)));
        properties.extend((!head.assumes.is_empty()).then_some(("assumes", &head.assumes)));
        properties.extend(report.notes.iter().map(|note| ("note", note)));
        let mut suite = TestSuite::new(&title);
        for (name, value) in properties {
            suite.add_property((name, &*printable(value)));
        }
        suite.add_test_cases(cells.iter().map(|cell| test_case(cell, &title)));
        junit.add_test_suite(suite);
    }
    for row in report.runtimes.chunks(ASPECTS.len()) {
        let mut suite = TestSuite::new(printable(&row[0].runtime));
        suite.add_test_cases(row.iter().map(|it| {
            let mut status = status(it.style(), it.verdict);
            status.set_message(printable(&it.explanation()));
            TestCase::new(printable(&format!("{}::{}", it.runtime, it.aspect)), status)
        }));
        junit.add_test_suite(suite);
    }
    junit.to_string().expect("writing to a string cannot fail")
}

/// A cell that chance decides is no pass, so it is skipped.
fn status(style: Style, verdict: Verdict) -> TestCaseStatus {
    match (style, verdict) {
        (Style::Unexpected | Style::Unlisted, Verdict::Pass | Verdict::Fail) => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        (Style::Unexpected | Style::Unlisted, _) => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
        (Style::Pass | Style::Known, _) => TestCaseStatus::success(),
        _ => TestCaseStatus::skipped(),
    }
}

fn test_case(cell: &Cell, suite: &str) -> TestCase {
    let mut status = status(Style::of(cell), cell.verdict);
    let label = if cell.ran() { cell.label() + ": " } else { String::new() };
    let explanation = cell.explanation();
    // The label has named the verdict already.
    let rest = explanation.strip_prefix(&format!("{}: ", cell.verdict));
    let message = printable(&(label + rest.unwrap_or(&explanation)));
    let kind = if cell.by_chance { cell.label() } else { cell.verdict.to_string() };
    status.set_message(&message).set_type(kind);
    let mut case = TestCase::new(printable(&cell.name()), status);
    case.set_classname(suite);
    if prose::is_expected_failure(cell) {
        case.set_system_out(message);
    }
    case
}
