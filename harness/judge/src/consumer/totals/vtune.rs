//! Intel VTune, with user-mode sampling, which needs no driver and no Intel CPU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jitproof_agent::Backend;

use super::table::{self, Row};
use super::{About, Run, TotalsTool, install_roots};
use crate::Kind;
use crate::consumer::ConsumerInfo;
use crate::error::Failure;
use crate::score::shares::Total;

const COLLECT: &str = "-collect hotspots -knob sampling-mode=sw -result-dir";
/// By default, an inlined method would get a row of its own.
const REPORT: &str = "-report hotspots -group-by function -inline-mode off -format csv -csv-delimiter comma -result-dir";
/// The agent's module, that of code announced without one, and that of unannounced code.
const GENERATED_MODULES: [&str; 3] = ["jit", "[Dynamic code]", "[Unknown]"];
const NO_NAME: &str = "[Outside any known module]";

pub(super) struct Vtune;

impl TotalsTool for Vtune {
    fn about(&self) -> &'static About {
        &About {
            info: ConsumerInfo {
                name: "vtune",
                description: "Intel VTune's hotspots report, with its JIT API; never yet run",
                kind: Kind::Real,
            },
            program: "vtune",
            before_version: "VTune(TM) Profiler ",
            install: "Intel VTune Profiler (the package intel-oneapi-vtune, from Intel)",
            backend: Backend::Vtune,
        }
    }

    fn interval(&self) -> Duration {
        Duration::from_millis(10)
    }

    fn usual_paths(&self) -> Vec<PathBuf> {
        install_roots().map(|root| root.join("intel/oneapi/vtune/latest/bin64/vtune")).collect()
    }

    fn collect(&self, run: &Run, vm: &[OsString]) -> Result<PathBuf, Failure> {
        let result = run.dir.join("result");
        let mut args = vec![result.as_os_str(), "--".as_ref()];
        args.extend(vm.iter().map(OsString::as_os_str));
        run.step("collect", COLLECT, &args)?;
        Ok(result)
    }

    fn report(&self, run: &Run, result: &Path) -> Result<PathBuf, Failure> {
        let report = run.dir.join("report.csv");
        run.step("report", REPORT, &[result.as_ref(), "-report-output".as_ref(), report.as_ref()])?;
        Ok(report)
    }

    fn totals(&self, report: &[u8]) -> Result<Vec<Total>, String> {
        Ok(table::vtune(report)?.into_iter().map(total).collect())
    }
}

fn total(Row { function, module, seconds }: Row) -> Total {
    let is_native = function != NO_NAME && !GENERATED_MODULES.contains(&&*module);
    let has_name = function != NO_NAME && !function.starts_with("func@0x");
    Total { name: has_name.then_some(function), seconds, is_native }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_module_tells_native_code_and_a_placeholder_is_no_name() {
        for (row, name, is_native) in [
            ("f#1,1,jit", Some("f#1"), false),
            ("f#1,1,[Dynamic code]", Some("f#1"), false),
            ("[Outside any known module],1,[ld.so.cache]", None, false),
            ("func@0x7f00,1,[Unknown]", None, false),
            ("func@0x7f00,1,libc.so.6", None, true),
            ("clock_gettime,1,[vdso]", Some("clock_gettime"), true),
        ] {
            let totals = Vtune.totals(format!("Function,CPU Time,Module\n{row}\n").as_bytes());
            assert_eq!(
                totals.unwrap(),
                [Total { name: name.map(Into::into), seconds: 1.0, is_native }]
            );
        }
    }
}
