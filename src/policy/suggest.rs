//! Suggests the narrowest rules that would let an action through next time.

use super::action::{Action, Class, Needs, Program};
use super::decide::{PolicyContext, Ruling, decide};
use crate::config::{Access, RuleSource};
use crate::shell;
use crate::text::pattern;

/// More rules than this, or a longer one, cannot be taken in at a prompt.
const MAX_RULES: usize = 8;
const MAX_RULE_LENGTH: usize = 100;

/// The rules to offer for an action, or none if no rules would allow it.
pub fn rules_for(action: &Action, context: PolicyContext) -> Vec<String> {
    if let Some(outside) = &action.outside {
        return vec![outside.suggested_rule()];
    }
    let mut rules = candidates(action, context);
    if rules.len() > MAX_RULES || !would_allow(&rules, action, context) {
        return Vec::new();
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

/// A rule for each program and each file that could stand in the action's way.
fn candidates(action: &Action, context: PolicyContext) -> Vec<String> {
    let kind = match action.needs {
        Some(Needs::Unsandboxed) => "unsandboxed:",
        _ if decide(action, context).confinement.network => "net:",
        _ => "",
    };
    let mut rules = Vec::new();
    for program in &action.programs {
        // An `rm` is allowed by rules for its files, never as a whole.
        if program.class != Class::ReadOnly
            && program.part.program() != "rm"
            && let Some(words) = leading_words(program)
        {
            rules.push(format!("{kind}{words}"));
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

/// The words that say what the program does, without those that only say what it does it to.
fn leading_words(program: &Program) -> Option<String> {
    let words = program.part.plain_words();
    let words: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let runs_anything =
        pattern!(r"^(python[\d.]*|node|deno|ruby|perl|php|(ba|z|da)?sh|awk|sed|find|curl|wget|ssh|source|\.)$")
            .is_match(program.part.program());
    let has_subcommands =
        pattern!(r"^(git|cargo|go|npm|pnpm|yarn|bun|uv|pip3?|poetry|make|just|docker|kubectl|gh|dotnet|mvn|gradle)$")
            .is_match(program.part.program());
    let length = match words.get(1) {
        _ if program.hazard.is_some() => {
            (1..words.len()).find(|length| shell::hazard(&words[..*length]) == program.hazard).unwrap_or(words.len())
        }
        Some(&("-m" | "run")) => 3,
        Some(first) if (runs_anything || has_subcommands) && first.starts_with('-') => words.len(),
        _ => 1 + usize::from(runs_anything || has_subcommands),
    };
    let takes_code_from_input = runs_anything && (words.len() == 1 || words[1] == "-");
    let rule = shlex::try_join(words.iter().copied().take(length)).ok()?;
    if takes_code_from_input || rule.len() > MAX_RULE_LENGTH || rule.contains('\n') { None } else { Some(rule) }
}
