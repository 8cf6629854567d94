//! The source, bytecode and IR lines that go between instructions.

use std::collections::HashMap;
use std::ptr;

use super::body::Body;
use super::sources::{self, Source};
use super::{Interleaved, Line};
use crate::formats::file::base_name;
use crate::formats::kind::is_named_like_listing;
use crate::profile::Profile;
use crate::resolve::resolver::Site;
use crate::resolve::timeline::Resolved;
use crate::runtime::Name;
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

    /// Adds those lines of the instruction at `offset` that differ from the one before's. Gives its source line.
    pub(super) fn add(
        &mut self,
        body: &Body<'a>,
        offset: u64,
        lines: &mut Vec<Line>,
    ) -> Option<String> {
        let mut source = None;
        for &kind in self.wanted {
            let text = match kind {
                Interleaved::Source => {
                    self.source(body, offset).inspect(|it| source = Some(it.clone()))
                }
                _ => body.site.code().and_then(|it| self.listing(body, it.at(offset), kind)),
            };
            let Some(text) = text else { continue };
            if self.shown.insert(kind, text.clone()).as_ref() != Some(&text) {
                lines.push(Line::note(kind.name(), text));
            }
        }
        source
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
            // Only its name then says where its source is.
            Site::Code(code) if kind_of_lines(code.at(offset)) != Interleaved::Source => {
                let Name { file, line_and_column: (line, _), .. } = Name::of_bytes(code.name());
                (file.filter(|_| line > 0)?.into(), line, vec![])
            }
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
        let kept = if let Site::Native { module, .. } = body.site {
            module.kept_text(&file, number)
        } else {
            None
        };
        let text = kept
            .and_then(|it| lines_of(it).pop())
            .or(self.line_of(body, &file, number))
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

    fn line_of(&mut self, body: &Body<'a>, file: &[u8], number: u32) -> Option<String> {
        let source = self
            .sources
            .entry(file.into())
            .or_insert_with(|| sources::find(self.profile, body, file));
        let lines = self.lines_by_source.entry(source.clone());
        lines
            .or_insert_with(|| lines_of(&decoded(&source.read(self.profile))))
            .get(number as usize - 1)
            .cloned()
    }

    fn listing(
        &mut self,
        body: &Body<'a>,
        code: Resolved<'a>,
        kind: Interleaved,
    ) -> Option<String> {
        if kind_of_lines(code) == kind {
            let (file, number) = (code.source_file()?, code.line()?);
            return self
                .line_of(body, file, number)
                .or_else(|| Some(format!("{}:{number}", of_bytes(base_name(file)))));
        }
        let is_bytecode = kind == Interleaved::Bytecode;
        let listing = code.text()?.listings.iter().find(|it| it.is_bytecode == is_bytecode)?;
        let lines = self
            .lines_by_listing
            .entry(ptr::from_ref(listing).addr())
            .or_insert_with(|| lines_of(&listing.text));
        lines.get(listing.line_at(code.offset())? as usize - 1).cloned()
    }
}

/// What the line table points at there. SpiderMonkey's baseline compiler lists bytecode, and its others IR.
fn kind_of_lines(code: Resolved<'_>) -> Interleaved {
    match code.source_file().filter(|it| is_named_like_listing(it)) {
        None => Interleaved::Source,
        Some(file) if file.ends_with(b".bytecode") => Interleaved::Bytecode,
        Some(_) if Name::of_bytes(code.name()).tier == Some("Baseline") => Interleaved::Bytecode,
        Some(_) => Interleaved::Ir,
    }
}

fn lines_of(text: &[u8]) -> Vec<String> {
    let shorten = |line: &str| match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((cut, _)) => format!("{}...", &line[..cut]),
        None => line.into(),
    };
    of_bytes(text).lines().map(|line| shorten(line.trim()).replace('\t', " ")).collect()
}
