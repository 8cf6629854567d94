//! Announces generated code to profilers.
