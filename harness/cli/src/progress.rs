//! A check's progress on stderr: a bar on a terminal, and a line for each cell elsewhere.

use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use jitproof_consumers::Error;
use jitproof_judge::{Check, Progress, Report};
use jitproof_profile::printable;

use crate::output;

/// Runs it, and shows its progress meanwhile.
pub(crate) fn run(check: &Check) -> Result<Report, Error> {
    let display = ProgressDisplay::new();
    let result = check.run(&|news| display.show(news));
    display.0.into_inner().unwrap_or_else(PoisonError::into_inner).finish_and_clear();
    result
}

/// Locked, so that lines come out in the order of their numbers.
struct ProgressDisplay(Mutex<ProgressBar>);

impl ProgressDisplay {
    fn new() -> Self {
        let style = ProgressStyle::with_template("[{bar:28}] {pos}/{len} {wide_msg}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        Self(Mutex::new(ProgressBar::no_length().with_style(style)))
    }

    fn show(&self, news: Progress) {
        let bar = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match news {
            Progress::Planned { cells } => bar.set_length(cells as u64),
            Progress::Note(note) if bar.length().is_none() => output::note(note),
            Progress::Note(note) => bar.suspend(|| output::note(note)),
            Progress::Judged(cell) => {
                let line = printable(&format!("{} {}", cell.name(), cell.label()));
                bar.inc(1);
                if bar.is_hidden() {
                    let (done, all) = (bar.position(), bar.length().unwrap_or_default());
                    output::stderr_line(&format!("[{done}/{all}] {line}"));
                }
                bar.set_message(line);
            }
        }
    }
}
