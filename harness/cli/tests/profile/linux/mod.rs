mod lives;
mod native;
mod perf;
mod readers;
mod record;
mod runtimes;
mod safety;
mod stacks;
mod switches;
mod unannounced;
mod verify;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use jitproof_testkit::{Suite, c_compiler, output_of, wrap};
use serde_json::Value;

use crate::folder::{Folder, JITPROOF, assert_shares, fixture, rows, sum};

/// `turns.toy` gives each turn 400 samples, at the default rate and on a machine that loses none.
const MIN_SAMPLES_PER_TURN: u64 = 100;

const SHARE_NAMES: [&str; 3] = ["sixty", "thirty", "ten"];

const ENDLESS: &str = "fn spin(n) { while n > 0 { n = n - 1; } }
                       fn main() { compile(spin); print(1); while true { spin(100000); } }";

pub(crate) fn add_to(suite: &mut Suite) {
    lives::add_to(suite);
    native::add_to(suite);
    perf::add_to(suite);
    readers::add_to(suite);
    record::add_to(suite);
    runtimes::add_to(suite);
    safety::add_to(suite);
    stacks::add_to(suite);
    switches::add_to(suite);
    unannounced::add_to(suite);
    verify::add_to(suite);
}

/// The VM, running `turns.toy`. `options` is split at spaces.
fn turns(options: &str) -> Command {
    let mut vm = Command::new(JITPROOF);
    vm.arg("run").arg(fixture("turns.toy")).args(["--out", "jit"]).args(options.split_whitespace());
    if !options.contains("--tier") {
        vm.args(["--tier", "baseline"]);
    }
    vm
}

/// Returns once the toy program has printed.
fn start_endless(folder: &Folder, before: &str) -> Child {
    fs::write(folder.path("endless.toy"), ENDLESS).unwrap();
    let mut command = folder.command(&format!("{before} run endless.toy --emit journal --out jit"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

impl Folder {
    /// With the fixture `NAME.c` built as `NAME`. `options` is split at spaces.
    fn with_program(name: &str, options: &str) -> Self {
        let folder = Self::new();
        folder.compile(name, &format!("{options} -o {name}"));
        folder
    }

    fn compile(&self, name: &str, options: &str) {
        let options =
            "-O2 -fomit-frame-pointer -fno-ipa-icf".split(' ').chain(options.split_whitespace());
        output_of(
            c_compiler().arg(fixture(&format!("{name}.c"))).args(options).current_dir(&self.0),
        );
    }

    fn shell(&self, script: &str) {
        output_of(Command::new("sh").args(["-ec", script]).current_dir(&self.0));
    }
}

/// The rows whose names contain `part` have three quarters of the samples.
#[track_caller]
fn assert_mostly(report: &Value, part: &str, key: &str) {
    assert!(
        4 * sum(report, part, key) > 3 * report["samples"].as_u64().unwrap(),
        "{part}: {report:#}"
    );
}

#[track_caller]
fn assert_has_every_turn(report: &Value) {
    let [first, second] = [":first", ":second"].map(|name| sum(report, name, "self"));
    assert!(first >= MIN_SAMPLES_PER_TURN && second > first, "{report:#}");
    assert_eq!([sum(report, "[unnamed", "self"), sum(report, "[ambiguous", "self")], [0, 0]);
}
