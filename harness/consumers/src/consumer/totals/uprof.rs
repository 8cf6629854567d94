//! AMD uProf, with timer sampling. It has no JIT interface, so the code runs from images.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jitproof_agent::Backend;

use super::installed::{self, Installed};
use super::table::{self, Row};
use crate::consumer::interface::{About, Consumer, Form, Needs, Reader};
use crate::{
    Answer, Failure, Host, Launch, Obstacle, Question, Recorded, Recorder, Total, Workdir, process,
    sys,
};

const TOOL: Installed = Installed {
    program: "AMDuProfCLI",
    before_version: "AMDuProfCLI Version ",
    install: "AMD uProf (the package amduprof, from AMD)",
    usual_paths: |root| installed_in(&root),
};

pub(in crate::consumer) struct Uprof;

impl Recorder for Uprof {
    fn name(&self) -> &str {
        "uprof"
    }

    fn record(&self, dir: &Workdir, launch: &Launch) -> Result<Recorded, Failure> {
        let args = [dir.path.join("result").into()].into_iter().chain(launch.words());
        TOOL.run(dir, "collect", "collect --config tbp -o", args).map(|_| Recorded::default())
    }
}

impl Consumer for Uprof {
    fn about(&self) -> About<'_> {
        let description = "AMD uProf's report, with the code in images; never yet run";
        let form = Form::Totals(Duration::from_millis(1));
        About { form, ..About::of_tool(TOOL.program, self.name(), description) }
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        installed::needs(self, Backend::Image, question)
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        TOOL.version(host)
    }

    fn open<'a>(&'a self, dir: &'a Workdir, _: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let printed =
            dir.read_output(process::stdout_name(&format!("{} collect", TOOL.program)))?;
        let result = table::uprof_result(&printed)
            .and_then(|path| sys::path_from_bytes(path).ok_or("its result's path is not Unicode"))
            .map_err(|why| dir.not_understood(TOOL.program, "output", why, &printed))?;
        // By default it lists ten functions.
        TOOL.run(dir, "report", "report --cutoff 0 -i", [dir.path.join(result).into()])?;
        let report = dir.read_output(result.join("report.csv"))?;
        let rows = table::uprof(&report)
            .map_err(|why| dir.not_understood(TOOL.program, "report", &why, &report))?;
        Ok(Box::new(move |_| Ok(Answer::Totals(rows.iter().cloned().map(total).collect()))))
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
