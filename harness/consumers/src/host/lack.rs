//! Why a tool cannot be used.

use std::fmt;

use jitproof_profile::SamplerError;

use crate::error::Failure;

/// What stands between a problem and its command, when a [`Lack`] is one line.
pub const BEFORE_FIX: &str = "; to fix it: ";

/// Something that is not installed or not permitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    /// What is wrong.
    pub problem: String,
    /// The command that puts it right, if there is one. It is for the user to run.
    pub fix: Option<String>,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        self.fix.iter().try_for_each(|fix| write!(f, "{BEFORE_FIX}{fix}"))
    }
}

impl From<SamplerError> for Lack {
    fn from(error: SamplerError) -> Self {
        Self { problem: error.to_string(), fix: error.fix().map(str::to_owned) }
    }
}

/// Why a consumer cannot be judged.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// Its cells are `skipped`.
    Lack(Lack),
    /// It is there and hangs, say. Its cells are `error`.
    Broken(String),
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        Self::Cell(match obstacle {
            Obstacle::Lack(lack) => lack.to_string(),
            Obstacle::Broken(reason) => reason,
        })
    }
}

impl Obstacle {
    /// A lack that no one command puts right.
    pub(crate) fn lack(problem: impl Into<String>) -> Self {
        Self::Lack(Lack { problem: problem.into(), fix: None })
    }
}
