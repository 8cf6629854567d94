//! Keeps what samples need of a native file. A program can have tens of megabytes of other symbols.

use std::collections::BTreeMap;
use std::fs::Metadata;

use foldhash::HashSet;

use crate::formats::file::{
    is_readable_by_all, modified_ns, open_regular, owner_and_inode, read_at_most,
};
use crate::formats::kind::{MAX_SOURCE_BYTES, source_path};
use crate::formats::recording::KeptModule;
use crate::resolve::container::under;
use crate::resolve::native::{Location, Module};
use crate::text::{decoded, of_bytes};

/// Minified or generated source can have all of a program on one line.
const MAX_LINE_BYTES: usize = 1024;

pub(super) struct UsedModule {
    pub(super) module: Module,
    offsets: HashSet<u64>,
    symbol_starts: HashSet<u64>,
}

impl UsedModule {
    pub(super) fn new(location: Location) -> Self {
        Self {
            module: Module::new(location),
            offsets: HashSet::default(),
            symbol_starts: HashSet::default(),
        }
    }

    /// Keeps the symbol at `offset`, which a sample has met.
    pub(super) fn keep(
        &mut self,
        offset: u64,
        kept: &mut Vec<KeptModule>,
        warnings: &mut Vec<String>,
    ) {
        if !self.offsets.insert(offset) {
            return;
        }
        let (Location { path, file, .. }, is_first) =
            (&self.module.location, self.offsets.len() == 1);
        let symbol = self.module.symbol_at(offset).filter(|it| self.symbol_starts.insert(it.start));
        // An item with no symbols says that the file is not to be read later.
        if symbol.is_some() || is_first {
            if kept.last().is_none_or(|it| it.path != *path || it.file != *file) {
                kept.push(KeptModule {
                    path: path.clone(),
                    file: file.clone(),
                    ..Default::default()
                });
            }
            kept.last_mut()
                .expect("there is one")
                .symbols
                .extend(symbol.map(|it| (it.start..it.end, it.name.into())));
        }
        warnings.extend(
            self.module
                .problem()
                .filter(|_| is_first)
                .map(|why| format!("there are no symbols for {}: {why}", of_bytes(path))),
        );
    }

    /// The lines that samples met, and their text.
    pub(super) fn into_lines(self) -> Option<KeptModule> {
        let lines = self.offsets.iter().map(|&offset| (offset, self.module.source_at(offset)));
        let mut lines = Vec::from_iter(lines.filter(|(_, frames)| !frames.is_empty()));
        lines.sort_unstable_by_key(|&(offset, _)| offset);
        let mut numbers_by_file = BTreeMap::<_, Vec<_>>::new();
        lines.iter().for_each(|(_, frames)| {
            numbers_by_file.entry(&frames[0].file).or_default().push(frames[0].line)
        });
        let location = self.module.location;
        let texts = numbers_by_file.into_iter().filter_map(|(file, mut numbers)| {
            let text = read_source(&location, file)?;
            let all = Vec::from_iter(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
            numbers.sort_unstable();
            numbers.dedup();
            let text_of = |number: u32| {
                all.get((number as usize).checked_sub(1)?)
                    .map(|it| it[..it.len().min(MAX_LINE_BYTES)].into())
            };
            Some((
                file.clone(),
                numbers.into_iter().filter_map(|number| Some((number, text_of(number)?))).collect(),
            ))
        });
        let texts = texts.collect();
        (!lines.is_empty()).then(|| KeptModule {
            path: location.path,
            file: location.file,
            symbols: Vec::new(),
            lines,
            texts,
        })
    }
}

/// `None` if it was changed after the module was built.
fn read_source(module: &Location, file: &[u8]) -> Option<Vec<u8>> {
    let source = open_regular(&under(module.roots.last()?, &source_path(file))).ok()?;
    let builder =
        module.held.as_ref().and_then(|it| it.metadata().ok()).map(|it| owner_and_inode(&it).0);
    // A program must not get root to copy what its maker could not read.
    let is_fit = |it: &Metadata| {
        modified_ns(it) <= module.built_by_ns()
            && (is_readable_by_all(it) || builder == Some(owner_and_inode(it).0))
    };
    source.metadata().ok().filter(is_fit)?;
    Some(decoded(&read_at_most(source, MAX_SOURCE_BYTES).ok()?))
}
