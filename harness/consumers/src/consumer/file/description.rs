//! The TOML in which someone describes their profiler. `docs/reference/consumer-files.md` gives the format.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jitproof_agent::Backend;
use serde::Deserialize;

use crate::Question;
use crate::versioned::Named;

const FORMAT: u32 = 1;
const MAX_NAME_BYTES: usize = 40;
/// A run grows with the interval. At the longest, a scenario takes half a minute.
const INTERVALS_US: RangeInclusive<u32> = 1..=10_000;
/// An argument that stands for the VM's program and all its arguments.
pub(super) const VM: &str = "{vm}";
/// The same, as one string.
pub(super) const VM_LINE: &str = "{vm-line}";
/// An argument that stands for each address in the recording.
pub(super) const ADDRESSES: &str = "{addresses}";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Description {
    #[serde(rename = "format")]
    _format: u32,
    pub(super) name: String,
    #[serde(default)]
    pub(super) description: String,
    pub(super) version: Option<CommandLine>,
    pub(super) requires: Option<CommandLine>,
    pub(super) install: Option<String>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) keep_alive: bool,
    pub(super) backends: Vec<Named<Backend>>,
    pub(super) record: Option<CommandLine>,
    #[serde(default)]
    pub(super) commands: Vec<CommandLine>,
    pub(super) output: Output,
    pub(super) output_file: Option<String>,
    pub(super) interval_us: Option<u32>,
    #[serde(default = "only_functions")]
    pub(super) levels: Vec<Question>,
}

fn only_functions() -> Vec<Question> {
    vec![Question::Function]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Output {
    Samples,
    Symbols,
    Folded,
    Pprof,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct CommandLine {
    pub(super) program: String,
    pub(super) args: Vec<String>,
}

impl TryFrom<Vec<String>> for CommandLine {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        let (program, args) = words.split_first().ok_or("a command needs a program")?;
        Ok(Self { program: program.clone(), args: args.to_vec() })
    }
}

impl Description {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let description: Self = crate::versioned::parse(text, FORMAT)?;
        description.check().map(|()| description)
    }

    fn check(&self) -> Result<(), String> {
        let Self { name, record, levels, .. } = self;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        let runs_vm = |command: &CommandLine| {
            command.args.iter().any(|arg| arg == VM || arg.contains(VM_LINE))
        };
        let gives_totals = matches!(self.output, Output::Folded | Output::Pprof);
        let is_symbols = self.output == Output::Symbols;
        let problem = if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_plain)
        {
            return Err(format!("`name` must be 1 to {MAX_NAME_BYTES} letters, digits and dashes"));
        } else if record.as_ref().is_some_and(|record| !runs_vm(record)) {
            "`record` must have the argument \"{vm}\", which is the program to profile"
        } else if self.commands.iter().any(runs_vm) {
            "only `record` can run \"{vm}\""
        } else if record.is_none() && self.commands.is_empty() {
            "it needs `record`, `commands` or both"
        } else if levels.is_empty() {
            "`levels` is empty; list some, or leave it out"
        } else if self.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            "a name in `env` is empty, or holds `=`"
        } else if gives_totals
            && (record.is_none() || self.interval_us.is_none_or(|us| !INTERVALS_US.contains(&us)))
        {
            "folded stacks and pprof need `record`, and `interval-us` from 1 to 10000"
        } else if gives_totals && *levels != only_functions() {
            "folded stacks and pprof are judged only at the level `function`"
        } else if is_symbols && record.is_some() {
            "the output `symbols` is for jitproof's own samples, so leave out `record`"
        } else if is_symbols && levels.contains(&Question::StackDwarf) {
            "the output `symbols` unwinds nothing; take `stack-dwarf` out of `levels`"
        } else if self.keep_alive && record.is_none() && !is_symbols {
            "`keep-alive` needs `record`, or the output `symbols`"
        } else {
            return Ok(());
        };
        Err(problem.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../../fixtures/consumer-1.toml");

    #[test]
    fn format_1_is_read() {
        let file = Description::parse(FORMAT_1).unwrap();
        assert_eq!(
            (&*file.name, file.output, file.interval_us),
            ("mine", Output::Folded, Some(250))
        );
        assert_eq!(file.record.unwrap().args, ["record", "--", "{vm}"]);
        assert_eq!(file.output_file.unwrap(), "out.folded");
    }

    #[test]
    fn a_malformed_file_is_refused_with_the_cause() {
        for (from, to, cause) in [
            ("format = 1", "format = 2\nnew = 1", "reads format 1, not 2"),
            ("\"mine\"", "\"../mine\"", "letters, digits and dashes"),
            ("\"folded\"", "\"symbols\"", "leave out `record`"),
            ("\"jitdump\"", "\"jitdmup\"", "line 5, column"),
            (", \"{vm}\"", "", "must have the argument"),
            ("\"fold\"", "\"{vm}\"", "only `record`"),
            ("[\"./mine\", \"--version\"]", "[]", "needs a program"),
            ("[\"./mine\", \"--version\"]", "\"mine --version\"", "expected a sequence"),
            ("250", "0", "`interval-us` from 1"),
            ("250", "10001", "to 10000"),
            ("[\"function\"]", "[\"line\"]", "only at the level"),
            ("output-file", "outputfile", "unknown field"),
        ] {
            let error = Description::parse(&FORMAT_1.replace(from, to)).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
