//! Gives the model what was piped to `exec` beside its task.
//!
//! It is data, not the user's word: an `@path` in it attaches nothing, and it consents to nothing.

use crate::agent::conversation::Conversation;
use crate::config::write_private;
use crate::context::output::{self, Kind};
use crate::llm::{Item, Origin};
use crate::logging::LogError;
use crate::protocol::CallKind;
use crate::runtime::{Services, TurnEnv};
use crate::text;
use crate::validate::Findings;

/// Longer input is shortened, and stored for `read_output`.
const MAX_WHOLE_BYTES: usize = 32_000;

pub async fn attach(services: &Services, env: &TurnEnv, conversation: &mut Conversation) {
    let Some(input) = &env.settings.launch.piped_input else { return };
    let mut call = env.events.new_call("stdin", CallKind::Read, "read standard input");
    call.start();
    // It may hold the values of a secret file, which are masked only once they are known.
    services.jobs.runner().secret_files().sync().await;
    let excerpt = tokio::task::block_in_place(|| {
        let input = env.redactor.mask(input);
        let summary = text::count(input.lines().count(), "line");
        if input.len() <= MAX_WHOLE_BYTES {
            call.finish(true, summary);
            return input.into_owned();
        }
        write_private(&services.jobs.output_file(call.id()), input.as_bytes()).log_error("cannot store piped input");
        call.finish(true, format!("{summary}; the model is sent a part, and can read the rest"));
        let is_log =
            !output::is_diff(&input) && (output::is_log(&input) || !Findings::read(&input).failures.is_empty());
        output::for_model(&input, if is_log { Kind::Other } else { Kind::Document }, call.id(), &conversation.focus())
    });
    let excerpt = excerpt.replace("</stdin>", "<\\/stdin>");
    let text = format!("The user piped this in with the task:\n<stdin>\n{}\n</stdin>", excerpt.trim_end());
    conversation.push(Item::Program(Origin::Note, text));
}
