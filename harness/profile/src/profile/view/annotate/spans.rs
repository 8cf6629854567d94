//! Chooses which runs of instructions to show together.

use std::ops::Range;

/// Sampled instructions that are further apart than this are in different regions.
const MAX_GAP: usize = 16;
/// A region grows by up to this many instructions to take in a loop that it is part of.
const MAX_LOOP_GROWTH: usize = 64;
const CONTEXT: usize = 2;

/// `sampled` is sorted, and each of `loops` runs from a jump's target to the jump. All are indexes
/// of instructions. The regions are in order, and do not overlap.
pub(super) fn regions(
    instruction_count: usize,
    sampled: &[usize],
    loops: &[Range<usize>],
) -> Vec<Range<usize>> {
    let grown = sampled.chunk_by(|a, b| b - a <= MAX_GAP).map(|run| {
        let core = run[0]..run[run.len() - 1] + 1;
        let growth = |it: &&Range<usize>| {
            core.start.saturating_sub(it.start) + it.end.saturating_sub(core.end)
        };
        // Slow paths jump back too, so only the tightest loop around each end counts.
        let around = |end: usize| {
            let near = loops.iter().filter(|it| it.contains(&end) && growth(it) <= MAX_LOOP_GROWTH);
            near.min_by_key(growth)
        };
        let span = [core.start, core.end - 1]
            .into_iter()
            .filter_map(around)
            .fold(core.clone(), |span, it| span.start.min(it.start)..span.end.max(it.end));
        span.start.saturating_sub(CONTEXT)..instruction_count.min(span.end + CONTEXT)
    });
    rangemap::RangeSet::from_iter(grown).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::regions;

    #[test]
    fn a_region_takes_in_its_loop_but_not_a_far_larger_one() {
        assert_eq!(regions(900, &[100, 110, 500], &[90..120, 0..900]), [88..122, 498..503]);
        assert_eq!(regions(900, &[100, 110], &[105..150, 90..120, 80..130]), [88..122; 1]);
        assert_eq!(regions(50, &[0, 49], &[0..50, 1..2]).len(), 1);
    }
}
