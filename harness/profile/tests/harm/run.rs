//! One recording of `spin.c`, which perf can read again and again.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use jitproof_profile::lint;
use jitproof_testkit::{Perf, c_compiler, output_of};

use crate::assemble::{Fields, join};
use crate::{A, B, DUMP};

pub(crate) struct Run {
    perf: Perf,
    pub(crate) pid: u64,
    /// Just before the code at `A` ran, and the code at `B`.
    pub(crate) times_ns: [u64; 2],
}

impl Run {
    pub(crate) fn record() -> Self {
        let perf = Perf::new();
        let (source, program) = (perf.dir().join("spin.c"), perf.dir().join("spin"));
        fs::write(&source, include_str!("spin.c")).unwrap();
        output_of(c_compiler().arg(source).arg("-o").arg(&program));
        let printed = perf.record(&[], &Command::new(program));
        let numbers: Vec<u64> = printed.split(' ').map(|it| it.parse().unwrap()).collect();
        Self { perf, pid: numbers[0], times_ns: [numbers[1], numbers[2]] }
    }

    /// The right loads for the code at `A` and `B`.
    pub(crate) fn loads(&self) -> [Fields; 2] {
        [(1, A, "alpha"), (2, B, "beta")].map(|(index, start, name)| {
            DUMP.load(self.times_ns[0], index, start..start + 16, name)
                .set("pid", self.pid)
                .set("tid", self.pid)
        })
    }

    /// Writes a dump, which must break just these rules.
    #[track_caller]
    pub(crate) fn write_dump(&self, name: &str, parts: &[Fields], rules: &[&str]) {
        let path = self.perf.dir().join(name.replace("PID", &self.pid.to_string()));
        fs::write(&path, join(parts)).unwrap();
        assert_breaks(&path, rules);
    }

    /// Whether `perf inject` succeeds.
    pub(crate) fn inject(&self) -> bool {
        let args = ["inject", "--jit", "-i", "raw.data", "-o", "injected.data"];
        self.tool().args(args).output().unwrap().status.success()
    }

    pub(crate) fn script(&self, data: &str, fields: &str) -> String {
        output_of(self.tool().args(["script", "-i", data, "-F", fields]))
    }

    /// What perf calls the generated code with this dump, in the order of time.
    #[track_caller]
    pub(crate) fn names(&self, parts: &[Fields], rules: &[&str]) -> Vec<String> {
        self.write_dump("jit-PID.dump", parts, rules);
        assert!(self.inject(), "{rules:?}");
        self.names_in("injected.data")
    }

    #[track_caller]
    pub(crate) fn names_by_map(&self, map: &str, rules: &[&str]) -> Vec<String> {
        let name = format!("perf-{}.map", self.pid);
        let mut file =
            tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in("/tmp").unwrap();
        file.write_all(map.as_bytes()).unwrap();
        assert_breaks(file.path(), rules);
        self.names_in("raw.data")
    }

    /// Only samples in the loops count: elsewhere they come by chance.
    fn names_in(&self, data: &str) -> Vec<String> {
        let script = self.script(data, "ip,sym");
        let samples = script.split('\n').filter_map(|line| line.trim_start().split_once(' '));
        let is_in_loop =
            |address| [A, B].iter().any(|start| (start + 4..start + 9).contains(&address));
        let in_loops = samples.filter(|(at, _)| u64::from_str_radix(at, 16).is_ok_and(is_in_loop));
        let mut names: Vec<_> = in_loops.map(|(_, name)| name.to_owned()).collect();
        names.dedup();
        names
    }

    /// With no build-id cache, where the code of one dump would stand in for that of the next.
    fn tool(&self) -> Command {
        let mut perf = Command::new("perf");
        perf.args(["--buildid-dir", "/dev/null"]).current_dir(self.perf.dir());
        perf.env("HOME", self.perf.dir()).env("DEBUGINFOD_URLS", "");
        perf
    }
}

#[track_caller]
fn assert_breaks(path: &Path, rules: &[&str]) {
    let findings = lint::file(path).unwrap().findings;
    assert_eq!(findings.iter().map(|finding| finding.rule.name).collect::<Vec<_>>(), rules);
}
