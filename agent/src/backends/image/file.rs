//! Writes one image, a shared object without dynamic sections, and maps it over the code.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use object::elf::{self as abi, ProgramType};
use object::write::elf::{ProgramHeader, SectionHeader};
use rangemap::RangeSet;

use crate::elf::{self, Elf};
use crate::error::Error;
use crate::formats::eh_frame::Pointers;
use crate::formats::stamp::Stamp;
use crate::output::numbered;
use crate::piece::Piece;
use crate::sys;

/// Where the build id is.
const NOTE: Range<usize> = elf::HEADERS_BYTES..elf::HEADERS_BYTES + 16 + 20;

/// How far a file has got.
#[derive(Default)]
pub(super) struct Progress {
    /// The pages that now come from it.
    pub(super) mapped: Vec<Range<u64>>,
    pub(super) unreadable: RangeSet<u64>,
    pub(super) unwind_data: Option<sys::Mapping>,
}

/// Puts `stretches` of pages in a new file, with the `pieces` that reach into them. Both are in
/// the order of their addresses. The file stays only if some page comes from it.
pub(super) fn publish(
    dir: &Path,
    at: &Stamp,
    memory: &sys::CodeMemory<'_>,
    stretches: &[Range<u64>],
    mut pieces: Vec<Piece<'_>>,
    progress: &mut Progress,
) -> Result<(), Error> {
    pieces.dedup_by_key(|piece| piece.address);
    pieces.iter_mut().for_each(|piece| *piece = piece.within(&memory.addresses()));
    // A piece is in the file whole, so that it can be disassembled, even if only part is mapped.
    let around_pieces = pieces.iter().map(|piece| pages_of(piece.addresses()));
    let copied: RangeSet<u64> = stretches.iter().cloned().chain(around_pieces).collect();
    let (Some(first), Some(last)) = (copied.first(), copied.last()) else { return Ok(()) };
    let mut layout = Layout::new(first.start..last.end, &pieces);

    let (front, back) = layout.encode(&pieces, at).map_err(|cause| Error::io(dir, cause))?;
    let back_offset = layout.offset_of(layout.text.end);
    let size_bytes = back_offset + back.len() as u64;
    let (path, mapped) = numbered::create(dir, at.pid, "so", size_bytes, |file| {
        write_at(file, 0, &front)?;
        for pages in copied.iter() {
            copy(file, &layout, memory, pages, &mut progress.unreadable)?;
        }
        write_at(file, back_offset, &back)?;

        let mut readable = stretches.iter().flat_map(|it| progress.unreadable.gaps(it));
        let mapped = readable.try_for_each(|pages| {
            #[allow(unsafe_code)]
            // SAFETY: the pages have just been copied to this offset, and the file is never written
            // again. Its blocks are allocated, so a full disk cannot fault.
            unsafe { sys::map_from(memory, &pages, file, layout.offset_of(pages.start)) }?;
            progress.mapped.push(pages);
            Ok(())
        });
        // Last, or Hotspot would take it for the base of the code's mappings.
        Ok(mapped.and(layout.front_mapping.as_mut().map_or(Ok(()), |mapping| mapping.show(file))))
    })?;
    progress.unwind_data = layout.front_mapping;
    if progress.mapped.is_empty() {
        // No profile can need it, and nothing is lost if it stays.
        let _ = sys::remove_file(&path);
    }
    mapped.map_err(|cause| Error::io(path, cause))
}

pub(super) fn pages_of(addresses: Range<u64>) -> Range<u64> {
    let page_bytes = sys::page_bytes();
    let end = addresses.end.checked_next_multiple_of(page_bytes).unwrap_or(u64::MAX);
    addresses.start - addresses.start % page_bytes..end
}

/// Leaves a hole for each page that cannot be read. Only the kernel reads them, so none faults.
fn copy(
    file: &mut File,
    layout: &Layout,
    memory: &sys::CodeMemory<'_>,
    pages: &Range<u64>,
    unreadable: &mut RangeSet<u64>,
) -> io::Result<()> {
    let page_bytes = sys::page_bytes();
    match write_at(file, layout.offset_of(pages.start), memory.bytes(pages)) {
        Err(error) if sys::is_unreadable_memory(&error) => {}
        written => return written,
    }
    if pages.end - pages.start == page_bytes {
        unreadable.insert(pages.clone());
        return Ok(());
    }
    let mut starts = pages.clone().step_by(page_bytes as usize);
    starts
        .try_for_each(|start| copy(file, layout, memory, &(start..start + page_bytes), unreadable))
}

fn write_at(file: &mut File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// The code's address in the file is its offset, as libdw assumes.
struct Layout {
    /// The addresses of the code, in whole pages.
    text: Range<u64>,
    /// Whole pages.
    text_offset: u64,
    /// perf with libunwind reads unwind data only through a mapping, and takes a file's lowest
    /// mapping for its base. So with unwind data, the front is mapped somewhere below the code.
    front_mapping: Option<sys::Mapping>,
}

impl Layout {
    fn new(text: Range<u64>, pieces: &[Piece<'_>]) -> Self {
        let mut front = vec![0; NOTE.end];
        let has_unwind_data = unwind_data(&mut front, pieces, 0, 0).is_some();
        let text_offset = (front.len() as u64).next_multiple_of(sys::page_bytes());
        let front_mapping = has_unwind_data.then(|| reserve_below(&text, text_offset)).flatten();
        Self { text, text_offset, front_mapping }
    }

    fn offset_of(&self, address: u64) -> u64 {
        self.text_offset + (address - self.text.start)
    }

    /// The file's front and back.
    fn encode(&self, pieces: &[Piece<'_>], at: &Stamp) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let base = self.text.start.wrapping_sub(self.text_offset);
        let mut elf = Elf::new(base, self.offset_of(self.text.end));
        let mut front = vec![0; NOTE.start];

        build_id_note(&mut front, at);
        let note = SectionHeader { sh_type: abi::SHT_NOTE, ..in_front(NOTE) };
        let mut extras = vec![segment(abi::PT_NOTE, &note)];
        elf.section(".note.gnu.build-id", note);

        let mapped_base = self.front_mapping.as_ref().map_or(base, sys::Mapping::address);
        if let Some([table, header]) = unwind_data(&mut front, pieces, base, mapped_base) {
            extras.push(segment(abi::PT_GNU_EH_FRAME, &header));
            elf.section(".eh_frame", table);
            elf.section(".eh_frame_hdr", header);
        }

        let code = elf::code(self.text_offset, self.text.end - self.text.start);
        let code = SectionHeader { sh_offset: self.text_offset, ..code };
        let load = |section: &SectionHeader, p_flags| ProgramHeader {
            p_flags,
            p_align: sys::page_bytes(),
            ..segment(abi::PT_LOAD, section)
        };
        let loads =
            [load(&in_front(0..front.len()), abi::PF_R), load(&code, abi::PF_R | abi::PF_X)];
        let text = elf.section(".text", code);
        elf.describe(pieces, std::iter::repeat(text))?;
        let segments: Vec<_> = loads.into_iter().chain(extras).collect();
        let back = elf.finish(&mut front, abi::ET_DYN, &segments)?;
        Ok((front, back))
    }
}

/// Appends the unwind data, if there is any, and returns `.eh_frame` and `.eh_frame_hdr`.
///
/// The data gives distances to the code, which is nearer in the file than in memory, unless the
/// file has a hole of up to 2 GiB. So there are two copies. The header's offset leads to the one
/// for readers of the file, and its address to the one for readers of the mapped front.
fn unwind_data(
    front: &mut Vec<u8>,
    pieces: &[Piece<'_>],
    file_base: u64,
    mapped_base: u64,
) -> Option<[SectionHeader; 2]> {
    pieces.iter().find(|piece| !piece.code.unwind.is_empty())?;
    let mut header_address = None;
    let [_, in_file] = [mapped_base, file_base].map(|base| {
        let start = front.len().next_multiple_of(8);
        front.resize(start, 0);
        let (table, rows) = elf::unwind_table(front, Pointers::Relative, pieces, base);
        let end = front.len();
        let sh_addr = *header_address.get_or_insert(end as u64);
        table.header(front, sh_addr as i64, &rows);
        [in_front(start..end), SectionHeader { sh_addr, ..in_front(end..front.len()) }]
    });
    Some(in_file)
}

/// Free addresses below `text`, from which 32-bit distances reach all of it.
fn reserve_below(text: &Range<u64>, size_bytes: u64) -> Option<sys::Mapping> {
    let lowest = text.end.saturating_sub(i32::MAX as u64);
    let highest = text.start.checked_sub(size_bytes)?;
    let reserve = |hint| {
        let mapping = sys::Mapping::reserve(hint, size_bytes).ok();
        mapping.filter(|mapping| (lowest..=highest).contains(&mapping.address()))
    };
    // Wherever the kernel likes is often just right, and costs no search.
    reserve(0).or_else(|| {
        let gaps = sys::Mapping::gaps().ok()?.into_iter().rev();
        let tops = gaps.filter_map(|gap| {
            gap.end.min(text.start).checked_sub(size_bytes).filter(|&top| top >= gap.start)
        });
        tops.take_while(|&top| top >= lowest).find_map(reserve)
    })
}

/// Profilers cache symbols by this id. A hash of the code would confuse equal code with two names.
fn build_id_note(out: &mut Vec<u8>, at: &Stamp) {
    const NT_GNU_BUILD_ID: u32 = 3;
    out.extend([4, 20, NT_GNU_BUILD_ID].map(u32::to_ne_bytes).as_flattened());
    out.extend(b"GNU\0");
    out.extend(
        [RandomState::new().hash_one(at.pid), at.time_ns].map(u64::to_ne_bytes).as_flattened(),
    );
    out.extend(at.pid.to_ne_bytes());
}

/// A section of the front, where an address is the same as an offset.
fn in_front(bytes: Range<usize>) -> SectionHeader {
    let (start, sh_size) = (bytes.start as u64, bytes.len() as u64);
    SectionHeader {
        sh_flags: abi::SHF_ALLOC,
        sh_addr: start,
        sh_offset: start,
        sh_size,
        sh_addralign: 4,
        ..elf::plain_data()
    }
}

fn segment(p_type: ProgramType, section: &SectionHeader) -> ProgramHeader {
    ProgramHeader {
        p_type,
        p_flags: abi::PF_R,
        p_offset: section.sh_offset,
        p_vaddr: section.sh_addr,
        p_paddr: section.sh_addr,
        p_filesz: section.sh_size,
        p_memsz: section.sh_size,
        p_align: section.sh_addralign,
    }
}
