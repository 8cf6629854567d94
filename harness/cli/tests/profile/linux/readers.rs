//! Each export, read by the program that it is for.

use std::thread::sleep;
use std::time::Duration;

use jitproof_testkit::Need::{Perf as Sampling, Program};
use jitproof_testkit::tests;

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling, Program("go")]; pprof_counts_what_the_report_does);
    tests!(suite, &[Sampling, Program("profiler-cli")];
        the_firefox_profiler_has_the_counts_the_threads_and_the_tiers);
    tests!(suite, &[Sampling, Program("flamegraph.pl")];
        flamegraph_pl_counts_what_the_report_does);
}

/// Also gives the name of a hot function, and the samples in it.
fn exported(format: &str) -> (Folder, String, u64) {
    let folder = Folder::recorded("-g", &turns("--emit journal"));
    folder.run(&format!("report jitproof.samples --format {format} -o export"));
    let report = folder.report("jitproof.samples");
    let row = rows(&report).iter().find(|row| row["name"].to_string().contains(":first")).unwrap();
    let (name, samples) = (row["name"].as_str().unwrap().into(), row["self"].as_u64().unwrap());
    (folder, name, samples)
}

fn pprof_counts_what_the_report_does() {
    let (folder, name, samples) = exported("pprof");
    let pprof = |option: &str| {
        let mut go = Command::new("go");
        go.args(["tool", "pprof", "-sample_index=samples", "-top", option, "export"]);
        output_of(go.current_dir(folder.path("")).env("PPROF_TMPDIR", folder.path("")))
    };
    let functions = pprof("-functions");
    let row = functions.lines().find(|line| line.ends_with(&name)).expect(&functions);
    assert_eq!(row.split_whitespace().next(), Some(&*samples.to_string()), "{functions}");
    assert!(pprof("-lines").contains("turns.toy:4\n"));
}

fn flamegraph_pl_counts_what_the_report_does() {
    let (folder, name, _) = exported("folded");
    let picture = output_of(Command::new("flamegraph.pl").arg(folder.path("export")));
    let title = format!("<title>{name} (");
    let widths = picture
        .split(&title)
        .skip(1)
        .map(|it| it.split(' ').next().unwrap().replace(',', "").parse::<u64>().unwrap());
    assert_eq!(
        widths.sum::<u64>(),
        sum(&folder.report("jitproof.samples"), &name, "total"),
        "{picture}"
    );
}

fn the_firefox_profiler_has_the_counts_the_threads_and_the_tiers() {
    let (folder, name, samples) = exported("firefox");
    let ask = |args: &str| -> Option<Value> {
        let mut reader = Command::new("profiler-cli");
        reader.env("PROFILER_CLI_SESSION_DIR", folder.path("sessions"));
        let output = reader.args(args.split(' ')).current_dir(folder.path("")).output().unwrap();
        serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success())
    };
    // On a busy machine this gives up on its daemon, which loads the file all the same.
    ask("load ./export");
    let patiently = |_| {
        sleep(Duration::from_millis(500));
        ask("thread list --json")
    };
    let threads = (0..120).find_map(patiently).unwrap_or_default();
    let mut threads = threads["threads"].as_array().into_iter().flatten();
    // The forked process has the name of the thread that made it.
    let main = threads.find(|it| it["name"] == "toy-main" && it["processName"] == "jitproof");
    let main = main.and_then(|it| it["threadHandle"].as_str());
    let summary = main.and_then(|main| ask(&format!("thread samples --json --thread {main}")));
    let markers = main.and_then(|main| ask(&format!("thread markers --json --thread {main}")));
    ask("stop --all");

    let markers = markers.unwrap_or_default().to_string();
    assert!(markers.contains("Compile") && markers.contains("Free"), "{markers}");
    let summary = summary.expect("the thread toy-main");
    let function =
        summary["topFunctionsBySelf"].as_array().unwrap().iter().find(|it| it["name"] == name);
    assert_eq!(function.expect("the function")["selfSamples"], samples);
    let tiers = summary["categoryBreakdown"]["categories"].as_array().unwrap();
    let baseline = tiers.iter().find(|it| it["name"] == "baseline").expect("the tier");
    assert!(baseline["samples"].as_u64() >= Some(samples), "{tiers:?}");
}
