//! A strict reader of the journal: every byte must belong to a field that the specification names.

pub(crate) struct Journal {
    pub(crate) pid: u32,
    pub(crate) machine: u32,
    pub(crate) parent_pid: u32,
    pub(crate) records: Vec<Record>,
}

pub(crate) struct Record {
    pub(crate) time_ns: u64,
    pub(crate) tid: u32,
    /// Such as `load 1`.
    pub(crate) event: String,
    /// The remaining fields, a line each.
    pub(crate) fields: String,
}

impl Journal {
    pub(crate) fn events(&self) -> Vec<&str> {
        self.records.iter().map(|record| record.event.as_str()).collect()
    }

    pub(crate) fn text(&self) -> String {
        self.records.iter().map(|record| format!("{}\n{}", record.event, record.fields)).collect()
    }
}

pub(crate) fn parse(file: &[u8]) -> Journal {
    let mut file = Reader(file);
    assert_eq!((file.take(8), file.u32(), file.u32()), (&b"JPJOURNL"[..], 1, 40));
    let (pid, machine, clock, parent_pid) = (file.u32(), file.u32(), file.u32(), file.u32());
    assert_eq!(clock, 1);
    let (mut previous_ns, mut records) = (file.u64(), Vec::new());
    while !file.0.is_empty() {
        let size_bytes = file.u32() as usize;
        let mut body = Reader(file.take(size_bytes - 4));
        let name = ["load", "move", "update", "free", "lost"][body.u32() as usize - 1];
        let time_ns = body.u64();
        assert!(time_ns >= previous_ns, "time fell");
        previous_ns = time_ns;
        assert_eq!(body.u32(), pid);
        let (tid, event) = (body.u32(), format!("{name} {}", body.u64()));
        let fields = match name {
            "load" => body.load(),
            "move" | "update" => body.list(Reader::range),
            _ => String::new(),
        };
        assert_eq!(body.0, b"", "left over in {event}");
        records.push(Record { time_ns, tid, event, fields });
    }
    Journal { pid, machine, parent_pid, records }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).expect("cut short")
    }

    fn u32(&mut self) -> u32 {
        u32::from_le_bytes(self.take(4).try_into().unwrap())
    }

    fn i32(&mut self) -> i32 {
        self.u32().cast_signed()
    }

    fn u64(&mut self) -> u64 {
        u64::from_le_bytes(self.take(8).try_into().unwrap())
    }

    fn bytes(&mut self) -> &'a [u8] {
        let count = self.u32() as usize;
        self.take(count)
    }

    fn text(&mut self) -> String {
        format!("\"{}\"", self.bytes().escape_ascii())
    }

    fn list(&mut self, entry: fn(&mut Self) -> String) -> String {
        (0..self.u32()).map(|_| format!("  {}\n", entry(self).trim_end())).collect()
    }

    fn load(&mut self) -> String {
        let (kind, name, tier, file) = (self.u32(), self.text(), self.text(), self.text());
        let tables = [Self::range, Self::line, Self::inline, Self::listing, Self::rule];
        let tables = tables.map(|entry| self.list(entry)).concat();
        format!("  kind {kind}, name {name}, tier {tier}, file {file}\n{tables}")
    }

    fn range(&mut self) -> String {
        format!("range {:#x} {}", self.u64(), hex(self.bytes()))
    }

    fn line(&mut self) -> String {
        format!("+{} line {}:{}, inline {}", self.u32(), self.u32(), self.u32(), self.i32())
    }

    fn inline(&mut self) -> String {
        let (parent, call_line, name, file) = (self.i32(), self.u32(), self.text(), self.text());
        format!("inline {name} in {file}, parent {parent}, called from line {call_line}")
    }

    fn listing(&mut self) -> String {
        format!("listing {} {}\n{}", self.u32(), self.text(), self.list(Self::line))
    }

    fn rule(&mut self) -> String {
        let (offset, packed) = (self.u32(), self.take(4));
        let (register, flags) = (["sp", "fp"][usize::from(packed[0])], packed[1]);
        assert_eq!(packed[2..], [0, 0]);
        let (cfa, fp, ra) = (self.u32(), self.i32(), self.i32());
        format!("+{offset} cfa {register}+{cfa}, flags {flags}, fp {fp}, return address {ra}")
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
