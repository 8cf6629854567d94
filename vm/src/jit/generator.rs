//! Generates each kind of code, and gives it an id and a name.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::describe;
use crate::arch::{Architecture, FieldCache, RuntimeAddresses, Settings};
use crate::bytecode::{Bytecode, FunctionId, StringId};
use crate::code::{Code, Link, MachineCode, Stub};

pub(super) struct Generator<'a> {
    pub architecture: &'static dyn Architecture,
    pub bytecode: &'a Bytecode,
    pub runtime: RuntimeAddresses,
    pub witness: bool,
    pub frame_pointers: bool,
    /// Whether anyone wants listings, which take time to make.
    pub listings: bool,
    pub last_id: AtomicU32,
}

impl Generator<'_> {
    pub(super) fn stub(&self, stub: Stub) -> Code {
        self.generate(Link::Stub(stub), ("stub", stub.name()), |settings| {
            self.architecture.stub(settings, stub)
        })
    }

    pub(super) fn baseline(&self, function: FunctionId) -> Code {
        let name = &self.bytecode.function(function).name;
        self.generate(Link::Function(function), ("baseline", name), |settings| {
            self.architecture.baseline(settings, self.bytecode, function)
        })
    }

    pub(super) fn field_cache(&self, cache: FieldCache, field: StringId) -> Code {
        let FieldCache { pc, position, .. } = cache;
        let function = &self.bytecode.function(self.bytecode.function_at(pc)).name;
        let name = format!("{function}.{}", self.bytecode.string(field));
        self.generate(Link::FieldCache { pc, position }, ("ic", &name), |settings| {
            self.architecture.field_cache(settings, cache)
        })
    }

    /// The id makes the name unique. It has no parentheses, or perf would demangle it as Java.
    fn generate(
        &self,
        link: Link,
        (kind, name): (&str, &str),
        generate: impl FnOnce(Settings<'_>) -> MachineCode,
    ) -> Code {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let Self { bytecode, frame_pointers, .. } = *self;
        let witness = self.witness.then_some(id);
        let machine = generate(Settings { witness, frame_pointers, runtime: &self.runtime });
        let listed = self.listings && matches!(link, Link::Function(_));
        let listings = listed.then(|| describe::bytecode_listing(bytecode, &machine));
        Code {
            id,
            name: format!("{kind}:{name}#{id}"),
            link,
            announced: true,
            source: describe::source_map(bytecode, &machine),
            listings: listings.into_iter().collect(),
            machine,
        }
    }
}
