//! Intel VTune, with user-mode sampling, which needs no driver and no Intel CPU.

use std::time::Duration;

use jitproof_agent::Backend;

use super::installed::{self, Installed};
use super::table::{self, Row};
use crate::consumer::interface::{About, Consumer, Form, Needs, Reader};
use crate::{
    Answer, Failure, Host, Launch, Obstacle, Question, Recorded, Recorder, Total, Workdir, sys,
};

/// On Linux, VTune may stop at a signal stack of under 64 KiB, and Rust gives each thread one.
const COLLECT: &str = if sys::IS_LINUX {
    "-collect hotspots -knob sampling-mode=sw -run-pass-thru=--no-altstack -result-dir"
} else {
    "-collect hotspots -knob sampling-mode=sw -result-dir"
};
/// By default, an inlined method would get a row of its own.
const REPORT: &str = "-report hotspots -group-by function -inline-mode off -format csv -csv-delimiter comma -result-dir";
/// The agent's module, that of code announced without one, and that of unannounced code.
const GENERATED_MODULES: [&str; 3] = ["jit", "[Dynamic code]", "[Unknown]"];
const NO_NAME: &str = "[Outside any known module]";

const TOOL: Installed = Installed {
    program: "vtune",
    before_version: "VTune(TM) Profiler ",
    install: "Intel VTune Profiler (the package intel-oneapi-vtune, from Intel)",
    usual_paths: |root| vec![root.join("intel/oneapi/vtune/latest/bin64/vtune")],
};

pub(in crate::consumer) struct Vtune;

impl Recorder for Vtune {
    fn name(&self) -> &str {
        TOOL.program
    }

    fn record(&self, dir: &Workdir, launch: &Launch) -> Result<Recorded, Failure> {
        let args = [dir.path.join("result").into(), "--".into()].into_iter().chain(launch.words());
        TOOL.run(dir, "collect", COLLECT, args).map(|_| Recorded::default())
    }
}

impl Consumer for Vtune {
    fn about(&self) -> About<'_> {
        let description = "Intel VTune's hotspots report, with its JIT API; never yet run";
        let form = Form::Totals(Duration::from_millis(10));
        About { form, ..About::of_tool(TOOL.program, self.name(), description) }
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        installed::needs(self, Backend::Vtune, question)
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        TOOL.version(host)
    }

    fn open<'a>(&'a self, dir: &'a Workdir, _: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let [result, report] = ["result", "report.csv"].map(|name| dir.path.join(name));
        TOOL.run(
            dir,
            "report",
            REPORT,
            [result.into(), "-report-output".into(), (&report).into()],
        )?;
        let report = dir.read_output(report)?;
        let rows = table::vtune(&report)
            .map_err(|why| dir.not_understood(TOOL.program, "report", &why, &report))?;
        Ok(Box::new(move |_| Ok(Answer::Totals(rows.iter().cloned().map(total).collect()))))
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
            let rows = table::vtune(format!("Function,CPU Time,Module\n{row}\n").as_bytes());
            assert_eq!(
                Vec::from_iter(rows.unwrap().into_iter().map(total)),
                [Total { name: name.map(Into::into), seconds: 1.0, is_native }]
            );
        }
    }
}
