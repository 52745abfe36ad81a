//! Has the architect mend `init.sh` when the test cases cannot run, and tells the user the cure if that fails.

use anyhow::Result;

use super::failure::{Failure, FailureKind};
use super::project::Project;
use super::roles::{Assignment, Role};
use super::testing::TestRunner;
use super::{INIT_SCRIPT, Interruption, Question, tagged};
use crate::protocol::Level;

/// The architect's repairs are recorded as if they were a feature with this id.
const ENVIRONMENT_ID: &str = "environment";
const MAX_TRIES: usize = 2;

/// Returns whether the failure is gone. If it is not, the architect's changes are taken back.
pub async fn mend(project: &mut Project<'_>, failure: &Failure) -> Result<bool> {
    project.notify(Level::Warning, format!("The environment is not ready: {}.", failure.reason));
    let mut latest = failure.clone();
    let mut tried_diff = String::new();
    for _ in 0..MAX_TRIES {
        Assignment::new(Role::Architect, ENVIRONMENT_ID, &task(project, &latest)).run(project).await?;
        let diff = project.changes(ENVIRONMENT_ID)?.diff();
        if diff == tried_diff {
            break;
        }
        // The script may have been given the network, so it is not run before the user has seen it.
        let text = "Run these changes, and keep them if they work?".to_owned();
        if !project.ui().confirm(&Question { text, diff: diff.clone(), ..Question::default() }) {
            break;
        }
        tried_diff = diff;
        match try_again(project, failure).await? {
            Some(failure) => latest = failure,
            None => {
                project.notify(Level::Info, format!("The architect has mended {INIT_SCRIPT}."));
                project.progress_mut().end_work(ENVIRONMENT_ID)?;
                return Ok(true);
            }
        }
    }
    discard_unfinished_repair(project)?;
    Ok(false)
}

/// Takes back a repair that was not shown to work, as when the run was killed during it.
pub fn discard_unfinished_repair(project: &mut Project) -> Result<()> {
    if project.progress().work(ENVIRONMENT_ID).is_none() {
        return Ok(());
    }
    project.roll_back(ENVIRONMENT_ID)?;
    project.progress_mut().end_work(ENVIRONMENT_ID)
}

/// The error with which the run stops when the environment cannot be mended.
pub fn stop(failure: &Failure) -> anyhow::Error {
    let cure = match failure.missing_name() {
        _ if failure.kind == FailureKind::Permission => "Allow that".to_owned(),
        Some(name) => format!("Install `{name}`, have {INIT_SCRIPT} provide it, or change the command that needs it"),
        None => "Put that right".to_owned(),
    };
    let message = format!(
        "The environment is not ready: {}\n{cure}, and then run `coder-tui features run` again. \
         Any work in hand stays in your files, and the run goes on with it.",
        failure.in_full()
    );
    Interruption(message).into()
}

fn task(project: &Project, failure: &Failure) -> String {
    format!(
        "The project's test cases cannot run. Change {INIT_SCRIPT} so that it works on the project as it is now, and \
         provides what they need inside the project's folder. Have it skip a step whose files a later feature will \
         write, but never hide a real failure. If only the user can put this right, change nothing and say how.{}{}",
        tagged("failure", &failure.in_full()),
        tagged("script", &project.text_of(INIT_SCRIPT))
    )
}

/// Runs `init.sh`, and then the command that lacked something. Returns the failure that is left.
async fn try_again(project: &Project<'_>, failure: &Failure) -> Result<Option<Failure>> {
    let runner = TestRunner::open(project.settings(), project.cancel_token()).await?;
    let mut left = runner.run_init_script().await.err();
    if left.is_none()
        && let Some(command) = &failure.command
    {
        let is_same =
            |now: &Failure| now.kind != FailureKind::Code || (now.missing.is_some() && now.missing == failure.missing);
        left = runner.test(std::slice::from_ref(command)).await.err().filter(is_same);
    }
    runner.shut_down().await;
    project.ensure_not_stopped()?;
    Ok(left)
}
