//! Reads what VTune and uProf write. What is not understood is an error, never a missing row.

use csv::{ReaderBuilder, StringRecord};

use crate::text::excerpt;

/// A function's own time, as the tool states it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Row {
    pub(super) function: String,
    pub(super) module: String,
    pub(super) seconds: f64,
}

/// The headings that each column may have, best first. Versions add columns, so places vary.
struct Headings {
    function: &'static [&'static str],
    seconds: &'static [&'static str],
}

/// `vtune -report hotspots -format csv -csv-delimiter comma`: one table.
pub(super) fn vtune(report: &[u8]) -> Result<Vec<Row>, String> {
    // `Function` lacks whatever looks like a signature.
    let headings = Headings { function: &["Function (Full)", "Function"], seconds: &["CPU Time"] };
    rows(&String::from_utf8_lossy(report), 0, &headings)
}

/// uProf's `report.csv`: many titled tables, with empty lines between them.
pub(super) fn uprof(report: &[u8]) -> Result<Vec<Row>, String> {
    let report = String::from_utf8_lossy(report);
    let lines: Vec<_> = report.lines().collect();
    let is_header = |line: &&str| {
        line.split(',').next().is_some_and(|first| first.trim_matches('"') == "FUNCTION")
    };
    let start = lines.iter().position(is_header).ok_or("no table has the heading `FUNCTION`")?;
    // Other tables follow, so without a title after it this one may have been cut short.
    let table = &lines[start..];
    let length = table
        .iter()
        .position(|line| line.is_empty())
        .ok_or("its table of functions does not end")?;
    if let Some(stray) = table[length..]
        .iter()
        .position(|line| !line.is_empty())
        .filter(|at| is_row(table[length + at]))
    {
        return Err(format!(
            "line {} goes on with the table after an empty line",
            start + length + stray + 1
        ));
    }
    let headings =
        Headings { function: &["FUNCTION"], seconds: &["CPU_TIME (seconds)", "CPU_TIME"] };
    rows(&table[..length].join("\n"), start as u64, &headings)
}

/// A title is one cell.
fn is_row(line: &str) -> bool {
    let mut reader = ReaderBuilder::new().has_headers(false).from_reader(line.as_bytes());
    reader.records().flatten().any(|record| record.len() > 1)
}

/// The folder that `AMDuProfCLI collect` says that it made.
pub(super) fn uprof_result(printed: &[u8]) -> Result<&[u8], &'static str> {
    let mut lines = printed.rsplit(|&byte| byte == b'\n');
    let path = lines.find_map(|line| line.strip_prefix(b"Generated data files path:"));
    path.map(<[u8]>::trim_ascii).ok_or("no line starts with `Generated data files path:`")
}

fn rows(table: &str, lines_before: u64, headings: &Headings) -> Result<Vec<Row>, String> {
    let mut reader = ReaderBuilder::new().flexible(true).from_reader(table.as_bytes());
    let header = reader.headers().map_err(|error| error.to_string())?.clone();
    let column = |names: &[&str]| {
        let found =
            names.iter().find_map(|name| header.iter().position(|heading| heading == *name));
        found.ok_or_else(|| {
            let header = excerpt(&header.iter().collect::<Vec<_>>().join(","));
            format!("there is no column `{}` in the header `{header}`", names[names.len() - 1])
        })
    };
    let (function, seconds, module) =
        (column(headings.function)?, column(headings.seconds)?, column(&["Module"])?);
    let row = |record: &StringRecord| {
        if record.len() != header.len() {
            return Err(format!("has {} cells, and the header {}", record.len(), header.len()));
        }
        if record[function].is_empty() {
            return Err("names no function".into());
        }
        let time =
            record[seconds].parse().ok().filter(|time: &f64| time.is_finite() && *time >= 0.0);
        let seconds =
            time.ok_or_else(|| format!("has `{}` for its seconds", excerpt(&record[seconds])))?;
        Ok(Row { function: record[function].into(), module: record[module].into(), seconds })
    };
    let rows = reader.records().map(|record| {
        let record = record.map_err(|error| error.to_string())?;
        let line = lines_before + record.position().map_or(0, csv::Position::line);
        row(&record).map_err(|problem| format!("line {line} {problem}"))
    });
    rows.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const UPROF: &str = "\nSOME DETAILS\nKey:,\"FUNCTION,\"\n\n\"ALL FUNCTIONS\"\n\
        FUNCTION,\"CPU_TIME\" (seconds),Module\n\"g(a, \"\"b\"\")\",1.5000,\"/x/a.so\"\n\n\
        \"ALL MODULES\"\nMODULE,\"CPU_TIME\" (seconds)\n\"/x/a.so\",1.5000\n";

    fn only_row(module: &str) -> Result<Vec<Row>, String> {
        Ok(vec![Row { function: "g(a, \"b\")".into(), module: module.into(), seconds: 1.5 }])
    }

    #[test]
    fn vtunes_columns_are_found_by_name_and_the_full_name_is_taken() {
        let report = "Function,CPU Time:Spin Time,Module,CPU Time,Function (Full)\ng,0.0,jit,1.5,\"g(a, \"\"b\"\")\"\n";
        for report in [report.to_owned(), format!("\u{feff}{}", report.replace('\n', "\r\n"))] {
            assert_eq!(vtune(report.as_bytes()), only_row("jit"));
        }
    }

    #[test]
    fn only_uprofs_table_of_functions_is_read() {
        for report in
            [UPROF.to_owned(), UPROF.replace(" (seconds)", ""), UPROF.replace('\n', "\r\n")]
        {
            assert_eq!(uprof(report.as_bytes()), only_row("/x/a.so"));
        }
    }

    #[test]
    fn what_is_not_understood_is_named_with_its_place() {
        let header = "Function,CPU Time,Module\n";
        for (report, message) in [
            (String::new(), "no column `Function`"),
            ("Function\tCPU Time\tModule\n".into(), r"in the header `Function\tCPU Time\tModule`"),
            (format!("{header}f,1,jit\ng,1,5,jit\n"), "line 3 has 4 cells, and the header 3"),
            (format!("{header}f,1,jit\ng,1"), "line 3 has 2 cells"),
            (format!("{header}f,\"1,5\",jit\n"), "line 2 has `1,5` for its seconds"),
            (format!("{header}f,1,jit\n,1,\n"), "line 3 names no function"),
            (format!("{header}f,NaN,jit\n"), "`NaN`"),
            (format!("{header}f,-1,jit\n"), "`-1`"),
        ] {
            let error = vtune(report.as_bytes()).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
        for (report, message) in [
            (UPROF.replace("\nFUNCTION", "\nSYMBOL"), "no table has the heading"),
            (UPROF.replace("CPU_TIME", "CYCLES"), "no column `CPU_TIME`"),
            (UPROF.replace("(seconds)", "(ms)"), "no column `CPU_TIME`"),
            (UPROF.replace("1.5000", "1.5s"), "line 7 has `1.5s`"),
            (UPROF.replace("Module\n", "Module\n\n"), "line 8 goes on with the table"),
            (UPROF[..UPROF.find("\n\n\"ALL MOD").unwrap()].into(), "does not end"),
        ] {
            let error = uprof(report.as_bytes()).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
