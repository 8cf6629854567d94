//! The report as one web page, with nothing to fetch.
//!
//! The Rust here only gathers plain text and numbers. The templates make all the markup, and escape
//! every value. The one script adds links, filters and arrow keys; the page can be read without it.

mod drawing;
mod page;
mod panel;
mod templates;
mod text;

pub(crate) use drawing::Drawings;
pub(crate) use templates::fill;
pub(super) use templates::render;
pub(crate) use text::Prose;
