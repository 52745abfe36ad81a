//! The programs that test, lint, type-check, format or build, and how a command is recognised as one of them.

use std::path::Path;

use super::{Language, Package, all, is_listed, paths};

const ACTING_OPTIONS: &str = "--fix --write --watch --watchAll --bless --update --updateSnapshot --snapshot-update";
const IDLE_OPTIONS: &str = "--help --version --collect-only --co --no-run --list";

/// What a check looks at. The stages are ordered from the cheapest to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Format,
    Lint,
    Types,
    Build,
    Test,
}

/// How a test runner reports its results for machines, as JUnit XML.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// It writes the file whose path follows this text in its last argument.
    OnRequest(&'static str),
    /// It always writes files whose paths match this pattern of `find -path`.
    Always(&'static str),
}

/// A program, or one of its subcommands, that checks code.
pub struct Tool {
    /// The words that start it, such as `cargo test`.
    pub name: &'static str,
    pub stage: Stage,
    /// The name of the job that it does. Tools that run the same tests share it.
    pub job: &'static str,
    /// Another job that this one includes.
    pub includes: Option<&'static str>,
    /// Whether it runs what an earlier command has built, and so by itself would test old code.
    pub needs_build: bool,
    /// The arguments that extend it from one package to all of those below.
    pub widened_by: &'static str,
    pub report: Option<Report>,
    /// Whether these arguments, which follow its name, are a use of this tool.
    accepts: fn(&[&str]) -> bool,
    /// Whether these arguments make it change the sources or run for ever.
    acts: fn(&[&str]) -> bool,
    formatter: Option<Formatter>,
    /// Returns the option that makes it run once, if the package's copy of it would otherwise watch for changes.
    pub run_once: fn(&Package) -> Option<&'static str>,
}

struct Formatter {
    extensions: &'static str,
    /// Takes the words that start the tool, and the file. Returns a command that formats its standard input.
    command: fn(&str, &Path) -> String,
}

/// A command that was recognised as a tool.
pub struct ToolCall<'a> {
    pub tool: &'static Tool,
    pub language: &'static Language,
    /// The words after the tool's name.
    pub args: Vec<&'a str>,
}

impl Tool {
    pub(super) const fn new(name: &'static str, stage: Stage) -> Self {
        Self {
            name,
            stage,
            job: name,
            includes: None,
            needs_build: false,
            widened_by: "",
            report: None,
            accepts: |_| true,
            acts: |_| false,
            formatter: None,
            run_once: |_| None,
        }
    }

    pub(super) const fn test(name: &'static str) -> Self {
        Self::new(name, Stage::Test)
    }

    pub(super) const fn lint(name: &'static str) -> Self {
        Self::new(name, Stage::Lint)
    }

    pub(super) const fn types(name: &'static str) -> Self {
        Self::new(name, Stage::Types)
    }

    pub(super) const fn build(name: &'static str) -> Self {
        Self::new(name, Stage::Build)
    }

    /// Makes a formatter, which rewrites files unless it is told only to check them.
    pub(super) const fn format(name: &'static str) -> Self {
        Self::new(name, Stage::Format)
            .acts_when(|args| !has_option(args, "--check --check-only --diff --list-different --dry-run"))
    }

    pub(super) const fn only_when(self, accepts: fn(&[&str]) -> bool) -> Self {
        Self { accepts, ..self }
    }

    pub(super) const fn acts_when(self, acts: fn(&[&str]) -> bool) -> Self {
        Self { acts, ..self }
    }

    pub(super) const fn same_job_as(self, job: &'static str) -> Self {
        Self { job, ..self }
    }

    pub(super) const fn including(self, job: &'static str) -> Self {
        Self { includes: Some(job), ..self }
    }

    pub(super) const fn after_a_build(self) -> Self {
        Self { needs_build: true, ..self }
    }

    pub(super) const fn widened_by(self, widened_by: &'static str) -> Self {
        Self { widened_by, ..self }
    }

    pub(super) const fn watching_unless(self, run_once: fn(&Package) -> Option<&'static str>) -> Self {
        Self { run_once, ..self }
    }

    pub(super) const fn reporting(self, report: Report) -> Self {
        Self { report: Some(report), ..self }
    }

    pub(super) const fn formatting(self, extensions: &'static str, command: fn(&str, &Path) -> String) -> Self {
        Self { formatter: Some(Formatter { extensions, command }), ..self }
    }

    /// Returns a command that formats its standard input as `file`. `start` is the words that start this tool.
    pub fn format_command(&self, start: &str, file: &Path) -> Option<String> {
        let formatter = self.formatter.as_ref()?;
        is_listed(&paths::extension(file), formatter.extensions).then(|| (formatter.command)(start, file))
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.stage == other.stage
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

impl ToolCall<'_> {
    /// Whether the call changes the sources or runs for ever, as `eslint --fix` or `jest --watch` does.
    pub fn acts(&self) -> bool {
        acts(&self.args) || (self.tool.acts)(&self.args)
    }
}

/// Whether the arguments make any tool change the sources or run for ever.
pub fn acts(args: &[&str]) -> bool {
    args.iter().any(|arg| !arg.ends_with("=false") && has_option(&[arg], ACTING_OPTIONS))
}

/// Whether the arguments make any tool succeed without checking anything.
pub fn is_idle(args: &[&str]) -> bool {
    has_option(args, IDLE_OPTIONS)
}

/// Recognises the tool that a command's words start, whatever folder its program is in.
pub fn tool_call<'a>(words: &[&'a str]) -> Option<ToolCall<'a>> {
    let mut words = words.to_vec();
    let program = words.first_mut()?;
    *program = program.rsplit('/').next()?;
    for language in all() {
        let normalized = (language.normalize)(&words);
        let words = normalized.as_ref().unwrap_or(&words);
        for tool in language.tools {
            let name: Vec<&str> = tool.name.split(' ').collect();
            if let Some(args) = words.strip_prefix(name.as_slice())
                && (tool.accepts)(args)
            {
                return Some(ToolCall { tool, language, args: args.to_vec() });
            }
        }
    }
    None
}

/// Whether `args` hold one of the space-separated options, with or without `=VALUE`.
pub(super) fn has_option(args: &[&str], options: &str) -> bool {
    args.iter().any(|arg| is_listed(arg.split('=').next().unwrap_or(arg), options))
}
