//! The flame graph. Its root is at the top, so that it never opens on the blank space beside a few deep stacks.

use std::io;

use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{self, Direction, Options, TextTruncateDirection};

use super::folded::{folded, frame_name};
use crate::profile::Profile;
use crate::profile::tables::{Function, Kind};
use crate::runtime::Name;
use crate::text::printable;

/// An SVG picture with a script for zooming and searching. It is an error if there are no samples.
pub fn flame_graph(profile: &Profile) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    folded(profile, &mut lines)?;
    let lines = String::from_utf8_lossy(&lines);
    let weights = lines.lines().filter_map(|it| it.rsplit_once(' ')?.1.parse::<u64>().ok());
    let hottest = weights.max().ok_or_else(|| io::Error::other("there are no samples to draw"))?;
    let (mut colours, mut short_names) = (PaletteMap::default(), Vec::new());
    for (function, number) in profile.tables.functions.iter().zip(0_u32..) {
        let name = frame_name(&function.shown_name());
        short_names.extend(
            Some(short_name(function)).filter(|it| *it != name).map(|it| (name.clone(), it)),
        );
        colours.insert(name, colour(function.kind, number));
    }
    let mut options = Options::default();
    options.palette_map = Some(&mut colours);
    options.subtitle =
        Some("green: generated; yellow: ambiguous; grey: unnamed; orange: native".into());
    options.count_name = if profile.lead().is_clock { "samples" } else { "events" }.into();
    options.title = printable(&profile.lead().name);
    (options.direction, options.text_truncate_direction) =
        (Direction::Inverted, TextTruncateDirection::Right);
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.lines(), &mut svg)?;

    // No name can end the section that the script is in.
    let short_names =
        serde_json::to_string(&short_names)?.replace('>', "\\u003e").replace('<', "\\u003c");
    let given =
        format!("const shortNames = new Map({short_names}), hotWidth = {};", hottest.div_ceil(2));
    let end = memchr::memmem::rfind(&svg, b"</svg>").expect("inferno writes a picture");
    svg.splice(
        end..end,
        format!("<script><![CDATA[{}{given}]]></script>", include_str!("script.js")).into_bytes(),
    );
    Ok(svg)
}

/// The function's own name, without its path, its class or its parameters.
fn short_name(function: &Function) -> String {
    let shown = function.shown_name();
    let own = match function.kind {
        Kind::Named if function.source().is_some() => &function.name,
        Kind::Named => Name::of(&shown).function.filter(|it| !it.is_empty()).unwrap_or(&shown),
        Kind::Native if !shown.starts_with('[') => &*shown,
        _ => return frame_name(shown.trim_start_matches("[unnamed ").trim_matches(['[', ']'])),
    };
    // Only the brackets at the end are parameters.
    let (mut depth, mut end) = (0_u32, own.len());
    for (at, c) in own.char_indices().rev() {
        match c {
            ')' | '>' => depth += 1,
            '(' | '<' if depth > 0 => (depth, end) = (depth - 1, at),
            _ if depth == 0 => break,
            _ => {}
        }
    }
    frame_name(
        own[..end]
            .rsplit(['.', ':'])
            .find(|it| it.starts_with(|c: char| !c.is_ascii_digit()))
            .unwrap_or(own),
    )
}

/// Neighbours get different shades.
fn colour(kind: Kind, number: u32) -> Color {
    let shade = (number.wrapping_mul(37) % 50) as u8;
    let (r, g, b) = match kind {
        Kind::Named => (70 + shade, 190 + shade, 90 + shade),
        Kind::Ambiguous => (235, 200 + shade / 2, 60),
        Kind::Unnamed | Kind::Cut => (170 + shade, 170 + shade, 170 + shade),
        Kind::Native | Kind::Kernel => (240, 130 + shade, 70),
    };
    Color { r, g, b }
}
