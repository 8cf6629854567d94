//! C's pointers as references. Each function refuses what can be seen to be wrong, and names the
//! argument.
//!
//! All have the same condition for safety: a pointer that is not null points to as many
//! initialised values as the caller says, which stay valid and unchanged for `'a`.

use std::ffi::{CStr, c_char};
use std::slice;

use crate::status::{Result, invalid};

/// No struct will grow to this, so a larger size is garbage, and its bytes are not read.
const MAX_STRUCT_BYTES: usize = 4096;

#[inline]
pub(crate) fn check<T>(pointer: *const T, what: &str) -> Result<()> {
    match pointer {
        _ if pointer.is_null() => Err(invalid(format_args!("{what} is null"))),
        _ if !pointer.is_aligned() => Err(invalid(format_args!("{what} is misaligned"))),
        _ => Ok(()),
    }
}

/// # Safety
///
/// See the module.
#[inline]
pub(crate) unsafe fn one<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    check(pointer, what)?;
    // SAFETY: it is aligned and not null, and our caller promises the rest.
    Ok(unsafe { &*pointer })
}

/// The pointer to no items can be null.
///
/// # Safety
///
/// See the module.
#[inline]
pub(crate) unsafe fn many<'a, T>(pointer: *const T, count: usize, what: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check(pointer, what)?;
    let size_bytes = count.checked_mul(size_of::<T>()).filter(|&it| isize::try_from(it).is_ok());
    if size_bytes.and_then(|it| pointer.addr().checked_add(it)).is_none() {
        return Err(invalid(format_args!(
            "{what} has a length of {count}, which memory cannot hold"
        )));
    }
    // SAFETY: it is aligned, not null and not too long, and our caller promises the rest.
    Ok(unsafe { slice::from_raw_parts(pointer, count) })
}

/// # Safety
///
/// See the module; the values end with a NUL.
pub(crate) unsafe fn string<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: it is not null, and our caller promises the rest.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

/// The `struct_size` that a `T` starts with, if it has all of our fields.
///
/// When a struct first grows, its earlier size must be accepted here, with zeros for the rest.
///
/// # Safety
///
/// See the module; the first field is a `usize`, and the others need not be there.
#[inline]
pub(crate) unsafe fn struct_size<T>(pointer: *const T, what: &str) -> Result<usize> {
    check(pointer, what)?;
    // SAFETY: it is aligned and not null, and our caller promises this field.
    let (size_bytes, known_bytes) = (unsafe { pointer.cast::<usize>().read() }, size_of::<T>());
    if !is_size_of::<T>(size_bytes) {
        return Err(invalid(format_args!("{what}.struct_size is {size_bytes}, not {known_bytes}")));
    }
    Ok(size_bytes)
}

/// A struct that can grow. A caller with a newer header may leave the fields that we lack at zero.
///
/// # Safety
///
/// As for [`struct_size`], which says how many bytes there are.
#[inline]
pub(crate) unsafe fn growable<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    // SAFETY: our caller promises `struct_size` bytes, and that has been checked to cover a `T`.
    unsafe { known_fields(pointer, struct_size(pointer, what)?, what) }
}

/// Checks an array of structs that can grow, each of which is `size_bytes` long.
///
/// # Safety
///
/// See the module.
pub(crate) unsafe fn check_array<T>(
    first: *const T,
    count: usize,
    size_bytes: usize,
    what: &str,
) -> Result<()> {
    if !is_size_of::<T>(size_bytes) || size_bytes & (align_of::<T>() - 1) != 0 {
        let known_bytes = size_of::<T>();
        return Err(invalid(format_args!("{what} have a size of {size_bytes}, not {known_bytes}")));
    }
    // SAFETY: our caller promises this many items, and they are at least as large as a `T`.
    unsafe { many(first, count, what) }.map(drop)
}

/// # Safety
///
/// See the module; the pointer has been checked, and has `size_bytes` bytes, which cover a `T`.
#[inline]
pub(crate) unsafe fn known_fields<'a, T>(
    pointer: *const T,
    size_bytes: usize,
    what: &str,
) -> Result<&'a T> {
    // SAFETY: our caller promises it.
    let (known, newer) = unsafe {
        let newer_bytes = size_bytes - size_of::<T>();
        (&*pointer, slice::from_raw_parts(pointer.add(1).cast::<u8>(), newer_bytes))
    };
    if newer.iter().any(|&byte| byte != 0) {
        return Err(invalid(format_args!("{what} sets fields that are newer than this library")));
    }
    Ok(known)
}

fn is_size_of<T>(size_bytes: usize) -> bool {
    (size_of::<T>()..=MAX_STRUCT_BYTES).contains(&size_bytes)
}
