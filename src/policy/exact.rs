//! `exact:` rules, which cover one whole command line. They serve where no rule for a program can, as for a loop, a
//! here-document or a line whose programs are only known at run time.

use super::action::{Action, Needs};
use crate::config::{EXACT_PREFIX, Rule, RuleEntry, RuleSource, Rules};
use crate::store::Hash;
use crate::text;

/// A longer line, or one with line breaks, is written as its start and its hash.
const MAX_SPELLED_BYTES: usize = 100;
const START_COLUMNS: usize = 40;

/// The rule that covers just this command, with what the model said that it needs.
pub fn rule_for(action: &Action) -> Option<String> {
    if action.line.is_empty() { None } else { Some(format!("{}{}", prefix(action.needs), short_form(&action.line))) }
}

pub fn is_allowed(action: &Action, rules: &Rules) -> bool {
    let is_for_it = |entry: &RuleEntry| matches!(&entry.rule, Rule::Exact(text) if names(text, action.needs, action));
    rules.allowing().any(|entry| entry.source != RuleSource::Project && is_for_it(entry))
}

/// A deny rule without `net:` or `unsandboxed:` holds whatever the command needs.
pub fn denies(rule: &str, action: &Action) -> bool {
    names(rule, None, action) || names(rule, action.needs, action)
}

fn names(rule: &str, needs: Option<Needs>, action: &Action) -> bool {
    let Some(line) = rule.strip_prefix(&prefix(needs)).map(str::trim) else { return false };
    !action.line.is_empty() && (line == action.line || line == short_form(&action.line))
}

fn prefix(needs: Option<Needs>) -> String {
    let privilege = match needs {
        None => "",
        Some(Needs::Network) => "net:",
        Some(Needs::Unsandboxed) => "unsandboxed:",
    };
    format!("{privilege}{EXACT_PREFIX}")
}

fn short_form(line: &str) -> String {
    if line.len() <= MAX_SPELLED_BYTES && !line.contains(char::is_control) {
        return line.to_owned();
    }
    let on_one_line = line.replace(char::is_control, " ");
    format!("{} #{}", text::fit(&on_one_line, START_COLUMNS), Hash::of(line.as_bytes()).as_str())
}
