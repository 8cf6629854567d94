//! What the processes of a recording announced: their files, and what those say together.

mod announced;
mod candidate;
mod find;
mod owner;
mod timing;
mod trust;

pub(crate) use self::announced::{Announced, Found, JitFile};
pub(crate) use self::candidate::Candidate;
pub(crate) use self::find::{Search, load};
pub(crate) use self::timing::Timing;
