//! Which slots hold a value that is still needed: those are what an exit must store.

use fixedbitset::FixedBitSet;

use super::plan::Plan;
use crate::bytecode::Operand;

/// For each node, the slots that are live before it.
pub(super) fn live_slots(plan: &Plan<'_>) -> Vec<FixedBitSet> {
    let mut live = vec![FixedBitSet::with_capacity(plan.slot_count); plan.nodes.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, node) in plan.nodes.iter().enumerate().rev() {
            let mut slots = FixedBitSet::with_capacity(plan.slot_count);
            for next in node.target.into_iter().chain(node.falls_through().then_some(index + 1)) {
                slots.union_with(&live[next]);
            }
            if let Some(output) = node.output {
                slots.remove(output.0.into());
            }
            for input in &node.inputs {
                if let Operand::Register(register) = input {
                    slots.insert(register.0.into());
                }
            }
            changed |= slots != live[index];
            live[index] = slots;
        }
    }
    live
}
