//! The reports for a tool's maintainers, whose scripts must show the mistake without jitproof.

use std::fs;
use std::path::Path;
use std::process::Command;

use jitproof_conformance::{EXPECTATIONS, SCENARIOS};
use jitproof_consumers::Level;
use jitproof_judge::Suite;
use libtest_mimic::{Completion, Failed, Trial};

use crate::availability::Availability;

pub(crate) fn trials(availability: &Availability) -> Vec<Trial> {
    let cases = [("perf-map", "perf-script.out"), ("samply-map", "samply.json")];
    let trial = |(consumer, output): (&'static str, &'static str)| {
        let test = move || shows_the_mistake(consumer, output).map(|()| Completion::Completed);
        availability.trial(format!("bug-report::{consumer}"), consumer, test)
    };
    cases.map(trial).into()
}

fn shows_the_mistake(consumer: &str, output: &str) -> Result<(), Failed> {
    let out = tempfile::tempdir()?;
    let mut check = Suite::parse(SCENARIOS, EXPECTATIONS)?.check(&["reuse"])?;
    (check.consumers, check.levels) = (vec![consumer.into()], vec![Level::Function]);
    check.out_dir = Some(out.path().into());
    let cell = check.run(&|_| {})?.cells.remove(0);
    let folder = Path::new(cell.bug_report.as_ref().ok_or("there is no report")?);
    let [readme, script] = ["README.md", "run.sh"].map(|it| fs::read_to_string(folder.join(it)));
    let (readme, script) = (readme?, script?);
    let name_after = |heading: &str| readme.split_once(heading)?.1.split_whitespace().next();
    let (expected, got) = name_after("Expected:").zip(name_after("Got:")).ok_or(readme.clone())?;
    assert!(!script.contains("jitproof"), "{script}");

    let run = || Command::new("sh").arg(folder.join("run.sh")).env("HOME", out.path()).output();
    let status = run().and_then(|_| run())?;
    let stage = script.lines().find_map(|it| it.strip_prefix("cd ")).ok_or(script.clone())?;
    let printed = fs::read_to_string(Path::new(stage).join(output));
    for map in
        fs::read_dir(stage)?.flatten().filter(|it| it.path().extension() == Some("map".as_ref()))
    {
        fs::remove_file(Path::new("/tmp").join(map.file_name()))?;
    }
    fs::remove_dir_all(stage)?;
    assert!(status.status.success(), "{status:?}");
    let printed = printed?;
    assert!(printed.contains(got) && !printed.contains(expected), "{readme}{printed}");
    Ok(())
}
