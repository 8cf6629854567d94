//! jitproof's own profiler.

use std::io::ErrorKind;
use std::iter;

use jitproof_agent::Backend;
use jitproof_profile::{Damage, Lineage, Moment, ReadError, Resolved, Sample, Timeline};

use super::{Consumer, ConsumerInfo, JITDUMP_HAS_NO_INLINING, Needs, Profile};
use crate::Kind;
use crate::error::Failure;
use crate::host::{Host, Obstacle};
use crate::question::Question;
use crate::record::{Recorded, Recorder};
use crate::score::{Claim, Claims};

pub(super) struct Builtin {
    name: &'static str,
    description: &'static str,
    backend: Backend,
    add: AddFile,
}

type AddFile = fn(&mut Timeline, &[u8]) -> Result<Vec<Damage>, ReadError>;

pub(super) const FROM_JOURNAL: Builtin = Builtin {
    name: "builtin",
    description: "jitproof's own sampler and resolver, on the journal alone",
    backend: Backend::Journal,
    add: Timeline::add_journal,
};

pub(super) const FROM_JITDUMP: Builtin = Builtin {
    name: "builtin-jitdump",
    description: "jitproof's own sampler and resolver, on the jitdump",
    backend: Backend::Jitdump,
    add: Timeline::add_jitdump,
};

impl Consumer for Builtin {
    fn info(&self) -> ConsumerInfo<'_> {
        ConsumerInfo { name: self.name, description: self.description, kind: Kind::Builtin }
    }

    fn needs(&self, question: Question) -> Result<Needs, &'static str> {
        match (self.backend, question) {
            (Backend::Jitdump, Question::Inline) => Err(JITDUMP_HAS_NO_INLINING),
            (backend, _) => Ok(Needs { recorder: Recorder::Builtin, backends: vec![backend] }),
        }
    }

    fn version(&self, _: &Host) -> Result<String, Obstacle> {
        Ok(env!("CARGO_PKG_VERSION").into())
    }

    fn open<'a>(&self, _: &Host, recorded: &'a Recorded) -> Result<Box<dyn Profile + 'a>, Failure> {
        Ok(Box::new(self.read(recorded)?))
    }
}

impl Builtin {
    fn read<'a>(&self, recorded: &'a Recorded) -> Result<Opened<'a>, String> {
        let Self { backend, add, .. } = *self;
        let unreadable = |why: String| format!("cannot read the {backend}: {why}");
        let (mut timeline, mut silent_pids) = (Timeline::default(), Vec::new());
        for &pid in &recorded.pids {
            let Some(path) = backend.path(recorded.dir, pid) else { continue };
            let is_forked = recorded.forks.iter().any(|fork| fork.pid == pid);
            let bytes = match std::fs::read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound && is_forked => {
                    silent_pids.push(pid);
                    continue;
                }
                read => read.map_err(|error| unreadable(error.to_string()))?,
            };
            let damage = add(&mut timeline, &bytes).map_err(|e| unreadable(e.to_string()))?;
            // The VM exited cleanly, so nothing excuses a damaged file.
            if let Some(damage) = damage.first() {
                return Err(unreadable(damage.to_string()));
            }
        }
        Ok(Opened { timeline, silent_pids, lineage: &recorded.lineage, samples: &recorded.samples })
    }
}

struct Opened<'a> {
    timeline: Timeline,
    /// Forked children that never called their agent, and so have no file.
    silent_pids: Vec<u32>,
    lineage: &'a Lineage,
    samples: &'a [Sample],
}

impl Profile for Opened<'_> {
    fn claims(&self, question: Question) -> Result<Claims, Failure> {
        let claim = |sample: &Sample| ((sample.tid, sample.time_ns), self.claim(question, sample));
        Ok(self.samples.iter().map(claim).collect())
    }
}

impl Opened<'_> {
    fn claim(&self, question: Question, sample: &Sample) -> Claim {
        let announcer = (self.lineage.ancestry(sample.pid, sample.time_ns))
            .find(|moment| !self.silent_pids.contains(&moment.pid));
        let code_at = |address| {
            let Moment { pid, time_ns, .. } = announcer?;
            self.timeline.resolve(pid, time_ns, address)
        };
        let name_at = |address| code_at(address).map(|code| code.name().to_owned());
        let stack = |callers: &[u64]| {
            let calls = callers.iter().map(|address| address.wrapping_sub(1));
            Claim::Stack(iter::once(sample.address).chain(calls).map(name_at).collect())
        };
        match question {
            Question::Function => Claim::Function(name_at(sample.address)),
            Question::Line => Claim::Line(code_at(sample.address).and_then(file_and_line)),
            Question::Inline => Claim::Inlined(code_at(sample.address).map(inlined_calls)),
            Question::StackFp => stack(&sample.callers),
            Question::StackDwarf => stack(&sample.unwind(code_at)),
        }
    }
}

fn file_and_line(code: Resolved) -> Option<(Vec<u8>, u32)> {
    Some((code.source_file().unwrap_or_default().to_owned(), code.line()?))
}

fn inlined_calls(code: Resolved) -> Vec<(String, u32)> {
    let calls = code.inline_chain().into_iter();
    calls.map(|call| (String::from_utf8_lossy(call.name).into(), call.call_line)).collect()
}

#[cfg(test)]
mod tests {
    use jitproof_profile::{Fork, Recording};

    use super::*;

    /// Process 1 loads `old` at time 10, and `new` over it at 30.
    fn dump() -> Vec<u8> {
        let mut dump = [0x4A69_5444, 1, 40, 62, 0, 1, 0, 0, 0, 0].map(u32::to_le_bytes).concat();
        for (time_ns, name) in [(10, b"old\0"), (30, b"new\0")] {
            let (size, pid) = (61 << 32, 1);
            dump.extend([size, time_ns, pid, 0, 0x100, 1, time_ns].map(u64::to_le_bytes).concat());
            dump.extend(name.iter().chain(&[0x90]));
        }
        dump
    }

    #[test]
    fn only_a_forked_child_may_lack_a_file_and_it_has_the_code_of_the_fork() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("jit-1.dump"), dump()).unwrap();
        let mut recording = Recording::default();
        recording.forks = vec![
            Fork { pid: 2, parent_pid: 1, time_ns: 20 },
            Fork { pid: 3, parent_pid: 2, time_ns: 40 },
        ];
        let mut recorded = Recorded {
            dir: dir.path(),
            pids: vec![1, 2, 3],
            samples: Vec::new(),
            mappings: Vec::new(),
            lineage: Lineage::of(&recording),
            forks: recording.forks,
            lost_records: false,
        };
        let opened = FROM_JITDUMP.read(&recorded).unwrap();
        for (pid, name) in [(1, "new"), (2, "old"), (3, "old")] {
            let claim = opened.claim(Question::Function, &Sample::new(pid, pid, 50, 0x100));
            assert!(matches!(claim, Claim::Function(Some(it)) if it == name.as_bytes()), "{pid}");
        }
        recorded.pids.push(4);
        assert!(FROM_JITDUMP.read(&recorded).is_err());
    }
}
