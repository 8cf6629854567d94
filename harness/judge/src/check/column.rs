//! The columns of the matrix: each consumer, once for each version of its tool.

use std::thread;

use jitproof_consumers::{Consumer, Error, Form, Host, Obstacle, Tool};

use crate::cell::Cell;
use crate::verdict::Method;

pub(super) struct Column<'a> {
    pub(super) consumer: &'a dyn Consumer,
    pub(super) setup: &'a Setup<'a>,
    pub(super) version: Result<String, Obstacle>,
}

/// The machine with one choice of tools. Only the columns of one setup share recordings.
pub(super) struct Setup<'a> {
    pub(super) host: Host,
    /// Counted from 1.
    pub(super) number: usize,
    /// The first setup has the first program that was named for each tool. Each other one is for a
    /// further program.
    further: Option<&'a Tool>,
}

pub(super) fn setups<'a>(host: &Host, tools: &'a [Tool]) -> Vec<Setup<'a>> {
    let is_further = |&(index, tool): &(usize, &Tool)| {
        tools[..index].iter().any(|earlier| earlier.name == tool.name)
    };
    let further = tools.iter().enumerate().filter(is_further).map(|(_, tool)| Some(tool));
    let setup = |(further, number): (Option<&'a Tool>, usize)| Setup {
        host: host.with(further.into_iter().chain(tools).cloned().collect()),
        number,
        further,
    };
    [None].into_iter().chain(further).zip(1..).map(setup).collect()
}

pub(super) fn columns<'a>(
    consumers: &[&'a dyn Consumer],
    setups: &'a [Setup<'a>],
) -> Result<Vec<Column<'a>>, Error> {
    let pairs =
        consumers.iter().flat_map(|&consumer| setups.iter().map(move |setup| (consumer, setup)));
    let pairs = pairs
        .filter(|(it, setup)| setup.further.is_none_or(|tool| it.about().tool == Some(&tool.name)));
    // Some tools take a second to say whether they work.
    let columns: Vec<Column> = thread::scope(|scope| {
        let ask = |(consumer, setup): (&'a dyn Consumer, &'a Setup<'a>)| {
            scope.spawn(move || Column {
                consumer,
                setup,
                version: consumer.version_here(&setup.host),
            })
        };
        let asked: Vec<_> = pairs.map(ask).collect();
        asked
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    for (index, Column { consumer, setup, version }) in columns.iter().enumerate() {
        let (Some(Tool { name, path }), Ok(version)) = (setup.further, version) else { continue };
        let is_same = |other: &Column| {
            other.consumer.about().name == consumer.about().name
                && other.version.as_ref().ok() == Some(version)
        };
        if columns[..index].iter().any(is_same) {
            return Err(Error::Usage(format!(
                "{} is a second {name} of version {version}, and columns are told apart by \
                 version; name only one of them",
                path.display()
            )));
        }
    }
    Ok(columns)
}

impl Column<'_> {
    pub(super) fn holds(&self, cell: &Cell) -> bool {
        self.consumer.about().name == cell.consumer
            && self.version.as_ref().ok() == cell.version.as_ref()
    }

    pub(super) fn form(&self) -> Form {
        self.consumer.about().form
    }

    pub(super) fn method(&self) -> Method {
        match self.form() {
            Form::Samples | Form::OwnSamples => Method::Samples,
            Form::Stops => Method::Probes,
            Form::Totals(_) => Method::Shares,
        }
    }

    /// Whether it takes its own samples, and so needs ours beside them.
    pub(super) fn needs_control(&self) -> bool {
        matches!(self.form(), Form::OwnSamples | Form::Totals(_))
    }
}
