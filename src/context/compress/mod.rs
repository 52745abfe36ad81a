//! Cuts a log to a budget. Kept lines are verbatim and in order, and each gap is marked.

pub mod features;
pub mod scorer;
mod selection;

use std::borrow::Cow;

use self::scorer::Scorer;
use crate::text::pattern;
use crate::validate::Findings;

pub const FAILURE_BUDGET: usize = 8000;
/// The scorer reads only the start of a row, and in a folded line a failure can stand anywhere.
const SOUGHT_IN_FOLDED: &str = "fail error exception panic traceback expected";

/// At most `budget` characters. Lines that share words with `query` are preferred.
pub fn compress(log: &str, budget: usize, query: &str) -> String {
    if log.chars().nth(budget).is_none() {
        return log.to_owned();
    }
    let folded = crate::text::folded(log);
    let log = &*folded;
    let lines: Vec<&str> = log.lines().collect();
    let (mut shares, recognised) = std::thread::scope(|scope| {
        let recognised = scope.spawn(|| recognised(log));
        (Scorer::built_in().and_then(|scorer| scorer.shares(&lines)), recognised.join().unwrap_or_default())
    });
    if let Ok(shares) = &mut shares {
        favour(query, &lines, shares);
        if matches!(folded, Cow::Owned(_)) {
            favour(SOUGHT_IN_FOLDED, &lines, shares);
        }
    }
    // Without the model, the end of a log is the best guess.
    let shares = shares.unwrap_or_else(|_| (0..lines.len()).map(|at| 1.0 / (lines.len() - at) as f32).collect());
    select(&lines, &shares, &recognised, budget)
}

/// The markers of `compressed` count the rows of a folded line, as `read_output` does. This makes them count `log`'s lines.
pub fn with_own_line_numbers(compressed: &str, log: &str) -> String {
    if matches!(crate::text::folded(log), Cow::Borrowed(_)) {
        return compressed.to_owned();
    }
    let rows = |line: &str| crate::text::folded(line).split('\n').count();
    let numbers: Vec<usize> = (1..).zip(log.lines()).flat_map(|(number, line)| vec![number; rows(line)]).collect();
    let own = |row: &regex::Captures| {
        let number = row[0].parse::<usize>().ok().and_then(|row| numbers.get(row.checked_sub(1)?));
        number.map_or(row[0].to_owned(), usize::to_string)
    };
    let renumber = |marker: &regex::Captures| pattern!(r"\d+").replace_all(&marker[0], own).into_owned();
    pattern!(r"(?m)^\[… lines? [\d-]+\]$").replace_all(compressed, renumber).into_owned()
}

pub use selection::select;

/// The lines that name a failing test or a diagnostic.
pub fn recognised(log: &str) -> Vec<usize> {
    Findings::read(log).faults.into_iter().map(|fault| fault.line).collect()
}

/// A word of the query counts for as much as it is rare in the log.
fn favour(query: &str, lines: &[&str], shares: &mut [f32]) {
    let words: Vec<&str> =
        query.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.len() > 3).take(40).collect();
    let Some(any) = regex::Regex::new(&format!("(?i){}", words.join("|"))).ok().filter(|_| !words.is_empty()) else {
        return;
    };
    let mut places = std::collections::BTreeMap::<String, Vec<usize>>::new();
    for (at, line) in lines.iter().enumerate() {
        for word in any.find_iter(line) {
            places.entry(word.as_str().to_lowercase()).or_default().push(at);
        }
    }
    for places in places.values() {
        for at in places.iter() {
            shares[*at] += 0.2 / (words.len() * places.len()) as f32;
        }
    }
}
