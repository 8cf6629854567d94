//! The VM under a tool that takes its own samples.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use jitproof_vm::ledger::Entry;

use super::child::{Order, Sampling};
use super::{Recorded, Take, read_ledgers, write_program};
use crate::Error;
use crate::consumer::OwnSampler;
use crate::error::Failure;
use crate::host::Host;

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
    let launched =
        launch(&[vm.program.into(), marker.into(), path.into()]).map_err(Failure::of_consumer)?;
    Ok((launched, read_ledgers(take, dir)?.1))
}

/// For a tool that tells where and when it took each sample.
pub(crate) fn record_by<'a>(
    sampler: &dyn OwnSampler,
    host: &Host,
    take: &Take,
    dir: &'a Path,
) -> Result<(Recorded<'a>, Vec<Vec<Entry>>), Failure> {
    let ((), ledgers) = record_under(take, dir, |vm| sampler.run(host, vm, dir))?;
    let (samples, (pids, mappings, forks)) =
        (sampler.samples(host, dir).map_err(Failure::of_consumer)?, Default::default());
    Ok((Recorded { dir, pids, samples, mappings, forks, lost_records: false }, ledgers))
}
