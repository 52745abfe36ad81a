//! A parsed command line: the programs that it runs and the files that it redirects.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::args::{self, base_name, is_one_of};
use super::{Assignment, Word, git, interpreters};

/// Everything that a command line may do, flattened: the parts of all its branches, loops and substitutions.
#[derive(Debug, Default)]
pub struct Script {
    pub source: String,
    /// The folder that it starts in.
    pub folder: PathBuf,
    pub parts: Vec<Part>,
    pub redirects: Vec<Redirect>,
    /// Why `parts` may not be all that runs.
    pub unclear: Option<String>,
    /// The first shell construct that is more than reading, such as changing `PATH` or defining a function.
    pub side_effect: Option<String>,
    /// The names of the variables that it sets, other than in front of one program.
    pub assigned: Vec<String>,
    /// The variables that it sets with `export`, which are not counted as a side effect.
    pub exports: Vec<Assignment>,
    /// Whether a download is run as a script, as in `curl … | sh`.
    pub runs_download: bool,
    /// Whether it starts something in the background with `&`.
    pub backgrounds: bool,
    /// Whether a pipe, `||`, `;` or `!` could hide the failure of a part from the exit code.
    pub masks_status: bool,
}

/// One program with its arguments.
#[derive(Clone, Debug, Default)]
pub struct Part {
    pub words: Vec<Word>,
    /// The folders that it may run in. There are several if an earlier `cd` may or may not have happened.
    pub folders: Vec<PathBuf>,
    /// The words of the wrappers around it, such as `uv run`.
    pub prefix: Vec<String>,
    /// Whether it does nothing but start another part, which is judged by itself.
    pub is_wrapper: bool,
    /// Whether a launcher such as `npx` or `uv run` starts it, which may run the project's code first.
    pub is_launched: bool,
    /// The name of a variable that is set for it and can change what it does.
    pub variable: Option<String>,
    /// All the variables that are set for it.
    pub assignments: Vec<Assignment>,
    /// The here-document on its standard input.
    pub heredoc: Option<String>,
}

/// A file that the shell opens for a command.
#[derive(Debug)]
pub struct Redirect {
    pub target: Word,
    /// The folders that a relative `target` may start from.
    pub folders: Vec<PathBuf>,
    pub writes: bool,
    /// The indexes of the parts that it applies to, where those are known.
    pub parts: Range<usize>,
}

impl Part {
    /// The program's name without its folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| base_name(&word.text))
    }

    /// The words after the program.
    pub fn args(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    pub fn texts(&self) -> Vec<&str> {
        args::texts(&self.words)
    }

    /// The words as a rule would spell them, without options before the subcommand: `git -C . tag` is `git tag`.
    pub fn plain_words(&self) -> Vec<Word> {
        let subcommand_index = match self.program() {
            "git" => git::subcommand_index(&self.words),
            "cargo" if self.words.get(1).is_some_and(|word| word.text.starts_with('+')) => 2,
            _ => 1,
        };
        self.words.iter().take(1).chain(self.words.iter().skip(subcommand_index)).cloned().collect()
    }

    /// Whether the program comes from `PATH` or a system folder, so that it is the one that everyone knows by its name.
    pub fn is_standard_program(&self) -> bool {
        self.words.first().is_some_and(|word| {
            let folder = word.text.rsplit_once('/').map(|(folder, _)| folder);
            word.is_literal && folder.is_none_or(|folder| is_one_of(folder, "/bin /usr/bin /usr/local/bin"))
        })
    }

    /// The file that holds the code that the part runs, if the command names one.
    pub fn script(&self) -> Option<&Word> {
        if interpreters::is_interpreter(self) {
            self.args().iter().find(|word| !word.text.starts_with('-'))
        } else {
            self.words.first().filter(|word| word.text.contains('/'))
        }
    }

    /// Notes a `NAME=VALUE` that is set for this part alone.
    pub fn set_variable(&mut self, assignment: Assignment) {
        if !assignment.is_harmless() {
            self.variable = Some(assignment.name.clone());
        }
        self.assignments.push(assignment);
    }
}

impl Script {
    /// Whether the shell does nothing but run the parts, with their redirections.
    pub fn is_only_programs(&self) -> bool {
        self.unclear.is_none() && self.side_effect.is_none() && self.exports.is_empty()
    }

    /// The one program that runs, if the script is no more than `[cd DIR &&] program args`.
    pub fn sole_part(&self) -> Option<&Part> {
        if !self.is_only_programs() || self.backgrounds || self.masks_status {
            return None;
        }
        let parts: Vec<&Part> = self.parts.iter().filter(|part| !part.is_wrapper && part.program() != "cd").collect();
        if let [part] = parts[..] { Some(part) } else { None }
    }

    /// Some models send a patch as an `apply_patch` command. Returns the patch and the folder that its paths start
    /// from, if the script is no more than that.
    pub fn as_patch(&self) -> Option<(&str, &Path)> {
        let only_prepares = |part: &&Part| part.is_wrapper || matches!(part.texts()[..], ["cd", _] | ["cat"]);
        let others: Vec<&Part> = self.parts.iter().filter(|part| !only_prepares(part)).collect();
        let [patcher] = others[..] else { return None };
        if !is_one_of(patcher.program(), "apply_patch applypatch") {
            return None;
        }
        let heredoc = self.parts.iter().find_map(|part| part.heredoc.as_deref());
        let argument = patcher.args().first().filter(|word| word.is_literal).map(|word| word.text.as_str());
        Some((heredoc.or(argument)?, patcher.folders.first()?))
    }

    /// Only the first reason is kept.
    pub(super) fn mark_unclear(&mut self, why: &str) {
        self.unclear.get_or_insert_with(|| why.to_owned());
    }

    /// Only the first side effect is kept.
    pub(super) fn mark_side_effect(&mut self, what: &str) {
        self.side_effect.get_or_insert_with(|| what.to_owned());
    }
}
