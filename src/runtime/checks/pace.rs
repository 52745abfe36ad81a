//! Decides whether a suite is quick enough to wait for, or whether the tests near the change should answer first.

use std::path::PathBuf;
use std::time::Duration;

use super::{Checks, Manner};
use crate::shell::Stage;
use crate::validate::{self, Change, Check, CheckRunner, Purpose};

/// A suite that takes longer than this is slow.
const MAX_QUICK_SUITE: Duration = Duration::from_secs(10);

/// Returns the check narrowed to the tests near the change, if its whole suite is slow and it can be narrowed.
///
/// A suite that has never been timed is tried in a private view. If it ends in time, that run is not wasted.
pub async fn near_tests_if_slow(checks: &Checks, check: &Check, change: &Change<'_>) -> Option<Check> {
    let known_time = checks.times.get(&check.command);
    if check.stage != Stage::Test || check.is_from_user || known_time.is_some_and(|time| time <= MAX_QUICK_SUITE) {
        return None;
    }
    let tree = checks.tree_with(change.unwritten).await;
    if checks.cache.latest(&tree, &checks.key(&check.command), None).is_some_and(|run| run.passes(check)) {
        return None;
    }
    let changed: Vec<PathBuf> = change.edits.iter().map(|edit| edit.final_path().to_owned()).collect();
    let near = tokio::task::block_in_place(|| validate::near_tests(change.workspace, check, &changed))?;
    if known_time.is_none() {
        let mut session = checks.session(Manner::Unseen, "");
        let whole = session.run_in_view(check, &check.command, change.unwritten, Purpose::AsItIs);
        if tokio::time::timeout(MAX_QUICK_SUITE, whole).await.is_ok() {
            return None;
        }
        checks.times.set(&check.command, 2 * MAX_QUICK_SUITE);
    }
    Some(near)
}
