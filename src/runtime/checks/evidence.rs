//! Gathers the evidence for a change within its time limit.

use super::{Checks, Manner};
use crate::edit::FileEdit;
use crate::protocol::Evidence;
use crate::text;
use crate::validate::Change;
use crate::validate::evidence::{self, Tested};

/// What cannot be found out in time, or at all, is left unknown with the reason.
pub async fn gather_evidence(checks: &Checks, manner: Manner, change: &Change<'_>, tested: &[Tested<'_>]) -> Evidence {
    let without_running = |reason: &str| tokio::task::block_in_place(|| evidence::without_running(change, reason));
    let limit = checks.env.settings.evidence_timeout;
    let out_of_time =
        format!("the tests take longer than the {} allowed (timeout_limits.evidence_s)", text::duration(limit));
    if tested.iter().any(|tested| checks.times.get(&tested.check.command).is_some_and(|time| time > limit)) {
        return without_running(&out_of_time);
    }

    let old_files: Vec<_> = change.edits.iter().flat_map(FileEdit::old_files).collect();
    let (old, new) = (checks.tree_with(&old_files).await, checks.tree_with(change.unwritten).await);
    let commands: Vec<&str> = tested.iter().map(|tested| &*tested.check.command).collect();
    let marks = match checks.cache.marks_folder(&old, &new, &commands) {
        Ok(folder) => folder,
        Err(error) => return without_running(&format!("there is no room for the probes' marks: {error}")),
    };
    let mut session = checks.session(manner, "");
    let gathering = evidence::gather(&mut session, change, tested, &marks);
    tokio::time::timeout(limit, gathering).await.unwrap_or_else(|_| without_running(&out_of_time))
}
