//! The system's own unwinder on generated code. These tests have a process to themselves, and take
//! turns in it, since they ask which addresses have function entries.
#![cfg(all(windows, target_arch = "x86_64"))]

mod stepper;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jitproof_vm::ledger::{self, Code, Entry};
use jitproof_vm::{MemoryLayout, Options, Program, Repeat, Tier};

use stepper::Step;

static TURN: Mutex<()> = Mutex::new(());

/// Code moves under its own frames, is freed, and has its addresses reused.
const RESTLESS: &str = "
    fn filler() {}
    fn get(r) { return r.x; }
    fn not(v) { return !v; }
    fn down(f, n) {
      if n == 0 { move(down); move(main); free(filler); print(0); compact(); return 0; }
      return f(f, n - 1) + get({x: n}) + (n << 1);
    }
    fn main() {
      filler(); print(0);
      let a = array(2, {x: 1}); a[1] = {y: 0, x: 2};
      let g = not; let i = 0;
      while i < 4 { get(a[i % 2]); g(i); down(down, 2); i = i + 1; }
      optimise(not); g(true);
      free(get); print(0); free(down); compile(filler); print(0);
    }";

/// The ledger's state at some time: each piece of code, its ranges, and whether it has moved.
#[derive(Default)]
struct Live<'l> {
    codes: BTreeMap<u32, (&'l Code, &'l [Range<u64>], bool)>,
    unread: &'l [Entry],
}

impl<'l> Live<'l> {
    fn advance(&mut self, to_ns: u64) {
        while let Some((entry, rest)) = self.unread.split_first() {
            match entry {
                Entry::Load { time_ns, .. }
                | Entry::Move { time_ns, .. }
                | Entry::Free { time_ns, .. }
                    if *time_ns > to_ns =>
                {
                    return;
                }
                Entry::Load { code, ranges, .. } => {
                    _ = self.codes.insert(code.id, (code, ranges, false))
                }
                Entry::Move { id, ranges, .. } => {
                    _ = self.codes.insert(*id, (self.codes[id].0, ranges, true))
                }
                Entry::Free { id, .. } => _ = self.codes.remove(id),
                _ => {}
            }
            self.unread = rest;
        }
    }

    /// The code at an address, the offset there, and whether the code has moved.
    fn at(&self, address: u64) -> Option<(&'l Code, u32, bool)> {
        self.codes.values().find_map(|&(code, ranges, moved)| {
            let part = ranges.iter().position(|range| range.contains(&address))?;
            let before: u64 = ranges[..part].iter().map(|range| range.end - range.start).sum();
            Some((code, (before + address - ranges[part].start) as u32, moved))
        })
    }
}

fn read_ledger(dir: &Path) -> Vec<Entry> {
    ledger::read(&ledger::find(dir).unwrap()[0].1).unwrap()
}

fn cache_range(dir: &Path) -> Range<u64> {
    let first = std::fs::read_to_string(&ledger::find(dir).unwrap()[0].1).unwrap();
    match serde_json::from_str(first.lines().next().unwrap()).unwrap() {
        Entry::Start { cache, .. } => cache,
        other => panic!("{other:?}"),
    }
}

fn run(source: &str, mut options: Options, dir: &Path, output: &mut (dyn Write + Send)) {
    options.ledger_dir = Some(dir.to_owned());
    options.code_cache = "96k".parse().ok();
    let program = Program::compile("t.toy", source).unwrap();
    assert_eq!(jitproof_vm::run(&program, options, output).unwrap().error, None);
}

struct HandIn(Arc<Mutex<Vec<Step>>>);

impl Drop for HandIn {
    fn drop(&mut self) {
        *self.0.lock().unwrap() = stepper::stop();
    }
}

fn step_through(source: &str, tier: Tier, switches: [bool; 2]) -> BTreeSet<String> {
    step_through_with(source, switches, |options| options.tier = tier)
}

/// Checks every instruction that the program runs, and tells what kinds of frame it met.
fn step_through_with(
    source: &str,
    switches: [bool; 2],
    adjust: impl FnOnce(&mut Options),
) -> BTreeSet<String> {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (dir, steps) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let mut options = Options { memory: MemoryLayout::Rwx, ..Default::default() };
    adjust(&mut options);
    [options.witness, options.omit_frame_pointers] = switches;
    let (path, shared) = (dir.path().to_owned(), Arc::clone(&steps));
    options.thread_hook = Some(Arc::new(move || {
        stepper::start(cache_range(&path));
        Box::new(HandIn(Arc::clone(&shared)))
    }));
    run(source, options, dir.path(), &mut io::sink());

    let ledger = read_ledger(dir.path());
    let (mut live, mut seen) = (Live { unread: &ledger, ..Live::default() }, BTreeSet::new());
    for step in steps.lock().unwrap().iter() {
        live.advance(step.time_ns);
        let frames: Vec<_> = step.addresses.iter().map(|&at| live.at(at).unwrap()).collect();
        let (code, offset, _) = frames[0];
        let place = format!("{} at {offset}, with {switches:?}", code.name);
        assert!(step.is_right, "the unwinder goes astray from {place}");
        let frameless = code.frameless.iter().any(|offsets| offsets.contains(&offset));
        assert_eq!(step.is_linked, !frameless, "the ledger is wrong about {place}");
        for (code, _, moved) in frames {
            let name = code.name.split('#').next().unwrap();
            seen.insert(if moved { format!("moved {name}") } else { name.to_owned() });
        }
        seen.extend((step.frame_bytes > 4096).then(|| "over a page".to_owned()));
    }
    seen
}

#[track_caller]
fn assert_seen(seen: &BTreeSet<String>, expected: &[&str]) {
    for &name in expected {
        assert!(seen.contains(name), "no {name} in {seen:?}");
    }
}

const SWITCHES: [[bool; 2]; 4] = [[false; 2], [true, true], [true, false], [false, true]];

#[test]
fn baseline_code_and_stubs_unwind_at_every_instruction() {
    for switches in SWITCHES {
        let seen = step_through(RESTLESS, Tier::Baseline, switches);
        assert_seen(&seen, &["baseline:down", "moved baseline:down", "moved baseline:main"]);
        assert_seen(
            &seen,
            &["moved ic:get.x", "stub:cache_empty", "stub:cache_end", "stub:field_miss"],
        );
        assert_seen(&seen, &["stub:entry", "stub:dispatch", "stub:step"]);
    }
}

#[test]
fn optimised_code_unwinds_at_every_instruction() {
    for switches in SWITCHES {
        let seen = step_through(RESTLESS, Tier::Opt, switches);
        assert_seen(&seen, &["opt:down", "moved opt:down", "moved opt:main", "stub:resume"]);
    }
}

#[test]
fn changes_of_tier_unwind_at_every_instruction() {
    let source = "fn cold() {} fn hot() {}
                  fn main() {
                    let i = 0;
                    while i < 5200 { if i % 4 != 0 { hot(); } else if i == 100 { cold(); } i = i + 1; }
                  }";
    let seen = step_through(source, Tier::Auto, [true, false]);
    assert_seen(&seen, &["baseline:main", "osr:main", "stub:interpret", "stub:tier_up"]);
}

/// A soak ends a loop at its safepoint.
#[test]
fn the_poll_that_keeps_every_register_unwinds_at_every_instruction() {
    for switches in SWITCHES {
        let seen = step_through_with("fn main() { while true {} }", switches, |options| {
            (options.tier, options.repeat) = (Tier::Opt, Repeat::Soak(Duration::from_millis(200)));
        });
        assert_seen(&seen, &["stub:poll"]);
    }
}

#[test]
fn a_frame_of_over_a_page_unwinds_during_its_probe() {
    let lets: String = (0..508).map(|n| format!("let v{n} = a[{n}];")).collect();
    let stores: String = (0..508).map(|n| format!("a[{n}] = v{n};")).collect();
    let source = format!("fn main() {{ let a = array(508, 1); {lets} print(0); {stores} }}");
    assert_seen(&step_through(&source, Tier::Opt, [false; 2]), &["opt:main", "over a page"]);
}

/// Whenever the program prints, notes which addresses of the cache have an entry.
struct Census<'a>(&'a Path, Vec<(u64, Vec<bool>)>);

impl Write for Census<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.1.push((stepper::now_ns(), cache_range(self.0).map(stepper::has_entry).collect()));
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn live_code_has_entries_and_nothing_else_has() {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    for (&memory, tier) in MemoryLayout::ALL.iter().zip([Tier::Baseline, Tier::Opt].repeat(2)) {
        let (dir, mut options) = (tempfile::tempdir().unwrap(), Options::default());
        (options.tier, options.memory) = (tier, memory);
        let mut census = Census(dir.path(), Vec::new());
        run(RESTLESS, options, dir.path(), &mut census);

        let (ledger, cache) = (read_ledger(dir.path()), cache_range(dir.path()));
        let Some(Entry::End { stats, .. }) = ledger.last() else { panic!("{ledger:?}") };
        assert!(stats.moves > 0 && stats.frees > 0 && stats.reuses > 0 && census.1.len() == 7);
        let mut live = Live { unread: &ledger, ..Live::default() };
        for (time_ns, has_entries) in census.1 {
            live.advance(time_ns);
            for (address, has_entry) in cache.clone().zip(has_entries) {
                assert_eq!(has_entry, live.at(address).is_some(), "{memory}, {address:#x}");
            }
        }
        assert!(!cache.clone().any(stepper::has_entry), "a table outlived its cache");
    }
}
