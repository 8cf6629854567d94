//! Turns VTune's methods into the agent's code. There, inlined methods are events of their own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use jitproof_agent::{Agent, Code, CodeId, CodeRange, Inline, Line};

/// Nothing says which inlined method is the last, so each has its region announced again. Beyond
/// so many, that waits until there are a quarter more, or for another event.
const MAX_PROMPT_INLINES: usize = 64;

pub(crate) struct Method {
    pub(crate) id: u32,
    pub(crate) name: Vec<u8>,
    pub(crate) source_file: Vec<u8>,
    pub(crate) addresses: Range<u64>,
    /// Each line follows the offset at which it **ends**.
    pub(crate) lines: Vec<[u32; 2]>,
}

impl Method {
    fn line_at(&self, address: u64) -> u32 {
        let offset = address - self.addresses.start;
        self.lines
            .get(self.lines.partition_point(|it| u64::from(it[0]) <= offset))
            .map_or(0, |it| it[1])
    }
}

/// One load. Those that share an id are parts of one method.
struct Region {
    method: Method,
    code_id: Option<CodeId>,
    announced_inlines: usize,
    waiting_inlines: usize,
}

pub(crate) struct Methods {
    agent: Agent,
    /// By start address.
    regions: BTreeMap<u64, Region>,
    starts_by_id: HashMap<u32, Vec<u64>>,
    /// By the parent's id. They may come before it.
    inlined: HashMap<u32, Vec<Method>>,
    /// The start of a region that has inlined methods waiting.
    behind: Option<u64>,
}

impl Methods {
    pub(crate) fn new(agent: Agent) -> Self {
        let (regions, starts_by_id, inlined, behind) = Default::default();
        Self { agent, regions, starts_by_id, inlined, behind }
    }

    pub(crate) fn load(&mut self, mut method: Method) {
        self.catch_up();
        let Range { start, end } = method.addresses;
        let below_end = self.regions.range(..end).rev();
        let covered = below_end
            .take_while(|(_, it)| it.method.addresses.end > start)
            .map(|(&start, _)| start);
        Vec::from_iter(covered).into_iter().for_each(|start| self.free(start));
        let starts = self.starts_by_id.entry(method.id).or_default();
        if let Some(first) = starts.first().map(|it| &self.regions[it].method) {
            (method.name, method.source_file) = (first.name.clone(), first.source_file.clone());
        }
        starts.push(start);
        method.lines.sort_by_key(|it| it[0]);
        self.regions.insert(
            start,
            Region { method, code_id: None, announced_inlines: 0, waiting_inlines: 0 },
        );
        self.announce(start);
    }

    pub(crate) fn inline(&mut self, parent_id: u32, mut method: Method) {
        method.lines.sort_by_key(|it| it[0]);
        let start = self.region_at(method.addresses.start);
        self.inlined.entry(parent_id).or_default().push(method);
        if start != self.behind {
            self.catch_up();
        }
        let Some(region) = start.and_then(|it| self.regions.get_mut(&it)) else { return };
        region.waiting_inlines += 1;
        self.behind = start;
        if region.announced_inlines < MAX_PROMPT_INLINES
            || 4 * region.waiting_inlines >= region.announced_inlines
        {
            self.catch_up();
        }
    }

    pub(crate) fn update(&mut self, address: u64) {
        self.catch_up();
        if let Some(Region { method, code_id: Some(id), .. }) =
            self.region_at(address).map(|it| &self.regions[&it])
        {
            _ = self.agent.update(
                *id,
                &[CodeRange::new(method.addresses.start, &bytes_at(&method.addresses))],
            );
        }
    }

    pub(crate) fn unload(&mut self, id: u32) {
        self.catch_up();
        self.starts_by_id.remove(&id).into_iter().flatten().for_each(|start| self.free(start));
    }

    pub(crate) fn catch_up(&mut self) {
        if let Some(start) = self.behind.take() {
            self.announce(start);
        }
    }

    fn region_at(&self, address: u64) -> Option<u64> {
        let (&start, region) = self.regions.range(..=address).next_back()?;
        region.method.addresses.contains(&address).then_some(start)
    }

    fn free(&mut self, start: u64) {
        let Some(Region { method, code_id, .. }) = self.regions.remove(&start) else { return };
        _ = code_id.map(|id| self.agent.free(id));
        let ids = Vec::from_iter(self.tree_of(&method).into_iter().map(|(it, _)| it.id));
        for id in ids {
            let inlined = self.inlined.remove(&id).unwrap_or_default();
            let others = Vec::from_iter(
                inlined.into_iter().filter(|it| !method.addresses.contains(&it.addresses.start)),
            );
            self.inlined.extend((!others.is_empty()).then_some((id, others)));
        }
        let mut starts = self.starts_by_id.remove(&method.id).unwrap_or_default();
        starts.retain(|&it| it != start);
        self.starts_by_id.extend((!starts.is_empty()).then_some((method.id, starts)));
    }

    /// `root` and all that is inlined in it, each with the index of its parent, which precedes it.
    fn tree_of<'a>(&'a self, root: &'a Method) -> Vec<(&'a Method, usize)> {
        let (mut tree, mut seen, mut next) = (vec![(root, 0)], HashSet::new(), 0);
        while let Some(&(Method { id, addresses, .. }, _)) = tree.get(next) {
            let is_inside = |it: &&Method| {
                addresses.start <= it.addresses.start && it.addresses.end <= addresses.end
            };
            let children = self.inlined.get(id).into_iter().flatten().filter(is_inside);
            tree.extend(
                children.filter(|it| seen.insert((it.id, it.addresses.start))).map(|it| (it, next)),
            );
            next += 1;
        }
        tree
    }

    fn announce(&mut self, start: u64) {
        let root = &self.regions[&start].method;
        let (tree, bytes) = (self.tree_of(root), bytes_at(&root.addresses));
        let inline_index = |index: usize| (index as u32).checked_sub(1);
        let inlines = Vec::from_iter(tree[1..].iter().map(|&(it, parent)| {
            let inline = Inline::new(&it.name, tree[parent].0.line_at(it.addresses.start))
                .source_file(&it.source_file);
            inline_index(parent).map_or(inline, |index| inline.parent(index))
        }));
        // From each address on, a line and an index into the tree. Each method is laid over its parent.
        let mut places = BTreeMap::new();
        for (index, (method, _)) in tree.iter().enumerate() {
            let Range { start, end } = method.addresses;
            let after = places.range(..=end).next_back().map(|(_, &place)| (end, place));
            places.extract_if(start..end, |_, _| true).for_each(drop);
            let starts =
                method.lines.iter().map(|it| start + u64::from(it[0])).filter(|&it| it < end);
            places.extend(
                starts.chain([start]).map(|it| (it, (method.line_at(it), index))).chain(after),
            );
        }
        let lines =
            Vec::from_iter(places.range(..root.addresses.end).map(|(address, &(line, index))| {
                let line = Line::new((address - start) as u32, line);
                inline_index(index).map_or(line, |index| line.inline(index))
            }));
        let ranges = [CodeRange::new(start, &bytes)];
        let code = Code::new(&root.name, &ranges)
            .source_file(&root.source_file)
            .lines(&lines)
            .inlines(&inlines);
        let announced = (self.agent.load(&code).ok(), inlines.len(), 0);
        let region = self.regions.get_mut(&start).expect("it was there just now");
        (region.code_id, region.announced_inlines, region.waiting_inlines) = announced;
    }
}

/// Through a file, as the code may be unreadable. The recorder takes zeros to mean that.
fn bytes_at(addresses: &Range<u64>) -> Vec<u8> {
    let mut bytes = vec![0; (addresses.end - addresses.start) as usize];
    _ = File::open("/proc/self/mem").and_then(|mut memory| {
        memory.seek(SeekFrom::Start(addresses.start))?;
        memory.read_exact(&mut bytes)
    });
    bytes
}
