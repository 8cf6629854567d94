//! The forms in which a perf.data has callers, and stacks that do not reach their roots.

use proptest::prelude::*;

use super::perf_data::USER_CONTEXT;
use super::*;
use crate::seeded;

const C: Range<u64> = 0x3000..0x3100;
const KERNEL_CONTEXT: u64 = -128_i64 as u64;
const DEFERRED_CONTEXT: u64 = -640_i64 as u64;

fn named(data: &PerfData) -> Folder {
    Folder::of(data).with(MAP_NAME, "1000 100 inner\n2000 100 middle\n3000 100 outer\n")
}

#[test]
fn a_kernel_sample_is_known_by_its_mode_and_keeps_its_user_callers() {
    let (mut data, kernel) = (PerfData::new(), 0xc010_0000);
    data.mode = 1;
    data.chain(9, kernel, &[KERNEL_CONTEXT, kernel, kernel + 9, USER_CONTEXT, A.start, B.end]);
    data.chain(9, kernel, &[KERNEL_CONTEXT, kernel]);
    assert_eq!(named(&data).folded(), "[kernel] 1\nmiddle;inner;[kernel] 1\n");
}

#[test]
fn a_deferred_chain_joins_its_samples() {
    let mut data = PerfData::new();
    data.mode = 1;
    for cookie in [7, 7, 8] {
        data.chain(9, 1 << 63, &[KERNEL_CONTEXT, 1 << 63, DEFERRED_CONTEXT, cookie]);
    }
    data.deferred_chain(7, &[A.start, C.end]);
    assert_eq!(named(&data).folded(), "[cut];[kernel] 1\nouter;inner;[kernel] 2\n");
}

#[test]
fn the_open_calls_of_a_branch_stack_are_callers_and_what_is_not_used_is_said() {
    let with_branches = |branch_type: u64| {
        let mut data = PerfData::new();
        data.branches = Some((branch_type, vec![B.start, C.start]));
        named(data.stack(9, &[A.start]))
    };
    assert_eq!(with_branches(1 << 11).folded(), "outer;middle;inner 1\n");
    with_branches(1 << 3).assert_warned("inner 1", "branch stacks are not used");
    named(PerfData::new().trace().samples(1, 9, A.start))
        .assert_warned("inner 1", "trace data is not used");
}

#[test]
fn the_two_halves_of_a_hybrid_cpus_event_are_one() {
    let mut data = PerfData::new();
    data.events = vec![2, 2, 2];
    data.event_names(&["cpu_atom/cycles/P", "cpu_core/cycles/P", "cpu_core/slots/"])
        .samples(1, 9, A.start);
    data.event = 1;
    let mut folder = named(data.samples(2, 9, B.start));
    let events = folder.json(&Default::default())["events"].take();
    assert_eq!([&events[0]["name"], &events[1]["name"]], ["cycles:P", "cpu_core/slots/"]);
    folder.options.event = Some("cpu_core/cycles/P".into());
    folder.assert_rows("middle 2, inner 1");
}

#[test]
fn a_chain_that_ends_at_the_limit_or_before_its_threads_start_is_marked() {
    let mut data = PerfData::new();
    data.stack(9, &[A.start + 1; 127]);
    assert!(named(&data).folded().starts_with("[cut];inner;inner;"));
    named(&data).assert_warned("inner 1, [cut] 0", "100% of the stacks lack their outer callers");

    let mut data = PerfData::new();
    data.map(2, 0x20_0000..0x30_0000, "/absent/libc.so.6").stack(9, &[A.start, B.end]);
    data.stack(9, &[A.start, B.end, 0x20_0010]).stack(9, &[0x20_0010]);
    // Only this can be in `main`.
    data.map(2, 0x30_0000..0x40_0000, "/absent/app").stack(9, &[A.start, 0x30_0010, 0x20_0010]);
    assert_eq!(
        named(&data).folded(),
        "[cut];[libc.so.6] 1\n[cut];[libc.so.6];middle;inner 1\n[cut];middle;inner 1\n\
         [libc.so.6];[app];inner 1\n"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    /// Nothing that is remembered of one sample may outlast the code that it was about.
    #[test]
    fn each_frame_has_the_name_of_its_time_and_each_total_counts_a_sample_once(
        loads in prop::collection::vec((1..40_u64, 0..4_u64, 1..3_u64, 0..4_u8), 1..12),
        samples in prop::collection::vec((2..42_u64, prop::collection::vec(0..5_u64, 1..5)), 1..40),
    ) {
        let (mut data, address) = (PerfData::new(), |slot: u64| A.start + 0x10 * slot);
        let records = loads.iter().zip(1..).map(|(&(time_ns, slot, slots, name), index)| {
            DUMP.load(time_ns, index, address(slot)..address(slot + slots), &format!("f{name}"))
        });
        for (time_ns, slots) in &samples {
            data.stack(*time_ns, &Vec::from_iter(slots.iter().map(|&slot| address(slot) + 1)));
        }
        let folder = Folder::of(&data).with_dump(&Vec::from_iter(records));
        let name_at = |time_ns, slot| {
            let covering = loads.iter().filter(|it| it.0 <= time_ns && (it.1..it.1 + it.2).contains(&slot));
            covering.max_by_key(|it| it.0).map(|it| format!("f{}", it.3))
        };
        let stacks = samples.iter().map(|(time_ns, slots)| Vec::from_iter(slots.iter().map(|&it| name_at(*time_ns, it))));
        let (stacks, profile) = (Vec::from_iter(stacks), folder.open());
        let found = profile.stacks().map(|(.., frames)| Vec::from_iter(frames.map(|it| it.name.map(String::from))));
        prop_assert_eq!(&Vec::from_iter(found), &stacks);
        for row in folder.json(&Default::default())["rows"].as_array().unwrap().iter().filter(|it| it["kind"] == "named") {
            let name = row["name"].as_str().map(String::from);
            prop_assert_eq!(&row["total"], stacks.iter().filter(|it| it.contains(&name)).count());
        }
    }
}
