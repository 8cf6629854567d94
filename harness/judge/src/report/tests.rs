use jitproof_consumers::Question;

use super::{Format, Report, Status};
use crate::Verdict::{Fail, Inconclusive, Pass, Skipped, Unsupported};
use crate::{Cell, Counts, Oracle, Verdict};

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
    Report::new(cells, Oracle::default(), Vec::new(), &[])
}

fn by_chance(cell: Cell) -> Cell {
    let expected_reason = "Two threads race.".into();
    Cell { by_chance: true, expected: cell.verdict, expected_reason, ..cell }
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
        by_chance(cell("move", "perf-map", Pass, "")),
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
    for cell in &mut report.cells {
        cell.arguments = vec!["--fault".into(), "late-load".into()];
    }
    assert_eq!(report.render(Format::Markdown).matches("**builtin on ").count(), 1);
}

#[test]
fn an_entry_says_in_words_which_levels_went_wrong_and_how_far() {
    type Change = fn(&mut [Cell]);
    fn right(cell: &mut Cell, right: u64) {
        cell.counts = Some(Counts { samples: 100, right, wrong: 100 - right, ..Counts::default() });
    }
    let cases: [([Verdict; 5], Change, &str); 11] = [
        ([Fail; 5], |_| (), "99% right"),
        ([Fail; 5], |cells| right(&mut cells[4], 25), "25-99% right"),
        ([Fail; 5], |cells| right(&mut cells[0], 100), "fail"),
        ([Fail; 5], |cells| cells[0].counts = None, "fail"),
        ([Pass, Fail, Unsupported, Fail, Fail], |_| (), "lines, stacks: 99% right"),
        ([Pass, Pass, Pass, Pass, Fail], |_| (), "DWARF stacks: 99% right"),
        ([Pass, Pass, Pass, Unsupported, Fail], |_| (), "DWARF stacks: 99% right"),
        ([Fail, Skipped, Unsupported, Skipped, Skipped], |_| (), "names: 99% right"),
        ([Pass, Skipped, Pass, Pass, Pass], |_| (), "pass (lines skipped)"),
        ([Pass; 5], |cells| cells[2].expected = Fail, "UNEXPECTED inlining: pass"),
        (
            [Pass, Pass, Pass, Pass, Fail],
            |cells| cells[3..].iter_mut().for_each(|cell| cell.by_chance = true),
            "stacks: by chance",
        ),
    ];
    for (verdicts, change, label) in cases {
        let mut cells = at_each_level("reuse", "perf-map", verdicts);
        cells.iter_mut().for_each(|cell| cell.expected = cell.verdict);
        change(&mut cells);
        let markdown = report(cells).render(Format::Markdown).replace("**", "");
        assert!(markdown.contains(&format!("| reuse | {label} |")), "{label}: {markdown}");
    }
}

#[test]
fn a_cell_that_chance_decides_looks_the_same_whichever_way_it_went() {
    for verdict in [Pass, Fail] {
        let chance = by_chance(cell("b", "perf-map", verdict, "one went wrong"));
        let report = report(vec![cell("a", "perf-map", Pass, ""), chance]);
        let markdown = report.render(Format::Markdown);
        for part in [
            "| perf-map 6.1.195 | 1/2 | 1/2 | 1 |",
            "| b | by chance |",
            "### Decided by chance",
            "Cells: 1 passed, 1 by chance, 0 unexpected.",
        ] {
            assert!(markdown.contains(part), "{part}: {markdown}");
        }
        assert!(!markdown.contains("Expected failures"), "{markdown}");
        assert!(report.render(Format::Junit).contains("<skipped message=\"by chance: "));
    }
}

#[test]
fn failures_of_an_unlisted_version_come_first_though_the_exit_status_is_0() {
    let report = report(vec![Cell { excused: true, ..cell("a", "perf-map", Fail, "") }]);
    assert_eq!(report.status(), Status::AsExpected);
    assert!(plain(&report.table(80)).starts_with("perf-map 6.1.195 fails 1 of 1 judged, on a."));
    assert!(report.render(Format::Markdown).starts_with("**perf-map 6.1.195** fails 1 of 1"));
    assert!(report.render(Format::Junit).contains("<failure message="));
    let page = report.html();
    assert!(page[..page.find("<main>").unwrap()].contains("This version is not listed"));
}

#[test]
fn only_a_real_tools_failure_has_or_offers_a_report_for_its_maintainers() {
    let page = |cell| report(vec![cell]).html();
    let failure = cell("a", "perf-map", Fail, "");
    assert!(page(failure.clone()).contains("Add <code>--out DIR</code>"));
    let kept = page(Cell { bug_report: Some("kept".into()), ..failure.clone() });
    assert!(kept.contains("maintainers is in <code>kept</code>") && !kept.contains("--out DIR"));
    let model = Cell { kind: jitproof_consumers::Kind::Model, ..failure };
    for other in [model, cell("a", "builtin", Fail, ""), cell("a", "perf-map", Pass, "")] {
        assert!(!page(other).contains("maintainers"));
    }
}

#[test]
fn a_link_names_the_version_and_host_only_where_it_must() {
    let page = |report: Report| report.html().replace("&#x2f;", "/");
    assert!(page(wide()).contains("href=\"#reuse/perf-jitdump@6.12/west\""));
    let odd = report(vec![cell("a/é", "b c", Pass, "")]);
    assert!(page(odd).contains("href=\"#a%2F%C3%A9/b%20c\""));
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

#[test]
fn a_disagreement_of_the_witness_exits_1_even_where_an_error_was_expected() {
    let expected = Cell { expected: Verdict::Error, ..cell("a", "perf-map", Verdict::Error, "") };
    let mut report = report(vec![expected]);
    assert_eq!(report.status(), Status::AsExpected);
    report.oracle.disagreed = 1;
    assert_eq!(report.status(), Status::Finding);
}

const ASSUMPTION: &str = "It is assumed to read a module again.";

/// Two hosts, two versions of one tool, a model with variants, and each method.
fn wide() -> Report {
    let mut cells = Vec::new();
    for host in ["east", "west"] {
        let mut row = Vec::new();
        for (variant, verdict, reason) in
            [("anonymous", Fail, "none was named. "), ("image", Pass, "")]
        {
            let reason = format!("{reason}{}", ASSUMPTION.trim_end_matches('.'));
            row.push(Cell {
                kind: jitproof_consumers::Kind::Model,
                variant: variant.into(),
                assumes: ASSUMPTION.into(),
                ..cell("reuse", "some-model", verdict, &reason)
            });
        }
        for (version, line) in [("6.12", Pass), ("6.3", Skipped)] {
            let levels =
                at_each_level("reuse", "perf-jitdump", [Pass, line, Unsupported, Pass, Pass]);
            row.extend(
                levels.into_iter().map(|cell| Cell { version: Some(version.into()), ..cell }),
            );
        }
        let totals = cell("reuse", "totals", Fail, "the shares are off");
        row.push(Cell { method: crate::Method::Shares, counts: None, ..totals });
        row.push(Cell { method: crate::Method::Probes, ..cell("reuse", "debugger", Pass, "") });
        cells.extend(row.into_iter().map(|cell| Cell { host: host.into(), ..cell }));
    }
    report(cells)
}

#[test]
fn hosts_and_versions_get_columns_which_wrap_at_the_terminals_width() {
    insta::assert_snapshot!("wide", plain(&wide().table(80)));
    for width in [40, 60, 80, 120] {
        let table = plain(&wide().table(width));
        let is_command = |line: &str| line.starts_with("  jitproof check ");
        assert!(table.lines().all(|line| line.len() <= width || is_command(line)), "{table}");
        let rows = table.lines().filter(|line| line.starts_with("reuse "));
        let entries = rows.flat_map(|row| row.split("  ").filter(|it| !it.is_empty()).skip(1));
        assert_eq!(entries.count(), 10, "{table}");
    }
    assert_eq!(plain(&wide().table(0)).matches("scenario  ").count(), 10);
}

#[test]
fn every_format_marks_a_model_and_states_its_assumption_once() {
    let mut report = wide();
    report.cells.retain(|cell| cell.host == "east");
    for (text, mark) in [
        (plain(&report.table(80)), "(model)"),
        (report.render(Format::Markdown), "some-model 6.1.195 *(model)*"),
        (report.render(Format::Junit), "<testsuite name=\"some-model (model)\""),
        (report.html(), "Models, not the real tools"),
    ] {
        assert!(text.contains(mark) && !text.contains("[east]"), "{text}");
        assert_eq!(text.matches("assumed to read").count(), 1, "{text}");
    }
}

#[test]
fn an_explanation_keeps_what_surrounds_the_assumption() {
    let reason = format!("one was wrong. {ASSUMPTION} Records were lost");
    let model = Cell { assumes: ASSUMPTION.into(), ..cell("a", "b", Fail, &reason) };
    assert_eq!(model.explanation(), "one was wrong. Records were lost.");
}

#[test]
fn junit_has_a_suite_for_each_host_and_version() {
    let junit = wide().render(Format::Junit);
    assert_eq!(junit.matches("<testsuite ").count(), 10);
    assert_eq!(junit.matches("classname=\"perf-jitdump 6.12 [west]\"").count(), 5);
    assert!(junit.contains("<testsuites name=\"jitproof\" tests=\"28\""), "{junit}");
}

#[test]
fn markup_in_any_text_stays_text() {
    use jitproof_consumers::Frame;

    use crate::score::Evidence;

    let text = || "</script><x y=\"'>&z;]]>\x1b\u{202e}".to_owned();
    let mut evidence = Evidence::example(
        Question::Function,
        &[Some(Frame { name: Some(text().into()), ..Frame::default() })],
    );
    let picture = std::sync::Arc::get_mut(&mut evidence.picture).unwrap();
    (picture.blocks[0].name, picture.phases) = (text(), vec![(0, text())]);
    let hostile = Cell {
        host: text(),
        version: Some(text()),
        variant: text(),
        expected: Fail,
        expected_reason: text(),
        assumes: text(),
        arguments: vec![text()],
        bug_report: Some(text()),
        evidence: Some(evidence),
        ..cell(&text(), &text(), Fail, &format!("`{}` ran", text()))
    };
    let beside = Cell { variant: String::new(), verdict: Pass, expected: Pass, ..hostile.clone() };
    let unlisted = Cell { consumer: "c".into(), excused: true, expected: Pass, ..hostile.clone() };
    let mut report = report(vec![hostile, beside, unlisted, cell("a", "b", Skipped, &text())]);
    report.notes.push(text());
    for shown in [report.html(), report.render(Format::Junit), report.render(Format::Markdown)] {
        for raw in ["</script><", "<x", "&z;", "]]>", "\x1b", "\u{202e}"] {
            assert!(!shown.contains(raw), "{raw:?} is in:\n{shown}");
        }
        assert!(shown.contains("script&gt;&lt;x"), "{shown}");
    }
}

#[test]
fn cells_of_one_recording_share_its_drawing_and_shares_have_none() {
    use jitproof_consumers::Frame;

    use crate::score::Evidence;

    let evidence = Some(Evidence::example(Question::Function, &[Some(Frame::default())]));
    let mut report = wide();
    report.cells.iter_mut().filter(|cell| cell.ran()).for_each(|it| it.evidence = evidence.clone());
    let page = report.html();
    let count = |part| page.matches(part).count();
    assert_eq!([count("<g id=\"c"), count("<symbol id=\"m"), count("class=\"plot\"")], [1, 1, 20]);
    assert_eq!(count("The stops by address"), 2);
}
