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

/// That of a variable which the JVM exports.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn exported_address(name: &std::ffi::CStr) -> Option<u64> {
    cfg_select! {
        target_os = "linux" => {
            // SAFETY: the name is a C string, and the result is only a number here.
            Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.addr() as u64)
        }
        _ => { None }
    }
}
