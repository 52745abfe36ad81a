//! Stops a turn's checks when the user would rather go on. They are taken up again afterwards.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::sync::CancellationToken;

use crate::runtime::{Foreground, Runtime};

/// Watches over the checks of one turn. The default one never gives way.
#[derive(Default)]
pub struct GiveWay {
    foreground: Foreground,
    cancel: CancellationToken,
    has_happened: AtomicBool,
}

impl GiveWay {
    pub fn to_user(runtime: &Runtime) -> Self {
        let foreground = runtime.services.jobs.foreground().clone();
        Self { foreground, cancel: runtime.env.cancel.clone(), has_happened: AtomicBool::new(false) }
    }

    /// Runs `checks` to their end, but cancels the turn if the user does not want to wait. They are not simply
    /// dropped, as what a running check has changed must still be recorded.
    pub async fn run<T>(&self, checks: impl Future<Output = T>) -> T {
        let mut checks = Box::pin(checks);
        tokio::select! {
            result = &mut checks => return result,
            () = self.foreground.until_released(true) => {}
        }
        if !self.cancel.is_cancelled() {
            self.has_happened.store(true, Ordering::Relaxed);
            self.cancel.cancel();
        }
        checks.await
    }

    /// Whether this is what cancelled the turn.
    pub fn has_happened(&self) -> bool {
        self.has_happened.load(Ordering::Relaxed)
    }
}
