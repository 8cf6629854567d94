//! Values as text.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use super::Thread;
use crate::value::{Unpacked, Value};

/// More elements than this are shown as `...`.
const MAX_ELEMENTS_SHOWN: usize = 1000;

impl Thread<'_> {
    /// Shows an object's own content but not that of objects in it, which may form a cycle.
    pub(super) fn show(&self, value: Value) -> String {
        let bytecode = self.engine.bytecode;
        let show_slot = |slot: &AtomicU64| self.show_briefly(Value(slot.load(Acquire)));
        match value.unpack() {
            Unpacked::String(id) => bytecode.string(id).to_owned(),
            Unpacked::Array { address } => {
                let elements = self.elements(address);
                let shown = elements.iter().take(MAX_ELEMENTS_SHOWN).map(show_slot);
                let more = (elements.len() > MAX_ELEMENTS_SHOWN).then(|| "...".to_owned());
                format!("[{}]", shown.chain(more).collect::<Vec<_>>().join(", "))
            }
            Unpacked::Record { address } => {
                let (shape, values) = self.fields(address);
                let fields = bytecode.shape(shape).iter().zip(values);
                let shown = fields
                    .map(|(&name, slot)| format!("{}: {}", bytecode.string(name), show_slot(slot)));
                format!("{{{}}}", shown.collect::<Vec<_>>().join(", "))
            }
            _ => self.show_briefly(value),
        }
    }

    fn show_briefly(&self, value: Value) -> String {
        let bytecode = self.engine.bytecode;
        match value.unpack() {
            Unpacked::Integer(value) => value.to_string(),
            Unpacked::Boolean(value) => value.to_string(),
            Unpacked::Nil => "nil".to_owned(),
            Unpacked::String(id) => format!("{:?}", bytecode.string(id)),
            Unpacked::Function(id) => format!("fn {}", bytecode.function(id).name),
            Unpacked::Array { .. } => "[...]".to_owned(),
            Unpacked::Record { .. } => "{...}".to_owned(),
        }
    }
}
