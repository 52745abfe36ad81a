//! Runs a command that the user typed after `!`. It is their own, so it is not confined, asked about or undone.

use crate::agent::conversation::Conversation;
use crate::agent::role::Role;
use crate::agent::{briefing, mentions};
use crate::exec::Confinement;
use crate::llm::{Item, Origin};
use crate::protocol::CallKind;
use crate::runtime::{Executor, Services, ShellCommand, TurnEnv};

/// The model is sent the command and its output with its next request.
pub async fn run(services: &Services, env: &TurnEnv, role: &Role, conversation: &mut Conversation, text: &str) {
    let command = ShellCommand::parse(env, text, env.workspace.root.clone())
        .with_confinement(Confinement { unsandboxed: true, ..Confinement::default() })
        .with_timeout(env.settings.check_timeout);
    mentions::learn_secrets(env, command.action().files.iter().map(|file| file.path.clone()));
    let mut call = env.events.new_call("shell", CallKind::Command, text);
    let output = Executor::new(env, &services.jobs).execute(&command, &mut call, &conversation.focus()).await;

    briefing::brief(conversation, env, role, &services.memory);
    conversation
        .push(Item::Program(Origin::Note, format!("<user_command>\n$ {text}\n{}\n</user_command>", output.for_model)));
    services.status.refresh();
}
