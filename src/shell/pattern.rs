//! Recognises, when a program really starts, the part of a command line that was judged beforehand.

use std::mem::{Discriminant, discriminant};
use std::path::{Path, PathBuf};

use super::{Part, Risk, Word, git, hazard};

/// The calls that one part of a command line may turn out to make.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandPattern {
    /// An unknown word stands for any number of arguments.
    words: Vec<Word>,
    folders: Vec<PathBuf>,
    risk: Option<Discriminant<Risk>>,
}

impl CommandPattern {
    pub fn of(part: &Part) -> Self {
        Self { words: part.words.clone(), folders: part.folders.clone(), risk: risk_of(&part.texts()) }
    }

    /// The same git subcommand with any arguments, since a glob may match other files by the time that it runs.
    pub fn of_git_subcommand(part: &Part) -> Self {
        let mut pattern = Self::of(part);
        pattern.words.truncate(git::subcommand_index(&part.words) + 1);
        pattern.words.push(Word::unknown("…"));
        pattern
    }

    pub fn program(&self) -> &str {
        &self.words[0].text
    }

    pub fn names_folder(&self, folder: &Path) -> bool {
        self.folders.iter().any(|own| own == folder)
    }

    /// The unknown words must not bring a risk, or an option that runs a program, which the judged words did not show.
    pub fn matches(&self, words: &[String]) -> bool {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        self.fits(&words) && is_self_contained(&words) && risk_of(&words).is_none_or(|risk| Some(risk) == self.risk)
    }

    fn fits(&self, words: &[&str]) -> bool {
        let runs: Vec<Vec<&str>> = self.words.split(|word| !word.is_literal).map(super::args::texts).collect();
        let [first, middle @ .., last] = &runs[..] else { return runs[0] == words };
        let Some(mut rest) = words.strip_prefix(&first[..]).and_then(|rest| rest.strip_suffix(&last[..])) else {
            return false;
        };
        for run in middle.iter().filter(|run| !run.is_empty()) {
            let Some(at) = rest.windows(run.len()).position(|window| window == run) else { return false };
            rest = &rest[at + run.len()..];
        }
        true
    }
}

fn risk_of(words: &[&str]) -> Option<Discriminant<Risk>> {
    hazard(words)?.risk().map(discriminant)
}

/// Whether no argument makes the program run another program of the command line's choosing.
pub fn is_self_contained(words: &[&str]) -> bool {
    match words {
        ["git", ..] => git::is_self_contained(words),
        // What follows `--` is handed on to git.
        ["gh" | "glab", ..] => !words.contains(&"--"),
        _ => true,
    }
}
