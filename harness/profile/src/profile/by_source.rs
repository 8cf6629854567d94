//! Joins all the code of one source function, whatever its tier and its runtime's way of naming it.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::tables::{Definition, Function, FunctionId, Kind, StackId, Tables};
use crate::formats::kind::MAX_SOURCE_BYTES;
use crate::resolve::run::Run;
use crate::runtime::Name;
use crate::text::decoded;

pub(super) const ANONYMOUS: &str = "(anonymous)";

pub(super) fn regroup(tables: &mut Tables, run: &Run) {
    let (mut added, mut ids, mut marks) = (Vec::new(), HashMap::default(), Marks::new(run));
    let (mut replacements, mut interprets_caller) = (Vec::new(), Vec::new());
    let first_added = tables.functions.len() as u32;
    for (function, id) in tables.functions.iter().zip(0..) {
        let name = Name::of(&function.name);
        interprets_caller.push(name.interprets_caller);
        let own = name.function.filter(|_| function.kind == Kind::Named);
        replacements.push(own.map_or(FunctionId(id), |own| {
            let Name { file, line_and_column: (line, column), .. } = name;
            *ids.entry((own, file, line, column)).or_insert_with(|| {
                let own = match own {
                    "" if line == 1 && column <= 1 => "(top level)",
                    "" => ANONYMOUS,
                    own => own,
                };
                let mark =
                    file.filter(|_| own != "(top level)").and_then(|file| marks.of(file, line));
                let definition =
                    file.map(|file| Box::new(Definition::Source { file: file.into(), line, mark }));
                added.push(Function { definition, ..Function::new(own, Kind::Named) });
                FunctionId(first_added + added.len() as u32 - 1)
            })
        }));
    }
    tables.functions.append(&mut added);

    // An interpreter's frame is left out under the function whose bytecode it runs.
    let mut aliases = Vec::<StackId>::with_capacity(tables.stacks.len());
    for index in 0..tables.stacks.len() {
        let parent = tables.stacks[index].parent.map(|it| aliases[it.index()]);
        tables.stacks[index].parent = parent;
        let function = |stack: StackId| tables[tables[stack].frame].function.index();
        let own = StackId(index as u32);
        let is_source = |it: &StackId| replacements[function(*it)].0 >= first_added;
        aliases.push(
            parent.filter(|it| interprets_caller[function(own)] && is_source(it)).unwrap_or(own),
        );
    }
    tables.samples.iter_mut().for_each(|it| it.stack = aliases[it.stack.index()]);
    tables.frames.iter_mut().for_each(|it| it.function = replacements[it.function.index()]);
}

/// Tells a line of a kept source file from its others, and stays when lines are added elsewhere.
struct Marks<'a> {
    run: &'a Run,
    contents_by_path: HashMap<&'a [u8], u32>,
    by_contents: HashMap<u32, Vec<u64>>,
}

impl<'a> Marks<'a> {
    fn new(run: &'a Run) -> Self {
        let sources = run.recording.context.files.iter().filter(|it| it.is_source);
        Self {
            run,
            contents_by_path: sources.map(|it| (&*it.path, it.contents)).collect(),
            by_contents: HashMap::default(),
        }
    }

    fn of(&mut self, file: &str, line: u32) -> Option<u64> {
        let number = *self.contents_by_path.get(file.as_bytes())?;
        let marks = self.by_contents.entry(number).or_insert_with(|| {
            let (text, mut counts) =
                (decoded(&self.run.contents(number).start(MAX_SOURCE_BYTES)), HashMap::default());
            let mark = |line| {
                FixedState::default().hash_one((
                    line,
                    *counts.entry(line).and_modify(|it| *it += 1).or_insert(1_u32),
                ))
            };
            text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).map(mark).collect()
        });
        marks.get((line as usize).checked_sub(1)?).copied()
    }
}
