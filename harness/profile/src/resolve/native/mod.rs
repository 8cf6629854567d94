//! Programs and libraries that a process mapped: their symbols, lines, code and unwind rules.
//!
//! A place in one is an *offset*: in the file for ELF and Mach-O, and from the base for PE.

mod binary;
mod debug_file;
mod frames;
mod lines;
mod location;
mod plt;
mod symbols;

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashMap;
use object::Object;

use self::binary::{Binary, Parsed};
use self::frames::Frames;
use self::lines::Lines;
pub(crate) use self::location::Location;
pub(crate) use self::symbols::Symbol;
use self::symbols::Symbols;
use super::unwind::Step;
use crate::formats::recording::{KeptModule, LineTexts, SourceFrame};
use crate::formats::unwind::InstructionSet;

/// A file that was mapped. Nothing is read until it is needed.
pub(crate) struct Module {
    pub(crate) location: Location,
    kept: Option<Kept>,
    /// An error says why there are none.
    symbols: OnceCell<Result<Symbols, String>>,
    lines: OnceCell<Option<Lines>>,
    frames: OnceCell<Option<Frames>>,
}

/// What a recording has of it. Its symbols are used in place of the file's.
#[derive(Default)]
struct Kept {
    symbols: Vec<(Range<u64>, Vec<u8>)>,
    lines: HashMap<u64, Vec<SourceFrame>>,
    texts: HashMap<Vec<u8>, LineTexts>,
}

impl Module {
    pub(crate) fn new(location: Location) -> Self {
        Self {
            location,
            kept: None,
            symbols: OnceCell::new(),
            lines: OnceCell::new(),
            frames: OnceCell::new(),
        }
    }

    pub(crate) fn add_kept(&mut self, KeptModule { symbols, lines, texts, .. }: KeptModule) {
        let kept = self.kept.get_or_insert_default();
        kept.symbols.extend(symbols);
        kept.lines.extend(lines);
        kept.texts.extend(texts);
    }

    /// Takes the file's symbols if it is here. The recording lacks those of calls that were not sampled.
    pub(crate) fn prefer_file(&mut self) {
        if let Some(symbols) =
            self.kept.as_ref().and_then(|_| self.read(".symtab", Symbols::of).ok())
        {
            self.symbols = Ok(symbols).into();
        }
    }

    /// Makes it a file that is not on this machine.
    pub(crate) fn leave_unread(&mut self) {
        self.location.roots.clear();
        self.kept.get_or_insert_default();
        (self.lines, self.frames) = (None.into(), None.into());
    }

    pub(crate) fn symbol_at(&self, offset: u64) -> Option<Symbol<'_>> {
        let symbols = self.symbols.get_or_init(|| match &self.kept {
            Some(kept) => Ok(Symbols::of_kept(&kept.symbols)),
            None => self.read(".symtab", Symbols::of),
        });
        symbols.as_ref().ok()?.at(offset)
    }

    /// Why symbols that were asked for could not be read. The kernel's own code has no file.
    pub(crate) fn problem(&self) -> Option<&str> {
        self.symbols
            .get()?
            .as_ref()
            .err()
            .filter(|_| !self.location.path.starts_with(b"["))
            .map(String::as_str)
    }

    /// The functions at `offset` with their lines, innermost first. It is empty without debug data.
    pub(crate) fn source_at(&self, offset: u64) -> Vec<SourceFrame> {
        let read = || {
            self.read(".debug_info", |file, debug_file| Lines::of(file, debug_file.unwrap_or(file)))
                .ok()?
        };
        let kept = self.kept.as_ref().and_then(|kept| kept.lines.get(&offset).cloned());
        kept.or_else(|| self.lines.get_or_init(read).as_ref()?.at(offset)).unwrap_or_default()
    }

    /// As it was when it was recorded, if a sample met the line.
    pub(crate) fn kept_text(&self, file: &[u8], line: u32) -> Option<&[u8]> {
        let texts = self.kept.as_ref()?.texts.get(file)?;
        Some(&texts[texts.binary_search_by_key(&line, |&(number, _)| number).ok()?].1)
    }

    pub(crate) fn code_of(&self, symbol: Symbol<'_>) -> Option<(InstructionSet, Vec<u8>)> {
        self.location.open().ok()?.code(&(symbol.start..symbol.end))
    }

    /// `None` where it has no rule.
    pub(crate) fn step_at(&self, offset: u64) -> Option<Step<'_>> {
        let Some(frames) =
            self.frames.get_or_init(|| self.read(".debug_frame", Frames::of).ok()?)
        else {
            return Some(Step::Unknown);
        };
        frames.step_at(offset).or_else(|| {
            // These have no rules in musl, and in the vDSO of AArch64.
            let name = self.symbol_at(offset.wrapping_add(1))?.name;
            matches!(name, b"__restore_rt" | b"__kernel_rt_sigreturn")
                .then_some(Step::Signal(frames.instruction_set))
        })
    }

    /// `read` also gets the debug file, if there is one and the file itself lacks `section`.
    fn read<T>(
        &self,
        section: &str,
        read: impl FnOnce(&Parsed<'_>, Option<&Parsed<'_>>) -> T,
    ) -> Result<T, String> {
        let binary = self.location.open()?;
        let file = binary.parse().ok_or("it is damaged")?;
        let is_stripped = file.section_by_name(section).is_none();
        let debug_file = is_stripped
            .then(|| debug_file::find(&binary, &self.location.file_path(), &self.location.roots))
            .flatten();
        Ok(read(&file, debug_file.as_ref().and_then(Binary::parse).as_ref()))
    }
}
