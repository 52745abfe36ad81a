//! The log file, and the way to go on past an error without losing it.

use std::fmt::Display;
use std::panic::Location;
use std::path::Path;

use tracing_appender::rolling::{Builder, Rotation};

const DAYS_KEPT: usize = 7;

/// Sends all later log records to a daily file in `folder`.
pub fn start(folder: &Path) -> anyhow::Result<()> {
    let file =
        Builder::new().rotation(Rotation::DAILY).filename_suffix("log").max_log_files(DAYS_KEPT).build(folder)?;
    tracing_subscriber::fmt()
        .with_writer(file)
        .with_max_level(tracing::Level::INFO)
        .with_target(false)
        .log_internal_errors(false)
        .try_init()
        .map_err(anyhow::Error::from_boxed)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
    Ok(())
}

/// Takes the place of `Result::ok` where the work goes on after an error, so that the log can still explain it.
pub trait LogError<T> {
    /// Logs an error with `what` went wrong, such as "cannot save the prompt history", and returns `None` for it.
    fn log_error(self, what: &str) -> Option<T>;
}

impl<T, E: Display> LogError<T> for Result<T, E> {
    #[track_caller]
    fn log_error(self, what: &str) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                tracing::warn!(at = %Location::caller(), "{what}: {error:#}");
                None
            }
        }
    }
}
