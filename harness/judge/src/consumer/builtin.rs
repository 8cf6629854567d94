//! jitproof's own profiler: the profile that `report` shows.

use std::cell::OnceCell;
use std::path::PathBuf;

use jitproof_agent::Backend;
use jitproof_profile::{Detail, ProfileOptions, StackFrame};

use super::frame::Frame;
use super::{Consumer, ConsumerInfo, JITDUMP_HAS_NO_INLINING, Needs, Profile};
use crate::Kind;
use crate::error::Failure;
use crate::host::{Host, Obstacle};
use crate::question::Question;
use crate::record::{Recorded, Recorder, SAMPLES};
use crate::score::{Claim, Claims};

pub(super) struct Builtin {
    name: &'static str,
    description: &'static str,
    backend: Backend,
}

pub(super) const FROM_JOURNAL: Builtin = Builtin {
    name: "builtin",
    description: "jitproof's own sampler and resolver, on the journal alone",
    backend: Backend::Journal,
};

pub(super) const FROM_JITDUMP: Builtin = Builtin {
    name: "builtin-jitdump",
    description: "jitproof's own sampler and resolver, on the jitdump",
    backend: Backend::Jitdump,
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
        Ok(Box::new(self.read(recorded)))
    }
}

impl Builtin {
    fn read(&self, recorded: &Recorded) -> Opened {
        let is_forked = |pid| recorded.forks.iter().any(|fork| fork.pid == pid);
        // A forked child that never called its agent has no file.
        let file_of = |&pid: &u32| {
            self.backend.path(recorded.dir, pid).filter(|it| it.exists() || !is_forked(pid))
        };
        Opened {
            recording: recorded.dir.join(SAMPLES),
            files: recorded.pids.iter().filter_map(file_of).collect(),
            by_frame_pointers: OnceCell::new(),
        }
    }
}

struct Opened {
    recording: PathBuf,
    files: Vec<PathBuf>,
    by_frame_pointers: OnceCell<Result<jitproof_profile::Profile, String>>,
}

impl Profile for Opened {
    fn claims(&self, question: Question) -> Result<Claims, Failure> {
        let unwound = (question == Question::StackDwarf).then(|| self.resolve(true));
        let profile = unwound
            .as_ref()
            .unwrap_or_else(|| self.by_frame_pointers.get_or_init(|| self.resolve(false)));
        let stacks = profile.as_ref().map_err(String::clone)?.stacks();
        Ok(stacks.map(|(tid, time_ns, frames)| ((tid, time_ns), claim(question, frames))).collect())
    }
}

impl Opened {
    fn resolve(&self, unwinds: bool) -> Result<jitproof_profile::Profile, String> {
        let options = ProfileOptions {
            jit: self.files.clone(),
            detail: Detail::Lines,
            inlined: jitproof_profile::Inlined::All,
            ignores_stack_copies: !unwinds,
            // The folder has the files of other back ends too.
            is_isolated: true,
            ..Default::default()
        };
        let profile = jitproof_profile::Profile::open(&self.recording, &options)
            .map_err(|error| format!("cannot read {error}"))?;
        // The VM exited cleanly, so nothing excuses a damaged file.
        let damage = profile
            .jit_damage()
            .next()
            .map(|damage| format!("a file of the VM's is damaged {damage}"));
        damage.map_or(Ok(profile), Err)
    }
}

fn claim<'a>(question: Question, mut frames: impl Iterator<Item = StackFrame<'a>>) -> Claim {
    let name = |frame: StackFrame| frame.name.map(Vec::from);
    let line = |frame: StackFrame| frame.line.map(|(file, line)| (file.to_vec(), line));
    match question {
        Question::Function => Claim::Function(frames.find(|it| !it.is_inlined).and_then(name)),
        Question::Line => Claim::Line(frames.next().and_then(line)),
        Question::Inline => {
            let mut is_at_address = true;
            let frames =
                frames.take_while(|it| std::mem::replace(&mut is_at_address, it.is_inlined));
            Frame::inlined_calls(&Vec::from_iter(
                frames.map(|it| Frame { name: name(it), line: line(it) }),
            ))
        }
        Question::StackFp | Question::StackDwarf => {
            Claim::Stack(frames.filter(|it| !it.is_inlined).map(name).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use jitproof_profile::{Fork, Recording, Sample};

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
        recording.samples = Vec::from_iter((1..=3).map(|pid| Sample::new(pid, pid, 50, 0x100)));
        recording.write_to(dir.path().join(SAMPLES)).unwrap();
        let mut recorded = Recorded {
            dir: dir.path(),
            pids: vec![1, 2, 3],
            samples: Vec::new(),
            mappings: Vec::new(),
            forks: recording.forks,
            lost_records: false,
        };
        let opened = FROM_JITDUMP.read(&recorded).resolve(false).unwrap();
        let names =
            Vec::from_iter(opened.stacks().filter_map(|(.., mut frames)| frames.next()?.name));
        assert_eq!(names, ["new", "old", "old"]);
        recorded.pids.push(4);
        assert!(FROM_JITDUMP.read(&recorded).resolve(false).is_err());
    }
}
