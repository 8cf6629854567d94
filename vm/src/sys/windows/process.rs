//! Windows has no fork. The runtime asks first, so these only let it compile.

use std::io;
/// Any stream would do, as none is ever made.
pub(crate) use std::net::TcpStream as Channel;
use std::process::ExitStatus;

pub(crate) enum Forked {}

pub(crate) fn channel_pair() -> io::Result<(Channel, Channel)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn fork() -> io::Result<Option<Forked>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn exit_forked(code: i32) -> ! {
    std::process::exit(code)
}

impl Forked {
    pub(crate) fn wait(self) -> io::Result<ExitStatus> {
        match self {}
    }
}
