//! Decides which programs of a command line get rights of their own. See [`crate::exec::ProgramGrant`].

use super::action::{Action, Program};
use super::allow::AllowRules;
use super::requirements::{Place, Rewrites};
use crate::config::{Access, Rule, Rules};
use crate::exec::{Confinement, ProgramGrant, Purpose};
use crate::shell::{self, CommandPattern};
use crate::text;

/// Who has agreed to a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Approver {
    /// Nobody but the user's own rules, each for the program that it covers.
    Rules,
    /// The classifier, whose yes is enough to read from a server.
    Classifier,
    /// The user, at a prompt or by choosing bypass mode.
    User,
}

/// What the program needs and the ordinary sandbox does not give.
pub fn purposes(program: &Program, rules: &Rules) -> Vec<Purpose> {
    let mut purposes = program.requirements.purposes.clone();
    // The sandbox enforces some `edit:` deny rules, and would stop git at the first file that one of them names.
    let protects_files = rules.denying().any(|entry| matches!(entry.rule, Rule::Path(Access::Edit, _)));
    if protects_files
        && matches!(program.requirements.rewrites, Rewrites::Unknown)
        && !purposes.contains(&Purpose::WholeTree)
    {
        purposes.push(Purpose::WholeTree);
    }
    purposes
}

/// Such a program cannot be stopped halfway. Without its logins, it fails at the start.
pub fn needs_only_logins(program: &Program, rules: &Rules) -> bool {
    purposes(program, rules) == [Purpose::Logins] && matches!(program.requirements.rewrites, Rewrites::Nothing)
}

/// Whether the program needs something, and gets it.
pub fn is_granted(program: &Program, rules: &Rules, approver: Approver) -> bool {
    let purposes = purposes(program, rules);
    if purposes.is_empty() || !program.requirements.is_separable {
        return false;
    }
    let only_reads_remote =
        needs_only_logins(program, rules) && program.hazard.is_none() && program.part.variable.is_none();
    match approver {
        Approver::User => true,
        Approver::Classifier if only_reads_remote => true,
        Approver::Classifier | Approver::Rules => AllowRules::users_own(rules).vouch_for(program, &purposes),
    }
}

/// Adds to the confinement of a line what its programs need, each for itself.
pub fn add_grants(line: &mut Confinement, action: &Action, rules: &Rules, approver: Approver) {
    let is_all_git = action.acting_programs().all(|program| program.part.program() == "git");
    let mut granted = Vec::new();
    let mut confined_git = Vec::new();
    for program in &action.programs {
        let writes_git = program.writes_git || program.requirements.writes_git_scratch;
        if is_granted(program, rules, approver) {
            granted.push(program);
        } else if writes_git && !is_all_git && program.requirements.is_separable && program.part.variable.is_none() {
            confined_git.push(program);
        } else {
            line.writes_git |= writes_git;
            line.network |= approver == Approver::User && program.wants_network;
        }
    }
    let mut grants = Vec::new();
    for program in granted {
        let mut approved_variables: Vec<String> =
            program.part.assignments.iter().map(|variable| variable.name.clone()).collect();
        if approver == Approver::User {
            approved_variables.extend(action.assigned.iter().cloned());
        }
        grants.push(ProgramGrant {
            pattern: CommandPattern::of(&program.part),
            confinement: own_confinement(program, line),
            name: name_of(program),
            purposes: purposes(program, rules),
            variable_prefixes: program.requirements.variable_prefixes,
            approved_variables,
        });
    }
    // Only git may write git's files, not what runs beside it.
    for program in confined_git {
        grants.push(ProgramGrant {
            pattern: CommandPattern::of_git_subcommand(&program.part),
            confinement: Confinement { writes_git: true, ..line.clone() },
            name: name_of(program),
            purposes: Vec::new(),
            variable_prefixes: program.requirements.variable_prefixes,
            approved_variables: Vec::new(),
        });
    }
    line.grants = grants;
}

fn own_confinement(program: &Program, line: &Confinement) -> Confinement {
    let Place::Sandbox { logins, are_writable } = &program.requirements.place else {
        return Confinement { unsandboxed: true, ..Confinement::default() };
    };
    let mut confinement = Confinement { network: true, ..line.clone() };
    confinement.revealed.extend_from_slice(logins);
    if *are_writable {
        confinement.also_writable.extend_from_slice(logins);
    }
    confinement
}

/// The program with its subcommand, for a message.
pub fn name_of(program: &Program) -> String {
    match shell::GitCall::of(&program.part) {
        Some(call) => format!("git {}", call.subcommand),
        None => program.part.program().to_owned(),
    }
}

/// Says what the purposes are, as in "to use your logins and ssh-agent, and to sign with your key".
fn describe_purposes(purposes: &[Purpose]) -> String {
    let phrase = |purpose: &Purpose| match purpose {
        Purpose::Logins => "to use the network with your logins and ssh-agent",
        Purpose::Signing => "to sign with your key or ssh-agent",
        Purpose::GitSettings => "to change git's branch settings or other configuration",
        Purpose::WholeTree => "to change files in the whole tree of the repository",
    };
    purposes.iter().map(phrase).collect::<Vec<_>>().join(", and ")
}

/// The clauses in which a prompt says what the grants give.
pub fn describe(grants: &[ProgramGrant]) -> Vec<String> {
    let mut clauses = Vec::new();
    for grant in grants.iter().filter(|grant| !grant.purposes.is_empty()) {
        let ProgramGrant { name, confinement, .. } = grant;
        let logins: Vec<String> = confinement.revealed.iter().map(|path| path.display().to_string()).collect();
        let clause = if confinement.unsandboxed {
            format!("`{name}` would run outside the sandbox {}", describe_purposes(&grant.purposes))
        } else if logins.is_empty() {
            format!("`{name}` would have the network")
        } else {
            format!("`{name}` would have the network and your logins in {}", text::list(&logins, 5))
        };
        if !clauses.contains(&clause) {
            clauses.push(clause);
        }
    }
    if grants.iter().any(|grant| grant.confinement.unsandboxed) {
        clauses.push("hooks and the rest of the line stay inside".to_owned());
    }
    clauses
}
