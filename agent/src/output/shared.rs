//! Gives all agents that ask for one file the same [`Output`], so that its records stay in order.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::{Output, file};
use crate::formats::{Format, Stamp};
use crate::process::nested_lock;
use crate::{Backend, Error};

static OUTPUTS: Mutex<Vec<Weak<Mutex<Output>>>> = Mutex::new(Vec::new());

pub(crate) struct SharedOutput(Arc<Mutex<Output>>);

impl SharedOutput {
    pub(crate) fn open(
        backend: Backend,
        format: &'static dyn Format,
        dir: &Path,
        at: Stamp,
    ) -> Result<Self, Error> {
        let path: PathBuf = backend.path(dir, at.pid).unwrap_or_default();
        let mut outputs = nested_lock(&OUTPUTS);
        outputs.retain(|output| output.strong_count() > 0);
        let mut live = outputs.iter().filter_map(Weak::upgrade).map(Self);
        if let Some(shared) = live.find(|it| it.lock().path == path) {
            return Ok(shared);
        }
        let mut output = Output::new(backend, format, dir, at, None);
        output.open(at)?;
        let output = Arc::new(Mutex::new(output));
        outputs.push(Arc::downgrade(&output));
        Ok(Self(output))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Output> {
        nested_lock(&self.0)
    }

    pub(crate) fn abandon(&self) {
        if Arc::strong_count(&self.0) == 1 {
            self.lock().abandon();
        }
    }
}

/// Leaves the parent's files and unwritten events to the parent.
pub(crate) fn restart_in_child(at: Stamp, parent_pid: u32) {
    file::forget_own_files();
    for output in nested_lock(&OUTPUTS).iter().filter_map(Weak::upgrade) {
        let output = &mut *nested_lock(&output);
        let restarted =
            Output::new(output.backend, output.format, &output.dir, at, Some(parent_pid));
        // Inherited code keeps its ids.
        *output = Output { id_base: output.id_base, ..restarted };
    }
}
