//! The header of a perf.data, and the feature sections that follow its records.

use std::ops::Range;

use super::events::Events;
use crate::formats::cursor::{ByteOrder, Cursor, Malformed};
use crate::formats::input::{Contents, Input};
use crate::formats::perf_event::{BUILD_ID_BYTES, Frame};

const HEADER_BYTES: u64 = 104;
/// A pipe's header is the magic number and this size. The rest comes as records.
const PIPE_HEADER_BYTES: u64 = 16;
const HEADER_BUILD_ID: u64 = 2;
const HEADER_ARCH: u64 = 6;
const HEADER_EVENT_DESC: u64 = 12;
const HEADER_DIR_FORMAT: u64 = 24;
const HEADER_CLOCK_DATA: u64 = 29;
const PERF_RECORD_MISC_BUILD_ID_SIZE: u16 = 1 << 15;

/// What is said of the recording as a whole.
#[derive(Default)]
pub(super) struct Description {
    pub(super) events: Events,
    /// Paths and their ids.
    pub(super) build_ids: Vec<(Vec<u8>, Vec<u8>)>,
    pub(super) wall_offset_ns: Option<u64>,
}

pub(super) struct Header {
    /// Where the records are, as far as the file has them.
    pub(super) records: Range<u64>,
    /// perf gives their size only when it has finished.
    pub(super) is_unfinished: bool,
    pub(super) is_cut_short: bool,
    features: Vec<u64>,
}

impl Header {
    pub(super) fn read(
        file: &Input,
        order: ByteOrder,
        events: &mut Events,
    ) -> Result<Self, Malformed> {
        let (start, file_bytes) = (file.start(HEADER_BYTES), file.size_bytes());
        let mut header = Cursor::new(&start, order);
        if header.words(2, "header")?[1] == PIPE_HEADER_BYTES {
            let records = PIPE_HEADER_BYTES..file_bytes;
            return Ok(Self {
                records,
                is_unfinished: false,
                is_cut_short: false,
                features: vec![],
            });
        }
        let entry_bytes = header.u64("size of an event")?;
        let entries = section(file, &mut header, "events")?;
        let mut entries = Cursor::new(&entries, order);
        let mut id_bytes = 0;
        while !entries.rest().is_empty() {
            let mut entry = entries.split(entry_bytes, "event")?;
            events.add(&mut entry)?;
            let ids = section(file, &mut entry, "event's ids")?;
            // Events that all named the whole file would take quadratic time.
            id_bytes += ids.len() as u64;
            if id_bytes > file_bytes {
                return Err(Malformed::Invalid("event's ids"));
            }
            events.add_ids(Cursor::new(&ids, order));
        }
        let (start, size_bytes) = (header.u64("header")?, header.u64("header")?);
        let bits = header.bytes(16, "header").and_then(|_| header.words(4, "header"))?;
        let end = if size_bytes == 0 { file_bytes } else { start.saturating_add(size_bytes) };
        Ok(Self {
            records: start.min(file_bytes)..end.min(file_bytes),
            is_unfinished: size_bytes == 0,
            is_cut_short: end > file_bytes,
            features: (0..256)
                .filter(|bit| bits[*bit as usize / 64] >> (bit % 64) & 1 == 1)
                .collect(),
        })
    }

    /// Whether the samples are in other files, as `perf record --threads` leaves them.
    pub(super) fn is_of_folder(&self) -> bool {
        self.features.contains(&HEADER_DIR_FORMAT)
    }

    pub(super) fn read_features(
        &self,
        file: &Input,
        order: ByteOrder,
        into: &mut Description,
    ) -> Result<(), Malformed> {
        const FIELD: &str = "feature sections";
        let table = file.part(self.records.end, 16 * self.features.len() as u64);
        let table = table.ok_or(Malformed::CutShort(FIELD))?;
        for (&feature, pointer) in self.features.iter().zip(table.chunks(16)) {
            let body = section(file, &mut Cursor::new(pointer, order), FIELD)?;
            into.read_feature(feature, Cursor::new(&body, order))?;
        }
        Ok(())
    }
}

impl Description {
    pub(super) fn read_feature(
        &mut self,
        feature: u64,
        mut body: Cursor<'_>,
    ) -> Result<(), Malformed> {
        match feature {
            HEADER_ARCH => self.events.set_machine(string(&mut body)?),
            HEADER_BUILD_ID => {
                while !body.rest().is_empty() {
                    self.read_build_id(&Frame::take(&mut body)?)?;
                }
            }
            HEADER_EVENT_DESC => {
                let (count, attribute_bytes) =
                    (body.u32("event count")?, body.u32("event's size")?);
                self.events.set_names(body.list(count.into(), |event| {
                    event.bytes(attribute_bytes.into(), "event")?;
                    let id_count = event.u32("event's ids")?;
                    let name = String::from_utf8_lossy(string(event)?).into();
                    event.bytes(8 * u64::from(id_count), "event's ids").map(|_| name)
                })?);
            }
            HEADER_CLOCK_DATA => {
                let mut word = || body.u64("clock data");
                let (_version_and_clock, wall_ns, time_ns) = (word()?, word()?, word()?);
                self.wall_offset_ns = wall_ns.checked_sub(time_ns);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn read_build_id(&mut self, frame: &Frame<'_>) -> Result<(), Malformed> {
        let mut body = frame.body.clone();
        let id = body.u32("pid").and_then(|_| body.bytes(24, "build id"))?;
        let size_bytes = match frame.misc & PERF_RECORD_MISC_BUILD_ID_SIZE {
            0 => BUILD_ID_BYTES,
            _ => BUILD_ID_BYTES.min(id[BUILD_ID_BYTES].into()),
        };
        self.build_ids.push((body.until_nul("path")?.into(), id[..size_bytes].into()));
        Ok(())
    }
}

/// The part of `file` whose offset and size `pointer` starts with.
fn section(
    file: &Input,
    pointer: &mut Cursor<'_>,
    field: &'static str,
) -> Result<Vec<u8>, Malformed> {
    file.part(pointer.u64(field)?, pointer.u64(field)?).ok_or(Malformed::CutShort(field))
}

fn string<'a>(body: &mut Cursor<'a>) -> Result<&'a [u8], Malformed> {
    let size_bytes = body.u32("string")?;
    body.split(size_bytes.into(), "string")?.until_nul("string")
}
