//! Finds where a command stops saying what it does, and starts saying what it does that to.

use super::args::{base_name, is_one_of};
use super::tools::{self, Contact};
use super::{git, stage, writers};
use crate::text::pattern;

/// How many of a command's words say what it does.
#[derive(Debug, PartialEq)]
pub enum VerbLength {
    /// The count includes the program.
    Words(usize),
    /// It has neither a verb nor an operand, so any further word could make it do something else.
    NoVerb,
    /// It runs code from its input, so its words say nothing.
    CodeFromInput,
}

/// `is_file` says whether a word names a file, and so is no verb.
pub fn verb_length(words: &[&str], is_file: impl Fn(&str) -> bool) -> VerbLength {
    let Some((program, args)) = words.split_first() else { return VerbLength::NoVerb };
    let name = base_name(program);
    let shortest = |is_enough: &dyn Fn(&[&str]) -> bool| {
        VerbLength::Words((1..words.len()).find(|length| is_enough(&words[..*length])).unwrap_or(words.len()))
    };
    // The verb is looked for after the first `start` words, which name the code that runs.
    let verb_after = |start: usize| tools::vocabulary().verb_end(&words[start..], &is_file).map(|end| start + end);

    if name == "git" {
        return git::verb_length(words).map_or(VerbLength::NoVerb, VerbLength::Words);
    }
    if stage(words).is_some() {
        return shortest(&|start| stage(start).is_some());
    }
    let call = tools::call(name, args);
    if call.is_remote_tool && call.contact != Contact::None && !call.verb.is_empty() {
        return shortest(&|start| tools::call(name, &start[1..]).verb == call.verb);
    }
    if pattern!(r"^(python[\d.]*|node|ruby|perl|php|(ba|z|da)?sh|source|\.)$").is_match(name) {
        return match args {
            [] | ["-", ..] => VerbLength::CodeFromInput,
            ["-m", _, ..] => VerbLength::Words(verb_after(3).unwrap_or(3)),
            [option, ..] if option.starts_with('-') => VerbLength::Words(words.len()),
            _ => VerbLength::Words(verb_after(2).unwrap_or(2)),
        };
    }
    // Any argument of these can hold code, or an address.
    if is_one_of(name, "awk gawk sed find curl wget") {
        return VerbLength::Words(words.len());
    }
    if writers::effects(name, &[]).is_some() {
        return VerbLength::Words(1);
    }
    match verb_after(1) {
        Some(length) => VerbLength::Words(length),
        // A script of the project is what the user approves, whichever files it is given.
        None if program.contains('/') => VerbLength::Words(1),
        None => {
            let first_operand = args.iter().position(|arg| !arg.starts_with('-'));
            first_operand.map_or(VerbLength::NoVerb, |at| VerbLength::Words(at + 2))
        }
    }
}
