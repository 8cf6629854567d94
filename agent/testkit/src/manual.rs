//! The parts of the manual that are made from the code.

use std::path::Path;
use std::{env, fs};

const UPDATE: &str = "JITPROOF_UPDATE_DOCS";
const END: &str = "<!-- end -->";

/// Fails unless the page, whose path is from the top of the checkout, has `text` between `<!-- generated: PART -->` and
/// `<!-- end -->`. With `JITPROOF_UPDATE_DOCS` set, puts it there.
#[track_caller]
pub fn assert_in_manual(page: &str, part: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(page);
    let whole = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{page}: {error}"));
    let start = format!("<!-- generated: {part} -->\n");
    let (before, rest) = whole.split_once(&start).unwrap_or_else(|| panic!("{page} lacks {start}"));
    let (found, after) = rest.split_once(END).unwrap_or_else(|| panic!("{page} lacks {END}"));
    if env::var_os(UPDATE).is_some() {
        fs::write(path, format!("{before}{start}{text}{END}{after}")).expect("a writable page");
    } else {
        assert!(found == text, "{page} has drifted at `{part}`; run this test with {UPDATE}=1");
    }
}

/// A Markdown table.
pub fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('|', r"\|")).join(" | "))
    };
    let rows: String = rows.into_iter().map(line).collect();
    format!("{}|{}\n{rows}", line(titles.map(String::from)), "---|".repeat(N))
}
