//! Starts a command so that it can be sampled from its first instruction.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command};
use std::{panic, thread};

use crate::record::error::SamplerError;

/// Calls `attach` with the pid between the fork and the `exec`. If it fails, the command never runs.
pub(crate) fn spawn_sampled<T>(
    command: &mut Command,
    attach: impl FnOnce(u32) -> Result<T, SamplerError>,
) -> Result<(Child, T), SamplerError> {
    let pipes = io::pipe().and_then(|first| Ok((first, io::pipe()?)));
    let ((mut pid_reader, pid_writer), (go_reader, mut go_writer)) =
        pipes.map_err(|error| SamplerError::cannot_run(command, error))?;
    let (pid_fd, go_fd, go_writer_fd) =
        (pid_writer.as_raw_fd(), go_reader.as_raw_fd(), go_writer.as_raw_fd());
    let wait_for_sampler = move || {
        let (pid, mut go) = (process::id().to_ne_bytes(), [0_u8]);
        // SAFETY: the child has its own copies of the descriptors, and each buffer has the size given.
        let is_told_to_go = unsafe {
            libc::close(go_writer_fd);
            libc::write(pid_fd, pid.as_ptr().cast(), pid.len()) == pid.len() as isize
                && libc::read(go_fd, go.as_mut_ptr().cast(), go.len()) == 1
        };
        if is_told_to_go { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ECANCELED)) }
    };
    // SAFETY: it makes only system calls that are safe after a fork, and allocates nothing.
    unsafe { command.pre_exec(wait_for_sampler) };

    thread::scope(|scope| {
        // `spawn` returns only after the `exec`.
        let spawner = scope.spawn(move || {
            let child = command.spawn().map_err(|error| SamplerError::cannot_run(command, error));
            drop((pid_writer, go_reader));
            child
        });
        let mut pid = [0; 4];
        let attached =
            pid_reader.read_exact(&mut pid).ok().map(|()| attach(u32::from_ne_bytes(pid)));
        if let Some(Ok(_)) = attached {
            _ = go_writer.write_all(&[1]);
        }
        drop(go_writer);
        match (attached, spawner.join().unwrap_or_else(|it| panic::resume_unwind(it))) {
            (Some(Err(error)), _) | (_, Err(error)) => Err(error),
            (Some(Ok(attached)), Ok(child)) => Ok((child, attached)),
            (None, Ok(_)) => {
                Err(SamplerError::Unsupported("the command was killed before it began".into()))
            }
        }
    })
}

/// `pid` must have been found just now, or it could be another process's.
pub(crate) fn ask_to_end(pid: u32) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(pid.cast_signed(), libc::SIGTERM) };
}
