//! A recording after it has been resolved. Every view and export reads these tables.

use std::borrow::Cow;
use std::iter;
use std::ops::Index;
use std::rc::Rc;

use crate::formats::file::base_name;
use crate::runtime::Name;
use crate::text::of_bytes;

#[derive(Default)]
pub(crate) struct Tables {
    /// Files, modules and tiers, as they were given.
    pub(crate) strings: Vec<Rc<[u8]>>,
    pub(crate) functions: Vec<Function>,
    pub(crate) frames: Vec<Frame>,
    /// A caller precedes what it calls.
    pub(crate) stacks: Vec<Stack>,
    pub(crate) threads: Vec<Thread>,
    /// Not in the order of time.
    pub(crate) samples: Vec<Sample>,
}

macro_rules! ids {
    ($($id:ident in $table:ident: $item:ty,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $id(pub(crate) u32);

        impl $id {
            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }

            pub(crate) fn push(table: &mut Vec<$item>, item: $item) -> Self {
                table.push(item);
                Self(u32::try_from(table.len() - 1).expect("memory ends before 4 billion items"))
            }
        }

        impl Index<$id> for Tables {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        }
    )*};
}

ids! {
    StringId in strings: Rc<[u8]>,
    FunctionId in functions: Function,
    FrameId in frames: Frame,
    StackId in stacks: Stack,
    ThreadId in threads: Thread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// Generated code with one name.
    Named,
    Ambiguous,
    /// A function or a region of generated code that has no name.
    Unnamed,
    Native,
    Kernel,
    /// Stands for the callers that a stack has lost.
    Cut,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Named => "named",
            Self::Ambiguous => "ambiguous",
            Self::Unnamed => "unnamed",
            Self::Native => "native",
            Self::Kernel => "kernel",
            Self::Cut => "cut",
        }
    }

    pub(crate) fn is_generated(self) -> bool {
        matches!(self, Self::Named | Self::Ambiguous | Self::Unnamed)
    }
}

/// Its names are someone else's text: escape them before showing them.
#[derive(Debug)]
pub(crate) struct Function {
    /// That of generated code is as it was announced.
    pub(crate) name: Box<str>,
    pub(crate) kind: Kind,
    /// The path of a native function's program or library.
    pub(crate) module: Option<StringId>,
    /// The names that an ambiguous address has, sorted.
    pub(crate) candidates: Box<[StringId]>,
    pub(crate) definition: Option<Box<Definition>>,
}

/// Where a function starts.
#[derive(Debug)]
pub(crate) enum Definition {
    /// The address of an unnamed one. Without it, that is a region.
    Entry(u64),
    /// `line` is 0 if it is not known. `mark` stands for the text of that line, if the recording has it.
    Source { file: Box<str>, line: u32, mark: Option<u64> },
}

impl Function {
    pub(crate) fn new(name: impl Into<Box<str>>, kind: Kind) -> Self {
        Self { name: name.into(), kind, module: None, candidates: Box::default(), definition: None }
    }

    pub(crate) fn unnamed(name: String, entry: Option<u64>) -> Self {
        Self {
            definition: entry.map(|it| Box::new(Definition::Entry(it))),
            ..Self::new(name, Kind::Unnamed)
        }
    }

    pub(crate) fn is_region(&self) -> bool {
        self.kind == Kind::Unnamed && self.definition.is_none()
    }

    /// Its file and line, in a profile by source.
    pub(crate) fn source(&self) -> Option<(&str, u32)> {
        match self.definition.as_deref()? {
            Definition::Source { file, line, .. } => Some((file, *line)),
            Definition::Entry(_) => None,
        }
    }

    /// For people.
    pub(crate) fn shown_name(&self) -> Cow<'_, str> {
        let name =
            crate::text::demangled(self.name.as_bytes()).map_or(Cow::from(&*self.name), Cow::from);
        match self.source().map(|(file, line)| (of_bytes(base_name(file.as_bytes())), line)) {
            Some((file, 0)) => format!("{name}  {file}").into(),
            Some((file, line)) => format!("{name}  {file}:{line}").into(),
            None => name,
        }
    }
}

/// What the profile's [`Detail`](super::Detail) does not ask for is left out, so that frames that
/// differ only in that are one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    pub(crate) function: FunctionId,
    /// Only if its code states one.
    pub(crate) tier: Option<StringId>,
    /// The file and the line that is running in `function`, or making its call.
    pub(crate) line: Option<(StringId, u32)>,
    /// The frame at the same address that `function` was inlined in.
    pub(crate) inlined_in: Option<FrameId>,
    pub(crate) address: u64,
    /// How far into its code or native function it is.
    pub(crate) offset: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stack {
    pub(crate) parent: Option<StackId>,
    pub(crate) frame: FrameId,
}

pub(crate) struct Thread {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) name: Box<str>,
    pub(crate) process_name: Box<str>,
}

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) time_ns: u64,
    pub(crate) period: u64,
    pub(crate) thread: ThreadId,
    pub(crate) stack: StackId,
    pub(crate) event: u16,
}

impl Tables {
    /// Innermost first.
    pub(crate) fn frames_of(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        iter::successors(Some(stack), |&it| self[it].parent).map(|it| self[it].frame)
    }

    /// `frame`, and then each that it was inlined in.
    pub(crate) fn frames_at(&self, frame: FrameId) -> impl Iterator<Item = &Frame> {
        iter::successors(Some(&self[frame]), |it| Some(&self[it.inlined_in?]))
    }

    pub(crate) fn has_callers(&self) -> bool {
        self.stacks.iter().any(|it| it.parent.is_some() && self[it.frame].inlined_in.is_none())
    }

    /// The function whose machine code a sample was in.
    pub(crate) fn sampled_function(&self, sample: &Sample) -> FunctionId {
        self.frames_at(self[sample.stack].frame).last().expect("it has the first").function
    }

    pub(crate) fn text(&self, id: StringId) -> Cow<'_, str> {
        of_bytes(&self[id])
    }

    pub(crate) fn tier(&self, frame: &Frame) -> Cow<'_, str> {
        match (frame.tier, &self[frame.function]) {
            (Some(stated), _) => self.text(stated),
            (None, Function { kind: Kind::Named, name, .. }) => {
                Name::of(name).tier_or_default().into()
            }
            (None, function) => function.kind.name().into(),
        }
    }
}
