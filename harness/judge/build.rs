//! Compiles the collector of `vtune-model`, which the library embeds: Cargo installs no libraries.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const SOURCE: &str = "src/consumer/vtune_model/collector.c";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let library = PathBuf::from(env::var_os("OUT_DIR").ok_or("no OUT_DIR")?).join("collector.so");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        // There is no sampler either, and the model is skipped.
        return Ok(fs::write(library, "")?);
    }
    let mut compiler = cc::Build::new().debug(false).opt_level(2).try_get_compiler()?.to_command();
    let status = compiler.args(["-shared", SOURCE, "-o"]).arg(library).status()?;
    if status.success() { Ok(()) } else { Err(format!("{compiler:?} failed ({status})").into()) }
}
