//! Bounds-checked reading of fields. Each read names its field, for the error message.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

/// What is wrong with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("too few bytes are left for the {0}")]
    CutShort(&'static str),
    #[error("bad value for the {0}")]
    Invalid(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    order: ByteOrder,
}

macro_rules! integer_readers {
    ($($int:ident)*) => {$(
        pub(crate) fn $int(&mut self, field: &'static str) -> Result<$int, Malformed> {
            let (bytes, rest) = self.rest.split_first_chunk().ok_or(Malformed::CutShort(field))?;
            self.rest = rest;
            Ok(match self.order {
                ByteOrder::Little => $int::from_le_bytes(*bytes),
                ByteOrder::Big => $int::from_be_bytes(*bytes),
            })
        }
    )*};
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { rest: bytes, order }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(crate) fn order(&self) -> ByteOrder {
        self.order
    }

    integer_readers!(u8 u16 u32 i32 u64);

    pub(crate) fn bytes(&mut self, len: u64, field: &'static str) -> Result<&'a [u8], Malformed> {
        let split = usize::try_from(len).ok().and_then(|len| self.rest.split_at_checked(len));
        let (bytes, rest) = split.ok_or(Malformed::CutShort(field))?;
        self.rest = rest;
        Ok(bytes)
    }

    pub(crate) fn words(&mut self, count: u64, field: &'static str) -> Result<Vec<u64>, Malformed> {
        let mut words = Vec::new();
        self.words_into(count, field, &mut words).map(|()| words)
    }

    /// Replaces what `words` holds.
    pub(crate) fn words_into(
        &mut self,
        count: u64,
        field: &'static str,
        words: &mut Vec<u64>,
    ) -> Result<(), Malformed> {
        let bytes = self.bytes(count.saturating_mul(8), field)?;
        words.resize(bytes.len() / 8, 0);
        bytemuck::cast_slice_mut(words).copy_from_slice(bytes);
        if matches!(self.order, ByteOrder::Big) != cfg!(target_endian = "big") {
            words.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        Ok(())
    }

    /// The next `len` bytes, as a cursor of their own.
    pub(crate) fn split(&mut self, len: u64, field: &'static str) -> Result<Self, Malformed> {
        Ok(Self::new(self.bytes(len, field)?, self.order))
    }

    /// Reads past a NUL, and returns what came before it.
    pub(crate) fn until_nul(&mut self, field: &'static str) -> Result<&'a [u8], Malformed> {
        let len = memchr::memchr(0, self.rest).ok_or(Malformed::CutShort(field))?;
        let text = &self.rest[..len];
        self.rest = &self.rest[len + 1..];
        Ok(text)
    }

    /// Reads `count` items. The list grows as they are read, so a false count reserves nothing.
    pub(crate) fn list<T>(
        &mut self,
        count: u64,
        mut item: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        (0..count).map(|_| item(self)).collect()
    }
}
