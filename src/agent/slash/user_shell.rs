//! Takes note of a command that the user typed after `!`.
//!
//! The front end has run it in the terminal. It is the user's own, so it is not confined, asked about or undone.

use std::sync::Arc;

use crate::agent::conversation::Conversation;
use crate::agent::role::Role;
use crate::agent::{briefing, mentions};
use crate::config::write_private;
use crate::context::output::{self, Kind};
use crate::exec::ExitReason;
use crate::llm::{Item, Origin};
use crate::logging::LogError;
use crate::protocol::{CallKind, Event, ShellRun};
use crate::runtime::{Services, ShellCommand, TurnEnv};
use crate::text;
use crate::validate::Run;

const MAX_SHOWN_BYTES: usize = 16 << 10;

/// Shows and stores the masked output. The model is sent it, with the command, in its next request.
pub async fn record(services: &Services, env: &TurnEnv, role: &Role, conversation: &mut Conversation, run: &ShellRun) {
    let command = ShellCommand::parse(env, &run.command, env.workspace.root.clone());
    let mut call = env.events.new_call("shell", CallKind::Command, &run.command);
    call.start_as_of(run.started);
    // The command may have written a secret file, so its values are learnt only now.
    services.jobs.runner().secret_files().sync().await;
    mentions::learn_secrets(env, command.action().files.iter().map(|file| file.path.clone()));
    services.jobs.runner().secret_files().sync().await;

    let exit = ExitReason::Exited(run.exit_code);
    let excerpt = tokio::task::block_in_place(|| {
        let masked = Arc::new(env.redactor.mask(&run.output).into_owned());
        write_private(&services.jobs.output_file(call.id()), masked.as_bytes()).log_error("cannot store an output");
        if !masked.is_empty() {
            env.events.show(Event::Output { id: call.id(), tail: text::tail(&masked, MAX_SHOWN_BYTES).to_owned() });
        }
        // What a reader such as `cat` prints is not its own result, however much it looks like a test's.
        let (kind, summary) = if command.is_read_only() {
            (Kind::Read, exit.describe())
        } else {
            (Kind::Other, Run::new(exit.clone(), masked.clone(), None).summary())
        };
        call.finish(run.exit_code == 0, summary);
        output::for_model(&masked, kind, call.id(), &conversation.focus())
    });

    briefing::brief(conversation, env, role, services);
    let text = env.redactor.mask(&run.command);
    let note = format!("<user_command>\n$ {text}\n[{}]\n{excerpt}\n</user_command>", exit.describe());
    conversation.push(Item::Program(Origin::Note, note));
    services.status.refresh();
}
