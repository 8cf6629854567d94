//! The VM under a tool that takes its own samples.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use jitproof_vm::ledger::Entry;

use super::child::{Order, Sampling};
use super::{Take, read_ledgers, write_program};
use crate::Error;
use crate::error::Failure;

/// Has `launch` run the VM's program and arguments in `dir`. Gives its result, and the ledger of
/// each process.
pub(crate) fn record_under<T>(
    take: &Take,
    dir: &Path,
    launch: impl FnOnce(&[OsString]) -> Result<T, Failure>,
) -> Result<(T, Vec<Vec<Entry>>), Failure> {
    write_program(take, dir)?;
    let vm = Order::new(take, Sampling::Inherited).command_line()?;
    // A tool may mangle quotes in an argument, or start the program in another folder.
    let ([marker, order], path) = (vm.args, dir.join("order.json"));
    fs::write(&path, order).map_err(Error::at("write", &path))?;
    let launched = launch(&[vm.program.into(), marker.into(), path.into()])?;
    Ok((launched, read_ledgers(take, dir)?.1))
}
