//! Recognises the words that are only known at run time, and yet can be neither an option nor a private file.

use std::path::Path;

use super::Word;
use crate::lang::toolchains::{self, Expression};
use crate::text::pattern;
use crate::workspace::kinds;

/// A word of the form `BEFORE$(COMMAND)AFTER`.
struct Substituted<'a> {
    before: &'a str,
    after: &'a str,
}

impl<'a> Substituted<'a> {
    fn of(word: &'a Word, commands: &[Expression]) -> Option<Self> {
        let (before, rest) = word.text.split_once("$(")?;
        let (command, after) = rest.split_once(')')?;
        if commands.iter().any(|known| known.matches(command)) { Some(Self { before, after }) } else { None }
    }
}

/// Whether the word is known, or names what may be read unasked: the output of a `<(…)`, which is judged by itself, or
/// a path among the dependencies, such as `$(go env GOMODCACHE)/golang.org`.
pub fn is_known_or_readable(word: &Word) -> bool {
    word.is_literal
        || pattern!(r"^<\([^$`()]*\)$").is_match(&word.text)
        || Substituted::of(word, &toolchains::substitutions().dependencies)
            .is_some_and(|path| path.before.is_empty() && stays_among_dependencies(path.after))
}

fn stays_among_dependencies(rest: &str) -> bool {
    let Some(top) = rest.split('/').nth(1) else { return rest.is_empty() };
    // If the command fails and prints nothing, the rest is an absolute path.
    let is_harmless_alone = top == "lib" || (!top.contains('*') && !Path::new("/").join(top).exists());
    is_harmless_alone && pattern!(r"^(/[\w@*!][\w@.*!+-]*)+/?$").is_match(rest) && !kinds::is_secret(Path::new(rest))
}

/// Whether the word is known, or names commits, as `$(git merge-base main HEAD)..HEAD` does.
pub fn is_known_or_revision(word: &Word) -> bool {
    word.is_literal
        || Substituted::of(word, &toolchains::substitutions().revisions).is_some_and(|Substituted { before, after }| {
            pattern!(r"^(\w[\w/.-]*)?$").is_match(before) && pattern!(r"^([.~^][\w.~^/-]*)?$").is_match(after)
        })
}

/// Whether the word is known, or stands for files, packages or commits of the project, as `$(go list ./...)` does.
pub fn is_known_or_source(word: &Word) -> bool {
    is_known_or_revision(word)
        || Substituted::of(word, &toolchains::substitutions().sources)
            .is_some_and(|sources| sources.before.is_empty() && sources.after.is_empty())
}
