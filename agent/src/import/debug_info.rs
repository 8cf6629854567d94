//! Lines and inlined calls from DWARF.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gimli::{
    AttributeValue, ColumnType, Dwarf, EndianSlice, NativeEndian, UnitRef, constants as dw,
};
use rangemap::RangeMap;

use crate::code::{Inline, Line};

type Bytes<'a> = EndianSlice<'a, NativeEndian>;
type Entry<'e, 'a> = gimli::DebuggingInformationEntry<'e, 'e, Bytes<'a>>;

/// Files are indices into [`DebugInfo::files`].
#[derive(Clone, PartialEq, Eq)]
struct Row {
    file: Option<usize>,
    line: u32,
    column: u32,
}

struct Call<'a> {
    name: &'a [u8],
    /// Where the caller makes it.
    site: Row,
    /// Always an earlier call.
    parent: Option<usize>,
}

#[derive(Default)]
pub(super) struct DebugInfo<'a> {
    files: Vec<Vec<u8>>,
    rows: RangeMap<u64, Row>,
    calls: Vec<Call<'a>>,
    innermost_calls: RangeMap<u64, usize>,
}

impl<'a> DebugInfo<'a> {
    pub(super) fn read(dwarf: &Dwarf<Bytes<'a>>) -> gimli::Result<Self> {
        let (mut info, mut headers) = (Self::default(), dwarf.units());
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let files = info.read_lines(unit.unit_ref(dwarf))?;
            info.read_calls(unit.unit_ref(dwarf), &files)?;
        }
        Ok(info)
    }

    /// Returns our index for each of the unit's file numbers.
    fn read_lines(&mut self, unit: UnitRef<'_, Bytes<'a>>) -> gimli::Result<BTreeMap<u64, usize>> {
        let mut files = BTreeMap::new();
        let Some(program) = unit.line_program.clone() else { return Ok(files) };
        let header = program.header();
        for number in 0..=header.file_names().len() as u64 {
            let Some(file) = header.file(number) else { continue };
            let dir = file.directory(header).filter(|_| file.directory_index() > 0);
            let dir = dir.map(|it| unit.attr_string(it)).transpose()?;
            let mut path = Vec::new();
            for part in
                [unit.comp_dir, dir, Some(unit.attr_string(file.path_name())?)].iter().flatten()
            {
                match (path.last(), part.first()) {
                    (_, Some(b'/')) => path.clear(),
                    (None | Some(b'/'), _) => {}
                    _ => path.push(b'/'),
                }
                path.extend_from_slice(part);
            }
            files.insert(number, self.files.len());
            self.files.push(path);
        }
        let (mut rows, mut open) = (program.rows(), None);
        while let Some((_, row)) = rows.next_row()? {
            if let Some((start, last)) = open.take().filter(|(start, _)| *start < row.address()) {
                self.rows.insert(start..row.address(), last);
            }
            let column =
                if let ColumnType::Column(it) = row.column() { it.get() as u32 } else { 0 };
            let (file, line) =
                (files.get(&row.file_index()).copied(), row.line().map_or(0, |it| it.get() as u32));
            open = (!row.end_sequence()).then_some((row.address(), Row { file, line, column }));
        }
        Ok(files)
    }

    fn read_calls(
        &mut self,
        unit: UnitRef<'_, Bytes<'a>>,
        files: &BTreeMap<u64, usize>,
    ) -> gimli::Result<()> {
        // The calls around the entry, each with its depth.
        let (mut entries, mut depth, mut around) =
            (unit.entries(), 0, Vec::<(isize, usize)>::new());
        while let Some((step, entry)) = entries.next_dfs()? {
            depth += step;
            around.truncate(around.partition_point(|it| it.0 < depth));
            if entry.tag() != dw::DW_TAG_inlined_subroutine {
                continue;
            }
            let file = match entry.attr_value(dw::DW_AT_call_file)? {
                Some(AttributeValue::FileIndex(number)) => files.get(&number).copied(),
                _ => None,
            };
            let line = entry.attr_value(dw::DW_AT_call_line)?.and_then(|it| it.udata_value());
            let site = Row { file, line: line.unwrap_or(0) as u32, column: 0 };
            let (index, parent) = (self.calls.len(), around.last().map(|it| it.1));
            self.calls.push(Call { name: name(unit, entry, 8)?, site, parent });
            around.push((depth, index));
            let mut add = |begin, end| {
                if begin < end {
                    self.innermost_calls.insert(begin..end, index);
                }
            };
            // gimli's own sum of these two can overflow.
            if let (Some(low), Some(AttributeValue::Udata(size))) =
                (entry.attr_value(dw::DW_AT_low_pc)?, entry.attr_value(dw::DW_AT_high_pc)?)
            {
                unit.attr_address(low)?
                    .into_iter()
                    .for_each(|low| add(low, low.wrapping_add(size)));
                continue;
            }
            let mut ranges = unit.die_ranges(entry)?;
            while let Some(range) = ranges.next()? {
                add(range.begin, range.end);
            }
        }
        Ok(())
    }

    /// The source file, lines and inlined calls of the function at `code`.
    pub(super) fn tables(&self, code: &Range<u64>) -> (&[u8], Vec<Line>, Vec<Inline<'_>>) {
        let calls = || self.innermost_calls.overlapping(code);
        let mut used = BTreeSet::new();
        for (_, &index) in calls() {
            let mut next = Some(index);
            while let Some(index) = next.filter(|&it| used.insert(it)) {
                next = self.calls[index].parent;
            }
        }
        let used = Vec::from_iter(used);
        let local = |index| used.partition_point(|&it| it < index) as u32;

        let ranges = self.rows.overlapping(code).map(|it| it.0).chain(calls().map(|it| it.0));
        let edges: BTreeSet<_> = ranges.flat_map(|it| [it.start.max(code.start), it.end]).collect();
        // A function has one file, so a line in any other becomes no line. Its calls know best.
        let mut files = BTreeMap::new();
        for call in used.iter().map(|&index| &self.calls[index]) {
            call.site.file.map(|file| files.entry(call.parent).or_insert(file));
        }
        let mut line_in = |call, row: &Row| {
            let is_own =
                |&file: &usize| self.files[*files.entry(call).or_insert(file)] == self.files[file];
            row.file.filter(is_own).map_or((0, 0), |_| (row.line, row.column))
        };
        let line = |&address: &u64| {
            let call = self.innermost_calls.get(&address).copied();
            let (line, column) = self.rows.get(&address).map_or((0, 0), |row| line_in(call, row));
            let line = Line::new((address - code.start) as u32, line).column(column);
            call.map_or(line, |index| line.inline(local(index)))
        };
        let lines = edges.range(code.clone()).map(line).collect();

        let file = |call| files.get(&call).map_or(&[][..], |&file| &self.files[file]);
        let inline = |&index: &usize| {
            let Call { name, ref site, parent } = self.calls[index];
            let inline = Inline::new(name, site.line).source_file(file(Some(index)));
            parent.map_or(inline, |parent| inline.parent(local(parent)))
        };
        (file(None), lines, used.iter().map(inline).collect())
    }
}

/// Follows at most `hops` references to the entry that has it, as they can form a ring.
fn name<'a>(
    unit: UnitRef<'_, Bytes<'a>>,
    entry: &Entry<'_, 'a>,
    hops: u8,
) -> gimli::Result<&'a [u8]> {
    if let Some(name) =
        entry.attr_value(dw::DW_AT_linkage_name)?.or(entry.attr_value(dw::DW_AT_name)?)
    {
        return Ok(unit.attr_string(name)?.slice());
    }
    let origin = entry.attr_value(dw::DW_AT_abstract_origin)?;
    match origin.or(entry.attr_value(dw::DW_AT_specification)?).filter(|_| hops > 0) {
        Some(AttributeValue::UnitRef(offset)) => name(unit, &unit.entry(offset)?, hops - 1),
        Some(AttributeValue::DebugInfoRef(offset)) => {
            let mut headers = unit.dwarf.units();
            while let Some(header) = headers.next()? {
                if let Some(offset) = offset.to_unit_offset(&header) {
                    let other = unit.dwarf.unit(header)?;
                    return name(other.unit_ref(unit.dwarf), &other.entry(offset)?, hops - 1);
                }
            }
            Ok(&[])
        }
        _ => Ok(&[]),
    }
}
