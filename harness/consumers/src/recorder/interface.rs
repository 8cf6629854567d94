//! What passes between a program, its recorder and the consumers.

use std::ffi::OsString;
use std::path::PathBuf;

use jitproof_agent::Backend;
use jitproof_profile::{Fork, Mapping, Sample};
use serde::{Deserialize, Serialize};

use crate::process::Process;
use crate::{Failure, Host, Workdir};

/// How often jitproof's recorders sample a running thread.
pub const FREQUENCY_HZ: u32 = 8000;
/// Where a program under [`Sampling::Probes`] saves the samples that a debugger stopped at.
pub const PROBES: &str = "probes.bin";
/// The file that a program which is kept alive makes once its work is done. It ends when that goes.
pub const WAITING: &str = "waiting";

/// Samples a program. Consumers whose recorders have one name can share a recording.
pub trait Recorder: Sync {
    /// A part of the name of the recording's folder.
    fn name(&self) -> &str;

    /// What the program must do to be sampled.
    fn sampling(&self, _: &Host) -> Sampling {
        Sampling::Inherited
    }

    /// Runs the program until its work is done.
    fn record(&self, dir: &Workdir, launch: &Launch) -> Result<Recorded, Failure>;
}

/// What a recorder needs of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampling {
    /// Nothing: it is sampled from its start.
    Inherited,
    /// It waits for a byte on its stdin, which comes once a sampler is attached.
    Attached,
    /// It samples itself, and saves that under [`timer_samples_name`](crate::timer_samples_name).
    Timer,
    /// It samples itself slowly, and gives a debugger a place to stop.
    Probes,
}

/// How to start the program, in the recording's folder.
pub struct Launch {
    /// The executable.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Variables that its consumers need it to have.
    pub env: Vec<(&'static str, PathBuf)>,
    /// Where it announces its code.
    pub backends: Vec<Backend>,
    /// Whether it stays when its work is done. See [`WAITING`].
    pub is_kept_alive: bool,
}

impl Launch {
    /// The program, and then its arguments.
    pub(crate) fn words(&self) -> Vec<OsString> {
        [self.program.clone().into()].into_iter().chain(self.args.iter().cloned()).collect()
    }
}

/// What a consumer may see of a recording, besides the files in its folder.
#[derive(Default)]
pub struct Recorded {
    /// The executable.
    pub program: PathBuf,
    /// The program's processes, starting with the first.
    pub pids: Vec<u32>,
    /// None if a tool took them for itself.
    pub samples: Vec<Sample>,
    /// The kernel dropped records that need not have been samples.
    pub lost_records: bool,
    /// These two come only from our own sampler, and not from the timer.
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) forks: Vec<Fork>,
    /// The program, if it is kept alive. It ends with this.
    pub(crate) _alive: Option<Process>,
    /// The JIT files, if the program is not the reference VM and so puts them anywhere.
    pub(crate) foreign_files: Option<Vec<PathBuf>>,
    /// Maps that were put where profilers look. They go with this.
    pub(crate) _maps: Vec<tempfile::TempPath>,
}

impl Recorded {
    pub(crate) fn of(samples: Vec<Sample>) -> Self {
        Self { samples, ..Self::default() }
    }
}
