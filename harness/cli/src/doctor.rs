//! `jitproof doctor`

use anstyle::AnsiColor;
use jitproof_judge::{Finding, Status, diagnose};

use crate::Result;
use crate::output::{self, BOLD};

pub(crate) fn main() -> Result<Status> {
    let diagnosis = diagnose(crate::suite()?.expectations())?;
    let width = diagnosis.findings.iter().map(|finding| finding.subject.len()).max().unwrap_or(0);
    let mut text = String::new();
    for Finding { subject, state, .. } in &diagnosis.findings {
        let (mark, colour, detail, fix) = match state {
            Ok(detail) => ("ok", AnsiColor::Green, detail, None),
            Err(lack) => ("no", AnsiColor::Yellow, &lack.problem, lack.fix.as_ref()),
        };
        let style = colour.on_default();
        text += &output::hanging(&format!("{style}{mark}{style:#}  {subject:width$}  "), detail);
        // Never wrapped, so that it can be copied.
        text.extend(fix.map(|fix| format!("    {:width$}  fix: {BOLD}{fix}{BOLD:#}\n", "")));
    }
    output::result(&text)?;
    Ok(diagnosis.status)
}
