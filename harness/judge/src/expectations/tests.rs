use jitproof_consumers::Question;

use super::Expectations;
use super::file::File;
use crate::cell::Cell;
use crate::subject::toy::{Conditions, Scenario, Toy};
use crate::verdict::Verdict::{self, Fail, Inconclusive, Pass};

fn subject(name: &str, fault_planted: bool) -> Toy {
    let conditions =
        Conditions { fault: "drop-move".parse().ok().filter(|_| fault_planted), deferred: false };
    Toy { scenario: Scenario::parse(name, "// A test.").unwrap(), conditions }
}

const FORMAT_1: &str = include_str!("../../fixtures/expectations-1.toml");

fn parse(consumer: &str, text: &str) -> Result<Expectations, String> {
    Expectations::parse(&[(consumer, text)], &["static", "reuse", "move"])
        .map_err(|error| error.to_string())
}

fn judged(scenario: &str, version: &str, verdict: Verdict, fault_planted: bool) -> Cell {
    let mut cell = Cell::example(scenario, "perf-map", verdict);
    cell.version = Some(version.into());
    parse("perf-map", FORMAT_1).unwrap().apply(&mut cell, &subject(scenario, fault_planted));
    cell
}

#[test]
fn a_listed_failure_is_expected_and_carries_its_reason() {
    let cell = judged("reuse", "6.1.195", Fail, false);
    assert!(!cell.is_unexpected() && !cell.excused);
    assert_eq!((cell.expected, &*cell.expected_reason), (Fail, "A map has no times."));
}

#[test]
fn an_unexpected_pass_and_an_unlisted_failure_are_both_findings() {
    assert!(judged("reuse", "6.1.195", Pass, false).is_unexpected());
    assert!(judged("static", "6.1.195", Fail, false).is_unexpected());
}

#[test]
fn an_entry_can_be_for_some_versions_only() {
    assert_eq!(judged("move", "6.12.3", Fail, false).expected, Fail);
    assert_eq!(judged("move", "6.1.3", Fail, false).expected, Pass);
}

#[test]
fn an_entry_is_for_its_levels_and_variants_only() {
    let expected = |question: Question| {
        let mut cell = Cell::example("reuse", "perf-map", Fail);
        (cell.level, cell.variant) = (question.level(), question.variant().into());
        parse("perf-map", FORMAT_1).unwrap().apply(&mut cell, &subject("reuse", false));
        cell.expected
    };
    assert_eq!(Question::ALL.map(expected), [Fail, Pass, Pass, Fail, Pass]);
}

#[test]
fn an_unlisted_version_is_excused_a_failure_and_nothing_else() {
    let cell = judged("reuse", "7.2", Fail, false);
    assert!(cell.excused && !cell.is_unexpected() && cell.expected == Pass);
    assert!(judged("reuse", "7.2", Fail, true).is_unexpected());
    assert!(judged("reuse", "7.2", Verdict::Error, false).is_unexpected());
    assert!(judged("reuse", "7.2", Inconclusive, false).is_unexpected());
}

#[test]
fn a_built_in_consumer_is_never_excused() {
    let mut cell = Cell::example("reuse", "builtin", Fail);
    parse("perf-map", FORMAT_1).unwrap().apply(&mut cell, &subject("reuse", false));
    assert!(cell.is_unexpected());
    assert!(parse("builtin", FORMAT_1).unwrap_err().contains("must pass"));
}

#[test]
fn versions_compare_as_numbers() {
    let expectations = parse("perf-map", FORMAT_1).unwrap();
    for listed in ["6.1", "6.1.195", "6.2.0-45-generic", "6.3.10", "6.12.g1a2b", "6.3-rc1"] {
        assert!(!expectations.is_unlisted("perf-map", listed), "{listed}");
    }
    for unlisted in ["6", "6.0.19", "6.4", "6.10", "6.120", "16.1", "", "unknown"] {
        assert!(expectations.is_unlisted("perf-map", unlisted), "{unlisted}");
    }
}

#[test]
fn a_malformed_file_is_refused_with_the_cause() {
    for (from, to, cause) in [
        ("format = 1", "format = 2\nnew = 1", "reads format 1, not 2"),
        ("[\"reuse\"]", "[\"resue\"]", "entry 1: there is no scenario \"resue\""),
        ("\"fail\"", "\"inconclusive\"", "expected one of `fail`, `error`, `chance`"),
        ("A map has no times.", " ", "the reason is empty"),
        ("6.1..=6.3", "6.3..=6.1", "is not a version range"),
        ("[\"reuse\"]", "[\"--program\"]", "can only be `unsupported`"),
        ("\"fail\"", "\"unsupported\"\nvariants = [\"image\"]", "leave out `variants`"),
        ("reason", "why", "unknown field `why`"),
    ] {
        let error = parse("perf-map", &FORMAT_1.replace(from, to)).unwrap_err();
        assert!(error.starts_with("perf-map.toml: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_cell_that_is_listed_as_unsupported_is_not_run_in_any_version() {
    let text = FORMAT_1.replace("\"fail\"", "\"unsupported\"");
    let expectations = parse("perf-map", &text).unwrap();
    let why = |name, version, question| {
        expectations.unsupported("perf-map", version, &subject(name, false), question)
    };
    assert_eq!(why("reuse", "7.2", Question::Function).unwrap(), "A map has no times.");
    assert_eq!(why("reuse", "6.1", Question::Line), None);
    assert_eq!(why("static", "6.1", Question::Function), None);
}

const LISTED: &str = r#"# A heading.
format = 1
versions = ["6.1"]

[[expect]]
scenarios = ["reuse", "move"]
levels = ["function"]
verdict = "fail"
reason = "A \"map\" has no times."
"#;

fn rewritten(text: &str, version: &str, verdicts: &[(&str, Verdict)]) -> Result<String, String> {
    let cell = |&(scenario, verdict): &(&str, Verdict)| Cell {
        version: Some(version.into()),
        ..Cell::example(scenario, "perf-map", verdict)
    };
    let cells: Vec<_> = verdicts.iter().map(cell).collect();
    let file = File::parse("perf-map", text, &["static", "reuse", "move"])?;
    file.rewritten(&cells.iter().collect::<Vec<_>>())
}

#[test]
fn a_run_that_was_as_expected_rewrites_nothing() {
    let verdicts = [("static", Pass), ("reuse", Fail), ("move", Inconclusive)];
    assert_eq!(rewritten(LISTED, "6.1.9", &verdicts).unwrap(), LISTED);
}

#[test]
fn a_new_version_is_listed_and_takes_the_known_reasons() {
    let text = rewritten(LISTED, "6.12.9", &[("reuse", Fail), ("move", Pass)]).unwrap();
    let expected = |scenario, version: &str| {
        let mut cell = Cell::example(scenario, "perf-map", Fail);
        cell.version = Some(version.into());
        parse("perf-map", &text).unwrap().apply(&mut cell, &subject(scenario, false));
        (cell.expected, cell.excused)
    };
    assert_eq!([expected("reuse", "6.12"), expected("move", "6.1")], [(Fail, false); 2]);
    assert_eq!(expected("move", "6.12"), (Pass, false));
}

#[test]
fn a_new_failure_is_refused_until_someone_gives_its_reason() {
    let text = rewritten(LISTED, "6.1", &[("static", Fail)]).unwrap();
    assert!(text.starts_with(LISTED), "{text}");
    assert!(parse("perf-map", &text).unwrap_err().contains("entry 2: the reason is empty"));
}

#[test]
fn a_file_that_would_lose_something_is_not_rewritten() {
    let commented = LISTED.replace("[[expect]]", "# Why.\n[[expect]]");
    assert!(rewritten(&commented, "6.1", &[]).unwrap_err().contains("line 5"));
    let trailing = LISTED.replace("times.\"", "times, see #1.\" # Why.");
    assert!(rewritten(&trailing, "6.1", &[]).unwrap_err().contains("line 9"));
    assert!(rewritten(&trailing.replace(" # Why.", ""), "6.1", &[]).is_ok());
    let narrowed = LISTED.replace("levels", "versions = [\"6.1.5\"]\nlevels");
    assert!(rewritten(&narrowed, "6.1", &[]).unwrap_err().contains("6.1.5"));
}

#[test]
fn chance_covers_a_pass_and_a_failure_and_is_not_rewritten_by_either() {
    let text = LISTED.replace("\"fail\"", "\"chance\"");
    for (verdict, is_chance) in [(Pass, true), (Fail, true), (Verdict::Error, false)] {
        let mut cell = Cell::example("reuse", "perf-map", verdict);
        parse("perf-map", &text).unwrap().apply(&mut cell, &subject("reuse", false));
        assert_eq!((cell.by_chance, cell.is_unexpected()), (is_chance, !is_chance));
        assert_eq!(rewritten(&text, "6.1", &[("reuse", verdict)]).unwrap() == text, is_chance);
    }
}
