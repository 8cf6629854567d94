//! What a JVM's journal says.

use std::fs;
use std::ops::Range;
use std::path::Path;

#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../../../tests/agent/support/journal.rs"]
mod journal;

pub(super) struct Load {
    pub(super) name: String,
    pub(super) addresses: Range<u64>,
    pub(super) loaded_ns: u64,
    pub(super) freed_ns: Option<u64>,
    /// As the agent's tests print them.
    pub(super) fields: String,
}

pub(super) struct Announced(pub(super) Vec<Load>);

impl Announced {
    /// Reads the journal in `dir`, and checks that no two codes ever held the same byte.
    pub(super) fn read(dir: &Path) -> Self {
        let mut paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
        let path = paths.find(|path| path.extension().is_some_and(|it| it == "journal"));
        let records = journal::parse(&fs::read(path.expect("a journal")).unwrap()).records;
        let mut loads: Vec<Load> = Vec::new();
        for record in &records {
            let Some(id) = record.event.strip_prefix("load ") else { continue };
            let (_, range) = record.fields.split_once("\n  range 0x").unwrap();
            let (address, bytes) = range.lines().next().unwrap().split_once(' ').unwrap();
            let address = u64::from_str_radix(address, 16).unwrap();
            let free = format!("free {id}");
            let new = Load {
                name: record.fields.split('"').nth(1).unwrap().into(),
                addresses: address..address + bytes.len() as u64 / 2,
                loaded_ns: record.time_ns,
                freed_ns: records.iter().find(|it| it.event == free).map(|it| it.time_ns),
                fields: record.fields.clone(),
            };
            for old in loads.iter().filter(|old| old.overlaps(&new)) {
                let was_freed = old.freed_ns.is_some_and(|ns| ns <= new.loaded_ns);
                assert!(was_freed, "{} lies on {}", new.name, old.name);
            }
            loads.push(new);
        }
        Self(loads)
    }

    #[track_caller]
    pub(super) fn only(&self, name: &str) -> &Load {
        let loads: Vec<_> = self.0.iter().filter(|load| load.name == name).collect();
        assert_eq!(loads.len(), 1, "loads of {name}");
        loads[0]
    }
}

impl Load {
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end
    }

    #[track_caller]
    pub(super) fn assert_has(&self, text: &str) {
        assert!(self.fields.contains(text), "no {text:?} in\n{}", self.fields);
    }
}
