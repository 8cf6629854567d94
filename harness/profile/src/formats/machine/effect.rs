//! What an instruction does to the registers that hold a stack together.

use iced_x86::{Decoder, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use self::Effect::{Forget, Load, Set, Store};
use self::Pointer::{Frame, Link, Stack};
use crate::formats::unwind::InstructionSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pointer {
    Stack,
    Frame,
    /// Where a return goes. On x86-64 the return itself loads it.
    Link,
}

/// The second pointer and the offset give a value for `Set`, and otherwise an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Set(Pointer, Pointer, i64),
    Load(Pointer, Pointer, i64),
    /// `None` stores some other value.
    Store(Option<Pointer>, Pointer, i64),
    Forget(Pointer),
}

pub(crate) struct Effects {
    instruction_set: InstructionSet,
    factory: InstructionInfoFactory,
}

impl Effects {
    pub(crate) fn new(instruction_set: InstructionSet) -> Self {
        Self { instruction_set, factory: InstructionInfoFactory::new() }
    }

    /// In their order, for one whole instruction. A call counts as having returned. The last effect
    /// of a return frees its arguments.
    pub(crate) fn of(&mut self, bytes: &[u8]) -> Vec<Effect> {
        match (self.instruction_set, bytes.first_chunk()) {
            (InstructionSet::AArch64, Some(word)) => aarch64(u32::from_le_bytes(*word)),
            _ => self.x86_64(bytes),
        }
    }

    fn x86_64(&mut self, bytes: &[u8]) -> Vec<Effect> {
        let pointer = |register| match register {
            Register::RSP => Some(Stack),
            Register::RBP => Some(Frame),
            _ => None,
        };
        let it = Decoder::new(64, bytes, 0).decode();
        let (to, from) = (pointer(it.op0_register()), pointer(it.op1_register()));
        let base = pointer(it.memory_base()).filter(|_| it.memory_index() == Register::None);
        let (offset, change) =
            (it.memory_displacement64().cast_signed(), it.stack_pointer_increment().into());
        let constant = it.try_immediate(1).ok().map(u64::cast_signed);
        match (it.mnemonic(), to, from, base, constant) {
            (Mnemonic::Ret, ..) => {
                vec![Load(Link, Stack, 0), Set(Stack, Stack, 8), Set(Stack, Stack, change - 8)]
            }
            // A call of the next instruction only finds its own address.
            (Mnemonic::Call, ..)
                if it.op0_kind() == OpKind::NearBranch64 && it.near_branch64() == it.next_ip() =>
            {
                vec![Set(Stack, Stack, -8), Store(None, Stack, 0)]
            }
            (Mnemonic::Call, ..) => Vec::new(),
            (Mnemonic::Leave, ..) => {
                vec![Set(Stack, Frame, 0), Load(Frame, Stack, 0), Set(Stack, Stack, 8)]
            }
            (Mnemonic::Push | Mnemonic::Pushfq, ..) => {
                vec![Store(to, Stack, change), Set(Stack, Stack, change)]
            }
            (Mnemonic::Pop, Some(Frame), ..) => vec![Load(Frame, Stack, 0), Set(Stack, Stack, 8)],
            (Mnemonic::Pop | Mnemonic::Popfq, None, ..) => vec![Set(Stack, Stack, change)],
            (Mnemonic::Mov, Some(to), Some(from), ..) => vec![Set(to, from, 0)],
            (Mnemonic::Mov, Some(Frame), _, Some(base), _) => vec![Load(Frame, base, offset)],
            (Mnemonic::Mov, _, Some(from), Some(base), _) => vec![Store(Some(from), base, offset)],
            (Mnemonic::Lea, Some(to), _, Some(base), _) => vec![Set(to, base, offset)],
            (Mnemonic::Add, Some(to), .., Some(constant)) => vec![Set(to, to, constant)],
            (Mnemonic::Sub, Some(to), .., Some(constant)) => {
                vec![Set(to, to, constant.wrapping_neg())]
            }
            _ => {
                let writes = |access| {
                    !matches!(
                        access,
                        OpAccess::None
                            | OpAccess::Read
                            | OpAccess::CondRead
                            | OpAccess::NoMemAccess
                    )
                };
                let info = self.factory.info(&it);
                let stores = info.used_memory().iter().any(|used| writes(used.access()));
                let written = info.used_registers().iter().filter(|used| writes(used.access()));
                let forgotten = written.filter_map(|used| pointer(used.register().full_register()));
                let store = base.filter(|_| stores).map(|base| Store(None, base, offset));
                store.into_iter().chain(forgotten.map(Forget)).collect()
            }
        }
    }
}

fn aarch64(word: u32) -> Vec<Effect> {
    let is = |mask: u32, value: u32| word & mask == value;
    let bits = |shift: u32, count: u32| word >> shift & ((1 << count) - 1);
    let signed = |shift: u32, count: u32| {
        i64::from((word << (32 - shift - count)).cast_signed() >> (32 - count))
    };
    // As an operand, 31 is zero.
    let operand =
        |shift| [(29, Frame), (30, Link)].iter().find(|it| it.0 == bits(shift, 5)).map(|it| it.1);
    let address = |shift| operand(shift).or((bits(shift, 5) == 31).then_some(Stack));
    let (is_vector, is_load) = (bits(26, 1) == 1, bits(22, 1) == 1);
    // `mode` is 1 to move the base afterwards, and 3 to move it too but use the new address.
    let transfer = |shifts: &[u32], size_bytes: i64, offset: i64, mode: u32| {
        let each = shifts.iter().zip(0..).filter_map(|(&shift, index)| {
            let at = index * size_bytes + if mode == 1 { 0 } else { offset };
            let register = operand(shift).filter(|_| !is_vector);
            match (is_load, address(5)) {
                (true, Some(base)) if size_bytes == 8 => Some(Load(register?, base, at)),
                (true, _) => register.map(Forget),
                (false, base) => Some(Store(register.filter(|_| size_bytes == 8), base?, at)),
            }
        });
        let mut effects = Vec::from_iter(each);
        // `ldp x29, x30, [x29]` reads both before it changes its base.
        effects.sort_by_key(|it| matches!(it, Load(to, base, _) if to == base));
        effects.extend(address(5).filter(|_| mode & 1 == 1).map(|base| Set(base, base, offset)));
        effects
    };
    match word {
        // ret, retaa and retab
        0xd65f_03c0 | 0xd65f_0bff | 0xd65f_0fff => vec![Set(Stack, Stack, 0)],
        // Any other ret, bl and blr
        _ if is(0xffff_0000, 0xd65f_0000)
            || is(0xfc00_0000, 0x9400_0000)
            || is(0xfeff_0000, 0xd63f_0000) =>
        {
            vec![Forget(Link)]
        }
        // add and sub of a constant
        _ if is(0xbf80_0000, 0x9100_0000) => {
            let size = i64::from(bits(10, 12) << (12 * bits(22, 1)));
            let offset = if bits(30, 1) == 1 { -size } else { size };
            Vec::from_iter(
                address(0).map(|to| address(5).map_or(Forget(to), |from| Set(to, from, offset))),
            )
        }
        // ldp and stp
        _ if is(0x3a00_0000, 0x2800_0000) => {
            let size_bytes = 4 << if is_vector { bits(30, 2) } else { bits(31, 1) };
            transfer(&[0, 10], size_bytes, signed(15, 7) * size_bytes, bits(23, 2))
        }
        // ldr and str, with a signed offset and with a scaled one
        _ if is(0x3b20_0000, 0x3800_0000) => {
            transfer(&[0], 1 << bits(30, 2), signed(12, 9), bits(10, 2))
        }
        _ if is(0x3b80_0000, 0x3900_0000) => {
            transfer(&[0], 1 << bits(30, 2), i64::from(bits(10, 12) << bits(30, 2)), 0)
        }
        // add and sub of an extended register, and `and` with a constant, can write to sp
        _ if is(0x3fe0_0000, 0x0b20_0000) || is(0x7f80_0000, 0x1200_0000) => {
            Vec::from_iter(address(0).map(Forget))
        }
        // Branches, hints and vector operations
        _ if is(0x1c00_0000, 0x1400_0000) || is(0x0c00_0000, 0x0c00_0000) => Vec::new(),
        _ => Vec::from_iter(operand(0).map(Forget)),
    }
}
