//! Whether a rule's words cover a program and its arguments.

use super::action::Program;
use crate::shell;

impl Program {
    /// Allowing is strict: the very program, with no variable or option in front that could change it.
    pub(super) fn is_allowed_by(&self, rule: &[String]) -> bool {
        let part = &self.part;
        let starts = |words: &[shell::Word], rule: &[String]| {
            !rule.is_empty()
                && words.len() >= rule.len()
                && words.iter().zip(rule).all(|(word, wanted)| word.is_literal && word.text == *wanted)
        };
        let only_moves = part.program() == "git"
            && !part
                .texts()
                .iter()
                .take(part.words.len() + 1 - part.plain_words().len())
                .any(|word| word.starts_with('-') && !["-C", "--no-pager"].contains(word));
        let after_wrappers =
            if part.prefix.starts_with(rule) && rule.len() > 1 { Some(&part.words[..0]) } else { None };
        let direct = starts(&part.words, rule) || (only_moves && starts(&part.plain_words(), rule));
        part.variable.is_none()
            && (direct
                || after_wrappers.is_some()
                || rule.strip_prefix(&part.prefix[..]).is_some_and(|rest| starts(&part.words, rest)))
    }

    /// Denying is loose: any path to the program, and options anywhere.
    pub(super) fn is_denied_by(&self, rule: &[String], possibly: bool) -> bool {
        let base = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
        let words = self.part.plain_words();
        let module = words
            .iter()
            .position(|word| word.text == "-m")
            .filter(|_| self.part.program().starts_with("python") && !rule[0].starts_with("python"));
        let words = &words[module.map_or(0, |at| at + 1)..];
        let Some((name, args)) = words.split_first() else { return false };
        let is_option = |word: &str| word.starts_with('-');
        let mut operands = args.iter().filter(|word| !is_option(&word.text));
        let unknown_from_here = |word: &shell::Word| possibly && !word.is_literal;
        let operands_match =
            rule[1..].iter().filter(|word| !is_option(word)).try_for_each(|wanted| match operands.next() {
                Some(word) if unknown_from_here(word) => Err(true),
                Some(word) if word.text == *wanted => Ok(()),
                _ => Err(false),
            });
        let has_option = |wanted: &String| {
            let bundled = |word: &str| {
                !wanted.starts_with("--")
                    && !word.starts_with("--")
                    && is_option(word)
                    && wanted[1..].chars().all(|letter| word.contains(letter))
            };
            args.iter().any(|word| word.text == *wanted || bundled(&word.text) || unknown_from_here(word))
        };
        base(&name.text) == base(&rule[0])
            && operands_match.err().unwrap_or(true)
            && rule[1..].iter().filter(|word| is_option(word)).all(has_option)
    }
}
