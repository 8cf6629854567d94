use super::*;
use crate::Counts;
use crate::Verdict::{Fail, Inconclusive, Pass, Skipped, Unsupported};
use crate::question::Question;

fn cell(scenario: &str, consumer: &str, verdict: Verdict, reason: &str) -> Cell {
    let mut cell = Cell::example(scenario, consumer, verdict);
    let (right, wrong) = match verdict {
        Pass => (1200, 0),
        Fail => (1199, 1),
        _ => (0, 0),
    };
    cell.counts = Some(Counts { samples: right + wrong, right, wrong, ..Counts::default() });
    cell.reason = reason.into();
    cell
}

fn report(cells: Vec<Cell>) -> Report {
    Report {
        cells,
        oracle: Oracle::default(),
        notes: Vec::new(),
        consumers_named: false,
        fault_planted: false,
    }
}

/// One cell of each standing.
fn varied() -> Report {
    let mistaken = "of 1,200 samples, 1 got a wrong name. For example, at time 12.000000345 and \
                    address 0x7f0000001010, `new_fn#2` was running and the consumer said `old#1`";
    let known =
        |cell| Cell { expected: Fail, expected_reason: "A map has no times.".into(), ..cell };
    let missing = |scenario| Cell {
        version: None,
        ..cell(scenario, "other", Skipped, "it is not installed; to fix it: install other")
    };
    let newer = |cell| Cell { version: Some("9.9".into()), ..cell };
    let mut report = report(vec![
        cell("static", "builtin", Pass, ""),
        known(cell("static", "perf-map", Pass, "")),
        newer(cell("static", "perf-jitdump", Verdict::Error, "perf inject timed out")),
        missing("static"),
        cell("reuse", "builtin", Fail, mistaken),
        known(cell("reuse", "perf-map", Fail, mistaken)),
        newer(Cell { excused: true, ..cell("reuse", "perf-jitdump", Fail, mistaken) }),
        missing("reuse"),
    ]);
    report.oracle = Oracle { witnessed: 5990, exempt: 10, disagreed: 0 };
    report.notes.push("the fault late-load is planted".into());
    report
}

fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

#[test]
fn each_format_shows_every_standing() {
    for format in Format::ALL {
        insta::assert_snapshot!(format.name(), plain(&varied().render(*format)));
    }
}

/// `verdicts` are for the levels in their order.
fn at_each_level(scenario: &str, consumer: &str, verdicts: [Verdict; 5]) -> Vec<Cell> {
    let cells = Question::ALL.into_iter().zip(verdicts).map(|(question, verdict)| {
        let reason = if verdict == Unsupported { "no inlining" } else { "one went wrong" };
        let (level, variant) = (question.level(), question.variant().into());
        Cell { level, variant, ..cell(scenario, consumer, verdict, reason) }
    });
    cells.collect()
}

#[test]
fn levels_share_an_entry_and_failures_with_one_cause_share_an_explanation() {
    let mut cells = [
        at_each_level("static", "builtin", [Pass; 5]),
        at_each_level("static", "perf-jitdump", [Pass, Pass, Unsupported, Pass, Fail]),
        at_each_level("reuse", "builtin", [Pass, Fail, Pass, Pass, Fail]),
        at_each_level("reuse", "perf-jitdump", [Fail, Fail, Unsupported, Fail, Fail]),
        at_each_level("move", "builtin", [Fail; 5]),
    ]
    .concat();
    for cell in cells.iter_mut().filter(|cell| cell.consumer != "builtin" && cell.verdict == Fail) {
        (cell.expected, cell.expected_reason) = (Fail, "It forgets nothing.".into());
    }
    let mut report = report(cells);
    insta::assert_snapshot!("levels", plain(&report.render(Format::Table)));
    report.fault_planted = true;
    assert_eq!(report.render(Format::Markdown).matches("**builtin on ").count(), 1);
}

#[test]
fn names_stay_text_in_every_format() {
    let name = "<b>|*a*\x1b[2J\n[x](y)";
    let report = report(vec![cell(name, "builtin", Fail, &format!("`{name}` and ``` ran"))]);
    for format in Format::ALL {
        let text = report.render(*format);
        assert!(!text.contains("\x1b[2J") && !text.contains("\n[x]"), "{format}: {text}");
    }
    assert!(!report.render(Format::Junit).contains("<b>"));
    let markdown = report.render(Format::Markdown);
    let escaped = r"&lt;b&gt;\|\*a\*\\u{1b}\[2J\\n\[x\](y)";
    assert_eq!(markdown.matches(escaped).count(), 3, "{markdown}");
    let json: serde_json::Value = serde_json::from_str(&report.render(Format::Json)).unwrap();
    assert_eq!(json["cells"][0]["scenario"], name);
}

#[test]
fn an_unexpected_verdict_of_any_kind_exits_1() {
    for verdict in [Fail, Inconclusive, Verdict::Error] {
        let cells = vec![cell("a", "builtin", Pass, ""), cell("b", "builtin", verdict, "")];
        assert_eq!(report(cells).status().exit_code(), 1, "{verdict}");
    }
}

#[test]
fn a_skip_exits_2_only_if_its_consumer_was_named_or_nothing_ran() {
    let (ran, skipped) = (cell("a", "builtin", Pass, ""), cell("a", "perf-map", Skipped, "absent"));
    let mut both = report(vec![ran, skipped.clone()]);
    assert_eq!(both.status(), Status::AsExpected);
    both.consumers_named = true;
    assert_eq!(both.status(), Status::CannotRun("perf-map cannot run here: absent".into()));
    both.cells.push(cell("a", "perf-map", Pass, ""));
    assert_eq!(both.status(), Status::AsExpected, "it lacks something for one level only");
    assert_eq!(report(vec![skipped]).status().exit_code(), 2);
    assert_eq!(report(vec![]).status().exit_code(), 2);
}
