//! Runs the user's own commands around tool calls and turns. A broken hook is reported, and the work goes on.

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{ChangeTracker, Jobs, Services, TurnEnv, Work};
use crate::config::{Hook, HookEvent};
use crate::exec::{Confinement, ExitReason, JobSpec};
use crate::llm::Call;
use crate::protocol::Level;
use crate::store::Fact;
use crate::workspace::follow_links;
use crate::{shell, text};

const VETO_EXIT_CODE: i32 = 2;
const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
/// A longer timeout could overflow the clock's arithmetic.
const MAX_TIMEOUT_SECONDS: u64 = 1 << 20;
const MAX_OUTPUT_BYTES: usize = 4000;

/// The configured hooks. Each method returns what the first hook to object has printed.
pub struct Hooks {
    env: TurnEnv,
    changes: ChangeTracker,
    jobs: Jobs,
    /// The commands of the hooks that the user has been told are skipped.
    skipped: Mutex<HashSet<String>>,
}

struct HookRun {
    exit: ExitReason,
    output: String,
}

impl Hooks {
    pub fn new(services: &Services, env: &TurnEnv) -> Self {
        Self {
            env: env.clone(),
            changes: services.changes.clone(),
            jobs: services.jobs.clone(),
            skipped: Mutex::default(),
        }
    }

    /// `tool` differs from the call's name for a patch that was sent through the shell.
    pub async fn before_tool(&self, tool: &str, call: &Call) -> Option<String> {
        self.run_all(HookEvent::BeforeTool, tool, || json!({"tool": tool, "input": call.arguments()})).await
    }

    pub async fn after_tool(&self, tool: &str, call: &Call, ok: bool, output: &str) -> Option<String> {
        let input = || json!({"tool": tool, "input": call.arguments(), "ok": ok, "output": output});
        self.run_all(HookEvent::AfterTool, tool, input).await
    }

    /// Makes an objection a blocker. Returns whether a hook changed files, and so outdated the verdict.
    pub async fn at_turn_end(&self) -> bool {
        let has_hooks = self.env.settings.hooks.iter().any(|hook| hook.on == HookEvent::TurnEnd);
        if !has_hooks || self.env.cancel.is_cancelled() {
            return false;
        }
        let before = self.changes.sync().await;
        let input = || json!({"report": self.env.events.report()});
        if let Some(objection) = self.run_all(HookEvent::TurnEnd, "", input).await {
            self.env.events.add_fact(Fact::Blocker(format!("A hook objects: {objection}")));
        }
        self.changes.sync().await != before
    }

    /// `input` is built only if some hook wants it.
    async fn run_all(&self, event: HookEvent, tool: &str, input: impl Fn() -> Value) -> Option<String> {
        for hook in &self.env.settings.hooks {
            let wants_tool = hook.tools.is_empty() || hook.tools.iter().any(|name| name == tool);
            if hook.on != event || !wants_tool || self.skip_if_rewritten(hook).await {
                continue;
            }
            let HookRun { exit, output } = match self.run_recorded(hook, &input).await {
                Ok(run) => run,
                Err(error) => HookRun { exit: ExitReason::NotStarted(error.to_string()), output: String::new() },
            };
            match exit {
                ExitReason::Exited(0) | ExitReason::Stopped => {}
                ExitReason::Exited(VETO_EXIT_CODE) if !is_broken_script(&output) => return Some(output),
                _ => {
                    let command = text::fit(&hook.command, 80);
                    let warning =
                        format!("The hook `{command}` failed ({}). {}", exit.describe(), text::tail(&output, 300));
                    self.env.events.notify(Level::Warning, warning);
                }
            }
        }
        None
    }

    /// Hooks run outside the sandbox, so one must not run a script that the model has changed.
    async fn skip_if_rewritten(&self, hook: &Hook) -> bool {
        self.changes.sync().await;
        let parts = shell::parse(&hook.command, &self.env.workspace.root).parts;
        let mut scripts =
            parts.iter().filter_map(|part| Some(follow_links(&part.folders.first()?.join(&part.script()?.text))));
        let Some(script) = self.changes.read(|log| scripts.find(|script| log.has_changed(script))).await else {
            return false;
        };
        let is_news = self.skipped.lock().insert(hook.command.clone());
        if is_news {
            self.env.events.warn_of_risk(format!(
                "The hook `{}` is not run, as this session has changed {}.",
                text::fit(&hook.command, 80),
                self.env.workspace.show(&script)
            ));
        }
        true
    }

    /// A hook may be a guard, so it runs even if its changes cannot be recorded.
    async fn run_recorded(&self, hook: &Hook, input: &impl Fn() -> Value) -> io::Result<HookRun> {
        let work = Work::new(&hook.command, &self.env.cancel);
        match self.changes.record(work, self.run_one(hook, input())).await {
            Ok(recorded) => recorded.result,
            Err(error) => {
                if !self.env.cancel.is_cancelled() {
                    let command = text::fit(&hook.command, 80);
                    self.env.events.warn_of_risk(format!("The hook `{command}` runs although {error:#}."));
                }
                self.run_one(hook, input()).await
            }
        }
    }

    async fn run_one(&self, hook: &Hook, input: Value) -> io::Result<HookRun> {
        let mut input = self.env.redactor.masked(input).map_err(io::Error::other)?;
        input["schema_version"] = 1.into();
        input["event"] = json!(hook.on);
        input["session"] = self.env.events.session_id().into();
        let mut input_file = tempfile::NamedTempFile::new()?;
        writeln!(input_file, "{input}")?;

        let input_path = input_file.path().to_string_lossy();
        let command = format!("exec < {}\n{}", shlex::try_quote(&input_path).map_err(io::Error::other)?, hook.command);
        let confinement = Confinement { unsandboxed: true, ..Confinement::default() };
        let job = self.jobs.runner().start(JobSpec::new(&command, &self.env.workspace.root, &confinement)).await?;
        let timeout = Duration::from_secs(hook.timeout_s.unwrap_or(DEFAULT_TIMEOUT_SECONDS).min(MAX_TIMEOUT_SECONDS));
        let exit = job.finish(timeout, &self.env.cancel, drop).await;
        job.stop().await;
        Ok(HookRun { exit, output: text::clip(job.output().trim(), MAX_OUTPUT_BYTES).into_owned() })
    }
}

/// Shells and Python exit with the veto's code when the script itself is missing or malformed.
fn is_broken_script(output: &str) -> bool {
    text::pattern!(r"(?m)^\S*(sh|python[\d.]*): .*([Ss]yntax error|[Cc]an(not|'t) open|unexpected EOF)")
        .is_match(output)
}
