//! Samples and what else a sampler saw, and their file. `RECORDING.md` gives its layout.

mod blocks;
mod context;
mod sample;
mod version_3;

use std::collections::hash_map::Entry;
use std::fs::File;
use std::io;
use std::path::Path;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub(crate) use self::blocks::{USUAL_BLOCK_BYTES, Writer};
pub(crate) use self::context::{
    Clock, Context, KeptCode, KeptFile, KeptModule, LineTexts, ProcessFacts, SourceFrame,
    ThreadChange, ThreadEvent, TickClock,
};
pub use self::context::{Fork, MappedFile, Mapping};
pub(crate) use self::sample::StackEnd;
pub use self::sample::{Sample, StackCopy};
use super::cursor::{ByteOrder, Cursor};
use super::file::{FileError, read_stream};
use super::input::{Contents, Input};
use super::magic::RECORDING as MAGIC;
use super::{Damage, ReadError, check_version};

const FORMAT: &str = "recording";
const VERSION: u32 = 4;
/// A file of this version is held in memory.
const MAX_VERSION_3_BYTES: u64 = 8 << 30;

/// What a sampler saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// The samples, sorted by time.
    pub samples: Vec<Sample>,
    /// How many more samples, mappings or forks found no room.
    pub lost: u64,
    /// The mappings made while the sampler ran, sorted by time, when asked for.
    pub mappings: Vec<Mapping>,
    /// The forks, likewise.
    pub forks: Vec<Fork>,
    pub(crate) context: Context,
}

impl Recording {
    /// Adds all that `later` has.
    pub fn append(&mut self, mut later: Self) {
        self.samples.append(&mut later.samples);
        self.lost = self.lost.saturating_add(later.lost);
        self.mappings.append(&mut later.mappings);
        self.forks.append(&mut later.forks);
        self.context.append(later.context);
    }

    /// Keeps memory bounded behind a queue that has `waiting_bytes` of samples: first these lose
    /// their copies of the stack, and then they are lost.
    pub(crate) fn shed(&mut self, waiting_bytes: usize) {
        const MAX_WAITING_BYTES: usize = 24 << 20;
        if waiting_bytes > MAX_WAITING_BYTES * 3 / 2 {
            self.lost += std::mem::take(&mut self.samples).len() as u64;
        } else if waiting_bytes > MAX_WAITING_BYTES {
            self.samples.iter_mut().for_each(|sample| sample.stack = None);
        }
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.samples.sort_by_key(|sample| sample.time_ns);
        self.mappings.sort_by_key(|mapping| mapping.time_ns);
        self.forks.sort_by_key(|fork| fork.time_ns);
        self.context.threads.sort_by_key(|event| event.time_ns);
        self
    }

    /// For formats that give an id for a path, and not for a mapping.
    pub(crate) fn add_build_ids(&mut self, paths_and_ids: Vec<(Vec<u8>, Vec<u8>)>) {
        /// The id of no file, for a path whose builds cannot be told apart.
        const NO_BUILD: [u8; 20] = [0; 20];
        let mut by_path = HashMap::<_, MappedFile>::default();
        for (path, build_id) in paths_and_ids {
            match by_path.entry(path) {
                Entry::Vacant(new) => _ = new.insert(MappedFile { build_id, ..Default::default() }),
                Entry::Occupied(known) if known.get().has_build_id(&build_id) => {}
                Entry::Occupied(mut known) => known.get_mut().build_id = NO_BUILD.into(),
            }
        }
        for mapping in self.mappings.iter_mut().filter(|it| it.file.build_id.is_empty()) {
            if let Some(file) = by_path.get(&mapping.path) {
                mapping.file.build_id.clone_from(&file.build_id);
            }
        }
    }

    /// Saves it with no copies of files, replacing any file at `path`.
    pub fn write_to(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let write = || {
            let mut writer = Writer::new(File::create(&path)?)?;
            let context = Context { files: Vec::new(), ..self.context.clone() };
            let (mappings, forks) = (self.mappings.clone(), self.forks.clone());
            writer.part(&Self {
                samples: Vec::new(),
                lost: self.lost,
                mappings,
                forks,
                context,
            })?;
            let largest_bytes = self.samples.iter().map(Sample::size_bytes).max().unwrap_or(1);
            for samples in self.samples.chunks(USUAL_BLOCK_BYTES.div_ceil(largest_bytes)) {
                writer.part(&Self { samples: samples.into(), ..Self::default() })?;
            }
            writer.end()
        };
        write().map_err(FileError::at(path.as_ref()))
    }

    /// Opens a saved recording. One that is cut short is an error, never a smaller recording.
    pub fn read_from(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let read = || {
            let mut samples = Vec::new();
            let keep = |sample: &mut Sample| samples.push(sample.clone());
            match open(Input::of(File::open(&path)?)?, keep)? {
                (.., Some(damage)) => Err(ReadError::damaged(FORMAT, damage).into()),
                (recording, ..) => Ok(Self { samples, ..recording }.sorted()),
            }
        };
        read().map_err(FileError::at(path.as_ref()))
    }
}

/// The samples and the contents of files, which are read again for each use.
pub(crate) struct Bulk(Version);

enum Version {
    Three { samples: Vec<Sample>, contents: Vec<Vec<u8>> },
    Four(Input, blocks::Index),
}

/// Gives each sample to `visit`, and returns the rest and where the file is damaged.
pub(crate) fn open(
    input: Input,
    visit: impl FnMut(&mut Sample),
) -> io::Result<(Recording, Bulk, Option<Damage>)> {
    let start = input.start(48);
    let after_magic = start.strip_prefix(MAGIC).ok_or(ReadError::wrong_kind(FORMAT, &start))?;
    let version = Cursor::new(after_magic, ByteOrder::Little).u32("version");
    let version = version.map_err(|why| ReadError::damaged(FORMAT, Damage::new(0, why)))?;
    check_version(FORMAT, version, VERSION)?;
    match version {
        ..3 => Err(ReadError::UnreleasedVersion { format: FORMAT, found: version }.into()),
        3 => {
            let file = read_stream(input.reader(), input.size_bytes(), MAX_VERSION_3_BYTES)?;
            let (mut recording, contents, damage) = version_3::read(&file);
            let mut samples = std::mem::take(&mut recording.samples);
            samples.iter_mut().for_each(visit);
            Ok((recording, Bulk(Version::Three { samples, contents }), damage))
        }
        _ => {
            let mut recording = Recording::default();
            let (index, damage) = blocks::Index::read(&input, &mut recording, visit);
            Ok((recording, Bulk(Version::Four(input, index)), damage))
        }
    }
}

impl Bulk {
    pub(crate) fn for_each_sample(&self, mut visit: impl FnMut(&mut Sample)) {
        match &self.0 {
            Version::Three { samples, .. } => samples.iter().for_each(|it| visit(&mut it.clone())),
            Version::Four(input, index) => index.for_each_sample(input, visit),
        }
    }

    pub(crate) fn contents_bytes(&self, number: u32) -> u64 {
        match &self.0 {
            Version::Three { contents, .. } => contents[number as usize].len() as u64,
            Version::Four(_, index) => index.contents_bytes(number),
        }
    }

    pub(crate) fn contents(&self, number: u32) -> Box<dyn Contents + '_> {
        match &self.0 {
            Version::Three { contents, .. } => Box::new(&contents[number as usize][..]),
            Version::Four(input, index) => Box::new(index.contents(input, number)),
        }
    }
}
