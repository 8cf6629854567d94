//! The command that judges one cell again.

use jitproof_consumers::text::quoted;

use crate::cell::{Cell, TOY};

impl Cell {
    /// The command, quoted for a shell.
    pub(super) fn command(&self) -> String {
        let mut words = vec!["jitproof", "check"];
        if self.subject != TOY {
            words.extend(["--runtime", &self.subject]);
        } else if self.argument("--program").is_none() {
            words.extend(["--scenario", &self.scenario]);
        }
        words.extend(["--consumer", &self.consumer, "--level", self.level.name()]);
        words.extend(self.arguments.iter().map(String::as_str));
        words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
    }

    /// The value that `option` was given.
    pub(crate) fn argument(&self, option: &str) -> Option<&str> {
        self.arguments.iter().skip_while(|word| *word != option).nth(1).map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Verdict;

    #[test]
    fn a_program_takes_the_place_of_the_scenario() {
        let mut cell = Cell::example("my", "builtin", Verdict::Pass);
        let plain = "jitproof check --scenario my --consumer builtin --level function";
        assert_eq!(cell.command(), plain);
        cell.arguments = ["--program", "a b/my.toy", "--fault", "drop-move"].map(Into::into).into();
        assert_eq!(
            cell.command(),
            "jitproof check --consumer builtin --level function --program 'a b/my.toy' \
             --fault drop-move"
        );
    }
}
