//! Reports as JSON. `docs/lint.md` has the keys.

use serde_json::{Map, Value, json};

use super::Report;

const SCHEMA: u64 = 1;

/// One document for the reports of several files, each with its path.
pub fn to_json(reports: &[(String, Report)]) -> String {
    let files: Vec<_> = reports.iter().map(of_file).collect();
    format!("{:#}\n", json!({"schema": SCHEMA, "files": files}))
}

fn of_file((path, report): &(String, Report)) -> Value {
    let counts: Map<_, _> =
        report.counts.iter().map(|&(what, count)| (what.into(), count.into())).collect();
    let findings = report.findings.iter().map(|finding| {
        let (unit, number) = finding.place.parts();
        json!({
            "rule": finding.rule.name,
            "severity": finding.rule.severity.name(),
            "count": finding.count,
            "message": finding.message,
            unit: number,
            "hurts": finding.hurts,
            "fix": finding.rule.fix,
        })
    });
    let findings: Vec<_> = findings.collect();
    json!({"path": path, "format": report.format.name(), "counts": counts, "findings": findings})
}
