//! The memory of a stopped thread's process, read once for each page.

use foldhash::HashMap;

const PAGE_BYTES: u64 = 4096;

pub(super) struct Snapshot<'a> {
    /// Gives how much it could read.
    read: &'a dyn Fn(u64, &mut [u8]) -> usize,
    pages: HashMap<u64, Vec<u8>>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn new(read: &'a dyn Fn(u64, &mut [u8]) -> usize) -> Self {
        Self { read, pages: HashMap::default() }
    }

    /// As many as can be read in a row.
    pub(super) fn bytes(&mut self, address: u64, size_bytes: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(size_bytes);
        while let Some(at) =
            address.checked_add(bytes.len() as u64).filter(|_| bytes.len() < size_bytes)
        {
            let page = self.pages.entry(at / PAGE_BYTES).or_insert_with(|| {
                let mut page = vec![0; PAGE_BYTES as usize];
                let size_bytes = (self.read)(at - at % PAGE_BYTES, &mut page);
                page.truncate(size_bytes);
                page
            });
            match page.get((at % PAGE_BYTES) as usize..) {
                None | Some([]) => break,
                Some(rest) => bytes.extend(&rest[..rest.len().min(size_bytes - bytes.len())]),
            }
        }
        bytes
    }

    /// Up to `reach_bytes` on either side of `address`, and where they start.
    pub(super) fn around(&mut self, address: u64, reach_bytes: u64) -> (u64, Vec<u8>) {
        let mut start = address.saturating_sub(reach_bytes);
        if self.bytes(start, 1).is_empty() {
            start = address - address % PAGE_BYTES;
        }
        (start, self.bytes(start, (address.saturating_sub(start) + reach_bytes) as usize))
    }

    pub(super) fn word(&mut self, address: u64) -> Option<u64> {
        self.bytes(address, 8).try_into().ok().map(u64::from_le_bytes)
    }
}
