//! A [`Verification`] as a web page.

use minijinja::context;
use minijinja::value::Serde;

use super::run::Verification;
use crate::report::html::{self, Drawings, Prose};
use crate::verdict::Verdict;

impl Verification {
    /// A page that needs no other file, with the probes by address and time.
    pub fn html(&self) -> String {
        let mut drawings = Drawings::default();
        let picture = self.evidence.as_ref().map(|it| drawings.add(it));
        let results = self.results().into_iter().map(|(name, verdict, grounds)| {
            let style = match verdict {
                Verdict::Pass => "pass",
                Verdict::Fail | Verdict::Error => "unexpected",
                _ => "skipped",
            };
            (name, style, verdict.in_words(), Prose::new(&grounds))
        });
        let findings =
            self.findings.iter().map(|it| (it, Prose::new(&it.message), it.shown_names()));
        let page = context! {
            version => env!("CARGO_PKG_VERSION"),
            name => self.name.clone(),
            totals => self.totals(),
            results => Serde(Vec::from_iter(results)),
            findings => Serde(Vec::from_iter(findings)),
            picture => Serde(picture),
            drawings => Serde(drawings),
        };
        html::fill(include_str!("page.html"), page)
    }
}
