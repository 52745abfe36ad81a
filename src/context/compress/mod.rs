//! Shortens a log to a budget of characters, keeping the lines that most likely explain a failure.
//!
//! A small trained model scores each line (`template`, `features`, `scorer`), `failures` folds those that are alike, and
//! `selection` fills the budget. The kept lines are unchanged and in order, and a marker stands for each gap.

mod failures;
pub mod features;
pub mod scorer;
mod selection;
pub mod template;
mod traceback;

use std::borrow::Cow;
use std::collections::BTreeMap;

use regex::{Captures, Regex};

pub use self::failures::Failures;
use self::scorer::Scorer;
pub use self::selection::select;
use crate::logging::LogError;
use crate::text::{self, pattern};

/// The number of characters of a failed command's output that the model is sent.
pub const FAILURE_BUDGET: usize = 8000;
/// The scorer reads only the start of a row. When a very long line is folded into rows, a failure may be anywhere in
/// one, so the rows that contain these words are preferred too.
const FAILURE_WORDS: &str = "fail error exception panic traceback expected";
const MIN_QUERY_WORD_BYTES: usize = 4;
const MAX_QUERY_WORDS: usize = 40;
/// The score that all the words of a query together add. The scorer's own scores add up to about 1.
const QUERY_WEIGHT: f32 = 0.2;

/// Shortens `log` to at most `budget` characters. Lines that share words with `query` are preferred.
pub fn compress(log: &str, budget: usize, query: &str) -> String {
    if log.chars().nth(budget).is_none() {
        return log.to_owned();
    }
    let folded = text::fold_long_lines(log);
    let lines: Vec<&str> = folded.lines().collect();
    std::thread::scope(|scope| {
        let failures = scope.spawn(|| Failures::read(&folded, &lines));
        let scores = Scorer::built_in().and_then(|scorer| scorer.score(&lines));
        let scores = match scores.log_error("cannot score the lines of a log") {
            Some(mut scores) => {
                boost_matches(query, &lines, &mut scores);
                if matches!(folded, Cow::Owned(_)) {
                    boost_matches(FAILURE_WORDS, &lines, &mut scores);
                }
                scores
            }
            // Without the model, the end of a log is the best guess.
            None => (0..lines.len()).map(|index| 1.0 / (lines.len() - index) as f32).collect(),
        };
        let failures = failures.join().map_err(|_| "it panicked").log_error("cannot parse the failures in a log");
        select(&lines, &scores, &failures.unwrap_or_default(), budget)
    })
}

/// Rewrites the gap markers in `compressed` to use the line numbers of `log`. [`compress`] counts each row of a folded
/// line as a line of its own, as `read_output` does.
pub fn with_original_line_numbers(compressed: &str, log: &str) -> String {
    if matches!(text::fold_long_lines(log), Cow::Borrowed(_)) {
        return compressed.to_owned();
    }
    let mut line_of_row = Vec::new();
    for (index, line) in log.lines().enumerate() {
        let rows = text::fold_long_lines(line).split('\n').count();
        line_of_row.extend(std::iter::repeat_n(index + 1, rows));
    }
    let to_line_number = |row: &Captures| {
        let line = row[0].parse::<usize>().ok().and_then(|row| line_of_row.get(row.checked_sub(1)?));
        line.map_or(row[0].to_owned(), usize::to_string)
    };
    let renumber = |marker: &Captures| pattern!(r"\d+").replace_all(&marker[0], to_line_number).into_owned();
    pattern!(r"(?m)^\[… lines? [\d-]+\]$").replace_all(compressed, renumber).into_owned()
}

/// Raises the scores of the lines that contain a word of `query`. Each word's weight is divided among its matches, so
/// a rare word counts for more.
fn boost_matches(query: &str, lines: &[&str], scores: &mut [f32]) {
    let words: Vec<&str> = query
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.len() >= MIN_QUERY_WORD_BYTES)
        .take(MAX_QUERY_WORDS)
        .collect();
    if words.is_empty() {
        return;
    }
    let Some(any_word) = Regex::new(&format!("(?i){}", words.join("|"))).log_error("cannot search a log for the task")
    else {
        return;
    };
    let mut lines_by_word = BTreeMap::<String, Vec<usize>>::new();
    for (index, line) in lines.iter().enumerate() {
        for word in any_word.find_iter(line) {
            lines_by_word.entry(word.as_str().to_lowercase()).or_default().push(index);
        }
    }
    for matches in lines_by_word.values() {
        for index in matches {
            scores[*index] += QUERY_WEIGHT / (words.len() * matches.len()) as f32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The output of pytest for tests that fail in `src/PLACE.py` with these errors.
    fn pytest_log(failures: &[(&str, &str)]) -> String {
        let listing: String = (0..60).map(|number| format!("        step_{number}()\n")).collect();
        let mut log = "=== FAILURES ===\n".to_owned();
        for (number, (place, error)) in failures.iter().enumerate() {
            log += &format!(
                "___ test_rate[{number}] ___\n{listing}>       {place}()\nE       {error}\n\nsrc/{place}.py:7: Error\n"
            );
        }
        log += "=== short test summary info ===\n";
        for (number, (_, error)) in failures.iter().enumerate() {
            log += &format!("FAILED tests/test_rate.py::test_rate[{number}] - {error}\n");
        }
        log + &format!("=== {} failed in 1.00s ===\n", failures.len())
    }

    #[test]
    fn like_failures_are_folded_into_one_whole_traceback() {
        let kept = compress(&pytest_log(&[("levy", "KeyError: 'duty'"); 90]), 4000, "");
        assert!(
            kept.contains(">       levy()\nE       KeyError: 'duty'\n\nsrc/levy.py:7: Error\n[… and 89 more"),
            "{kept}"
        );
        // The traceback has the message once, and the summary keeps its first three lines and its last.
        assert_eq!(kept.matches("KeyError").count(), 5, "{kept}");
    }

    #[test]
    fn a_failure_that_differs_outlasts_the_folding() {
        let mut failures = [("levy", "KeyError: 'duty'"); 90];
        failures[60] = ("toll", "ValueError: no road");
        let kept = compress(&pytest_log(&failures), 4000, "");
        assert!(kept.contains("src/toll.py:7") && kept.contains("test_rate[60] - ValueError"), "{kept}");
    }
}
