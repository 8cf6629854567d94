//! Tells profilers about code from a plain `cranelift-jit` module.
//!
//! ```sh
//! cargo build -p jitproof-agent --features cranelift --example cranelift
//! JITPROOF_EMIT=jitdump JITPROOF_DIR=jit perf record -k mono -g -o raw.data target/debug/examples/cranelift
//! perf inject --jit -i raw.data -o perf.data && perf report
//! ```
//!
//! `cranelift-jit` never moves code, and frees only whole modules, whose addresses the next one
//! tends to get. It does not lend out its pages, so the `image` back end would need a
//! `JITMemoryProvider` of your own. Under `perf record` it also appends to the perf map by itself,
//! whatever the agent does.

#![allow(unsafe_code)]

use std::error::Error;
use std::time::{Duration, Instant};
use std::{mem, slice};

use cranelift_codegen::ir::{AbiParam, Function, InstBuilder, SourceLoc, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};
use jitproof_agent::{Agent, Code, CodeRange};

jitproof_agent::define_gdb_symbols!();

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    // JITPROOF_EMIT chooses the back ends, and JITPROOF_DIR where their files go.
    let agent = Agent::from_env()?;
    for name in ["alpha", "beta", "gamma"] {
        let mut module = JITModule::new(JITBuilder::new(default_libcall_names())?);
        let mut context = module.make_context();
        build_count_down(&mut context.func, &module);
        let function = module.declare_function(name, Linkage::Local, &context.func.signature)?;
        module.define_function(function, &mut context)?;
        module.finalize_definitions()?;

        // The context knows the size, lines and frame until it is cleared, and the module the address.
        let compiled = context.compiled_code().ok_or("the function was not compiled")?;
        let start = module.get_finalized_function(function);
        // SAFETY: the module has put this many bytes there, and keeps them until it is freed.
        let bytes = unsafe { slice::from_raw_parts(start, compiled.code_buffer().len()) };
        let ranges = [CodeRange::new(start as u64, bytes)];
        let id = agent.load_cranelift(&Code::new(name, &ranges).source_file(file!()), compiled)?;

        // SAFETY: this is the signature that it was built with.
        let count_down = unsafe { mem::transmute::<*const u8, extern "C" fn(u64)>(start) };
        let started = Instant::now();
        while started.elapsed() < Duration::from_millis(333) {
            count_down(1_000_000);
        }

        agent.free(id)?;
        // SAFETY: its code is not running, and is never called again.
        unsafe { module.free_memory() };
    }
    Ok(())
}

/// A function that counts its argument down to zero. Its source locations are lines of this file.
fn build_count_down(function: &mut Function, module: &JITModule) {
    function.signature.params.push(AbiParam::new(types::I64));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(function, &mut context);
    let [entry, again, done] = [(); 3].map(|()| builder.create_block());
    let [argument, count] =
        [entry, again].map(|block| builder.append_block_param(block, types::I64));

    builder.switch_to_block(entry);
    builder.set_srcloc(SourceLoc::new(line!()));
    builder.ins().jump(again, &[argument.into()]);

    builder.switch_to_block(again);
    builder.set_srcloc(SourceLoc::new(line!()));
    let one = builder.ins().iconst(types::I64, 1);
    let left = builder.ins().isub(count, one);
    builder.ins().brif(left, again, &[left.into()], done, &[]);

    builder.switch_to_block(done);
    builder.set_srcloc(SourceLoc::new(line!()));
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());
}
