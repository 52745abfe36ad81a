//! Tells whether a command changes something on a server, from the table in `tools.toml`.
//!
//! For a tool that works on a server, the table lists what only reads, so that a verb that is new or unknown to us
//! counts as a change.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Part;
use super::args::{before_equals, is_one_of, texts};
use super::verbs::{self, VerbKind, Vocabulary};
use crate::lang::toolchains::matches_word;

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("tools.toml")).expect("the built-in table of tools is valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    verbs: Vocabulary,
    #[serde(rename = "tool")]
    tools: Vec<Tool>,
}

/// One entry of the table. Each string is a list of words, and each `Vec` a list of patterns.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tool {
    names: String,
    /// Whether it works on a server, so that every command counts as a change unless it is known to read.
    remote: bool,
    /// The options that may stand before the verb and take a value.
    valued: String,
    /// Those that take none.
    flags: String,
    /// The commands that stay on this machine.
    offline: Vec<String>,
    /// The commands that change nothing on the server. Without this list, the common verbs decide.
    reads: Vec<String>,
    changes: Vec<String>,
    /// The commands that print a secret.
    secrets: Vec<String>,
    login: Option<Login>,
}

/// What a tool needs in order to sign in, and the sandbox keeps from it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    /// Whether it has to run outside the sandbox, as it uses the system's keyring and runs git.
    pub outside: bool,
    /// Otherwise, the paths under the home folder that it has to see.
    pub folders: String,
    /// Whether it also writes there, to keep its tokens fresh. A tool that runs the project's code may not.
    pub writable: bool,
    /// The prefixes of the variables that choose its account or its server.
    pub variables: String,
}

/// How a command deals with a server, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contact {
    /// It stays on this machine, or nothing says otherwise.
    None,
    Reads,
    /// Only a common verb such as `deploy` suggests a change, which needs the network to happen.
    MayChange,
    ShowsSecret,
    Changes,
}

/// What one command asks of its tool.
#[derive(Debug)]
pub struct Call {
    pub contact: Contact,
    /// The operands up to the verb, such as `pr merge`.
    pub verb: Vec<String>,
    /// Whether the tool is one that works on a server.
    pub is_remote_tool: bool,
    pub login: Option<&'static Login>,
}

pub fn vocabulary() -> &'static Vocabulary {
    &TABLE.verbs
}

fn tool(program: &str) -> Option<&'static Tool> {
    // Launchers such as `npx` take `name@version`.
    let name = program.split('@').next().unwrap_or(program);
    TABLE.tools.iter().find(|tool| is_one_of(name, &tool.names))
}

/// Judges a command by the gravest of the ways in which its arguments can be read.
pub fn call(program: &str, args: &[&str]) -> Call {
    let unknown_tool = Tool::default();
    let known_tool = tool(program);
    let tool = known_tool.unwrap_or(&unknown_tool);
    let mut gravest = Call {
        contact: Contact::None,
        verb: Vec::new(),
        is_remote_tool: tool.remote,
        login: known_tool.and_then(|tool| tool.login.as_ref()),
    };
    if only_asks_for_help(args) {
        return gravest;
    }
    for operands in operand_readings(program, args) {
        let operands: Vec<&str> = operands.into_iter().copied().collect();
        let contact = tool.contact(&operands, args);
        if contact > gravest.contact {
            gravest.contact = contact;
            gravest.verb = operands[..tool.verb_length(&operands)].iter().map(|word| word.to_string()).collect();
        }
    }
    gravest
}

/// What the part needs in order to sign in, if it contacts a server with a login that the sandbox hides.
pub fn login_needed(part: &Part) -> Option<&'static Login> {
    let call = call(part.program(), &texts(part.args()));
    if call.contact == Contact::None { None } else { call.login }
}

/// After another option, `--help` could be that option's value.
fn only_asks_for_help(args: &[&str]) -> bool {
    match args {
        ["--version" | "-version"] => true,
        [before @ .., "--help" | "-help" | "-h"] => before.iter().all(|arg| verbs::is_name(arg)),
        _ => false,
    }
}

/// The lists of operands that `args` may hold. A word after an option that we do not know may be its value, so the
/// first list has all such words, and each further list has one fewer.
pub fn operand_readings<'a, W: AsRef<str>>(program: &str, args: &'a [W]) -> Vec<Vec<&'a W>> {
    /// A verb stands near the front, so later words need not be doubted.
    const MAX_DOUBTFUL_WORDS: usize = 32;

    let valued = tool(program).map_or("", |tool| &tool.valued);
    let flags = tool(program).map_or("", |tool| &tool.flags);
    let mut operands = Vec::new();
    let mut doubtful = Vec::new();
    let mut follows_unknown_option = false;
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let text = arg.as_ref();
        // Before the verb, a word such as yarn's `workspace` acts as an option too.
        let may_be_option = text.starts_with(['-', '+']) || operands.len() == doubtful.len();
        if may_be_option && is_one_of(text, valued) {
            args.next();
            follows_unknown_option = false;
        } else if may_be_option && is_one_of(text, flags) {
            follows_unknown_option = false;
        } else if text.starts_with(['-', '+']) {
            follows_unknown_option = text.starts_with('-') && text != "--" && !text.contains('=');
        } else {
            if std::mem::take(&mut follows_unknown_option) {
                doubtful.push(operands.len());
            }
            operands.push(arg);
        }
    }
    let without = |dropped: &[usize]| {
        operands.iter().enumerate().filter(|(at, _)| !dropped.contains(at)).map(|(_, word)| *word).collect()
    };
    (0..=doubtful.len().min(MAX_DOUBTFUL_WORDS)).map(|count| without(&doubtful[..count])).collect()
}

impl Tool {
    fn contact(&self, operands: &[&str], args: &[&str]) -> Contact {
        let is_in = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, operands, args));
        if is_in(&self.secrets) {
            return Contact::ShowsSecret;
        }
        if is_in(&self.changes) {
            return if args.contains(&"--dry-run") { Contact::None } else { Contact::Changes };
        }
        if is_in(&self.offline) {
            return Contact::None;
        }
        let mut kinds = operands.iter().filter_map(|word| vocabulary().kind(word));
        if !self.remote {
            let is_changing = kinds.find(|kind| *kind != VerbKind::Running) == Some(VerbKind::Changing);
            return if is_changing { Contact::MayChange } else { Contact::None };
        }
        let only_reads =
            if self.reads.is_empty() { kinds.next() == Some(VerbKind::Reading) } else { is_in(&self.reads) };
        if only_reads { Contact::Reads } else { Contact::Changes }
    }

    /// How many of the operands make up the verb, with the groups before it.
    fn verb_length(&self, operands: &[&str]) -> usize {
        let patterns = || self.reads.iter().chain(&self.changes).chain(&self.secrets);
        let is_group = |length: usize| {
            patterns().any(|pattern| {
                let words: Vec<&str> = pattern.split(' ').filter(|word| !word.starts_with('-')).collect();
                // A pattern of any operands, such as `* * --flag`, says nothing about groups.
                words.len() > length
                    && words[length] != "*"
                    && words.iter().zip(&operands[..length]).all(|(word, operand)| matches_word(word, operand))
            })
        };
        let is_read = |length: usize| self.reads.iter().any(|pattern| matches(pattern, &operands[..length], &[]));
        if !self.reads.is_empty() {
            return (1..operands.len()).find(|length| is_read(*length) || !is_group(*length)).unwrap_or(operands.len());
        }
        let is_verb = |word: &&str| vocabulary().kind(word).is_some_and(|kind| kind != VerbKind::Running);
        match operands.iter().position(is_verb) {
            Some(at) => at + 1,
            None => operands.iter().take_while(|word| verbs::is_name(word)).count(),
        }
    }
}

fn matches(pattern: &str, operands: &[&str], args: &[&str]) -> bool {
    let mut operands = operands.iter();
    pattern.split(' ').all(|word| {
        if word.starts_with('-') {
            args.iter().any(|arg| matches_word(word, before_equals(arg)))
        } else {
            operands.next().is_some_and(|operand| matches_word(word, operand))
        }
    })
}
