//! A column is one version of one consumer on one host.

use std::collections::HashMap;
use std::hash::Hash;

use jitproof_consumers::{Kind, shipped};

use crate::{Cell, Verdict};

/// (host, consumer, version)
pub(super) type Key<'a> = (&'a str, &'a str, Option<&'a str>);

pub(super) struct Columns<'a> {
    /// Built-in consumers, then real tools, then models. Those of one consumer stand together, by
    /// host and then by version, so the order of the cells does not matter.
    pub(super) all: Vec<Column<'a>>,
    pub(super) has_several_hosts: bool,
}

pub(super) struct Column<'a> {
    /// Never empty.
    pub(super) cells: Vec<&'a Cell>,
    /// The consumer's name, with what it takes to tell this column from the others.
    pub(super) title: String,
    /// The same for a URL, such as `perf-map` or `perf-map@6.12/laptop`.
    pub(super) slug: String,
}

impl<'a> Columns<'a> {
    pub(super) fn new(cells: &'a [Cell]) -> Self {
        let has_several_hosts = cells.iter().any(|cell| cell.host != cells[0].host);
        let mut columns = groups(cells, key);
        let heads: Vec<_> = columns.iter().map(|cells| cells[0]).collect();
        columns.sort_by_cached_key(|cells| {
            let Cell { host, consumer, kind, version, .. } = cells[0];
            let kind = [Kind::Builtin, Kind::Real, Kind::Model].iter().position(|it| it == kind);
            let known = shipped().position(|known| known.about().name == consumer);
            let numbers = version.iter().flat_map(|it| it.split(|c: char| !c.is_ascii_digit()));
            let numbers: Vec<u64> = numbers.filter_map(|digits| digits.parse().ok()).collect();
            (kind, known.unwrap_or(usize::MAX), consumer, host, numbers, version)
        });
        let column = |cells: Vec<&'a Cell>| {
            let (host, consumer, version) = key(cells[0]);
            let versions = heads.iter().filter(|it| it.host == host && it.consumer == consumer);
            let version = version.filter(|_| versions.count() > 1);
            let mut slug = url_encoded(consumer);
            slug.extend(version.map(|it| format!("@{}", url_encoded(it))));
            slug.extend(has_several_hosts.then(|| format!("/{}", url_encoded(host))));
            let mut title = consumer.to_owned();
            title.extend(version.map(|it| format!(" {it}")));
            title.extend((cells[0].kind == Kind::Model).then_some(" (model)"));
            title.extend(has_several_hosts.then(|| format!(" [{host}]")));
            Column { cells, title, slug }
        };
        Self { all: columns.into_iter().map(column).collect(), has_several_hosts }
    }

    pub(super) fn position(&self, cell: &Cell) -> Option<usize> {
        self.all.iter().position(|column| key(column.head()) == key(cell))
    }

    /// The titles of the columns that `cells` are in, as a list.
    pub(super) fn titles(&self, cells: &[&Cell]) -> String {
        let holds_any = |column: &&Column| cells.iter().any(|it| key(it) == key(column.head()));
        let titles: Vec<_> = self.all.iter().filter(holds_any).map(|it| &*it.title).collect();
        titles.join(", ")
    }
}

impl<'a> Column<'a> {
    /// For what all of its cells share.
    pub(super) fn head(&self) -> &'a Cell {
        self.cells[0]
    }

    /// The title, with the version even where no other column needs it.
    pub(super) fn full_title(&self, has_several_hosts: bool) -> String {
        let Cell { consumer, version, kind, host, .. } = self.head();
        let mut title = consumer.clone();
        title.extend(version.iter().map(|version| format!(" {version}")));
        title.extend((*kind == Kind::Model).then_some(" (model)"));
        title.extend(has_several_hosts.then(|| format!(" [{host}]")));
        title
    }

    pub(super) fn is_skipped(&self) -> bool {
        self.cells.iter().all(|cell| cell.verdict == Verdict::Skipped)
    }
}

pub(super) fn url_encoded(name: &str) -> String {
    let encoded = |byte: u8| match char::from(byte) {
        c if c.is_ascii_alphanumeric() || "-._".contains(c) => c.to_string(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().map(encoded).collect()
}

pub(super) fn key(cell: &Cell) -> Key<'_> {
    (&cell.host, &cell.consumer, cell.version.as_deref())
}

/// The cells that share each key, in the order in which the keys first appear.
pub(super) fn groups<'a, K: Eq + Hash>(
    cells: impl IntoIterator<Item = &'a Cell>,
    key: impl Fn(&'a Cell) -> K,
) -> Vec<Vec<&'a Cell>> {
    let (mut groups, mut indexes) = (Vec::<Vec<_>>::new(), HashMap::new());
    for cell in cells {
        let index = *indexes.entry(key(cell)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(cell),
            None => groups.push(vec![cell]),
        }
    }
    groups
}
