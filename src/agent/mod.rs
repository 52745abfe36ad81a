//! The agent: it takes the front end's commands, holds the conversation, and runs the model's tool loop.
//!
//! Start reading at `turn.rs`, which is one turn from start to end.

mod actor;
mod briefing;
mod compaction;
mod conversation;
mod dispatch;
mod handover;
mod host;
mod inbox;
mod lessons;
mod limits;
mod mentions;
mod merge;
mod readouts;
mod recheck;
mod reply_check;
mod resume;
mod role;
mod session;
mod session_verdict;
mod slash;
mod standalone;
mod sub_agent;
#[cfg(test)]
mod tests;
mod tool_loop;
mod turn;
mod verify;

use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use self::actor::Actor;
pub use self::host::Host;
use self::session::Session;
pub use self::standalone::{Judgement, Standalone, start as start_verifying};
pub use self::verify::{Depth, Subject};
use crate::config::Settings;
use crate::protocol::Connection;
use crate::runtime::Services;
use crate::store::StoredSession;
use crate::tools::{self, Toolbox};

/// A turn's futures are large in a debug build, and a sub-agent's turn runs inside its parent's. The default of 2 MiB
/// is too little for that.
const THREAD_STACK_BYTES: usize = 8 << 20;

/// Builds a Tokio runtime on which sessions can run.
pub fn new_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_stack_size(THREAD_STACK_BYTES)
        .enable_all()
        .build()
}

/// Starts a new session, or goes on with a stored one. The task ends once the front end has quit or gone, and nothing
/// is left running.
pub fn start(settings: Settings, stored: Option<StoredSession>) -> Result<(Connection, JoinHandle<()>)> {
    let (connection, task, _) = start_host(settings, stored)?;
    Ok((connection, task))
}

/// Like [`start`], for a session that tasks may run beside.
pub fn start_host(settings: Settings, stored: Option<StoredSession>) -> Result<(Connection, JoinHandle<()>, Host)> {
    start_with_tools(settings, stored, Toolbox::new)
}

fn start_with_tools(
    settings: Settings,
    stored: Option<StoredSession>,
    make_toolbox: impl FnOnce(&Settings, &Services) -> Toolbox,
) -> Result<(Connection, JoinHandle<()>, Host)> {
    if let Some((_, message)) = settings.hooks.iter().find_map(|hook| tools::unknown(&hook.tools)) {
        bail!("hooks: {message}");
    }
    let profile = settings.profile.clone().map(tools::with_known_tools).transpose()?;
    let (commands, command_receiver) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::unbounded_channel();
    let settings = Arc::new(settings);
    let services = Services::open(&settings, &settings.launch.home, event_sender)?;
    let toolbox = make_toolbox(&settings, &services);
    let role = role::Role::main(profile, settings.copy.clone());
    let host = Host::new(services.clone(), toolbox.clone());
    let session = Session::new(settings, role, services.clone(), toolbox.clone());
    let actor = Actor::new(session, services, toolbox);
    Ok((Connection { commands, events }, tokio::spawn(actor.run(command_receiver, stored)), host))
}
