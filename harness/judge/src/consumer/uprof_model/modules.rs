//! Each process's mappings, replayed forwards in time.

use std::collections::HashMap;

use jitproof_profile::{Fork, Mapping, Sample};
use rangemap::RangeMap;

pub(super) struct Modules<'a> {
    /// Those still to come, in the order of time.
    mappings: &'a [Mapping],
    forks: &'a [Fork],
    by_pid: HashMap<u32, RangeMap<u64, &'a Mapping>>,
}

impl<'a> Modules<'a> {
    pub(super) fn new(mappings: &'a [Mapping], forks: &'a [Fork]) -> Self {
        Self { mappings, forks, by_pid: HashMap::new() }
    }

    /// The path of what was mapped at the sample, and the sample's offset in it. Samples must come
    /// in the order of time.
    pub(super) fn place_of(&mut self, sample: &Sample) -> Option<(&'a [u8], u64)> {
        while let [fork, later @ ..] = self.forks
            && fork.time_ns <= sample.time_ns
        {
            self.map_until(fork.time_ns);
            let inherited = self.by_pid.get(&fork.parent_pid).cloned().unwrap_or_default();
            self.by_pid.insert(fork.pid, inherited);
            self.forks = later;
        }
        self.map_until(sample.time_ns);
        let mapping = *self.by_pid.get(&sample.pid)?.get(&sample.address)?;
        let file_offset =
            mapping.file_offset.wrapping_add(sample.address - mapping.addresses.start);
        Some((&mapping.path, file_offset))
    }

    fn map_until(&mut self, time_ns: u64) {
        while let [mapping, later @ ..] = self.mappings
            && mapping.time_ns <= time_ns
        {
            self.by_pid.entry(mapping.pid).or_default().insert(mapping.addresses.clone(), mapping);
            self.mappings = later;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_replaces_only_what_it_covers_and_a_child_keeps_what_it_inherited() {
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
        let mut modules = Modules::new(&mappings, &forks);
        for (pid, time_ns, address, place) in [
            (1, 9, 250, None),
            (1, 10, 250, Some((&b"old"[..], 1150))),
            (2, 40, 250, Some((b"old", 1150))),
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
