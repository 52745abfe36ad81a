//! A shell command on its way to being run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::Access;
use crate::exec::Confinement;
use crate::lang;
use crate::policy::{Action, ActionAnalyzer, CheckKind, Class, FileUse, Needs, Program};
use crate::protocol::Mode;
use crate::runtime::TurnEnv;
use crate::shell::{self, Risk, Script, Stage};
use crate::validate::{self, Check};
use crate::workspace::kinds;

/// The programs that write only to the files that their arguments name.
const PLAIN_FILE_PROGRAMS: [&str; 10] = ["touch", "mkdir", "rmdir", "rm", "cp", "mv", "ln", "tee", "chmod", "sed"];

/// A parsed command. It runs under the strictest confinement until a [`CommandApprover`](super::CommandApprover) has
/// given it what it was allowed.
pub struct ShellCommand {
    pub(super) text: String,
    pub(super) folder: PathBuf,
    pub(super) script: Script,
    pub(super) action: Action,
    /// Whether the program runs it to reach its verdict.
    pub(super) is_check: bool,
    pub(super) timeout: Duration,
    pub(super) in_background: bool,
    pub(super) confinement: Confinement,
    /// Whether a person saw it and agreed.
    pub(super) was_confirmed: bool,
}

impl ShellCommand {
    pub fn parse(env: &TurnEnv, text: &str, folder: PathBuf) -> Self {
        let script = shell::parse(text, &folder);
        let analyzer = ActionAnalyzer { workspace: &env.workspace, created: &HashSet::new(), own_processes: None };
        Self {
            text: text.to_owned(),
            folder,
            action: analyzer.command(&script, None),
            script,
            is_check: false,
            timeout: env.settings.command_timeout,
            in_background: false,
            confinement: Confinement::default(),
            was_confirmed: false,
        }
    }

    pub fn for_check(env: &TurnEnv, check: &Check) -> Self {
        let mut command = Self::parse(env, &check.command, env.workspace.root.clone());
        command.is_check = true;
        command.timeout = env.settings.check_timeout;
        command.action.is_users_check = check.is_from_user;
        command
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn in_background(self, in_background: bool) -> Self {
        Self { in_background, ..self }
    }

    /// Sets what the model says the command needs beyond the usual sandbox.
    pub fn with_needs(mut self, needs: Option<Needs>) -> Self {
        self.action.needs = needs;
        self
    }

    /// Sets a confinement that was approved before, or that needs no approval.
    pub fn with_confinement(self, confinement: Confinement) -> Self {
        Self { confinement, ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn script(&self) -> &Script {
        &self.script
    }

    pub fn action(&self) -> &Action {
        &self.action
    }

    pub fn confinement(&self) -> &Confinement {
        &self.confinement
    }

    pub fn is_read_only(&self) -> bool {
        self.action.is_read_only() && !self.in_background && !self.script.backgrounds
    }

    /// Is equal for commands that run the same program in the same way.
    pub fn identity(&self) -> String {
        validate::command_key(&self.text, &self.folder)
    }

    /// Whether the command said that it would change this path, and the user or a rule agreed. In bypass mode nobody
    /// did. What git takes from a commit is not the model's change at all.
    pub(super) fn was_approved_to_change(&self, path: &Path, mode: Mode) -> bool {
        let is_named = self.action.files.iter().any(|file| file.concern.is_some() && path.starts_with(&file.path));
        let is_foreseen =
            is_named || (self.adds_dependency() && (lang::is_manifest(path) || kinds::is_lock_file(path)));
        let writes_by_redirection = self.script.redirects.iter().any(|redirect| redirect.writes);
        (is_foreseen && (self.was_confirmed || mode != Mode::Bypass))
            || (self.action.only_checks_out() && !writes_by_redirection)
    }

    fn adds_dependency(&self) -> bool {
        let mut hazards = self.action.programs.iter().filter_map(|program| program.hazard.as_ref());
        hazards.any(|hazard| hazard.risk() == Some(&Risk::AddsDependency))
    }

    pub(super) fn was_approved_to_configure_git(&self) -> bool {
        self.was_confirmed || self.confinement.grants.iter().any(|grant| grant.confinement.unsandboxed)
    }

    /// Returns what the command checks, if it is no more than checks and reads.
    pub(super) fn stage(&self) -> Option<Stage> {
        let writes_inside = |file: &FileUse| file.access != Access::Read && Path::new(&file.name).is_relative();
        if !self.is_check && self.action.files.iter().any(writes_inside) {
            return None;
        }
        let acting = self.action.programs.iter().filter(|program| !shell::effects(&program.part).read_only);
        let checks: Option<Vec<CheckKind>> = acting
            .map(|program| program.check.or_else(|| shell::stage(&program.part.texts()).map(CheckKind::Of)))
            .collect();
        match checks.and_then(|checks| checks.into_iter().max()) {
            Some(CheckKind::Of(stage)) => Some(stage),
            _ if self.is_check => Some(Stage::Test),
            _ => None,
        }
    }

    /// Returns the files that the command writes, if it is no more than checks, reads and plain file commands.
    pub(super) fn written_files(&self) -> Option<Vec<PathBuf>> {
        let Action { programs, files, unclear, side_effect, .. } = &self.action;
        let is_understood = unclear.is_none() && side_effect.is_none() && programs.iter().all(has_known_writes);
        if !is_understood && !self.is_check {
            return None;
        }
        Some(files.iter().filter(|file| file.access != Access::Read).map(|file| file.path.clone()).collect())
    }
}

fn has_known_writes(program: &Program) -> bool {
    let part = &program.part;
    let is_spelled_out = part.is_standard_program() && part.words.iter().all(|word| word.is_literal);
    program.class != Class::Other || (is_spelled_out && PLAIN_FILE_PROGRAMS.contains(&part.program()))
}
