//! Finds the user's own changes through git, for `/check`.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::agent::verify::Subject;
use crate::edit::{FileEdit, working_change};
use crate::runtime::Runtime;
use crate::store::Fact;

/// Widens the subject to all that differs from the commit on which the session began to change files. The session's
/// own record still covers what git does not see.
pub async fn add_to(subject: &mut Subject, first: usize, runtime: &Runtime) {
    let Runtime { services, env, .. } = runtime;
    subject.wants_checks_anyway = true;
    if env.workspace.git.is_none() {
        // What the user has changed is unknown, so no failure can be shown to be older than that.
        subject.is_baseline_complete = false;
        return;
    }
    let base = services.changes.read(|log| log.starting_commit(first)).await;
    let workspace = env.workspace.clone();
    let timeout = env.settings.command_timeout;
    // The commit may be gone, or there may have been none yet.
    let compare = move || {
        working_change(&workspace, base.as_deref(), timeout).or_else(|_| working_change(&workspace, None, timeout))
    };
    let Some(compared) = env.cancel.run_until_cancelled(tokio::task::spawn_blocking(compare)).await else { return };
    let change = match compared.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(change) => change,
        Err(error) => return env.events.add_fact(Fact::Risk(format!("Your own changes are left out: {error:#}."))),
    };
    for sentence in change.left_out {
        env.events.add_fact(Fact::Risk(sentence));
    }
    let agents_paths = paths_of(&subject.changes);
    let users_edits = change.edits.iter().filter(|edit| !agents_paths.contains(&edit.path));
    subject.users_files = users_edits.map(|edit| env.workspace.show(&edit.path)).collect();
    let known_to_git = paths_of(&change.edits);
    subject.changes.retain(|edit| !known_to_git.contains(&edit.path));
    subject.changes.extend(change.edits);
    subject.changes.sort_by(|one, other| one.final_path().cmp(other.final_path()));
}

fn paths_of(edits: &[FileEdit]) -> HashSet<PathBuf> {
    edits.iter().flat_map(|edit| [edit.path.clone(), edit.final_path().to_owned()]).collect()
}
