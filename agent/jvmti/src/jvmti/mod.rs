//! The boundary with the JVM. It declares the little that it uses, so building needs no JDK.

#![allow(unsafe_code, reason = "all of it is the boundary")]

mod abi;
mod entry;
mod env;
mod records;
#[cfg(test)]
mod tests;

pub(crate) use abi::{LineEntry, MethodId};
pub(crate) use env::Env;
pub(crate) use records::MachineCode;
