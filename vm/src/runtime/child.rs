//! Waits for a forked child.

use std::io::{self, BufRead, BufReader};
use std::net::Shutdown;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Engine;
use super::family::Message;
use crate::Error;
use crate::syntax::Position;
use crate::sys::{Channel, Forked};
use crate::threads::{Failure, Ran, Stopped};

/// How soon a parent that waits for a child sees that the program has been halted.
const HALT_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A child, as its parent sees it. Shutting the channel tells the child to stop.
pub(super) struct Process {
    pub forked: Forked,
    pub channel: Channel,
}

impl Process {
    /// Passes on what the child printed, and its error.
    pub(super) fn wait(self, engine: &Engine<'_>) -> Ran<()> {
        let relayed = self.relay(engine);
        _ = self.channel.shutdown(Shutdown::Both);
        let status = self.forked.wait();
        relayed.unwrap_or_else(|cause| {
            let cause = match status {
                Ok(status) if !status.success() => io::Error::other(status.to_string()),
                _ => cause,
            };
            Err(engine.world.fail(Failure::Vm(Error::system("finish a forked process")(cause))))
        })
    }

    fn relay(&self, engine: &Engine<'_>) -> io::Result<Ran<()>> {
        self.channel.set_read_timeout(Some(HALT_POLL_INTERVAL))?;
        let (mut reader, mut line) = (BufReader::new(&self.channel), Vec::new());
        loop {
            let halted = engine.world.is_halted();
            if halted {
                _ = self.channel.shutdown(Shutdown::Write);
            }
            match reader.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                read => _ = read?,
            }
            match serde_json::from_slice(&std::mem::take(&mut line))? {
                // A failure to print halts the program, and so the child.
                Message::Print(text) if !halted => _ = engine.print(text),
                Message::Print(_) => {}
                Message::Mistake { line, column, message } => {
                    let error = Position { line, column }.error(message);
                    return Ok(Err(engine.world.fail(Failure::Program(error))));
                }
                Message::Failed(why) => return Err(io::Error::other(why)),
                Message::End { dropped_events } => {
                    engine.family.dropped_events.fetch_add(dropped_events, Relaxed);
                    return Ok(if halted { Err(Stopped) } else { Ok(()) });
                }
            }
        }
    }
}
