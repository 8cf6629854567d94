//! Calls to other generated code, and the witness that passes along them.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};

use super::signature::{ARGUMENT_COUNT, signature};
use super::{CHECKED, Lowering};
use crate::bytecode::FunctionId;
use crate::code::{ExitCause, Link, Service, Stub};
use crate::opt::facts::Fact;
use crate::threads::{Context, PATH_CACHE_BITS, PATH_HASH_FACTOR};
use crate::value::Value;

impl Lowering<'_> {
    /// Sets the witness, and looks up the call path that ends with it.
    pub(super) fn claim_witness(&mut self, callers_path: ir::Value) {
        if !self.settings.witness {
            return;
        }
        let witness = self.builder.ins().iadd_imm_s(callers_path, i64::from(self.settings.id));
        self.builder.ins().set_pinned_reg(witness);

        let hash = self.builder.ins().imul_imm_s(witness, PATH_HASH_FACTOR as i64);
        let slot = self.builder.ins().ushr_imm_s(hash, i64::from(u64::BITS - PATH_CACHE_BITS));
        let offset = self.builder.ins().ishl_imm_s(slot, 4);
        let pair = self.builder.ins().iadd(self.context, offset);
        let cache = offset_of!(Context, path_cache) as i32;
        let key = self.builder.ins().load(I64, CHECKED, pair, cache);
        let missed = self.builder.ins().icmp(IntCC::NotEqual, key, witness);
        let path = self.builder.declare_var(I64);
        let cached = |this: &mut Self| {
            let found = this.builder.ins().load(I64, CHECKED, pair, cache + 8);
            this.builder.def_var(path, found);
        };
        // The runtime is called without a wrapper, which would itself need the path.
        self.rarely(missed, cached, |this| {
            let signature = this.builder.import_signature(signature(this.isa, 2, true));
            let address = this.word(this.settings.runtime.extend_path);
            let call =
                this.builder.ins().call_indirect(signature, address, &[this.context, witness]);
            this.builder.def_var(path, this.builder.inst_results(call)[0]);
        });
        self.witness = Some((witness, self.builder.use_var(path)));
    }

    /// Gives the result, or for a callee that has none, the first argument.
    pub(super) fn call(&mut self, link: Link, arguments: &[ir::Value]) -> ir::Value {
        let mut arguments = arguments.to_vec();
        if let Some((_, path)) = self.witness {
            arguments.resize(ARGUMENT_COUNT, path);
        }
        let callee = *self.callees.entry(link).or_insert_with(|| {
            let has_result = link != Link::Stub(Stub::Wrapper(Service::Poll));
            let signature = signature(self.isa, arguments.len(), has_result);
            let signature = self.builder.import_signature(signature);
            let name = ir::UserExternalName::new(0, self.lowered.links.len() as u32);
            let name = self.builder.func.declare_imported_user_function(name);
            self.lowered.links.insert(name, link);
            // The cache is small enough for a near call to reach all of it.
            let name = ir::ExternalName::user(name);
            self.builder.import_function(ir::ExtFuncData {
                name,
                signature,
                colocated: true,
                patchable: false,
            })
        });
        let call = self.builder.ins().call(callee, &arguments);
        if let Some((witness, _)) = self.witness {
            self.builder.ins().set_pinned_reg(witness);
        }
        self.builder.inst_results(call).first().copied().unwrap_or(arguments[0])
    }

    pub(super) fn poll(&mut self) {
        self.call(Link::Stub(Stub::Wrapper(Service::Poll)), &[self.frame, self.context]);
    }

    /// Has the runtime do the whole node.
    pub(super) fn ask_runtime(&mut self, service: Service) {
        self.store_inputs();
        let (frame, pc) = (self.slot_address(self.node.base), self.word(self.node.pc.into()));
        self.call_service(service, frame, pc);
        if let Some(output) = self.node.output {
            let result = self.load_slot(output);
            self.define(result);
        }
    }

    fn call_service(&mut self, service: Service, frame: ir::Value, number: ir::Value) -> ir::Value {
        let result = self.call(Link::Stub(Stub::Wrapper(service)), &[frame, self.context, number]);
        let stopped = self.is_no_value(result);
        self.stop_if(stopped);
        result
    }

    pub(super) fn call_function(&mut self, callee: Option<FunctionId>, callee_base: u32) {
        let argument_count = self.inputs.len() - usize::from(callee.is_none());
        let (link, number) = match callee {
            Some(id) => (Link::Function(id), self.word(id.0.into())),
            None => {
                let value = self.inputs[argument_count];
                let low_bits = self.builder.ins().ireduce(I32, value);
                let wanted = i64::from(Value::function_low_bits(argument_count));
                let unfit = self.builder.ins().icmp_imm_u(IntCC::NotEqual, low_bits, wanted);
                self.exit_if(unfit, ExitCause::Error);
                (Link::Stub(Stub::Dispatch), self.builder.ins().ushr_imm_s(value, 32))
            }
        };
        for index in 0..argument_count {
            self.store_slot(callee_base + index as u32, self.inputs[index]);
        }
        let frame = self.slot_address(callee_base);
        let result = self.call(link, &[frame, self.context, number]);
        let unfinished = self.is_no_value(result);
        self.rarely(
            unfinished,
            |this| this.define(result),
            |this| {
                let result = this.call_service(Service::Resume, frame, result);
                this.define(result);
            },
        );
    }

    pub(super) fn expect_function(&mut self, id: FunctionId) {
        if self.fact(0) != Fact::Function(id) {
            let Value(word) = Value::function(id, self.plan.bytecode.function(id).arity);
            let other = self.builder.ins().icmp_imm_s(IntCC::NotEqual, self.inputs[0], word as i64);
            self.exit_if(other, ExitCause::WrongGuess);
        }
    }

    /// Whether `word` is [`Value::STOPPED`] or an exit.
    fn is_no_value(&mut self, word: ir::Value) -> ir::Value {
        let low_byte = self.builder.ins().ireduce(I8, word);
        self.builder.ins().icmp_imm_u(IntCC::Equal, low_byte, Value::STOPPED.0 as i64)
    }
}
