//! Attaches the files that the user names with `@`.

use std::path::PathBuf;

use super::conversation::Conversation;
use crate::llm::{Item, Origin};
use crate::logging::LogError;
use crate::protocol::Level;
use crate::runtime::{Runtime, TurnEnv};
use crate::text::{self, pattern};
use crate::tools;
use crate::workspace::{Workspace, kinds};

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

/// Learns the values in the top folder's secret files and in those of `named`, for text that cannot wait for the scan.
pub fn learn_secrets(env: &TurnEnv, named: impl Iterator<Item = PathBuf>) {
    let at_top = env.workspace.root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    for path in at_top.chain(named).filter(|path| kinds::is_secret(path) && path.is_file()) {
        if let Some(content) = text::read(&path).log_error("cannot read a secret file") {
            env.redactor.learn_assignments(&content);
        }
    }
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
