//! Decides how much of a command's output the model is sent.

use super::compress::{self, FAILURE_BUDGET};
use super::paging;
use crate::protocol::CallId;
use crate::text::{self, pattern};
use crate::validate::Findings;

/// The number of characters of a routine command's output that the model is sent.
const SUCCESS_BUDGET: usize = 2000;
/// A run's totals are within this much of the end of its output.
const MAX_TOTALS_BYTES: usize = 600;
/// Whether an output is a log is judged from about this many of its lines.
const SAMPLED_LINES: usize = 200;
const MAX_QUOTED_ERRORS: usize = 5;

/// What an output is to the model, which decides how it is shortened.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Text that the model asked to see, such as the output of `cat`. It is paged.
    Read,
    /// What a command that succeeded has fetched or listed. It is paged, and errors past the first page are quoted.
    Document,
    /// The output of a build, install or test run that passed. It is compressed to a small budget.
    Routine,
    /// Any other output. It is compressed to the budget for a failure.
    Other,
}

/// Whether an output is a unified diff, which makes sense only unbroken.
pub fn is_diff(output: &str) -> bool {
    pattern!(r"\A\s*(diff -|--- .*\n\+\+\+ |From [0-9a-f]{40} )").is_match(output)
}

/// Whether an output is by its form the record of a run: it ends with a count of tests, or most of its lines begin with
/// a time or a level.
pub fn is_log(output: &str) -> bool {
    let stamp = pattern!(
        r"^.{0,80}?\d\d:\d\d:\d\d[.,]\d+Z |^\W?([\d/-]{8,10}[T ]|\w{3} +\d+ )?\d\d:\d\d:\d\d|^\W?(TRACE|DEBUG|INFO|WARN|ERROR)"
    );
    let step = output.lines().count() / SAMPLED_LINES + 1;
    let sample: Vec<&str> = output.lines().step_by(step).collect();
    2 * sample.iter().filter(|line| stamp.is_match(line)).count() > sample.len()
        || Findings::read(text::tail(output, MAX_TOTALS_BYTES)).tally.is_some()
}

/// Shortens the output of call `id` if it is long, and says how to read the rest.
/// Lines that share words with `task` are more likely to be kept.
pub fn for_model(output: &str, kind: Kind, id: CallId, task: &str) -> String {
    match kind {
        Kind::Read | Kind::Document => first_page(output, kind, id),
        Kind::Routine => compressed(output, SUCCESS_BUDGET, id, task),
        Kind::Other => compressed(output, FAILURE_BUDGET, id, task),
    }
}

fn first_page(output: &str, kind: Kind, id: CallId) -> String {
    let output = text::fold_long_lines(output);
    let page = paging::first_page(&output);
    let Some(next) = page.next else { return page.text };
    let line_count = output.lines().count();
    let mut text = format!("{}[{line_count} lines in all; go on with read_output id {id}, offset {next}.]", page.text);
    // A command may print an error and still exit with 0.
    if kind == Kind::Document && !is_diff(&output) {
        let error = pattern!(r"\b(\w*Error|\w*Exception|error|fatal|panic)(\[\w+\])?: |\b(ERROR|FATAL|FAIL|FAILED)\b");
        let errors = (1..).zip(output.lines()).skip(next - 1).filter(|(_, line)| error.is_match(line));
        for (number, line) in errors.take(MAX_QUOTED_ERRORS) {
            text += &format!("\n[Line {number}: {}]", text::fit(line.trim(), 200));
        }
    }
    text
}

fn compressed(output: &str, budget: usize, id: CallId, task: &str) -> String {
    if output.chars().nth(budget).is_none() {
        return output.to_owned();
    }
    let footer = format!("[Shortened; read_output id {id} has the rest.]");
    compress::compress(output, budget - footer.len(), task) + &footer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamped_lines_and_a_test_run_are_logs() {
        for line in ["2031-02-03 10:00:01 ready", "test\tRun it\t2031-02-03T10:00:01.12Z ready", "[INFO] ready"] {
            assert!(is_log(&format!("{line}\n").repeat(500)), "{line}");
        }
        assert!(is_log("...\n=== 3 passed in 0.1s ===\n"));
    }

    #[test]
    fn a_listing_with_dates_is_no_log() {
        assert!(!is_log(&"17\tOPEN\tError on start\t2031-02-03T10:00:01Z\n".repeat(500)));
    }

    #[test]
    fn an_error_past_the_first_page_of_a_document_is_quoted() {
        let document = "a line of a long listing\n".repeat(2000) + "error: row 7 is short\n";
        assert!(for_model(&document, Kind::Document, 1, "").ends_with("[Line 2001: error: row 7 is short]"));
    }
}
