//! The flame graph and the annotated listing.

use std::fs;
use std::path::Path;
use std::process::Command;

use jitproof_profile::{Recording, Sample};
use jitproof_testkit::{Need, Suite, output_of, tests};
use tempfile::TempDir;

use crate::browser::Browser;

const RECORDING: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../profile/tests/fixtures/v3.samples");

pub(crate) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Need::Chromium];
        the_flame_graph_is_drawn_and_zooms,
        the_flame_graph_opens_on_the_hot_frames_keeps_their_names_and_finds_them,
        the_listing_has_no_script_and_fetches_nothing,
        the_listing_has_totals_and_its_list_of_functions_leads_to_it,
    );
}

fn open(command: &str, format: &str) -> (Browser, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    (view_of(RECORDING.as_ref(), dir.path(), command, format), dir)
}

fn view_of(recording: &Path, dir: &Path, command: &str, format: &str) -> Browser {
    let file = dir.join(format!("view.{format}"));
    let mut jitproof = Command::new(env!("CARGO_BIN_EXE_jitproof"));
    output_of(jitproof.arg(command).arg(recording).args(["--format", format, "-o"]).arg(&file));
    Browser::open(&file)
}

fn the_flame_graph_is_drawn_and_zooms() {
    const HOTTEST: &str = "#frames g:has(rect[*|w='34']) rect";
    let (mut browser, _dir) = open("report", "svg");
    assert_eq!(browser.count("parsererror"), 0);
    let width = |browser: &mut Browser| {
        let [left, _, right, _] = browser.edges(HOTTEST);
        right - left
    };
    let before = width(&mut browser);
    browser.click(HOTTEST);
    assert!(before > 900.0 && width(&mut browser) > 1.1 * before, "{before}");
}

fn the_listing_has_no_script_and_fetches_nothing() {
    let (mut browser, _dir) = open("annotate", "html");
    let text = browser.text();
    for part in ["Region 1: 85.00% in opt:spin#11", "sampled at 2 addresses", "(inlined twice)"] {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
    assert_eq!(browser.count("script"), 0);
    let requests = browser.events.iter().filter(|it| it["method"] == "Network.requestWillBeSent");
    assert_eq!(requests.count(), 1, "only the page itself");
}

fn the_flame_graph_opens_on_the_hot_frames_keeps_their_names_and_finds_them() {
    const HOT: &str = "JS:*hot /a/path/that/is/long/enough/to/take/the/room/of/the/name/app.js:1:2";
    const METHOD: &str =
        "java.util.concurrent.ConcurrentHashMap.computeIfAbsent(java.lang.Object, java.util.List)";
    let (dir, mut recording) = (tempfile::tempdir().unwrap(), Recording::default());
    // The hot functions are 70 frames deep, and a rare stack is far deeper.
    for (count, address, depth) in [(75, 0x2000, 70), (20, 0x3000, 70), (1, 0x1000, 120)] {
        let mut sample = Sample::new(1, 1, 1, address);
        sample.callers = vec![0x1001; depth];
        recording.samples.extend(vec![sample; count]);
    }
    recording.write_to(dir.path().join("run")).unwrap();
    fs::write(
        dir.path().join("perf-1.map"),
        format!("1000 9 outer\n2000 9 {HOT}\n3000 9 {METHOD}\n"),
    )
    .unwrap();
    let mut browser = view_of(&dir.path().join("run"), dir.path(), "report", "svg");

    let hot = "#frames g:has(rect[*|w='75']) rect";
    let [_, top, _, bottom] = browser.edges(hot);
    assert!(top >= 0.0 && bottom <= 800.5, "{top} to {bottom}");
    assert!(
        (0..600).any(|_| browser.text().lines().any(|it| it == "computeIfAbsent")),
        "{}",
        browser.text()
    );

    let plain = browser.style(hot, "fill");
    browser.answer_prompts_with(&format!("{HOT} "));
    browser.click("#search");
    assert_ne!(browser.style(hot, "fill"), plain);
    assert!(browser.text().contains("Matched: 78.1%"), "{}", browser.text());
}

fn the_listing_has_totals_and_its_list_of_functions_leads_to_it() {
    let (mut browser, _dir) = open("annotate", "html");
    browser.resize(1280, 300);
    let text = browser.text();
    for heading in ["Share", "Offset", "Instruction", "Loop", "Source line"] {
        assert!(text.lines().any(|it| it == heading), "{heading:?} is not in:\n{text}");
    }
    browser.click("#functions + table a");
    assert!((0..600).any(|_| browser.edges("#region-1")[1].abs() < 1.0));
}
