//! The user's own commands around tools and turns. A broken hook is reported, and the work goes on.

use std::io::Write;
use std::time::Duration;

use serde_json::Value;

use super::session::Session;
use crate::config::{Hook, HookEvent};
use crate::exec::{Confinement, ExitReason, JobSpec};
use crate::protocol::Level;
use crate::store::Fact;
use crate::text;
use crate::workspace::follow_links;

const VETO: i32 = 2;

impl Session {
    /// What the first hook to object has printed. `event` is only built if some hook wants it.
    pub async fn run_hooks(&self, moment: HookEvent, tool: &str, event: impl Fn() -> Value) -> Option<String> {
        // Shells and Python exit with the veto's code when the script itself is missing or malformed.
        let could_not_start =
            || text::pattern!(r"(?m)^\S*(sh|python[\d.]*): .*([Ss]yntax error|[Cc]an(not|'t) open|unexpected EOF)");
        let settings = self.desk.settings();
        for hook in settings
            .hooks
            .iter()
            .filter(|hook| hook.on == moment && (hook.tools.is_empty() || hook.tools.iter().any(|name| name == tool)))
        {
            self.sync_files().await;
            if let Some(script) = self.rewritten_script(hook).await {
                let risk = format!(
                    "The hook `{}` is not run, as this session has changed {script}.",
                    text::fit(&hook.command, 80)
                );
                if !self.desk.report().risks.contains(&risk) {
                    self.warn_of(risk);
                }
                continue;
            }
            let mut event = match self.desk.redactor.masked(event()) {
                Ok(event) => event,
                Err(error) => return Some(format!("The hook's input is withheld, as {error}.")),
            };
            (event["schema_version"], event["event"], event["session"]) =
                (1.into(), serde_json::json!(moment), self.desk.session_id().into());
            let result = self.run_hook(hook, &event).await;
            self.with_ledger(|change_log| change_log.record_command(false)).await.ok();
            match result.unwrap_or_else(|error| (ExitReason::NotStarted(error.to_string()), String::new())) {
                (ExitReason::Exited(0) | ExitReason::Stopped, _) => {}
                (ExitReason::Exited(VETO), output) if !could_not_start().is_match(&output) => {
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

    /// Returns whether a hook changed files, and so outdated the verdict.
    pub async fn run_end_hooks(&mut self) -> bool {
        if self.cancel.is_cancelled() || !self.desk.settings().hooks.iter().any(|hook| hook.on == HookEvent::TurnEnd) {
            return false;
        }
        let before = self.sync_files().await;
        if let Some(veto) =
            self.run_hooks(HookEvent::TurnEnd, "", || serde_json::json!({"report": self.desk.report()})).await
        {
            self.desk.note(Fact::Blocker(format!("A hook objects: {veto}")));
        }
        let has_changed = self.sync_files().await != before;
        self.turn.has_used_tools |= has_changed;
        has_changed
    }

    /// Hooks run outside the sandbox, so they must not run what the model wrote.
    async fn rewritten_script(&self, hook: &Hook) -> Option<String> {
        let parts = crate::shell::parse(&hook.command, &self.desk.workspace.root).parts;
        let mut scripts =
            parts.iter().filter_map(|part| Some(follow_links(&part.folders.first()?.join(&part.script()?.text))));
        let script = self.with_ledger(|change_log| scripts.find(|script| change_log.has_changed(script))).await?;
        Some(self.desk.workspace.show(&script))
    }

    async fn run_hook(&self, hook: &Hook, event: &Value) -> std::io::Result<(ExitReason, String)> {
        let mut input = tempfile::NamedTempFile::new()?;
        writeln!(input, "{event}")?;
        let command = format!(
            "exec < {}\n{}",
            shlex::try_quote(&input.path().to_string_lossy()).unwrap_or_default(),
            hook.command
        );
        let confinement = Confinement { unsandboxed: true, ..Confinement::default() };
        let job = self.desk.runner.start(JobSpec::new(&command, &self.desk.workspace.root, &confinement)).await?;
        let ending =
            job.finish(Duration::from_secs(hook.timeout_s.unwrap_or(30).min(1 << 20)), &self.cancel, drop).await;
        job.stop().await;
        Ok((ending, text::clip(job.output().trim(), 4000).into_owned()))
    }
}
