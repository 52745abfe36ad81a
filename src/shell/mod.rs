//! Understands shell commands: which programs run, on which files, with what effect.

mod checks;
mod effects;
mod git;
mod hazards;
mod parse;
mod word;
mod wrappers;

use std::path::{Path, PathBuf};

pub use checks::{Stage, stage};
pub use effects::{Effects, Touch, effects};
pub use hazards::{Hazard, Reach, hazard};
pub use parse::parse;
pub use word::Word;

/// Everything that a command line may do, flattened.
#[derive(Debug, Default)]
pub struct Script {
    pub parts: Vec<Part>,
    pub redirects: Vec<Redirect>,
    /// Why `parts` may not be all that runs.
    pub unclear: Option<String>,
    /// Shell constructs that are more than reading, such as changing `PATH` or defining a function.
    pub side_effect: Option<String>,
    pub runs_download: bool,
    pub backgrounds: bool,
    /// The exit code may come from something other than the last part: a pipe, `||`, `;` or `!`.
    pub masks_status: bool,
}

/// One program with its arguments.
#[derive(Clone, Debug, Default)]
pub struct Part {
    pub words: Vec<Word>,
    /// The folders it may run in; several where an earlier `cd` is conditional.
    pub folders: Vec<PathBuf>,
    /// The words of the wrappers around it, as in `uv run`.
    pub prefix: Vec<String>,
    /// It only starts another part, which is judged by itself.
    pub is_wrapper: bool,
    /// A variable set for it that can change what it does.
    pub variable: Option<String>,
    pub heredoc: Option<String>,
}

#[derive(Debug)]
pub struct Redirect {
    pub target: Word,
    pub folders: Vec<PathBuf>,
    pub writes: bool,
}

impl Part {
    /// The program's name without its folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| base_name(&word.text))
    }

    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| word.text.as_str()).collect()
    }

    /// The words as a rule would spell them: `git -C . tag` is `git tag`.
    pub fn plain_words(&self) -> Vec<Word> {
        let skipped = match self.program() {
            "git" => git::subcommand_index(&self.words),
            "cargo" if self.words.get(1).is_some_and(|word| word.text.starts_with('+')) => 2,
            _ => 1,
        };
        self.words.iter().take(1).chain(self.words.iter().skip(skipped)).cloned().collect()
    }

    /// Whether the name is the program that everyone knows by it, rather than one from the workspace.
    pub fn is_standard_program(&self) -> bool {
        self.words.first().is_some_and(|word| {
            let folder = word.text.rsplit_once('/').map(|(folder, _)| folder);
            word.is_literal && folder.is_none_or(|folder| ["/bin", "/usr/bin", "/usr/local/bin"].contains(&folder))
        })
    }
}

impl Script {
    /// The one program that runs, if the script is no more than `[cd DIR &&] program args`.
    pub fn sole_part(&self) -> Option<&Part> {
        let mut parts = self.parts.iter().filter(|part| !part.is_wrapper && part.program() != "cd");
        let plain = self.unclear.is_none() && self.side_effect.is_none() && !self.backgrounds && !self.masks_status;
        parts.next().filter(|_| plain && parts.next().is_none())
    }

    /// A patch that was sent as a command, and the folder that its paths start from.
    pub fn as_patch(&self) -> Option<(&str, &Path)> {
        let is_patcher = |part: &&Part| matches!(part.program(), "apply_patch" | "applypatch");
        let patcher = self.parts.iter().find(is_patcher)?;
        let only_feeds =
            |part: &Part| part.is_wrapper || is_patcher(&part) || matches!(part.texts()[..], ["cd", _] | ["cat"]);
        let heredoc = self.parts.iter().find_map(|part| part.heredoc.as_deref());
        let patch = heredoc.or(patcher.words.get(1).filter(|word| word.is_literal).map(|word| word.text.as_str()))?;
        let alone = self.parts.iter().all(only_feeds) && self.parts.iter().filter(is_patcher).count() == 1;
        Some((patch, patcher.folders.first()?.as_path())).filter(|_| alone)
    }
}

/// The last part of a path.
pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether `args` hold one of the `short` letters, alone or bundled, or one of the `long` options, perhaps abbreviated.
fn has_flag(args: &[&str], short: &str, long: &[&str]) -> bool {
    args.iter().take_while(|arg| **arg != "--").any(|arg| match arg.strip_prefix("--") {
        Some(option) => {
            let name = option.split('=').next().unwrap_or(option);
            !name.is_empty() && long.iter().any(|long| long.starts_with(name))
        }
        None => arg.strip_prefix('-').is_some_and(|letters| letters.contains(|letter| short.contains(letter))),
    })
}

/// The arguments that are not options. `valued` are the options that take the next argument.
fn operands<'a>(args: &'a [Word], valued: &[&str]) -> Vec<&'a Word> {
    let (mut found, mut args) = (Vec::new(), args.iter());
    while let Some(arg) = args.next() {
        match arg.text.as_str() {
            "--" => found.extend(args.by_ref()),
            option if valued.contains(&option) => drop(args.next()),
            option if option.starts_with('-') => {}
            _ => found.push(arg),
        }
    }
    found
}

/// Whether `word` is one of the space-separated `words`.
fn among(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|candidate| candidate == word)
}
