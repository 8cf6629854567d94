//! What the tests share.

pub(crate) mod allocator;
pub(crate) mod jitdump;
pub(crate) mod journal;
pub(crate) mod os;
pub(crate) mod shortage;

use std::path::{Path, PathBuf};
use std::process;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use jitproof_agent::{
    Agent, Backend, Builder, Cfa, Code, CodeId, CodeRange, Inline, Kind, Line, Listing,
    ListingKind, UnwindRule,
};
use tempfile::TempDir;

pub(crate) const FILE_BACKENDS: &[Backend] =
    &[Backend::PerfMap, Backend::Jitdump, Backend::Journal];

const INSIDE: &str = "JITPROOF_TEST_INSIDE";
pub(crate) const DEFERRED: (&str, &str) = ("JITPROOF_TEST_DEFERRED", "1");

/// Runs the calling test again, alone in a new process, and `body` only there. A process has one
/// perf map, one series of ids and one file size limit, and a fork copies all of its agents.
pub(crate) fn in_own_process(body: impl FnOnce()) {
    in_own_process_with(&[], body);
}

/// As [`in_own_process`], twice: the second time, [`Files`] builds deferred agents.
pub(crate) fn in_each_mode(body: impl Fn()) {
    in_own_process(&body);
    // qemu 7.2 aborts when a forked child starts a thread in place of one of its parent's.
    let is_under_qemu = cfg!(unix) && jitproof_testkit::is_emulated();
    if env::var_os(INSIDE).is_none() && !is_under_qemu {
        in_own_process_with(&[DEFERRED], body);
    }
}

pub(crate) fn is_deferred() -> bool {
    env::var_os(DEFERRED.0).is_some()
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to hold");
        thread::sleep(Duration::from_millis(1));
    }
}

pub(crate) fn in_own_process_with(variables: &[(&str, &str)], body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return body();
    }
    let scratch = tempfile::tempdir().unwrap();
    let output = jitproof_testkit::target_command(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .envs([(INSIDE, "1"), jitproof_testkit::INSTA_ROOT])
        .envs(["TMPDIR", "TMP"].map(|name| (name, scratch.path())))
        .env_remove("JITPROOF_EMIT")
        .env_remove("JITPROOF_DIR")
        .env_remove("JITPROOF_LINES")
        .env_remove("JITPROOF_DEFERRED")
        .env_remove("INTEL_JIT_PROFILER64")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let passed = output.status.success() && stdout.contains(" 1 passed;");
    assert!(passed, "{} with {variables:?}\n{stdout}\n{stderr}", output.status);
    let from_insta = |line: &str| line.contains(".snap");
    assert!(stderr.lines().all(from_insta), "the agent must print nothing:\n{stderr}");
}

/// The files of one process, which go when this does.
pub(crate) struct Files {
    pub(crate) dir: PathBuf,
    pid: u32,
    _owned_dir: Option<TempDir>,
}

impl Files {
    pub(crate) fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { dir: dir.path().into(), pid: process::id(), _owned_dir: Some(dir) }
    }

    pub(crate) fn of(dir: &Path, pid: u32) -> Self {
        Self { dir: dir.into(), pid, _owned_dir: None }
    }

    pub(crate) fn of_child(&self, pid: u32) -> Self {
        Self::of(&self.dir, pid)
    }

    pub(crate) fn builder(&self, backends: &[Backend]) -> Builder {
        let builder = Agent::builder().dir(&self.dir).deferred(is_deferred());
        backends.iter().copied().fold(builder, Builder::backend)
    }

    pub(crate) fn agent(&self, backends: &[Backend]) -> Agent {
        self.builder(backends).build().unwrap()
    }

    pub(crate) fn path(&self, backend: Backend) -> PathBuf {
        backend.path(&self.dir, self.pid).unwrap()
    }

    pub(crate) fn ring(&self, backend: Backend) -> PathBuf {
        self.path(backend).with_added_extension("ring")
    }

    /// With what is in its ring: this process's thread must write that, and a dead one's is recovered.
    pub(crate) fn read(&self, backend: Backend) -> Vec<u8> {
        #[cfg(target_os = "linux")]
        if self.pid != process::id() && self.ring(backend).exists() {
            for recovery in jitproof_profile::recover(&self.ring(backend)).unwrap() {
                recovery.added_bytes.unwrap();
            }
        }
        let is_head_at_tail = |ring: Vec<u8>| ring[24..32] == ring[32..40];
        wait_until(|| ring_header(&self.ring(backend)).is_none_or(is_head_at_tail));
        fs::read(self.path(backend)).unwrap()
    }

    pub(crate) fn perf_map(&self) -> String {
        String::from_utf8(self.read(Backend::PerfMap)).unwrap()
    }

    pub(crate) fn jitdump(&self) -> jitdump::Dump {
        jitdump::parse(&self.read(Backend::Jitdump))
    }

    pub(crate) fn journal(&self) -> journal::Journal {
        journal::parse(&self.read(Backend::Journal))
    }
}

fn ring_header(path: &Path) -> Option<Vec<u8>> {
    let mut header = vec![0; 64];
    std::io::Read::read_exact(&mut fs::File::open(path).ok()?, &mut header).ok()?;
    Some(header)
}

impl Drop for Files {
    fn drop(&mut self) {
        // Most tests make none.
        let _ = fs::remove_file(self.path(Backend::PerfMap));
        let _ = fs::remove_file(self.ring(Backend::PerfMap));
    }
}

#[track_caller]
pub(crate) fn assert_private(path: &Path) {
    cfg_select! {
        windows => {
            let mut others = os::trustees(path);
            others.retain(|it| !["SY", "BA"].contains(&&**it));
            assert_eq!(others, ["user"], "{path:?}");
        }
        _ => {
            let mode = std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).unwrap());
            assert_eq!(mode & 0o777, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
        }
    }
}

/// One range of 16 bytes.
pub(crate) fn at(address: u64) -> [CodeRange<'static>; 1] {
    [CodeRange::new(address, &[0x90; 16])]
}

pub(crate) fn load(agent: &Agent, name: &str, address: u64) -> CodeId {
    agent.load(&Code::new(name, &at(address))).unwrap()
}

/// The two ranges of [`with_full_code`], filled with bytes that tell its versions apart.
pub(crate) fn split(hot: u64, cold: u64, bytes: &[u8; 20]) -> [CodeRange<'_>; 2] {
    [CodeRange::new(hot, &bytes[..12]), CodeRange::new(cold, &bytes[12..])]
}

/// A code that uses every field of the event model.
pub(crate) fn with_full_code<R>(hot: u64, cold: u64, act: impl FnOnce(&Code<'_>) -> R) -> R {
    let ranges = split(hot, cold, &[0xa1; 20]);
    let inlines = [Inline::new("dot", 11).source_file("math.js"), Inline::new("mul", 21).parent(0)];
    let lines = [
        Line::new(0, 9),
        Line::new(0, 10).column(3),
        Line::new(4, 20).inline(0),
        Line::new(8, 30).column(5).inline(1),
        Line::new(16, 12),
    ];
    let (bytecode, ir) = ([Line::new(0, 1), Line::new(14, 2)], [Line::new(2, 1)]);
    let unwind = [
        UnwindRule::new(1, Cfa::Sp(16)).saved_fp(-16),
        UnwindRule::new(4, Cfa::Fp(16)).saved_fp(-16).return_address(-8),
        UnwindRule::new(19, Cfa::Sp(8)),
    ];
    act(&Code::new("norm", &ranges)
        .kind(Kind::OutOfLine)
        .tier("opt")
        .source_file("vector.js")
        .lines(&lines)
        .inlines(&inlines)
        .listing(Listing::new(ListingKind::Ir, "v0 = imul v1, v1\n", &ir))
        .listing(Listing::new(ListingKind::Bytecode, "call dot\nreturn\n", &bytecode))
        .unwind(&unwind))
}
