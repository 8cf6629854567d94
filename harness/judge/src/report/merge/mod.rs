//! One report from those of several machines, or of several parts of one run.

mod combine;
mod files;
#[cfg(test)]
mod tests;
