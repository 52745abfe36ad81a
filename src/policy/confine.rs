//! Works out how far the sandbox has to open for an action.

use super::action::{Action, Class, Needs, Opening};
use super::allow::{AllowRules, Privilege};
use crate::config::{Access, Rule, Rules};
use crate::exec::Confinement;
use crate::shell::Hazard;

/// The confinement that the action runs in if it goes ahead without a prompt.
pub fn confinement(action: &Action, rules: &Rules) -> Confinement {
    let mut confinement = Confinement {
        read_only: action.is_read_only(),
        network: action.needs == Some(Needs::Network) || AllowRules::all(rules).grant(action, Privilege::Network),
        unsandboxed: action.needs == Some(Needs::Unsandboxed)
            || AllowRules::users_own(rules).grant(action, Privilege::Unsandboxed),
        ..Confinement::default()
    };
    for program in &action.programs {
        confinement.writes_git |= program.writes_git;
        confinement.unsandboxed |= program.hazard.as_ref().is_some_and(Hazard::needs_host);
    }
    for file in &action.files {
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
    confinement
}

/// Whether the sandbox would open for one part of a command line while another part has no claim to that.
/// A whole line shares one sandbox, so `git push && ./script` would take the script outside too.
pub fn has_free_rider(action: &Action, rules: &Rules) -> bool {
    let confinement = confinement(action, rules);
    if !confinement.unsandboxed && confinement.also_writable.is_empty() && confinement.revealed.is_empty() {
        return false;
    }
    if action.side_effect.is_some() {
        return true;
    }
    let own_rules = AllowRules::users_own(rules);
    action.programs.iter().enumerate().any(|(index, program)| {
        let has_own_claim = program.class == Class::ReadOnly
            || program.hazard.is_some()
            || action.files_of(index).any(|file| file.opening != Opening::Nothing)
            || own_rules.cover_program(program);
        !has_own_claim
    })
}
