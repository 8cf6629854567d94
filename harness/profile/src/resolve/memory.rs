//! What kind of memory a mapping is.

use std::ops::Range;

use crate::formats::recording::Mapping;

const HUGE_PAGE_BYTES: u64 = 2 << 20;

/// What a mapping is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backing<M> {
    /// Private anonymous memory.
    Private,
    /// Shared anonymous memory.
    Shared,
    /// A memfd, or another file that holds nothing but generated code.
    MemoryFile,
    Module(M),
}

impl<M> Backing<M> {
    /// `module` is called for a file that may have symbols.
    pub(crate) fn of(Mapping { path, file, .. }: &Mapping, module: impl FnOnce() -> M) -> Self {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|it| path.starts_with(it.as_bytes()));
        // The agent's images are shared, and can be put in `/dev/shm`.
        let is_library = !file.build_id.is_empty() || path.ends_with(b".so");
        if path.is_empty() || starts(&["//anon", "[anon:", "[heap]", "[stack", "/anon_hugepage"]) {
            Self::Private
        } else if starts(&["/dev/zero", "/SYSV", "[anon_shmem:"]) {
            Self::Shared
        } else if !is_library
            && (file.is_shared || starts(&["/memfd:", "/dev/shm/"]) && file.modified_ns == 0)
        {
            Self::MemoryFile
        } else {
            Self::Module(module())
        }
    }
}

/// The code of a process's program, which is the first file that it maps and is never unmapped.
#[derive(Clone, Default)]
pub(crate) struct ProgramText(Option<Mapping>);

impl ProgramText {
    /// Takes each mapping in turn. One that replaces the program's code with a copy in huge pages,
    /// as node and HHVM make, becomes a mapping of the program again.
    pub(crate) fn follow(&mut self, mapping: &mut Mapping) {
        let Range { start, end } = mapping.addresses;
        let shift = |it: &Mapping| it.file_offset.wrapping_sub(it.addresses.start);
        match (&mut self.0, Backing::of(mapping, || ())) {
            (None, Backing::Module(())) => self.0 = Some(mapping.clone()),
            (Some(text), Backing::Module(()))
                if text.path == mapping.path && shift(text) == shift(mapping) =>
            {
                text.addresses.end = text.addresses.end.max(end);
            }
            // A process that was running already shows the copy between two pieces of the file.
            (Some(text), Backing::Private)
                if [start, end].iter().all(|it| it.is_multiple_of(HUGE_PAGE_BYTES))
                    && (text.addresses.start..=text.addresses.end).contains(&start)
                    && (end <= text.addresses.end || mapping.time_ns == 0) =>
            {
                (mapping.path, mapping.file) = (text.path.clone(), text.file.clone());
                mapping.file_offset = start.wrapping_add(shift(text));
            }
            _ => {}
        }
    }
}
