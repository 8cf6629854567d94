//! What Intel's manual says that VTune makes of the events.

use std::collections::{BTreeMap, HashMap};
use std::iter;

use super::log::{Event, INLINE_LOAD, LOAD, LOAD_V2, LOAD_V3, Payload};

/// One process's methods at one moment. Its events must be valid.
#[derive(Default)]
pub(super) struct Methods<'a> {
    /// A method's name and file are those of its first load.
    first_loads: HashMap<u32, &'a Payload>,
    /// The valid regions of methods that are not inlined, by address.
    regions: BTreeMap<u64, &'a Payload>,
    region_addresses: HashMap<u32, Vec<u64>>,
    inlined_in: HashMap<u32, Vec<&'a Payload>>,
}

/// One method's account of an address.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Frame<'a> {
    pub(super) name: &'a [u8],
    pub(super) file: &'a [u8],
    pub(super) line: Option<u32>,
}

impl<'a> Methods<'a> {
    /// An update brings new bytes, which no level asks about. The manual does not say what an
    /// unload does, so it does nothing.
    pub(super) fn apply(&mut self, event: &'a Event) {
        let Some(method) = &event.payload else { return };
        match event.kind {
            LOAD | LOAD_V2 | LOAD_V3 => {
                self.overwrite(method);
                self.regions.insert(method.address, method);
                self.region_addresses.entry(method.id).or_default().push(method.address);
            }
            INLINE_LOAD => self.inlined_in.entry(method.parent_id).or_default().push(method),
            _ => return,
        }
        self.first_loads.entry(method.id).or_insert(method);
    }

    /// A method that is overwritten anywhere is invalid everywhere, with all that is inlined in it.
    fn overwrite(&mut self, newcomer: &Payload) {
        while let Some((_, old)) = self.regions.range(..newcomer.addresses().end).next_back()
            && old.addresses().end > newcomer.address
        {
            let id = old.id;
            for address in self.region_addresses.remove(&id).unwrap_or_default() {
                self.regions.remove(&address);
            }
            self.inlined_in.remove(&id);
        }
    }

    /// The method at `address` and those inlined there, outermost first.
    pub(super) fn frames_at(&self, address: u64) -> Vec<Frame<'a>> {
        let covers = |method: &&Payload| method.addresses().contains(&address);
        let top = self.regions.range(..=address).next_back().map(|(_, &method)| method);
        let callee =
            |caller: &&Payload| self.inlined_in.get(&caller.id)?.iter().copied().find(covers);
        let frame = |region: &Payload| {
            let Payload { name, file, .. } = self.first_loads[&region.id];
            let offset = address - region.address;
            let line = region.lines.iter().find(|&&(end, _)| offset < u64::from(end));
            Frame {
                name: name.as_deref().unwrap_or_default(),
                file: file.as_deref().unwrap_or_default(),
                line: line.map(|&(_, line)| line).filter(|&line| line != 0),
            }
        };
        iter::successors(top.filter(covers), callee).map(frame).collect()
    }
}
