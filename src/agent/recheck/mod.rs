//! Checks changes outside a turn, with no model: for `/check`, for what a turn has left for afterwards, and for the
//! verdict on the whole session.

mod users_changes;

use std::collections::HashSet;

use super::conversation::Conversation;
use super::resume::CheckHistory;
use super::session_verdict::SessionVerdict;
use super::verify::{Conclusion, Depth, Judge, Subject, Unverified, changes_up_to_now};
use crate::protocol::{Event, Level, Report, Standing, Verdict};
use crate::runtime::{Consent, Runtime, Services};
use crate::store::Record;

/// Knows which checks are still owed, and runs them. One that is interrupted stays owed.
pub struct Rechecks {
    services: Services,
    verdict: SessionVerdict,
    backlog: Option<Backlog>,
    session_check: Option<SessionCheck>,
    /// Once `/check` has judged the user's own changes, no later verdict on the session leaves them out.
    includes_users_changes: bool,
    /// What the latest changes were made for, and the checks that their plan named.
    task: String,
    planned_checks: Vec<String>,
    /// The latest checkpoint that cannot be wholly put back. No failure is called old across it.
    last_partial_baseline: Option<usize>,
    /// The tests that the user has agreed to weaken, in any turn.
    approved_weakenings: HashSet<String>,
}

/// The turns from checkpoint `first` on, whose checks are not finished.
#[derive(Clone, Copy)]
struct Backlog {
    first: usize,
    /// If not, only the evidence or the rest of a slow suite is missing.
    lacks_verdict: bool,
}

/// Why all of the session's changes are to be checked.
#[derive(Clone, Copy, PartialEq)]
enum SessionCheck {
    /// The latest verdict is about only some of them.
    Due,
    AskedFor,
}

impl Rechecks {
    pub fn new(services: &Services, verdict: &SessionVerdict) -> Self {
        Self {
            services: services.clone(),
            verdict: verdict.clone(),
            backlog: None,
            session_check: None,
            includes_users_changes: false,
            task: String::new(),
            planned_checks: Vec::new(),
            last_partial_baseline: None,
            approved_weakenings: HashSet::new(),
        }
    }

    pub fn are_owed(&self) -> bool {
        self.backlog.is_some() || self.session_check.is_some()
    }

    /// Whether the next check is of the latest turns, and so adds to the latest turn's report.
    pub fn next_continues_turn(&self) -> bool {
        self.backlog.is_some() && self.session_check != Some(SessionCheck::AskedFor)
    }

    /// Returns the changes that the next turn's verdict has to take up.
    pub fn unverified(&self) -> Option<Unverified> {
        let Backlog { first, .. } = self.backlog.filter(|backlog| backlog.lacks_verdict)?;
        Some(Unverified { first, task: self.task.clone(), is_baseline_complete: self.is_baseline_complete(first) })
    }

    /// Starts the next turn's consent. Checks that are left over still need what was agreed about their changes.
    pub fn consent_after(&self, last: &Consent) -> Consent {
        let next = Consent::default();
        if self.backlog.is_some() {
            next.adopt_weakenings(last);
        }
        next
    }

    /// Takes over what a stored session has left unverified. Its files may have changed in any way since it was closed.
    pub async fn restore(&mut self, CheckHistory { unverified, approved_weakenings }: CheckHistory) {
        self.approved_weakenings.extend(approved_weakenings);
        self.verdict.withdraw().await;
        if let Some(Unverified { first, task, .. }) = unverified
            && !changes_up_to_now(&self.services.changes, first).await.is_empty()
        {
            self.backlog = Some(Backlog { first, lacks_verdict: true });
            self.task = task;
        }
    }

    /// Takes note of an undo, a redo or a rewind. The card that the evidence was to go into may be gone.
    pub async fn note_reversal(&mut self) {
        self.backlog.take_if(|backlog| !backlog.lacks_verdict);
        self.verdict.refresh_files().await;
    }

    /// Takes note of the turn with this checkpoint. `conclusion` is `None` if it had nothing to check.
    pub async fn note_turn(
        &mut self,
        checkpoint: usize,
        conclusion: Option<&Conclusion>,
        conversation: &Conversation,
        consent: &Consent,
    ) {
        if !self.services.changes.is_baseline_complete() {
            self.last_partial_baseline = Some(checkpoint);
        }
        self.keep_weakenings(consent);
        let report = self.services.events.report();
        let Some(conclusion) = conclusion else {
            if !report.files_changed.is_empty() {
                self.verdict.withdraw().await;
            } else if self.services.runs.has_seen_check() && self.is_worth_checking_again() {
                self.session_check.get_or_insert(SessionCheck::Due);
            }
            return;
        };
        let taken_up = self.backlog.take_if(|backlog| backlog.lacks_verdict);
        if taken_up.is_none() {
            self.task.clear();
        }
        self.task += &format!("{}\n", conversation.focus());
        self.planned_checks.clone_from(&conversation.plan().checks);
        let judged_from = taken_up.map_or(checkpoint, |backlog| backlog.first);
        if conclusion.is_cut_off || conclusion.has_more_to_check {
            let first = self.backlog.map_or(judged_from, |backlog| backlog.first);
            self.backlog = Some(Backlog { first, lacks_verdict: conclusion.is_cut_off });
        }
        self.settle(judged_from, &report, conclusion).await;
    }

    /// Puts a check of everything first, for `/check`.
    pub fn ask_for_all(&mut self) {
        // The user may ask because something outside the files has changed.
        self.services.runs.clear();
        self.includes_users_changes = true;
        self.session_check = Some(SessionCheck::AskedFor);
    }

    /// Runs the next check that is owed. It is struck off at once, so that a panic does not start it over and over.
    pub async fn run_next(&mut self, runtime: &Runtime, conversation: &mut Conversation) {
        runtime.env.events.show(Event::BackgroundCheck { is_running: true });
        self.services.changes.sync_between_turns().await;
        let continues_turn = self.next_continues_turn();
        if let Some(backlog) = self.backlog.take_if(|_| continues_turn) {
            if !self.finish_turns(backlog.first, runtime, conversation).await {
                self.backlog = Some(backlog);
            }
        } else if let Some(why) = self.session_check.take()
            && !self.check_session(why, runtime, conversation).await
        {
            self.session_check = Some(why);
        }
        runtime.env.events.show(Event::BackgroundCheck { is_running: false });
    }

    /// Judges the changes from checkpoint `first` on, and renews the turn's card. Returns false if interrupted.
    async fn finish_turns(&mut self, first: usize, runtime: &Runtime, conversation: &mut Conversation) -> bool {
        let subject = self.subject(first).await;
        if subject.changes.is_empty() {
            return true;
        }
        let Some(conclusion) = judge(runtime, Depth::CompleteInView, &subject).await else { return false };
        self.keep_weakenings(&runtime.consent);
        let report = runtime.env.events.report();
        self.settle(first, &report, &conclusion).await;
        runtime.env.events.show(Event::Rechecked(Box::new(report)));
        tell_of_failure(runtime, conversation, "After your turn, the program ran all the checks.", &conclusion);
        tell_model(conversation, &conclusion);
        true
    }

    /// Judges all of the session's changes. Returns false if interrupted.
    async fn check_session(&mut self, why: SessionCheck, runtime: &Runtime, conversation: &mut Conversation) -> bool {
        let Runtime { services, env, consent, .. } = runtime;
        let first = self.verdict.first_checkpoint();
        let mut subject = self.subject(first).await;
        if self.includes_users_changes {
            users_changes::add_to(&mut subject, first, runtime).await;
        } else if subject.changes.is_empty() {
            return true;
        }
        // A check that has to run in the workspace needs a checkpoint for what it writes there.
        if services.changes.read(|log| log.turn_count()).await == first {
            services.changes.begin_turn("/check", &env.cancel).await;
        }
        consent.approve_weakenings(self.approved_weakenings.clone());
        let depth = if why == SessionCheck::AskedFor { Depth::CompleteInView } else { Depth::Unseen };
        let Some(conclusion) = judge(runtime, depth, &subject).await else { return false };
        let report = env.events.report();
        self.verdict.set(&report, conclusion.checked).await;
        if why == SessionCheck::AskedFor {
            self.backlog = None;
            if report.checks.is_empty() && report.files_changed.is_empty() && report.risks.is_empty() {
                env.events.notify(Level::Warning, report.validation);
            } else {
                env.events.show(Event::Checked(Box::new(report)));
            }
        } else if conclusion.verdict == Verdict::Failed {
            let explanation = &conclusion.explanation;
            env.events.notify(Level::Error, format!("The session's changes as a whole do not pass: {explanation}"));
        }
        tell_of_failure(runtime, conversation, "The program checked all of the session's changes.", &conclusion);
        true
    }

    /// Makes a verdict on the changes from checkpoint `first` on the session's, or else has the whole session checked.
    async fn settle(&mut self, first: usize, report: &Report, conclusion: &Conclusion) {
        let start = self.verdict.first_checkpoint();
        let is_whole = !self.includes_users_changes
            && (first == start
                || self.services.changes.read(|log| log.changes_since(first) == log.changes_since(start)).await);
        // More changes cannot make a failing check pass, or a stopped one run.
        let is_final =
            report.verdict == Verdict::Failed || (report.verdict == Verdict::NotRun && !report.checks.is_empty());
        if is_whole || is_final {
            self.session_check.take_if(|why| *why == SessionCheck::Due);
            self.verdict.set(report, conclusion.checked).await;
        } else {
            self.session_check.get_or_insert(SessionCheck::Due);
            self.verdict.withdraw().await;
        }
    }

    async fn subject(&self, first: usize) -> Subject {
        Subject {
            changes: changes_up_to_now(&self.services.changes, first).await,
            task: self.task.clone(),
            planned_checks: self.planned_checks.clone(),
            is_baseline_complete: self.is_baseline_complete(first),
            ..Subject::default()
        }
    }

    /// The model may run the tests after the user has mended their machine, or saved a file. The header must not then
    /// go on saying something else than that run.
    fn is_worth_checking_again(&self) -> bool {
        let standing = self.verdict.changes().standing;
        !matches!(standing, Standing::NothingToCheck | Standing::Checked { verdict: Verdict::Passed, .. })
    }

    fn is_baseline_complete(&self, first: usize) -> bool {
        self.last_partial_baseline.is_none_or(|partial| partial < first)
    }

    fn keep_weakenings(&mut self, consent: &Consent) {
        let mut new = consent.approved_weakenings();
        new.retain(|test| self.approved_weakenings.insert(test.clone()));
        if !new.is_empty() {
            self.services.events.record(Record::WeakeningsApproved(new));
        }
    }
}

/// Returns `None` if interrupted.
async fn judge(runtime: &Runtime, depth: Depth, subject: &Subject) -> Option<Conclusion> {
    let conclusion = Judge::new(runtime, depth).conclude(subject).await;
    tracing::info!(verdict = ?conclusion.verdict, "the checks outside a turn ended");
    if runtime.env.cancel.is_cancelled() { None } else { Some(conclusion) }
}

/// `occasion` is a sentence that says which checks these were.
fn tell_of_failure(runtime: &Runtime, conversation: &mut Conversation, occasion: &str, conclusion: &Conclusion) {
    // An empty history is the sign that the model has yet to be briefed.
    if conclusion.verdict == Verdict::Failed && !conversation.history().items().is_empty() {
        conversation.push_note(&format!("{occasion} {}", conclusion.explanation));
        runtime.env.events.notify(Level::Info, "The model is told of this failure with your next message.");
    }
}

/// Passes on what the tests say of the change. The model reads it with its next request.
pub fn tell_model(conversation: &mut Conversation, conclusion: &Conclusion) {
    if !conclusion.news.is_empty() {
        conversation.push_note(&format!("What the tests say of your changes:\n{}", conclusion.news.join("\n")));
    }
}
