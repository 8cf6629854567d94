//! jitproof's own profiler.

use std::iter;

use jitproof_agent::Backend;
use jitproof_profile::{Damage, ReadError, Resolved, Sample, Timeline};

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
        let Self { backend, add, .. } = *self;
        let mut timeline = Timeline::default();
        for path in recorded.pids.iter().filter_map(|&pid| backend.path(recorded.dir, pid)) {
            let unreadable = |why: String| format!("cannot read the {backend}: {why}");
            let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
            let damage = add(&mut timeline, &bytes).map_err(|e| unreadable(e.to_string()))?;
            // The VM exited cleanly, so nothing excuses a damaged file.
            if let Some(damage) = damage.first() {
                return Err(unreadable(damage.to_string()).into());
            }
        }
        Ok(Box::new(Opened { timeline, samples: &recorded.samples }))
    }
}

struct Opened<'a> {
    timeline: Timeline,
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
        let code_at = |address| self.timeline.resolve(sample.pid, sample.time_ns, address);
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
            Question::StackDwarf => stack(&self.timeline.unwind(sample)),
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
