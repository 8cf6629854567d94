//! The scores, links, filter and arrow keys of a matrix of the real one's size.

use std::fs;
use std::process::Command;

use jitproof_testkit::{Need, Suite, tests};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::browser::Browser;

const ROWS: usize = 35;
const COLUMNS: usize = 19;

pub(crate) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Need::Chromium];
        what_is_unexpected_or_unlisted_and_the_scores_are_on_the_first_screen,
        an_entrys_link_survives_reload_and_back,
        the_filter_chooses_by_consumer_level_and_verdict,
        arrow_keys_move_between_the_entries_that_are_shown,
        the_focused_entry_is_never_under_a_heading,
    );
}

fn cell(row: usize, column: usize, level: &str) -> Value {
    let mut cell = json!({
        "host": "here", "scenario": format!("case-{row:02}"), "consumer": format!("tool-{column:02}"),
        "version": "1.0", "kind": "real", "level": level, "variant": "", "method": "samples",
        "verdict": "pass", "expected": "pass", "reason": "",
        "samples": 100, "right": 100, "wrong": 0, "unnamed": 0, "dropped": 0, "excluded": 0,
    });
    let changes = match (row, column, level) {
        (1 | 5, 2, "line") => {
            json!({"verdict": "fail", "expected": "fail", "bug_report": "bugs/a"})
        }
        (3, 4, _) => json!({"verdict": "fail", "excused": true}),
        (5, 6, "function") => json!({"verdict": "fail"}),
        (7, 8, _) => json!({"by_chance": true}),
        (9, 10, _) => json!({"verdict": "unsupported"}),
        _ => json!({}),
    };
    changes.as_object().unwrap().iter().for_each(|(key, value)| cell[key] = value.clone());
    if cell["verdict"] == "fail" {
        (cell["right"], cell["wrong"]) = (25.into(), 75.into());
    }
    cell
}

fn open() -> (Browser, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let places = (0..ROWS).flat_map(|row| (0..COLUMNS).map(move |column| (row, column)));
    let cells =
        places.flat_map(|(row, column)| ["function", "line"].map(|it| cell(row, column, it)));
    let oracle = json!({"witnessed": 0, "exempt": 0, "disagreed": 0});
    let report = json!({"schema": 1, "oracle": oracle, "cells": Vec::from_iter(cells)});
    fs::write(dir.path().join("a.json"), report.to_string()).unwrap();
    let mut merge = Command::new(env!("CARGO_BIN_EXE_jitproof"));
    merge.args(["merge", "a.json", "--html", "page.html"]).current_dir(&dir);
    let output = merge.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    (Browser::open(&dir.path().join("page.html")), dir)
}

fn entry(row: usize, column: usize) -> String {
    format!(".matrix tbody tr:nth-child({}) td:nth-child({}) button", row + 1, column + 2)
}

fn has_focus(browser: &mut Browser, row: usize, column: usize) -> bool {
    browser.count(&format!("{}:focus", entry(row, column))) == 1
}

fn what_is_unexpected_or_unlisted_and_the_scores_are_on_the_first_screen() {
    let (mut browser, _dir) = open();
    let parts = [".top .unexpected", ".top .unlisted", ".scores tbody tr:last-child", ".matrix"];
    let tops = parts.map(|it| browser.edges(it)[1]);
    assert!(tops.is_sorted() && tops[2] < 780.0, "{tops:?}");
    let text = browser.text();
    for part in [
        "1 cell is UNEXPECTED",
        "fails 2 of 70 judged, on case-03. This version is not listed",
        "68/70",
        "\nlines: 25% right\n",
        "\nUNEXPECTED names: 25% right\n",
    ] {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

fn an_entrys_link_survives_reload_and_back() {
    const LINK: &str = "case-05/tool-02";
    let is_open = |browser: &mut Browser| {
        browser.fragment() == LINK && browser.count(&format!(":modal [href='#{LINK}']")) == 1
    };
    let is_closed = |it: &mut Browser| it.fragment().is_empty() && it.count(":modal") == 0;
    let (mut browser, _dir) = open();
    browser.click(&entry(5, 2));
    browser.wait_until(is_open);
    browser.go(-1);
    browser.wait_until(is_closed);
    browser.go(1);
    browser.wait_until(is_open);

    browser.reload();
    browser.wait_until(is_open);
    assert!(browser.text().contains("bugs/a"), "{}", browser.text());
    browser.press("Escape");
    browser.wait_until(is_closed);
    assert!(has_focus(&mut browser, 5, 2) && browser.is_uncovered(&entry(5, 2)));
    browser.go(-1);
    browser.wait_until(is_open);
}

fn the_filter_chooses_by_consumer_level_and_verdict() {
    let (mut browser, _dir) = open();
    for (choices, entries, rows, columns) in [
        (["column:tool-02", "all", "all"], ROWS, ROWS, 1),
        (["all", "all", "fail"], 4, 3, 3),
        (["all", "all", "unexpected"], 1, 1, 1),
        (["all", "all", "chance"], 1, 1, 1),
        (["all", "all", "not-run"], 1, 1, 1),
        (["all", "function", "fail"], 2, 2, 2),
        (["column:tool-02", "function", "fail"], 0, 0, 0),
        (["column:tool-08", "all", "pass"], ROWS - 1, ROWS - 1, 1),
        (["column:tool-02", "line", "fail"], 2, 2, 1),
    ] {
        for (select, value) in ["#consumer", "#level", "#verdict"].into_iter().zip(choices) {
            browser.choose(select, value);
        }
        let shown = [".matrix button", ".matrix tbody tr", ".consumers th + th"]
            .map(|it| browser.count(&format!("{it}:not([hidden])")));
        assert_eq!(shown, [entries, rows, columns], "{choices:?}");
    }
    let text = browser.text();
    assert!(text.contains("Entries shown: 2 of 665"), "{text}");
    assert_eq!(text.lines().filter(|it| *it == "25% right").count(), 2, "that level's own label");
}

fn arrow_keys_move_between_the_entries_that_are_shown() {
    let (mut browser, _dir) = open();
    let walk = |browser: &mut Browser, steps: &[(&str, usize, usize)]| {
        browser.focus("#verdict");
        for &(key, row, column) in steps {
            browser.press(key);
            assert!(has_focus(browser, row, column), "{key} should lead to {row}, {column}");
        }
    };
    walk(&mut browser, &[("Tab", 0, 0), ("ArrowLeft", 0, 0), ("ArrowUp", 0, 0)]);
    walk(&mut browser, &[("Tab", 0, 0), ("ArrowRight", 0, 1), ("ArrowDown", 1, 1)]);
    walk(&mut browser, &[("Tab", 1, 1), ("End", 1, 18), ("ArrowLeft", 1, 17), ("Home", 1, 0)]);
    browser.choose("#verdict", "fail");
    walk(
        &mut browser,
        &[("Tab", 1, 2), ("ArrowDown", 5, 2), ("ArrowRight", 5, 6), ("ArrowUp", 3, 4)],
    );
}

fn the_focused_entry_is_never_under_a_heading() {
    let (mut browser, _dir) = open();
    // In the widest window the page scrolls, and in the others the matrix does.
    for (width, height) in [(2800, 400), (900, 400), (320, 500)] {
        browser.resize(width, height);
        browser.focus(&entry(ROWS - 1, COLUMNS - 1));
        for (key, steps) in [("ArrowUp", ROWS), ("ArrowLeft", COLUMNS), ("ArrowDown", ROWS)] {
            for step in 1..steps {
                browser.press(key);
                assert!(browser.is_uncovered(":focus"), "{width} wide, after {key} {step} times");
            }
        }
        assert!(has_focus(&mut browser, ROWS - 1, 0));
    }
}
