use jitproof_vm::ledger::Entry;
use jitproof_vm::{CacheSize, MemoryLayout, Tier};

use super::ledgers::tests::{establish, ledger, load, phase, sample};
use super::settings::Settings;
use super::{Scenario, Toy};
use crate::subject::Subject;

const TEXT: &str = r#"// Code moves by 1.5 KiB
// while it runs. More detail.
//! phases = ["before", "after"]
//! vm = { code-cache = "4k", tier = "auto", memory = "memfd" }
//! at-least = { moves = 2 }
fn main() {}
"#;

fn toy(scenario: Scenario) -> Toy {
    Toy { scenario, conditions: Default::default() }
}

fn parse(front_matter: &str) -> Result<Scenario, String> {
    let lines: String = front_matter.lines().map(|line| format!("//! {line}\n")).collect();
    Scenario::parse("s", &format!("// A test.\n{lines}")).map_err(|error| error.to_string())
}

#[test]
fn comments_give_the_summary_and_the_front_matter() {
    let scenario = Scenario::parse("move", TEXT).unwrap();
    assert_eq!(scenario.summary(), "Code moves by 1.5 KiB while it runs.");
    assert_eq!(scenario.front.phases, ["before", "after"]);
    let in_child: Settings = serde_json::from_value(serde_json::json!(scenario.front.vm)).unwrap();
    let options = in_child.options();
    assert_eq!(options.code_cache, CacheSize::from_bytes(4096));
    assert_eq!((options.tier, options.memory), (Tier::Auto, MemoryLayout::Memfd));
}

#[test]
fn bad_front_matter_is_refused_with_the_cause() {
    for (front_matter, cause) in [
        ("phase = []", "s.toy: line 2, column 5: unknown field `phase`"),
        ("at-least = { move = 1 }", "field `move`"),
        ("vm.code-cache = 'big'", "not a size"),
        ("vm.tier = 'fast'", "baseline"),
        ("levels = ['stack']", "`stack-fp`"),
        ("levels = []", "is empty"),
        ("levels = ['stack-dwarf']\nvm.witness = false", "without the witness"),
        ("levels = ['stack-fp']\nvm.frame-pointers = false", "needs frame pointers"),
        ("hot = [{ percent = 5, phase = 'a' }]", "and `phases` does not"),
    ] {
        let error = parse(front_matter).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let late = Scenario::parse("s", "fn main() {}\n// Late.").unwrap_err();
    assert!(late.to_string().contains("says what it tests"));
}

#[test]
fn the_levels_follow_the_settings_and_the_consumer() {
    let levels = |front_matter, consumer| {
        let names = parse(front_matter).unwrap().cell_names(consumer).join(" ");
        names.replace(&format!("s::{consumer}::"), "")
    };
    assert_eq!(levels("", "builtin"), "function line inline stack::fp stack::dwarf");
    assert_eq!(levels("", "perf-map"), "function stack::fp");
    assert_eq!(levels("vm.witness = false", "builtin"), "function line inline");
    assert_eq!(levels("vm.frame-pointers = false", "builtin"), "function line inline stack::dwarf");
    assert_eq!(levels("levels = ['inline', 'line']", "builtin"), "line inline");
}

#[test]
fn a_run_must_keep_the_scenarios_promises() {
    let confirm = |phases: &[&str], moves| {
        let mut ledgers = ledger(&Vec::from_iter(phases.iter().map(|name| phase(0, name))));
        let Some(Entry::End { stats, .. }) = ledgers[0].last_mut() else { panic!() };
        stats.moves = moves;
        toy(Scenario::parse("move", TEXT).unwrap()).confirm_events(&ledgers)
    };
    assert_eq!(
        confirm(&["before", "after"], 1).unwrap_err(),
        "the scenario promises 2 moves and made 1"
    );
    assert_eq!(confirm(&["before", "after"], 2), Ok(()));
    assert!(confirm(&["before"], 2).unwrap_err().contains("\"after\""));
}

#[test]
fn samples_must_fall_where_the_scenario_says() {
    // A quarter are on line 7. The rest are in the phase `late`, in the second range, on line 3.
    let ledgers = ledger(&[load(0, 1, &[(0x1000, 0x1020), (0x1800, 0x1900)]), phase(25, "late")]);
    let address = |time_ns| if time_ns < 25 { 0x1010 } else { 0x1800 };
    let samples: Vec<_> = (0..100).map(|time_ns| sample(time_ns, address(time_ns), 1)).collect();
    let truth = establish(&ledgers, &samples).unwrap();
    let confirm = |text: &str| {
        toy(parse(&format!("phases = ['late']\n{text}")).unwrap()).confirm_samples(&truth.hits)
    };
    for (statement, holds) in [
        ("percent = 25, code = 'f', line = 7, inlined = [], depth = 1", true),
        (
            "percent = 100, phase = 'late', cold = true, inlined = [['middle', 8], ['inner', 5]]",
            true,
        ),
        ("percent = 100, within-us = 0", true),
        ("samples = 25, line = 7", true),
        ("samples = 26, line = 7", false),
        ("percent = 100, samples = 76, phase = 'late'", false),
        ("percent = 1, frameless = true", false),
        ("percent = 26, line = 7", false),
        ("percent = 76, cold = true", false),
        ("percent = 1, line = 7, phase = 'late'", false),
        ("code = 'f2'", false),
        ("percent = 1, depth = 2", false),
        ("percent = 1, inlined = [['middle', 8]]", false),
    ] {
        assert_eq!(confirm(&format!("hot = [{{ {statement} }}]")).is_ok(), holds, "{statement}");
    }
    assert_eq!(confirm("at-least = { threads = 1, processes = 1 }"), Ok(()));
    assert!(confirm("at-least.threads = 2").unwrap_err().contains("2 busy threads and made 1"));
    assert!(confirm("at-least.processes = 2").is_err());
}
