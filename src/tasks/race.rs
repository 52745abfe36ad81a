//! Runs several attempts at one task at once, and chooses among them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::future::OptionFuture;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ranking::Score;
use super::rival_tests;
use super::task::{Surroundings, Task};
use crate::config::{PrivateCopy, SharedBudget};
use crate::edit::FileEdit;
use crate::exec::lasting_copy;
use crate::logging::LogError;
use crate::protocol::{AttemptReport, Report, Usage, Verdict};
use crate::workspace::Workspace;

/// Once an attempt is flawless, the others get as long again as it took, and at least this long.
const MIN_GRACE: Duration = Duration::from_secs(20);

/// An attempt that has ended.
pub struct Entry {
    pub task: Task,
    pub report: Option<Report>,
    /// Why it could not run, if it could not.
    pub error: Option<String>,
    /// What it would change in the user's tree.
    edits: Vec<FileEdit>,
    score: Score,
    was_overtaken: bool,
}

/// How a race came out.
pub struct Standings {
    /// In the order in which they were started.
    entries: Vec<Entry>,
    best: usize,
    has_winner: bool,
}

/// Runs the attempts, of which there must be at least one, to their end. After `cancel`, none wins.
pub async fn run(
    attempts: &[Task],
    mut surroundings: Surroundings,
    on_end: impl Fn(&Task),
    cancel: &CancellationToken,
) -> Standings {
    surroundings.settings.shared_budget = Some(SharedBudget::default());
    let mut entries = run_all(attempts, &surroundings, on_end, cancel).await;
    for tester in 0..entries.len() {
        run_tests_of(tester, &mut entries, &surroundings, cancel).await.log_error("cannot run an attempt's tests");
    }
    let best = (0..entries.len()).min_by_key(|index| entries[*index].score).unwrap_or_default();
    let has_winner = entries[best].score.may_win() && !cancel.is_cancelled();
    Standings { entries, best, has_winner }
}

async fn run_all(
    attempts: &[Task],
    surroundings: &Surroundings,
    on_end: impl Fn(&Task),
    cancel: &CancellationToken,
) -> Vec<Entry> {
    let started = Instant::now();
    let mut running = FuturesUnordered::new();
    for (index, task) in attempts.iter().enumerate() {
        running.push(async move { (index, Entry::after(task, task.begin(surroundings).await, surroundings)) });
    }
    let mut ended: Vec<(usize, Entry)> = Vec::new();
    let mut deadline = None;
    let mut is_time_up = false;
    let mut is_stopping = false;
    loop {
        tokio::select! {
            next = running.next() => {
                let Some((index, mut entry)) = next else { break };
                if entry.score.is_flawless() {
                    deadline.get_or_insert(Instant::now() + started.elapsed().max(MIN_GRACE));
                }
                entry.was_overtaken = is_time_up && !entry.score.may_win();
                on_end(&entry.task);
                ended.push((index, entry));
                continue;
            }
            Some(()) = OptionFuture::from(deadline.map(tokio::time::sleep_until)), if !is_stopping => is_time_up = true,
            () = cancel.cancelled(), if !is_stopping => {}
        }
        is_stopping = true;
        for task in attempts {
            task.remote().stop();
        }
    }
    ended.sort_by_key(|(index, _)| *index);
    ended.into_iter().map(|(_, entry)| entry).collect()
}

/// If the attempt at `tester` has new tests, runs them on the others that are tied for the lead.
async fn run_tests_of(
    tester: usize,
    entries: &mut [Entry],
    surroundings: &Surroundings,
    cancel: &CancellationToken,
) -> Result<()> {
    let best = entries.iter().map(|entry| entry.score).min().unwrap_or_default();
    let mut leaders: Vec<usize> = (0..entries.len()).filter(|index| entries[*index].score.ties_so_far(&best)).collect();
    let owner = &entries[tester];
    let Some(report) = owner.report.as_ref().filter(|report| !report.evidence.new_tests.is_empty()) else {
        return Ok(());
    };
    if leaders.len() < 2 || !owner.score.may_win() || cancel.is_cancelled() {
        return Ok(());
    }
    leaders.retain(|index| *index != tester);
    let copy = owner.task.copy()?;
    let mut rivals = Vec::new();
    for index in &leaders {
        rivals.push(difference(&entries[*index], owner, &copy)?);
    }
    let settings = copy.adapt(surroundings.settings.clone());
    let results = rival_tests::run(settings, &report.checks, &rivals, cancel).await?;
    for (index, has_passed) in leaders.into_iter().zip(results) {
        if !has_passed {
            entries[index].score.count_failed_rival();
        }
    }
    Ok(())
}

/// Returns the edits that lead from the files of one attempt to those of another, at their paths in the latter's copy.
fn difference(from: &Entry, to: &Entry, to_copy: &PrivateCopy) -> Result<Vec<FileEdit>> {
    let from_copy = from.task.copy()?;
    let paths: BTreeSet<&PathBuf> = from.edits.iter().chain(&to.edits).map(|edit| &edit.path).collect();
    let mut edits = Vec::new();
    for path in paths {
        let before = lasting_copy::read_as_original(&from_copy, path)?;
        let after = lasting_copy::read_as_original(to_copy, path)?;
        edits.push(FileEdit::new(to_copy.path_in_copy(path), before, after));
    }
    edits.retain(FileEdit::changes_something);
    Ok(edits)
}

impl Entry {
    /// Scores an attempt whose work has ended with `result`.
    fn after(task: &Task, result: Result<()>, surroundings: &Surroundings) -> Self {
        let settings = &surroundings.settings;
        tokio::task::block_in_place(|| {
            let changes = result.and_then(|()| lasting_copy::changes(&task.copy()?, &settings.launch.home));
            let error = changes.as_ref().err().map(|error| format!("{error:#}"));
            let report = if error.is_none() { task.read(|record| record.report.clone()) } else { None };
            let edits = changes.unwrap_or_default().edits;
            let score = Score::of(report.as_ref(), &edits, &Workspace::of(settings));
            Self { task: task.clone(), report, error, edits, score, was_overtaken: false }
        })
    }

    /// The report also counts requests beside the conversation, but a session that was cut short may have none.
    pub fn usage(&self) -> Usage {
        let total = self.task.read(|record| record.usage);
        match &self.report {
            Some(report) if report.usage.input_tokens > total.input_tokens => report.usage,
            _ => total,
        }
    }
}

impl Standings {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The attempt that came nearest to winning, if none has won.
    pub fn best(&self) -> &Entry {
        &self.entries[self.best]
    }

    pub fn winner(&self) -> Option<&Entry> {
        if self.has_winner { Some(self.best()) } else { None }
    }

    /// The attempts whose copies are of no more use: those that lost to a winner, and those that could not run.
    pub fn discarded(&self) -> Vec<&Entry> {
        let mut discarded = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            if entry.error.is_some() || (self.has_winner && index != self.best) {
                discarded.push(entry);
            }
        }
        discarded
    }

    pub fn reports(&self) -> Vec<AttemptReport> {
        let mut reports = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let chosen = self.has_winner && index == self.best;
            let reason = match &entry.error {
                _ if chosen => None,
                Some(error) => Some(error.clone()),
                None if entry.was_overtaken => Some("it was stopped, as a flawless one was long done".to_owned()),
                None if entry.score.may_win() && !self.has_winner => Some("the choice was interrupted".to_owned()),
                None => Some(entry.score.shortfall(&self.best().score).to_owned()),
            };
            reports.push(AttemptReport {
                session: entry.task.read(|record| record.session.clone()).unwrap_or_default(),
                verdict: entry.report.as_ref().map_or(Verdict::NotRun, |report| report.verdict),
                chosen,
                reason,
                usage: entry.usage(),
            });
        }
        reports
    }
}
