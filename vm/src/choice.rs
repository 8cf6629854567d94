//! Options that are chosen by name.

/// A name that is none of the choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {what} {name:?}; choose from {choices}")]
pub struct UnknownName {
    what: &'static str,
    name: String,
    choices: String,
}

/// Finds the choice that is called `name`.
pub(crate) fn choose<T: Copy>(
    what: &'static str,
    name: &str,
    choices: &[T],
    name_of: fn(T) -> &'static str,
) -> Result<T, UnknownName> {
    let found = choices.iter().find(|&&choice| name_of(choice) == name);
    found.copied().ok_or_else(|| {
        let names: Vec<_> = choices.iter().copied().map(name_of).collect();
        UnknownName { what, name: name.to_owned(), choices: names.join(", ") }
    })
}

/// `Display` and `FromStr` for an enum that has `ALL` and `name`.
macro_rules! named_choice {
    ($choice:ty, $what:literal) => {
        impl std::fmt::Display for $choice {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $choice {
            type Err = crate::UnknownName;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                crate::choice::choose($what, name, Self::ALL, Self::name)
            }
        }
    };
}
pub(crate) use named_choice;
