//! With the feature `embedded`, has Cargo build this crate as a shared library, without that feature.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const MANIFEST: &str = r#"
[package]
name = "library"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["cdylib"]

[dependencies]
jitproof-collector.path = FOLDER

[profile.release]
opt-level = 1
strip = "debuginfo"

[workspace]
"#;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("no OUT_DIR")?);
    // It stays empty where `record` sets no switches, and where the crate is only linted.
    fs::write(out.join("library.bin"), "")?;
    let is_wanted =
        env::var_os("CARGO_FEATURE_EMBEDDED").is_some() && env::var_os("CLIPPY_ARGS").is_none();
    let has_shared_libraries =
        !env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static"));
    if is_wanted && has_shared_libraries && env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        build(&out)?;
    }
    Ok(())
}

fn build(out: &Path) -> Result<(), Box<dyn Error>> {
    let (folder, target) = (env::var("CARGO_MANIFEST_DIR")?, env::var("TARGET")?);
    fs::write(out.join("Cargo.toml"), MANIFEST.replace("FOLDER", &format!("{folder:?}")))?;
    fs::write(out.join("lib.rs"), "use jitproof_collector as _;")?;
    // So that it has the versions which this build has fetched.
    let mut locks = Path::new(&folder).ancestors().map(|it| it.join("Cargo.lock"));
    locks
        .find(|it| it.exists())
        .map(|it| fs::write(out.join("Cargo.lock"), fs::read(it)?))
        .transpose()?;

    let mut cargo = Command::new(env::var_os("CARGO").ok_or("no CARGO")?);
    cargo
        .args(["rustc", "--release", "--offline", "--target", &target, "--manifest-path"])
        .arg(out.join("Cargo.toml"));
    // A JVM closes an agent that returns an error, even with its events on.
    cargo.arg("--target-dir").arg(out).args(["--", "-Clink-arg=-Wl,-z,nodelete"]);
    cargo
        .env_remove("CARGO_FEATURE_EMBEDDED")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", out);
    let status = cargo.status()?;
    if !status.success() {
        return Err(format!("{cargo:?} failed ({status})").into());
    }
    let built = out.join(target).join("release");
    fs::copy(built.join("liblibrary.so"), out.join("library.bin"))?;

    let sources = fs::read_to_string(built.join("liblibrary.d"))?.replace("\\ ", "\0");
    let sources = sources.split_whitespace().skip(1).map(|it| it.replace('\0', " "));
    sources
        .filter(|it| !Path::new(it).starts_with(out))
        .for_each(|it| println!("cargo::rerun-if-changed={it}"));
    Ok(())
}
