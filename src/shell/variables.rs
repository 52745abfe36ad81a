//! Tells the variables that are safe to set from those that could change what a program does.

use std::fmt;

use super::Word;
use super::args::is_one_of;
use crate::lang::toolchains;
use crate::text::pattern;

/// A variable that a command line sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub name: String,
    pub value: Word,
}

impl Assignment {
    /// Reads a word of the form `NAME=VALUE`.
    pub fn of(word: &Word) -> Self {
        let (name, value) = word.text.split_once('=').unwrap_or((&word.text, ""));
        Self { name: name.to_owned(), value: word.with_text(value) }
    }

    /// Whether it is safe in any program's environment.
    pub fn is_harmless(&self) -> bool {
        is_harmless_assignment(&self.name, &self.value.text)
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value.text)
    }
}

/// Whether the word has the form `NAME=VALUE`.
pub fn is_assignment(word: &str) -> bool {
    pattern!(r"^[A-Za-z_]\w*=").is_match(word)
}

/// Whether the variable is safe to put in any program's environment.
pub fn is_harmless(name: &str) -> bool {
    toolchains::variables().harmless.matches(name)
}

/// Whether this value of the variable is safe, as an editor is that does nothing.
pub fn is_harmless_assignment(name: &str, value: &str) -> bool {
    let is_editor_or_pager = pattern!("^((GIT|GIT_SEQUENCE|GH)_)?(EDITOR|PAGER)$").is_match(name);
    let only_labels = pattern!("^GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)$").is_match(name)
        || is_one_of(name, "GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_MERGE_AUTOEDIT GH_PROMPT_DISABLED");
    is_harmless(name) || only_labels || (is_editor_or_pager && is_idle_program(value))
}

/// Whether the command, as an editor or a pager, leaves its text as it is.
pub fn is_idle_program(command: &str) -> bool {
    command.is_empty() || is_one_of(command, "true : cat")
}

/// Whether only the script itself reads the variable. By convention such names are in lower case, though so are
/// `http_proxy` and its kin.
pub fn is_scripts_own(name: &str) -> bool {
    pattern!("^[a-z_][a-z0-9_]*$").is_match(name) && !name.ends_with("_proxy")
}

/// Whether the variable changes how the shell reads the rest of the line.
pub fn is_shells_own(name: &str) -> bool {
    name.starts_with("BASH") || is_one_of(name, "IFS HOME PWD OLDPWD TMPDIR GLOBIGNORE SHELLOPTS PS4 POSIXLY_CORRECT")
}
