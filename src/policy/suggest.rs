//! The narrowest rules that would let an action through next time.

use super::action::{Action, Class, Needs, Program};
use super::decide::{PolicyContext, Ruling, decide};
use crate::config::{Access, Source};
use crate::shell;
use crate::text::pattern;

/// Empty if no such rules exist.
pub fn rules_for(action: &Action, context: PolicyContext) -> Vec<String> {
    if let Some(outside) = &action.outside {
        return vec![outside.own_rule()];
    }
    let is_allowed = |texts: &[String]| {
        let mut rules = context.rules.clone();
        texts.iter().all(|text| rules.add(text, true, Source::Session).is_ok())
            && decide(action, PolicyContext { rules: &rules, ..context }).ruling == Ruling::Allow
    };
    let kind = match action.needs {
        Some(Needs::Unsandboxed) => "unsandboxed:",
        _ if decide(action, context).confinement.network => "net:",
        _ => "",
    };
    let programs = action.programs.iter().filter(|program| program.class != Class::ReadOnly);
    let commands = programs
        .filter(|program| program.part.program() != "rm")
        .filter_map(|program| Some(format!("{kind}{}", leading_words(program)?)));
    let files = action.files.iter().filter(|file| {
        file.concern.is_some() || file.access == Access::Delete || (file.access == Access::Edit && file.by.is_none())
    });
    let mut rules: Vec<String> =
        commands.chain(files.map(|file| format!("{}:{}", file.access.name(), globset::escape(&file.name)))).collect();
    if rules.len() > 8 || !is_allowed(&rules) {
        return Vec::new();
    }
    for index in (0..rules.len()).rev() {
        let rule = rules.remove(index);
        if !is_allowed(&rules) {
            rules.insert(index, rule);
        }
    }
    rules
}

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
    let reads_its_program = runs_anything && (words.len() == 1 || words[1] == "-");
    shlex::try_join(words.iter().copied().take(length))
        .ok()
        .filter(|rule| rule.len() <= 100 && !rule.contains('\n') && !reads_its_program)
}
