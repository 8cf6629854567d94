//! What passes between the judge and the VM's process, through files in the recording's folder.
//!
//! The two are one executable, so none of it needs a version.

use std::fs;
use std::path::Path;
use std::time::Duration;

use jitproof_agent::Backend;
use jitproof_consumers::Sampling;
use jitproof_consumers::versioned::Named;
use jitproof_vm::{Fault, ProgramError};
use serde::{Deserialize, Serialize};

use super::settings::Settings;

/// The child's first argument. Its second is the path of [`ORDER`].
pub(super) const MARKER: &str = "--jitproof-child";
pub(super) const ORDER: &str = "order.json";
pub(super) const ENDING: &str = "ending.json";
/// The copy of the scenario that the child runs, and so the file that its lines are in.
pub(super) const PROGRAM: &str = "program.toy";
/// The folder of the ledger after an `exec`, whose name is that of the one before.
pub(super) const AFTER_EXEC: &str = "after-exec";
/// How the files of the control's samples start.
pub(super) const CONTROL_PREFIX: &str = "control-";

/// How the VM announces its code, in every scenario.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// A mistake to plant.
    pub fault: Option<Fault>,
    /// Whether the agent's writes are [deferred](jitproof_agent::Builder::deferred).
    pub deferred: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) sampling: Sampling,
    pub(super) has_control: bool,
    pub(super) is_kept_alive: bool,
    pub(super) soak: Option<Duration>,
    pub(super) vm: Settings,
    pub(super) emit: Vec<Named<Backend>>,
    pub(super) fault: Option<Named<Fault>>,
    pub(super) deferred: bool,
    /// The function that is `main` after an `exec`.
    pub(super) exec: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Ending {
    Finished(Usage),
    Mistake(ProgramError),
    Failed(String),
}

/// The fields of a [`Control`](crate::truth::Control) that are not in its samples.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Usage {
    pub(super) sample_seconds: f64,
    pub(super) cpu_seconds: f64,
}

impl Ending {
    pub(super) fn take_from(dir: &Path) -> Result<Self, String> {
        let path = dir.join(ENDING);
        let ending = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        _ = fs::remove_file(path);
        ending.ok_or_else(|| "the VM did not run to its end".to_owned())
    }
}
