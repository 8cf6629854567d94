//! Fills the templates with a page's values.

use jitproof_consumers::text::printable;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, escape_formatter};

use super::page::Page;
use crate::report::results::Report;

const PARTS: [(&str, &str); 7] = [
    ("panel.html", include_str!("templates/panel.html")),
    ("drawings.html", include_str!("templates/drawings.html")),
    ("prose.html", include_str!("templates/prose.html")),
    ("page.js", include_str!("templates/page.js")),
    ("page.css", include_str!("templates/page.css")),
    ("panel.css", include_str!("templates/panel.css")),
    ("drawings.css", include_str!("templates/drawings.css")),
];

pub(in crate::report) fn render(report: &Report) -> String {
    fill(include_str!("templates/page.html"), Serde(Page::new(report)).into())
}

/// `template` may include the matrix's styles and parts.
pub(crate) fn fill(template: &str, values: Value) -> String {
    let page = try_to_fill(template, values).expect("the templates fit the page");
    // No value holds a line break, so this takes only the templates' own layout.
    let lines = page.lines().map(str::trim_start).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn try_to_fill(template: &str, values: Value) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => {
            escape_formatter(out, state, &Value::from(printable(text)))
        }
        _ => escape_formatter(out, state, value),
    });
    for (name, source) in PARTS {
        templates.add_template(name, source)?;
    }
    templates.render_named_str("page.html", template, values)
}
