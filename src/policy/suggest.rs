//! Suggests the narrowest rules that would let an action through next time.

use super::action::{Action, Class, Needs, Program};
use super::decide::{PolicyContext, Ruling, decide};
use super::{allow, exact, grants};
use crate::config::{Access, END_OF_COMMAND, RuleSource};
use crate::shell::{self, Part, Risk, VerbLength};

/// More rules than this, or a longer one, cannot be taken in at a prompt.
const MAX_RULES: usize = 8;
const MAX_RULE_LENGTH: usize = 100;

/// The rules to offer for an action: those for its programs and files or, failing that, one for this very line.
/// There are none if no rule would allow it.
pub fn rules_for(action: &Action, context: PolicyContext) -> Vec<String> {
    if let Some(outside) = &action.outside {
        return vec![outside.suggested_rule()];
    }
    let mut rules = candidates(action, context);
    if rules.len() > MAX_RULES || !would_allow(&rules, action, context) {
        let exact = Vec::from_iter(exact::rule_for(action));
        return if would_allow(&exact, action, context) { exact } else { Vec::new() };
    }
    // Drop each rule that the action can do without.
    for index in (0..rules.len()).rev() {
        let rule = rules.remove(index);
        if !would_allow(&rules, action, context) {
            rules.insert(index, rule);
        }
    }
    rules
}

/// Spells rules as they are given on the command line.
pub fn as_flags(rules: &[String]) -> String {
    let flags: Vec<String> =
        rules.iter().map(|rule| format!("--allow {}", shlex::try_quote(rule).unwrap_or_default())).collect();
    flags.join(" ")
}

/// A rule for each program and each file that could stand in the action's way.
fn candidates(action: &Action, context: PolicyContext) -> Vec<String> {
    let confinement = decide(action, context).confinement;
    let mut rules = Vec::new();
    for program in &action.programs {
        // An `rm` is allowed by rules for its files, never as a whole.
        if program.class != Class::ReadOnly
            && !matches!(program.part.program(), "rm" | "export")
            && let Some(words) = command_rule(program)
        {
            let purposes = grants::purposes(program, context.rules);
            let is_stuck_in_line = !purposes.is_empty() && !program.requirements.is_separable;
            let kind = if action.needs == Some(Needs::Unsandboxed) || is_stuck_in_line {
                "unsandboxed:"
            } else if confinement.network || (program.wants_network && !purposes.is_empty()) {
                "net:"
            } else {
                ""
            };
            rules.push(format!("{kind}{}{words}", spelled_variables(&program.part)));
        }
    }
    for file in &action.files {
        let is_written_directly = file.access == Access::Edit && file.operand.is_none();
        if file.concern.is_some() || file.access == Access::Delete || is_written_directly {
            rules.push(format!("{}:{}", file.access.name(), globset::escape(&file.name)));
        }
    }
    rules
}

fn would_allow(new_rules: &[String], action: &Action, context: PolicyContext) -> bool {
    let mut rules = context.rules.clone();
    new_rules.iter().all(|text| rules.add(text, true, RuleSource::Session).is_ok())
        && decide(action, PolicyContext { rules: &rules, ..context }).ruling == Ruling::Allow
}

/// A rule for the program that names what it does, down to the verb, and leaves out what it does that to.
fn command_rule(program: &Program) -> Option<String> {
    let part = &program.part;
    let words = if allow::is_git_with_harmless_options(part) { part.plain_words() } else { part.words.clone() };
    let words: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let is_file = |name: &str| part.folders.iter().any(|folder| folder.join(name).is_file());
    let verb_length = match shell::verb_length(&words, is_file) {
        VerbLength::Words(length) => length,
        VerbLength::NoVerb if program.hazard.is_some() => words.len(),
        VerbLength::NoVerb => return quoted(&words).map(|rule| format!("{rule} {END_OF_COMMAND}")),
        VerbLength::CodeFromInput => return None,
    };
    let hazard_length = match &program.hazard {
        None => 0,
        Some(hazard) if hazard.risk().is_some_and(Risk::depends_on_operands) => words.len(),
        hazard => (1..words.len()).find(|length| shell::hazard(&words[..*length]) == *hazard).unwrap_or(words.len()),
    };
    let mut rule = words[..verb_length.max(hazard_length)].to_vec();
    // One who fetches a page will want the site's other pages too.
    if program.hazard.is_none() && matches!(part.program(), "curl" | "wget") {
        for word in &mut rule {
            *word = allow::site_of(word).unwrap_or(word);
        }
    }
    quoted(&rule)
}

/// The variables that a rule for the part has to begin with, each followed by a space.
fn spelled_variables(part: &Part) -> String {
    let mut spelled = String::new();
    for variable in part.assignments.iter().filter(|variable| !variable.is_harmless()) {
        spelled += &format!("{}={} ", variable.name, quoted(&[&variable.value.text]).unwrap_or_default());
    }
    spelled
}

/// Returns `None` for a rule that is too long to take in.
fn quoted(words: &[&str]) -> Option<String> {
    let rule = shlex::try_join(words.iter().copied()).ok()?;
    if rule.len() > MAX_RULE_LENGTH || rule.contains('\n') { None } else { Some(rule) }
}
