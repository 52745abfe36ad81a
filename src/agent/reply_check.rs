//! Recognises a reply that must not pass for a finished task, and says how to ask for it again.

use crate::llm::{Ending, Reply};
use crate::runtime::Stop;
use crate::text::pattern;

const MAX_CUT_REPLIES: u32 = 2;
const MAX_UNPARSED_CALLS: u32 = 2;
/// This many empty or broken-off replies in a row are asked for again.
const MAX_FAILED_REPLIES: u32 = 3;

/// Counts the replies of a turn that could not be used.
#[derive(Default)]
pub struct ReplyCheck {
    cut_replies: u32,
    unparsed_calls: u32,
    failed_replies: u32,
}

/// What is said about a reply that cannot be used.
pub struct Correction {
    pub for_user: String,
    pub for_model: &'static str,
}

impl ReplyCheck {
    /// Returns `None` for a reply that can be used, and stops the turn if another try would not help.
    pub fn correction_for(&mut self, reply: &Reply) -> Result<Option<Correction>, Stop> {
        let correction = match &reply.ending {
            Ending::Filtered(why) => {
                return Err(Stop::blocked(format!("The provider cut the reply short ({why}); rephrase the task.")));
            }
            Ending::OutputLimit => self.after_output_limit()?,
            Ending::BrokenOff(why) => self.after_failure(&format!("The provider broke off the reply ({why})"))?,
            Ending::Finished if reply.is_empty() => self.after_failure("The model's reply was empty")?,
            Ending::Finished if reply.calls.is_empty() && ends_in_unparsed_call(&reply.text) => {
                self.after_unparsed_call()?
            }
            Ending::Finished => {
                self.failed_replies = 0;
                return Ok(None);
            }
        };
        Ok(Some(correction))
    }

    fn after_output_limit(&mut self) -> Result<Correction, Stop> {
        if self.cut_replies == MAX_CUT_REPLIES {
            return Err(Stop::blocked("The provider cut the reply short (max_output_tokens); split the task."));
        }
        self.cut_replies += 1;
        Ok(Correction {
            for_user: "The reply hit the output limit, so nothing in it was run.".to_owned(),
            for_model: "Your reply hit the output limit, and none of its calls ran. Go on in smaller steps.",
        })
    }

    fn after_failure(&mut self, what_happened: &str) -> Result<Correction, Stop> {
        if self.failed_replies == MAX_FAILED_REPLIES {
            return Err(Stop::blocked(format!("{what_happened}, again and again; try later, or with another model.")));
        }
        self.failed_replies += 1;
        Ok(Correction {
            for_user: format!("{what_happened}; asking again."),
            for_model: "Your reply was empty or broken off, and no call in it ran. Go on, or if you are done, say what you did.",
        })
    }

    fn after_unparsed_call(&mut self) -> Result<Correction, Stop> {
        if self.unparsed_calls == MAX_UNPARSED_CALLS {
            let advice = "turn on tool calling in the server, or choose a model that supports it";
            return Err(Stop::blocked(format!("The model's tool calls arrive as plain text; {advice}.")));
        }
        self.unparsed_calls += 1;
        Ok(Correction {
            for_user: "The server did not recognise that tool call, so it was not run.".to_owned(),
            for_model: "Your tool call arrived as text and did not run. Send it again, in exactly the format given.",
        })
    }
}

/// A local server passes a call on as text when it is not set up for tools, or when the model strays from its template.
fn ends_in_unparsed_call(reply: &str) -> bool {
    pattern!(r"(?s)(^|\n)\s*<(tool_call>|function=).*</(tool_call|function)>\s*$").is_match(reply)
}
