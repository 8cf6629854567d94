//! A jitdump as `linux-perf-data`, samply's reader, sees it.

use std::collections::HashSet;
use std::fmt::Write;
use std::mem::take;

use linux_perf_data::jitdump::{JitDumpHeader, JitDumpReader, JitDumpRecord};

use super::journal::hex;

pub(crate) struct Dump {
    pub(crate) header: JitDumpHeader,
    pub(crate) loads: Vec<Load>,
    /// Every record, without times, pids and tids.
    pub(crate) text: String,
}

pub(crate) struct Load {
    pub(crate) time_ns: u64,
    pub(crate) tid: u32,
    pub(crate) name: String,
    pub(crate) address: u64,
    pub(crate) bytes: Vec<u8>,
    /// From the DEBUG_INFO before it.
    pub(crate) lines: Vec<(u64, u32, String)>,
    /// From the UNWINDING_INFO before it.
    pub(crate) unwind_data: Vec<u8>,
    pub(crate) is_unwind_data_mapped: bool,
}

impl Dump {
    pub(crate) fn names(&self) -> Vec<&str> {
        self.loads.iter().map(|load| load.name.as_str()).collect()
    }

    /// What a profiler says after the last record: the latest load over the address.
    pub(crate) fn name_at(&self, address: u64) -> Option<&str> {
        let covers =
            |it: &&Load| (it.address..it.address + it.bytes.len() as u64).contains(&address);
        self.loads.iter().rfind(covers).map(|load| load.name.as_str())
    }
}

/// Also asserts what must hold of every dump.
pub(crate) fn parse(file: &[u8]) -> Dump {
    let utf8 = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let mut reader = JitDumpReader::new(file).unwrap();
    let header = reader.header().clone();
    let (mut loads, mut text, mut lines) = (Vec::new(), String::new(), Vec::new());
    let (mut time_ns, mut indexes) = (header.timestamp, HashSet::new());
    let mut unwind_data = Vec::new();
    let mut is_mapped = false;
    while let Some(record) = reader.next_record().unwrap() {
        assert!(record.timestamp >= time_ns, "time fell");
        time_ns = record.timestamp;
        match record.parse().unwrap() {
            JitDumpRecord::CodeLoad(load) => {
                let (name, bytes) =
                    (utf8(&load.function_name.as_slice()), load.code_bytes.as_slice());
                let (index, address, tid) = (load.code_index, load.code_addr, load.tid);
                assert_eq!(record.record_size as usize, 57 + name.len() + bytes.len(), "padded");
                assert_eq!((load.pid, load.vma), (header.pid, address));
                assert!(indexes.insert(index), "index {index} is repeated");
                writeln!(text, "LOAD #{index} {address:#x} {name} {}", hex(&bytes)).unwrap();
                let (lines, unwind_data) = (take(&mut lines), take(&mut unwind_data));
                loads.push(Load {
                    time_ns,
                    tid,
                    name,
                    address,
                    bytes: bytes.into(),
                    lines,
                    unwind_data,
                    is_unwind_data_mapped: take(&mut is_mapped),
                });
            }
            JitDumpRecord::CodeMove(it) => {
                assert_eq!((it.pid, it.vma), (header.pid, it.new_code_addr));
                let (index, from, to) = (it.code_index, it.old_code_addr, it.new_code_addr);
                writeln!(text, "MOVE #{index} {from:#x} to {to:#x}, {} bytes", it.code_size)
                    .unwrap();
            }
            JitDumpRecord::CodeDebugInfo(info) => {
                writeln!(text, "DEBUG_INFO {:#x}", info.code_addr).unwrap();
                for it in info.entries {
                    let file = utf8(&it.file_path.as_slice());
                    writeln!(text, "  {:#x} {file}:{}:{}", it.code_addr, it.line, it.column)
                        .unwrap();
                    lines.push((it.code_addr, it.line, file));
                }
            }
            JitDumpRecord::CodeUnwindingInfo(info) => {
                // This reader expects the header first, and perf expects it last.
                let data = [info.eh_frame_hdr.as_slice(), info.eh_frame.as_slice()].concat();
                let (frame, frame_header) = data.split_at(info.eh_frame.len());
                is_mapped = info.mapped_size > 0;
                assert!(!is_mapped || info.mapped_size == data.len() as u64);
                writeln!(text, "UNWINDING_INFO\n  {}\n  {}", hex(frame), hex(frame_header))
                    .unwrap();
                unwind_data = data;
            }
            other => panic!("unexpected record {other:?}"),
        }
    }
    assert_eq!(reader.next_record_offset(), file.len() as u64, "the last record is cut short");
    Dump { header, loads, text }
}
