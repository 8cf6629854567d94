//! The child's side of a recording: the VM, with the timer sampler around it if need be.
//!
//! The child is the parent's own executable, so what passes between them needs no version.

use std::error::Error as StdError;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use jitproof_vm::{Options, Program, ProgramError, Repeat};
use serde::{Deserialize, Serialize};

use super::{Take, timer};
use crate::Error;
use crate::scenario::{Origin, Settings};

const MARKER: &str = "--jitproof-child";
const ENDING: &str = "ending.json";
/// The copy of the scenario that the child runs, and so the file that its lines are in.
pub(crate) const PROGRAM: &str = "program.toy";
/// The CPU time that a user's program gets at first.
const SOAK: Duration = Duration::from_millis(500);

type AnyError = Box<dyn StdError>;

/// If this process was started by a [`Check`](crate::Check) to be its VM, does that and exits.
/// Otherwise does nothing. Call it first in `main`.
pub fn enter_if_child() {
    let mut args = env::args_os().skip(1);
    if args.next().is_none_or(|arg| arg != MARKER) {
        return;
    }
    let ended = Order::receive(args.next().unwrap_or_default()).and_then(|order| {
        let ending = order.run().unwrap_or_else(|error| Ending::Failed(error.to_string()));
        Ok(fs::write(ENDING, serde_json::to_vec(&ending)?)?)
    });
    if let Err(error) = &ended {
        eprintln!("{error}");
    }
    std::process::exit(if ended.is_ok() { 0 } else { 2 })
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Sampling {
    /// The child is sampled from its start.
    Inherited,
    /// The parent attaches a sampler, then writes a byte to the child's stdin.
    Attached,
    /// The child samples itself.
    Timer,
    /// The child samples itself slowly, and gives a debugger a place to stop.
    Probes,
}

/// What the child is to do, in its working directory.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    sampling: Sampling,
    soak: Option<Duration>,
    vm: Settings,
    emit: Vec<String>,
    fault: Option<String>,
    deferred: bool,
}

pub(crate) struct CommandLine {
    pub(crate) program: PathBuf,
    pub(crate) args: [String; 2],
}

/// How the run ended.
#[derive(Serialize, Deserialize)]
pub(super) enum Ending {
    Finished,
    Mistake(ProgramError),
    Failed(String),
}

impl Ending {
    pub(super) fn take_from(dir: &Path) -> Result<Self, String> {
        let path = dir.join(ENDING);
        let ending = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        _ = fs::remove_file(path);
        ending.ok_or_else(|| "the VM did not run to its end".to_owned())
    }
}

impl Order {
    pub(super) fn new(take: &Take, sampling: Sampling) -> Self {
        Self {
            sampling,
            soak: (take.scenario.origin == Origin::User).then(|| SOAK * take.length),
            vm: take.scenario.vm.clone(),
            emit: take.needs.backends.iter().map(ToString::to_string).collect(),
            fault: take.fault.map(|fault| fault.to_string()),
            deferred: take.deferred,
        }
    }

    pub(super) fn command_line(&self) -> Result<CommandLine, Error> {
        let failed = |cause| Error::Io { action: "start this program again".into(), cause };
        let order = serde_json::to_string(self).map_err(|error| failed(error.into()))?;
        Ok(CommandLine {
            program: env::current_exe().map_err(failed)?,
            args: [MARKER.into(), order],
        })
    }

    /// `argument` is the order; or the path of a file that holds it, in the folder to work in.
    fn receive(argument: OsString) -> Result<Self, AnyError> {
        let path = Path::new(&argument);
        let Some(dir) = path.parent().filter(|_| path.is_absolute()) else {
            return Ok(serde_json::from_slice(argument.as_encoded_bytes())?);
        };
        env::set_current_dir(dir)?;
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    fn run(&self) -> Result<Ending, AnyError> {
        let program = match Program::from_bytes(PROGRAM, &fs::read(PROGRAM)?) {
            Ok(program) => program,
            Err(mistake) => return Ok(Ending::Mistake(mistake)),
        };
        let options = self.options()?;
        if self.sampling == Sampling::Attached {
            io::stdin().read_exact(&mut [0])?;
        }
        let outcome = match self.sampling {
            Sampling::Timer => timer::run(&program, options)?,
            Sampling::Probes => timer::probe(&program, options)?,
            _ => jitproof_vm::run(&program, options, &mut io::sink())?,
        };
        Ok(match (outcome.error, outcome.dropped_events) {
            (Some(mistake), _) => Ending::Mistake(mistake),
            (None, 0) => Ending::Finished,
            // A consumer cannot be blamed for what it was never told.
            (None, count) => Ending::Failed(format!("its agent could not write {count} events")),
        })
    }

    fn options(&self) -> Result<Options, AnyError> {
        let mut options = self.vm.options();
        options.emit = self.emit.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
        options.fault = self.fault.as_deref().map(str::parse).transpose()?;
        options.deferred = self.deferred;
        options.emit_dir = Some(env::current_dir()?);
        options.ledger_dir = options.emit_dir.clone();
        options.repeat = self.soak.map_or_else(Repeat::default, Repeat::Soak);
        Ok(options)
    }
}
