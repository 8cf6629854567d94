//! A name from a file stays text in every view.

use jitproof_profile::view::{self, AnnotateOptions, Annotation, By, Diff, Measure};

use super::*;

const HOSTILE: &str = "\x1b[2Ja;b\n<script>\"&'\u{202e}]]> 7";

fn hostile() -> Folder {
    let mut data = PerfData::new();
    data.name(1, HOSTILE, false).stack(150, &[A.start, B.start + 1]);
    let lines = [(A.start, 1, HOSTILE.as_bytes()), (A.end, 1, HOSTILE.as_bytes())];
    let loads = [DUMP.load(100, 1, A, HOSTILE), DUMP.load(100, 2, B, "# 12")];
    Folder::of(&data).with_dump(&[&[DUMP.lines(A.start, &lines)][..], &loads].concat())
}

#[test]
fn json_has_it_as_announced() {
    assert_eq!(hostile().json(&ReportOptions::default())["rows"][0]["name"], HOSTILE);
}

#[test]
fn a_terminal_gets_it_escaped() {
    let profile = hostile().open();
    let mut texts = vec![
        Annotation::new(&profile, &AnnotateOptions::default()).unwrap().text(),
        Diff::new(&profile, &profile, Measure::Share).unwrap().table(9),
    ];
    for by in [By::Function, By::Line, By::Address, By::Thread] {
        let options = ReportOptions { by, ..Default::default() };
        texts.push(Report::new(&profile, &options).table(9));
    }
    for text in texts {
        assert!(text.contains(r"\u{1b}[2Ja;b\n<script>"), "{text}");
        assert!(!text.contains("\x1b[2J") && !text.contains('\u{202e}'), "{text}");
    }
}

#[test]
fn it_is_one_frame_of_a_folded_stack() {
    let expected = "_#_12;\\u{1b}[2Ja:b\\n<script>\"&'\\u{202e}]]>_7 1\n";
    assert_eq!(hostile().folded(), expected);
}

#[test]
fn it_adds_no_markup() {
    let profile = hostile().open();
    let page = Annotation::new(&profile, &AnnotateOptions::default()).unwrap().html();
    let picture = String::from_utf8(view::flame_graph(&profile).unwrap()).unwrap();
    // The picture has a script of ours, which has names too.
    for (markup, script_count) in [(page, 0), (picture, 1)] {
        assert!(
            markup.contains("&lt;script&gt;") && markup.matches("<script>").count() == script_count,
            "{markup}"
        );
        assert_eq!(markup.matches("]]>").count(), markup.matches("<![CDATA[").count());
        assert!(!markup.contains('\x1b'));
    }
}

#[test]
fn people_get_a_mangled_one_demangled_and_json_keeps_it() {
    let mangled = "_ZN5query4Scan7advanceEm";
    let folder = Folder::of(PerfData::new().samples(1, 150, A.start))
        .with_dump(&[DUMP.load(100, 1, A, mangled)]);
    let profile = folder.open();
    let mut firefox = Vec::new();
    view::firefox(&profile, &mut firefox).unwrap();
    for text in [
        folder.folded(),
        Report::new(&profile, &Default::default()).table(9),
        Annotation::new(&profile, &Default::default()).unwrap().text(),
        Diff::new(&profile, &profile, Measure::Share).unwrap().table(9),
        String::from_utf8(firefox).unwrap(),
    ] {
        assert!(text.contains("query::Scan::advance") && !text.contains(mangled), "{text}");
    }
    folder.assert_rows(&format!("{mangled} 1"));
}
