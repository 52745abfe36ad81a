//! Works out how far the sandbox has to open for an action.

use super::action::{Action, Class, Needs, Opening, Program};
use super::allow::{AllowRules, Privilege};
use super::grants::{self, Approver};
use crate::config::{Access, Rule, Rules};
use crate::exec::Confinement;
use crate::shell::Hazard;

/// The confinement that the action runs in if it goes ahead on the word of `approver`.
pub fn confinement(action: &Action, rules: &Rules, approver: Approver) -> Confinement {
    let mut confinement = Confinement {
        read_only: action.is_read_only(),
        network: action.needs == Some(Needs::Network) || AllowRules::all(rules).grant(action, Privilege::Network),
        unsandboxed: action.needs == Some(Needs::Unsandboxed)
            || AllowRules::users_own(rules).grant(action, Privilege::Unsandboxed)
            || action.programs.iter().any(|program| needs_line_on_host(action, program, rules, approver)),
        ..Confinement::default()
    };
    for file in &action.files {
        // A program that runs outside the sandbox needs no opening in it.
        let user = file.operand.as_ref().map(|operand| &action.programs[operand.program]);
        if user.is_some_and(|user| user.requirements.needs_host() && grants::is_granted(user, rules, approver)) {
            continue;
        }
        match &file.opening {
            Opening::Nothing => {}
            Opening::Reveal => confinement.revealed.push(file.path.clone()),
            Opening::Writable(folder) => confinement.also_writable.push(folder.clone()),
            Opening::Everything => confinement.unsandboxed = true,
        }
    }
    for entry in rules.denying() {
        if let Rule::Path(Access::Edit, glob) = &entry.rule {
            confinement.protected.push(glob.glob().glob().into());
        }
    }
    if !confinement.unsandboxed {
        grants::add_grants(&mut confinement, action, rules, approver);
    }
    confinement
}

/// A program that cannot be taken out of its line, such as `git rebase --exec …`, gets what it needs only if the user
/// lets the whole line out. Logins alone are not worth taking other programs along.
fn needs_line_on_host(action: &Action, program: &Program, rules: &Rules, approver: Approver) -> bool {
    if program.hazard.as_ref().is_some_and(Hazard::needs_host) {
        return true;
    }
    let is_stuck_in_line = !program.requirements.is_separable && !grants::purposes(program, rules).is_empty();
    is_stuck_in_line
        && approver == Approver::User
        && (action.acting_programs().count() == 1 || !grants::needs_only_logins(program, rules))
}

/// The first part of a command line that would gain what the sandbox opens for another, and has no claim of its own.
/// A line shares one sandbox, so `npm publish && ./script` would take the script outside too.
pub fn free_rider(action: &Action, rules: &Rules) -> Option<String> {
    let confinement = confinement(action, rules, Approver::Rules);
    if !confinement.unsandboxed && confinement.also_writable.is_empty() && confinement.revealed.is_empty() {
        return None;
    }
    let own_rules = AllowRules::users_own(rules);
    for (index, program) in action.programs.iter().enumerate() {
        let has_own_claim = program.class == Class::ReadOnly
            || program.hazard.as_ref().is_some_and(Hazard::needs_host)
            || action.files_of(index).any(|file| file.opening != Opening::Nothing)
            || own_rules.give(program, Privilege::Unsandboxed)
            // The opening is for a redirection, and so for the only program that there is.
            || (action.programs.len() == 1 && own_rules.cover_program(program));
        if !has_own_claim {
            return Some(format!("`{}`", grants::name_of(program)));
        }
    }
    action.side_effect.as_ref().map(|_| "the shell's own code".to_owned())
}
