//! What a check is to judge.

use std::path::PathBuf;
use std::sync::Arc;

use jitproof_consumers::{Consumer, Level, Tool};
use jitproof_profile::Event;

use crate::cell::Cell;
use crate::expectations::Expectations;
use crate::runtimes::Runtime;
use crate::subject::Subject;

/// What to judge. A [`Suite`](crate::Suite) makes one.
#[derive(Clone, Default)]
pub struct Check {
    /// The rows of the matrix. Their names must differ.
    pub(crate) subjects: Vec<Arc<dyn Subject>>,
    /// The rows of the second matrix.
    pub(crate) runtimes: Vec<Runtime>,
    /// Any of them that is among these must be able to run.
    pub(crate) named_runtimes: Vec<String>,
    pub(crate) collector: &'static [u8],
    /// The shipped consumers to judge, by name. If there is none: all, and those that cannot run
    /// here are skipped without complaint.
    pub consumers: Vec<String>,
    /// Further consumers, such as those of files. With any, an empty `consumers` means no others.
    pub other_consumers: Vec<Arc<dyn Consumer>>,
    /// Programs to use in place of those on `PATH`. Several for one tool get a column each.
    pub tools: Vec<Tool>,
    /// The levels to judge. If there is none: all.
    pub levels: Vec<Level>,
    /// What each consumer is known to do.
    pub expectations: Expectations,
    /// What triggers a sample.
    pub event: Event,
    /// Keeps every file, with a report on each failure of a real tool, in a new folder `check-N` in
    /// here.
    pub out_dir: Option<PathBuf>,
    /// What the report calls this machine. By default it is the platform.
    pub host: Option<String>,
    /// Keeps what [`Report::html`](crate::Report::html) draws of the samples.
    pub keep_evidence: bool,
}

/// News of a running check. It may come from several threads.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The check has begun.
    Planned {
        /// How many it will judge.
        cells: usize,
    },
    /// Something that the user should know.
    Note(&'a str),
    /// A cell has its verdict.
    Judged(&'a Cell),
}

impl Check {
    /// Those of the [`Cell::arguments`] that every cell has.
    pub(super) fn options(&self) -> Vec<String> {
        let mut options = Vec::new();
        if self.event != Event::default() {
            options.push(["--event".into(), self.event.to_string()]);
        }
        let files = self.other_consumers.iter().filter_map(|it| it.about().file);
        options.extend(files.map(|file| ["--consumer-file".into(), file.display().to_string()]));
        let dir = self.expectations.dir.iter();
        options.extend(dir.map(|dir| ["--expectations".into(), dir.display().to_string()]));
        let tools = self.tools.iter().map(|tool| format!("{}={}", tool.name, tool.path.display()));
        options.extend(tools.map(|tool| ["--tool".into(), tool]));
        options.concat()
    }

    /// The [`Cell::arguments`] of each cell of `subject`.
    pub(super) fn arguments(&self, subject: &dyn Subject) -> Vec<String> {
        let mut words = [subject.arguments(), self.options()].concat();
        for index in 1..words.len() {
            // A path that starts with a dash would be taken for an option.
            let is_path =
                ["--program", "--consumer-file", "--expectations"].contains(&&*words[index - 1]);
            if is_path && words[index].starts_with('-') {
                words[index].insert_str(0, "./");
            }
        }
        words
    }
}
