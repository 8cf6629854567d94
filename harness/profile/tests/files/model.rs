//! The timeline against a model that keeps an owner for every byte.

use std::collections::HashMap;
use std::ops::Range;

use jitproof_profile::Timeline;
use jitproof_profile::lint::Format;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::assemble::{Dump, Fields, join, journal};
use crate::{PID, place, seeded};

const DUMP: Dump = Dump { big_endian: false };
/// Small, so that nearly everything overlaps.
const ADDRESSES: u64 = 96;

#[derive(Clone, Debug)]
enum Action {
    /// With a second size, the code has a second range below its first.
    Load {
        size: u64,
        second_size: Option<u64>,
    },
    Move(Index),
    Free(Index),
}

/// How long after the last one, where, and what.
type Step = (u64, u64, Action);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let action = prop_oneof![
        3 => (1..32u64, proptest::option::of(1..8u64))
            .prop_map(|(size, second_size)| Action::Load { size, second_size }),
        2 => any::<Index>().prop_map(Action::Move),
        1 => any::<Index>().prop_map(Action::Free),
    ];
    vec((0..3u64, 10..ADDRESSES - 32, action), 0..40)
}

fn ranges_at(start: u64, sizes: &[u64]) -> Vec<Range<u64>> {
    [start, start - 10].iter().zip(sizes).map(|(&start, size)| start..start + size).collect()
}

/// The code and the offset in it, by address.
type Owners = HashMap<u64, (u64, u64)>;

/// Writes the steps as a file, and returns it with the owners after each step.
fn play(steps: &[Step], pid: u32, as_journal: bool) -> (Vec<u8>, Vec<(u64, Owners)>) {
    let mut parts = vec![if as_journal { journal::header() } else { DUMP.header() }];
    let (mut time_ns, mut owners, mut snapshots) = (0, Owners::new(), Vec::new());
    let mut live: Vec<(u64, Vec<Range<u64>>)> = Vec::new();
    for (new_id, (delay_ns, start, action)) in (1..).zip(steps) {
        time_ns += delay_ns;
        let (record, id, ranges): (Fields, _, _) = match action {
            Action::Load { size, second_size } => {
                let sizes = [*size].into_iter().chain(second_size.filter(|_| as_journal));
                let ranges = ranges_at(*start, &sizes.collect::<Vec<_>>());
                live.push((new_id, ranges.clone()));
                let record = match as_journal {
                    true => journal::load(time_ns, new_id, &new_id.to_string(), &ranges),
                    false => DUMP.load(time_ns, new_id, ranges[0].clone(), &new_id.to_string()),
                };
                (record, new_id, ranges)
            }
            _ if live.is_empty() => continue,
            Action::Move(which) => {
                let (id, ranges) = which.get_mut(&mut live);
                let from = ranges[0].start;
                *ranges =
                    ranges_at(*start, &ranges.iter().map(|r| r.end - r.start).collect::<Vec<_>>());
                let record = match as_journal {
                    true => journal::moved(time_ns, *id, ranges),
                    false => DUMP.moved(time_ns, *id, from, ranges[0].clone()),
                };
                (record, *id, ranges.clone())
            }
            Action::Free(which) => {
                let (id, ranges) = live.remove(which.index(live.len()));
                if as_journal {
                    (journal::freed(time_ns, id), id, Vec::new())
                } else {
                    owners.retain(|address, _| !ranges[0].contains(address));
                    (DUMP.load(time_ns, new_id, ranges[0].clone(), "[freed]"), id, Vec::new())
                }
            }
        };
        parts.push(record.set("pid", pid.into()));
        owners.retain(|_, (owner, _)| *owner != id);
        owners.extend(ranges.into_iter().flatten().zip(0..).map(|(at, offset)| (at, (id, offset))));
        snapshots.push((time_ns, owners.clone()));
    }
    (join(&parts), snapshots)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_byte_has_the_models_owner_at_every_time(processes in vec((steps(), any::<bool>()), 1..3)) {
        let mut timeline = Timeline::default();
        let mut models = Vec::new();
        for (pid, (steps, as_journal)) in (1..).zip(&processes) {
            // This builds an index, which adding a file must not leave stale.
            prop_assert!(timeline.resolve(pid, u64::MAX, 20).is_none());
            let (file, snapshots) = play(steps, pid, *as_journal);
            let damage = if *as_journal { timeline.add_bytes(Format::Journal, &file) } else { timeline.add_bytes(Format::Jitdump, &file) };
            prop_assert_eq!(damage?, []);
            models.push(snapshots);
        }
        for (pid, snapshots) in (1..).zip(&models) {
            let end_ns = snapshots.last().map_or(0, |snapshot| snapshot.0);
            for time_ns in (0..=end_ns).chain([u64::MAX]).rev() {
                let owners = snapshots.iter().rfind(|snapshot| snapshot.0 <= time_ns);
                for address in 0..ADDRESSES {
                    let expected = owners.and_then(|(_, owners)| owners.get(&address)).copied();
                    let found = timeline.resolve(pid, time_ns, address).map(|code| {
                        (str::from_utf8(code.name()).unwrap().parse().unwrap(), code.offset())
                    });
                    prop_assert_eq!(found, expected, "at time {} and address {}", time_ns, address);
                }
            }
        }
    }
}

#[test]
fn events_apply_by_time_whatever_the_order_of_records_and_files() {
    let mut timeline = Timeline::default();
    for loads in [[(30, "third"), (10, "first")], [(40, "fourth"), (20, "second")]] {
        let [a, b] = loads.map(|(time_ns, name)| DUMP.load(time_ns, time_ns, 0..8, name));
        timeline.add_bytes(Format::Jitdump, &join(&[DUMP.header(), a, b])).unwrap();
    }
    let names = [10, 20, 30, 40].map(|time_ns| place(&timeline, time_ns, 0));
    assert_eq!(names, ["first+0", "second+0", "third+0", "fourth+0"]);
}

#[test]
fn every_generation_at_one_address_is_told_apart() {
    const GENERATIONS: u64 = 20_000;
    let mut file = DUMP.header().bytes;
    for id in 0..GENERATIONS {
        file.extend(DUMP.load(id, id, id % 7..16 + id % 5, &id.to_string()).bytes);
    }
    let mut timeline = Timeline::default();
    timeline.add_bytes(Format::Jitdump, &file).unwrap();
    for id in 0..GENERATIONS {
        assert_eq!(timeline.resolve(PID, id, 8).unwrap().name(), id.to_string().as_bytes());
    }
}
