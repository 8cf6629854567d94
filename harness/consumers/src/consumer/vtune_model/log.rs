//! The collector's log. Both sides are in one executable, so it needs no version.

use std::ops::Range;

use serde::{Deserialize, Deserializer};

/// Not one of Intel's: the collector was loaded, by a new process or after an `exec`.
pub(super) const START: u32 = u32::MAX;
pub(super) const SHUTDOWN: u32 = 2;
pub(super) const LOAD: u32 = 13;
pub(super) const UNLOAD: u32 = 14;
pub(super) const UPDATE: u32 = 15;
pub(super) const INLINE_LOAD: u32 = 16;
pub(super) const LOAD_V2: u32 = 21;
pub(super) const LOAD_V3: u32 = 22;

/// One call of `NotifyEvent`.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Event {
    pub(super) pid: u32,
    pub(super) time_ns: u64,
    pub(super) kind: u32,
    pub(super) payload: Option<Payload>,
}

/// The fields of every payload together. Those that an event lacks are zero or `None`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Payload {
    pub(super) id: u32,
    pub(super) parent_id: u32,
    #[serde(deserialize_with = "bytes")]
    pub(super) name: Option<Vec<u8>>,
    #[serde(deserialize_with = "bytes")]
    pub(super) file: Option<Vec<u8>>,
    pub(super) address: u64,
    pub(super) size: u32,
    pub(super) line_count: usize,
    /// The offset at which each line ends, and its number.
    pub(super) lines: Vec<(u32, u32)>,
    pub(super) architecture: u32,
}

impl Payload {
    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size.into())
    }
}

fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<u8>>, D::Error> {
    let text = String::deserialize(from)?;
    let bytes = text.chars().map(u8::try_from).collect::<Result<_, _>>();
    bytes.map(Some).map_err(serde::de::Error::custom)
}

pub(super) fn parse(log: &[u8]) -> serde_json::Result<Vec<Event>> {
    serde_json::Deserializer::from_slice(log).into_iter().collect()
}
