//! Recognises `find … | xargs grep` and its like. They read no more than `grep -r` does, so they need not ask.
//! Nor does a check that is given its files in that way.

use super::args::{are_literal, has_flag, is_one_of, texts};
use super::{Part, Word};
use crate::text::pattern;

/// Whether no file name, even one that looks like an option, can make the program write or run anything.
pub fn is_safe_searcher(program: &str) -> bool {
    is_one_of(program, "grep egrep fgrep")
}

/// Whether these stages of a pipeline print nothing but names of files under the folders that they are judged on.
pub fn only_list_files(stages: &[Part]) -> bool {
    let Some((first, rest)) = stages.split_first() else { return false };
    stages.iter().all(|part| part.is_standard_program() && are_literal(&part.words))
        && lists_files(first)
        && rest.iter().all(only_picks_lines)
}

fn lists_files(part: &Part) -> bool {
    let args = texts(part.args());
    match part.program() {
        "find" => !args.iter().any(|arg| is_one_of(arg, "-printf -ls -exec -execdir -ok -okdir")),
        "git" => args.first() == Some(&"ls-files") && !has_flag(&args, "", &["format"]),
        "grep" | "rg" => args.iter().any(|arg| pattern!("^(-[rinwEFIZ0]*l[rinwEFIZ0]*|--files)$").is_match(arg)),
        _ => false,
    }
}

fn only_picks_lines(part: &Part) -> bool {
    match part.texts()[..] {
        ["sort" | "head"] | ["grep", "-v", _] => true,
        ["head", count] | ["head", "-n", count] => count.parse::<i32>().is_ok(),
        _ => false,
    }
}

/// If `stage` is `xargs grep …` or `xargs CHECK …`, drops the unknown word that stands for the files from its input.
/// Call this only when [`only_list_files`] holds for the stages before it.
pub fn treat_as_sweep(stage: &mut [Part]) {
    let [xargs, launchers @ .., program] = stage else { return };
    let options = texts(xargs.args()).into_iter().take_while(|arg| arg.starts_with('-')).collect::<Vec<_>>();
    let is_search = launchers.is_empty() && is_safe_searcher(program.program());
    if xargs.program() == "xargs"
        && options.iter().all(|option| is_one_of(option, "-0 -r --null --no-run-if-empty"))
        && launchers.iter().all(|launcher| launcher.is_wrapper)
        && (is_search || super::stage(&program.texts()).is_some())
        && program.words.last() == Some(&Word::unknown("…"))
    {
        program.words.pop();
    }
}
