//! What real perf makes of a JVM's jitdump.

use jitproof_testkit::Need::{Binutils, Jdk, Perf as Sampling};
use jitproof_testkit::{Perf, Suite, tests};

use super::announced::Announced;
use super::java::{HOT, java_with_agent, line_of};

const REUSES: usize = 6;
const SMALL_CACHE: &[&str] = &[
    "-Xbatch",
    "-XX:-TieredCompilation",
    "-XX:-UseOnStackReplacement",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=compileonly,Work::gen_*",
    "-XX:ReservedCodeCacheSize=4m",
    // Any dead method is enough for a sweep.
    "-XX:SweeperThreshold=0",
];

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Jdk, Sampling, Binutils]; perf_names_the_hot_method_and_its_line);
    tests!(suite, &[Jdk, Sampling]; no_sample_is_under_another_generations_name);
}

/// Returns what the program printed. The agent is set up by its environment variables.
fn record(perf: &mut Perf, args: &[&str]) -> String {
    let mut java = java_with_agent(perf.dir(), "");
    let printed = perf.record(&[], java.env("JITPROOF_EMIT", "jitdump,journal").args(args));
    perf.inject();
    printed
}

fn perf_names_the_hot_method_and_its_line() {
    let mut perf = Perf::new();
    record(&mut perf, &[HOT, &["spin"]].concat());
    let announced = Announced::read(perf.dir());
    let spin = announced.only("Hot.spin(int)");

    // Only this method's: perf would start addr2line for every other file too.
    let script = perf.read(&["script", "--ns", "-F", "time,ip,sym,srcline", "-S", &spin.name]);
    let samples = script.matches(" Hot.spin(int)\n").count();
    let line = format!("Mixer.java:{}\n", line_of("shapes/Mixer.java", "hot"));
    let on_the_line = script.matches(&line).count();
    assert!(samples >= 100, "{samples} samples in the hot method");
    // The others are in the rest of the loop.
    assert!(2 * on_the_line > samples, "{on_the_line} of {samples} are on {line}{script}");
}

fn no_sample_is_under_another_generations_name() {
    let mut perf = Perf::new();
    let program = ["Generations", "paced", &REUSES.to_string()];
    let windows = record(&mut perf, &[SMALL_CACHE, &program].concat());
    let announced = Announced::read(perf.dir());
    let script = perf.read(&["script", "--ns", "-F", "time,ip,sym"]);
    let samples: Vec<(u64, &str)> = script.lines().map(time_and_symbol).collect();

    let (mut earlier, mut reuses) = (Vec::new(), 0);
    for window in windows.lines() {
        let [name, start_ns, end_ns] = *window.split(' ').collect::<Vec<_>>() else { panic!() };
        let (name, window_ns) =
            (format!("Work.{name}(int)"), start_ns.parse().unwrap()..end_ns.parse().unwrap());
        let (inside, outside): (Vec<&(u64, &str)>, _) =
            samples.iter().filter(|it| it.1 == name).partition(|it| window_ns.contains(&it.0));
        assert_eq!(outside.len(), 0, "samples named {name} while it did not run");
        assert!(inside.len() >= 5, "{} samples in {name}", inside.len());

        let load = announced.only(&name);
        assert!(load.freed_ns.is_some_and(|ns| ns >= window_ns.end), "{name}: {:?}", load.freed_ns);
        reuses += usize::from(earlier.iter().any(|&old| load.overlaps(old)));
        earlier.push(load);
    }
    assert!(reuses >= REUSES, "only {reuses} generations reused addresses");
}

fn time_and_symbol(line: &str) -> (u64, &str) {
    let (time, rest) = line.trim().split_once(':').unwrap();
    let symbol = rest.trim().split_once(' ').map_or("", |(_, symbol)| symbol);
    (time.replace('.', "").parse().unwrap(), symbol)
}
