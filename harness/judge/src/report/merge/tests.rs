use std::path::PathBuf;

use super::combine::merge;
use crate::Verdict::{Fail, Pass};
use crate::report::json;
use crate::{Cell, Counts, Format, Oracle, Report, Verdict};

const SCHEMA_1: &str = include_str!("../../../fixtures/report-1.json");

fn part(file: &str, host: &str, verdict: Verdict, samples: u64) -> (PathBuf, Report) {
    let counts = Some(Counts { samples, right: samples, ..Counts::default() });
    let cell = Cell { host: host.into(), counts, ..Cell::example("reuse", "builtin", verdict) };
    let oracle = Oracle { witnessed: samples, ..Oracle::default() };
    (file.into(), Report::new(vec![cell], oracle, vec!["it is slow".into()], &[]))
}

#[test]
fn schema_1_is_read_and_survives_being_written_again() {
    let report = json::parse(SCHEMA_1).unwrap();
    let labels: Vec<_> =
        report.cells.iter().map(|it| format!("{} {}", it.name(), it.label())).collect();
    assert_eq!(
        labels,
        [
            "static::builtin::stack::fp pass",
            "reuse::perf-map::function 25% right (expected)",
            "reuse::vtune::function skipped",
            "reuse::uprof-model::function::anonymous UNEXPECTED 0% right",
        ]
    );
    assert_eq!((report.oracle.witnessed, report.cells[2].counts), (2395, None));
    assert_eq!(report.cells[3].argument("--event"), Some("task-clock"));
    assert!(report.cells.iter().all(|cell| !cell.by_chance && cell.bug_report.is_none()));
    let again = json::parse(&report.render(Format::Json)).unwrap();
    assert_eq!((again.cells, again.notes), (report.cells, report.notes));
}

#[test]
fn unknown_keys_change_nothing() {
    let extended = SCHEMA_1.replace('{', "{\"new\": [null],");
    assert_eq!(json::parse(&extended).unwrap().cells, json::parse(SCHEMA_1).unwrap().cells);
}

#[test]
fn a_bad_report_is_refused_with_the_cause_and_the_place() {
    for (from, to, cause, line) in [
        ("\"schema\": 1,", "\"schema\": 2, \"cells\": 0,", "reads schema 1, not 2", ""),
        ("\"schema\": 1,", "", "missing field `schema`", "line 28"),
        ("\"skipped\"", "\"sleepy\"", "unknown variant `sleepy`", "line 18"),
        ("\"wrong\": 600", "\"wrong\": 60", "reuse::perf-map::function has counts that", "line 1"),
        ("\"wrong\": 600", "\"wrong\": null", "lacks one of its counts", "line 1"),
        ("\"wrong\": 600", "\"wrong\": -1", "expected u64", "line 13"),
        ("\"verdict\": \"fail\"", "\"verdict\": \"pass\"", "a pass with wrong samples", "line 1"),
        ("\"skipped\"", "\"skipped\", \"by_chance\": true", "is by chance, which", "line"),
        ("\"kind\": \"real\",", "", "missing field `kind`", "line 15"),
        ("]\n}", "", "it is not JSON: EOF", "line 28"),
    ] {
        let error = json::parse(&SCHEMA_1.replacen(from, to, 1)).unwrap_err();
        assert!(error.contains(cause) && error.contains(line), "{to}: {error}");
    }
    assert_eq!(json::parse("\n").unwrap_err(), "it is empty");
}

#[test]
fn each_host_keeps_its_own_verdict_and_its_own_notes() {
    let merged = merge(&[part("a", "one", Pass, 600), part("b", "two", Fail, 700)], &[]).unwrap();
    let verdicts: Vec<_> = merged.cells.iter().map(|cell| (&*cell.host, cell.verdict)).collect();
    assert_eq!(verdicts, [("one", Pass), ("two", Fail)]);
    assert_eq!((merged.oracle.witnessed, merged.status().exit_code()), (1300, 1));

    let again = merge(&[("ab".into(), merged), part("c", "three", Pass, 1)], &[]).unwrap();
    assert_eq!(again.notes, ["on one, it is slow", "on two, it is slow", "on three, it is slow"]);
}

#[test]
fn a_copy_counts_once_and_a_second_run_that_agrees_is_noted() {
    let copy = merge(&[part("a", "one", Pass, 600), part("b", "one", Pass, 600)], &[]).unwrap();
    assert_eq!((copy.cells.len(), copy.oracle.witnessed, copy.notes.len()), (1, 600, 1));
    let rerun = merge(&[part("a", "one", Pass, 600), part("b", "one", Pass, 700)], &[]).unwrap();
    assert_eq!((rerun.cells.len(), rerun.oracle.witnessed), (1, 1300));
    assert!(rerun.notes[1].starts_with("1 of the cells had the same verdict more than once"));
}

#[test]
fn runs_that_differ_in_verdict_expectation_or_fault_conflict() {
    let changes: [fn(&mut Cell); 5] = [
        |cell| cell.verdict = Pass,
        |cell| cell.expected = Fail,
        |cell| cell.excused = true,
        |cell| (cell.by_chance, cell.expected) = (true, Fail),
        |cell| cell.arguments = vec!["--fault".into(), "late-load".into()],
    ];
    for change in changes {
        let mut parts = [part("a.json", "one", Fail, 600), part("b.json", "one", Fail, 600)];
        change(&mut parts[1].1.cells[0]);
        let error = merge(&parts, &[]).unwrap_err().to_string();
        assert!(error.starts_with("b.json: reuse::builtin::function on one is "), "{error}");
        assert!(error.contains("and `fail` (expected `pass`) in a.json"), "{error}");
    }
}

#[test]
fn runs_that_chance_decides_do_not_conflict_and_keep_their_keys() {
    let parts = [Fail, Pass].map(|verdict| {
        let (file, mut report) = part("a.json", "one", verdict, 600);
        let cell = &mut report.cells[0];
        (cell.by_chance, cell.expected, cell.bug_report) = (true, verdict, Some("bugs/a".into()));
        (file, json::parse(&report.render(Format::Json)).unwrap())
    });
    let merged = merge(&parts, &[]).unwrap();
    let [cell] = &merged.cells[..] else { panic!("{merged:?}") };
    assert_eq!((&*cell.label(), cell.bug_report.as_deref()), ("by chance", Some("bugs/a")));
    assert_eq!(merged.status().exit_code(), 0);
}
