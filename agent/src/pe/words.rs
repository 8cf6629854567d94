//! Numbers as a DLL holds them.

pub(super) fn u32s<const N: usize>(out: &mut Vec<u8>, values: [u32; N]) {
    out.extend_from_slice(values.map(u32::to_le_bytes).as_flattened());
}
