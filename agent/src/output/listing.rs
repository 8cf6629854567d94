//! Puts a listing in a file, where a profiler can find it as if it were source.

use std::io::{self, Write};
use std::path::Path;

use super::numbered;
use crate::code::{MAX_ENCODED_BYTES, line_entry_bytes_at_most};
use crate::registry::LiveCode;
use crate::{Error, LineTarget};

/// Points the code's [`shown_lines`](LiveCode::shown_lines) at its listing, if it has that one.
/// On failure they stay source lines.
pub(crate) fn show(
    code: &mut LiveCode,
    target: LineTarget,
    dir: &Path,
    pid: u32,
) -> Result<(), Error> {
    let wanted = code.listings().find(|&(kind, ..)| Some(kind) == target.listing_kind());
    let Some((kind, text, lines)) = wanted.filter(|_| !code.shows_listing()) else { return Ok(()) };
    let (path, ()) = numbered::create(dir, pid, target.name(), text.len() as u64, |file| {
        const MAX_FILE_NAME_BYTES: usize = 64;
        let entry_bytes = line_entry_bytes_at_most(dir.as_os_str().len() + MAX_FILE_NAME_BYTES);
        if entry_bytes * (lines.len() + 2 * code.ranges().len()) as u128 > MAX_ENCODED_BYTES {
            return Err(io::Error::other("its line table could come to more than 1 GiB"));
        }
        file.write_all(text)
    })?;
    code.show_listing(kind, path);
    Ok(())
}
