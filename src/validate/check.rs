//! A command that tests, lints, type-checks or builds the project.

use std::path::{Path, PathBuf};

use super::expand::{self, Expansion};
use super::job::Job;
use super::quote;
use crate::lang::{self, Language};
use crate::shell::{self, Part, Stage};
use crate::text::pattern;
use crate::workspace::Workspace;

/// A command whose result counts towards the verdict.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// The command line, to be run from the workspace's root.
    pub command: String,
    pub stage: Stage,
    /// Whether the user named it. Such a check must pass, even if it failed before the turn.
    pub is_from_user: bool,
    /// The folder in which its program runs.
    pub folder: PathBuf,
    /// The program with its arguments on the first line, then the text of any script or recipe that it starts.
    pub body: String,
    /// The programs that it finally runs.
    pub(super) jobs: Vec<Job>,
    pub(super) origin: Origin,
    /// Whether it is known to test only languages in which nothing changed.
    pub(super) tests_other_language: bool,
}

/// Where a check was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The user or the model's plan named it.
    Requested,
    /// The package's instructions for agents, such as `AGENTS.md`.
    Instructions,
    /// A make target, a package script or the like.
    Recipe,
    /// It is what such a package is usually checked with.
    Usual,
    /// A README, a guide for contributors or a CI file.
    Documented,
}

impl Check {
    /// Makes a check of a command that the user named. Any command will do: an unknown one counts as a test.
    pub fn from_user(workspace: &Workspace, command: &str) -> Self {
        let root = &workspace.root;
        let check =
            Self::parse(workspace, root, command).unwrap_or_else(|| Self::new(workspace, root, command, Stage::Test));
        Self { is_from_user: true, ..check }
    }

    /// Makes a check of a command that starts in the folder `start`. Returns `None` if it does anything but check.
    pub(super) fn parse(workspace: &Workspace, start: &Path, command: &str) -> Option<Self> {
        let script = shell::parse(command, start);
        if !expand::is_plain(&script) || script.redirects.iter().any(|redirect| redirect.writes) {
            return None;
        }
        let parts: Vec<&Part> = script.parts.iter().filter(|part| !part.is_wrapper && part.program() != "cd").collect();
        let folder = parts.first()?.folders.first().filter(|folder| workspace.contains(folder) && folder.is_dir())?;
        let mut invocations = Vec::new();
        let mut stage = Stage::Format;
        for part in parts {
            let words = part.texts();
            // Most lines of a document are turned away here, before any file is read for them.
            let may_check =
                shell::stage(&words).is_some() || lang::recipe_call(&words).is_some() || part.script().is_some();
            if !may_check || part.words.iter().any(|word| !word.is_literal) || part.folders.first() != Some(folder) {
                return None;
            }
            let expansion = Expansion::of(&shlex::try_join(words.iter().copied()).ok()?, folder);
            if expansion.acts() {
                return None;
            }
            stage = stage.max(expansion.stage(&words)?);
            invocations.push(words.join(" "));
        }
        let check = Self::new(workspace, start, command, stage);
        let body = format!("{}\n{}", invocations.join(" && "), check.steps());
        Some(Self { folder: folder.clone(), body, ..check })
    }

    /// Makes a check of any command that starts in `folder`.
    pub(super) fn new(workspace: &Workspace, folder: &Path, command: &str, stage: Stage) -> Self {
        let expansion = Expansion::of(command, folder);
        Self {
            command: match workspace.show(folder).as_str() {
                "." => command.to_owned(),
                name => format!("cd {} && {command}", quote(name)),
            },
            stage,
            is_from_user: false,
            folder: folder.to_owned(),
            body: format!("{command}\n{}", expansion.lines.join("\n")),
            jobs: expansion.jobs().cloned().collect(),
            origin: Origin::Requested,
            tests_other_language: false,
        }
    }

    /// Makes the test recipe of a project that does not exist. `steps` is the recipe's text.
    #[cfg(test)]
    pub fn scripted(command: &str, steps: &str) -> Self {
        let folder = PathBuf::from("/project");
        let expansion = Expansion::of(if steps.is_empty() { command } else { steps }, &folder);
        Self {
            command: command.to_owned(),
            stage: Stage::Test,
            is_from_user: false,
            folder,
            body: format!("{command}\n{steps}"),
            jobs: expansion.jobs().cloned().collect(),
            origin: Origin::Recipe,
            tests_other_language: false,
        }
    }

    /// Whether it is a test that also lints, type-checks or checks formatting, and so can fail for those.
    pub fn also_lints(&self) -> bool {
        self.stage == Stage::Test && self.jobs.iter().any(|job| job.stage().is_some_and(|stage| stage < Stage::Build))
    }

    /// Whether it also does the job of a check in a package below it, as `cargo test --workspace` does for a member.
    pub(super) fn extends_to(&self, inner: &Self) -> bool {
        inner.origin == Origin::Usual && inner.jobs.iter().all(|job| self.jobs.iter().any(|own| own.extends_to(job)))
    }

    /// Returns the languages of the test runners in it that are known.
    pub(super) fn languages(&self) -> Vec<&'static Language> {
        self.jobs.iter().filter(|job| job.stage() == Some(Stage::Test)).filter_map(Job::language).collect()
    }

    /// Returns the program with its arguments, without any `cd` or launcher before it.
    pub(super) fn invocation(&self) -> &str {
        self.body.lines().next().unwrap_or_default()
    }

    /// Returns the text of the script or recipe that it starts, which is empty for a plain program.
    pub(super) fn steps(&self) -> &str {
        self.body.split_once('\n').map_or("", |(_, steps)| steps)
    }

    /// Whether its exit code comes from a recipe, a script or a later command, and not straight from a test runner.
    pub(super) fn is_indirect(&self) -> bool {
        self.body.trim_end().contains(['\n', '|', ';'])
    }

    /// Whether it discards a test runner's exit code, so that only the runner's totals can show a pass.
    pub(super) fn discards_exit_code(&self) -> bool {
        let discarded = pattern!(r"(?m)^([^#\n]*?)(?:2>&1)? *(?:\|\| *(?:true|:|exit 0)|\| *(?:tail|head|tee|cat))");
        let runs_tests = |command: &str| {
            Expansion::of(command, &self.folder).jobs().last().is_some_and(|job| job.stage() == Some(Stage::Test))
        };
        !self.body.contains("pipefail") && discarded.captures_iter(&self.body).any(|line| runs_tests(&line[1]))
    }

    /// Whether it can exit with 0 although nothing ran or something failed.
    pub(super) fn can_pass_vacuously(&self) -> bool {
        pattern!(r"(?m)--if-present|\| *(tail|head|tee)\b[^\n|;&]*\s*\z").is_match(&self.body)
            && !self.body.contains("pipefail")
    }
}

/// Returns a key that is equal for commands that run the same program in the same way.
///
/// A command that could hide its exit code or that sets variables has the same key only as its own exact text.
pub fn command_key(command: &str, folder: &Path) -> String {
    let script = shell::parse(command, folder);
    match script.sole_part() {
        Some(part) if part.variable.is_none() && !command.contains('=') && script.redirects.is_empty() => {
            format!("{:?} {:?} {:?}", part.folders, part.prefix, part.texts())
        }
        _ => format!("{folder:?} {}", command.trim()),
    }
}
