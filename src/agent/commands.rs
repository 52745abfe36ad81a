//! Runs a command, shows it live, and records what it changed.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::authorise::Denial;
use super::calls::Outcome;
use super::session::{Session, Turn};
use crate::context::output::{self, Kind};
use crate::edit::syntax::Language;
use crate::edit::{Content, FileEdit};
use crate::exec::{Confinement, Ending, Job, Launch, Obstruction, Strength};
use crate::llm::Item;
use crate::policy::{self, Action, Examiner, Needs, Ruling, Situation};
use crate::protocol::{CallId, CallKind, CommandRun, Event, Level, Mode, RunStatus};
use crate::redact::MASK;
use crate::shell::{self, Script, Stage};
use crate::store::Fact;
use crate::text::{self, pattern};
use crate::tools;
use crate::validate::{self, Run};

const LONGEST_COMMAND: usize = 120_000;
/// Long enough for a server to fail at once, or to say where it listens.
const BACKGROUND_GRACE: Duration = Duration::from_millis(400);

pub struct Invocation {
    pub command: String,
    pub script: Script,
    pub kind: CallKind,
    pub action: Action,
    pub confinement: Confinement,
    pub timeout: Duration,
    folder: PathBuf,
    needs: Option<Needs>,
    in_background: bool,
    was_confirmed: bool,
}

impl Invocation {
    pub fn only_reads(&self) -> bool {
        self.action.is_read_only() && !self.in_background && !self.script.backgrounds
    }

    /// What it checks, if it is no more than checks and reads.
    fn stage(&self) -> Option<Stage> {
        let acting = self.script.parts.iter().filter(|part| !shell::effects(part).read_only);
        let stages: Option<Vec<Stage>> = acting.map(|part| shell::stage(&part.texts())).collect();
        stages.and_then(|stages| stages.into_iter().max()).or((self.kind == CallKind::Check).then_some(Stage::Test))
    }

    pub fn identity(&self) -> String {
        validate::identity(&self.command, &self.folder)
    }
}

impl Session {
    pub fn invocation(&self, command: &str, folder: PathBuf, kind: CallKind) -> Invocation {
        let (script, settings) = (shell::parse(command, &folder), self.desk.settings());
        let action = self.examiner(&HashSet::new()).command(&script, None);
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
            || (args.command.len() > LONGEST_COMMAND && invocation.script.as_patch().is_none())
        {
            return Err(format!("a command is text of 1 to {LONGEST_COMMAND} bytes, without NUL"));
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
            let created = self.with_ledger(|ledger| ledger.created()).await;
            let is_confined =
                desk.runner.strength().await == Strength::Namespaces && invocation.needs != Some(Needs::Unsandboxed);
            let examiner = Examiner {
                own_processes: is_confined.then(|| !desk.runner.running().is_empty()),
                ..self.examiner(&created)
            };
            let is_users_check = self
                .users_checks()
                .iter()
                .any(|check| validate::identity(check, &desk.workspace.root) == invocation.identity());
            invocation.action = Action { is_users_check, ..examiner.command(&invocation.script, invocation.needs) };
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
        let sweeps = |part: &shell::Part| ["grep", "egrep", "fgrep", "rg", "ag", "diff"].contains(&part.program());
        if invocation.only_reads()
            && invocation.script.parts.iter().any(sweeps)
            && !invocation.script.parts.iter().any(|part| part.program() == "git")
        {
            let (may_show, has_rules) = (self.may_show(), desk.rules.lock().denying().next().is_some());
            let is_named = |path: &PathBuf| invocation.action.files.iter().any(|file| file.path == *path);
            let private = self
                .with_ledger(|ledger| {
                    ledger
                        .files(has_rules)
                        .into_iter()
                        .filter(|path| !is_named(path) && !may_show(path))
                        .take(500)
                        .collect()
                })
                .await;
            invocation.confinement.hidden = private;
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
        Ok(())
    }

    pub async fn run_command(&mut self, mut invocation: Invocation) -> Outcome {
        let (outcome, run) = self.run_recorded(&invocation).await;
        match run.and_then(|run| run.obstruction) {
            Some(obstruction) if self.may_lift(&mut invocation, &obstruction).await => {
                self.run_recorded(&invocation).await.0
            }
            _ => outcome,
        }
    }

    /// Offers to run the command again without what stopped it.
    pub async fn may_lift(&mut self, invocation: &mut Invocation, obstruction: &Obstruction) -> bool {
        let (needs, how) = match obstruction {
            Obstruction::Network => (Needs::Network, "with the network"),
            Obstruction::Files(_) => (Needs::Unsandboxed, "outside the sandbox"),
        };
        let action =
            Action { needs: Some(needs), ..self.examiner(&HashSet::new()).command(&invocation.script, Some(needs)) };
        if !self.desk.is_attended() || self.decide(&action).await.ruling == Ruling::Deny {
            return false;
        }
        self.desk.notify(Level::Warning, format!("That failed because {}.", obstruction.describe()));
        let permit = self.authorise("sandbox", &action, &format!("Run it again {how}?"), &invocation.command).await;
        permit.map(|permit| invocation.confinement = permit.confinement).is_ok()
    }

    /// Runs it between two looks at the workspace. The run is `None` for one that goes on in the background.
    pub async fn run_recorded(&mut self, invocation: &Invocation) -> (Outcome, Option<Run>) {
        let before = self.sync_files().await;
        let (hooks, created) = (
            self.desk.workspace.git.as_ref().map(|git| git.settings_stamp()),
            self.with_ledger(|ledger| ledger.created()).await,
        );
        let (stage, mut changes) = (invocation.stage(), Vec::new());
        self.with_ledger(|ledger| ledger.begin_command(&self.desk.redactor.mask(&invocation.command))).await;
        let (mut outcome, run) = tokio::select! {
            done = self.execute(invocation) => done,
            never = self.record_meanwhile(stage.is_some(), &mut changes) => never,
        };
        let (last, generation) =
            self.with_ledger(|ledger| (ledger.end_command(stage.is_some()), ledger.generation())).await;
        let (last, unrecorded) = last.inspect_err(|error| self.warn_of(format!("{error:#}"))).unwrap_or_default();
        let mut changes = FileEdit::joined(changes.into_iter().chain(last));
        let sources: Vec<String> = unrecorded
            .iter()
            .filter(|path| stage.is_none() && Language::of(path).is_some())
            .map(|path| self.desk.workspace.show(path))
            .collect();
        if !sources.is_empty() {
            self.warn_of(format!(
                "`{}` changed ignored files, which undo does not cover: {}.",
                text::fit(&invocation.command, 80),
                text::list(&sources, 5)
            ));
            self.turn.unrecorded_sources.extend(sources);
        }
        changes.retain(|change| stage.is_none() || change.before != Content::Absent);
        outcome.observation.text += &self.review_afterwards(invocation, &changes, &created);
        if hooks != self.desk.workspace.git.as_ref().map(|git| git.settings_stamp()) && !invocation.was_confirmed {
            self.warn_of(format!(
                "`{}` changed git's hooks or config, which undo does not cover.",
                text::fit(&invocation.command, 80)
            ));
        }

        if let Some(run) = run.as_ref().filter(|run| run.ending.code().is_some()) {
            let earlier = self.turn.runs.insert(invocation.identity(), (generation, run.clone()));
            if let Some((_, earlier)) = earlier.filter(|(then, earlier)| {
                stage.is_some() && *then == before && !earlier.passed() && earlier.obstruction.is_none() && run.passed()
            }) {
                let failed = Some(earlier.failing())
                    .filter(|names| !names.is_empty())
                    .map(|names| format!(" ({})", text::list(&names, 5)));
                self.desk.note(Fact::Risk(format!(
                    "Flaky: `{}` failed{}, then passed on a rerun with nothing changed.",
                    invocation.command,
                    failed.unwrap_or_default()
                )));
            }
            let failing = Some(run.failing())
                .filter(|names| !names.is_empty())
                .map(|names| format!(" ({})", text::list(&names, 5)));
            self.talk
                .check_results
                .extend(stage.map(|_| (invocation.command.clone(), run.summary() + &failing.unwrap_or_default())));
            match stage {
                Some(_) if !run.passed() || !run.findings.faults.is_empty() => self.turn.stall.check_failed(),
                Some(Stage::Test) => self.turn.stall.progressed(),
                _ => {}
            }
        }
        (outcome, run)
    }

    /// So that a `kill -9` in the middle of a long command leaves its work on record.
    async fn record_meanwhile<T>(&self, is_check: bool, changes: &mut Vec<FileEdit>) -> T {
        let mut pause = Duration::from_millis(150);
        loop {
            self.files_changed.notified().await;
            tokio::time::sleep(pause).await;
            changes.extend(self.with_ledger(|ledger| ledger.record_command(is_check)).await.unwrap_or_default());
            pause = (2 * pause).min(Duration::from_secs(5));
        }
    }

    /// Takes in what has changed on disk, and returns the ledger's generation.
    pub async fn sync_files(&self) -> u64 {
        let jobs_may_write = self.desk.runner.running().iter().any(|(_, job)| job.is_in_background());
        self.with_ledger(|ledger| {
            if !jobs_may_write || ledger.record_command(false).is_err() {
                ledger.catch_up();
            }
            ledger.generation()
        })
        .await
    }

    pub async fn execute(&self, invocation: &Invocation) -> (Outcome, Option<Run>) {
        let (desk, Invocation { command, folder, confinement, .. }) = (&self.desk, invocation);
        let (id, started) = self.begin_call(invocation.kind, command.clone());
        let launch =
            Launch { command, folder, confinement, view: None, keep: Some((id, super::jobs::output_file(desk, id))) };
        let (ending, job) = match desk.runner.start(launch).await {
            Err(error) => (Some(Ending::NotStarted(error.to_string())), None),
            Ok(job) if invocation.in_background => {
                (tokio::time::timeout(BACKGROUND_GRACE, job.wait()).await.ok(), Some(job))
            }
            Ok(job) => (
                Some(job.finish(invocation.timeout, &self.cancel, |tail| desk.show(Event::Output { id, tail })).await),
                Some(job),
            ),
        };
        let output = job.as_ref().map(|job| job.output()).unwrap_or_default();
        let lives_on = job.filter(|job| job.is_alive()).map(|job| self.leave_in_background(job)).is_some();
        let Some(ending) = ending else {
            self.end_call(id, started, true, "running in the background".to_owned());
            return (
                Outcome::done(
                    format!(
                        "Running in the background; read_output id {id} shows its output.\n{}",
                        text::tail(&output, 2000)
                    ),
                    "",
                ),
                None,
            );
        };

        let strength = desk.runner.strength().await;
        let (run, shown) = tokio::task::block_in_place(|| {
            let obstruction = Obstruction::in_output(&output, strength, confinement)
                .filter(|_| !invocation.only_reads() && ending != Ending::Exited(0));
            // What a reader prints is not its own result, however much it looks like one.
            let run = Run {
                output: output.clone(),
                ..Run::new(ending, if invocation.only_reads() { Arc::default() } else { output.clone() }, obstruction)
            };
            let shown = output::for_model(&output, output_kind(invocation, &run), id, &self.focus());
            (run, shown)
        });
        self.end_call(id, started, run.passed(), run.summary());
        if shown.len() + 100 < output.len() {
            desk.show(Event::Output { id, tail: shown.clone() });
        }
        let status = if run.passed() { RunStatus::Passed } else { RunStatus::Failed };
        let lines = (!run.passed()).then(|| text::clip(&shown, 8500).into_owned());
        desk.note(Fact::Command(CommandRun {
            command: command.clone(),
            status,
            summary: run.summary(),
            exit_code: run.ending.code(),
            output: lines,
        }));

        let mut outcome = Outcome {
            ok: run.passed(),
            entered: vec![folder.clone()],
            ..Outcome::done(result_text(&run, &shown, lives_on.then_some(id)), run.summary())
        };
        if invocation.only_reads() {
            outcome.observation.sights = tokio::task::block_in_place(|| {
                tools::shell::sights(&invocation.action, &shown, &desk.workspace, &desk.redactor)
            });
            outcome.entered.extend(outcome.observation.sights.iter().map(|sight| sight.path.clone()));
        }
        (outcome, Some(run))
    }

    fn leave_in_background(&self, job: Arc<Job>) {
        job.move_to_background();
        let desk = self.desk.clone();
        desk.publish_state();
        tokio::spawn(async move {
            job.gone().await;
            desk.publish_state();
        });
    }

    /// Tells the user of changes that would have needed confirming, had they been known. Returns a line for the model.
    fn review_afterwards(
        &mut self,
        invocation: &Invocation,
        changes: &[FileEdit],
        created: &HashSet<PathBuf>,
    ) -> String {
        if changes.is_empty() {
            return String::new();
        }
        let found = tokio::task::block_in_place(|| self.examiner(created).edit(changes));
        let denial = Some(
            self.in_situation(true, |situation| policy::decide(&found, Situation { mode: Mode::Bypass, ..situation })),
        )
        .filter(|decision| decision.ruling == Ruling::Deny);
        let was_foreseen = |path: &PathBuf| {
            invocation.was_confirmed
                && invocation.action.files.iter().any(|file| file.concern.is_some() && path.starts_with(&file.path))
        };
        let mut concerns: Vec<String> =
            found.files.into_iter().filter(|file| !was_foreseen(&file.path)).filter_map(|file| file.concern).collect();
        concerns.extend(denial.map(|denial| format!("it changed a file although {}", denial.reason)));
        concerns.dedup();
        if !concerns.is_empty() {
            let undo = if self.desk.is_attended() { "/undo" } else { "`coder-tui undo`" };
            self.warn_of(format!(
                "`{}` did more than was approved: {}. {undo} takes the turn back.",
                text::fit(&invocation.command, 80),
                text::list(&concerns, 4)
            ));
        }
        let names: Vec<String> = changes.iter().map(|change| self.desk.workspace.show(&change.path)).collect();
        self.turn.stall.edited(names.clone());
        format!("\n[Files changed: {}]", text::list(&names, 20))
    }

    fn warn_of(&self, risk: String) {
        self.desk.notify(Level::Warning, &risk);
        self.desk.note(Fact::Risk(risk));
    }

    /// A `!` command is the user's own: it is not confined, asked about or undone.
    pub async fn run_users_command(&mut self, command: String) {
        self.turn = Turn::default();
        let invocation = self.invocation(&command, self.desk.workspace.root.clone(), CallKind::Command);
        let confinement = Confinement { unsandboxed: true, ..Confinement::default() };
        let (outcome, _) =
            self.execute(&Invocation { confinement, timeout: self.desk.settings().check_timeout, ..invocation }).await;
        self.brief();
        self.remember(Item::Note(format!(
            "<user_command>\n$ {command}\n{}\n</user_command>",
            outcome.observation.text
        )));
        self.desk.refresh_state();
    }
}

fn output_kind(invocation: &Invocation, run: &Run) -> Kind {
    let installs = || {
        pattern!(r"^\S*(npm|pnpm|yarn|bun|pip3?|uv|poetry|cargo|go|apt-get|make|cmake|python3? -m pip) +(install|ci|add|sync|fetch|get|mod|--build|all)\b|^make$").is_match(&invocation.command)
    };
    match () {
        () if invocation.only_reads() => Kind::Read,
        () if run.passed()
            && run.findings.faults.is_empty()
            && !invocation.script.masks_status
            && (invocation.stage().is_some() || run.findings.tally.is_some() || installs()) =>
        {
            Kind::Routine
        }
        () => Kind::Other,
    }
}

fn result_text(run: &Run, shown: &str, background: Option<CallId>) -> String {
    let mut text = format!("[{}]\n{shown}", run.ending.describe());
    if let Some(obstruction) = &run.obstruction {
        let needs = if *obstruction == Obstruction::Network { "network" } else { "unsandboxed" };
        text += &format!(
            "\n[This looks like the sandbox's doing: {}. If the task requires it, run it again with needs \"{needs}\".]",
            obstruction.describe()
        );
    }
    text + &background
        .map(|id| format!("\n[It left a process running; read_output id {id} follows it.]"))
        .unwrap_or_default()
}
