//! The readers of VTune's and uProf's reports, on the tools' real output.
//!
//! That output has other licences, so it is not in the project. `harness/consumers/README.md` says what
//! `JITPROOF_SAMPLES` must point to; without it, these tests are ignored.
//!
//! A unit test cannot decide at run time that it is ignored, and the readers are not public. So this
//! binary compiles their source again.

#[allow(dead_code, unused_imports, reason = "its own tests are not run here")]
#[path = "../src/consumer/totals/table.rs"]
mod table;
#[allow(dead_code, unused_imports, unreachable_pub, reason = "the readers use a part of it")]
#[path = "../src/text.rs"]
mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use table::Row;

const VARIABLE: &str = "JITPROOF_SAMPLES";

/// Each file, and what must hold of it.
type Case = (&'static str, fn(&[u8]));

const CASES: [Case; 5] = [
    ("vtune/hotspots-by-function-comma.csv", |report| {
        let rows = table::vtune(report).unwrap();
        assert_totals(&rows, 11, 57_083);
        assert!(rows[0].function.contains(',') && rows[0].function.ends_with(')'));
        assert!(rows[0].module.ends_with(".exe"));
    }),
    ("vtune/top-down-comma.csv", |report| {
        assert!(table::vtune(report).unwrap_err().contains("no column `Function`"));
    }),
    ("uprof/report-timer.csv", |report| {
        let rows = table::uprof(report).unwrap();
        assert_totals(&rows, 10, 11_536);
        assert!(rows[0].function.contains(", ") && rows[9].function.contains("!0x"));
        assert!(rows.iter().all(|row| row.module.starts_with('/')));
    }),
    // Counts of cycles must not pass for seconds.
    ("uprof/report-pmc.csv", |report| {
        assert!(table::uprof(report).unwrap_err().contains("no column `CPU_TIME`"));
    }),
    ("uprof/collect-stdout.txt", |printed| {
        let path = str::from_utf8(table::uprof_result(printed).unwrap()).unwrap();
        assert!(
            path.starts_with('/')
                && path.contains("/AMDuProf-")
                && !path.contains(char::is_whitespace)
        );
    }),
];

fn assert_totals(rows: &[Row], count: usize, milliseconds: u64) {
    let seconds: f64 = rows.iter().map(|row| row.seconds).sum();
    assert_eq!((rows.len(), (seconds * 1000.0).round() as u64), (count, milliseconds));
}

fn main() -> ExitCode {
    let args = Arguments::from_args();
    let dir = env::var_os(VARIABLE).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let trials = CASES.map(|(file, check)| {
        let Some(path) = dir.as_ref().map(|dir| dir.join(file)) else {
            let lack = format!("{VARIABLE} does not name a folder of real reports");
            return jitproof_testkit::ignored(file, lack, &args);
        };
        Trial::test(file, move || {
            check(&fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?);
            Ok(())
        })
    });
    libtest_mimic::run(&args, trials.into()).exit_code()
}
