//! Holds the probes against what a workload knows of itself.

use std::path::Path;

use jitproof_profile::grouped;

use crate::verdict::Verdict;
use crate::verify::ProbedCode;

const MIN_PROBES: usize = 5;
const MIN_PERCENT_IN_PARAGRAPH: usize = 95;

/// Each of the `hot` functions must be met, and in their order.
pub(super) fn confirm(hot: &[String], met: &[ProbedCode]) -> Result<(), String> {
    let mut earlier = None;
    for function in hot {
        let places = Vec::from_iter((0..met.len()).filter(|&at| is_in(&met[at], function)));
        if places.len() < MIN_PROBES {
            return Err(format!(
                "the workload keeps `{function}` busy, and only {} probes have that name",
                places.len()
            ));
        }
        let middle = places[places.len() / 2];
        if let Some((before, _)) = earlier.replace((function, middle)).filter(|it| it.1 > middle) {
            return Err(format!(
                "the workload runs `{before}` before `{function}`, and the probes have them the other way round"
            ));
        }
    }
    Ok(())
}

/// The lines of `function` must be in the paragraph of `source` that defines it: the first with its name.
pub(super) fn judge_lines(
    file_name: &str,
    source: &str,
    function: &str,
    met: &[ProbedCode],
) -> (Verdict, String) {
    let lines = Vec::from_iter(source.lines().zip(1..));
    let mut paragraphs = lines.split(|(line, _)| line.trim().is_empty());
    let own = paragraphs
        .find(|it| it.iter().any(|(line, _)| has_word(line, function)))
        .unwrap_or_default();
    // The runtime's own library may be inlined.
    let is_of_library = |file: &str| {
        !file.ends_with(file_name)
            && Path::new(file).extension() == Path::new(file_name).extension()
    };
    let places = met.iter().filter(|it| is_in(it, function)).map(|it| it.line.as_ref());
    let places =
        Vec::from_iter(places.filter(|it| it.is_none_or(|(file, _)| !is_of_library(file))));
    let is_right = |place: &Option<&(String, u32)>| {
        place.is_some_and(|(file, line)| {
            file.ends_with(file_name) && own.iter().any(|it| it.1 == *line)
        })
    };
    let (right, all) = (places.iter().filter(|it| is_right(it)).count(), places.len());
    match places.iter().find(|it| !is_right(it)) {
        _ if places.iter().all(Option::is_none) => {
            (Verdict::Unsupported, "the runtime announces no lines for the workload".into())
        }
        Some(wrong) if 100 * right < MIN_PERCENT_IN_PARAGRAPH * all => {
            let example = wrong.map_or("no line".into(), |(file, line)| format!("`{file}:{line}`"));
            let [right, all] = [right, all].map(|it| grouped(it as u64));
            (
                Verdict::Fail,
                format!(
                    "of {all} probes in `{function}`, {right} have a line of that function. One has {example}"
                ),
            )
        }
        _ => (Verdict::Pass, String::new()),
    }
}

fn is_in(met: &ProbedCode, function: &str) -> bool {
    met.name.as_ref().is_some_and(|name| has_word(name, function))
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(|it| it == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn met(runs: &[(&str, u32, usize)]) -> Vec<ProbedCode> {
        let met = |name: &str, line| ProbedCode {
            name: Some(format!("JS:*{name}")),
            line: (line > 0).then(|| ("/a/w.js".into(), line)),
        };
        runs.iter().flat_map(|&(name, line, count)| vec![met(name, line); count]).collect()
    }

    #[test]
    fn names_that_are_missing_or_swapped_are_noticed() {
        let confirm = |runs| confirm(&["a".into(), "b".into()], &met(runs));
        assert_eq!(confirm(&[("a", 0, 5), ("b", 0, 5)]), Ok(()));
        assert!(confirm(&[("b", 0, 5), ("a", 0, 5)]).unwrap_err().contains("other way round"));
        assert!(confirm(&[("a", 0, 5), ("bb", 0, 5)]).unwrap_err().contains("only 0 probes"));
    }

    #[test]
    fn a_line_must_be_in_the_functions_own_paragraph() {
        let verdict =
            |runs| judge_lines("w.js", "// A.\n\nfunction a() {\n}\n\na();\n", "a", &met(runs)).0;
        assert_eq!(verdict(&[("a", 3, 10), ("a", 4, 9), ("a", 0, 1), ("b", 6, 9)]), Verdict::Pass);
        assert_eq!(verdict(&[("a", 3, 9), ("a", 6, 1)]), Verdict::Fail);
        assert_eq!(verdict(&[("a", 0, 9)]), Verdict::Unsupported);
    }
}
