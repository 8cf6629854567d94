//! What the lines of a back end with a single line table point at.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ListingKind};

/// The text that profilers show beside the machine code. See
/// [`Builder::line_target`](crate::Builder::line_target).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LineTarget {
    /// The program's source.
    #[default]
    Source,
    /// The [`ListingKind::Bytecode`] listing.
    Bytecode,
    /// The [`ListingKind::Ir`] listing.
    Ir,
}

impl LineTarget {
    /// Every target.
    pub const ALL: &'static [Self] = &[Self::Source, Self::Bytecode, Self::Ir];

    /// The name that `JITPROOF_LINES` and [`FromStr`] take.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Bytecode => "bytecode",
            Self::Ir => "ir",
        }
    }

    pub(crate) const fn listing_kind(self) -> Option<ListingKind> {
        match self {
            Self::Source => None,
            Self::Bytecode => Some(ListingKind::Bytecode),
            Self::Ir => Some(ListingKind::Ir),
        }
    }
}

impl fmt::Display for LineTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for LineTarget {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|target| target.name() == name);
        found.copied().ok_or_else(|| Error::UnknownLineTarget { name: name.to_owned() })
    }
}
