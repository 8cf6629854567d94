//! The runtimes that jitproof knows: what makes each announce its code, and how it names that code.

mod known;

use std::path::Path;

pub(crate) use self::known::RUNTIMES;

/// In a value, `{folder}` is a folder of the recorder's, and `{library}` is its collector.
pub(crate) struct Runtime {
    pub(crate) name: &'static str,
    /// The names of its programs, without any version at the end.
    pub(crate) programs: &'static [&'static str],
    pub(crate) variables: &'static [(&'static str, Value)],
    /// Names and contents of files that it is to find in the folder.
    pub(crate) files: &'static [(&'static str, &'static str)],
    /// With any of these in an argument or a variable, the user has switched it on already.
    pub(crate) own_switches: &'static [&'static str],
    /// For a purpose, a part of its variables or files and what takes the place of that.
    pub(crate) edits: &'static [(Purpose, &'static str, &'static str)],
    pub(crate) trial: Option<Trial>,
    pub(crate) strays: Option<Strays>,
    /// `None` for a name that is not of its making.
    pub(crate) read_name: fn(&str) -> Option<Name<'_>>,
}

/// What runtimes get their switches for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// All that our own profiler can use.
    Record,
    /// What they announce for anyone's profiler. This includes VMs that have our agent.
    Announce,
    /// The same JITs are turned on, and announce nothing.
    Silent,
}

/// How a variable gets its value.
#[derive(Clone, Copy)]
pub(crate) enum Value {
    IfUnset(&'static str),
    /// Before the user's, with this between them. Of two options, a runtime takes the later.
    Before(&'static str, &'static str),
    /// After the user's, with this between them. An empty item in the list stands for the default.
    After(&'static str, &'static str),
}

/// Some versions refuse to start with the variables. This finds that out, and runs none of the user's code.
#[derive(Clone, Copy)]
pub(crate) struct Trial {
    pub(crate) arguments: &'static [&'static str],
    /// Other variables that can name code to run.
    pub(crate) without: &'static [&'static str],
}

/// Files that a runtime cannot be told to put in our folder.
#[derive(Clone, Copy)]
pub(crate) struct Strays {
    /// What the start of its jitdump or map has, and another JIT's in the same process would not.
    pub(crate) sign: &'static str,
    /// What its launcher turns our variable into, among the arguments.
    pub(crate) echo: &'static str,
    /// It writes to its working folder, and also logs there.
    pub(crate) is_unasked_log: Option<IsUnaskedLog>,
}

/// Takes a file, a pid, and that process's arguments and variables if they could be read.
type IsUnaskedLog = fn(&Path, u32, Option<&str>) -> bool;

/// What the name of some code tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Name<'a> {
    /// The function in the source. It is empty if that has no name, and `None` for a stub.
    pub(crate) function: Option<&'a str>,
    pub(crate) file: Option<&'a str>,
    /// Where the function starts, or zeros.
    pub(crate) line_and_column: (u32, u32),
    pub(crate) tier: Option<&'a str>,
    /// It runs bytecode for the function that called it.
    pub(crate) interprets_caller: bool,
    /// The runtime's users expect an inlined function to have its own time.
    pub(crate) shows_inlined: bool,
}

impl<'a> Name<'a> {
    pub(crate) fn of(name: &'a str) -> Self {
        let known = RUNTIMES.iter().find_map(|runtime| (runtime.read_name)(name));
        known.unwrap_or(Self { function: Some(name), ..Self::default() })
    }

    pub(crate) fn tier_or_default(self) -> &'a str {
        self.tier.unwrap_or("generated")
    }

    pub(crate) fn of_bytes(name: &'a [u8]) -> Self {
        str::from_utf8(name).map(Self::of).unwrap_or_default()
    }
}

impl Runtime {
    pub(crate) fn is_for(&self, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Record => self.name != known::AGENT.name,
            Purpose::Announce => true,
            Purpose::Silent => self.edits.iter().any(|it| it.0 == purpose),
        }
    }

    pub(crate) fn edited(&self, text: &str, purpose: Purpose) -> String {
        let edits = self.edits.iter().filter(|it| it.0 == purpose);
        edits.fold(text.into(), |text, (_, from, to)| text.replace(from, to))
    }

    pub(crate) fn has_program(&self, file_name: &str) -> bool {
        self.programs
            .contains(&file_name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_function_its_place_and_its_tier() {
        for (name, expected) in [
            ("JS:*fib /a b/c.js:2:15", "fib | /a b/c.js:2 | TurboFan"),
            ("JS:o*fib file:///c.js:2:15", "fib | file:///c.js:2 | TurboFan"),
            ("JS:o+fib /c.js:2:15", "fib | /c.js:2 | Maglev"),
            ("JS:+'other /c.js:2:15", "other | /c.js:2 | Maglev"),
            ("JS:~get size node:util:7:1", "size | node:util:7 | interpreter"),
            ("JS:^Tree.walk [eval]:1:9", "walk | [eval]:1 | Sparkplug"),
            ("LazyCompile:* /c.js:1:1", " | /c.js:1 | TurboFan"),
            ("JS:*spin", "spin | -:0 | TurboFan"),
            ("JS:add-3-liftoff", "add | -:0 | Liftoff"),
            ("Builtin:Add", "- | -:0 | stub"),
            ("JSC-FTL: fib#C01qWQ", "fib | -:0 | FTL"),
            ("Ion: outer/fib (/a (b)/c.js:2:15)", "fib | /a (b)/c.js:2 | Ion"),
            ("Baseline: outer/< (/c.js:3:1)", " | /c.js:3 | Baseline"),
            ("Baseline: Tree.prototype.walk (/c.js:3:1)", "walk | /c.js:3 | Baseline"),
            ("IonIC: GetProp : fib (/c.js:2:15)", "fib | /c.js:2 | inline cache"),
            ("BaselineIC: GetProp", "- | -:0 | inline cache"),
            ("a.B.fib(int, long)", "a.B.fib(int, long) | -:0 | -"),
            ("int64 [App] A::Fib(int32)[OptimizedTier1]", "A::Fib(int32) | -:0 | OptimizedTier1"),
            ("py::Tree.walk:/c.py", "Tree.walk | /c.py:0 | interpreter"),
            ("TRACE-12$fib$5", "fib | -:0 | trace"),
            ("[JIT] fib@/c.rb:2", "fib | /c.rb:2 | YJIT"),
            ("julia_fib_18", "fib | -:0 | -"),
            ("lists:map/2-CodeInfoPrologue", "lists:map/2 | -:0 | -"),
            ("baseline:fib#12", "fib | -:0 | baseline"),
            ("any other", "any other | -:0 | -"),
        ] {
            let Name { function, file, line_and_column: (line, _), tier, .. } = Name::of(name);
            let [function, file, tier] = [function, file, tier].map(|it| it.unwrap_or("-"));
            assert_eq!(format!("{function} | {file}:{line} | {tier}"), expected, "{name}");
        }
    }
}
