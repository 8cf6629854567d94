//! One run of someone else's VM, laid out for each consumer as if it had been recorded for that one.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;

use jitproof_agent::Backend;
use jitproof_profile::Sample;
use jitproof_profile::lint::Format;
use jitproof_profile::probe::SavedFile;
use tempfile::TempPath;

use crate::recorder::{
    BUILTIN, Excerpt, PERF, PERF_DATA, Recorded, SAMPLES, perf_options, read_samples,
};
use crate::{Consumer, Error, Failure, Form, Host, Needs, Question, Workdir};

/// The recordings of the run, and copies of its JIT files.
pub struct Foreign<'a> {
    /// Ours.
    pub recording: &'a Path,
    /// perf's, if it ran [`Self::under_perf`].
    pub perf_data: &'a Path,
    /// All that it wrote.
    pub files: &'a [SavedFile],
}

impl Foreign<'_> {
    /// How often each recorder samples it.
    pub const FREQUENCY_HZ: u32 = 4000;

    /// Whether `consumer` reads perf's recording and not ours; or why it can read neither.
    pub fn needs_perf(consumer: &dyn Consumer) -> Result<bool, &'static str> {
        needs(consumer).map(|it| it.recorder.name() == PERF.name())
    }

    /// The same command, recorded by perf into `perf_data`.
    pub fn under_perf(host: &Host, command: &Command, perf_data: &Path) -> Result<Command, Error> {
        let perf = host.perf().map_err(|_| Error::Usage("perf cannot record here".into()))?;
        let mut wrapped = Command::new(&perf.path);
        wrapped.args(perf_options(host, Self::FREQUENCY_HZ)).args(["--quiet", "-o"]).arg(perf_data);
        // perf puts its own folders first on PATH, which could start another program of that name.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let program = which::which(command.get_program()).map_err(|error| {
            Error::Usage(format!("cannot run {:?}: {error}", command.get_program()))
        })?;
        wrapped.args(["--", "env"]).arg([OsStr::new("PATH"), &path].join(OsStr::new("=")));
        wrapped.arg(program).args(command.get_args());
        wrapped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.get_current_dir().map(|dir| wrapped.current_dir(dir));
        Ok(wrapped)
    }

    /// Those that `consumer` reads, or why there is none.
    pub fn files_for(&self, consumer: &dyn Consumer) -> Result<Vec<&SavedFile>, String> {
        let format = format_of(&needs(consumer)?);
        // The consumer of journals is `report` as it is, which reads every format.
        let files = Vec::from_iter(
            self.files
                .iter()
                .filter(|it| format.is_some_and(|own| own == it.format || own == Format::Journal)),
        );
        let lack = || {
            format!(
                "the program wrote no {}",
                format.filter(|&it| it != Format::Journal).map_or("JIT file", Format::name)
            )
        };
        if files.is_empty() { Err(lack()) } else { Ok(files) }
    }

    /// Puts `files` and the consumer's recording in `dir`.
    pub fn stage(
        &self,
        dir: &Workdir,
        consumer: &dyn Consumer,
        files: &[&SavedFile],
        our_samples: impl FnOnce() -> Vec<Sample>,
    ) -> Result<Recorded, Failure> {
        let pids = files.iter().map(|it| it.pid).collect();
        if Self::needs_perf(consumer) == Ok(false) {
            fs::copy(self.recording, dir.path.join(SAMPLES))
                .map_err(Error::at("write to", dir.path))?;
            let foreign_files = Some(files.iter().map(|it| it.path.clone()).collect());
            return Ok(Recorded { pids, foreign_files, ..Recorded::of(our_samples()) });
        }
        let mut _maps = Vec::new();
        for SavedFile { pid, format, path } in files {
            let placed = match Backend::PerfMap
                .path(dir.path, *pid)
                .filter(|_| *format == Format::PerfMap)
            {
                Some(place) => put_back(path, &place).map(|it| _maps.extend(it)),
                None => {
                    fs::copy(path, dir.path.join(path.file_name().unwrap_or_default())).map(drop)
                }
            };
            placed.map_err(Error::at("copy", path))?;
        }
        let recording =
            fs::read(self.perf_data).map_err(|error| format!("perf left no recording: {error}"))?;
        let to_copy = |path: &Path| {
            let name = path.file_name()?.to_str()?.trim_end_matches(" (deleted)");
            (name.starts_with("jit-") && name.ends_with(".dump")).then(|| dir.path.join(name))
        };
        let moved = Excerpt::default()
            .of_perf_data(&recording, &to_copy)
            .ok_or_else(|| "perf's recording is damaged".to_owned())?;
        fs::write(dir.path.join(PERF_DATA), moved).map_err(Error::at("write to", dir.path))?;
        let (samples, lost_records) = read_samples(dir.path)?;
        Ok(Recorded { pids, lost_records, _maps, ..Recorded::of(samples) })
    }
}

fn needs(consumer: &dyn Consumer) -> Result<Needs<'_>, &'static str> {
    let needs = consumer.needs(Question::Function)?;
    let is_ours = [BUILTIN.name(), PERF.name()].contains(&needs.recorder.name());
    if !is_ours || needs.keeps_alive || consumer.about().form != Form::Samples {
        Err("it must run the program itself, and only the reference VM allows that")
    } else if format_of(&needs).is_none() {
        Err("it reads no jitdump, perf map or journal")
    } else {
        Ok(needs)
    }
}

fn format_of(needs: &Needs) -> Option<Format> {
    match needs.backends[..] {
        [Backend::Jitdump] => Some(Format::Jitdump),
        [Backend::PerfMap] => Some(Format::PerfMap),
        [Backend::Journal] => Some(Format::Journal),
        _ => None,
    }
}

/// Profilers look for a map in one place. Gives that, unless the map is still there.
fn put_back(copy: &Path, place: &Path) -> io::Result<Option<TempPath>> {
    match File::create_new(place) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
        created => {
            let (mut file, path) = (created?, TempPath::try_from_path(place)?);
            io::copy(&mut File::open(copy)?, &mut file).map(|_| Some(path))
        }
    }
}
