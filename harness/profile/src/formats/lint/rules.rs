//! Every rule. The tables of `docs/reference/lint.md` are made from this list.

/// How much a finding matters. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A real consumer loses or misnames code.
    Error,
    /// Lines, stacks or disassembly suffer; or names can, but the writer may not be at fault.
    Warning,
    /// An oddity that works.
    Note,
}

impl Severity {
    /// `error`, `warning` or `note`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// Something that a file should not do.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// It never changes.
    pub name: &'static str,
    /// How much breaking it matters.
    pub severity: Severity,
    /// The consumers that suffer. For a journal, see [`Finding::hurts`](super::Finding::hurts).
    pub hurts: &'static [&'static str],
    /// What the file's writer should do.
    pub fix: &'static str,
}

/// A rule's comment says when it is broken, and its last text is the fix.
macro_rules! rules {
    ($($group:literal {$(
        $(#[doc = $when:literal])+
        $id:ident $name:literal $severity:ident [$($consumer:ident)*] $fix:literal;
    )*})*) => {
        $($(pub(crate) const $id: Rule = Rule {
            name: $name,
            severity: Severity::$severity,
            hurts: &[$(stringify!($consumer)),*],
            fix: $fix,
        };)*)*

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$($($id),*),*];
        }

        #[cfg(test)]
        pub(crate) const GROUPS: &[(&str, &[(Rule, &str)])] =
            &[$(($group, &[$(($id, concat!($($when),+))),*])),*];
    };
}

rules! {
    "Any file" {
        /// Unpacking stopped early, or a checksum is wrong
        BAD_COMPRESSION "bad-compression" Error [perf samply]
            "Copy or compress the file again";
        /// The writer says that it could not write some events: by a journal's `lost` record, or by
        /// code named `[lost N events]` at address 0. The message gives the sum
        LOST_EVENTS "lost-events" Error [perf samply]
            "Make room on the disk, or raise the limit on file size";
        /// A name in a dump or map is not UTF-8. samply shows no name, or ignores the whole map
        NAME_ENCODING "name-encoding" Warning [samply]
            "Write names in UTF-8, and escape other bytes";
        /// A name in a dump or map has a control character
        NAME_CONTROL "name-control" Warning [perf]
            "Escape control characters in names";
        /// A load or entry has size 0. In a map it can hide the entry around it
        EMPTY_CODE "empty-code" Warning [perf samply]
            "Announce only code that has bytes";
        /// The file announces nothing
        NO_CODE "no-code" Warning [perf samply]
            "Check that the runtime compiled something, and flushed the file";
        /// Only zeros follow the last record or line. That is harmless once the file is finished,
        /// but a reader that follows the writer stops there
        ZERO_TAIL "zero-tail" Note []
            "Append to the file, and reserve no space ahead";
    }

    "Jitdumps and journals" {
        /// The file has no bytes. `perf inject` fails
        EMPTY_FILE "empty-file" Error [perf samply]
            "Write the header as soon as the file is created";
        /// The file ends inside its header or a record, or damage gave a record a size past the end
        TRUNCATED "truncated" Error [perf samply]
            "If the writer is still running, lint again later. Otherwise write each record in one \
             call, and flush before a fork or exit";
        /// A record is smaller than its own prefix, so no later one can be found
        RECORD_SIZE "record-size" Error [perf samply]
            "Count the prefix in the size, and let one writer append at a time";
        /// A field runs past its record or has an impossible value
        BAD_RECORD "bad-record" Error [perf samply]
            "Make the sizes in the record agree with its contents";
        /// Two pieces of code have one index or id. perf gives both the later name
        REPEATED_INDEX "repeated-index" Error [perf]
            "Give each load a new index";
        /// A move, update or free names code that is not loaded
        UNKNOWN_CODE "unknown-code" Error [perf]
            "Use the index of a load that precedes it";
        /// A move gives another size or old address than its code has
        MOVE_MISMATCH "move-mismatch" Error [perf samply]
            "Give the true old address and size, or announce the move as a new load";
        /// An event is earlier than the one before it. samply holds it back until the later time
        FALLING_TIME "falling-time" Warning [samply]
            "Read the clock under the lock that orders the writes";
        /// The type of a record is not known, and it is skipped
        UNKNOWN_RECORD "unknown-record" Note []
            "None is needed if the record is meant";
    }

    "Jitdumps" {
        /// The name is not `jit-PID.dump`. samply takes any `jit-*.dump`
        FILE_NAME "file-name" Error [perf]
            "Name the file jit-PID.dump, with the pid of the process that maps it";
        /// No load has the pid that is in the name
        WRONG_PID "wrong-pid" Error [perf]
            "Use the pid of the process in both the name and the records";
        /// The version is above 1. `perf inject` fails
        HEADER_VERSION "header-version" Error [perf]
            "Write version 1, whatever the title of the specification says";
        /// A flag other than bit 0 is set. `perf inject` fails
        HEADER_FLAGS "header-flags" Error [perf]
            "Set no flag but bit 0";
        /// The records do not start where the header says. They are read from byte 40
        HEADER_SIZE "header-size" Error [samply]
            "Write a header of 40 bytes, and give its size as 40";
        /// A load or move follows a CLOSE
        AFTER_CLOSE "after-close" Error [perf samply]
            "Write CLOSE last, or not at all";
        /// A load or move follows a record of 16 bytes, where perf stops
        AFTER_EMPTY_RECORD "after-empty-record" Error [perf]
            "Give every record but CLOSE a payload";
        /// The time of a load or move is 0, which only samply copes with, or is 10^18 or more
        WRONG_CLOCK "wrong-clock" Error [perf samply]
            "Stamp records with CLOCK_MONOTONIC, in nanoseconds";
        /// A load has no name
        EMPTY_NAME "empty-name" Error [perf samply]
            "Give all code a name";
        /// A load of size 0 lies in other code, which samply then forgets
        EMPTY_LOAD_IN_CODE "empty-load-in-code" Error [samply]
            "Announce only code that has bytes";
        /// perf maps unwind data over earlier code, which loses its samples
        UNWIND_OVERLAP "unwind-overlap" Error [perf]
            "Leave mapped_size bytes free after the code, whose size is first rounded up to 8";
        /// Some records have another pid than the name. perf gives them to that process, and samply
        /// to the one that mapped the file
        SHARED_DUMP "shared-dump" Warning [perf samply]
            "Start a new dump after a fork";
        /// The header is over 40 bytes. The format allows that, and perf 6.1.197 reads it. perf
        /// 6.1.187 does not skip the rest, and names nothing
        LONG_HEADER "long-header" Warning [perf]
            "Write a header of 40 bytes";
        /// Flag bit 0 says that times are CPU ticks. samply takes them for nanoseconds
        TICK_TIMES "tick-times" Warning [samply]
            "Stamp records with CLOCK_MONOTONIC, and clear the flag";
        /// A load has spare bytes, so one of the two disassembles the wrong ones. Names stay right
        PADDED_LOAD "padded-load" Warning [perf samply]
            "End the record with the code, straight after the name";
        /// A load's bytes are all zero, so there is nothing to disassemble. Names stay right
        BLANK_CODE "blank-code" Warning [perf samply]
            "Write the load once the code is in place, with its bytes";
        /// As `unwind-overlap`, but the dump loads code over other code, so the neighbour may have
        /// been freed
        UNWIND_OVER_OLD_CODE "unwind-over-old-code" Warning [perf]
            "Leave mapped_size bytes free after the code, unless what was there is freed";
        /// Later code lies where perf maps unwind data, so stacks break
        UNWIND_COVERED "unwind-covered" Warning [perf]
            "Leave mapped_size bytes free after the code, whose size is first rounded up to 8";
        /// A line table is out of order, or runs past its record
        LINES_DAMAGED "lines-damaged" Warning [perf samply]
            "Sort the entries by address, count them right, and put no NUL inside a file name";
        /// A line table is for other code than the next load
        LINES_WRONG_LOAD "lines-wrong-load" Warning [perf samply]
            "Write the lines just before their load, under one lock";
        /// No load follows a line table before the next table or the end
        LINES_UNUSED "lines-unused" Warning [perf samply]
            "Write the lines just before their load, under one lock";
        /// Line addresses are 0x40 too high, as perf before 5.8 needed
        LINES_SHIFTED "lines-shifted" Warning [perf samply]
            "Add nothing to the addresses";
        /// A line table ends outside its code
        LINES_OUTSIDE "lines-outside" Warning [perf samply]
            "Give absolute addresses inside the code";
        /// No entry stands at the end of the code, so the last line covers nothing
        LINES_NO_END "lines-no-end" Warning [perf]
            "Add an entry at the address just past the code";
        /// 0xff stands for the file name before. perf 6.1 and samply show that byte
        LINES_SAME_FILE "lines-same-file" Warning [perf samply]
            "Write the file name in each entry";
        /// A line table starts before its code
        LINES_EARLY "lines-early" Note []
            "Start the table at the first byte of the code";
        /// An index is used again, with the same name and size
        REPEATED_LOAD "repeated-load" Note []
            "Give each load a new index";
    }

    "Perf maps" {
        /// A line is not an entry, as when a name has a newline in it
        SPLIT_LINE "split-line" Error [perf samply]
            "Write START SIZE NAME, the numbers in hex, in one call, and escape newlines in names";
        /// A name is under 3 bytes, and perf skips it
        SHORT_NAME "short-name" Error [perf]
            "Pad names to 3 bytes";
        /// Lines end in CR alone, so the map is one line
        CR_ALONE "cr-alone" Error [perf samply]
            "End lines with LF";
        /// An entry overlaps an earlier one. Only one of them gets the samples
        MAP_OVERLAP "map-overlap" Warning [perf samply]
            "Write a jitdump, which has times, or use no address twice";
        /// The name is not `perf-PID.map`
        MAP_FILE_NAME "map-file-name" Warning [perf samply]
            "Put the file at /tmp/perf-PID.map";
        /// A number has a tab after it, or a spare blank or `0X` before it. samply skips the line
        MAP_SPACING "map-spacing" Warning [samply]
            "Put one space after each number, and nothing but 0x before it";
        /// A byte-order mark hides the first line
        BYTE_ORDER_MARK "byte-order-mark" Warning [perf samply]
            "Write no byte-order mark";
        /// The map is in UTF-16, of which no line is read
        UTF_16 "utf-16" Error [perf samply]
            "Write UTF-8";
        /// A line ends in CR LF, and perf keeps the CR in the name
        CRLF "crlf" Warning [perf]
            "End lines with LF alone";
        /// The last line is unfinished. perf cuts off its last byte
        NO_LAST_NEWLINE "no-last-newline" Warning [perf]
            "If the writer is still running, lint again later. Otherwise end every line with LF";
    }

    "With a recording" {
        /// A sample is outside any program or library, in code that the file does not cover at that
        /// time
        HOLE "hole" Error [perf samply]
            "Announce all generated code: stubs, trampolines and inline caches too, at their full size";
        /// As `hole`, but a load covers the address within a second
        SAMPLE_BEFORE_LOAD "sample-before-load" Error [perf samply]
            "Read the clock for a load before the code can run";
        /// The process never mapped its dump, which is how a profiler finds it
        NO_MARKER "no-marker" Error [perf samply]
            "Map the first page of the dump with PROT_READ and PROT_EXEC, and keep it mapped";
        /// The recording is not on the file's clock
        RECORDING_CLOCK "recording-clock" Error [perf samply]
            "Stamp records with CLOCK_MONOTONIC, and record with `perf record -k mono`";
        /// A map's code runs from a memfd or a file, for which no map is read
        MAP_HIDDEN "map-hidden" Error [perf samply]
            "Run the code from private anonymous memory, or write a jitdump, which perf then uses";
        /// The code runs from [memory in which samply looks for no generated
        /// code](../results.md#samply)
        NAMES_HIDDEN "names-hidden" Error [samply]
            "Run the code from private anonymous memory";
        /// The file is of no process in the recording, and covers no sample
        NOT_RECORDED "not-recorded" Warning []
            "Give the recording of the run that wrote the file";
    }
}
