//! Finds a project's checks, reads their results and computes the verdict. It runs nothing itself:
//! whoever calls [`Assessor`] provides the [`CheckRunner`] that does.

mod assess;
mod documented;
mod findings;
mod formatter;
mod near;
mod package;
mod recipes;
pub mod repair;
pub mod report;
mod select;
mod symptom;
mod verdict;
mod weakening;

use std::path::{Path, PathBuf};

pub use assess::{Assessor, CheckResult, CheckRunner, CheckStatus, Run};
pub use findings::Findings;
pub use formatter::formatter;
pub use recipes::body as recipe;
pub use select::{SelectOptions, Selection, at_root, redefines_checks, select};
pub use verdict::{conclude, contradiction};
pub use weakening::{Weakening, weakenings, with_old_tests};

use self::findings::STEP_FAILED;
use crate::shell::{self, Stage};
use crate::text::pattern;
use crate::workspace::Workspace;

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// Runs from the workspace's root.
    pub command: String,
    pub stage: Stage,
    pub is_users: bool,
    /// Where its program runs.
    pub folder: PathBuf,
    /// The command with the text of any script or recipe that it starts.
    pub body: String,
}

impl Check {
    fn found(workspace: &Workspace, folder: &Path, command: &str, stage: Stage) -> Self {
        let body = format!("{command}\n{}", recipes::body(folder, command).unwrap_or_default());
        let command = match workspace.show(folder).as_str() {
            "." => command.to_owned(),
            name => format!("cd {} && {command}", quoted(name)),
        };
        Self { command, stage, is_users: false, folder: folder.to_owned(), body }
    }

    /// A command as someone wrote it, if it is no more than a check.
    fn written(workspace: &Workspace, from: &Path, command: &str) -> Option<Self> {
        let script = shell::parse(command, from);
        let part = script.sole_part().filter(|part| part.words.iter().all(|word| word.is_literal))?;
        let folder = part.folders.first().filter(|folder| workspace.contains(folder) && folder.is_dir())?;
        let own = part.texts().join(" ");
        let stage = recipes::stage(folder, &part.texts()).filter(|_| script.redirects.iter().all(|to| !to.writes))?;
        let body = format!("{own}\n{}", recipes::body(folder, &own).unwrap_or_default());
        Some(Self { folder: folder.clone(), body, ..Self::found(workspace, from, command, stage) })
    }

    /// The user's word is enough for any command to count as a test.
    pub fn users(workspace: &Workspace, command: &str) -> Self {
        let unknown = || Self::found(workspace, &workspace.root, command, Stage::Test);
        Self { is_users: true, ..Self::written(workspace, &workspace.root, command).unwrap_or_else(unknown) }
    }

    /// Its exit code comes from a recipe, a script or a later command, and not straight from a test runner.
    fn is_indirect(&self) -> bool {
        self.body.trim_end().contains(['\n', '|', ';'])
    }

    /// A test runner's exit code is thrown away, so only its own count can show a pass.
    fn masks_its_tests(&self) -> bool {
        let masked = pattern!(
            r"(?m)^[^#\n]*\b(pytest|unittest|jest|vitest|mocha|(go|cargo) test|node --test)\b[^|;&\n]*(2>&1)? *(\|\| *(true|:|exit 0)|\| *(tail|head|tee|cat))"
        );
        masked.is_match(&self.body) && !self.body.contains("pipefail")
    }

    /// It can exit with 0 although nothing ran, or something failed.
    fn may_pass_idly(&self) -> bool {
        pattern!(r"(?m)--if-present|\| *(tail|head|tee)\b[^\n|;&]*\s*\z").is_match(&self.body)
            && !self.body.contains("pipefail")
    }

    /// Then an old failure may hide a new one.
    fn stops_at_first_failure(&self) -> bool {
        pattern!(r"-failfast|--bail|unittest\b.* -f\b|(jest|mocha)\b.* -b\b").is_match(&self.body)
    }

    /// The same check, made to go on after a failure, where it would otherwise stop and hide later ones.
    fn thorough(&self) -> Option<String> {
        let (own, steps) = self.body.split_once('\n')?;
        let (cargo, make) = (pattern!(r"\bcargo( \+\S+)? test\b"), pattern!(r"(^|&& )make\b"));
        let past_failures = |text: &str| {
            if text.contains("--no-fail-fast") {
                text.to_owned()
            } else {
                cargo.replace_all(text, "$0 --no-fail-fast").into_owned()
            }
        };
        let is_script = pattern!(r"\.sh\b").is_match(own) || pattern!(r"^#!.*sh\b").is_match(steps);
        let is_recipe = pattern!(r"^(make|just|npm|pnpm|yarn|bun)\b").is_match(own);
        if cargo.is_match(own) {
            return Some(past_failures(&self.command)).filter(|command| *command != self.command);
        }
        if !(is_script || is_recipe) || (steps.lines().count() < 2 && !steps.contains("&&") && !cargo.is_match(steps)) {
            return None;
        }
        if make.is_match(&self.command) && !steps.contains("&&") && !cargo.is_match(steps) {
            return Some(make.replace(&self.command, "$0 -i").into_owned());
        }
        // The steps themselves, unchained. Should they not work like this, the old failures go unrecognised, which is the safe side.
        let unchained = past_failures(&pattern!(r"(?m)^\s*set -\w*e.*$").replace_all(steps, "")).replace("&&", ";");
        let replay =
            format!("PATH=$PWD/node_modules/.bin:$PATH\ntrap 'echo \"{STEP_FAILED}$BASH_COMMAND\"' ERR\n{unchained}");
        let script = own.split_whitespace().find(|word| word.contains(['/', '.'])).unwrap_or("bash");
        Some(format!("cd {} && bash -c {} {}", quoted(&self.folder.to_string_lossy()), quoted(&replay), quoted(script)))
    }
}

/// Equal for commands that run the same program in the same way. A masked command equals only its own text.
pub fn identity(command: &str, folder: &Path) -> String {
    let script = shell::parse(command, folder);
    match script.sole_part().filter(|part| part.variable.is_none() && !command.contains('=')) {
        Some(part) if script.redirects.is_empty() => format!("{:?} {:?} {:?}", part.folders, part.prefix, part.texts()),
        _ => format!("{folder:?} {}", command.trim()),
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}

/// Empty for a file that is absent or unreadable.
fn read(folder: &Path, name: &str) -> String {
    crate::text::read(&folder.join(name)).unwrap_or_default().replace("\r\n", "\n")
}
