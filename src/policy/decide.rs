//! The permission table, as a pure function.

use super::action::{Action, Class, Needs, Program};
use super::allow::{AllowRules, Privilege};
use super::grants::{self, Approver};
use super::{Bounds, Reason, confine, deny, exact};
use crate::config::{Access, Rules};
use crate::exec::{Confinement, Purpose};
use crate::protocol::Mode;
use crate::shell::{Hazard, Risk};
use crate::text;

/// Everything that a decision depends on besides the action itself.
#[derive(Clone, Copy)]
pub struct PolicyContext<'a> {
    pub mode: Mode,
    pub rules: &'a Rules,
    pub has_sandbox: bool,
    /// Whether a person is there to be asked.
    pub attended: bool,
    /// Whether the machine is thrown away after the run, so that nothing is prohibited.
    pub is_disposable: bool,
    pub bounds: &'a Bounds,
}

/// What is to happen to an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    /// Allow it if the classifier model clearly says yes, and otherwise ask.
    Classify,
    Ask,
    /// Ask, even if the user has accepted all the remaining edits of the turn.
    Confirm,
    Deny,
}

/// A ruling, with its reason and the confinement that goes with it.
#[derive(Debug)]
pub struct Decision {
    pub ruling: Ruling,
    pub reason: Reason,
    /// How the command runs if it goes ahead.
    pub confinement: Confinement,
}

impl Decision {
    /// Whether the must-confirm list applies, so that a lasting approval deserves a second thought.
    pub fn must_confirm(&self) -> bool {
        self.ruling == Ruling::Confirm || self.confinement.unsandboxed
    }

    /// The text for a prompt: the reason, and what the command would get beyond the usual sandbox.
    /// One answer grants both the command and what it needs, so the prompt has to name both.
    pub fn explanation(&self) -> String {
        let confinement = &self.confinement;
        let mut clauses = vec![self.reason.to_string()];
        if confinement.unsandboxed {
            if self.reason != Reason::LeavesSandbox {
                clauses.push("it would run outside the sandbox".to_owned());
            }
            return clauses.join("; ");
        }
        clauses.extend(grants::describe(&confinement.grants));
        if confinement.network && self.reason != Reason::NeedsNetwork {
            clauses.push("it would have the network".to_owned());
        }
        if !confinement.also_writable.is_empty() {
            let folders: Vec<String> =
                confinement.also_writable.iter().map(|folder| folder.display().to_string()).collect();
            clauses.push(format!("it could write anywhere in {}", text::list(&folders, 3)));
        }
        clauses.join("; ")
    }
}

/// Rules on an action. It does not look at the disk.
pub fn decide(action: &Action, context: PolicyContext) -> Decision {
    let (mut ruling, mut reason) = match &action.outside {
        Some(outside) => outside.rule(context),
        None => rule(action, context),
    };
    let mut approver = match ruling {
        _ if context.mode == Mode::Bypass => Approver::User,
        Ruling::Ask | Ruling::Confirm => Approver::User,
        Ruling::Classify => Approver::Classifier,
        Ruling::Allow | Ruling::Deny => Approver::Rules,
    };
    // A rule for this very line stands for the user's yes at its prompt.
    let would_ask = !matches!(ruling, Ruling::Allow | Ruling::Deny) && !matches!(reason, Reason::DenyRuleMayApply(_));
    if would_ask && exact::is_allowed(action, context.rules) {
        ruling = Ruling::Allow;
        reason = Reason::Allowed;
        approver = Approver::User;
    }
    let mut confinement = confine::confinement(action, context.rules, approver);
    if !context.has_sandbox {
        confinement.grants.clear();
    }
    if ruling != Ruling::Deny
        && let Some(why) = context.bounds.exceeded_by(action, &confinement, context.has_sandbox)
    {
        return Decision { ruling: Ruling::Deny, reason: Reason::ExceedsBounds(why), confinement };
    }
    Decision { ruling, reason, confinement }
}

/// Goes through the table from its strictest row to its mildest.
fn rule(action: &Action, context: PolicyContext) -> (Ruling, Reason) {
    let PolicyContext { mode, rules, has_sandbox, attended, .. } = context;
    if let Some(entry) = deny::rule_that_applies(action, rules) {
        return (Ruling::Deny, Reason::denied_by(entry));
    }
    if !context.is_disposable
        && let Some(what) = prohibition(action, rules)
    {
        return (Ruling::Deny, Reason::Prohibited(what));
    }
    let concern = concern(action, rules);
    if mode == Mode::Plan && (concern.is_some() || !action.is_read_only()) {
        return (Ruling::Deny, Reason::PlanMode(concern.map(Box::new)));
    }
    if !action.is_users_check
        && let Some(entry) = deny::rule_that_may_apply(action, rules)
    {
        return (Ruling::Confirm, Reason::DenyRuleMayApply(entry.text.clone()));
    }
    if mode == Mode::Bypass {
        return (Ruling::Allow, Reason::Allowed);
    }
    if let Some(concern) = concern {
        return (Ruling::Confirm, concern);
    }
    if !action.is_users_check
        && let Some(why) = &action.unclear
    {
        return (Ruling::Ask, Reason::Unclear(why.clone()));
    }
    let unmet = if has_sandbox { unmet_requirements(action, rules) } else { Vec::new() };
    if let Some(program) = unmet.iter().find(|program| !grants::needs_only_logins(program, rules)) {
        return (Ruling::Confirm, Reason::CannotFinishInSandbox(grants::name_of(program)));
    }
    if (action.needs == Some(Needs::Network) || !unmet.is_empty()) && !has_network_by_rule(action, rules) {
        let ruling =
            if mode == Mode::Auto && attended && !action.is_beyond_undo { Ruling::Classify } else { Ruling::Ask };
        return (ruling, Reason::NeedsNetwork);
    }
    let Some(why) = why_default_mode_asks(action, context) else {
        return (Ruling::Allow, Reason::Allowed);
    };
    let is_confined = has_sandbox || action.is_edit;
    match mode {
        _ if action.is_beyond_undo => (Ruling::Ask, Reason::BeyondUndo),
        Mode::Auto if is_confined => (Ruling::Allow, Reason::Allowed),
        // What the command changes is reviewed afterwards, which takes a person.
        Mode::Review if has_sandbox && attended && !action.is_edit => (Ruling::Allow, Reason::Allowed),
        Mode::Auto => (Ruling::Classify, Reason::NoRuleOrSandbox(why)),
        _ if is_confined => (Ruling::Ask, Reason::NoRule(why)),
        _ => (Ruling::Ask, Reason::NoRuleOrSandbox(why)),
    }
}

/// The hazards of the action that the user's own rules do not lift.
fn standing_hazards<'a>(action: &'a Action, rules: &Rules) -> Vec<&'a Hazard> {
    let own_rules = AllowRules::users_own(rules);
    let standing = action.programs.iter().filter(|program| !own_rules.lift_hazard(program));
    standing.filter_map(|program| program.hazard.as_ref()).collect()
}

/// The first thing on the prohibited list that no rule lifts.
fn prohibition(action: &Action, rules: &Rules) -> Option<&'static str> {
    for hazard in standing_hazards(action, rules) {
        if let Hazard::Prohibited(what) = hazard {
            return Some(what);
        }
    }
    if action.runs_download { Some("it runs a download as a script") } else { None }
}

/// The first thing on the must-confirm list that no rule lifts.
fn concern(action: &Action, rules: &Rules) -> Option<Reason> {
    let own_rules = AllowRules::users_own(rules);
    if !action.is_users_check {
        let confinement = confine::confinement(action, rules, Approver::Rules);
        let is_online = confinement.network || confinement.unsandboxed || action.wants_network();
        let mut risks = Vec::new();
        for hazard in standing_hazards(action, rules) {
            let is_dormant = matches!(hazard, Hazard::ConfirmOnline(_)) && !is_online;
            if let Some(risk) = hazard.risk().map(Risk::to_string)
                && !is_dormant
                && !risks.contains(&risk)
            {
                risks.push(risk);
            }
        }
        // One answer approves the whole line, so the reason names each of its risks.
        if !risks.is_empty() {
            return Some(Reason::MustConfirm(risks.join(", and ")));
        }
        for file in &action.files {
            if let Some(concern) = &file.concern
                && !own_rules.cover_file(file, action)
            {
                return Some(Reason::MustConfirm(concern.clone()));
            }
        }
    }
    if action.needs == Some(Needs::Unsandboxed) && !own_rules.grant(action, Privilege::Unsandboxed) {
        return Some(Reason::LeavesSandbox);
    }
    if action.is_users_check { None } else { confine::free_rider(action, rules).map(Reason::RidesAlong) }
}

/// The programs that need more than the sandbox gives, and that no rule approves.
fn unmet_requirements<'a>(action: &'a Action, rules: &Rules) -> Vec<&'a Program> {
    if action.is_users_check || confine::confinement(action, rules, Approver::Rules).unsandboxed {
        return Vec::new();
    }
    let is_unmet = |program: &&Program| {
        !grants::purposes(program, rules).is_empty() && !grants::is_granted(program, rules, Approver::Rules)
    };
    action.programs.iter().filter(is_unmet).collect()
}

/// Whether rules give the network to each part that is more than a read, be it with the line or by a grant of its own.
fn has_network_by_rule(action: &Action, rules: &Rules) -> bool {
    let all_rules = AllowRules::all(rules);
    let has_network = |program: &Program| {
        let has_logins = program.requirements.purposes.contains(&Purpose::Logins)
            && grants::is_granted(program, rules, Approver::Rules);
        has_logins || all_rules.give(program, Privilege::Network)
    };
    // In `git add . && git push`, it is plain which part the network is for.
    let is_local_git = |program: &Program| {
        program.part.program() == "git"
            && program.part.variable.is_none()
            && program.requirements.is_separable
            && !program.wants_network
            && !program.requirements.purposes.contains(&Purpose::Logins)
            && program.hazard.as_ref().and_then(Hazard::risk) != Some(&Risk::UnknownGitCommand)
    };
    action.side_effect.is_none()
        && action.unclear.is_none()
        && action.acting_programs().any(has_network)
        && action.acting_programs().all(|program| has_network(program) || is_local_git(program))
}

/// Names the first part of the action that is neither a read, nor a sandboxed check, nor allowed by a rule.
fn why_default_mode_asks(action: &Action, context: PolicyContext) -> Option<String> {
    if action.is_users_check {
        return None;
    }
    let rules = AllowRules::all(context.rules);
    for file in &action.files {
        if file.access != Access::Read && file.operand.is_none() && !rules.cover_file(file, action) {
            return Some(format!("it writes to {}", file.name));
        }
    }
    for (index, program) in action.programs.iter().enumerate() {
        let needs_rule = match program.class {
            Class::ReadOnly => false,
            Class::Check => !context.has_sandbox || action.is_beyond_undo,
            Class::Other => true,
        };
        if needs_rule && !rules.cover_program(program) && !rules.cover_deletions(action, index) {
            return Some(why_program_needs_rule(program));
        }
    }
    action.side_effect.clone()
}

fn why_program_needs_rule(program: &Program) -> String {
    let name = program.part.program();
    match &program.part.variable {
        Some(variable) if name == "export" => format!("setting {variable} can change what other commands do"),
        Some(variable) => format!("setting {variable} can change what `{name}` does"),
        None if program.class == Class::Check => "it runs the project's code".to_owned(),
        None => format!("`{name}` is neither a known read nor one of the project's checks"),
    }
}
