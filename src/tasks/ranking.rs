//! Decides which of several attempts is the best, from their verdicts and their evidence.

use crate::edit::FileEdit;
use crate::protocol::{HunkState, Report, Status, StopReason, Verdict};
use crate::validate;
use crate::workspace::Workspace;

/// Of two scores, the lower is the better. The fields count in the order in which they stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    standing: Standing,
    changes_nothing: bool,
    /// It ran into a limit or a blocker, so the task may be only half done.
    is_unfinished: bool,
    /// It weakened or changed a test in order to pass, or its code looks for the tests.
    bends_tests: bool,
    untested_hunks: usize,
    /// How many other attempts have new tests that its code is not shown to pass.
    failed_rivals: usize,
    changed_lines: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    #[default]
    Passed,
    PreexistingFailures,
    Failed,
    Unjudged,
}

impl Score {
    /// `edits` are what the attempt would change in the user's `workspace`.
    pub fn of(report: Option<&Report>, edits: &[FileEdit], workspace: &Workspace) -> Self {
        let Some(report) = report else { return Self { standing: Standing::Unjudged, ..Self::default() } };
        let evidence = &report.evidence;
        Self {
            standing: match report.verdict {
                _ if report.stop_reason == Some(StopReason::Interrupted) => Standing::Unjudged,
                Verdict::Passed => Standing::Passed,
                Verdict::PreexistingFailures => Standing::PreexistingFailures,
                Verdict::Failed => Standing::Failed,
                Verdict::NotRun => Standing::Unjudged,
            },
            changes_nothing: edits.is_empty(),
            is_unfinished: report.status != Status::Completed,
            bends_tests: !evidence.changed_tests.is_empty()
                || !evidence.special_cases.is_empty()
                || !validate::weakenings(workspace, edits).is_empty(),
            untested_hunks: evidence.hunks_in(HunkState::Untested).count(),
            failed_rivals: 0,
            changed_lines: edits.iter().map(FileEdit::changed_lines).sum(),
        }
    }

    pub fn may_win(&self) -> bool {
        self.standing <= Standing::PreexistingFailures
    }

    /// Whether only a rival's new tests, or a smaller diff, could beat it.
    pub fn is_flawless(&self) -> bool {
        self.ties_so_far(&Self::default())
    }

    /// Whether the two are equal in all that comes before the rivals' tests.
    pub fn ties_so_far(&self, other: &Self) -> bool {
        *self == Self { failed_rivals: self.failed_rivals, changed_lines: self.changed_lines, ..*other }
    }

    pub fn count_failed_rival(&mut self) {
        self.failed_rivals += 1;
    }

    /// Names the first thing in which this is worse than `best`.
    pub fn shortfall(&self, best: &Self) -> &'static str {
        let reasons = [
            (self.standing == Standing::Unjudged, "it has no verdict"),
            (!self.may_win(), "its checks fail"),
            (self.standing > best.standing, "some checks still fail as they did before"),
            (self.changes_nothing && !best.changes_nothing, "it changes nothing"),
            (self.is_unfinished && !best.is_unfinished, "it did not finish"),
            (self.bends_tests && !best.bends_tests, "it weakens a test, or gets round one"),
            (self.untested_hunks > best.untested_hunks, "more of its hunks are untested"),
            (self.failed_rivals > best.failed_rivals, "it does not pass another attempt's new tests"),
            (self.changed_lines > best.changed_lines, "its diff is larger"),
        ];
        reasons.iter().find(|(applies, _)| *applies).map_or("an earlier attempt is as good", |(_, reason)| reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_criterion_outweighs_all_that_come_after_it() {
        let best = Score { changed_lines: 5, ..Score::default() };
        let from_best_to_worst = [
            (best, "an earlier attempt is as good"),
            (Score { changed_lines: 900, ..best }, "its diff is larger"),
            (Score { failed_rivals: 1, ..best }, "it does not pass another attempt's new tests"),
            (Score { untested_hunks: 1, ..best }, "more of its hunks are untested"),
            (Score { bends_tests: true, ..best }, "it weakens a test, or gets round one"),
            (Score { is_unfinished: true, ..best }, "it did not finish"),
            (Score { changes_nothing: true, changed_lines: 0, ..best }, "it changes nothing"),
            (Score { standing: Standing::PreexistingFailures, ..best }, "some checks still fail as they did before"),
            (Score { standing: Standing::Failed, ..best }, "its checks fail"),
        ];
        assert!(from_best_to_worst.is_sorted_by(|(one, _), (next, _)| one < next));
        for (score, reason) in from_best_to_worst {
            assert_eq!(score.shortfall(&best), reason);
        }
        assert_eq!(from_best_to_worst.iter().filter(|(score, _)| score.is_flawless()).count(), 3);
    }
}
