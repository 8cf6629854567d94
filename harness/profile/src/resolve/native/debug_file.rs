//! Finds what was stripped from a file.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use object::Object;

use super::binary::{Binary, section};
use crate::formats::file::{base_name, open_regular, path_from_bytes};
use crate::formats::unpack::unpack;
use crate::resolve::container::under;

/// Where distributions put them.
const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// `.build-id/ab/cdef`
pub(super) fn build_id_path(id: &[u8]) -> Option<String> {
    let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    hex.split_at_checked(2).map(|(folder, name)| format!(".build-id/{folder}/{name}"))
}

/// For `binary`, which its processes knew as `path` under one of `roots`.
pub(super) fn find(binary: &Binary, path: &Path, roots: &[PathBuf]) -> Option<Binary> {
    let (file, id, debug_folder) = (binary.parse()?, binary.build_id(), Path::new(DEBUG_FOLDER));
    let link = file.gnu_debuglink().ok().flatten();
    let by_id = id.as_deref().and_then(build_id_path).map(|it| debug_folder.join(it + ".debug"));
    let by_link = link.zip(path.parent()).into_iter().flat_map(|((name, _), folder)| {
        let folders = [folder.into(), folder.join(".debug"), under(debug_folder, folder)];
        folders.map(|folder: PathBuf| folder.join(path_from_bytes(base_name(name))))
    });
    let open = |path: PathBuf| {
        let mut opened = open_regular(&path).ok()?;
        if id.is_none() {
            let mut summed = flate2::CrcReader::new(&opened);
            io::copy(&mut summed, &mut io::sink()).ok()?;
            link.filter(|&(_, checksum)| checksum == summed.crc().sum())?;
            opened.rewind().ok()?;
        }
        Binary::of(opened).filter(|it| it.build_id() == id)
    };
    let places = by_id.into_iter().chain(by_link).filter(|it| it != path);
    let separate =
        places.flat_map(|place| roots.iter().map(move |root| under(root, &place))).find_map(open);
    // Fedora and Android keep the symbols in the file, compressed.
    separate.or_else(|| {
        Binary::of_bytes(unpack(&section(&file, ".gnu_debugdata")?.1).ok()?.contents.into())
    })
}
