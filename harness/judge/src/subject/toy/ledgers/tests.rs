use jitproof_profile::Sample;
use jitproof_vm::Stats;
use jitproof_vm::ledger::Entry;
use serde_json::{Value, json};

use super::Replay;
use crate::truth::{Oracle, Stack, Truth};

const PID: u32 = 7;

pub(crate) fn establish(ledgers: &[Vec<Entry>], samples: &[Sample]) -> Result<Truth, String> {
    Replay::default().truth(ledgers, samples, true)
}

/// A whole ledger for the addresses 0x1000..0x2000.
pub(crate) fn ledger(changes: &[Value]) -> [Vec<Entry>; 1] {
    let cache = &ranges(&[(0x1000, 0x2000)])[0];
    let start =
        json!({"entry": "start", "version": 1, "pid": PID, "cache": cache, "witness": true});
    let end = json!({"entry": "end", "time_ns": u64::MAX, "stats": Stats::default()});
    let entries = [&[start], changes, &[end]].concat();
    [serde_json::from_value(entries.into()).unwrap()]
}

/// Loads `f<id>`, whose offsets 0..4 are a frameless hand-over. From offset 0x10 it is on line 7, and
/// from 0x20 on line 3 of `inner`, which `middle` inlines at line 5, and that at line 8.
pub(crate) fn load(time_ns: u64, id: u32, at: &[(u64, u64)]) -> Value {
    let prologue = ranges(&[(0, 4)]);
    let code = json!({
        "id": id, "name": format!("f{id}"), "announced": true,
        "hand_overs": [{"offsets": prologue[0], "holder": "caller"}], "frameless": prologue,
        "lines": [{"offset": 0x10, "line": 7}, {"offset": 0x20, "line": 3, "inline": 1}],
        "inlines": [{"name": "middle", "call_line": 8}, {"name": "inner", "call_line": 5, "parent": 0}],
    });
    json!({"entry": "load", "time_ns": time_ns, "code": code, "ranges": ranges(at)})
}

pub(crate) fn path(id: u32, parent: u32, code: u32) -> Value {
    json!({"entry": "path", "id": id, "parent": parent, "code": code})
}

pub(crate) fn phase(time_ns: u64, name: &str) -> Value {
    json!({"entry": "phase", "time_ns": time_ns, "name": name})
}

pub(crate) fn sample(time_ns: u64, address: u64, register: u64) -> Sample {
    let mut sample = Sample::new(PID, PID, time_ns, address);
    sample.register = Some(register);
    sample
}

fn moved(time_ns: u64, id: u32, to: &[(u64, u64)]) -> Value {
    json!({"entry": "move", "time_ns": time_ns, "id": id, "ranges": ranges(to)})
}

fn free(time_ns: u64, id: u32) -> Value {
    json!({"entry": "free", "time_ns": time_ns, "id": id})
}

fn ranges(ranges: &[(u64, u64)]) -> Value {
    ranges.iter().map(|(start, end)| json!({"start": start, "end": end})).collect()
}

fn owners(changes: &[Value], samples: &[Sample]) -> (Vec<u32>, Oracle, Result<(), String>) {
    let ledgers = ledger(changes);
    let truth = establish(&ledgers, samples).unwrap();
    (truth.hits.iter().map(|hit| hit.code.id).collect(), truth.oracle, truth.audit())
}

#[test]
fn a_reused_address_changes_owner_with_no_tolerance() {
    let at = [(0x1000, 0x1100)];
    let changes = [load(10, 1, &at), free(20, 1), load(20, 2, &at)];
    let (ids, oracle, audit) = owners(&changes, &[sample(20, 0x1010, 2), sample(19, 0x1010, 1)]);
    assert_eq!((ids, oracle.witnessed, audit), (vec![1, 2], 2, Ok(())));
}

#[test]
fn code_may_move_onto_addresses_that_the_same_change_vacates() {
    let (low, high) = ([(0x1000, 0x1100)], [(0x1100, 0x1200)]);
    let changes = [load(1, 1, &low), load(2, 2, &high), moved(9, 1, &high), moved(9, 2, &low)];
    let (ids, _, audit) = owners(&changes, &[sample(10, 0x10ff, 2), sample(11, 0x11ff, 1)]);
    assert_eq!((ids, audit), (vec![2, 1], Ok(())));
}

#[test]
fn samples_outside_the_cache_or_the_process_are_not_judged() {
    let samples = [sample(5, 0xfff, 0), sample(6, 0x2000, 0), Sample::new(8, 8, 7, 0x1010)];
    let found = owners(&[load(1, 1, &[(0x1000, 0x2000)])], &samples);
    assert_eq!(found, (vec![], Oracle::default(), Ok(())));
}

#[test]
fn the_addresses_are_the_caches_only_from_the_ledgers_start_to_its_end() {
    let [mut entries] = ledger(&[load(20, 1, &[(0x1000, 0x1100)])]);
    let [Entry::Start { time_ns: start_ns, .. }, _, Entry::End { time_ns: end_ns, .. }] =
        &mut entries[..]
    else {
        panic!("{entries:?}")
    };
    (*start_ns, *end_ns) = (Some(10), 30);
    let ledgers = [entries];
    let disagreed = |time_ns| {
        let samples = [sample(time_ns, 0x1010, 9)];
        establish(&ledgers, &samples).unwrap().oracle.disagreed
    };
    assert_eq!([9, 10, 30, 31].map(disagreed), [0, 1, 1, 0]);
}

#[test]
fn one_lie_from_the_witness_spoils_the_recording() {
    let samples = [sample(5, 0x1010, 1), sample(1_000_000_006, 0x1010, 9)];
    let (_, oracle, audit) = owners(&[load(1, 1, &[(0x1000, 0x1100)])], &samples);
    assert_eq!(oracle, Oracle { witnessed: 2, exempt: 0, disagreed: 1 });
    let example = "at time 1.000000006, address 0x1010, the ledger has `f1`+0x10 (id 1) and \
                   the witness has id 9";
    assert!(audit.unwrap_err().contains(example));
}

#[test]
fn the_witness_is_the_registers_low_half() {
    let samples = [sample(5, 0x1010, 0xabcd_0000_0001)];
    assert_eq!(owners(&[load(1, 1, &[(0x1000, 0x1100)])], &samples).2, Ok(()));
}

#[test]
fn only_hand_overs_are_exempt_and_offsets_count_through_the_ranges() {
    let changes = [load(1, 1, &[(0x1800, 0x1802), (0x1000, 0x1100)])];
    let samples = [sample(5, 0x1801, 9), sample(6, 0x1001, 9), sample(7, 0x1002, 9)];
    let (ids, oracle, _) = owners(&changes, &samples);
    assert_eq!((ids, oracle), (vec![1; 2], Oracle { witnessed: 1, exempt: 2, disagreed: 1 }));
}

#[test]
fn the_witness_gives_the_stack_at_every_kind_of_hand_over() {
    let witness = |path: u64, id: u64| path << 32 | id;
    let stack = |holder: &str, address, register| {
        let mut running = load(1, 3, &[(0x1200, 0x1300)]);
        running["code"]["hand_overs"][0]["holder"] = holder.into();
        let (entry, caller) = (load(1, 1, &[(0x1000, 0x1100)]), load(1, 2, &[(0x1100, 0x1200)]));
        let ledgers =
            ledger(&[entry, caller, running, path(1, 0, 1), path(2, 1, 2), path(3, 2, 3)]);
        let samples = [sample(5, address, register)];
        let truth = establish(&ledgers, &samples).unwrap();
        let ids = |stack: &Stack| stack.frames.iter().map(|code| code.id).collect::<Vec<_>>();
        truth.audit().map(|()| truth.hits[0].stack.as_ref().map(ids))
    };
    let whole = Ok(Some(vec![3, 2, 1]));
    assert_eq!(stack("caller", 0x1210, witness(2, 3)), whole);
    assert_eq!(stack("caller", 0x1200, witness(1, 2)), whole);
    assert_eq!(stack("sibling", 0x1200, witness(2, 9)), whole);
    assert_eq!(stack("callee", 0x1200, witness(3, 9)), whole);
    assert_eq!(stack("host", 0x1200, u64::MAX), Ok(Some(vec![3])));
    assert_eq!(stack("caller", 0x1210, witness(99, 3)), Ok(None));
    assert!(stack("callee", 0x1200, witness(2, 9)).is_err());
}

#[test]
fn a_sample_in_the_cache_with_no_owner_is_a_disagreement() {
    let changes = [load(10, 1, &[(0x1000, 0x1100)]), free(20, 1)];
    let samples = [sample(9, 0x1010, 1), sample(15, 0x1100, 1), sample(21, 0x1010, 1)];
    let (ids, oracle, audit) = owners(&changes, &samples);
    assert_eq!((ids, oracle.disagreed), (vec![], 3));
    assert!(audit.unwrap_err().contains("no code was at that address"));
}

#[test]
fn a_ledger_that_makes_no_sense_is_refused() {
    let samples = [sample(99, 0x1010, 1)];
    let refusal = |ledgers: [Vec<Entry>; 1]| establish(&ledgers, &samples).unwrap_err();
    assert!(refusal(ledger(&[free(1, 1)])).contains("which is not there"));
    assert!(refusal(ledger(&[phase(2, "a"), phase(1, "b")])).contains("backwards"));
    let mut killed = ledger(&[phase(1, "a")]);
    killed[0].pop();
    assert!(refusal(killed).contains("cut short"));
}

#[test]
fn a_stack_goes_on_beyond_the_entry_that_native_code_called() {
    let mut entry = load(1, 1, &[(0x1000, 0x1100)]);
    entry["code"]["hand_overs"][0]["holder"] = "host".into();
    let changes =
        [entry, load(1, 2, &[(0x1100, 0x1200)]), path(1, 0, 1), path(2, 1, 2), path(3, 2, 1)];
    let truth = establish(&ledger(&changes), &[sample(5, 0x1110, 3 << 32 | 2)]).unwrap();
    let Stack { frames, outer, .. } = truth.hits[0].stack.as_ref().unwrap();
    let ids =
        [frames, outer.as_ref().unwrap()].map(|it| Vec::from_iter(it.iter().map(|code| code.id)));
    assert_eq!(ids, [[2, 1], [2, 1]]);
    let in_entry = establish(&ledger(&changes), &[sample(5, 0x1010, 1)]).unwrap();
    assert_eq!(in_entry.hits[0].stack.as_ref().unwrap().outer, None);
}

#[test]
fn what_lies_under_a_forked_childs_frames_is_not_known() {
    let [parent] = ledger(&[load(0, 1, &[(0x1000, 0x1100)]), path(1, 0, 1)]);
    let (mut child, in_parent) = (parent.clone(), sample(5, 0x1010, 1 << 32 | 1));
    let mut in_child = in_parent.clone();
    if let Entry::Start { pid, time_ns, .. } = &mut child[0] {
        (*pid, *time_ns, in_child.pid, in_child.time_ns) = (1, Some(1), 1, 6);
    }
    let truth = establish(&[child, parent], &[in_parent, in_child]).unwrap();
    let knows_outer = truth.hits.iter().map(|hit| hit.stack.as_ref().unwrap().outer.is_some());
    assert_eq!(Vec::from_iter(knows_outer), [true, false]);
}
