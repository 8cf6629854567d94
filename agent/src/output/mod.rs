//! Files: whose they are, and how records reach them whole.

mod backlog;
mod claim;
mod descriptor;
mod events;
mod file;
pub(crate) mod log;
mod log_file;
pub(crate) mod numbered;
mod repair;
mod ring;
mod ring_file;
mod stored;
