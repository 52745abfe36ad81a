//! Decides how much of a command's output the model is sent.

use super::compress::{self, FAILURE_BUDGET};
use super::paging;
use crate::protocol::CallId;

/// The number of characters of a routine command's output that the model is sent.
const SUCCESS_BUDGET: usize = 2000;

/// What an output is to the model, which decides how it is shortened.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Text that the model asked to see, such as the output of `cat`. It is paged.
    Read,
    /// The output of a build, install or test run that passed. It is compressed to a small budget.
    Routine,
    /// Any other output. It is compressed to the budget for a failure.
    Other,
}

/// Shortens the output of call `id` if it is long, and says how to read the rest.
/// Lines that share words with `task` are more likely to be kept.
pub fn for_model(output: &str, kind: Kind, id: CallId, task: &str) -> String {
    match kind {
        Kind::Read => first_page(output, id),
        Kind::Routine => compressed(output, SUCCESS_BUDGET, id, task),
        Kind::Other => compressed(output, FAILURE_BUDGET, id, task),
    }
}

fn first_page(output: &str, id: CallId) -> String {
    let output = crate::text::fold_long_lines(output);
    let page = paging::first_page(&output);
    let Some(next) = page.next else { return page.text };
    let line_count = output.lines().count();
    format!("{}[{line_count} lines in all; go on with read_output id {id}, offset {next}.]", page.text)
}

fn compressed(output: &str, budget: usize, id: CallId, task: &str) -> String {
    if output.chars().nth(budget).is_none() {
        return output.to_owned();
    }
    let footer = format!("[Shortened; read_output id {id} has the rest.]");
    compress::compress(output, budget - footer.len(), task) + &footer
}
