//! The report as GitHub-flavoured Markdown.

use std::fmt;

use super::matrix::{Entry, Matrix, Row};
use super::prose;
use crate::{Cell, Report, printable};

pub(super) struct Markdown<'a>(pub(super) &'a Report);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        let matrix = Matrix::new(&report.cells);
        write_table(f, "scenario", &matrix.columns, &matrix.scenarios)?;
        if !matrix.levels.is_empty() {
            writeln!(f)?;
            write_table(f, "passes by level", &matrix.columns, &matrix.levels)?;
        }

        prose::legend(report).iter().try_for_each(|legend| writeln!(f, "\n{legend}"))?;
        for section in prose::sections(report) {
            writeln!(f, "\n### {}\n", section.heading)?;
            for (subject, explanation) in section.items {
                writeln!(f, "- **{}**: {}", escape(&subject), escape_prose(&explanation))?;
            }
        }
        let lines = prose::closing_lines(report);
        lines.iter().try_for_each(|line| writeln!(f, "\n{}", escape_prose(line)))
    }
}

fn write_table(
    f: &mut fmt::Formatter<'_>,
    corner: &str,
    columns: &[&Cell],
    rows: &[Row],
) -> fmt::Result {
    write!(f, "| {corner} |")?;
    for Cell { consumer, version, .. } in columns {
        let title = format!("{consumer} {}", version.as_deref().unwrap_or_default());
        write!(f, " {} |", escape(title.trim_end()))?;
    }
    writeln!(f, "\n|{}", "---|".repeat(columns.len() + 1))?;
    for Row { title, entries } in rows {
        write!(f, "| {} |", escape(title))?;
        for entry in entries {
            match entry {
                Some(Entry { label, worst }) if worst.is_unexpected() => {
                    write!(f, " **{label}** |")?
                }
                Some(Entry { label, .. }) => write!(f, " {label} |")?,
                None => write!(f, " |")?,
            }
        }
        writeln!(f)?;
    }
    Ok(())
}

/// Text that means nothing to Markdown or HTML, wherever in a line it stands.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Like [`escape`], but what stands between backticks stays code. Pairs are made here and not by
/// the reader, so a backtick inside a name can only change what is shown as code.
fn escape_prose(text: &str) -> String {
    let text = printable(text);
    let pieces: Vec<_> = text.split('`').collect();
    let plain = |piece: &&str| !piece.is_empty() && !piece.contains(['<', '>', '&']);
    if pieces.len() % 2 == 0 || !pieces[1..].iter().rev().skip(1).all(plain) {
        return escape(&text);
    }
    let shown = pieces.iter().enumerate().map(|(index, piece)| match index % 2 {
        0 => escape(piece),
        _ => format!("`{piece}`"),
    });
    shown.collect()
}
