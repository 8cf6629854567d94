//! Generates each kind of code, and gives it an id and a name.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::describe;
use crate::arch::{Architecture, FieldCache, RuntimeAddresses, Settings};
use crate::bytecode::{Bytecode, FunctionId, Pc, StringId};
use crate::code::{Code, CodeId, Link, MachineCode, Stub};
use crate::opt::Optimiser;

pub(super) struct Generator<'a> {
    pub architecture: &'static dyn Architecture,
    pub bytecode: &'a Bytecode,
    pub optimiser: Optimiser<'a>,
    pub runtime: RuntimeAddresses,
    pub witness: bool,
    pub frame_pointers: bool,
    /// Whether anyone wants listings, which take time to make.
    pub listings: bool,
    pub last_id: AtomicU32,
}

impl Generator<'_> {
    pub(super) fn stub(&self, stub: Stub) -> Code {
        let settings = self.next_settings();
        let machine = self.architecture.stub(settings, stub);
        self.finish(settings.id, Link::Stub(stub), ("stub", stub.name()), machine)
    }

    pub(super) fn baseline(&self, function: FunctionId) -> Code {
        let (settings, name) = (self.next_settings(), &self.bytecode.function(function).name);
        let machine = self.architecture.baseline(settings, self.bytecode, function);
        self.finish(settings.id, Link::Function(function), ("baseline", name), machine)
    }

    /// For the link of a function or a loop. `None` if the function is too large.
    pub(super) fn optimised(&self, link: Link) -> Option<Code> {
        let (settings, start) = (self.next_settings(), link.first_pc(self.bytecode)?);
        let (machine, ir) = self.optimiser.compile(settings, start, self.listings)?;
        let kind = if let Link::Loop(_) = link { "osr" } else { "opt" };
        let mut code = self.finish(settings.id, link, (kind, self.function_name(start)), machine);
        code.listings.extend(ir);
        Some(Code { optimised: true, ..code })
    }

    pub(super) fn field_cache(&self, cache: FieldCache, field: StringId) -> Code {
        let (settings, FieldCache { pc, position, .. }) = (self.next_settings(), cache);
        let name = format!("{}.{}", self.function_name(pc), self.bytecode.string(field));
        let machine = self.architecture.field_cache(settings, cache);
        self.finish(settings.id, Link::FieldCache { pc, position }, ("ic", &name), machine)
    }

    fn function_name(&self, pc: Pc) -> &str {
        &self.bytecode.function(self.bytecode.function_at(pc)).name
    }

    fn next_settings(&self) -> Settings<'_> {
        let Self { witness, frame_pointers, ref runtime, .. } = *self;
        Settings { id: self.last_id.fetch_add(1, Relaxed) + 1, witness, frame_pointers, runtime }
    }

    /// The id makes the name unique. It has no parentheses, or perf would demangle it as Java.
    fn finish(
        &self,
        id: CodeId,
        link: Link,
        (kind, name): (&str, &str),
        machine: MachineCode,
    ) -> Code {
        let listed = self.listings && matches!(link, Link::Function(_) | Link::Loop(_));
        let listing = listed.then(|| describe::bytecode_listing(self.bytecode, &machine));
        Code {
            id,
            name: format!("{kind}:{name}#{id}"),
            link,
            announced: true,
            optimised: false,
            source: describe::source_map(self.bytecode, &machine),
            listings: listing.into_iter().collect(),
            machine,
        }
    }
}
