//! How C describes code, and the same in Rust's types.

use std::ffi::{c_char, c_void};

use jitproof_agent::{
    Cfa, Code, CodeRange, Error, Inline, Kind, Line, Listing, ListingKind, UnwindRule,
};

use crate::pointers::{check, many, string};
use crate::status::{Result, invalid};

/// Any bytes, with no need for a NUL at the end. All zeros is no text.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct jitproof_text {
    /// The first byte.
    pub data: *const c_char,
    /// How many there are.
    pub size_bytes: usize,
}

/// A C string as a text, which points to it. Null gives no text.
///
/// # Safety
///
/// `c_string` is null or ends with a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_str(c_string: *const c_char) -> jitproof_text {
    // SAFETY: our caller promises it.
    let size_bytes = unsafe { string(c_string) }.map_or(0, |it| it.count_bytes());
    jitproof_text { data: c_string, size_bytes }
}

/// One contiguous piece of machine code.
#[repr(C)]
pub struct jitproof_range {
    /// Where it runs.
    pub address: u64,
    /// Its bytes: the same place, a copy, or a writable view.
    pub bytes: *const c_void,
    /// Not 0.
    pub size_bytes: usize,
}

/// The line that code came from, from one offset up to the next entry's or the end of the code. An
/// offset counts bytes through the code's ranges in their order.
#[repr(C)]
pub struct jitproof_line {
    /// Never below the previous entry's.
    pub offset: u32,
    /// From 1, in the innermost function. 0 marks code that has no line.
    pub line: u32,
    /// From 1, or 0.
    pub column: u32,
    /// The inlined call that the line is in, counting `inlines` from 1. 0 is the code's own function.
    pub inline_number: u32,
}

/// One inlined call.
#[repr(C)]
pub struct jitproof_inline {
    /// The function that was inlined.
    pub name: jitproof_text,
    /// Its file. Without one, it is in its caller's.
    pub source_file: jitproof_text,
    /// The line of the call, in the caller.
    pub call_line: u32,
    /// The caller: an earlier entry, counting from 1. 0 is the code's own function.
    pub parent_number: u32,
}

/// The code in an earlier form, as text to annotate. All zeros is no listing.
#[repr(C)]
pub struct jitproof_listing {
    /// UTF-8.
    pub text: jitproof_text,
    /// Maps offsets to lines of the text, with no `inline_number`.
    pub lines: *const jitproof_line,
    /// How many `lines` there are.
    pub line_count: usize,
}

/// The shape of the frame, from one offset up to the next rule's or the end of the code. The
/// canonical frame address (CFA) is the value of the stack pointer just before the call.
#[repr(C)]
pub struct jitproof_unwind_rule {
    /// Never below the previous rule's.
    pub offset: u32,
    /// A sum of `JITPROOF_UNWIND_` flags.
    pub flags: u32,
    /// The CFA is this many bytes above the stack pointer, or the frame pointer.
    pub cfa_offset: u32,
    /// The caller's frame pointer is stored at the CFA plus this. Without its flag, it is unchanged.
    pub saved_fp: i32,
    /// The return address is stored at the CFA plus this. Without its flag, it is where a call
    /// leaves it.
    pub return_address: i32,
}

/// `cfa_offset` counts from the frame pointer.
pub const JITPROOF_UNWIND_CFA_FROM_FP: u32 = 1;
/// `saved_fp` is given.
pub const JITPROOF_UNWIND_SAVED_FP: u32 = 2;
/// `return_address` is given.
pub const JITPROOF_UNWIND_RETURN_ADDRESS: u32 = 4;

/// A function of the program.
pub const JITPROOF_KIND_FUNCTION: u64 = 0;
/// A trampoline, a wrapper around a runtime call, or other glue.
pub const JITPROOF_KIND_STUB: u64 = 1;
/// An inline cache's stub.
pub const JITPROOF_KIND_INLINE_CACHE: u64 = 2;
/// A slow path that is announced apart from its function.
pub const JITPROOF_KIND_OUT_OF_LINE: u64 = 3;
/// A generated interpreter, or one of its handlers.
pub const JITPROOF_KIND_INTERPRETER: u64 = 4;

/// A description of generated code. A name and ranges are enough.
#[repr(C)]
pub struct jitproof_code {
    /// `sizeof(jitproof_code)`.
    pub struct_size: usize,
    /// It can be empty, but not null.
    pub name: jitproof_text,
    /// One or more, no two overlapping.
    pub ranges: *const jitproof_range,
    /// How many `ranges` there are.
    pub range_count: usize,
    /// One of `JITPROOF_KIND_`.
    pub kind: u64,
    /// The VM's own word for the compiler that made the code, in UTF-8.
    pub tier: jitproof_text,
    /// The file that the code's own lines are in.
    pub source_file: jitproof_text,
    /// Source lines. Give no end entry.
    pub lines: *const jitproof_line,
    /// How many `lines` there are.
    pub line_count: usize,
    /// The inlined calls that `lines` refer to.
    pub inlines: *const jitproof_inline,
    /// How many `inlines` there are.
    pub inline_count: usize,
    /// The VM's bytecode.
    pub bytecode: jitproof_listing,
    /// The compiler's intermediate representation.
    pub ir: jitproof_listing,
    /// perf can use these only if `jitproof_unwind_gap_bytes` are free after each range.
    pub unwind_rules: *const jitproof_unwind_rule,
    /// How many `unwind_rules` there are.
    pub unwind_rule_count: usize,
}

/// Proof that the pointers in the structs at hand are null or valid for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(std::marker::PhantomData<&'a ()>);

impl<'a> Reader<'a> {
    /// # Safety
    ///
    /// Every pointer that it is given, directly or inside a struct, meets the condition of
    /// [`pointers`](crate::pointers).
    pub(crate) unsafe fn new() -> Self {
        Self(std::marker::PhantomData)
    }

    pub(crate) fn ranges(
        self,
        first: *const jitproof_range,
        count: usize,
    ) -> Result<Vec<CodeRange<'a>>> {
        convert(self.slice(first, count, "ranges")?, |it| self.range(it))
    }

    #[inline]
    fn range(self, range: &jitproof_range) -> Result<CodeRange<'a>> {
        Ok(CodeRange::new(
            range.address,
            self.slice(range.bytes.cast(), range.size_bytes, "a range's pointer")?,
        ))
    }

    /// Calls `act` with the code, which borrows tables that live only that long.
    #[inline]
    pub(crate) fn with_code<R>(
        self,
        code: &jitproof_code,
        act: impl FnOnce(&Code<'_>) -> R,
    ) -> Result<R> {
        check(code.name.data, "code.name")?;
        // Most code has one range, which then needs no allocation.
        let (only, several);
        let ranges: &[_] = if let [range] = self.slice(code.ranges, code.range_count, "ranges")? {
            only = [self.range(range)?];
            &only
        } else {
            several = self.ranges(code.ranges, code.range_count)?;
            &several
        };
        let described = Code::new(self.bytes(code.name, "code.name")?, ranges)
            .kind(kind(code.kind)?)
            .tier(self.utf8(code.tier, "code.tier")?)
            .source_file(self.bytes(code.source_file, "code.source_file")?);
        let listed = [&code.bytecode, &code.ir].map(|it| it.text.size_bytes | it.line_count);
        if code.line_count | code.inline_count | code.unwind_rule_count | listed[0] | listed[1] == 0
        {
            return Ok(act(&described));
        }
        self.with_tables(code, described, act)
    }

    #[inline(never)]
    fn with_tables<R>(
        self,
        code: &jitproof_code,
        described: Code<'_>,
        act: impl FnOnce(&Code<'_>) -> R,
    ) -> Result<R> {
        let lines = self.lines(code.lines, code.line_count, "code.lines")?;
        let inlines = self.slice(code.inlines, code.inline_count, "code.inlines")?;
        let inlines = convert(inlines, |it| self.inline(it))?;
        let rules = self.slice(code.unwind_rules, code.unwind_rule_count, "code.unwind_rules")?;
        let rules = convert(rules, unwind_rule)?;
        let listings = [
            (ListingKind::Bytecode, self.listing(&code.bytecode, "code.bytecode")?),
            (ListingKind::Ir, self.listing(&code.ir, "code.ir")?),
        ];
        let mut described = described.lines(&lines).inlines(&inlines).unwind(&rules);
        for (kind, (text, lines)) in &listings {
            if !text.is_empty() || !lines.is_empty() {
                described = described.listing(Listing::new(*kind, text, lines));
            }
        }
        Ok(act(&described))
    }

    fn lines(self, first: *const jitproof_line, count: usize, what: &str) -> Result<Vec<Line>> {
        let line = |it: &jitproof_line| {
            let line = Line::new(it.offset, it.line).column(it.column);
            Ok(it.inline_number.checked_sub(1).map_or(line, |index| line.inline(index)))
        };
        convert(self.slice(first, count, what)?, line)
    }

    fn inline(self, call: &jitproof_inline) -> Result<Inline<'a>> {
        let inline = Inline::new(self.bytes(call.name, "the name of an inline")?, call.call_line)
            .source_file(self.bytes(call.source_file, "the source_file of an inline")?);
        Ok(call.parent_number.checked_sub(1).map_or(inline, |index| inline.parent(index)))
    }

    fn listing(self, listing: &jitproof_listing, what: &str) -> Result<(&'a str, Vec<Line>)> {
        Ok((
            self.utf8(listing.text, what)?,
            self.lines(listing.lines, listing.line_count, "a listing's line table")?,
        ))
    }

    #[inline]
    fn utf8(self, text: jitproof_text, what: &str) -> Result<&'a str> {
        if text.size_bytes == 0 {
            return Ok("");
        }
        std::str::from_utf8(self.bytes(text, what)?)
            .map_err(|error| invalid(format_args!("{what}: {error}")))
    }

    #[inline]
    fn bytes(self, text: jitproof_text, what: &str) -> Result<&'a [u8]> {
        self.slice(text.data.cast(), text.size_bytes, what)
    }

    fn slice<T>(self, first: *const T, count: usize, what: &str) -> Result<&'a [T]> {
        // SAFETY: whoever made this reader has promised it.
        unsafe { many(first, count, what) }
    }
}

/// The caller chooses the size, so a lack of memory is a status and not an abort.
pub(crate) fn convert<T, U>(table: &[T], entry: impl Fn(&T) -> Result<U>) -> Result<Vec<U>> {
    let mut converted = Vec::new();
    converted.try_reserve_exact(table.len()).map_err(|_| Error::OutOfMemory)?;
    for given in table {
        converted.push(entry(given)?);
    }
    Ok(converted)
}

#[inline]
fn kind(number: u64) -> Result<Kind> {
    match number {
        JITPROOF_KIND_FUNCTION => Ok(Kind::Function),
        JITPROOF_KIND_STUB => Ok(Kind::Stub),
        JITPROOF_KIND_INLINE_CACHE => Ok(Kind::InlineCache),
        JITPROOF_KIND_OUT_OF_LINE => Ok(Kind::OutOfLine),
        JITPROOF_KIND_INTERPRETER => Ok(Kind::Interpreter),
        _ => Err(invalid(format_args!("code.kind is {number}, which is no kind"))),
    }
}

fn unwind_rule(given: &jitproof_unwind_rule) -> Result<UnwindRule> {
    let &jitproof_unwind_rule { offset, flags, cfa_offset, saved_fp, return_address } = given;
    let known =
        JITPROOF_UNWIND_CFA_FROM_FP | JITPROOF_UNWIND_SAVED_FP | JITPROOF_UNWIND_RETURN_ADDRESS;
    if flags & !known != 0 {
        return Err(invalid(format_args!(
            "the unwind rule at offset {offset} has unknown flags: {flags:#x}"
        )));
    }
    let cfa = if flags & JITPROOF_UNWIND_CFA_FROM_FP == 0 { Cfa::Sp } else { Cfa::Fp };
    let mut rule = UnwindRule::new(offset, cfa(cfa_offset));
    if flags & JITPROOF_UNWIND_SAVED_FP != 0 {
        rule = rule.saved_fp(saved_fp);
    }
    if flags & JITPROOF_UNWIND_RETURN_ADDRESS != 0 {
        rule = rule.return_address(return_address);
    }
    Ok(rule)
}
