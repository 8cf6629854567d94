//! Linux perf, with a perf map, a jitdump or images.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;

use jitproof_agent::Backend;

use super::interface::{About, Consumer, JITDUMP_HAS_NO_INLINING, Needs, Reader};
use super::script::{self, Printed};
use crate::recorder::{PERF, PERF_DATA, PERF_DWARF};
use crate::{Answer, Failure, Frame, Host, Lack, Obstacle, Question, Recorded, Workdir};

const INJECTED: &str = "injected.data";
const NO_STACKS: &str = "-G";
/// perf keeps an addr2line running for each file that it has looked at.
const FILES_AT_ONCE: usize = 100;
/// With libdw, perf unwinds the files from `perf inject` only if their paths start `/tmp/jitted-`.
const UNWINDABLE_PREFIX: &str = "jitted-";

pub(super) struct PerfScript(About<'static>, Backend);

pub(super) const WITH_MAP: PerfScript = PerfScript(
    About::of_tool("perf", "perf-map", "perf record and perf script, with /tmp/perf-PID.map"),
    Backend::PerfMap,
);

pub(super) const WITH_JITDUMP: PerfScript = PerfScript(
    About::of_tool(
        "perf",
        "perf-jitdump",
        "perf record, perf inject --jit and perf script, with a jitdump",
    ),
    Backend::Jitdump,
);

pub(super) const WITH_IMAGE: PerfScript = PerfScript(
    About::of_tool(
        "perf",
        "perf-image",
        "perf record and perf script alone, on code that runs from ELF files",
    ),
    Backend::Image,
);

impl Consumer for PerfScript {
    fn about(&self) -> About<'_> {
        self.0
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        needs(self.1, question)
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        can_record(host, self.1)?;
        Ok(host.perf()?.version.clone())
    }

    fn lack(&self, host: &Host, question: Question) -> Option<Lack> {
        let perf = host.perf().ok()?;
        match question {
            Question::Line => perf.lack_for_lines(),
            Question::Inline => perf.lack_for_lines().or_else(|| perf.lack_for_unwinding()),
            Question::StackDwarf => perf.lack_for_unwinding(),
            _ => None,
        }
    }

    fn open<'a>(&'a self, dir: &'a Workdir, _: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let script = Script { dir, input: input(dir, self.1)? };
        Ok(Box::new(move |question| {
            let samples = script.ask(question)?.into_iter();
            Ok(Answer::Stacks(samples.map(|sample| (sample.key, sample.frames)).collect()))
        }))
    }
}

/// The recording from which perf, or a tool that reads perf's recordings, answers `question`.
pub(super) fn needs(backend: Backend, question: Question) -> Result<Needs<'static>, &'static str> {
    let recorder = match (backend, question) {
        (_, Question::Function | Question::StackFp) => PERF,
        (Backend::PerfMap, _) => return Err("a perf map holds no lines, inlining or unwind rules"),
        (Backend::Jitdump, Question::Inline) => return Err(JITDUMP_HAS_NO_INLINING),
        (_, Question::Line) => PERF,
        // perf expands inlined calls only in the frames that it has unwound.
        (_, Question::Inline | Question::StackDwarf) => PERF_DWARF,
    };
    let unwinds_dump = (backend, question) == (Backend::Jitdump, Question::StackDwarf);
    Ok(Needs {
        tmp_prefix: unwinds_dump.then_some(UNWINDABLE_PREFIX),
        ..Needs::new(recorder, &[backend])
    })
}

/// Whether perf can make the [`input`] for `backend` here.
pub(super) fn can_record(host: &Host, backend: Backend) -> Result<(), Obstacle> {
    let lack = host.perf()?.lack_for_inject().filter(|_| backend == Backend::Jitdump);
    lack.map_or(Ok(()), |lack| Err(Obstacle::Lack(lack)))
}

/// The name of the recording, with any jitdump worked in. Consumers that share it make it once.
pub(super) fn input(dir: &Workdir, backend: Backend) -> Result<&'static str, Failure> {
    if backend != Backend::Jitdump {
        return Ok(PERF_DATA);
    }
    let output = dir.path.join(INJECTED);
    if !output.exists() {
        let args = ["inject", "--jit", "-i", PERF_DATA, "-o", INJECTED];
        dir.perf("perf inject", &args).inspect_err(|_| _ = fs::remove_file(output))?;
    }
    Ok(INJECTED)
}

struct Script<'a> {
    dir: &'a Workdir<'a>,
    input: &'static str,
}

impl Script<'_> {
    fn ask(&self, question: Question) -> Result<Vec<Printed>, Failure> {
        match question {
            Question::Function => self.script("perf script", "tid,time,ip,sym", &[NO_STACKS]),
            Question::Line => self.sources("tid,time,ip,srcline", &[NO_STACKS]),
            Question::Inline => {
                let options = ["--inline", "--max-stack=1"];
                let mut samples = self.sources("tid,time,ip,sym,srcline", &options)?;
                samples.iter_mut().for_each(|sample| Frame::inline_in_last(&mut sample.frames));
                Ok(samples)
            }
            Question::StackFp | Question::StackDwarf => {
                let depth = format!("--max-stack={}", max_frames(self.dir, question));
                self.script("perf script for stacks", "tid,time,ip,sym", &[&depth])
            }
        }
    }

    /// Asks for source positions, of only the samples that perf puts in a file of generated code.
    /// For the rest it would have addr2line read the VM's own debug data, which takes seconds.
    ///
    /// Every sample comes first with no frames, and those that were asked about come again.
    fn sources(&self, fields: &str, options: &[&str]) -> Result<Vec<Printed>, Failure> {
        let mut samples = self.script("perf script for files", "tid,time,ip,dso", &[NO_STACKS])?;
        let files: Option<BTreeSet<_>> = samples.iter().map(file_name).collect();
        let files =
            files.ok_or_else(|| "perf script printed a sample without its file".to_owned())?;
        let generated: Vec<_> =
            files.into_iter().filter(|name| self.dir.path.join(name).is_file()).collect();
        samples.iter_mut().for_each(|sample| sample.frames.clear());
        for batch in generated.chunks(FILES_AT_ONCE) {
            let only = format!("--dsos={}", batch.join(","));
            let options = [options, &[&only]].concat();
            samples.extend(self.script("perf script for sources", fields, &options)?);
        }
        Ok(samples)
    }

    fn script(&self, label: &str, fields: &str, options: &[&str]) -> Result<Vec<Printed>, Failure> {
        let script = ["script", "-i", self.input, "--ns", "--no-inline", "-F", fields];
        let mut args: Vec<_> = script.iter().chain(options).map(OsStr::new).collect();
        if let Some(root) = self.dir.symbol_root()? {
            args.extend([OsStr::new("--symfs"), root.as_os_str()]);
        }
        let samples = script::samples(&self.dir.perf(label, &args)?)
            .map_err(|why| format!("the output of {label} is not understood: {why}"))?;
        if options.contains(&NO_STACKS) && samples.iter().any(|sample| sample.frames.len() != 1) {
            return Err(format!("{label} did not print one address for each sample").into());
        }
        Ok(samples)
    }
}

/// Enough for the generated frames that are judged, and for any native ones between them.
pub(super) fn max_frames(dir: &Workdir, question: Question) -> usize {
    if dir.shows_native_code { Question::StackFp.depth() } else { question.depth() }
}

/// The field `dso` puts `(PATH)` where a name would be.
fn file_name(sample: &Printed) -> Option<String> {
    let path = sample.frames.first()?.name.as_deref()?.strip_suffix(b")")?;
    let name = path.rsplit(|byte| b"/(".contains(byte)).next()?;
    Some(String::from_utf8_lossy(name).into_owned())
}
