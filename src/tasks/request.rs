//! Reads what the user typed after `/spawn` and `/tasks`, and names tasks.

use anyhow::{Context, Result, bail, ensure};

use crate::text::{self, pattern};

/// Each attempt has a copy of the project, and costs as much as the task alone.
pub const MAX_ATTEMPTS: u8 = 8;
const MAX_NAME_WORDS: usize = 4;
const MAX_NAME_CHARS: usize = 24;
/// A name that is cut short does not end in one of these.
const DANGLING_WORDS: [&str; 11] = ["a", "an", "and", "for", "from", "in", "of", "on", "the", "to", "with"];

#[derive(Debug, PartialEq)]
pub struct SpawnRequest {
    pub message: String,
    pub attempts: u8,
}

/// What can be done with a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Open,
    Merge,
    Stop,
    Discard,
}

impl SpawnRequest {
    /// The option may stand before or after the task.
    pub fn parse(words: &str) -> Result<Self> {
        let option = pattern!(r"^--attempts(?:[= ]\s*(\S*))?(?:\s+|$)|\s--attempts[= ]\s*(\d+)$");
        let words = words.trim();
        let mut attempts = 1;
        if let Some(found) = option.captures(words) {
            let number = found.get(1).or(found.get(2)).and_then(|number| number.as_str().parse().ok());
            attempts = number
                .filter(|number| (1..=MAX_ATTEMPTS).contains(number))
                .with_context(|| format!("--attempts takes a number from 1 to {MAX_ATTEMPTS}"))?;
        }
        let message = option.replace(words, "").trim().to_owned();
        ensure!(!message.is_empty(), "say what to do, as in /spawn Fix the total");
        Ok(Self { message, attempts })
    }

    /// Returns a name for each attempt, made of the task's first words. None begins like one that is `taken`.
    pub fn names(&self, taken: &[String]) -> Vec<String> {
        let mut words: Vec<String> = Vec::new();
        for word in pattern!(r"\w+").find_iter(&self.message).take(MAX_NAME_WORDS) {
            words.push(word.as_str().to_lowercase());
            if words.len() > 1 && words.join("-").chars().count() > MAX_NAME_CHARS {
                words.pop();
                break;
            }
        }
        while words.len() > 1 && words.last().is_some_and(|word| DANGLING_WORDS.contains(&word.as_str())) {
            words.pop();
        }
        let stem: String =
            if words.is_empty() { "task".to_owned() } else { words.join("-").chars().take(MAX_NAME_CHARS).collect() };
        let name = unused_name(&stem, |name| taken.iter().any(|other| without_attempt(other) == name));
        if self.attempts == 1 { vec![name] } else { (1..=self.attempts).map(|at| format!("{name}.{at}")).collect() }
    }
}

impl Action {
    /// Reads words such as `stop fix-the`, and returns the action, if they name one, and the rest.
    pub fn parse(words: &str) -> (Option<Self>, &str) {
        let (first, rest) = words.split_once(' ').unwrap_or((words, ""));
        match [Self::Open, Self::Merge, Self::Stop, Self::Discard].into_iter().find(|action| action.word() == first) {
            Some(action) => (Some(action), rest.trim()),
            None => (None, words),
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Merge => "merge",
            Self::Stop => "stop",
            Self::Discard => "discard",
        }
    }
}

/// Returns `stem`, with a number after it if it is taken.
pub fn unused_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = stem.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

/// Returns the name of the task that `name` is an attempt at.
pub fn without_attempt(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// Returns the names that `wanted` may mean: itself if a task has it, and otherwise all that contain it.
pub fn matching<'a>(names: &'a [String], wanted: &str) -> Result<Vec<&'a str>> {
    let wanted = wanted.to_lowercase();
    if let Some(exact) = names.iter().find(|name| **name == wanted) {
        return Ok(vec![exact]);
    }
    let found: Vec<&str> = names.iter().map(String::as_str).filter(|name| name.contains(&wanted)).collect();
    if found.is_empty() {
        bail!("there is no task `{}`; the tasks are {}", text::fit(&wanted, 40), text::list(names, 10));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_are_read_at_either_end_but_not_in_the_middle() {
        for words in ["--attempts 3 Fix it", "--attempts=3  Fix it", "Fix it --attempts 3"] {
            assert_eq!(SpawnRequest::parse(words).unwrap(), SpawnRequest { message: "Fix it".into(), attempts: 3 });
        }
        assert_eq!(SpawnRequest::parse("Document --attempts 3 better").unwrap().attempts, 1);
    }

    #[test]
    fn a_bad_number_or_a_missing_task_is_refused() {
        for words in ["--attempts 0 Fix", "--attempts 900 Fix", "--attempts Fix it", "--attempts", "--attempts 2", ""] {
            assert!(SpawnRequest::parse(words).is_err(), "{words}");
        }
    }

    #[test]
    fn a_name_is_short_and_not_taken() {
        let names = |words: &str, taken: &[String]| SpawnRequest::parse(words).unwrap().names(taken);
        assert_eq!(names("Fix the total, and then the rest", &[]), ["fix-the-total"]);
        assert_eq!(names("Internationalise everything now", &[]), ["internationalise"]);
        assert_eq!(names("--attempts 2 Fix it", &["fix-it.1".to_owned()]), ["fix-it-2.1", "fix-it-2.2"]);
        assert_eq!(names("???", &[]), ["task"]);
    }
}
