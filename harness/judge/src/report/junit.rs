//! The report as JUnit XML: a suite for each consumer, and a case for each cell.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::matrix::Matrix;
use super::prose;
use crate::{Cell, Report, Verdict, printable};

pub(super) fn render(report: &Report) -> String {
    let mut junit = quick_junit::Report::new("jitproof");
    for column in Matrix::new(&report.cells).columns {
        let mut suite = TestSuite::new(&column.consumer);
        suite.add_property(("host", column.host.as_str()));
        suite.add_properties(column.version.as_deref().map(|version| ("version", version)));
        suite.add_properties(report.notes.iter().map(|note| ("note", note.as_str())));
        let cells = report.cells.iter().filter(|cell| cell.consumer == column.consumer);
        suite.add_test_cases(cells.map(test_case));
        junit.add_test_suite(suite);
    }
    junit.to_string().expect("writing to a string cannot fail")
}

/// A case fails just when the cell is unexpected. An excused failure is no pass, so it is skipped.
fn test_case(cell: &Cell) -> TestCase {
    let mut status = match cell.verdict {
        Verdict::Pass | Verdict::Fail if cell.is_unexpected() => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        _ if cell.is_unexpected() => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ if cell.excused || !cell.ran() => TestCaseStatus::skipped(),
        _ => TestCaseStatus::success(),
    };
    let explanation = printable(&cell.explanation());
    status.set_message(&explanation).set_type(cell.verdict.to_string());
    let mut case = TestCase::new(printable(&cell.name()), status);
    case.set_classname(&cell.consumer);
    if prose::is_expected_failure(cell) {
        case.set_system_out(format!("{}: {explanation}", cell.label()));
    }
    case
}
