//! `coder-tui acp`: serves an editor, which starts this program and opens sessions in its own folders.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use tokio::task::JoinHandle;

use super::args::GlobalArgs;
use super::sessions::{self, ResumeFolder};
use super::{EXIT_SUCCESS, console, interactive};
use crate::agent;
use crate::config::Launch;
use crate::frontend::acp::{self, Backend, ListedSession, StartError, StartRequest};
use crate::protocol::Connection;
use crate::store::{self, SessionSummary};

#[derive(Args)]
pub struct AcpArgs {
    /// Only store an API key, sign in or name a server. An editor runs this in a terminal
    #[arg(long)]
    setup: bool,
}

pub async fn run(global: GlobalArgs, args: AcpArgs) -> Result<u8> {
    let mut launch = global.into_interactive_launch()?;
    if args.setup {
        interactive::require_terminal()?;
        if let Some(exit_code) = interactive::set_up(&mut launch).await? {
            return Ok(exit_code);
        }
        console::print("coder-tui is set up.\n")?;
        return Ok(EXIT_SUCCESS);
    }
    super::start_logging(&launch.home);
    acp::run(Launcher(launch)).await?;
    Ok(EXIT_SUCCESS)
}

/// Starts each session with this program's flags, and with the config files as they are at that moment.
struct Launcher(Launch);

impl Backend for Launcher {
    fn start(&self, request: StartRequest) -> Result<(Connection, JoinHandle<()>), StartError> {
        let mut launch = Launch { folder: request.folder, ..self.0.clone() };
        launch.flags.add_dir.extend(request.other_folders);
        launch.flags.mcp.extend(request.mcp_servers);
        store::follow_moved_workspace(&launch.home, &launch.root()?);
        let mut stored = None;
        if let Some(id) = &request.stored {
            SessionSummary::find(&launch.home, id).map_err(StartError::NoSuchSession)?;
            stored = Some(sessions::reopen(&mut launch, ResumeFolder::Named, id, false)?);
        }
        let settings = launch.resolve()?;
        settings.endpoint.require_key().map_err(StartError::NoKey)?;
        Ok(agent::start(settings, stored)?)
    }

    fn sessions(&self, folder: Option<&Path>) -> Vec<ListedSession> {
        let root = folder.map(|folder| folder.canonicalize().unwrap_or_else(|_| folder.to_owned()));
        let mut listed = Vec::new();
        for session in store::sessions(&self.0.home, root.as_deref()) {
            if !session.is_archived && session.root.is_absolute() {
                let changed_at = session.changed_at.try_into().ok();
                listed.push(ListedSession { id: session.id, folder: session.root, title: session.task, changed_at });
            }
        }
        listed
    }
}
