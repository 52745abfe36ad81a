//! Attaches the files that the user names with `@`.

use std::path::PathBuf;

use super::conversation::Conversation;
use crate::llm::{Item, Origin};
use crate::protocol::Level;
use crate::runtime::{Runtime, TurnEnv};
use crate::text::pattern;
use crate::tools;
use crate::workspace::{Workspace, learn_secrets_in, learn_secrets_near};

const MAX_MENTIONS: usize = 10;

/// Naming a file is the user's consent to its being read, so only a deny rule keeps it back.
pub fn attach(message: &str, conversation: &mut Conversation, runtime: &Runtime) {
    let Runtime { env, authorizer, .. } = runtime;
    let names = mentioned_files(message, &env.workspace);
    learn_secrets(env, names.iter().map(|name| env.workspace.resolve(name)));
    for name in names {
        let path = env.workspace.resolve(name);
        let action = authorizer.analyzer(&Default::default()).read(name, false);
        let read = match authorizer.denial_in_any_mode(&action) {
            Some(reason) => Err(reason),
            None => tools::read_mentioned_file(&path, &env.redactor),
        };
        match read {
            Ok(output) => {
                conversation
                    .push(Item::Program(Origin::Note, format!("<file path=\"{name}\">\n{}</file>", output.text)));
                for image in output.images {
                    conversation.push(image);
                }
                conversation.known_files().record_views(env, output.file_views);
                conversation.visit(&path);
            }
            Err(why) => env.events.notify(Level::Warning, format!("Not attached: {name}: {why}.")),
        }
    }
}

/// Learns the secrets in and near the `named` files, for text that cannot wait for the search for secret files.
pub fn learn_secrets(env: &TurnEnv, named: impl Iterator<Item = PathBuf>) {
    let named: Vec<PathBuf> = named.collect();
    for path in &named {
        learn_secrets_in(&env.workspace.root, path, &env.redactor);
    }
    learn_secrets_near(&env.workspace.root, &named, &env.redactor);
}

fn mentioned_files<'a>(message: &'a str, workspace: &Workspace) -> Vec<&'a str> {
    let mut names = Vec::new();
    for groups in pattern!(r#"(?:^|[\s(])@(?:"([^"]+)"|(\S+))"#).captures_iter(message) {
        let (_, [word]) = groups.extract();
        let without_punctuation = word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')']);
        names.extend([word, without_punctuation].into_iter().find(|name| workspace.resolve(name).is_file()));
        if names.len() == MAX_MENTIONS {
            break;
        }
    }
    names
}
