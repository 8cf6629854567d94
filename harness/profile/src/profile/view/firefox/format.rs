//! Version 55 of the Firefox Profiler's processed format, whose tables are columns.
//!
//! `fxprof-processed-profile` 0.8 can give a frame no line.

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// A column whose rows all have one value.
#[derive(Clone, Copy)]
struct Repeated<T>(T, usize);

impl<T: Serialize> Serialize for Repeated<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut column = serializer.serialize_seq(Some(self.1))?;
        (0..self.1).try_for_each(|_| column.serialize_element(&self.0))?;
        column.end()
    }
}

/// A table of the columns that vary. It is written with its length and its other columns.
macro_rules! table {
    ($table:ident { $first:ident: $first_type:ty $(, $column:ident: $type:ty)* } $($fixed:literal: $value:expr),*) => {
        #[derive(Default)]
        #[allow(non_snake_case, reason = "they are the format's names")]
        pub(super) struct $table {
            pub(super) $first: Vec<$first_type>,
            $(pub(super) $column: Vec<$type>,)*
        }

        impl $table {
            /// Gives the row's index.
            #[allow(non_snake_case, reason = "as above")]
            pub(super) fn push(&mut self, $first: $first_type $(, $column: $type)*) -> u32 {
                self.$first.push($first);
                $(self.$column.push($column);)*
                self.$first.len() as u32 - 1
            }
        }

        impl Serialize for $table {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let (mut table, length) = (serializer.serialize_map(None)?, self.$first.len());
                table.serialize_entry("length", &length)?;
                table.serialize_entry(stringify!($first), &self.$first)?;
                $(table.serialize_entry(stringify!($column), &self.$column)?;)*
                $(table.serialize_entry($fixed, &Repeated($value, length))?;)*
                table.end()
            }
        }
    };
}

table!(Frames { func: u32, category: u32, address: i64, line: Option<u32>, inlineDepth: u32 }
    "subcategory": 0, "nativeSymbol": (), "innerWindowID": 0, "column": ());
table!(Functions { name: u32, isJS: bool, fileName: Option<u32>, lineNumber: Option<u32> }
    "relevantForJS": false, "resource": -1, "columnNumber": ());
table!(Stacks { prefix: Option<u32>, frame: u32 });
table!(Samples { stack: u32, timeDeltas: f64, weight: u64, threadCPUDelta: u64 });
table!(Markers { name: u32, category: u32, startTime: f64, data: CodeMarker } "endTime": (), "phase": 0);

#[derive(Serialize)]
#[serde(tag = "type", rename = "Code")]
pub(super) struct CodeMarker {
    pub(super) name: String,
    pub(super) tier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) address: Option<String>,
    pub(super) size: u64,
}

#[derive(Serialize)]
pub(super) struct Category {
    pub(super) name: String,
    pub(super) color: &'static str,
    pub(super) subcategories: [&'static str; 1],
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread {
    #[serde(flatten)]
    pub(super) facts: Value,
    pub(super) frame_table: Frames,
    pub(super) func_table: Functions,
    pub(super) stack_table: Stacks,
    pub(super) samples: Weighted,
    pub(super) markers: Markers,
    pub(super) string_array: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(tag = "weightType", rename = "samples")]
pub(super) struct Weighted {
    #[serde(flatten)]
    pub(super) table: Samples,
}

impl Thread {
    pub(super) fn new((pid, tid): (u32, u32), name: String, process_name: String) -> Self {
        let facts = json!({
            "name": name, "processName": process_name, "isMainThread": pid == tid,
            "pid": pid.to_string(), "tid": tid.to_string(), "processType": "default",
            "processStartupTime": 0, "processShutdownTime": null, "registerTime": 0, "unregisterTime": null,
            "pausedRanges": [], "showMarkersInTimeline": true,
            "nativeSymbols": {"length": 0, "address": [], "functionSize": [], "libIndex": [], "name": []},
            "resourceTable": {"length": 0, "lib": [], "name": [], "host": [], "type": []},
        });
        Self { facts, ..Self::default() }
    }
}

#[derive(Serialize)]
pub(super) struct Output {
    meta: Meta,
    threads: Vec<Thread>,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    categories: Vec<Category>,
    /// A recording has no wall-clock time.
    start_time: u64,
    #[serde(flatten)]
    rest: Value,
}

impl Output {
    pub(super) fn new(
        event: String,
        interval_ms: f64,
        categories: Vec<Category>,
        threads: Vec<Thread>,
    ) -> Self {
        let field = |key, label, format| json!({"key": key, "label": label, "format": format, "searchable": true});
        let label = "{marker.data.tier}: {marker.data.name}";
        let rest = json!({
            "product": event, "interval": interval_ms, "preprocessedProfileVersion": 55, "version": 24,
            "processType": 0, "debug": false, "symbolicated": true, "pausedRanges": [],
            "usesOnlyOneStackType": false, "sourceCodeIsNotOnSearchfox": true,
            "extensions": {"baseURL": [], "id": [], "length": 0, "name": []},
            "sampleUnits": {"eventDelay": "ms", "threadCPUDelta": "µs", "time": "ms"},
            "markerSchema": [{
                "name": "Code", "display": ["marker-chart", "marker-table", "timeline-overview"],
                "chartLabel": label, "tooltipLabel": label, "tableLabel": label,
                "fields": [
                    field("name", "Code", "string"), field("tier", "Tier", "string"),
                    field("address", "Address", "string"), field("size", "Size", "bytes"),
                ],
            }],
        });
        let meta = Meta { categories, start_time: 0, rest };
        Self {
            meta,
            threads,
            rest: json!({"libs": [], "pages": [], "profilerOverhead": [], "counters": []}),
        }
    }
}
