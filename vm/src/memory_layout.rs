//! The ways of mapping a code cache.

use crate::choice::named_choice;

/// How the code cache is mapped. Profilers treat each differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MemoryLayout {
    /// Private anonymous memory that is writable or executable, never both. On macOS on Arm it is
    /// mapped with `MAP_JIT`, and only the thread that writes sees it change.
    #[default]
    Private,
    /// Private anonymous memory that is always both.
    Rwx,
    /// Shared anonymous memory that is writable or executable, never both.
    Shared,
    /// A memory file, or on Windows a section, with an executable view and a writable one.
    Memfd,
}

impl MemoryLayout {
    /// Every layout.
    pub const ALL: &[Self] = &[Self::Private, Self::Rwx, Self::Shared, Self::Memfd];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Rwx => "rwx",
            Self::Shared => "shared",
            Self::Memfd => "memfd",
        }
    }
}

named_choice!(MemoryLayout, "memory layout");
