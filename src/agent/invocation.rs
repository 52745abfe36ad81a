//! A command on its way to being run: parsed, examined and authorised.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::authorise::Denial;
use super::session::Session;
use crate::config::{Access, Ceiling};
use crate::exec::{Confinement, SandboxDenial, SandboxKind};
use crate::policy::{Action, ActionAnalyzer, Class, FileUse, Needs, Program, Ruling};
use crate::protocol::{CallKind, CommandRun, Level, RunStatus};
use crate::shell::{self, Script, Stage};
use crate::store::Fact;
use crate::text::redact::MASK;
use crate::tools;
use crate::validate;

const MAX_COMMAND_LENGTH: usize = 120_000;

pub struct Invocation {
    pub command: String,
    pub script: Script,
    pub kind: CallKind,
    pub action: Action,
    pub confinement: Confinement,
    pub timeout: Duration,
    pub folder: PathBuf,
    pub needs: Option<Needs>,
    pub in_background: bool,
    pub was_confirmed: bool,
}

impl Invocation {
    pub fn only_reads(&self) -> bool {
        self.action.is_read_only() && !self.in_background && !self.script.backgrounds
    }

    /// What it checks, if it is no more than checks and reads.
    pub fn stage(&self) -> Option<Stage> {
        let writes_inside = |file: &FileUse| file.access != Access::Read && Path::new(&file.name).is_relative();
        if self.kind != CallKind::Check && self.action.files.iter().any(writes_inside) {
            return None;
        }
        let acting = self.script.parts.iter().filter(|part| !shell::effects(part).read_only);
        let stages: Option<Vec<Stage>> = acting.map(|part| shell::stage(&part.texts())).collect();
        stages.and_then(|stages| stages.into_iter().max()).or((self.kind == CallKind::Check).then_some(Stage::Test))
    }

    /// The files that it writes, if it is no more than checks, reads and plain file commands.
    pub fn written_files(&self) -> Option<Vec<PathBuf>> {
        let is_plain = |program: &Program| {
            let handles_files = ["touch", "mkdir", "rmdir", "rm", "cp", "mv", "ln", "tee", "chmod", "sed"];
            let is_known = program.part.is_standard_program() && program.part.words.iter().all(|word| word.is_literal);
            program.class != Class::Other || (is_known && handles_files.contains(&program.part.program()))
        };
        let Action { programs, files, unclear, side_effect, .. } = &self.action;
        let is_understood = unclear.is_none() && side_effect.is_none() && programs.iter().all(is_plain);
        let written = files.iter().filter(|file| file.access != Access::Read).map(|file| file.path.clone());
        (is_understood || self.kind == CallKind::Check).then(|| written.collect())
    }

    pub fn identity(&self) -> String {
        validate::identity(&self.command, &self.folder)
    }
}

impl Session {
    pub fn invocation(&self, command: &str, folder: PathBuf, kind: CallKind) -> Invocation {
        let (script, settings) = (shell::parse(command, &folder), self.desk.settings());
        let action = self.analyzer(&HashSet::new()).command(&script, None);
        let (command, confinement, timeout) = (command.to_owned(), Confinement::default(), settings.command_timeout);
        let invocation = Invocation {
            command,
            script,
            kind,
            action,
            confinement,
            timeout,
            folder,
            needs: None,
            in_background: false,
            was_confirmed: false,
        };
        Invocation { timeout: if kind == CallKind::Check { settings.check_timeout } else { timeout }, ..invocation }
    }

    pub fn prepare_command(&self, args: tools::shell::Args) -> Result<Invocation, String> {
        let folder = self.desk.workspace.resolve(args.workdir.as_deref().unwrap_or("."));
        if !folder.is_dir() {
            return Err(format!("workdir {} is not a folder", self.desk.workspace.show(&folder)));
        }
        let mut invocation = self.invocation(&args.command, folder, CallKind::Command);
        if args.command.trim().is_empty()
            || args.command.contains('\0')
            || (args.command.len() > MAX_COMMAND_LENGTH && invocation.script.as_patch().is_none())
        {
            return Err(format!("a command is text of 1 to {MAX_COMMAND_LENGTH} bytes, without NUL"));
        }
        if args.command.contains(MASK) && !invocation.only_reads() && invocation.script.as_patch().is_none() {
            return Err(format!(
                "{MASK} stands for a secret that you cannot see, and a command could write it over the real one; edit such a file with apply_patch"
            ));
        }
        let longest = invocation.timeout.max(self.desk.settings().check_timeout);
        let asked = args
            .timeout_s
            .filter(|seconds| *seconds > 0.0)
            .map(|seconds| Duration::from_secs_f64(seconds.min(longest.as_secs_f64())));
        invocation.timeout = asked.unwrap_or(invocation.timeout);
        invocation.action.needs = args.needs;
        Ok(Invocation { needs: args.needs, in_background: args.background == Some(true), ..invocation })
    }

    pub async fn authorise_command(&mut self, tool: &str, invocation: &mut Invocation) -> Result<(), Denial> {
        let desk = self.desk.clone();
        if !invocation.only_reads() {
            let created = self.with_ledger(|change_log| change_log.created()).await;
            let is_confined = desk.runner.sandbox_kind().await == SandboxKind::Namespaces
                && invocation.needs != Some(Needs::Unsandboxed);
            let analyzer = ActionAnalyzer {
                own_processes: is_confined.then(|| !desk.runner.running().is_empty()),
                ..self.analyzer(&created)
            };
            let is_users_check = self
                .users_checks()
                .iter()
                .any(|check| validate::identity(check, &desk.workspace.root) == invocation.identity());
            invocation.action = Action { is_users_check, ..analyzer.command(&invocation.script, invocation.needs) };
        }
        let title = match desk.workspace.show(&invocation.folder).as_str() {
            "." if invocation.kind == CallKind::Check => "Run this check?".to_owned(),
            "." => "Run this command?".to_owned(),
            folder => format!("Run this command in {folder}?"),
        };
        let permit =
            self.authorise(tool, &invocation.action, &title, &invocation.command).await.inspect_err(|denial| {
                let (command, summary) = (invocation.command.clone(), denial.explain().1);
                desk.note(Fact::Command(CommandRun {
                    command,
                    status: RunStatus::Skipped,
                    summary,
                    exit_code: None,
                    output: None,
                }));
            })?;
        (invocation.confinement, invocation.was_confirmed) = (permit.confinement, permit.was_confirmed);
        self.tailor_confinement(invocation).await;
        Ok(())
    }

    /// Adds what the policy cannot know, as it comes from the workspace's files.
    async fn tailor_confinement(&self, invocation: &mut Invocation) {
        let desk = &self.desk;
        let sweeps = |part: &shell::Part| ["grep", "egrep", "fgrep", "rg", "ag", "diff"].contains(&part.program());
        // Git would report a hidden file as changed.
        let compares = |part: &shell::Part| part.program() == "git" && part.texts().get(1) != Some(&"ls-files");
        if invocation.only_reads()
            && invocation.script.parts.iter().any(sweeps)
            && !invocation.script.parts.iter().any(compares)
        {
            let (may_show, has_rules) = (self.may_show(), desk.rules.lock().denying().next().is_some());
            let is_named = |path: &PathBuf| invocation.action.files.iter().any(|file| file.path == *path);
            let private = self
                .with_ledger(|change_log| {
                    change_log
                        .files(has_rules)
                        .into_iter()
                        .filter(|path| !is_named(path) && !may_show(path))
                        .take(500)
                        .collect()
                })
                .await;
            invocation.confinement.hidden = private;
        }
        if self.role.bounds.ceiling == Ceiling::MutateReversible
            && !invocation.only_reads()
            && invocation.stage().is_none()
        {
            invocation.confinement.protected.extend(self.with_ledger(|change_log| change_log.ignored_data()).await);
        }
        // A private registry's address and login are in there.
        if invocation.confinement.network
            && invocation
                .script
                .sole_part()
                .is_some_and(|part| ["npm", "pnpm", "yarn", "bun"].contains(&part.program()))
        {
            invocation.confinement.revealed.extend(desk.workspace.user_home.iter().map(|home| home.join(".npmrc")));
        }
    }

    /// Offers to run the command again without what stopped it.
    pub async fn may_lift(&mut self, invocation: &mut Invocation, sandbox_denial: &SandboxDenial) -> bool {
        let (needs, how) = match sandbox_denial {
            SandboxDenial::Network => (Needs::Network, "with the network"),
            SandboxDenial::Files(_) => (Needs::Unsandboxed, "outside the sandbox"),
        };
        let action =
            Action { needs: Some(needs), ..self.analyzer(&HashSet::new()).command(&invocation.script, Some(needs)) };
        if !self.desk.is_attended() || self.decide(&action).await.ruling == Ruling::Deny {
            return false;
        }
        self.desk.notify(Level::Warning, format!("That failed because {}.", sandbox_denial.describe()));
        let permit = self.authorise("sandbox", &action, &format!("Run it again {how}?"), &invocation.command).await;
        permit.map(|permit| invocation.confinement = permit.confinement).is_ok()
    }
}
