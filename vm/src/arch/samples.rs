//! Code of every kind, for the tests of each architecture. It is never run, so any host can make it.

use super::{Architecture, FieldCache, RuntimeAddresses, Settings};
use crate::Program;
use crate::bytecode::ShapeId;
use crate::code::{MachineCode, Stub};

pub(super) const SOURCE: &str = "
    fn main() {
      let a = array(3, {x: 1}); let f = twice; let i = 0;
      while i < len(a) {
        a[i].x = f(i) + twice(-i) - (i << 2 >> 1) / 3 % 2 * (i & 1 | 2 ^ i);
        if !(a[i] == nil) { a[i] = {y: i < 2}; }
        i = i + 1;
      }
    }
    fn twice(n) { if n == 0 { return 0; } return 2 * n; }";

/// Calls `visit` with each combination of the witness and frame pointers.
pub(super) fn each_setting(mut visit: impl FnMut(Settings<'_>)) {
    for switches in 0..4 {
        let [witness, frame_pointers] = [1, 2].map(|bit| switches & bit != 0);
        let runtime = RuntimeAddresses {
            entries: 0x1000,
            heat: Some(0x7f00_0000_2000),
            resolve: 0x3000,
            extend_path: 0x4000,
            service: |_| 0x6000,
        };
        visit(Settings { id: 0x1_2345, witness, frame_pointers, runtime: &runtime });
    }
}

/// The baseline code of [`SOURCE`], an inline cache, and the stubs.
pub(super) fn generate(
    architecture: &dyn Architecture,
    settings: Settings<'_>,
) -> Vec<MachineCode> {
    let bytecode = Program::compile("t.toy", SOURCE).unwrap().bytecode;
    let cache = FieldCache { pc: 0, position: 1, shape: ShapeId(7), field_index: 2 };
    let functions =
        bytecode.function_ids().map(|id| architecture.baseline(settings, &bytecode, id));
    let stubs = Stub::ALL.iter().map(|&stub| architecture.stub(settings, stub));
    functions.chain([architecture.field_cache(settings, cache)]).chain(stubs).collect()
}
