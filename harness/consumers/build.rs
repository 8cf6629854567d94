//! Compiles the collector of `vtune-model`, which the library embeds: Cargo installs no libraries.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const SOURCE: &str = "src/consumer/vtune_model/collector.c";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let target = env::var("TARGET")?;
    if target != env::var("HOST")? {
        let name = target.to_uppercase().replace('-', "_");
        println!("cargo::rustc-env=RUNNER_VARIABLE=CARGO_TARGET_{name}_RUNNER");
    }

    let dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("no OUT_DIR")?);
    // It stays empty where there is no VTune, and where the target is only linted.
    fs::write(dir.join("collector.bin"), "")?;
    if !["linux", "windows"].contains(&&*env::var("CARGO_CFG_TARGET_OS")?) {
        return Ok(());
    }
    let compiler = cc::Build::new().debug(false).opt_level(2).try_get_compiler()?;
    let options: &[_] = match compiler.is_like_msvc() {
        true => &["/std:c11", "/LD", "/Fecollector.bin"],
        false => &["-shared", "-o", "collector.bin"],
    };
    let mut command = compiler.to_command();
    let status =
        command.current_dir(dir).args(options).arg(std::path::absolute(SOURCE)?).status()?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed ({status})").into()) }
}
