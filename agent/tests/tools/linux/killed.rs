//! SIGKILL at a random moment loses no event whose call has returned.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use jitproof_agent::{Agent, Backend, Code, CodeRange, Line};
use jitproof_testkit::{Need, Perf, Suite, tests, workload};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::support::{Files, jitdump, journal};

const KILLS: usize = 200;
/// A victim that the killer is slow to reach stops here, or perf would take long over its file.
const MAX_LOADS: usize = 24;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[]; every_event_whose_call_returned_is_in_the_files);
    tests!(suite, &[Need::Perf]; perf_accepts_every_file);
    suite.workload("victim", load_until_killed);
    suite.workload("killer", || {
        for (pid, load_count) in kill_victims(env::var("JITPROOF_DIR").unwrap().as_ref()) {
            println!("{pid} {load_count}");
        }
    });
}

/// Prints a byte once the agent has started, and another after each call.
fn load_until_killed() {
    let agent = Agent::from_env().unwrap();
    let acknowledge = || io::stdout().write_all(b"\n").unwrap();
    acknowledge();
    for n in 0..MAX_LOADS {
        // Longer than a page, as the kernel can stop a write between pages.
        let (ranges, lines) = ([CodeRange::new(0x10_0000, &[0x90; 6000])], [Line::new(0, 1)]);
        agent.load(&Code::new(&format!("fn{n}"), &ranges).lines(&lines)).unwrap();
        acknowledge();
    }
    thread::sleep(Duration::from_secs(60));
}

/// Checks each victim's files, and returns its pid and how many of its calls returned.
fn kill_victims(dir: &Path) -> Vec<(u32, usize)> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::default());
    let kill = |_| {
        let mut command = workload("victim");
        command.env("JITPROOF_EMIT", "perf-map,jitdump,journal").env("JITPROOF_DIR", dir);
        let mut victim = command.stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, files) = (victim.stdout.take().unwrap(), Files::of(dir, victim.id()));
        let mut acknowledged = vec![0; 1 + random.next_u32() as usize % 8];
        stdout.read_exact(&mut acknowledged).unwrap();
        let moment = Instant::now() + Duration::from_nanos(random.next_u64() % 100_000);
        while Instant::now() < moment {}
        victim.kill().and_then(|()| victim.wait()).unwrap();
        stdout.read_to_end(&mut acknowledged).unwrap();
        check(&files, acknowledged.len() - 1);
        (victim.id(), acknowledged.len() - 1)
    };
    (0..KILLS).map(kill).collect()
}

fn check(files: &Files, load_count: usize) {
    let names: Vec<_> = (0..load_count).map(|n| format!("fn{n}")).collect();
    let dump = jitdump::parse(whole_records(&files.read(Backend::Jitdump), 4));
    assert_eq!(dump.names()[..load_count], names);
    let journal = journal::parse(whole_records(&files.read(Backend::Journal), 0));
    assert!(journal.records.len() >= load_count);
    let lines: String = names.iter().map(|name| format!("100000 1770 {name}\n")).collect();
    assert!(files.perf_map().starts_with(&lines));
}

/// Without the record, if any, that the kill cut short. Both formats allow for one.
fn whole_records(file: &[u8], size_field: usize) -> &[u8] {
    let mut end = 40;
    while let Some(size) = file.get(end + size_field..).and_then(<[u8]>::first_chunk)
        && let size_bytes = u32::from_le_bytes(*size) as usize
        && end + size_bytes <= file.len()
    {
        end += size_bytes;
    }
    &file[..end]
}

fn every_event_whose_call_returned_is_in_the_files() {
    assert_eq!(kill_victims(&Files::new().dir).len(), KILLS);
}

fn perf_accepts_every_file() {
    let mut perf = Perf::new();
    let victims = perf.record(&["-F", "10"], &workload("killer"));
    perf.inject();
    assert_eq!(victims.lines().count(), KILLS);
    for (pid, load_count) in victims.lines().map(|line| line.split_once(' ').unwrap()) {
        for index in 1..=load_count.parse().unwrap() {
            let injected = fs::read(perf.dir().join(format!("jitted-{pid}-{index}.so"))).unwrap();
            let name = format!("\0fn{}\0", index - 1);
            assert!(injected.windows(name.len()).any(|it| it == name.as_bytes()));
        }
    }
}
