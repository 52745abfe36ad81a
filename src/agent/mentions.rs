//! Attaches the files and folders that the user names with `@`, and lists those that can be named.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::conversation::Conversation;
use crate::llm::{Item, Origin};
use crate::protocol::{FileList, Level};
use crate::runtime::{Runtime, TurnEnv};
use crate::text::pattern;
use crate::tools;
use crate::workspace::{Workspace, learn_secrets_in, learn_secrets_near};

const MAX_MENTIONS: usize = 10;
const MAX_PATHS_OFFERED: usize = 100_000;
const MAX_RECENT_FILES: usize = 10;
const MAX_PATHS_OF_FOLDER: usize = 200;
/// A checkout writes its files at about the same time, and that makes none of them recent.
const MIN_LEAD_OF_RECENT_FILE: Duration = Duration::from_secs(1);

/// Lists what `@` can complete to.
pub fn candidates(workspace: &Workspace) -> FileList {
    let mut paths = Vec::new();
    let mut by_age: Vec<(SystemTime, usize)> = Vec::new();
    for entry in workspace.walker(&workspace.root).build().flatten().skip(1).take(MAX_PATHS_OFFERED) {
        if let Ok(metadata) = entry.metadata()
            && metadata.is_file()
            && let Ok(modified) = metadata.modified()
        {
            by_age.push((modified, paths.len()));
        }
        paths.push(show_entry(workspace, &entry));
    }
    by_age.sort_by_key(|(modified, _)| Reverse(*modified));
    let mut recent = Vec::new();
    if let Some((median, _)) = by_age.get(by_age.len() / 2) {
        let newer = by_age.iter().take_while(|(modified, _)| *modified > *median + MIN_LEAD_OF_RECENT_FILE);
        recent.extend(newer.take(MAX_RECENT_FILES).map(|(_, index)| paths[*index].clone()));
    }
    FileList { root: workspace.root.clone(), paths, recent }
}

fn show_entry(workspace: &Workspace, entry: &ignore::DirEntry) -> String {
    let slash = if entry.file_type().is_some_and(|kind| kind.is_dir()) { "/" } else { "" };
    format!("{}{slash}", workspace.show(entry.path()))
}

/// Lists a folder as deeply as the limit allows. It goes level by level, so that no crowded folder hides its siblings.
fn list_folder(workspace: &Workspace, folder: &Path) -> String {
    let mut listed = Vec::new();
    for depth in 1.. {
        let walk = workspace.walker(folder).max_depth(Some(depth)).build().flatten().skip(1);
        let deeper: Vec<String> =
            walk.take(MAX_PATHS_OF_FOLDER + 1).map(|entry| show_entry(workspace, &entry)).collect();
        if deeper.len() == listed.len() {
            break;
        }
        if deeper.len() > MAX_PATHS_OF_FOLDER {
            if depth == 1 {
                listed = deeper;
            }
            listed.push("[There is more; list_dir shows it.]".to_owned());
            break;
        }
        listed = deeper;
    }
    listed.join("\n")
}

/// Sends a file's content, and a folder's list of names. Naming either is the user's consent to its being read, so only
/// a deny rule keeps it back.
pub async fn attach(message: &str, conversation: &mut Conversation, runtime: &Runtime) {
    let Runtime { env, authorizer, .. } = runtime;
    if mentions(message).next().is_some() {
        env.until_files_are_in_place().await;
    }
    let names = mentioned_paths(message, &env.workspace);
    learn_secrets(env, names.iter().map(|name| env.workspace.resolve(name)).filter(|path| path.is_file()));
    for name in names {
        let path = env.workspace.resolve(name);
        let action = authorizer.analyzer(&Default::default()).read(name, path.is_dir());
        let read = match authorizer.denial_in_any_mode(&action) {
            Some(reason) => Err(reason),
            None if path.is_dir() => {
                let listing = list_folder(&env.workspace, &path);
                conversation
                    .push(Item::Program(Origin::Note, format!("<folder path=\"{name}\">\n{listing}\n</folder>")));
                conversation.visit(&path);
                continue;
            }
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

/// Returns what follows each `@` that starts a word.
fn mentions(message: &str) -> impl Iterator<Item = &str> {
    pattern!(r#"(?:^|[\s(])@(?:"([^"]+)"|(\S+))"#).captures_iter(message).map(|groups| groups.extract::<1>().1[0])
}

fn mentioned_paths<'a>(message: &'a str, workspace: &Workspace) -> Vec<&'a str> {
    let mut names = Vec::new();
    for word in mentions(message) {
        let without_punctuation = word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')']);
        let exists = |name: &&str| !name.is_empty() && workspace.resolve(name).exists();
        names.extend([word, without_punctuation].into_iter().find(exists));
        if names.len() == MAX_MENTIONS {
            break;
        }
    }
    names
}
