//! Names of files and of code.

use std::fmt::{self, Write};

use super::findings::{Findings, Place};
use super::rules;

/// Someone else's text, in backticks: shortened, and with nothing left that a terminal would obey.
pub(crate) struct Quoted<'a>(pub(crate) &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_BYTES: usize = 100;
        f.write_char('`')?;
        for chunk in self.0[..self.0.len().min(MAX_BYTES)].utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    ' '..='~' => f.write_char(c)?,
                    _ => write!(f, "{}", c.escape_debug())?,
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        f.write_str(if self.0.len() > MAX_BYTES { "...`" } else { "`" })
    }
}

/// `if_not_utf8` says what samply then does.
pub(crate) fn check_code_name(
    name: &[u8],
    place: Place,
    if_not_utf8: &str,
    findings: &mut Findings,
) {
    let shown = Quoted(name);
    match str::from_utf8(name) {
        Err(_) => {
            findings.add(
                &rules::NAME_ENCODING,
                place,
                format_args!("{shown} is not UTF-8, so samply {if_not_utf8}"),
            );
        }
        Ok(text) if text.contains(char::is_control) => {
            findings.add(
                &rules::NAME_CONTROL,
                place,
                format_args!("{shown} has a control character, which perf prints as it is"),
            );
        }
        Ok("") => findings.add(&rules::EMPTY_NAME, place, "the code's name is empty"),
        Ok(_) => {}
    }
}
