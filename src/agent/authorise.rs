//! Turns the policy's decision into a yes or a no, asking the classifier or the user where it says so.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::session::Session;
use crate::config::Source;
use crate::exec::{Confinement, SandboxKind};
use crate::policy::{self, Action, ActionAnalyzer, Bounds, Decision, PolicyContext, Ruling};
use crate::protocol::{Answer, Grant, Level, Prompt};
use crate::store::Fact;
use crate::text::{self, pattern};

const CLASSIFIER_PROMPT: &str = include_str!("../../assets/classifier-prompt.md");

pub enum Denial {
    /// By the rules, or for want of a person to ask.
    Refused(String),
    /// By the user, perhaps with a comment.
    Declined(Option<String>),
    Interrupted,
}

pub struct Permit {
    pub confinement: Confinement,
    /// A person saw why it asks, and agreed.
    pub was_confirmed: bool,
}

impl Denial {
    /// For the model, and in short for the user.
    pub fn explain(&self) -> (String, String) {
        match self {
            Self::Refused(why) => {
                (format!("Refused: {why}. Nothing was done. Do not work around this."), format!("refused: {why}"))
            }
            Self::Declined(None) => (
                "The user said no. Nothing was done. Do not retry it; go on another way, or ask.".to_owned(),
                "denied".to_owned(),
            ),
            Self::Declined(Some(comment)) => {
                (format!("The user said no, and nothing was done. They say: {comment}"), format!("denied: {comment}"))
            }
            Self::Interrupted => {
                ("Cancelled: the turn was interrupted before this was done.".to_owned(), "cancelled".to_owned())
            }
        }
    }
}

impl Session {
    pub fn analyzer<'a>(&'a self, created: &'a HashSet<PathBuf>) -> ActionAnalyzer<'a> {
        ActionAnalyzer { workspace: &self.desk.workspace, created, own_processes: None }
    }

    pub async fn decide(&self, action: &Action) -> Decision {
        let has_sandbox = action.programs.is_empty() && action.unclear.is_none()
            || self.desk.runner.sandbox_kind().await != SandboxKind::None;
        self.in_situation(has_sandbox, |context| policy::decide(action, context))
    }

    pub fn in_situation<R>(&self, has_sandbox: bool, judge: impl FnOnce(PolicyContext) -> R) -> R {
        let (mode, attended) = (self.desk.mode(), self.desk.is_attended());
        judge(PolicyContext { mode, rules: &self.desk.rules.lock(), has_sandbox, attended, bounds: &self.role.bounds })
    }

    /// Whether a file may be quoted to the model without asking.
    pub fn may_show(&self) -> impl Fn(&Path) -> bool + Send + use<> {
        let (desk, mode, rules) = (self.desk.clone(), self.desk.mode(), self.desk.rules.lock().clone());
        move |path| {
            let action = ActionAnalyzer { workspace: &desk.workspace, created: &HashSet::new(), own_processes: None }
                .read(&path.to_string_lossy(), false);
            policy::decide(
                &action,
                PolicyContext { mode, rules: &rules, has_sandbox: true, attended: false, bounds: &Bounds::default() },
            )
            .ruling
                == Ruling::Allow
        }
    }

    pub fn denial_of_read(&self, path: &str) -> Option<String> {
        let action = self.analyzer(&HashSet::new()).read(path, false);
        let decision = self.in_situation(true, |context| {
            policy::decide(&action, PolicyContext { mode: crate::protocol::Mode::Bypass, ..context })
        });
        (decision.ruling == Ruling::Deny).then(|| format!("{path}: {}", decision.reason))
    }

    pub async fn authorise(
        &mut self,
        tool: &str,
        action: &Action,
        title: &str,
        subject: &str,
    ) -> Result<Permit, Denial> {
        let decision = self.decide(action).await;
        let reason = decision.reason.to_string();
        let verdict = match decision.ruling {
            Ruling::Allow => Ok(false),
            Ruling::Classify if self.classifier_allows(subject).await => Ok(false),
            Ruling::Deny => Err(self.refuse(subject, reason)),
            _ => {
                let has_sandbox = self.desk.runner.sandbox_kind().await != SandboxKind::None;
                let rules = self.in_situation(has_sandbox, |context| policy::rules_for(action, context));
                match self.desk.is_attended() {
                    true => self.ask_permission(title, subject, decision.explanation(), rules).await.map(|()| true),
                    false => Err(self.refuse_unattended(subject, &reason, &rules)),
                }
            }
        };
        self.cooldown.record(tool, verdict.is_err() && !self.cancel.is_cancelled(), Instant::now());
        verdict.map(|was_confirmed| Permit { confinement: decision.confinement, was_confirmed })
    }

    pub fn refuse(&self, subject: &str, reason: String) -> Denial {
        self.desk.note(Fact::Refused(format!("{}: {reason}", text::fit(subject, 200))));
        Denial::Refused(reason)
    }

    pub fn refuse_unattended(&self, subject: &str, reason: &str, rules: &[String]) -> Denial {
        let flags: String =
            rules.iter().map(|rule| format!(" --allow {}", shlex::try_quote(rule).unwrap_or_default())).collect();
        let remedy = if flags.is_empty() { flags } else { format!(" (the user can pass{flags})") };
        self.refuse(subject, format!("{reason}, and nobody is there to approve it{remedy}"))
    }

    async fn ask_permission(
        &self,
        title: &str,
        subject: &str,
        reason: String,
        rules: Vec<String>,
    ) -> Result<(), Denial> {
        let prompt =
            Prompt::Permission { title: title.to_owned(), subject: subject.to_owned(), reason, rules: rules.clone() };
        let source = match self.desk.ask(prompt, &self.cancel).await.ok_or(Denial::Interrupted)? {
            Answer::Allow(Grant::Once) => return Ok(()),
            Answer::Allow(Grant::Session) => Source::Session,
            Answer::Allow(Grant::Project) => Source::Saved,
            Answer::Reject { comment } => return Err(Denial::Declined(comment)),
            _ => return Err(Denial::Declined(None)),
        };
        let granted = rules.iter().try_for_each(|rule| super::rules::add(&self.desk, rule, true, source));
        match granted {
            Ok(()) if rules.is_empty() => {}
            Ok(()) => {
                self.desk.notify(Level::Info, format!("Allowed from now on ({}): {}", source.name(), rules.join(", ")))
            }
            Err(error) => self.desk.notify(Level::Warning, format!("The rule was not kept: {error:#}")),
        }
        Ok(())
    }

    /// It sees only the user's words and the command, so no file or output can talk it round.
    async fn classifier_allows(&mut self, command: &str) -> bool {
        let input = serde_json::json!({"request": text::clip(&self.turn.users_words, 8000), "command": command});
        let answer = self.ask_aside(CLASSIFIER_PROMPT, input.to_string()).await;
        matches!(answer, Ok(Ok(answer)) if pattern!(r"(?i)^[\s*]*((yes|allow)[\s,.!*]*)+$").is_match(&answer))
    }
}
