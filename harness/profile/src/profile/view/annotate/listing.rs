//! Lays out the lines of a region.

use std::collections::BTreeMap;
use std::ops::Range;

use super::between::Between;
use super::body::{Body, Code};
use super::{Line, arrows, spans};
use crate::formats::machine::disassemble::{Instruction, Target};
use crate::profile::Profile;
use crate::profile::names::Names;
use crate::profile::view::percent;
use crate::profile::view::report::Count;

/// Of code that cannot be disassembled, so many of the hottest addresses are listed.
const MAX_BARE_ADDRESSES: usize = 12;

/// A body, disassembled.
pub(super) struct Listing<'a, 'b> {
    body: &'b Body<'a>,
    code: &'b Code<'a>,
    instructions: Vec<Instruction<'b>>,
}

impl<'a, 'b> Listing<'a, 'b> {
    pub(super) fn new(body: &'b Body<'a>, code: &'b Code<'a>) -> Self {
        Self { body, code, instructions: code.instructions(body) }
    }

    pub(super) fn whole(&self) -> Range<usize> {
        0..self.instructions.len()
    }

    pub(super) fn hot_spans(&self) -> Vec<Range<usize>> {
        let sampled: Vec<_> =
            self.body.hits.keys().filter_map(|&offset| self.index_at(offset)).collect();
        let loops = self.whole().filter_map(|from| Some(self.jump_target(from)?..from + 1));
        spans::regions(
            self.instructions.len(),
            &sampled,
            &loops.filter(|it| !it.is_empty()).collect::<Vec<_>>(),
        )
    }

    pub(super) fn count_in(&self, span: &Range<usize>) -> Count {
        Count::sum(
            self.instructions[span.clone()]
                .iter()
                .filter_map(|it| self.body.hits.get(&it.offset).copied()),
        )
    }

    /// Each loop's offsets and its samples. All jumps back to one instruction are one loop.
    pub(super) fn loops_in(&self, span: &Range<usize>) -> impl Iterator<Item = (String, Count)> {
        let jumps = span.clone().filter_map(|from| {
            Some((self.jump_target(from).filter(|to| (span.start..=from).contains(to))?, from))
        });
        let mut sums = vec![Count::default()];
        for index in span.clone() {
            sums.push(Count::sum(
                [sums[sums.len() - 1], self.count_in(&(index..index + 1))].into_iter(),
            ));
        }
        let start = span.start;
        BTreeMap::from_iter(jumps).into_iter().map(move |(first, last)| {
            let name = format!(
                "+{:#x} to +{:#x}",
                self.instructions[first].offset, self.instructions[last].offset
            );
            let (before, after) = (sums[first - start], sums[last + 1 - start]);
            (
                name,
                Count {
                    weight: after.weight - before.weight,
                    samples: after.samples - before.samples,
                },
            )
        })
    }

    pub(super) fn address_at(&self, index: usize) -> u64 {
        self.instructions.get(index).map_or(0, |instruction| instruction.address)
    }

    /// Also gives the source line of each sampled instruction.
    pub(super) fn lines(
        &self,
        span: Range<usize>,
        profile: &'a Profile,
        names: &mut Names<'a>,
        between: &mut Between<'a>,
        total_weight: u64,
    ) -> (Vec<Line>, Vec<(String, Count)>) {
        let (mut lines, mut rows, mut by_source) = (Vec::new(), Vec::new(), Vec::new());
        between.begin_region();
        for instruction in &self.instructions[span.clone()] {
            let source = between.add(self.body, instruction.offset, &mut lines);
            rows.push(lines.len());
            let count = self.body.hits.get(&instruction.offset).copied();
            by_source.extend(source.zip(count));
            let text = self.text_of(instruction, profile, names);
            lines.push(Line::instruction(
                count,
                total_weight,
                format!("+{:#x}", instruction.offset),
                text,
            ));
        }
        let jumps = span.clone().filter_map(|from| {
            let to = self.jump_target(from).filter(|to| span.contains(to))?;
            Some((rows[from - span.start], rows[to - span.start]))
        });
        let margins = arrows::margins(lines.len(), &jumps.collect::<Vec<_>>());
        (
            lines.into_iter().zip(margins).map(|(line, margin)| Line { margin, ..line }).collect(),
            by_source,
        )
    }

    fn text_of(
        &self,
        instruction: &Instruction<'_>,
        profile: &'a Profile,
        names: &mut Names<'a>,
    ) -> String {
        let (text, Some(target)) = (&instruction.text, instruction.target) else {
            return instruction.text.clone();
        };
        let mut outside = |address| {
            let (function, offset) = self.body.name_at(profile, names, address)?;
            let name = names.functions[function.index()].shown_name();
            Some((
                if offset == 0 { name.to_string() } else { format!("{name}+{offset:#x}") },
                offset,
            ))
        };
        match target {
            Target::Jump(to) if let Some(offset) = self.code.offset_of(to) => {
                format!("{text} +{offset:#x}")
            }
            Target::Jump(to) | Target::Call(to) => {
                format!("{text} {}", outside(to).map_or(format!("{to:#x}"), |(name, _)| name))
            }
            // Anywhere but at a function's start, a constant could be in code by chance.
            Target::Relative(to) | Target::Constant(to) => match outside(to) {
                Some((name, 0)) => format!("{text}  ; {name}"),
                _ => text.clone(),
            },
        }
    }

    fn jump_target(&self, index: usize) -> Option<usize> {
        let Some(Target::Jump(to)) = self.instructions[index].target else { return None };
        self.index_at(self.code.offset_of(to)?)
    }

    fn index_at(&self, offset: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&offset, |it| it.offset).ok()
    }
}

/// For a body that has no code to show.
pub(super) fn bare_addresses(body: &Body<'_>, total_weight: u64) -> Vec<Line> {
    let mut hits: Vec<_> = body.hits.iter().collect();
    hits.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    hits.truncate(MAX_BARE_ADDRESSES);
    hits.sort();
    let line = |(place, count): (&u64, &Count)| {
        Line::instruction(Some(*count), total_weight, format!("{place:#x}"), String::new())
    };
    hits.into_iter().map(line).collect()
}

impl Line {
    fn instruction(count: Option<Count>, total_weight: u64, place: String, text: String) -> Self {
        let share = count.map(|count| percent(count.weight, total_weight));
        Self { kind: "code", share, place, margin: String::new(), text }
    }

    pub(super) fn note(kind: &'static str, text: String) -> Self {
        Self { kind, share: None, place: String::new(), margin: String::new(), text }
    }
}
