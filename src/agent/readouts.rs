//! What can be read of the session while a task has it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::session_verdict::SessionVerdict;
use super::slash;
use super::slash::context::ContextView;
use crate::config::Settings;
use crate::runtime::{Services, TurnEnv};

/// The session keeps these up to date, and the actor answers from them. Clones share them.
#[derive(Clone)]
pub struct Readouts {
    pub verdict: SessionVerdict,
    pub context: ContextView,
    services: Services,
    settings: Arc<Settings>,
}

impl Readouts {
    pub fn new(services: &Services, settings: &Arc<Settings>) -> Self {
        Self {
            verdict: SessionVerdict::new(services),
            context: ContextView::default(),
            services: services.clone(),
            settings: settings.clone(),
        }
    }

    pub async fn show_diff(self, whole_session: bool) {
        let env = TurnEnv::new(&self.services, self.settings, CancellationToken::new());
        slash::diff::show(&self.services, &env, self.verdict.first_checkpoint(), whole_session).await;
    }

    pub async fn show_context(self) {
        tokio::task::block_in_place(|| self.context.show(&self.services.events));
    }
}
