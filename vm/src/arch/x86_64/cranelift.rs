//! What Cranelift does not say about its own x86-64 code.

use crate::code::{FrameRule, FrameShape};

/// `push rbp; mov rbp, rsp`
const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
/// `pop rbp; ret`
const EPILOGUE: [u8; 2] = [0x5d, 0xc3];
const CHANGED: &str = "Cranelift generates other instructions than this version of the VM knows";

pub(super) fn frame_rules(bytes: &[u8], epilogue_ends: &[u32]) -> Vec<FrameRule> {
    assert!(bytes.starts_with(&PROLOGUE), "{CHANGED}");
    let pushed = FrameShape::Frameless { size_bytes: 16 };
    let mut rules = vec![(0, FrameShape::CALLED), (1, pushed), (4, FrameShape::Linked)];
    for &end in epilogue_ends {
        assert!(bytes[..end as usize].ends_with(&EPILOGUE), "{CHANGED}");
        rules.extend([(end - 1, FrameShape::CALLED), (end, FrameShape::Linked)]);
    }
    let inside = rules.into_iter().filter(|&(offset, _)| (offset as usize) < bytes.len());
    inside.map(|(offset, frame)| FrameRule { offset, frame }).collect()
}

pub(super) fn witness_write_bytes(bytes: &[u8]) -> u32 {
    // `mov r15, REGISTER`
    assert!(
        matches!(bytes, [0x49 | 0x4d, 0x89, operands, ..] if operands & 0xc7 == 0xc7),
        "{CHANGED}"
    );
    3
}
