//! AMD uProf, with timer sampling. It has no JIT interface, so the code runs from images.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jitproof_agent::Backend;

use super::table::{self, Row};
use super::{About, Run, TotalsTool, install_roots};
use crate::consumer::ConsumerInfo;
use crate::error::Failure;
use crate::score::shares::Total;
use crate::{Kind, sys};

pub(super) struct Uprof;

impl TotalsTool for Uprof {
    fn about(&self) -> &'static About {
        &About {
            info: ConsumerInfo {
                name: "uprof",
                description: "AMD uProf's report, with the code in images; never yet run",
                kind: Kind::Real,
            },
            program: "AMDuProfCLI",
            before_version: "AMDuProfCLI Version ",
            install: "AMD uProf (the package amduprof, from AMD)",
            backend: Backend::Image,
        }
    }

    fn interval(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn usual_paths(&self) -> Vec<PathBuf> {
        install_roots().flat_map(|root| installed_in(&root)).collect()
    }

    fn collect(&self, run: &Run, vm: &[OsString]) -> Result<PathBuf, Failure> {
        let results = run.dir.join("result");
        let mut args = vec![results.as_os_str()];
        args.extend(vm.iter().map(OsString::as_os_str));
        let printed = run.step("collect", "collect --config tbp -o", &args)?;
        let result = table::uprof_result(&printed)
            .and_then(|path| sys::path_from_bytes(path).ok_or("its result's path is not Unicode"));
        Ok(run.dir.join(result.map_err(|why| run.not_understood("output", why, &printed))?))
    }

    fn report(&self, run: &Run, result: &Path) -> Result<PathBuf, Failure> {
        // By default it lists ten functions.
        run.step("report", "report --cutoff 0 -i", &[result.as_ref()])?;
        Ok(result.join("report.csv"))
    }

    fn totals(&self, report: &[u8]) -> Result<Vec<Total>, String> {
        Ok(table::uprof(report)?.into_iter().map(total).collect())
    }
}

/// The program in each folder such as `AMDuProf_5.1-701`, newest first.
fn installed_in(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("AMDuProf_")).collect();
    names.sort_by_cached_key(|name| {
        let version = name.rsplit('_').next().unwrap_or_default().split(['.', '-']);
        version.map(|number| number.parse::<u64>().ok()).collect::<Vec<_>>()
    });
    names.iter().rev().map(|name| root.join(name).join("bin/AMDuProfCLI")).collect()
}

fn total(Row { function, module, seconds }: Row) -> Total {
    let file = module.rsplit('/').next().unwrap_or_default();
    let is_image = file.starts_with("jitproof-") && file.ends_with(".so");
    // Its word for memory in no module is not documented. Its ancestor's was `Unknown Module`.
    let lower = module.to_lowercase();
    let is_unknown = lower.starts_with("unknown") && !lower.contains("kernel");
    let has_name = !is_unknown && !function.starts_with(&format!("{file}!0x"));
    Total { name: has_name.then_some(function), seconds, is_native: !is_image && !is_unknown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_module_tells_native_code_and_a_placeholder_is_no_name() {
        for (function, module, name, is_native) in [
            ("f#1", "/a/jitproof-7-1.so", Some("f#1"), false),
            ("jitproof-7-1.so!0x10", "/a/jitproof-7-1.so", None, false),
            ("anything", "Unknown Module", None, false),
            ("read", "Unknown Kernel Module", Some("read"), true),
            ("main", "/jitproof-x/jitproof", Some("main"), true),
        ] {
            let row = Row { function: function.into(), module: module.into(), seconds: 1.0 };
            assert_eq!(total(row), Total { name: name.map(Into::into), seconds: 1.0, is_native });
        }
    }

    #[test]
    fn the_newest_installation_comes_first() {
        let root = tempfile::tempdir().unwrap();
        let newest_first = ["AMDuProf_5.10-1", "AMDuProf_Linux_x64_5.9.700", "AMDuProf_4.2-850"];
        for name in newest_first.iter().chain(&["other"]) {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        let expected = newest_first.map(|name| root.path().join(name).join("bin/AMDuProfCLI"));
        assert_eq!(installed_in(root.path()), expected);
    }
}
