//! What the standard library can do anywhere: a child without its descendants, and no signals.

use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, ExitStatus};

pub(crate) fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    str::from_utf8(bytes).ok().map(Path::new)
}

pub(crate) fn is_root() -> bool {
    false
}

pub(crate) fn locked_bytes_per_cpu() -> u64 {
    0
}

pub(crate) fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn is_own_file(metadata: &Metadata) -> bool {
    metadata.is_file()
}

pub(crate) struct Group(Child);

impl Group {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        command.spawn().map(Self)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.0.stdin.take()
    }

    pub(crate) fn leader_has_exited(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    pub(crate) fn ask_to_stop(&mut self) {
        _ = self.0.kill();
    }

    pub(crate) fn end(mut self) -> io::Result<ExitStatus> {
        _ = self.0.kill();
        self.0.wait()
    }
}

pub(crate) struct SignalDeferral(());

impl SignalDeferral {
    pub(crate) fn start() -> io::Result<Self> {
        Ok(Self(()))
    }
}

pub(crate) fn interrupted() -> bool {
    false
}
