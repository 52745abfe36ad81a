//! What deny rules cover. They match loosely, so that another spelling of a command or a path does not get past one.

use std::path::Path;

use globset::GlobMatcher;

use super::action::{Action, Class, FileUse, Program};
use super::allow::{split_variables, without_end_mark};
use super::grants::Approver;
use super::{confine, exact};
use crate::config::{Access, Rule, RuleEntry, Rules};
use crate::shell::{self, Part, Word, base_name};

/// How to treat the words of a command that are only known at run time.
#[derive(Clone, Copy, PartialEq)]
enum UnknownWords {
    Differ,
    Match,
}

/// The first deny rule that is sure to cover the action.
pub fn rule_that_applies<'a>(action: &Action, rules: &'a Rules) -> Option<&'a RuleEntry> {
    rules.denying().find(|entry| denies(&entry.rule, action, rules, UnknownWords::Differ))
}

/// The first deny rule that could turn out to cover the action once its unknown words have values.
pub fn rule_that_may_apply<'a>(action: &Action, rules: &'a Rules) -> Option<&'a RuleEntry> {
    rules.denying().find(|entry| denies(&entry.rule, action, rules, UnknownWords::Match))
}

fn denies(rule: &Rule, action: &Action, rules: &Rules, unknown: UnknownWords) -> bool {
    let runs = |words: &[String]| {
        (unknown == UnknownWords::Match && action.unclear.is_some())
            || action.programs.iter().any(|program| denies_part(words, &program.part, unknown))
    };
    match rule {
        Rule::Exact(rule) => exact::denies(rule, action),
        Rule::Command(words) => runs(words),
        Rule::Network(words) => (action.needs.is_some() || action.wants_network()) && runs(words),
        Rule::Unsandboxed(words) => {
            let leaves_alone =
                |program: &Program| program.requirements.needs_host() && denies_part(words, &program.part, unknown);
            action.programs.iter().any(leaves_alone)
                || (confine::confinement(action, rules, Approver::Rules).unsandboxed && runs(words))
        }
        Rule::Path(access, glob) => action.all_files().any(|file| {
            // What may not be edited may not be deleted, and an edit would show what may not be read.
            let is_about_this_use = *access == file.access
                || (*access == Access::Edit && file.access == Access::Delete)
                || (*access == Access::Read && action.is_edit);
            is_about_this_use && denies_file(glob, file)
        }),
        Rule::Host { name, .. } => {
            action.programs.iter().any(|program| program.class != Class::ReadOnly && names_host(&program.part, name))
        }
    }
}

fn denies_file(glob: &GlobMatcher, file: &FileUse) -> bool {
    let pattern = glob.glob().glob();
    let spellings = [Path::new(&file.name), Path::new(&file.alias), &file.path];
    let is_under_match = spellings.iter().any(|path| path.ancestors().any(|folder| glob.is_match(folder)));
    // As in an ignore file, a pattern without a slash holds in every folder.
    let matches_by_name = !pattern.contains('/') && Path::new(&file.name).iter().any(|name| glob.is_match(name));
    let changes_folder_above =
        file.access != Access::Read && crate::platform::is_within(Path::new(pattern), Path::new(&file.name));
    is_under_match || matches_by_name || changes_folder_above
}

fn names_host(part: &Part, host: &str) -> bool {
    part.words.iter().any(|word| word.text.to_lowercase().split(['/', '@', ':']).any(|piece| piece == host))
}

/// The program may be named by any path, and the rule's options may stand anywhere.
fn denies_part(rule: &[String], part: &Part, unknown: UnknownWords) -> bool {
    let (variables, rule) = split_variables(rule);
    let is_set = |wanted: &String| part.assignments.iter().any(|variable| variable.to_string() == *wanted);
    if !variables.iter().all(is_set) {
        return false;
    }
    let Some((rule_program, rule_args)) = without_end_mark(rule).split_first() else { return false };
    let mut words = part.plain_words();
    // A rule against `pytest` also covers `python -m pytest`.
    if part.program().starts_with("python")
        && !rule_program.starts_with("python")
        && let Some(at) = words.iter().position(|word| word.text == "-m")
    {
        words.drain(..=at);
    }
    let Some((program, args)) = words.split_first() else { return false };
    let (options, operands): (Vec<&str>, Vec<&str>) =
        rule_args.iter().map(String::as_str).partition(|word| word.starts_with('-'));
    let has_extra_words = without_end_mark(rule).len() < rule.len() && args.len() > rule_args.len();
    let name = base_name(&program.text);
    // The values of options may stand before the operands, and the rule may or may not spell them.
    let mut readings = shell::operand_readings(name, args);
    readings.push(args.iter().filter(|word| !word.text.starts_with('-')).collect());
    name == base_name(rule_program)
        && !has_extra_words
        && readings.iter().any(|found| starts_with_operands(found, &operands, unknown))
        && options.iter().all(|option| has_option(args, option, unknown))
}

fn starts_with_operands(operands: &[&Word], wanted: &[&str], unknown: UnknownWords) -> bool {
    let mut operands = operands.iter();
    for wanted in wanted {
        match operands.next() {
            // An unknown word may expand to all the remaining operands.
            Some(word) if unknown == UnknownWords::Match && !word.is_literal => return true,
            Some(word) if word.text == *wanted => {}
            _ => return false,
        }
    }
    true
}

/// Short options count also when they are bundled: `-rf` has `-f`.
fn has_option(args: &[Word], wanted: &str, unknown: UnknownWords) -> bool {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    args.iter().any(|word| {
        let is_bundled =
            is_short(wanted) && is_short(&word.text) && wanted[1..].chars().all(|letter| word.text.contains(letter));
        word.text == wanted || is_bundled || (unknown == UnknownWords::Match && !word.is_literal)
    })
}
