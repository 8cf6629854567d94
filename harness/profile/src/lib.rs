//! A sampling profiler that names generated code correctly over time.
