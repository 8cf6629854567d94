//! A toy value in one machine word, the same in the interpreter and in generated code.
//!
//! | Low bits | Value | The rest |
//! |---|---|---|
//! | `0` | integer | its 63 bits |
//! | `001` | array | the address of its length (a value) and elements |
//! | `011` | record | the address of its shape (a plain number) and fields |
//! | `101` | function | its arity from bit 8, its number from bit 32 |
//! | `111` | boolean, `nil`, string | told apart by the low byte; a string's number from bit 32 |

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StringId(pub u32);

/// Equal words are equal values: strings are interned, and objects compare by identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Value(pub u64);

/// A [`Value`] taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unpacked {
    Integer(i64),
    Boolean(bool),
    Nil,
    String(StringId),
    Function(FunctionId),
    Array { address: u64 },
    Record { address: u64 },
}

impl Value {
    pub(crate) const MAX_INTEGER: i64 = i64::MAX >> 1;
    pub(crate) const MIN_INTEGER: i64 = i64::MIN >> 1;

    pub(crate) const TAG_MASK: u8 = 0b111;
    pub(crate) const ARRAY_TAG: u8 = 0b001;
    pub(crate) const RECORD_TAG: u8 = 0b011;
    const FUNCTION_TAG: u8 = 0b101;
    const STRING_BYTE: u8 = 0x27;

    pub(crate) const FALSE: Self = Self(0x07);
    /// [`Self::FALSE`] plus 8, which one instruction can compute from a flag.
    pub(crate) const TRUE: Self = Self(0x0f);
    pub(crate) const NIL: Self = Self(0x17);
    /// No toy value: what generated code returns when the program has been stopped. An
    /// [`ExitId`](crate::code::ExitId) has the same low byte, and no toy value has.
    pub(crate) const STOPPED: Self = Self(0x1f);

    /// `None` if it does not fit.
    pub(crate) fn integer(value: i64) -> Option<Self> {
        value.checked_mul(2).map(|word| Self(word as u64))
    }

    /// For sizes and counts, which are far too small to overflow.
    pub(crate) fn count(value: usize) -> Self {
        Self((value as u64) << 1)
    }

    pub(crate) fn boolean(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    pub(crate) fn string(id: StringId) -> Self {
        Self(u64::from(id.0) << 32 | u64::from(Self::STRING_BYTE))
    }

    pub(crate) fn function(id: FunctionId, arity: usize) -> Self {
        Self(u64::from(id.0) << 32 | u64::from(Self::function_low_bits(arity)))
    }

    /// The low 32 bits of every function of this arity: one comparison checks type and arity.
    pub(crate) fn function_low_bits(arity: usize) -> u32 {
        (arity as u32) << 8 | u32::from(Self::FUNCTION_TAG)
    }

    pub(crate) fn object(address: u64, tag: u8) -> Self {
        Self(address | u64::from(tag))
    }

    pub(crate) fn as_integer(self) -> Option<i64> {
        (self.0 & 1 == 0).then_some(self.0 as i64 >> 1)
    }

    pub(crate) fn unpack(self) -> Unpacked {
        if let Some(value) = self.as_integer() {
            return Unpacked::Integer(value);
        }
        let address = self.0 & !u64::from(Self::TAG_MASK);
        let number = (self.0 >> 32) as u32;
        match self.0 as u8 & Self::TAG_MASK {
            Self::ARRAY_TAG => Unpacked::Array { address },
            Self::RECORD_TAG => Unpacked::Record { address },
            Self::FUNCTION_TAG => Unpacked::Function(FunctionId(number)),
            _ if self == Self::TRUE || self == Self::FALSE => Unpacked::Boolean(self == Self::TRUE),
            _ if self.0 as u8 == Self::STRING_BYTE => Unpacked::String(StringId(number)),
            _ => Unpacked::Nil,
        }
    }

    /// The type, as error messages put it.
    pub(crate) fn type_name(self) -> &'static str {
        match self.unpack() {
            Unpacked::Integer(_) => "an integer",
            Unpacked::Boolean(_) => "a boolean",
            Unpacked::Nil => "nil",
            Unpacked::String(_) => "a string",
            Unpacked::Function(_) => "a function",
            Unpacked::Array { .. } => "an array",
            Unpacked::Record { .. } => "a record",
        }
    }
}
