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
        the_keyboard_is_enough_with_or_without_the_script_and_commands,
        only_the_pages_own_script_may_run,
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
    assert!(
        text.contains("UNEXPECTED") && text.contains(HOST) && !text.contains("Close"),
        "{text}"
    );
    assert_eq!([browser.count("script"), browser.count("img")], [1, 0]);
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
    let mut log = events("Log.entryAdded");
    // Chromium remarks that a button's command wins over its popover, which is the intention.
    log.retain(|event| !event.to_string().contains("popovertarget"));
    assert!(log.is_empty(), "{log:?}");
}

fn the_keyboard_is_enough_with_or_without_the_script_and_commands() {
    fn without_script(page: String) -> String {
        page.replace("<script>", "<script type=text/plain>")
    }
    let in_an_older_browser = |page| without_script(page).replace(" command", " data-command");
    // Before the entries come the link to what is unexpected and, with the script, three filters.
    for (edit, tabs, panel) in [
        ((|page| page) as fn(String) -> String, 5, "#p0:modal"),
        (without_script, 2, "#p0:modal"),
        (in_an_older_browser, 2, "#p0:popover-open"),
    ] {
        let (mut browser, _dir) = open(edit);
        let first_entry = "td [popovertarget=p0]:focus-visible";
        for (keys, outcome) in [
            (&["Tab"][..], ".skip:focus"),
            (&["Tab"; 5][..tabs], first_entry),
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

fn only_the_pages_own_script_may_run() {
    let (mut browser, _dir) =
        open(|page| page.replace("</body>", "<script>document.body.id = 'ran'</script></body>"));
    let log: Vec<_> = browser.events.iter().filter(|it| it["method"] == "Log.entryAdded").collect();
    let log = format!("{log:?}");
    assert_eq!(browser.count("#filter:not([hidden])"), 1, "page.html needs the new hash: {log}");
    assert_eq!(browser.count("#ran"), 0);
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
    browser.click("td:last-child button.unexpected");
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
