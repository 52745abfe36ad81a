//! Runs one attempt's tests on the code of the other attempts at the same task.

use anyhow::Result;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::agent::Standalone;
use crate::config::Settings;
use crate::edit::FileEdit;
use crate::protocol::{CheckReport, RunStatus};
use crate::shell::Stage;
use crate::validate::{self, Check};
use crate::workspace::Workspace;

/// Says for each rival whether its code passes the tests of the attempt that `settings` are for.
///
/// `checks` are that attempt's results. Each rival is given as the edits that lead from its files to the attempt's.
pub async fn run(
    mut settings: Settings,
    checks: &[CheckReport],
    rivals: &[Vec<FileEdit>],
    cancel: &CancellationToken,
) -> Result<Vec<bool>> {
    settings.launch.interactive = false;
    let workspace = Workspace::of(&settings);
    let session = Standalone::open(settings, mpsc::unbounded_channel().0, cancel.clone())?;
    session.begin().await;
    let mut results = Vec::new();
    for edits in rivals {
        results.push(passes(&session, &workspace, checks, edits).await);
    }
    session.close().await;
    Ok(results)
}

/// A test that was failing before the task may go on failing. A run of which nothing is known is no pass.
async fn passes(session: &Standalone, workspace: &Workspace, checks: &[CheckReport], edits: &[FileEdit]) -> bool {
    let files = tokio::task::block_in_place(|| validate::with_old_code(workspace, edits));
    for reported in checks.iter().filter(|reported| reported.status != RunStatus::Skipped) {
        let check = Check::from_user(workspace, &reported.command);
        if check.stage != Stage::Test {
            continue;
        }
        let Some(run) = session.run_in_view(&check, &files).await else { return false };
        let failing = run.failing();
        let fails_as_before = !failing.is_empty() && failing.iter().all(|name| reported.already_failing.contains(name));
        if !run.passes(&check) && !fails_as_before {
            return false;
        }
    }
    true
}
