//! Opens each native file as it is mapped, while it is still the one at its path.

use foldhash::HashMap;

use super::sys::{self, Watch, Watched};
use super::unwinder::Job;
use crate::formats::recording::{MappedFile, Mapping};
use crate::resolve::memory::Backing;
use crate::resolve::native::Location;

/// Further ones are opened by their paths when they are needed.
const MAX_HELD_FILES: usize = 2048;
/// The two clocks were not read at one instant.
const CLOCK_SLACK_NS: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct MappedFiles {
    /// By the modules' indexes.
    files: Vec<MappedFile>,
    /// By the path, and by what the system or we know of the file.
    indexes: HashMap<(Vec<u8>, MappedFile), usize>,
}

impl MappedFiles {
    /// Gives the module's index, if the mapping is of one; and has the mapping say which file that is.
    pub(super) fn add(
        &mut self,
        mapping: &mut Mapping,
        process: &mut Watched,
        wall_offset_ns: u64,
        jobs: &mut Vec<Job>,
    ) -> Option<usize> {
        let may_be_loaded =
            !mapping.file.is_shared && Backing::of(mapping, || ()) == Backing::MemoryFile;
        if !may_be_loaded && Backing::of(mapping, || ()) != Backing::Module(()) {
            return None;
        }
        let stated = (mapping.path.clone(), mapping.file.clone());
        let is_exact = !stated.1.build_id.is_empty() || stated.1.modified_ns != 0;
        let index = self.indexes.get(&stated).copied().filter(|_| is_exact).or_else(|| {
            let mapped_ns = if mapping.time_ns == 0 { sys::now_ns() } else { mapping.time_ns };
            let mut location = Location::new(mapping, wall_offset_ns + mapped_ns + CLOCK_SLACK_NS);
            let others = process.ways_to_mapped_file(mapping);
            location.hold(process.root(), others);
            let is_found = location.file.modified_ns != 0;
            if may_be_loaded && !is_found {
                return None;
            }
            let index = *self
                .indexes
                .entry((location.path.clone(), location.file.clone()))
                .or_insert_with(|| {
                    location.held.take_if(|_| self.files.len() >= MAX_HELD_FILES);
                    self.files.push(location.file.clone());
                    jobs.push(Job::Module(location));
                    self.files.len() - 1
                });
            self.indexes.extend((is_exact && is_found).then_some((stated, index)));
            Some(index)
        })?;
        mapping.file.clone_from(&self.files[index]);
        Some(index)
    }
}
