//! Version 4: blocks that each stand alone, so that a file can be read up to any cut.

use std::io::{self, Read, Write};

use flate2::Crc;
use foldhash::HashMap;

use super::{KeptCode, MAGIC, Recording, Sample, VERSION};
use crate::formats::Damage;
use crate::formats::input::{Contents, Input};

pub(super) const FILE_HEADER_BYTES: u64 = 12;
const BLOCK_HEADER_BYTES: u64 = 20;
/// About how much goes in one block.
pub(crate) const USUAL_BLOCK_BYTES: usize = 1 << 20;
const MAX_BLOCK_BYTES: u32 = 256 << 20;
/// LZ4 can do no better.
const MAX_PACKING_RATIO: u64 = 255;

// The types of block.
const PART: u32 = 1;
const CONTENTS: u32 = 2;
const END: u32 = 3;
const CODE: u32 = 4;

/// Each call reaches the file before it returns.
pub(crate) struct Writer<W> {
    out: W,
    contents_count: u32,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { out, contents_count: 0 })
    }

    /// A recording is the sum of its parts.
    pub(crate) fn part(&mut self, part: &Recording) -> io::Result<()> {
        if !part.context.code.is_empty() {
            self.block(
                CODE,
                0,
                &postcard::to_stdvec(&part.context.code).map_err(io::Error::other)?,
            )?;
        }
        self.block(PART, 0, &postcard::to_stdvec(part).map_err(io::Error::other)?)
    }

    /// The number for a file's contents.
    pub(crate) fn new_contents(&mut self) -> u32 {
        self.contents_count += 1;
        self.contents_count - 1
    }

    pub(crate) fn add_contents(&mut self, number: u32, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(USUAL_BLOCK_BYTES).try_for_each(|piece| self.block(CONTENTS, number, piece))
    }

    pub(crate) fn end(&mut self) -> io::Result<()> {
        self.block(END, 0, &[])
    }

    fn block(&mut self, kind: u32, number: u32, body: &[u8]) -> io::Result<()> {
        let size_bytes = u32::try_from(body.len()).ok().filter(|&it| it <= MAX_BLOCK_BYTES);
        let size_bytes = size_bytes.ok_or_else(|| io::Error::other("a block is over 256 MiB"))?;
        let packed = lz4_flex::block::compress(body);
        let mut block =
            [kind, number, size_bytes, packed.len() as u32].map(u32::to_le_bytes).concat();
        block.extend(checksum(&block, &packed).to_le_bytes());
        block.extend(packed);
        self.out.write_all(&block)
    }
}

fn checksum(fields: &[u8], packed: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(fields);
    crc.update(packed);
    crc.sum()
}

#[derive(Clone, Copy)]
struct Block {
    offset: u64,
    kind: u32,
    number: u32,
    size_bytes: u32,
    packed_bytes: u32,
}

impl Block {
    fn at(input: &Input, offset: u64) -> Result<Self, &'static str> {
        let header = input.part(offset, BLOCK_HEADER_BYTES).ok_or("the file ends in a block")?;
        let [kind, number, size_bytes, packed_bytes] =
            std::array::from_fn(|index| u32::from_le_bytes(header.as_chunks().0[index]));
        let block = Self { offset, kind, number, size_bytes, packed_bytes };
        let most_bytes = (MAX_PACKING_RATIO * u64::from(packed_bytes)).min(MAX_BLOCK_BYTES.into());
        match block.end() <= input.size_bytes() {
            false => Err("the file ends in a block"),
            true if u64::from(size_bytes) > most_bytes => Err("bad value for the block's size"),
            true => Ok(block),
        }
    }

    fn end(self) -> u64 {
        self.offset + BLOCK_HEADER_BYTES + u64::from(self.packed_bytes)
    }

    fn body(self, input: &Input) -> Result<Vec<u8>, &'static str> {
        let block =
            input.part(self.offset, self.end() - self.offset).ok_or("the file has shrunk")?;
        let (header, packed) = block.split_at(BLOCK_HEADER_BYTES as usize);
        let (fields, stated) = header.split_at(16);
        if checksum(fields, packed).to_le_bytes() != stated {
            return Err("a block's checksum is wrong");
        }
        lz4_flex::block::decompress(packed, self.size_bytes as usize)
            .or(Err("a block cannot be unpacked"))
    }
}

/// Where a file's samples and contents are, as far as it is sound.
#[derive(Default)]
pub(super) struct Index {
    parts: Vec<Block>,
    contents: HashMap<u32, Vec<Block>>,
}

impl Index {
    /// Adds all but the samples to `recording`. Also gives where the file is damaged.
    pub(super) fn read(
        input: &Input,
        recording: &mut Recording,
        mut visit: impl FnMut(&mut Sample),
    ) -> (Self, Option<Damage>) {
        let (mut index, mut offset) = (Self::default(), FILE_HEADER_BYTES);
        let mut read_all = || loop {
            if offset == input.size_bytes() {
                return Err("it has no end: `record` is still running, or was stopped");
            }
            let block = Block::at(input, offset)?;
            match block.kind {
                PART => {
                    let part = postcard::from_bytes::<Recording>(&block.body(input)?);
                    let mut part = part.or(Err("a block's fields cannot be read"))?;
                    if has_backward_range(&part) {
                        return Err("a block has a range that ends before it starts");
                    }
                    std::mem::take(&mut part.samples).iter_mut().for_each(&mut visit);
                    recording.append(part);
                    index.parts.push(block);
                }
                CODE => {
                    let code = postcard::from_bytes::<Vec<KeptCode>>(&block.body(input)?);
                    recording.context.code.extend(code.or(Err("a block's fields cannot be read"))?);
                }
                // It is checked when it is read.
                CONTENTS => index.contents.entry(block.number).or_default().push(block),
                _ => _ = block.body(input)?,
            }
            offset = block.end();
            if block.kind == END {
                return if offset == input.size_bytes() {
                    Ok(())
                } else {
                    Err("more follows its end")
                };
            }
        };
        let damage = read_all().err().map(|why| Damage::new(offset as usize, why));
        (index, damage)
    }

    pub(super) fn for_each_sample(&self, input: &Input, mut visit: impl FnMut(&mut Sample)) {
        for body in self.parts.iter().map_while(|block| block.body(input).ok()) {
            let samples = postcard::take_from_bytes::<Vec<Sample>>(&body).unwrap_or_default();
            { samples.0 }.iter_mut().for_each(&mut visit);
        }
    }

    pub(super) fn contents_bytes(&self, number: u32) -> u64 {
        self.contents.get(&number).into_iter().flatten().map(|it| u64::from(it.size_bytes)).sum()
    }

    pub(super) fn contents<'a>(&'a self, input: &'a Input, number: u32) -> impl Contents + 'a {
        let blocks = self.contents.get(&number).map_or(&[][..], Vec::as_slice);
        Pieces { input, blocks, piece: io::Cursor::default() }
    }
}

#[derive(Clone)]
struct Pieces<'a> {
    input: &'a Input,
    blocks: &'a [Block],
    piece: io::Cursor<Vec<u8>>,
}

impl Contents for Pieces<'_> {
    fn reader(&self) -> Box<dyn Read + '_> {
        Box::new(self.clone())
    }
}

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64
            && let Some(block) = self.blocks.split_off_first()
        {
            let in_recording =
                |why| io::Error::other(format!("{why}, at byte {} of the recording", block.offset));
            self.piece = io::Cursor::new(block.body(self.input).map_err(in_recording)?);
        }
        self.piece.read(buffer)
    }
}

fn has_backward_range(part: &Recording) -> bool {
    let symbols = part.context.modules.iter().flat_map(|it| &it.symbols).map(|(range, _)| range);
    part.mappings.iter().map(|it| &it.addresses).chain(symbols).any(|it| it.end < it.start)
}
