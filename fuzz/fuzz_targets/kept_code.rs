#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| jitproof_fuzz::kept_code(file));
