//! jitproof's own profiler: the profile that `report` shows.

use std::cell::OnceCell;
use std::path::Path;

use jitproof_agent::Backend;
use jitproof_profile::{Detail, Inlined, Profile, ProfileOptions, StackFrame};

use super::interface::{About, Consumer, JITDUMP_HAS_NO_INLINING, Kind, Needs, Reader};
use crate::recorder::{BUILTIN, SAMPLES};
use crate::{Answer, Failure, Frame, Host, Level, Obstacle, Question, Recorded, Workdir};

pub(super) struct Builtin(About<'static>, Backend);

pub(super) const FROM_JOURNAL: Builtin = Builtin(
    About::new(
        "builtin",
        "jitproof's own sampler and resolver, on the journal alone",
        Kind::Builtin,
    ),
    Backend::Journal,
);

pub(super) const FROM_JITDUMP: Builtin = Builtin(
    About::new(
        "builtin-jitdump",
        "jitproof's own sampler and resolver, on the jitdump",
        Kind::Builtin,
    ),
    Backend::Jitdump,
);

impl Consumer for Builtin {
    fn about(&self) -> About<'_> {
        self.0
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        match (self.1, question) {
            (Backend::Jitdump, Question::Inline) => Err(JITDUMP_HAS_NO_INLINING),
            (backend, _) => Ok(Needs::new(BUILTIN, &[backend])),
        }
    }

    fn version(&self, _: &Host) -> Result<String, Obstacle> {
        Ok(env!("CARGO_PKG_VERSION").into())
    }

    fn open<'a>(&'a self, dir: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let [by_frame_pointers, unwound] = [const { OnceCell::new() }; 2];
        Ok(Box::new(move |question| {
            let unwinds = question == Question::StackDwarf;
            let profile = if unwinds { &unwound } else { &by_frame_pointers };
            let profile = profile
                .get_or_init(|| self.resolve(dir.path, dir.shows_native_code, recorded, unwinds));
            let stacks = profile.as_ref().map_err(String::clone)?.stacks();
            let stacks = stacks.map(|(tid, time_ns, all)| ((tid, time_ns), frames(question, all)));
            Ok(Answer::Stacks(stacks.collect()))
        }))
    }
}

impl Builtin {
    fn resolve(
        &self,
        dir: &Path,
        shows_native_code: bool,
        recorded: &Recorded,
        unwinds: bool,
    ) -> Result<Profile, String> {
        let is_forked = |pid| recorded.forks.iter().any(|fork| fork.pid == pid);
        // A forked child that never called its agent has no file.
        let file_of =
            |&pid: &u32| self.1.path(dir, pid).filter(|it| it.exists() || !is_forked(pid));
        let options = ProfileOptions {
            jit: recorded
                .foreign_files
                .clone()
                .unwrap_or_else(|| recorded.pids.iter().filter_map(file_of).collect()),
            detail: Detail::Lines,
            inlined: Inlined::All,
            ignores_stack_copies: !unwinds,
            // The folder has the files of other back ends too.
            is_isolated: true,
            skips_native_files: !shows_native_code,
            ..Default::default()
        };
        let profile = Profile::open(dir.join(SAMPLES), &options)
            .map_err(|error| format!("cannot read {error}"))?;
        // The reference VM exited cleanly, so nothing excuses a damaged file.
        let damage = profile.jit_damage().next().filter(|_| recorded.foreign_files.is_none());
        let damage = damage.map(|damage| format!("a file of the VM's is damaged {damage}"));
        damage.map_or(Ok(profile), Err)
    }
}

/// The callers are left out unless they are asked for.
fn frames<'a>(question: Question, all: impl Iterator<Item = StackFrame<'a>>) -> Vec<Frame> {
    let mut is_wanted = true;
    let wanted = all.take_while(|it| {
        std::mem::replace(&mut is_wanted, it.is_inlined || question.level() == Level::Stack)
    });
    let frame = |it: StackFrame| Frame {
        name: it.name.map(Vec::from),
        line: it.line.map(|(file, line)| (file.to_vec(), line)),
        is_inlined: it.is_inlined,
    };
    wanted.map(frame).collect()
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
        let mut recorded =
            Recorded { pids: vec![1, 2, 3], forks: recording.forks, ..Recorded::default() };
        let opened = FROM_JITDUMP.resolve(dir.path(), false, &recorded, false).unwrap();
        let names =
            Vec::from_iter(opened.stacks().filter_map(|(.., mut frames)| frames.next()?.name));
        assert_eq!(names, ["new", "old", "old"]);
        recorded.pids.push(4);
        assert!(FROM_JITDUMP.resolve(dir.path(), false, &recorded, false).is_err());
    }
}
