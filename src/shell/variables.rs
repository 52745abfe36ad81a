//! Tells the variables that are safe to set from those that could change what a program does.

use super::args::is_one_of;

/// These change how a program reports, not what it runs.
const HARMLESS: &str = "LANG LANGUAGE TZ TERM CI NO_COLOR FORCE_COLOR COLUMNS LINES DEBUG RUST_BACKTRACE RUST_LOG
    NODE_ENV RUST_TEST_THREADS CARGO_TERM_COLOR PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED PYTHONHASHSEED PYTHONWARNINGS";

/// Whether the variable is safe to put in any program's environment.
pub fn is_harmless(name: &str) -> bool {
    name.starts_with("LC_") || is_one_of(name, HARMLESS)
}

/// Whether only the script itself reads the variable. By convention such names are in lower case, though so are
/// `http_proxy` and its kin.
pub fn is_scripts_own(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') && !name.ends_with("_proxy")
}
