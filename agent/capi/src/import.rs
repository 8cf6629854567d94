//! What compilers already have: `.eh_frame`, and whole ELF objects.

use std::ffi::c_void;
use std::ptr;

use ::jitproof_agent::{CodeId, ElfSection};

use crate::agent::jitproof_agent;
use crate::code::{Reader, convert, jitproof_code, jitproof_range};
use crate::events::jitproof_id;
use crate::pointers::{check, growable, many, one};
use crate::status::{guard, jitproof_status};

/// Where a linker has put one section of an ELF object.
#[repr(C)]
pub struct jitproof_section {
    /// In the object's table of sections.
    pub index: u64,
    /// Where it runs.
    pub address: u64,
    /// Its bytes after linking, or null for those in the object.
    pub bytes: *const c_void,
    /// How many `bytes` there are.
    pub size_bytes: usize,
}

/// The functions that `jitproof_load_elf` has announced.
pub struct jitproof_elf(Vec<CodeId>);

/// As `jitproof_load`, with unwind rules from an `.eh_frame`, whose relative pointers are right if
/// it stands at its `address`. The code gets no rules if part of it has no row, or a row that no
/// rule can express. Data that describes no part of the code is an error.
///
/// # Safety
///
/// `agent` is null or open. Every other pointer, in `code` and `eh_frame` too, is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_load_with_eh_frame(
    agent: *const jitproof_agent,
    code: *const jitproof_code,
    eh_frame: *const jitproof_range,
    id: *mut jitproof_id,
) -> jitproof_status {
    // SAFETY: `id` is written only once it has been checked, and our caller promises the rest.
    guard(|| unsafe {
        check(id, "id")?;
        id.write(0);
        let (agent, code) = (&one(agent, "agent")?.0, growable(code, "code")?);
        if agent.is_enabled() {
            let data = one(eh_frame, "eh_frame")?;
            let bytes = many(data.bytes.cast(), data.size_bytes, "eh_frame.bytes")?;
            let loaded = Reader::new()
                .with_code(code, |it| agent.load_with_eh_frame(it, data.address, bytes))??;
            id.write(loaded.to_bits());
        }
        Ok(())
    })
}

/// Announces each function symbol of an ELF object, with its lines, inlined calls and unwind data.
/// A section runs where `sections` says, or else at the address in its header, unless that is 0.
/// Stores a handle in `*elf`, or null if it fails or announces nothing.
///
/// # Safety
///
/// `agent` is null or open. Every other pointer, in `sections` too, is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_load_elf(
    agent: *const jitproof_agent,
    object: *const c_void,
    size_bytes: usize,
    sections: *const jitproof_section,
    section_count: usize,
    elf: *mut *mut jitproof_elf,
) -> jitproof_status {
    // SAFETY: `elf` is written only once it has been checked, and our caller promises the rest.
    guard(|| unsafe {
        check(elf, "elf")?;
        elf.write(ptr::null_mut());
        let agent = &one(agent, "agent")?.0;
        if !agent.is_enabled() {
            return Ok(());
        }
        let sections = convert(many(sections, section_count, "sections")?, |it| {
            let section = ElfSection::new(it.index as usize, it.address);
            let bytes = (!it.bytes.is_null())
                .then(|| many(it.bytes.cast(), it.size_bytes, "a section's bytes"));
            Ok(bytes.transpose()?.map_or(section, |bytes| section.bytes(bytes)))
        })?;
        let ids = agent.load_elf(many(object.cast(), size_bytes, "object")?, &sections)?;
        if !ids.is_empty() {
            elf.write(Box::into_raw(Box::new(jitproof_elf(ids))));
        }
        Ok(())
    })
}

/// Announces that an object's functions are gone, and releases the handle, even if it fails. Null
/// is allowed.
///
/// # Safety
///
/// `agent` is null or open. `elf` is null or from `jitproof_load_elf`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_free_elf(
    agent: *const jitproof_agent,
    elf: *mut jitproof_elf,
) -> jitproof_status {
    // SAFETY: a handle came from a box, and our caller has given it up and promises the rest.
    guard(|| unsafe {
        let ids = if elf.is_null() { Vec::new() } else { Box::from_raw(elf).0 };
        Ok(one(agent, "agent")?.0.free_all(&ids)?)
    })
}
