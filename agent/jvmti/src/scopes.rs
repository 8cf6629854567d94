//! Turns HotSpot's inlining records into a line table and a tree of inlined calls.

use std::collections::HashMap;

use jitproof_agent::{Inline, Line};

use crate::jvmti::MethodId;
use crate::method::Method;

/// The Java frames of the instructions that **end** at `end_address`, back to the previous scope.
///
/// HotSpot records a scope after it has emitted the instructions, as a return address follows its
/// call. Read as a start, each would give its line to the code that comes next.
pub(crate) struct Scope<'a> {
    pub(crate) end_address: u64,
    /// Innermost first. The last is the compiled method itself.
    pub(crate) methods: &'a [MethodId],
    pub(crate) bytecode_indices: &'a [i32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Call {
    parent: Option<u32>,
    line: u32,
    callee: MethodId,
}

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) lines: Vec<Line>,
    calls: Vec<Call>,
}

/// Has every method that the scopes name.
pub(crate) type Methods = HashMap<MethodId, Method>;

impl Tables {
    pub(crate) fn new(address: u64, size_bytes: u32, scopes: &[Scope], methods: &Methods) -> Self {
        let (mut tables, mut call_indexes) = (Self::default(), HashMap::new());
        let (mut offset, mut previous) = (0, None);
        for scope in scopes {
            let end = scope.end_address.saturating_sub(address).min(size_bytes.into()) as u32;
            if end <= offset {
                continue;
            }
            let place = tables.place(scope, methods, &mut call_indexes);
            if previous.replace(place) != Some(place) {
                let (line, inline) = (Line::new(offset, place.0), place.1);
                tables.lines.push(inline.map_or(line, |index| line.inline(index)));
            }
            offset = end;
        }
        // What follows the last scope is the method's stubs and handlers.
        if previous.is_some() && offset < size_bytes {
            tables.lines.push(Line::new(offset, 0));
        }
        tables
    }

    /// The scope's innermost line and call. Adds the calls that are new.
    fn place(
        &mut self,
        scope: &Scope,
        methods: &Methods,
        call_indexes: &mut HashMap<Call, u32>,
    ) -> (u32, Option<u32>) {
        let mut place = None;
        for (&id, &bytecode_index) in scope.methods.iter().zip(scope.bytecode_indices).rev() {
            let call = place.map(|(line, parent)| {
                let call = Call { parent, line, callee: id };
                *call_indexes.entry(call).or_insert_with(|| {
                    self.calls.push(call);
                    self.calls.len() as u32 - 1
                })
            });
            place = Some((methods[&id].line_at(bytecode_index), call));
        }
        place.unwrap_or_default()
    }

    pub(crate) fn inlines<'a>(&self, methods: &'a Methods) -> Vec<Inline<'a>> {
        let inline = |call: &Call| {
            let callee = &methods[&call.callee];
            let inline = Inline::new(&callee.name, call.line).source_file(&callee.source_file);
            call.parent.map_or(inline, |index| inline.parent(index))
        };
        self.calls.iter().map(inline).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jvmti::LineEntry;

    const ROOT: MethodId = MethodId(1);
    const LEAF: MethodId = MethodId(2);

    /// Of 100 bytes at 1000. Bytecode `n` of method `m` is on line `10 * m + n`.
    fn tables(scopes: &[(u64, &[MethodId], &[i32])]) -> Tables {
        let method = |id: MethodId| {
            let entry = |n: i32| LineEntry { start_index: n.into(), line: 10 * id.0 as i32 + n };
            let lines = [2, 0, 1].map(entry).into();
            (id, Method { name: String::new(), source_file: String::new(), lines })
        };
        let scope = |&(end_address, methods, bytecode_indices)| Scope {
            end_address,
            methods,
            bytecode_indices,
        };
        let scopes: Vec<_> = scopes.iter().map(scope).collect();
        Tables::new(1000, 100, &scopes, &[ROOT, LEAF].map(method).into())
    }

    #[test]
    fn a_scope_describes_the_code_before_its_address() {
        let tables = tables(&[
            (1010, &[ROOT], &[-1]),
            (1020, &[ROOT], &[0]),
            (1030, &[LEAF, ROOT], &[0, 1]),
            (1040, &[LEAF, LEAF, ROOT], &[1, 2, 1]),
            (1050, &[LEAF, ROOT], &[0, 2]),
        ]);
        let inlined = [(20, 20, 0), (30, 21, 1), (40, 20, 2)];
        let inlined = inlined.map(|(offset, line, call)| Line::new(offset, line).inline(call));
        assert_eq!(tables.lines, [&[Line::new(0, 10)], &inlined[..], &[Line::new(50, 0)]].concat());
        let calls = [(None, 11), (Some(0), 22), (None, 12)];
        assert_eq!(tables.calls, calls.map(|(parent, line)| Call { parent, line, callee: LEAF }));
    }

    #[test]
    fn scopes_that_are_outside_the_code_or_out_of_order_make_no_invalid_table() {
        let tables = tables(&[
            (5, &[ROOT], &[0]),
            (1050, &[ROOT], &[1]),
            (1040, &[ROOT], &[0]),
            (1060, &[], &[]),
            (u64::MAX, &[ROOT], &[2]),
            (u64::MAX, &[ROOT], &[0]),
        ]);
        assert_eq!(tables.lines, [Line::new(0, 11), Line::new(50, 0), Line::new(60, 12)]);
    }
}
