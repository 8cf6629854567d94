//! A toy program to judge consumers on, and what it promises to do.

use std::path::Path;

use jitproof_vm::{CacheSize, Program, Stats};
use serde::Deserialize;

use crate::text::grouped;
use crate::{Error, SourceError};

/// A toy program to judge consumers on.
#[derive(Clone, Debug)]
pub struct Scenario {
    name: String,
    summary: String,
    pub(crate) file_name: String,
    pub(crate) source: Vec<u8>,
    pub(crate) origin: Origin,
    pub(crate) phases: Vec<String>,
    pub(crate) code_cache: Option<CacheSize>,
    at_least: AtLeast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Written as a scenario: it steers the code cache and paces itself.
    Suite,
    /// Any program. The VM stirs the code cache and sets the pace.
    User,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct FrontMatter {
    phases: Vec<String>,
    code_cache: Option<String>,
    at_least: AtLeast,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AtLeast {
    loads: u64,
    moves: u64,
    frees: u64,
    reuses: u64,
}

impl Scenario {
    /// Reads a scenario file. Its leading `//` lines say what it tests, and its `//!` lines are
    /// TOML front matter.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let file_name = format!("{name}.toy");
        let invalid = |message: String| Error::Data { file: file_name.clone(), message };

        // Blanking all else keeps the lines and columns of TOML's errors true.
        let front_matter: String = text
            .lines()
            .map(|line| line.strip_prefix("//!").map_or("\n".into(), |toml| format!("   {toml}\n")))
            .collect();
        let FrontMatter { phases, code_cache, at_least } = toml::from_str(&front_matter)
            .map_err(|error| invalid(crate::suite::describe(&error, &front_matter)))?;
        let code_cache = code_cache.map(|size| size.parse()).transpose().map_err(invalid)?;
        let summary = first_sentence(text)
            .ok_or_else(|| invalid("start with a // comment that says what it tests".into()))?;

        let (name, source) = (name.to_owned(), text.into());
        let origin = Origin::Suite;
        Ok(Self { name, summary, file_name, source, origin, phases, code_cache, at_least })
    }

    /// Makes a scenario of any toy program, named after its file. It runs again and again under a
    /// small code cache, and every consumer is expected to pass.
    pub fn from_program(file_name: &str, source: &[u8]) -> Result<Self, Error> {
        Program::from_bytes(file_name, source).map_err(SourceError::from)?;
        let stem = Path::new(file_name).file_stem().and_then(|stem| stem.to_str());
        Ok(Self {
            name: stem.unwrap_or("program").to_owned(),
            summary: String::new(),
            file_name: file_name.to_owned(),
            source: source.to_owned(),
            origin: Origin::User,
            phases: Vec::new(),
            code_cache: None,
            at_least: AtLeast::default(),
        })
    }

    /// The name in the matrix.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it tests, in one sentence; empty for a user's program.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// Checks that a run did what the front matter says: otherwise a pass would prove nothing.
    pub(crate) fn confirm(&self, stats: Stats, phases_entered: &[String]) -> Result<(), String> {
        if let Some(phase) = self.phases.iter().find(|phase| !phases_entered.contains(phase)) {
            return Err(format!("the scenario declares the phase {phase:?} and never entered it"));
        }
        let promised = &self.at_least;
        for (what, promised, done) in [
            ("loads", promised.loads, stats.loads),
            ("moves", promised.moves, stats.moves),
            ("frees", promised.frees, stats.frees),
            ("reuses", promised.reuses, stats.reuses),
        ] {
            if done < promised {
                let (promised, done) = (grouped(promised), grouped(done));
                return Err(format!("the scenario promises {promised} {what} and made {done}"));
            }
        }
        Ok(())
    }
}

fn first_sentence(text: &str) -> Option<String> {
    let comment = text.lines().filter(|line| !line.starts_with("//!"));
    let words = comment.map_while(|line| line.strip_prefix("//")).flat_map(str::split_whitespace);
    let mut sentence = Vec::new();
    for word in words {
        sentence.push(word);
        if word.ends_with(['.', '?']) {
            break;
        }
    }
    (!sentence.is_empty()).then(|| sentence.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"// Code moves by 1.5 KiB
// while it runs. More detail.
//! phases = ["before", "after"]
//! code-cache = "4k"
//! at-least = { moves = 2 }
fn main() {}
"#;

    fn refusal(text: &str) -> String {
        Scenario::parse("bad", text).unwrap_err().to_string()
    }

    #[test]
    fn comments_give_the_summary_and_the_front_matter() {
        let scenario = Scenario::parse("move", TEXT).unwrap();
        assert_eq!(scenario.summary(), "Code moves by 1.5 KiB while it runs.");
        assert_eq!(scenario.phases, ["before", "after"]);
        assert_eq!(scenario.code_cache, CacheSize::from_bytes(4096));
    }

    #[test]
    fn unknown_keys_are_refused_with_their_place() {
        let error = refusal("// A test.\n//! phase = []\n");
        assert!(error.starts_with("bad.toy: line 2, column 5: unknown field `phase`"), "{error}");
        assert!(refusal("// A test.\n//! at-least = { move = 1 }").contains("field `move`"));
    }

    #[test]
    fn a_bad_size_and_a_missing_summary_are_refused() {
        assert!(refusal("// A test.\n//! code-cache = \"big\"").contains("not a size"));
        assert!(refusal("fn main() {}\n// Late.").contains("says what it tests"));
    }

    #[test]
    fn a_run_must_keep_the_scenarios_promises() {
        let scenario = Scenario::parse("move", TEXT).unwrap();
        let phases = ["before".to_owned(), "after".to_owned()];
        let mut stats = Stats::default();
        stats.moves = 1;
        let broken = scenario.confirm(stats, &phases).unwrap_err();
        assert_eq!(broken, "the scenario promises 2 moves and made 1");
        stats.moves = 2;
        assert_eq!(scenario.confirm(stats, &phases), Ok(()));
        assert!(scenario.confirm(stats, &phases[..1]).unwrap_err().contains("\"after\""));
    }
}
