//! `report` and `record` beside perf and samply, how `report` scales, and how fast `lint` reads.
//!
//! Each figure is a whole command, on files in the page cache. The contenders take turns, and the
//! median counts. Arguments choose among `deep`, `peers`, `inject`, `scale`, `lint` and `record`.

mod churn;
mod command;
mod deep;
mod many;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use self::command::{Timed, race};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PEER_FUNCTIONS: usize = 100_000;
const CHURN_LOADS: usize = 1_000_000;
const CHURN_SAMPLES: usize = 5_000_000;
const ROUNDS: usize = 5;

fn main() -> Result<()> {
    let wanted: Vec<_> = env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| it == name);
    let (jitproof, dir) = (jitproof()?, tempfile::tempdir()?);
    let [vm, whole, tenth] = ["vm", "whole", "tenth"].map(|name| dir.path().join(name));
    if is_wanted("deep") {
        deep::read(&jitproof, &dir.path().join("deep"))?;
    }
    if is_wanted("record") {
        deep::record(&jitproof, &dir.path().join("record"))?;
    }
    if is_wanted("peers") || is_wanted("inject") || is_wanted("lint") {
        record_many_functions(&jitproof, &vm)?;
    }
    if is_wanted("scale") || is_wanted("lint") {
        churn::write(&whole, CHURN_LOADS, CHURN_SAMPLES)?;
    }
    if is_wanted("scale") {
        churn::write(&tenth, CHURN_LOADS / 10, CHURN_SAMPLES / 10)?;
        scale(
            &jitproof,
            &format!("{CHURN_LOADS} loads and {CHURN_SAMPLES} samples"),
            [&whole, &tenth],
        )?;
        let kinds = [
            ("processes", many::processes as fn(&Path, usize) -> _, 20_000),
            ("overlapping lines", many::overlapping_lines, 50_000),
        ];
        for (what, write, count) in kinds {
            let [whole, tenth] =
                [1, 10].map(|divisor| dir.path().join(format!("{what} by {divisor}")));
            write(&whole, count).and_then(|()| write(&tenth, count / 10))?;
            scale(&jitproof, &format!("{count} {what}"), [&whole, &tenth])?;
        }
    }
    if is_wanted("lint") {
        lint(&jitproof, [("the VM's", &vm), ("heavy reuse", &whole)])?;
    }
    if is_wanted("peers") || is_wanted("inject") {
        peers(&jitproof, &vm, is_wanted("inject"))?;
    }
    Ok(())
}

/// Cargo builds no other package's program for a benchmark.
fn jitproof() -> Result<PathBuf> {
    let path = env::current_exe()?.ancestors().nth(2).ok_or("no target folder")?.join("jitproof");
    match path.exists() {
        true => Ok(path),
        false => Err(format!("{} is missing; run `cargo build --release`", path.display()).into()),
    }
}

/// Has perf record the VM as it compiles and runs each function once.
fn record_many_functions(jitproof: &Path, dir: &Path) -> Result<()> {
    const CALLS_PER_GROUP: usize = 100;
    let (mut program, mut main) = (String::new(), String::new());
    for group in 0..PEER_FUNCTIONS / CALLS_PER_GROUP {
        let mut calls = String::new();
        for number in group * CALLS_PER_GROUP..(group + 1) * CALLS_PER_GROUP {
            writeln!(program, "fn f{number}(n) {{\n  while n > 0 {{ n = n - 1; }}\n}}")?;
            write!(calls, " f{number}(20000);")?;
        }
        writeln!(program, "fn group{group}() {{{calls} }}")?;
        write!(main, " group{group}();")?;
    }
    fs::create_dir(dir)?;
    fs::write(dir.join("many.toy"), format!("{program}fn main() {{{main} }}\n"))?;
    let record = "record -k mono -e cpu-clock:u -F 4000 -N -o perf.data --";
    let run = "run many.toy --tier baseline --code-cache 256m --emit jitdump --out .";
    Timed::new("perf", record, dir).arg(jitproof).words(run).run().map(drop)
}

fn peers(jitproof: &Path, dir: &Path, with_inject: bool) -> Result<()> {
    let report = Timed::new(jitproof, "report perf.data", dir);
    let files_before = fs::read_dir(dir)?.count();
    report.run()?;
    let new_files = fs::read_dir(dir)?.count() - files_before;
    let samply = Timed::new("samply", "import --save-only -o profile.json perf.data", dir);
    let [ours, samply] = race([&report, &samply], ROUNDS)?;
    println!("report, {PEER_FUNCTIONS} functions: {ours:.3} s, and {new_files} new files");
    println!("  samply import: {samply:.3} s, {:.1}x", samply / ours);
    if with_inject {
        // Once is enough for a command that takes minutes.
        let inject = Timed::new("perf", "inject --jit -i perf.data -o injected.data", dir).run()?;
        let perf = inject + Timed::new("perf", "report --stdio -i injected.data", dir).run()?;
        println!("  perf inject and report: {perf:.1} s, {:.0}x", perf / ours);
    }
    Ok(())
}

fn scale(jitproof: &Path, title: &str, dirs: [&Path; 2]) -> Result<()> {
    let [whole, tenth] = dirs.map(|dir| Timed::new(jitproof, "report run.samples", dir));
    let [whole_s, tenth_s] = race([&whole, &tenth], ROUNDS)?;
    println!("report, {title}: {whole_s:.2} s and {} MiB", whole.peak_memory_kib()? / 1024);
    println!("  a tenth of each: {tenth_s:.3} s, {:.1}x", whole_s / tenth_s);
    Ok(())
}

fn lint(jitproof: &Path, dumps: [(&str, &Path); 2]) -> Result<()> {
    for (title, dir) in dumps {
        let paths = fs::read_dir(dir)?.flatten().map(|entry| entry.path());
        let dump = paths.into_iter().find(|it| it.extension().is_some_and(|it| it == "dump"));
        let dump = dump.ok_or("no jitdump was written")?;
        let megabytes = dump.metadata()?.len() as f64 / 1e6;
        let [seconds] = race([&Timed::new(jitproof, "lint", dir).arg(&dump)], ROUNDS)?;
        println!("lint, {title} jitdump of {megabytes:.0} MB: {:.0} MB/s", megabytes / seconds);
    }
    Ok(())
}
