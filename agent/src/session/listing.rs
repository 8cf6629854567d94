//! Shows a code's bytecode or IR to profilers that know only source files.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::code::{Code, ListingKind};
use crate::error::Error;
use crate::formats::stamp::Stamp;
use crate::output::numbered;
use crate::{check, sys};

/// Puts a code's listing, if it has that one, where a profiler can find it as if it were source.
pub(super) fn write_listing(
    code: &Code<'_>,
    kind: Option<ListingKind>,
    dir: &Path,
    at: &Stamp,
) -> Result<Option<(ListingKind, PathBuf)>, Error> {
    let Some(listing) = kind.and_then(|kind| code.listings[kind as usize]) else { return Ok(None) };
    let _uncancellable = sys::Uncancellable::begin();
    let (text, extension) =
        (listing.text, if listing.kind == ListingKind::Ir { "ir" } else { "bytecode" });
    let (path, ()) = numbered::create(dir, at.pid, extension, text.len() as u64, |file| {
        file.write_all(text.as_bytes())
    })?;
    let shown = Some((listing.kind, path));
    let fits = check::fits(&with_listing(code, &shown));
    if fits {
        Ok(shown)
    } else {
        Err(Error::invalid_code("its listing's line table could come to more than 1 GiB"))
    }
}

pub(super) fn with_listing<'a>(
    code: &Code<'a>,
    listing: &'a Option<(ListingKind, PathBuf)>,
) -> Code<'a> {
    let shown_listing =
        listing.as_ref().map(|(kind, path)| (*kind, path.as_os_str().as_encoded_bytes()));
    Code { shown_listing, ..*code }
}
