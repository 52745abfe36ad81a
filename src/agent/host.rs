//! Starts a task's session beside the user's own, sharing what is safe to share.

use anyhow::Result;
use tokio::task::JoinHandle;

use crate::config::Settings;
use crate::exec::SandboxKind;
use crate::protocol::Connection;
use crate::runtime::Services;
use crate::store::StoredSession;
use crate::tools::Toolbox;

/// A handle to the user's own session.
#[derive(Clone)]
pub struct Host {
    services: Services,
    toolbox: Toolbox,
}

impl Host {
    pub(super) fn new(services: Services, toolbox: Toolbox) -> Self {
        Self { services, toolbox }
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    /// Returns the session's settings with the model, the mode and the rules as they are now.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::clone(&self.services.settings.borrow());
        settings.mode = self.services.permissions.mode();
        // As a flag, it also outweighs the mode that a resumed task was in.
        settings.launch.flags.mode = Some(settings.mode);
        settings.rules = self.services.permissions.rules();
        // The user has seen them.
        settings.notices.clear();
        settings
    }

    /// Starts a session that shares this one's embedding model and remote MCP servers.
    pub fn start_beside(
        &self,
        settings: Settings,
        stored: Option<StoredSession>,
    ) -> Result<(Connection, JoinHandle<()>)> {
        let (connection, session, _) =
            super::start_with_tools(settings, stored, |_, services| self.toolbox.shared_with(services))?;
        Ok((connection, session))
    }

    /// Returns a warning if nothing confines a task's commands to its copy.
    pub async fn lack_of_sandbox(&self) -> Option<String> {
        if self.services.jobs.runner().sandbox_kind().await != SandboxKind::None {
            return None;
        }
        Some("With no sandbox, a task's commands could read or change your own files.".to_owned())
    }
}
