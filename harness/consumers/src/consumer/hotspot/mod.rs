//! Hotspot's perfparser, which reads perf's recordings for Hotspot and for Qt Creator.

mod stream;

use std::env::consts::ARCH;
use std::path::PathBuf;
use std::process::Command;

use jitproof_agent::Backend;

use super::interface::{About, Consumer, Needs, Reader};
use super::perf;
use crate::host::{distribution, version_in};
use crate::{Answer, Failure, Host, Lack, Obstacle, Question, Recorded, Workdir};

const PROGRAM: &str = "hotspot-perfparser";
const STREAM: &str = "hotspot.perfparser";

pub(super) struct Hotspot(About<'static>, Backend);

pub(super) const WITH_MAP: Hotspot = Hotspot(
    About::of_tool(PROGRAM, "hotspot-map", "Hotspot's perfparser, with /tmp/perf-PID.map"),
    Backend::PerfMap,
);

pub(super) const WITH_JITDUMP: Hotspot = Hotspot(
    About::of_tool(PROGRAM, "hotspot-jitdump", "Hotspot's perfparser, after perf inject --jit"),
    Backend::Jitdump,
);

pub(super) const WITH_IMAGE: Hotspot = Hotspot(
    About::of_tool(
        PROGRAM,
        "hotspot-image",
        "Hotspot's perfparser, on code that runs from ELF files",
    ),
    Backend::Image,
);

impl Consumer for Hotspot {
    fn about(&self) -> About<'_> {
        self.0
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        let needs = perf::needs(self.1, question)?;
        // Unlike perf, it expands inlined calls in any stack.
        if question == Question::Inline { perf::needs(self.1, Question::Line) } else { Ok(needs) }
    }

    /// That of perfparser, which Hotspot does not number with its own releases.
    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let path = find(host)?;
        let version = host.tools.ask_version(PROGRAM, &path)?.and_then(|answer| {
            version_in(&answer, |answer| answer.trim().strip_prefix("perfparser "))
        });
        let version = version
            .map_err(|why| Obstacle::lack(format!("{} does not work: {why}", path.display())))?;
        perf::can_record(host, self.1).map(|()| version)
    }

    fn open<'a>(&'a self, dir: &'a Workdir, _: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let mut parser = Command::new(find(dir.host)?);
        parser.args(["--input", perf::input(dir, self.1)?, "--output", STREAM]);
        parser.args(["--max-frames", &Question::StackFp.depth().to_string()]);
        if let Some(root) = dir.symbol_root()? {
            parser.arg("--sysroot").arg(root);
        }
        dir.run(PROGRAM, &mut parser)?;
        dir.log(format!("# To see the result: hotspot {STREAM}"));
        let stream = dir.read_output(STREAM)?;
        let stacks = stream::read(&stream)
            .map_err(|error| dir.not_understood(PROGRAM, "output", &error.to_string(), &stream))?;
        Ok(Box::new(move |_| Ok(Answer::Stacks(stacks.clone()))))
    }
}

fn find(host: &Host) -> Result<PathBuf, Obstacle> {
    let debian = format!("/usr/lib/{ARCH}-linux-gnu/libexec");
    let folders = [&*debian, "/usr/libexec", "/usr/lib64/libexec", "/usr/lib/libexec"];
    let usual_paths = folders.map(|folder| PathBuf::from(folder).join(PROGRAM));
    host.tools.locate_or(PROGRAM, usual_paths).ok_or_else(|| {
        let problem = format!("{PROGRAM} is not on PATH or in its usual folder");
        Obstacle::Lack(Lack { problem, fix: distribution::install_package("hotspot") })
    })
}
