//! Recognises shells and other interpreters, and the ways in which a download can be fed to one.

use super::Part;
use super::args::{is_one_of, texts};
use crate::text::pattern;

const SHELLS: &str = "sh bash zsh dash ksh ash fish";

pub fn is_shell(part: &Part) -> bool {
    is_one_of(part.program(), SHELLS)
}

pub fn is_interpreter(part: &Part) -> bool {
    is_interpreter_named(part.program())
}

pub fn is_interpreter_named(program: &str) -> bool {
    is_one_of(program, SHELLS) || pattern!(r"^(python[\d.]*|node|perl|ruby|php|source|\.|eval)$").is_match(program)
}

pub fn downloads(part: &Part) -> bool {
    is_one_of(part.program(), "curl wget fetch http aria2c")
}

/// Whether the part is an interpreter that takes its code from standard input.
pub fn runs_its_input(part: &Part) -> bool {
    let args = texts(part.args());
    let names_script = args.iter().any(|arg| !arg.starts_with('-') && *arg != "/dev/stdin");
    is_interpreter(part) && (!names_script || args.contains(&"-") || args.contains(&"-s"))
}

/// Whether the part is an interpreter whose code may come from a substitution, as in `sh -c "$(curl …)"`.
pub fn runs_substitution(part: &Part) -> bool {
    is_interpreter(part) && part.script().is_none_or(|code| !code.is_literal)
}
