//! Sentences that have code in them.

use jitproof_consumers::BEFORE_FIX;
use serde::Serialize;

/// Plain text and code by turns.
#[derive(Serialize)]
pub(crate) struct Prose(Vec<String>);

impl Prose {
    /// What stands between backticks is code, and so is the command that ends a text.
    pub(crate) fn new(text: &str) -> Self {
        let (text, fix) = match text.rsplit_once(BEFORE_FIX) {
            Some((problem, fix)) => (&text[..problem.len() + BEFORE_FIX.len()], Some(fix)),
            None => (text, None),
        };
        let is_paired = text.matches('`').count().is_multiple_of(2);
        let pieces = text.split(|c| c == '`' && is_paired);
        Self(pieces.chain(fix).map(str::to_owned).collect())
    }
}
