//! Measures whether profilers name JIT code correctly.
fn main() {}
