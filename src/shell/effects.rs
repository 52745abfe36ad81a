//! What a program does with its arguments. A program that is not known here may do anything.

use super::args::{is_one_of, operands, option_value, texts};
use super::tools::{self, Contact};
use super::{Part, Word, git, http, readers, substitutions, writers};
use crate::lang::toolchains::{self, Use};

/// What a program does to a file that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// It reads names and sizes, but no content.
    List,
    Read,
    Write,
    /// It moves the file to a place that the same program has a `Write` for.
    MoveAway,
    Delete,
}

/// What is known of what one part of a command does.
#[derive(Debug, Default)]
pub struct Effects {
    /// Whether it is sure to change nothing and to run no other code.
    pub read_only: bool,
    /// The arguments that name files. Unless the part is read-only, it may touch others too.
    pub touches: Vec<(Touch, Word)>,
    pub wants_network: bool,
    pub writes_git: bool,
}

impl Effects {
    pub(super) fn read_only_if(read_only: bool) -> Self {
        Self { read_only, ..Self::default() }
    }

    /// Adds the files that `words` name. A lone `-` is a standard stream, not a file.
    pub(super) fn touching<'a>(mut self, touch: Touch, words: impl IntoIterator<Item = &'a Word>) -> Self {
        self.touches.extend(words.into_iter().filter(|word| word.text != "-").map(|word| (touch, word.clone())));
        self
    }
}

pub fn effects(part: &Part) -> Effects {
    if part.is_wrapper {
        return Effects::read_only_if(true);
    }
    let program = part.program();
    let args = part.args();
    let mut effects = if program == "git" {
        git::effects(part)
    } else {
        readers::effects(program, args)
            .or_else(|| writers::effects(program, args))
            .or_else(|| report_effects(program, args))
            .unwrap_or_else(|| other_effects(program, args))
    };
    effects.read_only &= part.is_standard_program();
    effects
}

/// The little that is known of programs that are neither plain readers nor plain writers.
fn other_effects(program: &str, words: &[Word]) -> Effects {
    let args = texts(words);
    let effects = Effects { wants_network: wants_network(program, &args), ..Effects::default() };
    match program {
        "source" | "." => effects.touching(Touch::Read, words.first()),
        "gh" | "glab" => effects.touching(Touch::Write, &download_targets(words)),
        "curl" | "wget" => {
            let output = option_value(words, if program == "wget" { "O" } else { "o" }, "output");
            effects.touching(Touch::Write, output.iter().filter(|file| file.text != "/dev/null"))
        }
        _ => effects,
    }
}

/// Where `gh` or `glab` puts a clone or a download.
fn download_targets(words: &[Word]) -> Vec<Word> {
    let mut targets: Vec<Word> = match &operands(words, "-R --repo -u --upstream-remote-name")[..] {
        [_, verb, _, folder, ..] if verb.text == "clone" => vec![(*folder).clone()],
        [_, verb, ..] if is_one_of(&verb.text, "clone download") => vec![Word::literal(".")],
        _ => return Vec::new(),
    };
    targets.extend(
        [("D", "dir"), ("O", "output")].into_iter().filter_map(|(short, long)| option_value(words, short, long)),
    );
    targets
}

/// Returns `None` unless the table of toolchains says that the command only reports.
fn report_effects(program: &str, words: &[Word]) -> Option<Effects> {
    let call = toolchains::call(program, &texts(words))?;
    match call.listed_use()? {
        Use::Reads => {
            let selected: Vec<Word> = call.selected.iter().map(|value| Word::literal(value)).collect();
            let effects = Effects::read_only_if(words.iter().all(substitutions::is_known_or_readable));
            Some(effects.touching(Touch::List, &selected).touching(Touch::Read, operands(words, "")))
        }
        Use::Inspects => Some(Effects::default()),
        Use::Checks(_) => None,
    }
}

fn wants_network(program: &str, args: &[&str]) -> bool {
    let subcommand = args.iter().copied().find(|arg| !arg.starts_with(['-', '+'])).unwrap_or_default();
    match program {
        "curl" | "wget" => !http::is_local_request(args),
        "ssh" | "scp" => true,
        _ if matches!(tools::call(program, args).contact, Contact::Reads | Contact::ShowsSecret | Contact::Changes) => {
            true
        }
        "cargo" => is_one_of(subcommand, "fetch add update install search info"),
        "go" => is_one_of(subcommand, "get install mod"),
        "npm" | "pnpm" | "yarn" | "bun" | "pip" | "pip3" | "uv" | "poetry" | "bundle" | "gem" => {
            is_one_of(subcommand, "install i ci add update sync lock download view pip")
        }
        _ => args.starts_with(&["-m", "pip", "install"]),
    }
}
