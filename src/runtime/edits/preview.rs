//! Tests a diff in a private view while it waits for review, and then finds out what the tests say of each hunk.

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;

use crate::config::Breadth;
use crate::edit::{FileEdit, Proposal};
use crate::exec::ViewFile;
use crate::logging::LogError;
use crate::protocol::{Event, Evidence, FileDiff, HunkState, Preview, PromptId, ReviewEvidence, Ticks};
use crate::runtime::checks::{Manner, gather_evidence, near_tests_if_slow};
use crate::runtime::{Checks, TurnEnv};
use crate::shell::Stage;
use crate::validate::evidence::Tested;
use crate::validate::installed_copy::{self, Doubt};
use crate::validate::{self, Change, Check, CheckRunner, Purpose, Run, SelectOptions, Selection, changed_tests};
use crate::{lang, text};

/// Nothing starts for this long, so that a quick run of ticks and unticks starts one preview.
const DEBOUNCE: Duration = Duration::from_millis(120);

/// Shows its progress and results beside one prompt. Dropping a future of it stops the checks.
pub struct Previewer<'a> {
    env: &'a TurnEnv,
    checks: &'a Checks,
    prompt: PromptId,
    /// The tests that the user has been shown to pass only because they were changed.
    shown_changed_tests: Mutex<Vec<String>>,
}

/// The part of a review that is to be tested.
pub struct Ticked {
    pub proposal: Proposal,
    /// What has to lie over the workspace for it to hold just the ticked hunks.
    pub with_hunks: Vec<ViewFile>,
    /// The same for none of the hunks.
    pub without_hunks: Vec<ViewFile>,
    /// The whole review's diffs and ticks, by which a result finds its hunk.
    pub diffs: Vec<FileDiff>,
    pub ticks: Ticks,
    /// What the user asked for.
    pub task: String,
}

/// How one check fared with the diff. Each text says so to the user.
enum Outcome {
    Passed(Run, String),
    /// It fails, but in no other way than without the diff.
    FailsAsBefore(Run, String),
    /// Nothing more is worth running, and this is the preview's last word.
    Final(Preview),
}

impl<'a> Previewer<'a> {
    pub fn new(env: &'a TurnEnv, checks: &'a Checks, prompt: PromptId) -> Self {
        Self { env, checks, prompt, shown_changed_tests: Mutex::default() }
    }

    pub fn shown_changed_tests(&self) -> Vec<String> {
        self.shown_changed_tests.lock().clone()
    }

    fn show(&self, preview: Preview) {
        self.env.events.show(Event::Preview(self.prompt, preview));
    }

    pub async fn run(&self, ticked: Ticked) {
        self.shown_changed_tests.lock().clear();
        if ticked.proposal.files.is_empty() {
            return self.show(Preview::Unavailable("nothing is ticked".to_owned()));
        }
        self.show(Preview::Running(String::new()));
        tokio::time::sleep(DEBOUNCE).await;
        let selection = self.select(ticked.proposal.clone()).await;
        let change = Change {
            workspace: &self.env.workspace,
            edits: &ticked.proposal.files,
            unwritten: &ticked.with_hunks,
            task: &ticked.task,
        };
        let Some(runs) = self.run_checks(&selection, &change, &ticked.without_hunks).await else { return };

        let tested: Vec<Tested> =
            selection.checks.iter().zip(&runs).map(|(check, run)| Tested { check, run }).collect();
        let mut shown = ReviewEvidence::default();
        let changed = changed_tests::find(&mut self.checks.session(Manner::Unseen, ""), &change, &tested).await;
        if !changed.names.is_empty() {
            shown.remarks.extend(changed.risk());
            self.show_evidence(&shown);
            *self.shown_changed_tests.lock() = changed.silenced.into_iter().map(|silenced| silenced.test).collect();
        }
        if self.env.settings.gathers_evidence {
            self.show_evidence(&ReviewEvidence { is_pending: true, ..shown.clone() });
            let tests: Vec<Tested> = tested.into_iter().filter(|tested| tested.check.stage == Stage::Test).collect();
            let evidence = gather_evidence(self.checks, Manner::Unseen, &change, &tests).await;
            shown.hunks = states_by_hunk(&evidence, &ticked);
            shown.remarks.extend(evidence.describe_idle_tests());
            shown.remarks.extend(evidence.special_cases);
            self.show_evidence(&shown);
        }
    }

    fn show_evidence(&self, evidence: &ReviewEvidence) {
        if let Some(masked) = self.env.redactor.masked(evidence.clone()).log_error("cannot mask the evidence") {
            self.env.events.show(Event::ReviewEvidence(self.prompt, masked));
        }
    }

    async fn select(&self, proposal: Proposal) -> Selection {
        let workspace = self.env.workspace.clone();
        let required = self.checks.required().to_vec();
        let select = move || {
            let options = SelectOptions { breadth: Breadth::Targeted, user_checks: &required, planned_checks: &[] };
            validate::select(&workspace, &proposal.files, options)
        };
        tokio::task::spawn_blocking(select).await.log_error("cannot select the preview's checks").unwrap_or_default()
    }

    /// Shows how the checks fare. Returns their runs if tests ran and the diff breaks none of them.
    async fn run_checks(&self, selection: &Selection, change: &Change<'_>, without: &[ViewFile]) -> Option<Vec<Run>> {
        let mut runs = Vec::new();
        let mut passes = Vec::new();
        let mut old_failures = Vec::new();
        for check in &selection.checks {
            self.show(Preview::Running(check.command.clone()));
            match self.run_near_tests_first(check, change, without).await {
                Outcome::Passed(run, description) => {
                    passes.push(description);
                    runs.push(run);
                }
                Outcome::FailsAsBefore(run, description) => {
                    old_failures.push(description);
                    runs.push(run);
                }
                Outcome::Final(preview) => {
                    self.show(preview);
                    return None;
                }
            }
        }
        let ran_a_test = selection
            .checks
            .iter()
            .zip(&runs)
            .any(|(check, run)| check.stage == Stage::Test && !run.findings.ran_no_test());
        self.show(if !old_failures.is_empty() {
            Preview::Fails(old_failures.join("; "))
        } else if ran_a_test {
            Preview::Passes(passes.join("; "))
        } else if let Some((check, why)) = selection.unavailable.first() {
            Preview::Unavailable(format!("{}: {why}", check.command))
        } else {
            Preview::Unavailable("no tests cover this change".to_owned())
        });
        if ran_a_test { Some(runs) } else { None }
    }

    async fn run_near_tests_first(&self, check: &Check, change: &Change<'_>, without: &[ViewFile]) -> Outcome {
        if let Some(near) = near_tests_if_slow(self.checks, check, change).await {
            match self.run_check(&near, change, without).await {
                Outcome::Passed(run, _) => self.show(Preview::Passes(format!(
                    "partial, {} near the change; the rest of {} is running",
                    run.summary(),
                    check.command
                ))),
                Outcome::FailsAsBefore(..) => {}
                final_word @ Outcome::Final(_) => return final_word,
            }
        }
        self.run_check(check, change, without).await
    }

    async fn run_check(&self, check: &Check, change: &Change<'_>, without: &[ViewFile]) -> Outcome {
        let mut outcome = self.run_and_compare(check, change, without).await;
        if let Outcome::Passed(run, description) | Outcome::FailsAsBefore(run, description) = &mut outcome {
            let mut session = self.checks.session(Manner::Unseen, "");
            let changed: Vec<&Path> = change.edits.iter().map(FileEdit::final_path).collect();
            match installed_copy::doubt(&mut session, check, run, &changed, change.unwritten).await {
                Some(Doubt::NotLoaded(why)) => {
                    return Outcome::Final(Preview::Unavailable(format!("{}: {why}", check.command)));
                }
                Some(Doubt::Untried(caveat)) => *description += &format!(" (but {caveat})"),
                None => {}
            }
        }
        outcome
    }

    async fn run_and_compare(&self, check: &Check, change: &Change<'_>, without: &[ViewFile]) -> Outcome {
        let mut session = self.checks.session(Manner::Unseen, "");
        let run = match session.run_in_view(check, &check.command, change.unwritten, Purpose::AsItIs).await {
            Ok(run) => run,
            Err(why) => return Outcome::Final(Preview::Unavailable(why)),
        };
        if !run.has_passing_tests()
            && let Some(advice) = run.environment_advice(check)
        {
            return Outcome::Final(Preview::Unavailable(format!("{}: {advice}", check.command)));
        }
        if run.passes(check) {
            let description = format!("{}: {}", check.command, run.summary());
            return Outcome::Passed(run, description);
        }
        let failing = run.failing();
        if failing.is_empty() {
            return Outcome::Final(Preview::Fails(format!("{}: {}", check.command, run.summary())));
        }
        // The failure is shown at once, and again when it is known whether the diff is to blame.
        self.show(Preview::Fails(short_names(&failing)));
        let Ok(without_diff) = session.run_in_view(check, &check.command, without, Purpose::OldCode).await else {
            return Outcome::Final(Preview::Fails(short_names(&failing)));
        };
        let new: Vec<String> =
            run.findings.new_since(&without_diff.findings).into_iter().map(|failure| failure.name).collect();
        if new.is_empty() {
            Outcome::FailsAsBefore(run, format!("{} (also without this diff)", short_names(&failing)))
        } else {
            Outcome::Final(Preview::Fails(format!("{} (new with this diff)", short_names(&new))))
        }
    }
}

/// Lays the states out like the review's ticks. The evidence counts only the ticked hunks, and not a rename.
fn states_by_hunk(evidence: &Evidence, ticked: &Ticked) -> Vec<Vec<Option<HunkState>>> {
    let mut states = Vec::new();
    for (diff, ticks) in ticked.diffs.iter().zip(&ticked.ticks) {
        let is_own = |path: &String| *path == diff.path || diff.moved_to.as_ref() == Some(path);
        let mut of_file = vec![None; ticks.len()];
        let positions = (usize::from(diff.moved_to.is_some())..ticks.len()).filter(|position| ticks[*position]);
        for (index, position) in positions.enumerate() {
            of_file[position] =
                evidence.hunks.iter().find(|hunk| is_own(&hunk.path) && hunk.index == index).map(|hunk| hunk.state);
        }
        states.push(of_file);
    }
    states
}

/// Lists tests without their folders and files, as the review has little room.
fn short_names(names: &[String]) -> String {
    let names: Vec<_> =
        names.iter().map(|name| text::pattern!(r"^[\w./-]*/").replace(lang::short_test_name(name), "")).collect();
    text::list(&names, 2)
}
