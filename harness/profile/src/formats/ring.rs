//! The ring in which a deferred agent keeps a file's newest bytes. `docs/reference/agent-in-its-host.md` has the
//! format.

use super::cursor::{ByteOrder, Cursor, Malformed};
use super::magic::RING as MAGIC;
use super::{Damage, ReadError, check_version};

const FORMAT: &str = "ring";
const NEWEST_VERSION: u32 = 1;
const FINGERPRINT_OFFSET: usize = 64;

pub(crate) struct Ring {
    /// What its file starts with.
    pub(crate) fingerprint: Vec<u8>,
    /// How long the file was before any of `pending` was appended.
    pub(crate) file_bytes: u64,
    /// Whole events, which are not known to be in the file.
    pub(crate) pending: Vec<u8>,
    /// How much of `pending` a write that was under way had been given.
    appending_bytes: usize,
}

impl Ring {
    pub(crate) fn read(file: &[u8]) -> Result<Self, ReadError> {
        let fields = file.strip_prefix(MAGIC).ok_or_else(|| ReadError::wrong_kind(FORMAT, file))?;
        let mut fields = Cursor::new(fields, ByteOrder::Little);
        let damaged = |fields: &Cursor<'_>, what| {
            ReadError::damaged(FORMAT, Damage::new(file.len() - fields.rest().len(), what))
        };
        let version = fields.u32("version").map_err(|what| damaged(&fields, what))?;
        check_version(FORMAT, version, NEWEST_VERSION)?;
        Self::parse(&mut fields).map_err(|what| damaged(&fields, what))
    }

    fn parse(fields: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let require = |holds: bool, field| holds.then_some(()).ok_or(Malformed::Invalid(field));
        let header_bytes = fields.u32("header size")? as usize;
        require(header_bytes >= FINGERPRINT_OFFSET, "header size")?;
        let capacity_bytes = fields.u64("capacity")?;
        require(capacity_bytes > 0, "capacity")?;
        let (head, tail) = (fields.u64("head")?, fields.u64("tail")?);
        require(tail <= head && head - tail <= capacity_bytes, "head or the tail")?;
        let append_end = fields.u64("append end")?;
        require((tail..=head).contains(&append_end), "append end")?;
        let (origin, _stop) = (fields.u64("origin")?, fields.u32("stop")?);
        let fingerprint_bytes = fields.u32("fingerprint size")?;
        let mut rest = fields.split((header_bytes - FINGERPRINT_OFFSET) as u64, "header")?;
        let fingerprint = rest.bytes(fingerprint_bytes.into(), "fingerprint")?.to_vec();
        let data = fields.bytes(capacity_bytes, "data")?;

        let (wrapped, first) = data.split_at((tail % capacity_bytes) as usize);
        Ok(Self {
            fingerprint,
            file_bytes: origin.wrapping_add(tail),
            pending: first.iter().chain(wrapped).take((head - tail) as usize).copied().collect(),
            appending_bytes: (append_end - tail) as usize,
        })
    }

    /// What a file lacks that has `added` after [`file_bytes`](Self::file_bytes). `None` if another
    /// library has appended just as the agent did, so that there is no telling.
    pub(crate) fn missing_after(&self, added: &[u8]) -> Option<&[u8]> {
        if added.starts_with(&self.pending) {
            return Some(&[]);
        }
        let is_all_foreign = self.appending_bytes == 0;
        self.pending.strip_prefix(added).or(is_all_foreign.then_some(&self.pending))
    }
}
