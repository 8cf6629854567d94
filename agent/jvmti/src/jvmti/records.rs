//! Reads what an event's arguments point at.

use std::ops::Range;
use std::slice;

use super::abi::{InlineRecord, JVMTI_CMLR_INLINE_INFO, RecordHeader};
use crate::scopes::Scope;

/// Bytes in the code cache. They are no slice, as other threads patch them.
pub(crate) struct MachineCode {
    start: *const u8,
    size_bytes: usize,
}

impl MachineCode {
    /// `None` if there are no bytes.
    ///
    /// # Safety
    ///
    /// The bytes stay readable for as long as the result lives.
    pub(super) unsafe fn new(start: *const u8, size_bytes: i32) -> Option<Self> {
        (!start.is_null() && size_bytes > 0)
            .then_some(Self { start, size_bytes: size_bytes as usize })
    }

    pub(crate) fn addresses(&self) -> Range<u64> {
        let start = self.start.addr() as u64;
        start..start + self.size_bytes as u64
    }

    pub(crate) fn copy(&self) -> Vec<u8> {
        // SAFETY: `new` was promised that each of these bytes is readable.
        (0..self.size_bytes).map(|at| unsafe { self.start.add(at).read_volatile() }).collect()
    }
}

/// The scopes of a compiled method, in HotSpot's order: that of their addresses.
///
/// # Safety
///
/// `record` is null, or the compile info of an event that lasts for `'a`.
pub(super) unsafe fn scopes<'a>(mut record: *const RecordHeader) -> Vec<Scope<'a>> {
    let mut scopes = Vec::new();
    // SAFETY: each record starts with a header, whose kind and version give its layout, and each
    // array has the length that stands beside it.
    unsafe {
        while let Some(header) = record.as_ref() {
            if (header.kind, header.major_version) == (JVMTI_CMLR_INLINE_INFO, 1) {
                let inlining = &*record.cast::<InlineRecord>();
                scopes.extend(array(inlining.stacks, inlining.stack_count).iter().map(|it| {
                    Scope {
                        end_address: it.pc.addr() as u64,
                        methods: array(it.methods, it.frame_count),
                        bytecode_indices: array(it.bytecode_indices, it.frame_count),
                    }
                }));
            }
            record = header.next;
        }
    }
    scopes
}

/// # Safety
///
/// `start` is null, or points at `count` items that last for `'a`.
pub(super) unsafe fn array<'a, T>(start: *const T, count: i32) -> &'a [T] {
    if start.is_null() || count <= 0 {
        return &[];
    }
    // SAFETY: as our caller has promised.
    unsafe { slice::from_raw_parts(start, count as usize) }
}
