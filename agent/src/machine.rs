//! What the formats need to know about a processor. It is a value, so any host tests both.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Machine {
    pub(crate) elf_number: u32,
    /// DWARF register numbers.
    pub(crate) stack_pointer: u8,
    pub(crate) frame_pointer: u8,
    pub(crate) return_address: u8,
    /// What a call pushes: the return address, or nothing if that goes in a register.
    pub(crate) call_pushes_bytes: u8,
}

impl Machine {
    pub(crate) const X86_64: Self = Self {
        elf_number: 62,
        stack_pointer: 7,
        frame_pointer: 6,
        return_address: 16,
        call_pushes_bytes: 8,
    };

    pub(crate) const AARCH64: Self = Self {
        elf_number: 183,
        stack_pointer: 31,
        frame_pointer: 29,
        return_address: 30,
        call_pushes_bytes: 0,
    };

    /// No back end opens on any other.
    pub(crate) const HOST: Self =
        if cfg!(target_arch = "x86_64") { Self::X86_64 } else { Self::AARCH64 };
}
