//! Finds out what the tests say about a change: which of its hunks they run, and what it fixes.
//!
//! That takes two more runs of each test check, both in private views. One has a probe at each changed statement, and
//! the other has the new tests on the old code.

mod fixes;
mod hunks;
mod needs;
mod special_cases;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::HashSet;
use std::path::Path;

use self::fixes::Comparison;
use self::hunks::{Marks, ProbePlan};
use super::{Change, Check, CheckRunner, Purpose, Run, keep_going, versions};
use crate::logging::LogError;
use crate::protocol::{Evidence, HunkState};
use crate::text::pattern;

/// A test check with its run on the changed code.
pub struct Tested<'a> {
    pub check: &'a Check,
    pub run: &'a Run,
}

/// Gathers the evidence. `marks` is an empty folder that commands can write to.
pub async fn gather(
    runner: &mut impl CheckRunner,
    change: &Change<'_>,
    tested: &[Tested<'_>],
    marks: &Path,
) -> Evidence {
    let plan = tokio::task::block_in_place(|| ProbePlan::new(change.workspace, change.edits, &marks.to_string_lossy()));
    let hunks = plan.read(&run_probes(runner, change, tested, &plan, marks).await);

    let added = tokio::task::block_in_place(|| fixes::added_tests(change.workspace, change.edits));
    let mut comparisons = Vec::new();
    let changes_code = hunks.iter().any(|hunk| hunk.state != HunkState::NotCode);
    if changes_code {
        let old_code = change.view_with(versions::with_old_code(change.workspace, change.edits));
        for Tested { check, run } in tested {
            let command = keep_going::command(check).unwrap_or_else(|| check.command.clone());
            let without_change = runner.run_in_view(check, &command, &old_code, Purpose::OldCode).await.ok();
            comparisons.push(Comparison { with_change: run, without_change: without_change.filter(Run::has_ended) });
        }
    } else {
        // The code is the same as before, and so is every result.
        comparisons.extend(
            tested.iter().map(|test| Comparison { with_change: test.run, without_change: Some(test.run.clone()) }),
        );
    }
    let (now_passing, new_tests) = fixes::read(&comparisons, &added);
    let fixes_a_test = comparisons.iter().any(Comparison::shows_a_fix);
    let special_cases =
        tokio::task::block_in_place(|| special_cases::find(change.workspace, change.edits, change.task, fixes_a_test));
    Evidence { hunks, now_passing, new_tests, special_cases, ..Evidence::default() }
}

/// Returns what can be said without running anything. A hunk that would need a run is unknown for the given reason.
pub fn without_running(change: &Change, reason: &str) -> Evidence {
    let plan = ProbePlan::new(change.workspace, change.edits, "");
    Evidence {
        hunks: plan.read(&Marks { left: HashSet::new(), doubt: Some(reason.to_owned()) }),
        new_tests: fixes::read(&[], &fixes::added_tests(change.workspace, change.edits)).1,
        ..Evidence::default()
    }
}

async fn run_probes(
    runner: &mut impl CheckRunner,
    change: &Change<'_>,
    tested: &[Tested<'_>],
    plan: &ProbePlan,
    folder: &Path,
) -> Marks {
    let mut marks = Marks { left: HashSet::new(), doubt: None };
    if plan.files().is_empty() {
        return marks;
    }
    // The path is written into the source of many languages, each of which has its own way of escaping.
    if !pattern!(r"^[\w/.+-]+$").is_match(&folder.to_string_lossy()) {
        return Marks {
            doubt: Some("the temp folder's path has characters that a probe cannot hold".to_owned()),
            ..marks
        };
    }
    let files = change.view_with(plan.files().to_vec());
    for Tested { check, run } in tested {
        // A linter in the same recipe would object to the probes, and an old failure would end it early.
        let going_on = keep_going::command(check).filter(|_| run.has_failed() || check.also_lints());
        let command = going_on.unwrap_or_else(|| check.command.clone());
        match runner.run_in_view(check, &command, &files, Purpose::Probes).await {
            Ok(probed) if ran_as_before(&probed, run) => {}
            Ok(probed) if probed.has_ended() => {
                tracing::info!(output = crate::text::tail(&probed.output, 2000), "the probes changed a check's result");
                marks.doubt = Some(format!("with the probes in, `{}` did not run as before", check.command));
            }
            Ok(_) => marks.doubt = Some(format!("`{}` ran out of time with the probes in", check.command)),
            Err(reason) => marks.doubt = Some(reason),
        }
    }
    let entries = folder.read_dir().log_error("cannot read the probes' marks").into_iter().flatten().flatten();
    marks.left = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    marks
}

/// Whether every test got as far with the probes as without, so that a probe that left no mark was really not reached.
fn ran_as_before(probed: &Run, plain: &Run) -> bool {
    let new_failures = probed.findings.new_since(&plain.findings);
    if !probed.has_ended() || new_failures.iter().any(|failure| failure.is_test) {
        return false;
    }
    if plain.has_passing_tests() {
        // What else fails is a linter, or a threshold of coverage.
        probed.findings.passed_count() >= plain.findings.passed_count()
    } else {
        new_failures.is_empty() && probed.has_failed() == plain.has_failed()
    }
}
