//! What allow rules cover. They match strictly: a rule covers the very program that it names, and not one that a
//! variable, a path or an option in front could have changed.

use std::path::Path;

use globset::GlobMatcher;

use super::action::{Action, FileUse, Program};
use crate::config::{END_OF_COMMAND, Rule, RuleSource, Rules};
use crate::exec::Purpose;
use crate::shell::{self, Assignment, Hazard, Part, Word};
use crate::text::pattern;

/// What a rule can give a command beyond leave to run.
#[derive(Clone, Copy)]
pub enum Privilege {
    Network,
    Unsandboxed,
}

/// A selection of the allow rules.
pub struct AllowRules<'a> {
    rules: Vec<&'a Rule>,
}

impl<'a> AllowRules<'a> {
    pub fn all(rules: &'a Rules) -> Self {
        Self { rules: rules.allowing().map(|entry| &entry.rule).collect() }
    }

    /// Leaves out the project's rules, since a repository may lift neither the must-confirm nor the prohibited list.
    pub fn users_own(rules: &'a Rules) -> Self {
        let own = rules.allowing().filter(|entry| entry.source != RuleSource::Project);
        Self { rules: own.map(|entry| &entry.rule).collect() }
    }

    pub fn cover_program(&self, program: &Program) -> bool {
        self.commands().any(|words| covers(words, &program.part))
    }

    /// Whether a rule spells out the program's hazard, or all its words: `git push` does, and `git` does not.
    pub fn lift_hazard(&self, program: &Program) -> bool {
        let Some(hazard) = &program.hazard else { return false };
        let part = &program.part;
        self.commands().filter(|words| covers(words, part)).any(|words| {
            let (_, words) = split_variables(words);
            let unwrapped = words.strip_prefix(&part.prefix[..]).unwrap_or(words);
            let spelled: Vec<&str> = without_end_mark(unwrapped).iter().map(String::as_str).collect();
            spells_hazard(&spelled, hazard)
                || spelled == part.texts()
                || part.plain_words().iter().map(|word| &word.text).eq(&spelled)
        })
    }

    /// Whether a path rule matches the file, or a command rule spells out its name.
    pub fn cover_file(&self, file: &FileUse, action: &Action) -> bool {
        let by_path = self.rules.iter().any(|rule| match rule {
            Rule::Path(access, glob) => *access == file.access && glob_covers(glob, file),
            _ => false,
        });
        let by_command = file.operand.as_ref().is_some_and(|operand| {
            let part = &action.programs[operand.program].part;
            self.commands().any(|words| words.contains(&operand.word) && covers(words, part))
        });
        by_path || by_command
    }

    /// Whether the program at `index` is an `rm` of nothing but files that rules cover.
    pub fn cover_deletions(&self, action: &Action, index: usize) -> bool {
        let part = &action.programs[index].part;
        part.program() == "rm"
            && part.variable.is_none()
            && action.files_of(index).next().is_some()
            && action.files_of(index).all(|file| self.cover_file(file, action))
    }

    /// Whether rules give the privilege to every part of the command that is more than a read.
    pub fn grant(&self, action: &Action, privilege: Privilege) -> bool {
        let is_understood = action.unclear.is_none() && action.side_effect.is_none();
        is_understood
            && action.acting_programs().next().is_some()
            && action.acting_programs().all(|program| self.give(program, privilege))
    }

    pub fn give(&self, program: &Program, privilege: Privilege) -> bool {
        self.rules.iter().any(|rule| match (rule, privilege) {
            (Rule::Unsandboxed(words), _) | (Rule::Network(words), Privilege::Network) => covers(words, &program.part),
            _ => false,
        })
    }

    /// Whether a rule approves the program, and with it what it needs. For the logins, a program's bare name is not
    /// enough unless the rule gives the network too.
    pub fn vouch_for(&self, program: &Program, purposes: &[Purpose]) -> bool {
        let needs_logins = purposes.contains(&Purpose::Logins);
        self.give(program, Privilege::Network)
            || self
                .commands()
                .any(|words| covers(words, &program.part) && (split_variables(words).1.len() > 1 || !needs_logins))
    }

    /// The words of each rule that is about a command.
    fn commands(&self) -> impl Iterator<Item = &'a [String]> {
        self.rules.iter().filter_map(|rule| match *rule {
            Rule::Command(words) | Rule::Network(words) | Rule::Unsandboxed(words) => Some(words.as_slice()),
            _ => None,
        })
    }
}

fn spells_hazard(rule: &[&str], hazard: &Hazard) -> bool {
    match shell::hazard(rule) {
        Some(Hazard::Kills) => true,
        Some(spelled) => spelled == *hazard || spelled.risk().is_some_and(|risk| hazard.risk() == Some(risk)),
        // By itself `git config KEY` only reads, but as a rule it names the setting that may be changed.
        None => matches!(rule, ["git", "config", .., key] if key.contains('.')),
    }
}

fn glob_covers(glob: &GlobMatcher, file: &FileUse) -> bool {
    let is_absolute_glob = glob.glob().glob().starts_with('/');
    let path = if is_absolute_glob { &file.path } else { Path::new(&file.name) };
    // A relative glob such as `**` never reaches outside the workspace.
    (is_absolute_glob || path.is_relative()) && path.ancestors().any(|folder| glob.is_match(folder))
}

/// Divides a rule into the `NAME=VALUE` words that it begins with, and the command.
pub fn split_variables(rule: &[String]) -> (&[String], &[String]) {
    rule.split_at(rule.iter().take_while(|word| shell::is_assignment(word)).count())
}

/// Whether the words of a rule are the leading words of the part, with or without the wrappers around it. The rule has
/// to spell each of the part's variables that is not harmless.
fn covers(rule: &[String], part: &Part) -> bool {
    let (variables, rule) = split_variables(rule);
    let is_set = |wanted: &String| part.assignments.iter().any(|variable| variable.to_string() == *wanted);
    let is_spelled = |variable: &Assignment| {
        variable.is_harmless() || (variable.value.is_literal && variables.contains(&variable.to_string()))
    };
    if !variables.iter().all(is_set) || !part.assignments.iter().all(is_spelled) {
        return false;
    }
    let names_wrapper = rule.len() > 1 && part.prefix.starts_with(rule);
    let names_wrapper_and_part = rule.strip_prefix(&part.prefix[..]).is_some_and(|rest| starts_with(&part.words, rest));
    starts_with(&part.words, rule)
        || (is_git_with_harmless_options(part) && starts_with(&part.plain_words(), rule))
        || names_wrapper
        || names_wrapper_and_part
}

fn starts_with(words: &[Word], rule: &[String]) -> bool {
    let wanted = without_end_mark(rule);
    let has_right_length =
        if wanted.len() < rule.len() { words.len() == wanted.len() } else { words.len() >= wanted.len() };
    !wanted.is_empty()
        && has_right_length
        && words.iter().zip(wanted).all(|(word, wanted)| word.is_literal && covers_word(wanted, &word.text))
}

/// A site's address, such as `https://docs.rs/`, stands for each of its pages.
fn covers_word(wanted: &str, word: &str) -> bool {
    word == wanted || site_of(word) == Some(wanted)
}

/// The start of a web address, up to and with the slash after its host.
pub fn site_of(word: &str) -> Option<&str> {
    pattern!(r"^https?://[\w.:\[\]-]+/").find(word).map(|site| site.as_str())
}

/// The words of a rule, without the mark that says that no more may follow.
pub fn without_end_mark(rule: &[String]) -> &[String] {
    match rule {
        [words @ .., last] if last == END_OF_COMMAND => words,
        _ => rule,
    }
}

pub fn is_git_with_harmless_options(part: &Part) -> bool {
    part.program() == "git" && shell::has_harmless_git_options(&part.texts())
}
