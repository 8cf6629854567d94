//! gzip, xz and zstd, known by their first bytes.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;
use lzma_rust2::{Action, Status, XzStream};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::{Damage, ReadError};

/// The most of a file that is held in memory, as it is or unpacked.
pub(crate) const MAX_CONTENT_BYTES: u64 = 1 << 30;
/// xz and zstd state how much history they need, and their decoders reserve it.
const MAX_WINDOW_BYTES: u32 = 128 << 20;
/// What xz's decoder needs beside its history.
const XZ_STATE_KIB: u32 = 1024;

pub(crate) struct Unpacked<'a> {
    pub(crate) contents: Cow<'a, [u8]>,
    /// Why unpacking stopped early. Its offset is the size of `contents`.
    pub(crate) damage: Option<Damage>,
}

/// A file that is not compressed is given back as it is.
pub(crate) fn unpack(file: &[u8]) -> Result<Unpacked<'_>, ReadError> {
    unpack_at_most(file, MAX_CONTENT_BYTES)
}

pub(crate) fn is_packed(start: &[u8]) -> bool {
    unpack_into(start, &mut Vec::new(), 0).is_some()
}

/// The start of what `start` holds: at least `wanted_bytes`, if there are as many.
pub(crate) fn unpack_start(start: &[u8], wanted_bytes: u64) -> Cow<'_, [u8]> {
    let mut contents = Vec::new();
    unpack_into(start, &mut contents, wanted_bytes).map_or(start.into(), |_| contents.into())
}

/// Stops soon after `limit_bytes`. Gives the kind of file and how it ended, if it is compressed.
fn unpack_into(
    file: &[u8],
    contents: &mut Vec<u8>,
    limit_bytes: u64,
) -> Option<(&'static str, io::Result<()>)> {
    Some(match file {
        [0x1f, 0x8b, ..] => {
            let mut reader = MultiGzDecoder::new(file).take(limit_bytes + 1);
            ("gzip file", reader.read_to_end(contents).map(drop))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            ("xz file", unpack_xz(file, contents, limit_bytes))
        }
        // The second is a skippable frame, with which `pzstd` starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            ("zstd file", unpack_zstd(file, contents, limit_bytes))
        }
        _ => return None,
    })
}

fn unpack_at_most(file: &[u8], limit_bytes: u64) -> Result<Unpacked<'_>, ReadError> {
    let mut contents = Vec::new();
    let Some((format, result)) = unpack_into(file, &mut contents, limit_bytes) else {
        return Ok(Unpacked { contents: file.into(), damage: None });
    };
    if contents.len() as u64 > limit_bytes {
        return Err(ReadError::TooLarge { limit_bytes });
    }
    let damage = result.err().map(|error| {
        let why = match error.kind() {
            io::ErrorKind::OutOfMemory => {
                format!("it needs too much memory; the largest window is {MAX_WINDOW_BYTES} bytes")
            }
            _ => error.to_string(),
        };
        Damage::new(contents.len(), format_args!("unpacking stopped: {why}"))
    });
    match damage {
        Some(damage) if contents.is_empty() => Err(ReadError::damaged(format, damage)),
        _ => Ok(Unpacked { contents: contents.into(), damage }),
    }
}

/// The crate's own reader gives nothing of a chunk that is cut short, which can be megabytes.
fn unpack_xz(mut rest: &[u8], contents: &mut Vec<u8>, limit_bytes: u64) -> io::Result<()> {
    let mut stream = XzStream::new_mem_limit(true, MAX_WINDOW_BYTES / 1024 + XZ_STATE_KIB);
    let (mut buffer, mut action) = ([0; 8192], Action::Run);
    while contents.len() as u64 <= limit_bytes {
        let step = stream.process(rest, &mut buffer, action);
        // Known from the total, since a step that fails does not say.
        let produced_bytes = stream.total_out() as usize - contents.len();
        contents.extend(buffer.iter().take(produced_bytes));
        let step = step?;
        rest = &rest[step.bytes_consumed..];
        match (step.status, step.bytes_consumed + produced_bytes, action) {
            (Status::StreamEnd, ..) => break,
            (_, 0, Action::Run) => action = Action::Finish,
            (_, 0, _) => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ => {}
        }
    }
    Ok(())
}

/// The crate's own reader stops after one frame, and compares no checksum.
fn unpack_zstd(mut rest: &[u8], contents: &mut Vec<u8>, limit_bytes: u64) -> io::Result<()> {
    /// The decoder holds its window back until the frame ends. This ends one: an empty last block,
    /// and room for a checksum.
    const END_OF_FRAME: &[u8] = &[1, 0, 0, 0, 0, 0, 0];
    const ONE_BLOCK: BlockDecodingStrategy = BlockDecodingStrategy::UptoBlocks(1);

    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(MAX_WINDOW_BYTES.into());
    while !rest.is_empty() {
        match decoder.reset(&mut rest) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                rest = rest.get(length as usize..).ok_or(io::ErrorKind::UnexpectedEof)?;
                continue;
            }
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            other => other.map_err(io::Error::other)?,
        }
        while !decoder.is_finished() {
            let decoded = decoder.decode_blocks(&mut rest, ONE_BLOCK);
            if decoded.is_err() {
                _ = decoder.decode_blocks(END_OF_FRAME, ONE_BLOCK);
            }
            decoder.collect_to_writer(&mut *contents)?;
            decoded.map_err(io::Error::other)?;
            if contents.len() as u64 > limit_bytes {
                return Ok(());
            }
        }
        let stated = decoder.get_checksum_from_data();
        if stated.is_some() && stated != decoder.get_calculated_checksum() {
            return Err(io::Error::other("the checksum is wrong"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpacking_stops_at_the_limit() {
        let zeros = &[0; 5000][..];
        let mut gzip = Vec::new();
        flate2::read::GzEncoder::new(zeros, Default::default()).read_to_end(&mut gzip).unwrap();
        // A frame with a window of 128 KiB and one block, which repeats a zero 5,000 times.
        let zstd = b"\x28\xb5\x2f\xfd\x00\x38\x43\x9c\x00\x00";
        let mut xz =
            lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
        io::Write::write_all(&mut xz, zeros).unwrap();
        for file in [&gzip[..], &xz.finish().unwrap(), zstd] {
            assert_eq!(unpack_at_most(file, 5000).unwrap().contents, zeros);
            let refusal = unpack_at_most(file, 4999).err();
            assert_eq!(refusal, Some(ReadError::TooLarge { limit_bytes: 4999 }));
        }
    }
}
