//! Has the runtimes that a command may start announce their code, and removes the files that this causes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io, thread};

use tempfile::TempDir;

use super::end::holds_within;
use super::sys;
use crate::formats::file::perf_map_path;
use crate::runtime::{Purpose, RUNTIMES, Runtime, Trial, Value};

const LIBRARY_NAME: &str = "libjitproof_collector.so";
/// Where the collector writes, inside the folder.
const COLLECTOR_FOLDERS: [&str; 2] = ["java", "vtune"];
const TIME_FOR_TRIAL: std::time::Duration = std::time::Duration::from_secs(10);

/// The variables that were added to a command. Any program can start any runtime, so they are
/// those of all runtimes. The folder that they name goes when this is dropped.
pub struct Switches {
    /// It has one folder, whose name other users cannot list. A process that changes its user
    /// knows the name, and can write there.
    outer: TempDir,
    folder: PathBuf,
    purpose: Purpose,
    /// Those that the command would have had.
    own_variables: BTreeMap<OsString, OsString>,
    set: Vec<Set>,
    notes: Vec<String>,
}

struct Set {
    runtime: &'static Runtime,
    /// What was added to each variable, as it shows in an environment.
    additions: Vec<String>,
}

impl std::fmt::Debug for Switches {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Switches").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Switches {
    /// `library` is the collector for Java and VTune's API, or empty. `None` unless this is Linux.
    pub fn add_to(
        command: &mut Command,
        library: &[u8],
        purpose: Purpose,
    ) -> io::Result<Option<Self>> {
        if !cfg!(target_os = "linux") {
            return Ok(None);
        }
        let outer = tempfile::Builder::new().prefix("jitproof-").tempdir()?;
        let inner = tempfile::Builder::new().prefix("").rand_bytes(16).tempdir_in(&outer)?;
        let mut own_variables = BTreeMap::from_iter(env::vars_os());
        for (name, value) in command.get_envs() {
            own_variables.remove(name);
            own_variables.extend(value.map(|value| (name.into(), value.into())));
        }
        let (folder, (set, notes)) = (inner.keep(), Default::default());
        let mut switches = Self { outer, folder, purpose, own_variables, set, notes };
        let runtimes = || RUNTIMES.iter().filter(|it| it.is_for(purpose));
        let library_lack = switches.fill_folder(library)?;

        let words =
            [command.get_program()].into_iter().chain(command.get_args()).map(OsString::from);
        let variables = switches
            .own_variables
            .iter()
            .map(|(name, value)| [&**name, value].join(OsStr::new("=")));
        let settings = Vec::from_iter(words.chain(variables)).join(OsStr::new(" "));
        let (settings, program) =
            (settings.to_string_lossy(), Path::new(command.get_program()).to_owned());
        let working_folder = command.get_current_dir().unwrap_or(Path::new(".")).to_owned();
        let is_command = |runtime: &Runtime| {
            runtime.has_program(&program.file_name().unwrap_or_default().to_string_lossy())
        };
        let decide = |runtime: &'static Runtime| match runtime.variables {
            _ if has_own_switch(runtime, &settings) => Err("it has switches of your own"),
            _ if runtime.strays.is_some_and(|it| it.is_unasked_log.is_some())
                && tempfile::tempfile_in(&working_folder).is_err() =>
            {
                Err(
                    "it would have to write to the working folder; run it in one that it may write to",
                )
            }
            variables if variables.iter().any(|it| !switches.fits(it.1)) => Err(
                "the temporary folder's path cannot go in an option; choose another with TMPDIR",
            ),
            variables if variables.iter().any(|(_, it)| text_of(*it).contains("{library}")) => {
                library_lack.map_or(Ok(()), Err)
            }
            _ => switches.try_out(runtime, is_command(runtime).then_some(&*program)),
        };
        let decisions = thread::scope(|scope| {
            let spawn = |runtime: &'static Runtime| {
                runtime.trial.map(|_| scope.spawn(move || decide(runtime)))
            };
            let trials = runtimes().zip(Vec::from_iter(runtimes().map(spawn)));
            Vec::from_iter(trials.map(|(runtime, trial)| {
                trial.map_or_else(
                    || decide(runtime),
                    |it| it.join().expect("a trial does not panic"),
                )
            }))
        });

        let mut others = Vec::new();
        for (runtime, decision) in runtimes().zip(decisions) {
            let variables = decision.map_or(Vec::new(), |()| switches.variables_of(runtime));
            command.envs(variables.iter().map(|(name, _, value)| (name, value)));
            let shown = variables.iter().map(|(name, _, value)| format!("{name}={value:?}"));
            match decision {
                _ if !is_command(runtime) => others.extend(variables.iter().map(|it| it.0)),
                Ok(()) if variables.is_empty() => {}
                Ok(()) => switches.notes.push(format!(
                    "for {}, jitproof has set {}",
                    runtime.name,
                    Vec::from_iter(shown).join(" ")
                )),
                Err(why) => switches
                    .notes
                    .push(format!("jitproof has set nothing for {}: {why}", runtime.name)),
            }
            let additions = Vec::from_iter(variables.into_iter().map(|(_, addition, _)| addition));
            switches.set.extend((!additions.is_empty()).then_some(Set { runtime, additions }));
        }
        if !others.is_empty() {
            let names = others.join(", ");
            switches.notes.push(format!(
                "for any runtime that the command starts, jitproof has set {names}. --as-is turns that off"
            ));
        }
        Ok(Some(switches))
    }

    /// What was set, for the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Where a process that was gone before it was looked at has put its files.
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        COLLECTOR_FOLDERS.iter().map(|name| self.folder.join(name)).chain([self.folder.clone()])
    }

    /// The runtime that wrote a file only because of these variables. `start` is the file's, and
    /// `settings` are the process's arguments and variables, if they could be read.
    pub(super) fn cause_of(
        &self,
        start: &[u8],
        settings: Option<&str>,
    ) -> Option<&'static Runtime> {
        let is_cause = |Set { runtime, additions }: &&Set| {
            let Some(strays) = runtime.strays else { return false };
            let has_sign = memchr::memmem::find(start, strays.sign.as_bytes()).is_some();
            let Some(settings) = settings else { return has_sign };
            let program = settings.split(' ').next().and_then(|it| it.rsplit('/').next());
            let ours = self.set.iter().flat_map(|it| &it.additions).map(String::as_str);
            let theirs = ours
                .chain([strays.echo])
                .fold(settings.to_owned(), |rest, it| rest.replacen(it, "", 1));
            (has_sign || start.is_empty() && program.is_some_and(|it| runtime.has_program(it)))
                && additions.iter().all(|it| settings.contains(it))
                && !has_own_switch(runtime, &theirs)
        };
        self.set.iter().find(is_cause).map(|it| it.runtime)
    }

    /// A JVM does not start without the library that its variable names. So for processes that run
    /// on, only the files go. Gives the folder that stays.
    pub(super) fn leave_library(self) -> PathBuf {
        for entry in self.folders().flat_map(fs::read_dir).flatten().flatten() {
            let path = entry.path();
            if entry.file_name() != LIBRARY_NAME && !self.folders().any(|it| it == path) {
                _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            }
        }
        self.outer.keep()
    }

    /// Gives why the library cannot be used, if it cannot.
    fn fill_folder(&self, library: &[u8]) -> io::Result<Option<&'static str>> {
        sys::set_mode(self.outer.path(), 0o711)?;
        for folder in self.folders() {
            fs::create_dir_all(&folder).and_then(|()| sys::set_mode(&folder, 0o1777))?;
        }
        let write = |(name, contents): (&str, &[u8])| {
            let path = self.folder.join(name);
            fs::write(&path, contents).and_then(|()| sys::set_mode(&path, 0o644))
        };
        for runtime in RUNTIMES {
            let edited = |text| runtime.edited(text, self.purpose);
            runtime
                .files
                .iter()
                .try_for_each(|(name, text)| write((name, edited(text).as_bytes())))?;
        }
        Ok(if library.is_empty() {
            Some("this build of jitproof has no collector")
        } else if write((LIBRARY_NAME, library)).is_err() {
            Some("the temporary folder has no room for the collector; choose another with TMPDIR")
        } else if !sys::may_run_code_from(&self.folder) {
            Some("no library can be loaded from the temporary folder; choose another with TMPDIR")
        } else {
            None
        })
    }

    /// Lists have no one way to quote a path.
    fn fits(&self, value: Value) -> bool {
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        matches!(value, Value::IfUnset(_))
            || !text_of(value).contains('{')
            || self.folder.to_str().is_some_and(|it| it.chars().all(is_plain))
    }

    fn filled(&self, value: Value) -> String {
        text_of(value)
            .replace("{library}", &self.folder.join(LIBRARY_NAME).to_string_lossy())
            .replace("{folder}", &self.folder.to_string_lossy())
    }

    /// Each one's name, what is added to it, and its whole value.
    fn variables_of(&self, runtime: &Runtime) -> Vec<(&'static str, String, OsString)> {
        let variable = |&(name, value): &(&'static str, Value)| {
            let ours = runtime.edited(&self.filled(value), self.purpose);
            let (addition, whole) = match (value, self.own_variables.get(OsStr::new(name)).cloned())
            {
                (Value::IfUnset(_), Some(theirs)) if !theirs.is_empty() => return None,
                (Value::IfUnset(_), _) => (format!("{name}={ours}"), ours.into()),
                (Value::Before(_, separator), Some(theirs)) if !theirs.is_empty() => {
                    (ours.clone(), [ours.into(), theirs].join(OsStr::new(separator)))
                }
                (Value::After(_, separator), theirs) if theirs != Some(OsString::new()) => (
                    ours.clone(),
                    [theirs.unwrap_or_default(), ours.into()].join(OsStr::new(separator)),
                ),
                (Value::Before(..) | Value::After(..), _) => (ours.clone(), ours.into()),
            };
            Some((name, addition, whole))
        };
        runtime.variables.iter().filter_map(variable).collect()
    }

    /// Without the `command` itself, it tries the program on `PATH`, which is what a launcher finds.
    fn try_out(&self, runtime: &Runtime, command: Option<&Path>) -> Result<(), &'static str> {
        let Some(Trial { arguments, without }) = runtime.trial else { return Ok(()) };
        let beside = command.map(|it| it.with_file_name(runtime.programs[0]));
        let is_first = |it: &&Path| {
            it.file_name().is_some_and(|it| it.to_string_lossy().starts_with(runtime.programs[0]))
        };
        let program =
            command.filter(is_first).or(beside.as_deref()).unwrap_or(runtime.programs[0].as_ref());
        let mut trial = Command::new(program);
        trial.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        trial.envs(runtime.variables.iter().map(|&(name, value)| (name, self.filled(value))));
        without.iter().for_each(|name| _ = trial.env_remove(name));
        let mut child = trial.spawn().or(Err("it cannot be started"))?;
        holds_within(TIME_FOR_TRIAL, || !matches!(child.try_wait(), Ok(None)));
        let status = child.kill().and_then(|()| child.wait());
        let map = perf_map_path(child.id());
        if runtime.strays.is_some() {
            _ = [map.with_file_name(format!("jit-{}.dump", child.id())), map].map(fs::remove_file);
        }
        status
            .ok()
            .filter(|it| it.success())
            .map(drop)
            .ok_or("this version does not take the switches")
    }
}

/// Removes the logs in `folder` that a process wrote only because of our variables.
pub(super) fn remove_logs(folder: &Path, runtime: &Runtime, pid: u32, settings: Option<&str>) {
    let Some(is_unasked) = runtime.strays.and_then(|it| it.is_unasked_log) else { return };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|it| is_unasked(&it.path(), pid, settings)) {
        _ = fs::remove_file(entry.path());
    }
}

fn has_own_switch(runtime: &Runtime, settings: &str) -> bool {
    runtime.own_switches.iter().any(|switch| settings.contains(switch))
}

fn text_of(value: Value) -> &'static str {
    let (Value::IfUnset(text) | Value::Before(text, _) | Value::After(text, _)) = value;
    text
}
