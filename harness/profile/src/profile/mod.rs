//! One resolved profile, and the views over it.

mod announcements;
mod build;
mod by_source;
mod children;
mod frames;
mod lacks;
pub(crate) mod lint;
mod names;
mod open;
mod options;
mod roots;
mod tables;
mod unnamed;
pub mod view;

pub use self::announcements::{Announcement, Announcements, SavedFile};
pub use self::open::{Profile, StackFrame};
pub use self::options::{Detail, Inlined, ProfileOptions};
