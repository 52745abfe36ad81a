//! Reads `toolchains.toml`: which commands of the common toolchains only read or check, and which launch another.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;

use super::Stage;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("toolchains.toml")).expect("the built-in table of toolchains is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    tasks: TaskWords,
    variables: Variables,
    substitutions: Substitutions,
    #[serde(rename = "launcher")]
    launchers: Vec<Launcher>,
    #[serde(rename = "toolchain")]
    toolchains: Vec<Toolchain>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskWords {
    test: String,
    lint: String,
    build: String,
    acting: String,
}

/// A regular expression of the table. It is compiled when it is first needed, as most commands need none.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Expression {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

/// The kinds of environment variable, by their names.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    pub harmless: Expression,
    pub folders: Expression,
    pub decisive: Expression,
    pub commands: Expression,
    values: BTreeMap<String, Expression>,
}

/// The commands whose output may stand among another's arguments, by what they print.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Substitutions {
    pub dependencies: Vec<Expression>,
    pub revisions: Vec<Expression>,
    pub sources: Vec<Expression>,
}

/// A command of the form `START [options] [operands] program…`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Launcher {
    /// Patterns for the words that name it.
    starts: Vec<String>,
    /// The options that take a value.
    pub valued: String,
    /// How many operands stand before the program.
    pub operands: usize,
    /// Whether any number of operands do, up to a `--`.
    pub has_separator: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Toolchain {
    names: String,
    /// The options that choose a package or a folder of the project, by their value.
    selectors: String,
    /// The options that take no value, and do not change what kind of command it is.
    switches: String,
    /// The commands that change nothing, and run none of the project's code.
    reads: Vec<String>,
    /// The commands that only report, but may run the project's code or show a setting that is private.
    inspects: Vec<String>,
    /// The checks of each stage.
    format: Vec<String>,
    lint: Vec<String>,
    types: Vec<String>,
    build: Vec<String>,
    test: Vec<String>,
    /// The words after which the names of the project's tasks follow.
    tasks: Vec<String>,
    /// The words after which one of the project's installed programs may follow.
    programs: Vec<String>,
    /// The options that name where a check writes its result.
    outputs: String,
    /// With one of these options, perhaps abbreviated, a command is not what the lists above say.
    unless: String,
    /// The same for short options, which may be bundled.
    unless_letters: String,
    /// Whether `NAME=VALUE` among its arguments sets a variable.
    takes_assignments: bool,
}

/// What a command of a toolchain is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Reads,
    Inspects,
    Checks(Stage),
}

/// A command of a known toolchain.
pub struct ToolchainCall<'a> {
    toolchain: &'static Toolchain,
    /// The arguments, without the selectors and switches that they begin with.
    pub args: Vec<&'a str>,
    /// The arguments without any selectors and switches.
    pub plain_args: Vec<&'a str>,
    /// The values of all the selectors.
    pub selected: Vec<&'a str>,
}

impl Expression {
    /// Whether it matches the whole of the text.
    pub fn matches(&self, text: &str) -> bool {
        let compile = || Regex::new(&format!("^(?:{})$", self.source)).expect("an expression of the table is valid");
        self.compiled.get_or_init(compile).is_match(text)
    }
}

impl Variables {
    /// Whether the table lists this as a value that a check may be given.
    pub fn is_listed_value(&self, name: &str, value: &str) -> bool {
        self.values.iter().any(|(names, values)| has_word(names, name) && values.matches(value))
    }
}

pub fn variables() -> &'static Variables {
    &TABLE.variables
}

pub fn substitutions() -> &'static Substitutions {
    &TABLE.substitutions
}

/// The launcher that the words begin with, and how many of them name it. The program is named without its folder.
pub fn launcher(words: &[&str]) -> Option<(&'static Launcher, usize)> {
    TABLE.launchers.iter().find_map(|launcher| {
        let rest = launcher.starts.iter().find_map(|start| after(start, words))?;
        Some((launcher, words.len() - rest.len()))
    })
}

/// What a task of this name checks, judged by the pieces of the name.
pub fn stage_of_task(name: &str) -> Option<Stage> {
    let TaskWords { test, lint, build, acting } = &TABLE.tasks;
    let has_piece_in = |list: &str| name.split([':', '-', '_', '.']).any(|piece| has_word(list, piece));
    if has_piece_in(acting) || !crate::text::pattern!(r"^[\w:][\w:.-]*$").is_match(name) {
        return None;
    }
    let stages = [(lint, Stage::Lint), (test, Stage::Test), (build, Stage::Build)];
    stages.into_iter().find(|(list, _)| has_piece_in(list)).map(|(_, stage)| stage)
}

/// `program` is named without its folder.
pub fn call<'a>(program: &str, args: &[&'a str]) -> Option<ToolchainCall<'a>> {
    let toolchain = TABLE.toolchains.iter().find(|toolchain| has_word(&toolchain.names, program))?;
    let mut call = ToolchainCall { toolchain, args: Vec::new(), plain_args: Vec::new(), selected: Vec::new() };
    let mut rest = args;
    while let [arg, after_arg @ ..] = rest {
        let attached = arg.split_once('=').filter(|(name, _)| has_word(&toolchain.selectors, name));
        let is_own = !call.plain_args.contains(&"--");
        rest = match (attached, after_arg) {
            (Some((_, value)), _) if is_own => {
                call.selected.push(value);
                after_arg
            }
            (_, [value, after_value @ ..])
                if is_own && has_word(&toolchain.selectors, arg) && !value.starts_with('-') =>
            {
                call.selected.push(value);
                after_value
            }
            _ if is_own && has_word(&toolchain.switches, arg) => after_arg,
            _ => {
                if call.plain_args.is_empty() {
                    call.args = rest.to_vec();
                }
                call.plain_args.push(arg);
                after_arg
            }
        };
    }
    Some(call)
}

impl<'a> ToolchainCall<'a> {
    /// What the table says that the command is for.
    pub fn listed_use(&self) -> Option<Use> {
        let toolchain = self.toolchain;
        if self.args.iter().any(|arg| toolchain.is_changed_by(arg)) {
            return None;
        }
        let uses = [
            (&toolchain.reads, Use::Reads),
            (&toolchain.inspects, Use::Inspects),
            (&toolchain.test, Use::Checks(Stage::Test)),
            (&toolchain.build, Use::Checks(Stage::Build)),
            (&toolchain.types, Use::Checks(Stage::Types)),
            (&toolchain.lint, Use::Checks(Stage::Lint)),
            (&toolchain.format, Use::Checks(Stage::Format)),
        ];
        let is_listed = |patterns: &[String]| patterns.iter().any(|pattern| after(pattern, &self.plain_args).is_some());
        uses.into_iter().find(|(patterns, _)| is_listed(patterns)).map(|(_, found)| found)
    }

    /// The places that the command is told to write its result to.
    pub fn outputs(&self) -> Vec<&'a str> {
        let mut outputs = Vec::new();
        for (at, arg) in self.args.iter().enumerate() {
            let (name, attached) = arg.split_once('=').map_or((*arg, None), |(name, value)| (name, Some(value)));
            let is_output = |listed: &str| listed.trim_start_matches('-') == name.trim_start_matches('-');
            if name.starts_with('-') && self.toolchain.outputs.split_whitespace().any(is_output) {
                outputs.extend(attached.or(self.args.get(at + 1).copied()));
            }
        }
        outputs
    }

    pub fn runs_tasks(&self) -> bool {
        !self.toolchain.tasks.is_empty() || !self.toolchain.programs.is_empty()
    }

    /// The words that would be the names of tasks. What follows a `--` is passed on to them.
    pub fn task_names(&self) -> Option<&[&'a str]> {
        let rest = self.toolchain.tasks.iter().find_map(|start| after(start, &self.plain_args))?;
        rest.split(|word| *word == "--").next()
    }

    /// The words that would be an installed program with its arguments.
    pub fn program_words(&self) -> Option<Vec<&'a str>> {
        let start = self.toolchain.programs.iter().find(|start| after(start, &self.plain_args).is_some())?;
        let plain = after(start, &self.plain_args)?;
        let program = plain.iter().find(|word| **word != "--")?;
        // The program gets all the arguments after its name, also those that look like selectors.
        let at = self.args.iter().position(|arg| std::ptr::eq(*arg, *program))?;
        Some(self.args[at..].to_vec())
    }

    pub fn takes_assignments(&self) -> bool {
        self.toolchain.takes_assignments
    }
}

impl Toolchain {
    fn is_changed_by(&self, arg: &str) -> bool {
        let name = arg.split('=').next().unwrap_or(arg).trim_start_matches('-');
        let is_named = |option: &str| {
            let option = option.trim_start_matches('-');
            option == name || (arg.starts_with("--") && name.len() > 1 && option.starts_with(name))
        };
        let letters = if arg.starts_with("--") { "" } else { arg };
        let is_listed = self.unless.split_whitespace().any(is_named)
            || letters.contains(|letter| self.unless_letters.contains(letter));
        // To a shell, `+n` takes back an earlier `-n`.
        arg.starts_with('+') || (arg.starts_with('-') && is_listed)
    }
}

/// The words that are left after the pattern, if they begin with it.
fn after<'w, 'a>(pattern: &str, mut words: &'w [&'a str]) -> Option<&'w [&'a str]> {
    for wanted in pattern.split_whitespace() {
        words = match words {
            [] if wanted == "$" => words,
            [word, rest @ ..] if wanted != "$" && matches_word(wanted, word) => rest,
            _ => return None,
        };
    }
    Some(words)
}

fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| matches_word(listed, word))
}

/// Whether the word is one of the alternatives in `a|b|c*`, where a trailing `*` is any ending.
pub fn matches_word(alternatives: &str, word: &str) -> bool {
    alternatives
        .split('|')
        .any(|wanted| wanted.strip_suffix('*').map_or(wanted == word, |start| word.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_expression_of_the_table_compiles() {
        let Variables { harmless, folders, decisive, commands, values } = variables();
        let Substitutions { dependencies, revisions, sources } = substitutions();
        let lists = dependencies.iter().chain(revisions).chain(sources).chain(values.values());
        for expression in lists.chain([harmless, folders, decisive, commands]) {
            assert!(Regex::new(&expression.source).is_ok(), "{}", expression.source);
        }
    }

    #[test]
    fn no_program_has_two_entries() {
        let mut names: Vec<&str> = TABLE.toolchains.iter().flat_map(|entry| entry.names.split_whitespace()).collect();
        names.sort_unstable();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }

    #[test]
    fn selectors_are_taken_out_but_reach_a_launched_program() {
        let call = call("pnpm", &["--filter=web", "-r", "exec", "tsc", "-w"]).unwrap();
        assert_eq!(call.selected, ["web"]);
        assert_eq!(call.program_words().unwrap(), ["tsc", "-w"]);
    }
}
