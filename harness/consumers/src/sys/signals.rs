//! Signals that wait for the cleaning up.

use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use super::imp;

/// While any of these lives, the signals that end a process only set [`interrupted`]. When the last
/// is dropped, such a signal ends the process as it would have.
pub(crate) struct SignalDeferral(());

#[derive(Default)]
struct Signals {
    /// The number of deferrals; `None` until the handlers are installed.
    holders: Mutex<Option<usize>>,
    unheld: Arc<AtomicBool>,
    pending: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(Signals::default);

/// Once there is one, Ctrl-C and the like do not end the process.
pub struct CaughtSignals {
    /// Set by each that asks to end.
    pub stop: Arc<AtomicBool>,
    were_ignored: Vec<i32>,
}

impl CaughtSignals {
    /// `Ctrl-\` is left to the command, which it reaches too: Java prints its threads, and runs on.
    pub fn catch() -> io::Result<Self> {
        let were_ignored = imp::ending_signals().filter(|&it| imp::is_ignored(it)).collect();
        let stop = Arc::default();
        for signal in imp::ending_signals() {
            let flag = if imp::is_quit(signal) { Arc::default() } else { Arc::clone(&stop) };
            signal_hook::flag::register(signal, flag)?;
        }
        Ok(Self { stop, were_ignored })
    }

    /// Has `command` ignore those that it would have, had it been run in our place.
    pub fn pass_on_ignored(&self, command: &mut Command) {
        imp::ignore_in(command, self.were_ignored.clone());
    }
}

/// Whether a signal is waiting to end the process.
pub fn interrupted() -> bool {
    SIGNALS.pending.load(SeqCst) != 0
}

impl SignalDeferral {
    pub(crate) fn start() -> io::Result<Self> {
        let mut holders = SIGNALS.holders.lock().unwrap_or_else(PoisonError::into_inner);
        if holders.is_none() {
            for signal in imp::ending_signals() {
                let (pending, unheld) = (SIGNALS.pending.clone(), SIGNALS.unheld.clone());
                signal_hook::flag::register_usize(signal, pending, signal as usize)?;
                signal_hook::flag::register_conditional_default(signal, unheld)?;
            }
        }
        if interrupted() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        *holders.get_or_insert(0) += 1;
        SIGNALS.unheld.store(false, SeqCst);
        Ok(Self(()))
    }
}

impl Drop for SignalDeferral {
    fn drop(&mut self) {
        let mut holders = SIGNALS.holders.lock().unwrap_or_else(PoisonError::into_inner);
        *holders = holders.map(|count| count - 1);
        if *holders == Some(0) {
            SIGNALS.unheld.store(true, SeqCst);
            if let signal @ 1.. = SIGNALS.pending.load(SeqCst) {
                _ = signal_hook::low_level::emulate_default_handler(signal as i32);
            }
        }
    }
}
