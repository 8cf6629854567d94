//! Draws the jumps of a listing in its margin.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// The longest jumps go undrawn where there would be more. Their operands still say where they go.
const MAX_LANES: usize = 10;

/// `jumps` are from one of `row_count` rows to another. Gives each row's margin, all of one width.
pub(super) fn margins(row_count: usize, jumps: &[(usize, usize)]) -> Vec<String> {
    // Jumps to one row share a line.
    let mut sources_by_target = BTreeMap::<usize, Vec<usize>>::new();
    for &(from, to) in jumps {
        sources_by_target.entry(to).or_default().push(from);
    }
    let span = |to: usize, sources: &[usize]| {
        sources.iter().fold(to..=to, |span, &from| from.min(*span.start())..=from.max(*span.end()))
    };
    let mut lines: Vec<_> =
        sources_by_target.iter().map(|(&to, from)| (span(to, from), to, from)).collect();
    lines.sort_by_key(|(span, ..)| span.end() - span.start());

    // Lane 0 is next to the code.
    let (mut lanes, mut tips) = (Vec::<Vec<char>>::new(), vec![' '; row_count]);
    for (span, to, sources) in lines {
        let Some(lane) = free_lane(&mut lanes, &span, row_count) else { continue };
        lane[span.clone()].fill('│');
        for &row in sources.iter().chain([&to]) {
            lane[row] = match (row == *span.start(), row == *span.end()) {
                (true, true) => '↺',
                (true, false) => '╭',
                (false, true) => '╰',
                (false, false) => '├',
            };
            tips[row] = if row == to || tips[row] == '▶' { '▶' } else { '─' };
        }
    }
    let margin = |row: usize| {
        let mut is_crossed = false;
        let cells = lanes.iter().rev().map(|lane| {
            let cell = match (lane[row], is_crossed) {
                (' ', true) => '─',
                ('│', true) => '┼',
                (cell, _) => cell,
            };
            is_crossed |= !matches!(cell, ' ' | '│');
            cell
        });
        cells.chain([tips[row]]).collect()
    };
    (0..row_count).map(margin).collect()
}

fn free_lane<'a>(
    lanes: &'a mut Vec<Vec<char>>,
    span: &RangeInclusive<usize>,
    row_count: usize,
) -> Option<&'a mut Vec<char>> {
    let free = lanes.iter().position(|lane| lane[span.clone()].iter().all(|&cell| cell == ' '));
    if free.is_none() && lanes.len() < MAX_LANES {
        lanes.push(vec![' '; row_count]);
        return lanes.last_mut();
    }
    lanes.get_mut(free?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_jump_lies_inside_the_loop_around_it() {
        let drawn = super::margins(6, &[(5, 0), (3, 0), (1, 4)]);
        assert_eq!(drawn, ["╭─▶", "│╭─", "││ ", "├┼─", "│╰▶", "╰──"]);
    }
}
