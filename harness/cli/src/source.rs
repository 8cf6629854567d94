//! A toy program's file, and showing a mistake in it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use jitproof_judge::Status;
use jitproof_profile::{decoded, printable};
use jitproof_vm::{Program, ProgramError};

use crate::{Result, output};

/// Characters shown on each side of a mistake.
const CONTEXT_CHARS: usize = 60;

pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

impl Source {
    /// Reads one byte past the VM's limit at most, so that an endless file is refused quickly.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| {
                file.take(Program::MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)
            })
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        // What was cut at the limit must stay over it.
        let bytes = if bytes.len() > Program::MAX_SOURCE_BYTES { bytes } else { decoded(&bytes) };
        Ok(Self { name: path.display().to_string(), bytes })
    }

    /// Prints the mistake with its line.
    pub(crate) fn report(&self, error: ProgramError) -> Status {
        let text = String::from_utf8_lossy(&self.bytes);
        let mut lines = text.lines();
        let line = lines.nth((error.line as usize).saturating_sub(1)).unwrap_or_default();
        let (shown, at) = around(line, (error.column as usize).saturating_sub(1));

        let snippet = Snippet::source(&shown)
            .line_start(error.line as usize)
            .annotation(AnnotationKind::Primary.span(at..at));
        let title = Level::ERROR.primary_title(printable(&error.to_string()));
        output::stderr_line(&Renderer::styled().render(&[title.element(snippet)]));
        Status::Finding
    }
}

/// The escaped text around a line's character `index`, and that character's byte offset in it.
fn around(line: &str, index: usize) -> (String, usize) {
    let part = |skip, take| {
        let text: String = line.chars().skip(skip).take(take).collect();
        printable(&text.replace('\t', "    "))
    };
    let first = index.saturating_sub(CONTEXT_CHARS);
    let before = format!("{}{}", if first > 0 { "..." } else { "" }, part(first, index - first));
    let goes_on = line.chars().nth(index + CONTEXT_CHARS).is_some();
    let after = format!("{}{}", part(index, CONTEXT_CHARS), if goes_on { "..." } else { " " });
    (format!("{before}{after}"), before.len())
}
