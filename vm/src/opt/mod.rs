//! The optimising tier, on Cranelift.
//!
//! It inlines small calls into a [`Plan`], keeps values in machine registers, and guesses from
//! [`Feedback`]. Where a guess proves wrong, the code writes its live values back to the stack of
//! values and returns an [`Exit`](crate::code::Exit); the interpreter goes on from there. That is
//! also how every error is raised, so the messages cannot differ from the interpreter's.

mod facts;
mod feedback;
mod labels;
mod liveness;
mod lower;
mod plan;

use std::sync::{Arc, OnceLock};

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};

pub(crate) use feedback::Feedback;
use labels::{Labels, frame_bytes};
use plan::Plan;

use crate::arch::{Architecture, Settings};
use crate::bytecode::{Bytecode, Pc};
use crate::code::{Listing, MachineCode};

/// The machine frame may take this much for each slot of the function's frame of values. That
/// keeps the machine's stack from overflowing before the stack of values does.
pub(crate) const FRAME_BYTES_PER_SLOT: u32 = 64;

pub(crate) struct Optimiser<'a> {
    architecture: &'static dyn Architecture,
    bytecode: &'a Bytecode,
    pub feedback: Feedback,
    /// Set up at first use. `None` if Cranelift cannot run on this processor.
    isa: OnceLock<Option<OwnedTargetIsa>>,
}

impl<'a> Optimiser<'a> {
    pub(crate) fn new(architecture: &'static dyn Architecture, bytecode: &'a Bytecode) -> Self {
        Self { architecture, bytecode, feedback: Feedback::new(bytecode), isa: OnceLock::new() }
    }

    /// Code that runs a function from `start`, its first op or a loop's head, and on request its
    /// IR. `None` if the function is too large for this tier.
    pub(crate) fn compile(
        &self,
        settings: Settings<'_>,
        start: Pc,
        list_ir: bool,
    ) -> Option<(MachineCode, Option<Listing>)> {
        [true, false].into_iter().find_map(|inline| {
            let plan = Plan::new(self.bytecode, &self.feedback, start, inline)?;
            self.translate(settings, &plan, list_ir)
        })
    }

    fn translate(
        &self,
        settings: Settings<'_>,
        plan: &Plan<'_>,
        list_ir: bool,
    ) -> Option<(MachineCode, Option<Listing>)> {
        let isa = self.isa.get_or_init(|| host_isa(self.architecture, settings.witness)).clone()?;
        let mut context = Context::new();
        let lowered = lower::lower(&*isa, &mut context.func, self.architecture, settings, plan);
        let labels = Labels::attach(&mut context.func, plan, list_ir);
        let result = context.compile(&*isa, &mut ControlPlane::default());
        result.expect("the IR is valid, and within Cranelift's limits");

        let compiled = context.take_compiled_code().expect("it was just compiled");
        if frame_bytes(&compiled.buffer) > FRAME_BYTES_PER_SLOT * plan.function.frame_slots {
            return None;
        }
        let mut machine = MachineCode {
            bytes: compiled.code_buffer().to_vec(),
            relocations: lowered.relocations(compiled.buffer.relocs()),
            inlined_calls: plan.inlined_calls.clone(),
            exits: lowered.exits,
            ..MachineCode::default()
        };
        let listing = labels.describe(self.architecture, &compiled.buffer, &mut machine);
        machine.from_cranelift = Some(Arc::new(compiled));
        Some((machine, listing))
    }
}

fn host_isa(architecture: &dyn Architecture, witness: bool) -> Option<OwnedTargetIsa> {
    let mut flags = settings::builder();
    let on = |condition: bool| if condition { "true" } else { "false" };
    let common = [
        ("opt_level", "speed"),
        ("preserve_frame_pointers", "true"),
        // Cranelift's leaves out the epilogues, so neither the agent nor the ledger reads it.
        ("unwind_info", "false"),
        // With the witness off, its register is one more to allocate.
        ("enable_pinned_reg", on(witness)),
        ("enable_verifier", on(cfg!(debug_assertions))),
    ];
    for (name, value) in common.iter().chain(architecture.cranelift_flags()) {
        flags.set(name, value).expect("Cranelift has this setting");
    }
    let mut isa = cranelift_native::builder().ok()?;
    for (name, value) in architecture.cranelift_isa_flags() {
        isa.set(name, value).expect("Cranelift has this setting");
    }
    isa.finish(settings::Flags::new(flags)).ok()
}
