//! `/resume` and `/fork` let the user pick a stored session.

use crate::protocol::Level;
use crate::runtime::{Services, TurnEnv};
use crate::store::{self, InUse, StoredSession};

/// Returns the session that the user picked, or with `fork` a copy of it.
pub async fn run(services: &Services, env: &TurnEnv, fork: bool) -> Option<StoredSession> {
    let home = &env.settings.launch.home;
    let mut sessions = tokio::task::block_in_place(|| store::sessions(home, Some(&env.settings.root)));
    let current = env.events.session_id();
    sessions.retain(|session| !session.is_archived && session.id != current);
    if sessions.is_empty() {
        env.events.notify(Level::Info, "There is no earlier session in this folder.");
        return None;
    }
    let labels: Vec<String> =
        sessions.iter().map(|session| format!("{:>10}  {}", session.age(), session.task)).collect();
    let id = &sessions[services.prompter.choose("Resume", "", &labels, &env.cancel).await?].id;

    let mut opened = StoredSession::open(home, id, fork);
    if opened.as_ref().is_err_and(|error| error.is::<InUse>()) {
        let options = ["Go on in a copy of it", "Cancel"];
        if services.prompter.choose("That session is open elsewhere", "", &options, &env.cancel).await == Some(0) {
            opened = StoredSession::open(home, id, true);
        }
    }
    opened.inspect_err(|error| env.events.notify(Level::Error, format!("{error:#}"))).ok()
}
