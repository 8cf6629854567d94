//! The folder of one recording, and the tools that run in it.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;

use crate::host::{Host, find_program, isolate};
use crate::process::{self, Process};
use crate::text::quoted;
use crate::{Error, Failure, sys};

/// Where a recording is made and read. It is also the home of each tool that runs there.
pub struct Workdir<'a> {
    pub(crate) host: &'a Host,
    pub(crate) path: &'a Path,
    /// What each process gets beyond the usual limit, since the run is long.
    pub extra_time: Duration,
    /// Whether tools must find the program's own files. Reading those takes most of their time.
    pub shows_native_code: bool,
    symbol_root: OnceCell<TempDir>,
    commands: RefCell<Vec<String>>,
}

impl<'a> Workdir<'a> {
    /// `path` is absolute.
    pub fn new(host: &'a Host, path: &'a Path) -> Self {
        let (extra_time, shows_native_code, symbol_root, commands) = Default::default();
        Self { host, path, extra_time, shows_native_code, symbol_root, commands }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.path
    }

    /// The tools that have run since the last call, as lines for a shell.
    pub fn take_commands(&self) -> Vec<String> {
        self.commands.take()
    }

    /// How long any one process may run.
    pub fn time_limit(&self) -> Duration {
        self.host.tools.time_limit + self.extra_time
    }

    /// Runs a tool, and gives what it printed. `label` names it in messages.
    pub(crate) fn run(&self, label: &str, tool: &mut Command) -> Result<Vec<u8>, Failure> {
        self.log(format!("{} > {}", shell_line(tool), quoted(&process::stdout_name(label))));
        Ok(self.spawn(label, tool)?.wait()?.output()?)
    }

    /// Runs a command with the user's own settings, and gives what it printed.
    pub fn ask(&self, words: &[String]) -> Result<String, Failure> {
        let mut command = Command::new(&words[0]);
        let process = Process::start(
            &words[0],
            command.args(&words[1..]).stdin(Stdio::null()),
            self.path,
            self.time_limit(),
        )?;
        Ok(String::from_utf8_lossy(&process.wait()?.output()?).into_owned())
    }

    /// Starts a tool that has to be stopped.
    pub(crate) fn start(&self, label: &str, tool: &mut Command) -> Result<Process, Failure> {
        self.log(format!("# Left running: {}", shell_line(tool)));
        self.spawn(label, tool)
    }

    pub(crate) fn perf(&self, label: &str, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, Failure> {
        self.run(label, &mut self.host.perf()?.command(args, self.path)?)
    }

    pub(crate) fn log(&self, shell_line: String) {
        self.commands.borrow_mut().push(shell_line);
    }

    fn spawn(&self, label: &str, tool: &mut Command) -> Result<Process, Failure> {
        Process::start(label, isolate(tool, self.path), self.path, self.time_limit())
    }

    /// A root in which a tool finds this folder and nothing else, unless it must see native code.
    pub(crate) fn symbol_root(&self) -> Result<Option<&Path>, Error> {
        if self.symbol_root.get().is_none() && !self.shows_native_code {
            let root = self.host.workspace().scratch()?;
            let linked = self.path.canonicalize().and_then(|dir| {
                let link = root.path().join(dir.strip_prefix("/").unwrap_or(&dir));
                link.parent().map_or(Ok(()), fs::create_dir_all)?;
                sys::symlink(&dir, &link)
            });
            linked.map_err(Error::at("link to", self.path))?;
            _ = self.symbol_root.set(root);
        }
        Ok(self.symbol_root.get().map(TempDir::path))
    }

    /// Reads a file that a tool should have written.
    pub(crate) fn read_output(&self, path: impl AsRef<Path>) -> Result<Vec<u8>, String> {
        let name = path.as_ref().file_name().unwrap_or_default().display();
        fs::read(self.path.join(&path))
            .map_err(|error| format!("the tool ended well, but its {name} cannot be read: {error}"))
    }

    /// The error for `output` that makes no sense. The output is kept, even if nothing else is.
    pub(crate) fn not_understood(
        &self,
        tool: &str,
        what: &str,
        why: &str,
        output: &[u8],
    ) -> Failure {
        let keep = || -> io::Result<_> {
            let is_kept = self.host.workspace().kept_at().is_some();
            let dir = if is_kept { self.path.to_owned() } else { env::temp_dir() };
            let prefix = format!("jitproof-{tool}-{what}-");
            let mut file =
                tempfile::Builder::new().prefix(&prefix).suffix(".txt").tempfile_in(dir)?;
            file.write_all(output)?;
            Ok(file.keep()?.1)
        };
        let kept = match keep() {
            Ok(path) => format!("It is kept in {}", path.display()),
            Err(error) => format!("It could not be kept: {error}"),
        };
        format!("{tool}'s {what} is not understood: {why}. {kept}").into()
    }
}

/// A program that is on `PATH` goes by its name, so that the line works on another machine.
fn shell_line(command: &Command) -> String {
    let word = |text: &OsStr| quoted(&text.to_string_lossy());
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some(format!("{}={}", name.to_string_lossy(), word(value?))));
    let name = Path::new(command.get_program()).file_name();
    let name = name.filter(|name| find_program(&name.to_string_lossy()).is_some());
    let words = [name.unwrap_or(command.get_program())].into_iter().chain(command.get_args());
    variables.chain(words.map(word)).collect::<Vec<_>>().join(" ")
}
