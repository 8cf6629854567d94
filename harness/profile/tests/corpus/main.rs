//! `lint` and `report` on the files of real runtimes.
//!
//! They hold those runtimes' code, so they are not in the project. `README.md` says what
//! `JITPROOF_CORPUS` must point to; without it, these tests are ignored.

mod lint;
mod report;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

const VARIABLE: &str = "JITPROOF_CORPUS";

fn json_in(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn trial(name: String, args: &Arguments, check: impl FnOnce(&Path) + Send + 'static) -> Trial {
    let Some(corpus) = env::var_os(VARIABLE).filter(|dir| !dir.is_empty()).map(PathBuf::from)
    else {
        let lack = format!("{VARIABLE} does not name a folder of real runtimes' files");
        return jitproof_testkit::ignored(name, lack, args);
    };
    Trial::test(name, move || {
        check(&corpus);
        Ok(())
    })
}

fn main() -> ExitCode {
    let args = Arguments::from_args();
    let lints = lint::CASES.iter().map(|&(file, rules)| {
        trial(format!("lint::{file}"), &args, move |corpus| lint::check(corpus, file, rules))
    });
    let reports = report::CASES.iter().map(|&(folder, check)| {
        trial(format!("report::{folder}"), &args, move |corpus| check(&corpus.join(folder)))
    });
    libtest_mimic::run(&args, lints.chain(reports).collect()).exit_code()
}
