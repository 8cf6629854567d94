//! Real node with stacks 30 deep: reading it beside samply, and recording it beside perf.

use std::fs;
use std::path::Path;

use crate::command::{Timed, race};
use crate::{ROUNDS, Result};

const PROGRAM: &str = include_str!("../../programs/deep.js");
const RECORDING_ROUNDS: usize = 9;

fn prepare(dir: &Path) -> Result<()> {
    fs::create_dir(dir)?;
    Ok(fs::write(dir.join("deep.js"), PROGRAM)?)
}

pub(crate) fn read(jitproof: &Path, dir: &Path) -> Result<()> {
    prepare(dir)?;
    let record =
        "record -k mono -e cpu-clock:u -F 20000 -g -N -o perf.data -- node --perf-prof deep.js 10";
    Timed::new("perf", record, dir).run()?;
    let formats = ["table", "folded", "pprof", "firefox"];
    let [table, folded, pprof, firefox] = formats
        .map(|it| Timed::new(jitproof, &format!("report perf.data --format {it} -o {it}"), dir));
    let samply = Timed::new("samply", "import --save-only -o profile.json perf.data", dir);
    let [samply_s, ours @ ..] = race([&samply, &table, &folded, &pprof, &firefox], ROUNDS)?;
    let [our_mib, samply_mib] = [table.peak_memory_kib()? / 1024, samply.peak_memory_kib()? / 1024];
    let heading =
        fs::read_to_string(dir.join("table"))?.lines().next().unwrap_or_default().to_owned();
    println!(
        "samply import, node 30 deep ({heading}): {samply_s:.2} s and {samply_mib} MiB, to our {our_mib} MiB"
    );
    formats.iter().zip(ours).for_each(|(format, seconds)| {
        println!("  {format}: {seconds:.3} s, {:.1}x", samply_s / seconds)
    });
    Ok(())
}

pub(crate) fn record(jitproof: &Path, dir: &Path) -> Result<()> {
    prepare(dir)?;
    // The program times itself, so that a recorder's start and end are left out.
    let node = "-- time -f %e node --perf-prof deep.js 600000 rounds";
    let alone = Timed::new("env", node, dir);
    for (mode, ours, perfs) in [
        ("no stacks", "", ""),
        ("frame pointers", " --frame-pointers", " -g"),
        ("unwinding", " -g", " --call-graph dwarf"),
    ] {
        let ours = Timed::new(jitproof, &format!("record{ours} -o ours.samples {node}"), dir);
        let perf = Timed::new(
            "perf",
            &format!("record -k mono -e cpu-clock -F 4000 -N{perfs} -o perf.data {node}"),
            dir,
        );
        let (mut seconds, mut dump_bytes) = ([const { Vec::new() }; 3], 0);
        for _ in 0..RECORDING_ROUNDS {
            for (command, seconds) in [&alone, &ours, &perf].into_iter().zip(&mut seconds) {
                seconds.push(command.printed_seconds()?);
                dump_bytes = remove_dumps(dir)?;
            }
        }
        let [alone_s, ours_s, perf_s] = seconds
            .map(|mut all| *all.select_nth_unstable_by(RECORDING_ROUNDS / 2, f64::total_cmp).1);
        let [our_kib, perf_kib] = [
            dir.join("ours.samples").metadata()?.len() / 1024,
            dir.join("perf.data").metadata()?.len() / 1024,
        ];
        println!(
            "record, {mode}: {:.3}x the time alone, and {our_kib} KiB with the jitdump",
            ours_s / alone_s
        );
        println!(
            "  perf record: {:.3}x, and {perf_kib} KiB without its {} KiB",
            perf_s / alone_s,
            dump_bytes / 1024
        );
    }
    Ok(())
}

/// Gives their size.
fn remove_dumps(dir: &Path) -> Result<u64> {
    let mut size_bytes = 0;
    for path in fs::read_dir(dir)?
        .flatten()
        .map(|it| it.path())
        .filter(|it| it.extension().is_some_and(|it| it == "dump"))
    {
        size_bytes += path.metadata()?.len();
        fs::remove_file(path)?;
    }
    Ok(size_bytes)
}
