//! What every subject is.

use std::fmt::Debug;
use std::path::Path;

use jitproof_consumers::{Error, Failure, Form, Launch, Needs, Question, Sampling};
use jitproof_profile::Sample;

use crate::truth::{Control, Hit, Truth};

/// A row of the matrix.
pub(crate) trait Subject: Debug + Send + Sync {
    fn name(&self) -> &str;

    /// What it tests, in one sentence. It may be empty.
    fn summary(&self) -> &str;

    /// Whether it is the user's own, so that expectations cannot know it by name.
    fn is_users(&self) -> bool;

    /// The options of `jitproof check` that give this subject again, besides its name.
    fn arguments(&self) -> Vec<String>;

    /// The mistake that is planted in what it announces, as a clause.
    fn planted_fault(&self) -> Option<String>;

    /// Those that it has a truth for.
    fn questions(&self) -> &[Question];

    /// Each must get a sample.
    fn phases(&self) -> &[String];

    /// Whether a stack must be unwound through its native code.
    fn has_native_frames(&self) -> bool;

    /// Why it cannot be recorded and judged in this way on any machine, if it cannot.
    fn suits(&self, form: Form, needs: &Needs) -> Result<(), &'static str>;

    /// The same, for this machine.
    fn runs_here(&self, question: Question, plan: &RunPlan) -> Result<(), &'static str>;

    /// Finds its processes from what they have left in their folder, however early they ended.
    fn find_pids(&self) -> fn(&Path) -> Vec<u32>;

    /// Puts what it needs in `dir`, where it will run.
    fn prepare(&self, plan: &RunPlan, dir: &Path) -> Result<Launch, Error>;

    /// Reads what it has left in `dir`. Fails unless it did all that it promises.
    fn finish(&self, dir: &Path) -> Result<Box<dyn Run>, Failure>;

    /// Checks that samples fell where it says that they do.
    fn confirm_samples(&self, hits: &[Hit]) -> Result<(), String>;
}

/// One run to make.
pub(crate) struct RunPlan<'a> {
    pub(crate) needs: &'a Needs<'a>,
    pub(crate) sampling: Sampling,
    /// Whether it also samples itself, for a [`Control`].
    pub(crate) has_control: bool,
    /// How many times the usual length.
    pub(crate) length: u32,
}

/// A run that is over.
pub(crate) trait Run {
    /// Its processes, starting with the first.
    fn pids(&self) -> Vec<u32>;

    /// What was running at each of `samples`. Those of a tool need not have the witness.
    fn truth(&self, samples: &[Sample], are_ours: bool) -> Result<Truth, String>;

    fn control(&self) -> Result<Control, String>;
}
