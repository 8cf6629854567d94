//! The source, bytecode and IR lines that go between instructions.

use std::collections::HashMap;
use std::ptr;

use super::body::Body;
use super::sources::{self, Source};
use super::{Interleaved, Line};
use crate::formats::file::base_name;
use crate::profile::Profile;
use crate::resolve::resolver::Site;
use crate::resolve::timeline::Resolved;
use crate::text::{decoded, demangled, of_bytes};

/// Minified code has all of a program on one line.
const MAX_LINE_CHARS: usize = 160;

pub(super) struct Between<'a> {
    profile: &'a Profile,
    wanted: &'a [Interleaved],
    /// By path, for the present region.
    sources: HashMap<Vec<u8>, Source>,
    lines_by_source: HashMap<Source, Vec<String>>,
    /// By the address of the listing's text.
    lines_by_listing: HashMap<usize, Vec<String>>,
    /// What was last shown of each kind.
    shown: HashMap<Interleaved, String>,
}

impl<'a> Between<'a> {
    pub(super) fn new(profile: &'a Profile, wanted: &'a [Interleaved]) -> Self {
        let (sources, lines_by_source, lines_by_listing, shown) = Default::default();
        Self { profile, wanted, sources, lines_by_source, lines_by_listing, shown }
    }

    pub(super) fn begin_region(&mut self) {
        self.shown.clear();
        self.sources.clear();
    }

    /// Adds those lines of the instruction at `offset` that differ from the one before's.
    pub(super) fn add(&mut self, body: &Body<'a>, offset: u64, lines: &mut Vec<Line>) {
        for &kind in self.wanted {
            let text = match kind {
                Interleaved::Source => self.source(body, offset),
                _ => body
                    .site
                    .code()
                    .and_then(|it| self.listing(it.at(offset), kind == Interleaved::Bytecode)),
            };
            let Some(text) = text else { continue };
            if self.shown.insert(kind, text.clone()).as_ref() != Some(&text) {
                lines.push(Line::note(kind.name(), text));
            }
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        let changed = self
            .lines_by_source
            .keys()
            .filter_map(|it| if let Source::Changed(path) = it { Some(path) } else { None });
        let path = changed.min()?.display();
        Some(format!(
            "the text of {path} is not shown: it may have been edited since its code was compiled"
        ))
    }

    fn source(&mut self, body: &Body<'a>, offset: u64) -> Option<String> {
        let (file, number, inlined): (Vec<u8>, _, Vec<Vec<u8>>) = match body.site {
            Site::Code(code) => {
                let code = code.at(offset);
                let inlined = code.inline_chain().iter().map(|call| call.name.into()).collect();
                (code.source_file().unwrap_or_default().into(), code.line()?, inlined)
            }
            Site::Native { module, symbol, .. } => {
                let places = module.source_at(symbol?.start + offset);
                let innermost = places.first().filter(|it| it.line > 0)?.clone();
                (
                    innermost.file,
                    innermost.line,
                    places.into_iter().rev().skip(1).map(|it| it.inlined_name).collect(),
                )
            }
            _ => return None,
        };
        let source = self
            .sources
            .entry(file.clone())
            .or_insert_with(|| sources::find(self.profile, body, &file));
        let lines = self
            .lines_by_source
            .entry(source.clone())
            .or_insert_with(|| lines_of(&decoded(&source.read(self.profile))));
        let kept = if let Site::Native { module, .. } = body.site {
            module.kept_text(&file, number)
        } else {
            None
        };
        let text = kept
            .and_then(|it| lines_of(it).pop())
            .or(lines.get(number as usize - 1).cloned())
            .unwrap_or_default();
        let inlined: Vec<_> =
            inlined.iter().map(|name| demangled(name).map_or(of_bytes(name), Into::into)).collect();
        let inlined = if inlined.is_empty() {
            String::new()
        } else {
            format!(" (inlined {})", inlined.join(" > "))
        };
        Some(format!("{}:{number}{inlined}  {text}", of_bytes(base_name(&file))).trim_end().into())
    }

    fn listing(&mut self, code: Resolved<'a>, is_bytecode: bool) -> Option<String> {
        let listing = code.text()?.listings.iter().find(|it| it.is_bytecode == is_bytecode)?;
        let lines = self
            .lines_by_listing
            .entry(ptr::from_ref(listing).addr())
            .or_insert_with(|| lines_of(&listing.text));
        lines.get(listing.line_at(code.offset())? as usize - 1).cloned()
    }
}

fn lines_of(text: &[u8]) -> Vec<String> {
    let shorten = |line: &str| match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((cut, _)) => format!("{}...", &line[..cut]),
        None => line.into(),
    };
    of_bytes(text).lines().map(|line| shorten(line.trim()).replace('\t', " ")).collect()
}
