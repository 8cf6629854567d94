use jitproof_agent::Backend;

use super::estimate::Estimate;
use super::workloads::{Setup, Turn};
use super::*;

#[test]
fn an_interval_leaves_out_what_the_sign_test_allows() {
    // The ranks are those of the usual table for a 95% interval of the median.
    for (count, low_rank) in [(6, 1), (8, 1), (9, 2), (15, 4), (20, 6), (100, 40), (1000, 469)] {
        let estimate = Estimate::of((1..=count).rev().map(f64::from));
        let (low, high) = (f64::from(low_rank), f64::from(count + 1 - low_rank));
        assert_eq!(estimate, Estimate { value: f64::from(count + 1) / 2.0, low, high });
    }
}

#[test]
fn only_files_are_measured_in_both_modes() {
    let modes = |backends: &[Backend]| {
        let setups = Overhead { backends: backends.to_vec(), ..Overhead::default() }.setups();
        Vec::from_iter(setups.iter().map(|it| (it.backends.len(), it.deferred)))
    };
    assert_eq!(modes(&[Backend::Gdb, Backend::Gdb]), [(0, false), (1, false)]);
    assert_eq!(modes(&[Backend::Gdb, Backend::Journal]), [(0, false), (2, false), (2, true)]);
    assert_eq!(modes(&[]).len(), 9);
}

/// The machine gets slower with each round, by far more than the agent costs.
fn made_up() -> OverheadReport {
    let turns = |cost: f64| {
        let turn = |round: u32| Turn {
            median_ns: 20 + (cost * 1000.0) as u64 + u64::from(round),
            p99_ns: 5000,
            max_ns: 10_000 * u64::from(round),
            cpu_ns_per_event: cost * 2000.0,
            bytes_per_event: cost * 336.0,
            steady_seconds: f64::from(round) * (1.0 - cost / 64.0),
            storm_seconds: f64::from(round) * (1.0 + cost / 2.0),
        };
        (1..=7).map(turn).collect()
    };
    let setups = [Setup::default(), Setup { backends: vec![Backend::Jitdump], deferred: true }];
    OverheadReport::new(&setups, &[turns(0.0), turns(1.0)])
}

#[test]
fn a_slowdown_compares_runs_of_the_same_round() {
    let json: serde_json::Value = serde_json::from_str(&made_up().json()).unwrap();
    let storm = serde_json::json!({"value": 50.0, "low": 50.0, "high": 50.0});
    assert_eq!(json["rows"][1]["storm_slowdown_percent"], storm);
}

#[test]
fn the_json_keeps_every_key_of_version_1() {
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let (now, then) =
        (parse(&made_up().json()), parse(include_str!("../../fixtures/overhead-1.json")));
    for (key, value) in then.as_object().unwrap().iter().filter(|(key, _)| *key != "rows") {
        assert_eq!(&now[key], value, "{key}");
    }
    for (key, value) in then["rows"][1].as_object().unwrap() {
        assert_eq!(&now["rows"][1][key], value, "{key}");
    }
}

#[test]
fn the_table_has_each_figure_with_its_interval() {
    let table = made_up().table();
    let lines: Vec<_> =
        table.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")).collect();
    let costs = "1,024 (1,021 to 1,027) 5,000 (5,000 to 5,000) 70,000 2,000 (2,000 to 2,000) 336";
    assert_eq!(lines[2], format!("jitdump deferred {costs}"));
    assert_eq!(lines[5], "jitdump deferred -1.6 (-1.6 to -1.6) +50.0 (+50.0 to +50.0)");
}

#[test]
fn bars_are_to_scale_and_start_at_zero() {
    let page = made_up().html();
    assert_eq!(page.matches(r#"<div class="chart">"#).count(), 5);
    // 24 and 1,024 of 1,027, and then an interval from 1,021.
    for span in ["0.00%; width: 2.34%", "0.00%; width: 99.71%", "99.42%; width: 0.58%"] {
        assert!(page.contains(span), "{span}");
    }
    assert!(!page.contains("NaN") && !page.contains("left: -"));
}
