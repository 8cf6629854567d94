//! What files start with.

/// So much of a file tells what it is and whose.
pub(crate) const START_BYTES: usize = 64 << 10;

pub(crate) const JOURNAL: &[u8] = b"JPJOURNL";
pub(crate) const RING: &[u8; 8] = b"JPRINGBF";
/// What a recording of every version starts with.
pub const RECORDING: &[u8; 8] = b"JITPSAMP";

/// What a file with this start probably is. Eight bytes are enough to tell.
pub(crate) fn seems_to_be(start: &[u8]) -> Option<&'static str> {
    const SIGNATURES: &[(&[&[u8]], &str)] = &[
        (&[b"DTiJ", b"JiTD"], "a jitdump"),
        (&[JOURNAL], "a journal"),
        (&[RING], "a ring, which `jitproof recover` adds to its file"),
        (&[RECORDING], "a recording of jitproof's sampler"),
        (&[b"PERFILE2", b"2ELIFREP"], "a perf.data recording"),
        (&[b"\x7fELF"], "an ELF file"),
        (&[b"MZ"], "a Windows program"),
        (&[b"PK\x03\x04"], "a zip archive"),
        (&[b"BZh"], "compressed with bzip2"),
        (&[b"\x04\x22\x4d\x18"], "compressed with lz4"),
        (&[b"\x1f\x8b", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"], "compressed twice"),
        (&[b"\xff\xfe", b"\xfe\xff"], "UTF-16 text"),
        (&[b"{"], "JSON"),
        (&[b"<"], "XML or HTML"),
        (&[b"\0\0\0\0\0\0\0\0"], "filled with zeros"),
    ];
    let matches = |magics: &[&[u8]]| magics.iter().any(|magic| start.starts_with(magic));
    SIGNATURES.iter().find(|(magics, _)| matches(magics)).map(|&(_, kind)| kind)
}
