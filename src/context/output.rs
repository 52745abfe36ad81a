//! What the model is sent of a command's output.

use super::compress::{self, FAILURE_BUDGET};
use super::paging;
use crate::protocol::CallId;

const SUCCESS_BUDGET: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The model asked to see it.
    Read,
    /// A build, install or test run that passed.
    Routine,
    Other,
}

/// `focus` is the task, whose words make a line more worth keeping.
pub fn for_model(output: &str, kind: Kind, id: CallId, focus: &str) -> String {
    if kind == Kind::Read {
        let output = &*crate::text::folded(output);
        let page = paging::first_page(output);
        let more = page.next.map(|next| {
            format!("[{} lines in all; go on with read_output id {id}, offset {next}.]", output.lines().count())
        });
        return page.text + &more.unwrap_or_default();
    }
    let budget = if kind == Kind::Routine { SUCCESS_BUDGET } else { FAILURE_BUDGET };
    if output.chars().nth(budget).is_none() {
        return output.to_owned();
    }
    let pointer = format!("[Shortened; read_output id {id} has the rest.]");
    compress::compress(output, budget - pointer.len(), focus) + &pointer
}
