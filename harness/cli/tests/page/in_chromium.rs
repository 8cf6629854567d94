use std::fs;
use std::process::Command;

use jitproof_testkit::{Need, Suite, tests};
use serde_json::json;
use tempfile::TempDir;

use crate::browser::Browser;

const HOST: &str = "</script></style><img src=x>\"'&amp;";
const FAILURE: &str = "button.unexpected";

pub(crate) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Need::Chromium];
        an_entry_opens_its_evidence_and_nothing_is_fetched,
        the_keyboard_is_enough_with_or_without_commands,
        it_fits_a_narrow_screen_and_is_legible_in_light_and_dark,
    );
}

/// A real check, in which `static` passes and `move` fails.
fn open(edit: fn(String) -> String) -> (Browser, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let page = dir.path().join("page.html");
    let args = "check --scenario static --scenario move --consumer builtin,builtin-jitdump \
                --level function,line --fault drop-move --host";
    let mut check = Command::new(env!("CARGO_BIN_EXE_jitproof"));
    let output = check.args(args.split(' ')).args([HOST, "--html"]).arg(&page).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    fs::write(&page, edit(fs::read_to_string(&page).unwrap())).unwrap();
    (Browser::open(&page), dir)
}

fn an_entry_opens_its_evidence_and_nothing_is_fetched() {
    let (mut browser, _dir) = open(|page| page);
    let text = browser.text();
    assert!(text.contains("! FAIL") && text.contains(HOST) && !text.contains("Close"), "{text}");
    assert_eq!(browser.count("script, img"), 0);
    assert!(browser.edges(".matrix")[3] < 800.0, "the matrix is on the first screen");

    browser.click(FAILURE);
    let text = browser.text();
    let command = "check --scenario move --consumer builtin --level function --fault drop-move";
    for part in [command, "The consumer said", "\nbaseline:mover#", "unnamed"] {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
    let [left, top, right, bottom] = browser.edges("dialog[open] .plot");
    assert!(right - left > 600.0 && bottom - top > 250.0);

    // Each kind of mark is really painted: the window changes when it is taken out.
    for mark in ["unnamed", "right"] {
        let before = browser.screenshot();
        assert!(before == browser.screenshot(), "the page is at rest");
        browser.remove(&format!("path[stroke='url(#all-{mark})']"));
        assert!(before != browser.screenshot(), "no sample is drawn as {mark}");
    }
    browser.click("dialog[open] button");
    assert_eq!(browser.count("dialog[open]"), 0);

    let events = |method: &str| -> Vec<_> {
        browser.events.iter().filter(|event| event["method"] == method).collect()
    };
    assert_eq!(events("Network.requestWillBeSent").len(), 1, "only the page itself");
    assert!(events("Log.entryAdded").is_empty(), "{:?}", events("Log.entryAdded"));
}

fn the_keyboard_is_enough_with_or_without_commands() {
    let as_an_older_browser_sees_it = |page: String| page.replace(" command", " data-command");
    for (edit, panel) in [
        ((|page| page) as fn(String) -> String, "#p0:modal"),
        (as_an_older_browser_sees_it, "#p0:popover-open"),
    ] {
        let (mut browser, _dir) = open(edit);
        let first_entry = "td [popovertarget=p0]:focus-visible";
        for (keys, outcome) in [
            (&["Tab"][..], ".skip:focus"),
            (&["Tab", "Tab"], first_entry),
            (&["Enter"], panel),
            (&["Tab", "Tab", "Enter"], "#p0 details[open] + details[open]"),
            (&["Escape"], first_entry),
        ] {
            keys.iter().for_each(|key| browser.press(key));
            assert_eq!(browser.count(outcome), 1, "{keys:?} should lead to {outcome}");
        }
        assert_eq!(browser.count(panel), 0);
    }
}

fn it_fits_a_narrow_screen_and_is_legible_in_light_and_dark() {
    let (mut browser, _dir) = open(|page| page);
    for (scheme, is_light) in [("light", true), ("dark", false)] {
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.call("Emulation.setEmulatedMedia", media);
        assert_eq!(luminance(&browser.style("body", "background-color")) > 0.5, is_light);
        for selector in ["body", "button.pass", FAILURE, ".note", ".kinds th"] {
            let [ink, paper] = ["color", "background-color"]
                .map(|it| luminance(&browser.style(selector, it)) + 0.05);
            assert!((ink / paper).max(paper / ink) >= 4.5, "{selector} in {scheme}");
        }
    }

    browser.resize(280, 600);
    let metrics = browser.call("Page.getLayoutMetrics", json!({}));
    assert!(metrics["cssContentSize"]["width"].as_f64().unwrap() <= 280.0, "{metrics}");
    browser.click("td:last-child .unexpected");
    for part in ["button", ".plot", ".mistakes", "pre"] {
        let [left, _, right, _] = browser.edges(&format!("dialog[open] {part}"));
        assert!(0.0 <= left && right <= 280.0, "{part} spans {left} to {right}");
    }
}

/// Of `rgb(R, G, B)`, as WCAG defines it.
fn luminance(colour: &str) -> f64 {
    let channels = colour.strip_prefix("rgb(").and_then(|it| it.strip_suffix(')')).expect(colour);
    let linear =
        channels.split(", ").map(|channel| match channel.parse::<f64>().unwrap() / 255.0 {
            dark @ ..=0.04045 => dark / 12.92,
            light => ((light + 0.055) / 1.055).powf(2.4),
        });
    linear.zip([0.2126, 0.7152, 0.0722]).map(|(value, weight)| value * weight).sum()
}
