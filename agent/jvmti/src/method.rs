//! A Java method's name, file and lines, in the form that people read.

use std::borrow::Cow;

use crate::jvmti::{Env, LineEntry, MethodId};

/// For a method whose class has been unloaded, or whose JVM is ending.
const UNKNOWN_METHOD: &str = "[unknown method]";
/// An inlined method with no file at all would be taken to be in its caller's.
const UNKNOWN_FILE: &str = "[unknown]";

pub(crate) struct Method {
    /// Such as `java.lang.String.indexOf(java.lang.String, int)`.
    pub(crate) name: String,
    /// Such as `java/lang/String.java`.
    pub(crate) source_file: String,
    /// In any order, as in a class file. Empty if that has none.
    pub(crate) lines: Vec<LineEntry>,
}

impl Method {
    /// Takes whatever the JVM can still tell.
    pub(crate) fn look_up(env: Env, id: MethodId) -> Self {
        let class = env.declaring_class(id);
        let class_name = class.as_ref().map(|class| type_name(&decode(&class.signature)));
        let name = env.method_name(id).zip(class_name).map(|((name, descriptor), class_name)| {
            format!("{class_name}.{}({})", decode(&name), parameters(&decode(&descriptor)))
        });
        let source_file = class
            .and_then(|class| Some(path(&decode(&class.signature), &decode(&class.source_file?))));
        Self {
            name: name.unwrap_or_else(|| UNKNOWN_METHOD.into()),
            source_file: source_file.unwrap_or_else(|| UNKNOWN_FILE.into()),
            lines: env.line_table(id),
        }
    }

    /// The line of a bytecode, or 0. A negative index is HotSpot's mark for the method's entry.
    pub(crate) fn line_at(&self, bytecode_index: i32) -> u32 {
        let index = i64::from(bytecode_index.max(0));
        let earlier = self.lines.iter().filter(|entry| entry.start_index <= index);
        let entry = earlier.max_by_key(|entry| entry.start_index);
        entry.and_then(|entry| entry.line.try_into().ok()).unwrap_or(0)
    }
}

/// From the JVM's modified UTF-8.
pub(crate) fn decode(text: &[u8]) -> Cow<'_, str> {
    cesu8::from_java_cesu8(text).unwrap_or_else(|_| String::from_utf8_lossy(text))
}

fn path(class_signature: &str, file: &str) -> String {
    match class_signature.strip_prefix('L').and_then(|name| name.rsplit_once('/')) {
        Some((package, _)) => format!("{package}/{file}"),
        None => file.into(),
    }
}

fn parameters(descriptor: &str) -> String {
    let mut rest = descriptor.strip_prefix('(').unwrap_or_default();
    let mut names = Vec::new();
    while let Some((first, others)) = split_type(rest) {
        names.push(type_name(first));
        rest = others;
    }
    names.join(", ")
}

fn split_type(types: &str) -> Option<(&str, &str)> {
    let element = types.trim_start_matches('[');
    let element_bytes = match element.chars().next()? {
        ')' => return None,
        'L' => element.find(';')? + 1,
        letter => letter.len_utf8(),
    };
    types.split_at_checked(types.len() - element.len() + element_bytes)
}

fn type_name(signature: &str) -> String {
    let element = signature.trim_start_matches('[');
    let name = match element {
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "Z" => "boolean",
        _ => element.strip_prefix('L').and_then(|it| it.strip_suffix(';')).unwrap_or(element),
    };
    // A hidden class has a dot in its signature where `Class.getName` has a slash.
    let parts: Vec<_> = name.split('.').map(|part| part.replace('/', ".")).collect();
    parts.join("/") + &"[]".repeat(signature.len() - element.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_written_as_java_writes_them() {
        assert_eq!(
            parameters("(BCDFIJSZ[[La/L);[I)La/B;"),
            "byte, char, double, float, int, long, short, boolean, a.L)[][], int[]"
        );
        assert_eq!(parameters("()V"), "");
        assert_eq!(type_name("La/B$$Lambda$1.0x0800;"), "a.B$$Lambda$1/0x0800");
        assert_eq!(path("LTop;", "Top.java"), "Top.java");
    }

    #[test]
    fn a_damaged_descriptor_gives_what_precedes_the_damage() {
        assert_eq!(["", "(I[", "(ILa", "(é"].map(parameters), ["", "int", "int", "é"]);
    }
}
