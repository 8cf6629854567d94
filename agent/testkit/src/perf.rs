//! Real perf, confined to a temporary directory.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{output_of, wrap};

/// One recording. The agent's files go beside it, and all go when this does.
pub struct Perf {
    dir: TempDir,
    data: &'static str,
}

impl Default for Perf {
    fn default() -> Self {
        Self::new()
    }
}

impl Perf {
    /// With nothing recorded yet.
    pub fn new() -> Self {
        Self { dir: tempfile::tempdir().expect("a temporary directory"), data: "raw.data" }
    }

    /// As perf prints it, such as `6.1.187`.
    pub fn version() -> Option<String> {
        let printed = Command::new("perf").arg("--version").output().ok()?.stdout;
        Some(str::from_utf8(&printed).ok()?.strip_prefix("perf version ")?.trim().into())
    }

    /// Where the agent is told to write.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Records `program`, and returns what it printed.
    pub fn record(&self, options: &[&str], program: &Command) -> String {
        output_of(&mut self.recorder(options, program))
    }

    /// Runs `perf inject --jit`, whose result is read from now on.
    pub fn inject(&mut self) {
        output_of(self.perf().args(["inject", "--jit", "-i", self.data, "-o", "injected.data"]));
        self.data = "injected.data";
    }

    /// Runs `perf script`, `report` or `annotate` on the recording.
    pub fn read(&self, args: &[&str]) -> String {
        output_of(self.perf().args(args).args(["-i", self.data]))
    }

    /// Records `program` with one back end, and returns the names that perf gives to its generated
    /// code, in the order of time and without immediate repeats.
    pub fn story(backend: &str, program: &mut Command) -> Vec<String> {
        let mut perf = Self::new();
        perf.record(&[], program.env("JITPROOF_EMIT", backend));
        if backend == "jitdump" {
            perf.inject();
        }
        let script = perf.read(&["script", "-F", "ip,sym,dso"]);
        let is_generated = |line: &&str| {
            line.contains(&*perf.dir().to_string_lossy()) || line.contains("(/tmp/perf-")
        };
        let names =
            script.lines().filter(is_generated).filter_map(|it| it.split_whitespace().nth(1));
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.dedup();
        names
    }

    /// The command that [`record`](Self::record) runs.
    pub fn recorder(&self, options: &[&str], program: &Command) -> Command {
        let mut perf = self.perf();
        // Small buffers, as an ordinary user's recordings share one allowance of locked memory.
        perf.args(["record", "-k", "mono", "-e", "cpu-clock:u", "-F", "2000", "-m", "32"]);
        // Without the vDSO's build id, `perf annotate` leaves a copy of it in /tmp.
        perf.args(["--no-bpf-event", "--buildid-all", "--no-buildid-cache", "-o", self.data]);
        // perf sets this variable, on which cranelift-jit leaves a perf map of its own.
        perf.args(options).args(["--", "env", "-u", "PERF_BUILDID_DIR"]);
        wrap(&mut perf, program).env("JITPROOF_DIR", self.dir());
        perf
    }

    fn perf(&self) -> Command {
        let mut perf = Command::new("perf");
        // perf keeps a cache under `HOME`, and would look for debug files on the network.
        perf.current_dir(self.dir()).env("HOME", self.dir()).env("TMPDIR", self.dir());
        perf.env("DEBUGINFOD_URLS", "").env_remove("PERF_BUILDID_DIR");
        perf
    }
}
