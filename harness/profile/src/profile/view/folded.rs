//! Folded stacks.

use std::io;

use crate::profile::Profile;
use crate::profile::children::Children;
use crate::text::printable;

/// Writes a line of `OUTER;INNER WEIGHT` for each stack. A caller's precedes those of what it calls,
/// and those are in the order of their names.
pub fn folded(profile: &Profile, mut out: impl io::Write) -> io::Result<()> {
    let tables = &profile.tables;
    let names: Vec<_> = tables.functions.iter().map(|it| frame_name(&it.shown_name())).collect();
    let mut sorted_names: Vec<_> = names.iter().collect();
    sorted_names.sort_unstable();
    sorted_names.dedup();
    let ranks: Vec<_> =
        names.iter().map(|name| sorted_names.partition_point(|it| *it < name) as u32).collect();

    // Stacks that have the same names are one line. Node 0 is the root, and the others are numbered from 1.
    let (mut nodes, mut edges) = (Children::default(), Vec::new());
    let mut node_of_stack = Vec::<u32>::with_capacity(tables.stacks.len());
    for stack in &tables.stacks {
        let parent = stack.parent.map_or(0, |it| node_of_stack[it.index()]);
        let rank = ranks[tables[stack.frame].function.index()];
        node_of_stack.push(nodes.find_or_add(parent, rank, || {
            edges.push(((parent, rank), edges.len() as u32 + 1));
            edges.len() as u32
        }));
    }
    let mut weights = vec![0_u64; edges.len() + 1];
    for sample in profile.lead_samples() {
        let weight = &mut weights[node_of_stack[sample.stack.index()] as usize];
        *weight = weight.saturating_add(profile.weight_of(sample));
    }
    // Readers add the weights up in 64 bits, and a file can give any period.
    let max_weight = u64::MAX / weights.len() as u64;

    edges.sort_unstable_by_key(|&((parent, rank), _)| u64::from(parent) << 32 | u64::from(rank));
    let mut first_edges = vec![edges.len(); weights.len()];
    edges
        .iter()
        .enumerate()
        .rev()
        .for_each(|(index, ((parent, _), _))| first_edges[*parent as usize] = index);
    let children = |node: u32| {
        edges[first_edges[node as usize]..]
            .iter()
            .take_while(move |((parent, _), _)| *parent == node)
    };
    let (mut line, mut open) = (String::new(), vec![(children(0), 0)]);
    while let Some((siblings, caller_bytes)) = open.last_mut() {
        let Some(&((_, rank), node)) = siblings.next() else {
            open.pop();
            continue;
        };
        line.truncate(*caller_bytes);
        line += sorted_names[rank as usize];
        if let weight @ 1.. = weights[node as usize] {
            writeln!(out, "{line} {}", weight.min(max_weight))?;
        }
        line.push(';');
        open.push((children(node), line.len()));
    }
    Ok(())
}

/// The format has no escapes, so what its readers would take for more than a name is replaced.
pub(super) fn frame_name(name: &str) -> String {
    let mut name = printable(name).trim().replace(';', ":");
    // A second number on a line makes it a comparison of two profiles.
    if let Some((rest, last_word)) = name.rsplit_once(char::is_whitespace)
        && last_word.chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        name = format!("{rest}_{last_word}");
    }
    if name.is_empty() || name.starts_with('#') { format!("_{name}") } else { name }
}
