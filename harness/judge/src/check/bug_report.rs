//! A report on one failing cell that the tool's maintainers can act on without jitproof.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jitproof_consumers::text::{printable, quoted};
use jitproof_consumers::{
    Answer, Consumer, Error, Excerpt, Form, Host, Kind, Needs, Recorded, Workdir,
};

use crate::cell::Cell;
use crate::score::{Example, grade_all};
use crate::truth::Truth;
use crate::verdict::Verdict;

/// The recording that a cell was judged on.
pub(super) struct Scene<'a> {
    pub(super) host: &'a Host,
    pub(super) consumer: &'a dyn Consumer,
    pub(super) needs: &'a Needs<'a>,
    /// What the program does.
    pub(super) summary: &'a str,
    pub(super) dir: &'a Path,
    pub(super) recorded: &'a Recorded,
    pub(super) truth: &'a Truth,
    /// The tools' command lines, from recording to answer.
    pub(super) commands: Vec<String>,
}

/// A user's name for something may hold anything, and may be too long to add to.
pub(super) fn file_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    name.chars().take(100).map(plain).collect()
}

impl Scene<'_> {
    /// Gives the report's folder. There is one if the check keeps its files, and a real tool failed.
    pub(super) fn report(
        &self,
        cell: &Cell,
        example: Option<&Example>,
    ) -> Result<Option<String>, Error> {
        let has_failed =
            cell.kind == Kind::Real && matches!(cell.verdict, Verdict::Fail | Verdict::Error);
        let Some(root) = self.host.workspace().kept_at().filter(|_| has_failed) else {
            return Ok(None);
        };
        let version = cell.version.as_deref().unwrap_or_default();
        let parts = [&*cell.consumer, version, &cell.scenario, &cell.question().to_string()];
        let folder = root.join("reports").join(parts.map(file_name).join("."));
        self.write(&folder, cell, example).map_err(Error::at("write to", &folder))?;
        Ok(Some(folder.display().to_string()))
    }

    fn write(&self, folder: &Path, cell: &Cell, example: Option<&Example>) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let times_ns = Some(HashSet::from_iter(example.map(|it| it.key.1)));
        let smallest_first = [
            Excerpt {
                times_ns: times_ns.clone(),
                names: Some(example.map(|it| it.names.clone()).unwrap_or_default()),
            },
            Excerpt { times_ns, names: None },
            Excerpt::default(),
        ];
        let can_replay =
            cfg!(unix) && self.consumer.about().form == Form::Samples && !self.needs.keeps_alive;
        let mut script = None;
        for excerpt in smallest_first.iter().filter(|_| can_replay) {
            script = self.replay(excerpt, folder, cell, example)?;
            if script.is_some() {
                break;
            }
        }
        match &script {
            Some(script) => fs::write(folder.join("run.sh"), script)?,
            None => {
                Excerpt::default().copy(
                    self.dir,
                    folder,
                    &self.needs.backends,
                    &self.recorded.pids,
                )?;
                copy_files(self.dir, folder, is_output)?;
            }
        }
        fs::write(folder.join("README.md"), self.readme(cell, example, script.is_some()))
    }

    /// Runs the tool on an excerpt. If it makes the same mistake, `folder` gets the files, and this
    /// gives a script that does the same.
    fn replay(
        &self,
        excerpt: &Excerpt,
        folder: &Path,
        cell: &Cell,
        example: Option<&Example>,
    ) -> io::Result<Option<String>> {
        // The recording has the paths of its files in it, so the script must use this one again.
        let prefix = self.needs.tmp_prefix.unwrap_or("jit-report-");
        let stage = tempfile::Builder::new().prefix(prefix).tempdir_in("/tmp")?;
        let outside =
            excerpt.copy(self.dir, stage.path(), &self.needs.backends, &self.recorded.pids)?;
        let inputs = Vec::from_iter(fs::read_dir(&stage)?.flatten().map(|entry| entry.path()));
        let mut dir = Workdir::new(self.host, stage.path());
        dir.shows_native_code = true;
        if !with_replaced(&outside, stage.path(), || self.fails_alike(&dir, cell, example))? {
            return Ok(None);
        }
        copy_files(stage.path(), folder, |path| {
            inputs.iter().any(|it| it == path) || is_output(path)
        })?;

        let stage = quoted(&stage.path().to_string_lossy());
        let mut script = format!(
            "#!/bin/sh\n# The recording looks for its files in this folder.\nset -ex\nmkdir -p {stage}\n\
             cp \"$(dirname \"$0\")\"/* {stage}\ncd {stage}\n"
        );
        for path in &outside {
            let [folder, name] = [path.parent(), path.file_name().map(Path::new)]
                .map(|it| quoted(&it.unwrap_or(path).to_string_lossy()));
            _ = writeln!(script, "mkdir -p {folder}\ncp {name} {folder}");
        }
        Ok(Some(script + &dir.take_commands().join("\n") + "\nhead -v -c 2000 ./*.out\n"))
    }

    fn fails_alike(&self, dir: &Workdir, cell: &Cell, example: Option<&Example>) -> bool {
        let answer =
            self.consumer.open(dir, self.recorded).and_then(|reader| reader(cell.question()));
        match (answer, example) {
            (Ok(Answer::Stacks(stacks)), Some(example)) => {
                let graded = grade_all(cell.question(), self.truth, &stacks);
                graded.iter().any(|it| it.key == example.key && it.mistake() == example.mistake)
            }
            (Err(jitproof_consumers::Failure::Cell(reason)), None) => {
                cell.reason.starts_with(&reason)
            }
            _ => false,
        }
    }

    fn readme(&self, cell: &Cell, example: Option<&Example>, has_script: bool) -> String {
        let block = |lines: &[String]| {
            let nothing = lines.is_empty().then(|| "    (nothing)\n".to_owned());
            lines
                .iter()
                .map(|line| format!("    {}\n", printable(line)))
                .chain(nothing)
                .collect::<String>()
        };
        let (about, version) = (self.consumer.about(), cell.version.as_deref().unwrap_or_default());
        let mut text = format!(
            "# {} {} gets JIT code wrong\n\nWhat ran, on {}: {}.\n\nThe program is a small VM. {}\n\n",
            printable(about.tool.unwrap_or(about.name)),
            printable(version),
            printable(&cell.host),
            printable(if about.description.is_empty() { about.name } else { about.description }),
            self.summary,
        );
        if let Some(Example { key: (tid, _), place, mistake, .. }) = example {
            let [truth, claim] = [&mistake.truth, &mistake.claim].map(|lines| block(lines));
            let level = cell.level;
            _ = write!(
                text,
                "## The {level} of one sample\n\nThread {tid}, {place}.\n\nExpected:\n\n{truth}\nGot:\n\n{claim}\n"
            );
        }
        _ = write!(text, "## In the whole run\n\n{}\n", block(&[cell.explanation()]));
        text += "## To see it\n\n";
        if has_script {
            text + "Run `sh run.sh`. It runs only the tool's own commands, in the folder that it names, and shows \
                    what they print. The files beside it are cut down to that sample, if the mistake survives that.\n"
        } else {
            text + "These commands gave the `.out` files. They need the running program, or gave another \
                    answer when they were tried again. The program's JIT files are beside this one.\n\n"
                + &block(&self.commands)
        }
    }
}

/// What a tool printed, and the settings that it ran with.
fn is_output(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "out") || path.ends_with("perfconfig")
}

fn copy_files(from: &Path, to: &Path, is_wanted: impl Fn(&Path) -> bool) -> io::Result<()> {
    let mut wanted = fs::read_dir(from)?.flatten().filter(|entry| is_wanted(&entry.path()));
    wanted.try_for_each(|entry| fs::copy(entry.path(), to.join(entry.file_name())).map(drop))
}

/// Does `work` while each of `files` holds its namesake in `parts`.
fn with_replaced<T>(files: &[PathBuf], parts: &Path, work: impl FnOnce() -> T) -> io::Result<T> {
    let wholes = files.iter().map(fs::read).collect::<io::Result<Vec<_>>>()?;
    let part = |file: &PathBuf| fs::read(parts.join(file.file_name().unwrap_or_default()));
    let result = files.iter().try_for_each(|file| fs::write(file, part(file)?)).map(|()| work());
    files.iter().zip(wholes).try_for_each(|(file, whole)| fs::write(file, whole))?;
    result
}
