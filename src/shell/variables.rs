//! Tells the variables that are safe to set from those that could change what a program does.

use super::args::is_one_of;
use crate::text::pattern;

/// These change how a program reports, not what it runs.
const HARMLESS: &str = "LANG LANGUAGE TZ TERM CI NO_COLOR FORCE_COLOR COLUMNS LINES DEBUG RUST_BACKTRACE RUST_LOG
    NODE_ENV RUST_TEST_THREADS CARGO_TERM_COLOR PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED PYTHONHASHSEED PYTHONWARNINGS";

/// Whether the variable is safe to put in any program's environment.
pub fn is_harmless(name: &str) -> bool {
    name.starts_with("LC_") || is_one_of(name, HARMLESS)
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
    name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') && !name.ends_with("_proxy")
}
