//! The code that is live now. A move or a fork announces it all again, lines and unwind data
//! included, and the VM should not have to keep those for us.

#[cfg(any(feature = "gdb", feature = "image", feature = "vtune"))]
pub(crate) mod frames;
mod live_code;
#[cfg(any(feature = "gdb", feature = "image"))]
pub(crate) mod owners;
mod piece;
mod pool;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub(crate) use live_code::LiveCode;
use live_code::Storage;
pub(crate) use piece::Piece;

use crate::code::Checked;
use crate::{CodeId, CodeRange, Error};

/// A table for this many codes is never worth shrinking.
const SMALL_TABLE: usize = 1024;

#[derive(Default)]
pub(crate) struct Registry {
    codes: HashMap<CodeId, LiveCode, BuildHasherDefault<IdHasher>>,
    /// The most codes that were live at once since the table last shrank.
    peak_count: usize,
    placements: u64,
    storage: Storage,
}

impl Registry {
    pub(crate) fn insert(&mut self, id: CodeId, code: Checked<'_>) -> Result<&mut LiveCode, Error> {
        if self.codes.len() == self.peak_count {
            // A table that is at most half full clears out deleted entries in place. A fuller one
            // would reallocate at some later time, in what looks like a steady state.
            self.codes.try_reserve(self.peak_count + 3).map_err(Error::out_of_memory)?;
            self.peak_count += 1;
        }
        self.placements += 1;
        let code = LiveCode::new(id, self.placements, code, &mut self.storage)?;
        Ok(self.codes.entry(id).or_insert(code))
    }

    pub(crate) fn get(&self, id: CodeId) -> Result<&LiveCode, Error> {
        self.codes.get(&id).ok_or(Error::UnknownCode { id })
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut LiveCode> {
        self.codes.values_mut()
    }

    pub(crate) fn get_mut(&mut self, id: CodeId) -> Result<&mut LiveCode, Error> {
        self.codes.get_mut(&id).ok_or(Error::UnknownCode { id })
    }

    /// Gives a code the ranges of a checked move or update.
    pub(crate) fn place(
        &mut self,
        id: CodeId,
        ranges: &[CodeRange<'_>],
    ) -> Result<&mut LiveCode, Error> {
        self.placements += 1;
        let placement = self.placements;
        let code = self.get_mut(id)?;
        code.placement = placement;
        code.overwrite(ranges);
        Ok(code)
    }

    pub(crate) fn remove(&mut self, id: CodeId) {
        if let Some(code) = self.codes.remove(&id) {
            code.recycle(&mut self.storage);
        }
        if self.peak_count > SMALL_TABLE.max(8 * self.codes.len()) {
            self.peak_count = self.codes.len();
            self.codes.shrink_to(2 * self.peak_count + 2);
        }
    }

    /// In the order in which to announce them again, so that where a VM has loaded one code over
    /// another, the later still wins.
    pub(crate) fn oldest_first(&self) -> Vec<&LiveCode> {
        let mut codes: Vec<_> = self.codes.values().collect();
        codes.sort_unstable_by_key(|code| code.placement);
        codes
    }
}

/// Ids are our own counter, so one multiplication spreads them well enough.
#[derive(Default)]
struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write_u64(&mut self, value: u64) {
        self.0 = (self.0 ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn finish(&self) -> u64 {
        self.0 ^ (self.0 >> 32)
    }
}
