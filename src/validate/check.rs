//! A command that tests, lints, type-checks or builds the project.

use std::path::{Path, PathBuf};

use super::{quote, recipes};
use crate::shell::{self, Stage};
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
        let part = script.sole_part()?;
        if part.words.iter().any(|word| !word.is_literal) || script.redirects.iter().any(|redirect| redirect.writes) {
            return None;
        }
        let folder = part.folders.first().filter(|folder| workspace.contains(folder) && folder.is_dir())?;
        let stage = recipes::stage(folder, &part.texts())?;
        let body = with_recipe(folder, &part.texts().join(" "));
        Some(Self { folder: folder.clone(), body, ..Self::new(workspace, start, command, stage) })
    }

    fn new(workspace: &Workspace, folder: &Path, command: &str, stage: Stage) -> Self {
        let body = with_recipe(folder, command);
        let command = match workspace.show(folder).as_str() {
            "." => command.to_owned(),
            name => format!("cd {} && {command}", quote(name)),
        };
        Self { command, stage, is_from_user: false, folder: folder.to_owned(), body }
    }

    /// Returns the program with its arguments, without any `cd` or launcher before it.
    pub(super) fn invocation(&self) -> &str {
        self.body.lines().next().unwrap_or_default()
    }

    /// Returns the text of the script or recipe that it starts, which is empty for a plain program.
    pub(super) fn steps(&self) -> &str {
        self.body.split_once('\n').map_or("", |(_, steps)| steps)
    }

    /// Whether its recipe runs a linter or a formatter as well as the tests.
    pub(super) fn also_lints(&self) -> bool {
        let script = shell::parse(self.steps(), &self.folder);
        script
            .parts
            .iter()
            .any(|part| recipes::stage(&self.folder, &part.texts()).is_some_and(|stage| stage <= Stage::Lint))
    }

    /// Whether its exit code comes from a recipe, a script or a later command, and not straight from a test runner.
    pub(super) fn is_indirect(&self) -> bool {
        self.body.trim_end().contains(['\n', '|', ';'])
    }

    /// Whether it discards a test runner's exit code, so that only the runner's totals can show a pass.
    pub(super) fn discards_exit_code(&self) -> bool {
        let discards = pattern!(
            r"(?m)^[^#\n]*\b(pytest|unittest|jest|vitest|mocha|(go|cargo) test|node --test)\b[^|;&\n]*(2>&1)? *(\|\| *(true|:|exit 0)|\| *(tail|head|tee|cat))"
        );
        discards.is_match(&self.body) && !self.body.contains("pipefail")
    }

    /// Whether it can exit with 0 although nothing ran or something failed.
    pub(super) fn can_pass_vacuously(&self) -> bool {
        pattern!(r"(?m)--if-present|\| *(tail|head|tee)\b[^\n|;&]*\s*\z").is_match(&self.body)
            && !self.body.contains("pipefail")
    }

    /// Whether its runner is told to stop at the first failure, so that an old failure may hide a new one.
    pub(super) fn stops_at_first_failure(&self) -> bool {
        pattern!(r"-failfast|--bail|unittest\b.* -f\b|(jest|mocha)\b.* -b\b").is_match(&self.body)
    }
}

fn with_recipe(folder: &Path, command: &str) -> String {
    format!("{command}\n{}", recipes::body(folder, command).unwrap_or_default())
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
