//! The back ends that do not append to one file. Each only turns an event into what its reader takes.

#[cfg(feature = "image")]
pub(crate) mod dlls;
mod emitter;
pub(crate) mod emitters;
pub(crate) mod etw;
#[cfg(feature = "gdb")]
mod gdb;
#[cfg(feature = "image")]
mod image;
mod oprofile;
#[cfg(feature = "vtune")]
mod vtune;
