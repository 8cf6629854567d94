mod unsupported;
pub(crate) use unsupported::*;
