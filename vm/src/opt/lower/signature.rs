//! How generated functions are called.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Signature};
use cranelift_codegen::isa::{CallConv, TargetIsa};

/// A frame, the context, a number and the call path.
pub(super) const ARGUMENT_COUNT: usize = 4;

/// A callee without a result keeps every register, so a call that is rarely made costs the loop
/// around it none.
pub(super) fn signature(isa: &dyn TargetIsa, argument_count: usize, has_result: bool) -> Signature {
    let mut signature = Signature::new(isa.default_call_conv());
    signature.params = vec![AbiParam::new(I64); argument_count];
    if has_result {
        signature.returns.push(AbiParam::new(I64));
    } else {
        signature.call_conv = CallConv::PreserveAll;
    }
    signature
}
