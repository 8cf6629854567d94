//! Holds the native files that were mapped, and keeps what samples need of them. A program can have
//! tens of megabytes of other symbols.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::output::Output;
use super::sources::Sources;
use super::sys::{self, Watch, Watched};
use crate::formats::recording::{KeptModule, MappedFile, Mapping};
use crate::resolve::container::under;
use crate::resolve::memory::Backing;
use crate::resolve::native::Module;
use crate::text::of_bytes;

/// Further ones are opened by their paths when they are needed.
const MAX_HELD_FILES: usize = 2048;
/// The two clocks were not read at one instant.
const CLOCK_SLACK_NS: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Modules {
    all: Vec<Used>,
    /// By the path, and by what the system or we know of the file.
    indexes: HashMap<(Vec<u8>, MappedFile), usize>,
}

struct Used {
    module: Module,
    offsets: HashSet<u64>,
    symbol_starts: HashSet<u64>,
}

impl Modules {
    /// Gives the module's index, if the mapping is of one; and has the mapping say which file that is.
    pub(super) fn add(
        &mut self,
        mapping: &mut Mapping,
        process: &mut Watched,
        output: &Output<'_>,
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
            let mut module = Module::new(mapping, output.wall_ns(mapped_ns) + CLOCK_SLACK_NS);
            let others = process.ways_to_mapped_file(mapping);
            module.roots.extend(Some(process.root()).filter(|it| !it.as_os_str().is_empty()));
            module.hold([under(&process.root(), &module.file_path())].into_iter().chain(others));
            let is_found = module.file.modified_ns != 0;
            if may_be_loaded && !is_found {
                return None;
            }
            let index = *self
                .indexes
                .entry((module.path.clone(), module.file.clone()))
                .or_insert_with(|| {
                    self.all.push(Used {
                        module,
                        offsets: HashSet::default(),
                        symbol_starts: HashSet::default(),
                    });
                    self.all
                        .iter_mut()
                        .nth_back(MAX_HELD_FILES)
                        .into_iter()
                        .for_each(|old| old.module.let_go());
                    self.all.len() - 1
                });
            self.indexes.extend((is_exact && is_found).then_some((stated, index)));
            Some(index)
        })?;
        mapping.file.clone_from(&self.all[index].module.file);
        Some(index)
    }

    pub(super) fn get(&self, index: usize) -> &Module {
        &self.all[index].module
    }

    /// Keeps the symbol at `offset`, which a sample has met.
    pub(super) fn keep(&mut self, index: usize, offset: u64, output: &mut Output<'_>) {
        let Used { module, offsets, symbol_starts } = &mut self.all[index];
        if !offsets.insert(offset) {
            return;
        }
        let symbol = module.symbol_at(offset).filter(|it| symbol_starts.insert(it.start));
        // An item with no symbols says that the file is not to be read later.
        if symbol.is_some() || offsets.len() == 1 {
            let kept = &mut output.part.context.modules;
            if kept.last().is_none_or(|it| it.path != module.path || it.file != module.file) {
                kept.push(KeptModule {
                    path: module.path.clone(),
                    file: module.file.clone(),
                    ..Default::default()
                });
            }
            kept.last_mut()
                .expect("there is one")
                .symbols
                .extend(symbol.map(|it| (it.start..it.end, it.name.into())));
        }
        if let Some(why) = module.problem().filter(|_| offsets.len() == 1) {
            output.warn(format!("there are no symbols for {}: {why}", of_bytes(&module.path)));
        }
    }

    /// Keeps the lines that samples met, and their source.
    pub(super) fn finish(self, sources: &mut Sources, output: &mut Output<'_>) {
        for Used { module, offsets, .. } in self.all.into_iter().filter(|it| !it.offsets.is_empty())
        {
            let lines = BTreeMap::from_iter(
                offsets.into_iter().map(|offset| (offset, module.source_at(offset))),
            );
            let paths = BTreeSet::from_iter(
                lines.values().filter_map(|frames| Some(frames.first()?.file.clone())),
            );
            let sources = paths
                .into_iter()
                .filter_map(|path| Some((sources.keep_for_module(&path, &module, output)?, path)));
            let sources = sources.map(|(number, path)| (path, number)).collect();
            let lines = lines.into_iter().filter(|(_, frames)| !frames.is_empty()).collect();
            output.part.context.modules.push(KeptModule {
                path: module.path,
                file: module.file,
                symbols: Vec::new(),
                lines,
                sources,
            });
            output.write();
        }
    }
}
