//! The report as GitHub-flavoured Markdown.

use std::fmt;

use jitproof_consumers::Kind;
use jitproof_consumers::text::printable;

use super::label::Style;
use super::matrix::{Matrix, Row};
use super::prose;
use super::results::Report;
use super::runtimes::{self, RuntimeMatrix};
use super::scores::{self, Scores};

pub(super) struct Markdown<'a>(pub(super) &'a Report);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        if let Some(alarm) = prose::alarm(report) {
            writeln!(f, "**{}.**\n", escape_prose(&alarm))?;
        }
        for (column, text) in prose::unlisted_failures(report) {
            writeln!(f, "**{}** {}\n", escape(&column), escape(&text))?;
        }
        let matrix = Matrix::new(report.scenario_cells());
        if !matrix.scenarios.is_empty() {
            write_scores(f, &Scores::new(&matrix))?;
            write_matrix(f, &matrix)?;
        }
        if let RuntimeMatrix { headings, rows } = RuntimeMatrix::new(report)
            && !rows.is_empty()
        {
            write_headings(f, runtimes::HEADING, "runtime", &headings)?;
            for (title, entries) in &rows {
                write_row(f, title, entries.iter().map(|(style, label)| Some((*style, &**label))))?;
            }
            writeln!(f)?;
        }
        for section in prose::sections(report) {
            writeln!(f, "### {}\n", section.heading)?;
            for (subject, explanation) in section.items {
                writeln!(f, "- **{}**: {}", escape(&subject), escape_prose(&explanation))?;
            }
            writeln!(f)?;
        }
        let lines: Vec<_> =
            prose::closing_lines(report).iter().map(|it| escape_prose(it)).collect();
        writeln!(f, "{}", lines.join("\n\n"))
    }
}

fn write_headings(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    first: &str,
    others: &[String],
) -> fmt::Result {
    let others: Vec<_> = others.iter().map(|it| escape(it)).collect();
    writeln!(f, "### {title}\n\n| {first} | {} |", others.join(" | "))?;
    writeln!(f, "|{}", "---|".repeat(others.len() + 1))
}

fn write_scores(f: &mut fmt::Formatter<'_>, scores: &Scores) -> fmt::Result {
    write_headings(f, scores::HEADING, "consumer", &scores.headings)?;
    for row in &scores.rows {
        write_row(f, &row.title, row.figures.iter().map(|it| Some((it.style, &*it.text))))?;
    }
    writeln!(f)
}

fn write_matrix(f: &mut fmt::Formatter<'_>, matrix: &Matrix) -> fmt::Result {
    write!(f, "### By scenario\n\n| scenario |")?;
    for head in matrix.columns.iter().map(|column| column.head()) {
        let mut title = escape(&head.consumer);
        title.extend(head.version.iter().map(|version| format!(" {}", escape(version))));
        title.extend((head.kind == Kind::Model).then_some(" *(model)*"));
        title.extend(matrix.has_several_hosts.then(|| escape(&format!(" [{}]", head.host))));
        write!(f, " {title} |")?;
    }
    writeln!(f, "\n|{}", "---|".repeat(matrix.columns.len() + 1))?;
    for Row { title, entries } in &matrix.scenarios {
        write_row(f, title, entries.iter().map(|it| it.as_ref().map(|it| (it.style, &*it.label))))?;
    }
    writeln!(f)
}

fn write_row<'a>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    entries: impl Iterator<Item = Option<(Style, &'a str)>>,
) -> fmt::Result {
    write!(f, "| {} |", escape(title))?;
    for entry in entries {
        match entry {
            None | Some((_, "")) => write!(f, " |")?,
            Some((Style::Unexpected, label)) => write!(f, " **{}** |", escape(label))?,
            Some((_, label)) => write!(f, " {} |", escape(label))?,
        }
    }
    writeln!(f)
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
