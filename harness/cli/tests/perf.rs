//! `jitproof run` under the real perf.
//!
//! Where perf or binutils cannot run, these are ignored with the reason; but they fail if a glob in
//! `JITPROOF_REQUIRE` matches `perf-jitdump`.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use globset::Glob;
use libtest_mimic::{Arguments, Failed, Trial};

const CONSUMER: &str = "perf-jitdump";

/// Dividing is slow, so most samples belong to line 4. The listings name it in their comments.
const PROGRAM: &str = "\
fn work(n) {
  let x = 0;
  while n > 0 {
    x = ((x + 123456789) % n + 987654321) % n * 5 & 0xffff;
    n = n - 1;
  }
  return x;
}
fn main() {
  let f = work;
  while cpu_us() < 300000 { f(20000); }
}
";

/// (tier, `--lines`, the extension of the file that perf must name, text on a hot line of it)
const CASES: [(&str, &str, &str, &str); 5] = [
    ("baseline", "source", "toy", "987654321"),
    ("baseline", "bytecode", "bytecode", "line 4"),
    ("opt", "source", "toy", "987654321"),
    ("opt", "bytecode", "bytecode", "line 4"),
    ("opt", "ir", "ir", "line 4"),
];

fn main() -> ExitCode {
    let args = Arguments::from_args();
    let lack = lack();
    let globs = env::var("JITPROOF_REQUIRE").unwrap_or_default();
    let matches = |glob: &str| {
        Glob::new(glob.trim()).is_ok_and(|glob| glob.compile_matcher().is_match(CONSUMER))
    };
    let is_required = globs.split(',').any(matches);
    let trials = CASES.map(|(tier, lines, extension, hot_text)| {
        let name = format!("perf_shows::{tier}::{lines}");
        match lack.clone() {
            Some(lack) if is_required => Trial::test(name, || Err(lack.into())),
            Some(lack) => jitproof_testkit::ignored(name, lack, &args),
            None => Trial::test(name, move || perf_shows(tier, lines, extension, hot_text)),
        }
    });
    libtest_mimic::run(&args, trials.into()).exit_code()
}

fn lack() -> Option<String> {
    let missing = jitproof_judge::unavailable_consumers().expect("the machine can be surveyed");
    if let Some((_, lack)) = missing.iter().find(|(name, _)| *name == CONSUMER) {
        return Some(lack.to_string());
    }
    let is_missing = |tool: &&str| Command::new(tool).arg("--version").output().is_err();
    let tool = ["addr2line", "objdump"].into_iter().find(is_missing)?;
    Some(format!("perf needs {tool}, from binutils"))
}

fn perf_shows(tier: &str, lines: &str, extension: &str, hot_text: &str) -> Result<(), Failed> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    fs::write(dir.join("hot.toy"), PROGRAM)?;
    // Without the vDSO's build id, `perf annotate` leaves a copy of it in /tmp.
    let record =
        "record -k mono -e cpu-clock:u -m 32 --no-bpf-event --buildid-all -N -o raw.data --";
    let run = format!("run hot.toy --tier {tier} --emit jitdump --out . --lines {lines}");
    let program = [env!("CARGO_BIN_EXE_jitproof")];
    perf(dir, record.split(' ').chain(program).chain(run.split(' ')))?;
    perf(dir, "inject --jit -i raw.data -o perf.data".split(' '))?;

    let names = perf(dir, "script -F ip,sym".split(' '))?;
    let work = names.split_whitespace().find(|name| name.starts_with(&format!("{tier}:work#")));
    let work = work.ok_or("no sample fell in `work`")?;
    let script = ["script", "-F", "ip,sym,srcline", "--full-source-path", "--symbols", work];
    let script = perf(dir, script)?;
    let places: Vec<_> = script.lines().filter(|line| !line.ends_with(work)).collect();
    assert_eq!(places.len(), names.matches(work).count(), "every sample has a line");

    let count = |place: &&&str| places.iter().filter(|other| other == place).count();
    let hottest = places.iter().max_by_key(count).ok_or("perf printed no line")?;
    let (file, line) = hottest.trim().rsplit_once(':').ok_or(hottest)?;
    assert_eq!(Path::new(file).extension(), Some(extension.as_ref()));
    assert!(places.iter().all(|place| place.trim().starts_with(file)), "{script}");
    let text = fs::read_to_string(file)?;
    let hot_line = text.lines().nth(line.parse::<usize>()? - 1).ok_or("there is no such line")?;
    assert!(hot_line.contains(hot_text), "{hottest} is `{hot_line}`");

    let annotated = perf(dir, ["annotate", "--stdio", "--symbol", work])?;
    assert!(annotated.contains(hot_line.trim()), "`{hot_line}` is not in:\n{annotated}");
    Ok(())
}

/// Runs perf apart from the user's configuration and caches.
fn perf<'a>(dir: &Path, args: impl IntoIterator<Item = &'a str>) -> Result<String, Failed> {
    let mut perf = Command::new("perf");
    perf.args(args).current_dir(dir).env_clear().env("HOME", dir);
    let output = perf.envs(env::var_os("PATH").map(|path| ("PATH", path))).output()?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(format!("{perf:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}
