//! Which code stood at which address, and when. Only the interface so far.
#![allow(missing_docs)]

use crate::{Damage, ReadError};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Timeline {}

impl Timeline {
    pub fn add_jitdump(&mut self, _file: &[u8]) -> Result<Vec<Damage>, ReadError> {
        unimplemented!()
    }
    pub fn add_journal(&mut self, _file: &[u8]) -> Result<Vec<Damage>, ReadError> {
        unimplemented!()
    }
    pub fn resolve(&self, _pid: u32, _time_ns: u64, _address: u64) -> Option<Resolved<'_>> {
        unimplemented!()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Resolved<'a>(&'a [u8]);

impl<'a> Resolved<'a> {
    pub fn name(&self) -> &'a [u8] {
        self.0
    }
    pub fn offset(&self) -> u64 {
        unimplemented!()
    }
    pub fn line(&self) -> Option<u32> {
        unimplemented!()
    }
    pub fn source_file(&self) -> Option<&'a [u8]> {
        unimplemented!()
    }
    pub fn inline_chain(&self) -> Vec<InlineFrame<'a>> {
        unimplemented!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InlineFrame<'a> {
    pub name: &'a [u8],
    pub call_line: u32,
}
