//! Systems on which no thread can be probed.

use std::io;

use super::stop::{Registers, Stop};
use crate::record::error::SamplerError;

pub(crate) fn may_trace(_child: Option<u32>) -> Result<(), SamplerError> {
    Err(SamplerError::Unsupported("probes need ptrace, and so Linux on x86-64 or AArch64".into()))
}

pub(crate) fn tids_of(_pid: u32) -> Vec<u32> {
    Vec::new()
}

pub(crate) fn is_on_cpu(_pid: u32, _tid: u32) -> bool {
    false
}

pub(crate) fn turns_on_cpu(_pid: u32, _tid: u32) -> Option<u64> {
    None
}

pub(crate) fn wake_promptly(_is_wanted: bool) {}

pub(crate) enum Traced {}

impl Traced {
    pub(crate) fn interrupt(_pid: u32, _tid: u32, _own_child: u32) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn tid(&self) -> u32 {
        match *self {}
    }

    pub(crate) fn hurry(&mut self) {
        match *self {}
    }

    pub(crate) fn poll(&mut self) -> Stop<&Self> {
        match *self {}
    }

    pub(crate) fn registers(&self) -> Option<Registers> {
        match *self {}
    }
}
