//! Turns the policy's decision into a yes or a no, asking the classifier or the user where it says so.

use std::collections::HashSet;
use std::path::PathBuf;

use super::classifier::Classifier;
use super::{Denial, Permissions, ReadFilter};
use crate::config::{PermissionClass, RuleSource};
use crate::exec::{Confinement, SandboxKind};
use crate::policy::{self, Action, ActionAnalyzer, Bounds, Decision, PolicyContext, Reason, Ruling};
use crate::protocol::{Answer, Grant, Level, Mode, Prompt};
use crate::runtime::{CallHandle, Consent, Jobs, ModelClient, Prompter, Services, TurnEnv};
use crate::store::Fact;
use crate::text;

const PROMPTS_BEFORE_OFFER: usize = 3;
const REVIEW_MODE_OFFER: &str =
    "Shift+Tab switches to review mode: such commands run unasked in the sandbox, and you review what they change.";

/// Decides what one agent may do, by the session's permissions and within its profile's bounds.
#[derive(Clone)]
pub struct Authorizer {
    env: TurnEnv,
    permissions: Permissions,
    prompter: Prompter,
    jobs: Jobs,
    classifier: Classifier,
    bounds: Bounds,
}

/// What a call needs approved, and how to put that to the user.
pub struct Approval<'a> {
    pub action: &'a Action,
    /// The prompt's heading, such as "Run this command?".
    pub question: &'a str,
    /// The whole command, path or address.
    pub subject: &'a str,
}

/// The terms on which a call may run.
pub struct Permit {
    pub confinement: Confinement,
    /// Whether a person saw the reason for asking, and agreed.
    pub was_confirmed: bool,
}

impl Authorizer {
    pub fn new(services: &Services, env: &TurnEnv, model: &ModelClient, consent: &Consent, bounds: Bounds) -> Self {
        Self {
            env: env.clone(),
            permissions: services.permissions.clone(),
            prompter: services.prompter.clone(),
            jobs: services.jobs.clone(),
            classifier: Classifier::new(model.clone(), consent.clone()),
            bounds,
        }
    }

    /// Returns an authorizer that the profile does not limit. A profile binds the model, not the checks that judge it.
    pub fn without_bounds(&self) -> Self {
        Self { bounds: Bounds::default(), ..self.clone() }
    }

    pub fn permission_class(&self) -> PermissionClass {
        self.bounds.permission_class
    }

    pub fn permissions(&self) -> &Permissions {
        &self.permissions
    }

    pub fn is_attended(&self) -> bool {
        self.prompter.is_attended()
    }

    /// Whether what commands change comes to the user's review. A task's changes do when it is merged.
    pub fn reviews_commands(&self) -> bool {
        self.permissions.mode() == Mode::Review && self.is_attended() && self.env.settings.copy.is_none()
    }

    pub fn has_deny_rules(&self) -> bool {
        self.permissions.rules().denying().next().is_some()
    }

    /// Returns what works out an action's effects. `created` are the files that the session made, and so may delete.
    pub fn analyzer<'a>(&'a self, created: &'a HashSet<PathBuf>) -> ActionAnalyzer<'a> {
        ActionAnalyzer { workspace: &self.env.workspace, created, own_processes: None }
    }

    pub fn read_filter(&self) -> ReadFilter {
        self.permissions.read_filter(&self.env.workspace)
    }

    /// Returns the policy's decision without acting on it.
    pub async fn decide(&self, action: &Action) -> Decision {
        let has_sandbox = self.has_sandbox_for(action).await;
        self.with_context(has_sandbox, |context| policy::decide(action, context))
    }

    /// Returns the decision that another mode would make, if there is a sandbox.
    pub fn decide_in(&self, mode: Mode, action: &Action) -> Decision {
        self.with_context(true, |context| policy::decide(action, PolicyContext { mode, ..context }))
    }

    /// Says why the action is denied in every mode, if it is.
    pub fn denial_in_any_mode(&self, action: &Action) -> Option<String> {
        let decision = self.decide_in(Mode::Bypass, action);
        if decision.ruling == Ruling::Deny { Some(decision.reason.to_string()) } else { None }
    }

    /// Gets a yes from the rules, the classifier or the user, in that order.
    pub async fn authorize(&self, approval: Approval<'_>, call: &CallHandle) -> Result<Permit, Denial> {
        let Approval { action, subject, .. } = approval;
        let decision = self.decide(action).await;
        tracing::info!(ruling = ?decision.ruling, mode = self.permissions.mode().name(), "the policy decided");
        let was_confirmed = match decision.ruling {
            Ruling::Allow => false,
            Ruling::Classify if self.classifier.allows(subject).await => false,
            Ruling::Deny => return Err(self.refuse(subject, decision.reason.to_string())),
            _ if !call.may_ask() => {
                let reason = format!("{}, and {} rests after three denials", decision.reason, call.tool());
                return Err(self.refuse(subject, reason));
            }
            _ if self.is_attended() => {
                self.ask_user(&approval, &decision, call).await?;
                true
            }
            _ => return Err(self.refuse_unattended(subject, action, &decision).await),
        };
        Ok(Permit { confinement: decision.confinement, was_confirmed })
    }

    /// Puts a refusal into the report.
    pub fn refuse(&self, subject: &str, reason: String) -> Denial {
        self.env.events.add_fact(Fact::Refused(format!("{}: {reason}", text::fit(subject, 200))));
        Denial::Refused(reason)
    }

    /// Refuses what would have been asked about, and names the flags that would allow it.
    pub async fn refuse_unattended(&self, subject: &str, action: &Action, decision: &Decision) -> Denial {
        let mut reason = format!("{}, and nobody is there to approve it", decision.reason);
        let rules = self.suggest_rules(action).await;
        if !rules.is_empty() {
            reason += &format!(" (the user can pass {})", policy::as_flags(&rules));
        }
        self.refuse(subject, reason)
    }

    async fn ask_user(&self, approval: &Approval<'_>, decision: &Decision, call: &CallHandle) -> Result<(), Denial> {
        let rules = self.suggest_rules(approval.action).await;
        let prompt = Prompt::Permission {
            call: call.info(),
            title: approval.question.to_owned(),
            subject: approval.subject.to_owned(),
            reason: decision.explanation(),
            rules: rules.clone(),
            must_confirm: decision.must_confirm(),
        };
        self.ask(prompt, &rules).await?;
        self.offer_review_mode(approval.action, decision);
        Ok(())
    }

    /// Names `review` mode once, after the user has approved a few commands that it would not have asked about.
    fn offer_review_mode(&self, action: &Action, decision: &Decision) {
        let is_avoidable = self.permissions.mode() == Mode::Default
            && matches!(decision.reason, Reason::NoRule(_))
            && self.decide_in(Mode::Review, action).ruling == Ruling::Allow;
        if is_avoidable && self.permissions.count_avoidable_prompt() == PROMPTS_BEFORE_OFFER {
            self.env.events.notify(Level::Info, REVIEW_MODE_OFFER);
        }
    }

    /// Puts a permission prompt to the user. If they say "always", `rules` are kept.
    pub async fn ask(&self, prompt: Prompt, rules: &[String]) -> Result<(), Denial> {
        match self.prompter.ask(prompt, &self.env.cancel).await {
            Some(Answer::Allow(Grant::Once)) => {}
            Some(Answer::Allow(Grant::Session)) => self.keep_rules(rules, RuleSource::Session),
            Some(Answer::Allow(Grant::Project)) => self.keep_rules(rules, RuleSource::Saved),
            Some(Answer::Reject { comment }) => return Err(Denial::Declined(comment)),
            Some(_) => return Err(Denial::Declined(None)),
            None => return Err(Denial::Interrupted),
        }
        Ok(())
    }

    fn keep_rules(&self, rules: &[String], source: RuleSource) {
        let events = &self.env.events;
        if let Err(error) = rules.iter().try_for_each(|rule| self.permissions.add_rule(rule, true, source)) {
            events.notify(Level::Warning, format!("The rule was not kept: {error:#}"));
        } else if !rules.is_empty() {
            events.notify(Level::Info, format!("Allowed from now on ({}): {}", source.name(), rules.join(", ")));
        }
    }

    async fn suggest_rules(&self, action: &Action) -> Vec<String> {
        let has_sandbox = self.has_sandbox_for(action).await;
        self.with_context(has_sandbox, |context| policy::rules_for(action, context))
    }

    /// An action that runs no program does not need the sandbox, and so does not wait for it to start.
    async fn has_sandbox_for(&self, action: &Action) -> bool {
        let runs_nothing = action.programs.is_empty() && action.unclear.is_none();
        runs_nothing || self.jobs.runner().sandbox_kind().await != SandboxKind::None
    }

    fn with_context<R>(&self, has_sandbox: bool, judge: impl FnOnce(PolicyContext) -> R) -> R {
        judge(PolicyContext {
            mode: self.permissions.mode(),
            rules: &self.permissions.rules(),
            has_sandbox,
            attended: self.is_attended(),
            is_disposable: self.env.settings.launch.flags.is_disposable,
            bounds: &self.bounds,
        })
    }
}
