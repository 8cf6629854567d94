//! Arrays and records. The object is always the node's first input.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};

use super::{CHECKED, Lowering};
use crate::bytecode::ShapeId;
use crate::code::{ExitCause, Link, Service};
use crate::opt::facts::Fact;
use crate::opt::plan::Access;
use crate::threads::Context;
use crate::value::Value;

const ARRAY_TAG: i32 = Value::ARRAY_TAG as i32;
const RECORD_TAG: i32 = Value::RECORD_TAG as i32;

impl Lowering<'_> {
    pub(super) fn length(&mut self, strings: bool) {
        if strings {
            let not_array = self.lacks_tag(ARRAY_TAG);
            let of_array = |this: &mut Self| this.get_or_set(this.inputs[0], -ARRAY_TAG);
            return self.rarely(not_array, of_array, |this| this.ask_runtime(Service::Step));
        }
        let length = self.array_length(ExitCause::WrongGuess);
        self.define(length);
    }

    pub(super) fn element(&mut self) {
        let (array, index) = (self.inputs[0], self.inputs[1]);
        let length = self.array_length(ExitCause::Error);
        self.require_integers(1..2, ExitCause::Error);
        let outside = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, length);
        self.exit_if(outside, ExitCause::Error);
        let offset = self.builder.ins().ishl_imm_s(index, 2);
        let address = self.builder.ins().iadd(array, offset);
        self.get_or_set(address, 8 - ARRAY_TAG);
    }

    pub(super) fn field(&mut self, access: Access) {
        let record = self.inputs[0];
        let is_record = matches!(self.fact(0), Fact::Record(_));
        if !is_record {
            self.require_tag(RECORD_TAG, ExitCause::Error);
        }
        let Some((shape, index)) = self.facts.layout(self.plan.bytecode, self.node, access) else {
            let address = self.call(Link::FieldCache { pc: self.node.pc, position: 0 }, &[record]);
            let missed = self.builder.ins().icmp_imm_s(IntCC::Equal, address, 0);
            let hit = |this: &mut Self| this.get_or_set(address, 0);
            return self.rarely(missed, hit, |this| this.ask_runtime(Service::FieldMiss));
        };
        if !is_record {
            let found = self.builder.ins().load(I64, CHECKED, record, -RECORD_TAG);
            let other = self.builder.ins().icmp_imm_s(IntCC::NotEqual, found, i64::from(shape.0));
            self.exit_if(
                other,
                if access.contested { ExitCause::WrongGuess } else { ExitCause::Error },
            );
        }
        self.get_or_set(record, 8 * (1 + index as i32) - RECORD_TAG);
    }

    pub(super) fn new_record(&mut self, shape: ShapeId) {
        let cursor = offset_of!(Context, heap_cursor);
        let start = self.load_context(cursor);
        let end = self.builder.ins().iadd_imm_s(start, 8 * (1 + self.inputs.len() as i64));
        let chunk_end = self.load_context(offset_of!(Context, heap_end));
        let chunk_is_full = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, end, chunk_end);
        let fill = |this: &mut Self| {
            this.builder.ins().store(CHECKED, end, this.context, cursor as i32);
            let header = this.word(shape.0.into());
            for (&word, index) in [header].iter().chain(&this.inputs).zip(0..) {
                this.builder.ins().store(CHECKED, word, start, 8 * index);
            }
            if this.architecture.reorders_stores() {
                this.builder.ins().fence();
            }
            let record = this.builder.ins().iadd_imm_s(start, i64::from(RECORD_TAG));
            this.define(record);
        };
        self.rarely(chunk_is_full, fill, |this| this.ask_runtime(Service::Step));
    }

    /// Loads the node's output, or if it has none, stores its last input.
    fn get_or_set(&mut self, address: ir::Value, offset: i32) {
        if self.node.output.is_some() {
            let value = self.builder.ins().load(I64, CHECKED, address, offset);
            self.define(value);
        } else {
            self.builder.ins().store(CHECKED, self.inputs[self.inputs.len() - 1], address, offset);
        }
    }

    fn array_length(&mut self, if_no_array: ExitCause) -> ir::Value {
        if self.fact(0) != Fact::Array {
            self.require_tag(ARRAY_TAG, if_no_array);
        }
        self.builder.ins().load(I64, CHECKED, self.inputs[0], -ARRAY_TAG)
    }

    fn require_tag(&mut self, tag: i32, cause: ExitCause) {
        let unfit = self.lacks_tag(tag);
        self.exit_if(unfit, cause);
    }

    fn lacks_tag(&mut self, tag: i32) -> ir::Value {
        let untagged = self.builder.ins().iadd_imm_s(self.inputs[0], i64::from(-tag));
        self.builder.ins().band_imm_s(untagged, i64::from(Value::TAG_MASK))
    }
}
