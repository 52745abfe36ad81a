//! The user's own commands around tools and turns. A broken hook is reported, and the work goes on.

use std::io::Write;
use std::time::Duration;

use serde_json::Value;

use super::session::Session;
use crate::config::{Hook, Moment};
use crate::exec::{Confinement, Ending, Launch};
use crate::protocol::Level;
use crate::text;

const VETO: i32 = 2;

impl Session {
    /// What the first hook to object has printed. `event` is only built if some hook wants it.
    pub async fn run_hooks(&self, moment: Moment, tool: &str, event: impl Fn() -> Value) -> Option<String> {
        let settings = self.desk.settings();
        for hook in settings
            .hooks
            .iter()
            .filter(|hook| hook.on == moment && (hook.tools.is_empty() || hook.tools.iter().any(|name| name == tool)))
        {
            let mut event = self.desk.redactor.masked(event());
            (event["schema_version"], event["event"], event["session"]) =
                (1.into(), serde_json::json!(moment), self.desk.session_id().into());
            self.sync_files().await;
            let result = self.run_hook(hook, &event).await;
            self.with_ledger(|ledger| ledger.record_command(false)).await.ok();
            match result.unwrap_or_else(|error| (Ending::NotStarted(error.to_string()), String::new())) {
                (Ending::Exited(0) | Ending::Stopped, _) => {}
                (Ending::Exited(VETO), output)
                    if !output.contains("syntax error") && !output.contains("can't open file") =>
                {
                    return Some(output);
                }
                (ending, output) => self.desk.notify(
                    Level::Warning,
                    format!(
                        "The hook `{}` failed ({}). {}",
                        text::fit(&hook.command, 80),
                        ending.describe(),
                        text::tail(&output, 300)
                    ),
                ),
            }
        }
        None
    }

    async fn run_hook(&self, hook: &Hook, event: &Value) -> std::io::Result<(Ending, String)> {
        let mut input = tempfile::NamedTempFile::new()?;
        writeln!(input, "{event}")?;
        let command = format!(
            "exec < {}\n{}",
            shlex::try_quote(&input.path().to_string_lossy()).unwrap_or_default(),
            hook.command
        );
        let confinement = Confinement { unsandboxed: true, ..Confinement::default() };
        let job = self
            .desk
            .runner
            .start(Launch {
                command: &command,
                folder: &self.desk.workspace.root,
                confinement: &confinement,
                view: None,
                keep: None,
            })
            .await?;
        let ending =
            job.finish(Duration::from_secs(hook.timeout_s.unwrap_or(30).min(1 << 20)), &self.cancel, drop).await;
        job.stop().await;
        Ok((ending, text::clip(job.output().trim(), 4000).into_owned()))
    }
}
