//! Shares the machine's cores among the checks of all tasks, so that they do not run each other out of time.

use std::sync::LazyLock;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::TurnEnv;

static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));

/// In a task, waits until fewer checks are running than there are cores. The user's own session never waits.
pub async fn claim(env: &TurnEnv) -> Option<SemaphorePermit<'static>> {
    env.settings.copy.as_ref()?;
    env.cancel.run_until_cancelled(CORES.acquire()).await?.ok()
}
