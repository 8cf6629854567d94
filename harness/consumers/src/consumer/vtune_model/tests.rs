use serde_json::{Value, json};

use super::log::{INLINE_LOAD, LOAD, LOAD_V2, LOAD_V3, SHUTDOWN, UNLOAD, UPDATE};
use super::*;
use crate::Claim;

/// An event of process 1 for a method named after its id. `more` replaces fields; null drops one.
fn event(kind: u32, id: u32, address: u64, size: u32, more: Value) -> Value {
    let mut payload = json!({"id": id, "name": id.to_string(), "address": address, "size": size});
    let fields = payload.as_object_mut().unwrap();
    fields.insert("line_count".into(), more["lines"].as_array().map_or(0, Vec::len).into());
    fields.extend(more.as_object().cloned().unwrap_or_default());
    fields.retain(|_, value| !value.is_null());
    json!({"pid": 1, "kind": kind, "payload": payload})
}

fn load(id: u32, address: u64, size: u32) -> Value {
    event(LOAD_V2, id, address, size, json!({}))
}

fn inlined(id: u32, parent_id: u32, address: u64, size: u32) -> Value {
    event(INLINE_LOAD, id, address, size, json!({"parent_id": parent_id}))
}

/// Event N happens at time 10 N, counted from 1.
fn log_of(events: &[Value]) -> Vec<u8> {
    let line = |(event, number): (&Value, u64)| {
        let mut event = event.clone();
        event["time_ns"] = (10 * number).into();
        format!("{event}\n")
    };
    events.iter().zip(1..).map(line).collect::<String>().into()
}

fn ask(events: &[Value], question: Question, sample: Sample) -> Claim {
    let samples = [sample];
    Claim::of(question, replay(&log_of(events), &samples).unwrap().values().next().unwrap())
}

fn name_at(events: &[Value], time_ns: u64, address: u64) -> String {
    match ask(events, Question::Function, Sample::new(1, 1, time_ns, address)) {
        Claim::Function(name) => String::from_utf8(name.unwrap_or_default()).unwrap(),
        other => panic!("{other:?}"),
    }
}

fn at_last(events: &[Value], question: Question, address: u64) -> Claim {
    ask(events, question, Sample::new(1, 1, u64::MAX, address))
}

#[test]
fn a_method_has_its_range_from_its_load_until_it_is_overwritten() {
    let events = [load(1000, 100, 10), load(1001, 105, 10)];
    assert_eq!(
        [9, 10, 19, 20].map(|time| name_at(&events, time, 105)),
        ["", "1000", "1000", "1001"]
    );
    assert_eq!([99, 100, 109, 110].map(|at| name_at(&events, 15, at)), ["", "1000", "1000", ""]);
    assert_eq!(name_at(&events, 20, 100), "", "what is left of the old method is invalid too");
}

#[test]
fn an_overwrite_ends_every_region_of_every_method_that_it_touches_and_no_neighbour() {
    let old = [load(1000, 90, 10), load(1001, 100, 5), load(1001, 500, 5), load(1002, 105, 9)];
    let events = [&old[..], &[load(1003, 114, 5), load(1004, 100, 10)]].concat();
    assert_eq!([99, 500, 113, 114].map(|at| name_at(&events, 99, at)), ["1000", "", "", "1003"]);
}

#[test]
fn an_unload_and_an_update_change_no_name() {
    let events = [
        load(1000, 100, 9),
        event(UPDATE, 1000, 101, 2, json!({})),
        event(UNLOAD, 1000, 100, 9, json!({})),
    ];
    assert_eq!(name_at(&events, 99, 101), "1000");
}

#[test]
fn a_process_has_only_its_own_methods() {
    let claim = ask(&[load(1000, 100, 10)], Question::Function, Sample::new(2, 2, 99, 100));
    assert_eq!(claim, Claim::Function(None));
}

#[test]
fn an_offset_is_where_a_line_ends_and_the_first_line_of_a_place_wins() {
    let lines = json!({"file": "a", "lines": [[4, 10], [4, 99], [9, 11]]});
    let events = [event(LOAD, 1000, 100, 12, lines)];
    for (address, line) in [(100, Some(10)), (103, Some(10)), (104, Some(11)), (109, None)] {
        let place = line.map(|line| (b"a".to_vec(), line));
        assert_eq!(at_last(&events, Question::Line, address), Claim::Line(place), "{address}");
    }
}

#[test]
fn a_later_region_brings_its_lines_and_takes_the_name_and_file_of_the_first() {
    let events = [
        event(LOAD_V2, 1000, 100, 10, json!({"name": "\u{c3}\u{a9}", "file": "a"})),
        event(LOAD_V3, 1000, 500, 10, json!({"name": "ignored", "lines": [[10, 7]]})),
    ];
    assert_eq!(name_at(&events, 99, 500), "é");
    assert_eq!(at_last(&events, Question::Line, 500), Claim::Line(Some((b"a".into(), 7))));
}

#[test]
fn inlined_methods_nest_in_any_order_and_end_with_their_parent() {
    let mut events = vec![
        event(LOAD_V2, 1000, 100, 50, json!({"lines": [[10, 1], [50, 2]]})),
        event(
            INLINE_LOAD,
            1002,
            120,
            5,
            json!({"parent_id": 1001, "file": "c", "lines": [[5, 30]]}),
        ),
        event(
            INLINE_LOAD,
            1001,
            110,
            20,
            json!({"parent_id": 1000, "lines": [[10, 20], [20, 21]]}),
        ),
    ];
    let calls = vec![("1001".into(), 2), ("1002".into(), 21)];
    assert_eq!(at_last(&events, Question::Inline, 122), Claim::Inlined(Some(calls)));
    assert_eq!(at_last(&events, Question::Inline, 130), Claim::Inlined(Some(vec![])));
    assert_eq!(at_last(&events, Question::Line, 122), Claim::Line(Some((b"c".into(), 30))));
    assert_eq!(name_at(&events, 99, 122), "1000");
    events.push(load(1000, 100, 50));
    assert_eq!(at_last(&events, Question::Inline, 122), Claim::Inlined(Some(vec![])));
}

#[test]
fn each_broken_rule_is_named_with_its_line() {
    let shutdown = json!({"pid": 1, "kind": SHUTDOWN});
    let with = |more| vec![event(LOAD_V3, 1001, 200, 10, more)];
    for (broken, line, rule) in [
        (vec![load(998, 200, 10)], 2, "below 999"),
        (vec![load(1001, 0, 10)], 2, "address is null"),
        (vec![load(1001, 200, 0)], 2, "size is 0"),
        (with(json!({"name": null})), 2, "name is null"),
        (with(json!({"line_count": 1})), 2, "table is null"),
        (with(json!({"lines": [[5, 1], [4, 2]]})), 2, "do not rise"),
        (with(json!({"lines": [[11, 1]]})), 2, "beyond its code"),
        (with(json!({"architecture": 3})), 2, "architecture"),
        (with(json!({"id": 1000, "file": "b"})), 2, "first region"),
        (vec![json!({"pid": 1, "kind": LOAD})], 2, "payload is null"),
        (vec![event(17, 1000, 100, 10, json!({}))], 2, "no such event"),
        (vec![event(SHUTDOWN, 0, 0, 0, json!({}))], 2, "no payload"),
        (vec![shutdown, load(1001, 200, 10)], 3, "after the shutdown"),
        (vec![event(UPDATE, 1001, 100, 10, json!({}))], 2, "never loaded"),
        (vec![event(UPDATE, 1000, 105, 6, json!({}))], 2, "not inside its method"),
        // What an ordinary load's payload looks like when it is sent as an inlined one.
        (vec![inlined(1001, 0, 200, 10)], 2, "parent was never loaded"),
        (vec![inlined(1001, 1000, 105, 6)], 2, "not inside its parent"),
        (vec![inlined(1000, 1000, 100, 5)], 2, "an id of its own"),
        (vec![inlined(1001, 1002, 100, 5), inlined(1002, 1001, 100, 5)], 2, "in itself"),
        (vec![inlined(1001, 1000, 100, 5), inlined(1002, 1000, 104, 5)], 2, "overlaps"),
    ] {
        let log = log_of(&[vec![load(1000, 100, 10)], broken].concat());
        let error = replay(&log, &[]).err().unwrap_or_default();
        assert!(
            error.contains(&format!("line {line} ")) && error.contains(rule),
            "{rule}: {error}"
        );
    }
}

#[test]
fn a_log_that_is_cut_short_is_an_error() {
    let log = log_of(&[load(1000, 100, 10)]);
    assert!(replay(&log[..log.len() - 3], &[]).err().unwrap().contains("cannot read"));
}
