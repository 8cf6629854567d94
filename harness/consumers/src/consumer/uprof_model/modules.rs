//! Each process's mappings, with no times: the last one at an address wins.

use std::collections::HashMap;

use jitproof_profile::{Fork, Mapping, Sample};
use rangemap::RangeMap;

pub(super) struct Modules<'a> {
    by_pid: HashMap<u32, RangeMap<u64, &'a Mapping>>,
    parents: HashMap<u32, u32>,
}

impl<'a> Modules<'a> {
    /// `mappings` are in the order of time.
    pub(super) fn new(mappings: &'a [Mapping], forks: &[Fork]) -> Self {
        let mut by_pid: HashMap<_, RangeMap<_, _>> = HashMap::new();
        for mapping in mappings {
            by_pid.entry(mapping.pid).or_default().insert(mapping.addresses.clone(), mapping);
        }
        Self { by_pid, parents: forks.iter().map(|fork| (fork.pid, fork.parent_pid)).collect() }
    }

    /// The path of what was last mapped at the sample, in its process or else in the parent, and
    /// the sample's offset in it.
    pub(super) fn place_of(&self, sample: &Sample) -> Option<(&'a [u8], u64)> {
        let in_process = |pid| self.by_pid.get(pid)?.get(&sample.address);
        let mapping =
            *in_process(&sample.pid).or_else(|| in_process(self.parents.get(&sample.pid)?))?;
        let file_offset =
            mapping.file_offset.wrapping_add(sample.address - mapping.addresses.start);
        Some((&mapping.path, file_offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_mapping_has_what_it_covers_at_all_times_and_a_child_has_its_parents() {
        let mappings = [
            Mapping {
                pid: 1,
                time_ns: 10,
                addresses: 100..400,
                file_offset: 1000,
                path: b"old".into(),
                ..Default::default()
            },
            Mapping {
                pid: 1,
                time_ns: 30,
                addresses: 200..300,
                file_offset: 0,
                path: b"new".into(),
                ..Default::default()
            },
        ];
        let forks = [Fork { pid: 2, parent_pid: 1, time_ns: 20 }];
        let modules = Modules::new(&mappings, &forks);
        for (pid, time_ns, address, place) in [
            (1, 10, 250, Some((&b"new"[..], 50))),
            (2, 40, 250, Some((b"new", 50))),
            (1, 40, 250, Some((b"new", 50))),
            (1, 40, 300, Some((b"old", 1200))),
            (1, 40, 400, None),
            (3, 40, 250, None),
        ] {
            let sample = Sample::new(pid, pid, time_ns, address);
            assert_eq!(modules.place_of(&sample), place, "{sample:?}");
        }
    }
}
