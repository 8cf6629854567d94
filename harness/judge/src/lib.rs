//! Runs profilers on the reference VM and judges every sample.
