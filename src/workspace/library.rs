//! Skills and the user's own slash commands: text that stays out of the prompt until it is wanted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Workspace, follow_links, kinds};
use crate::config::{front_matter, markdown_files, project_root};
use crate::text;

const BUILT_IN_COMMANDS: [(&str, &str); 2] = [
    ("init", include_str!("../../assets/commands/init.md")),
    ("review", include_str!("../../assets/commands/review.md")),
];

#[derive(Clone, Deserialize)]
pub struct Skill {
    #[serde(default)]
    pub name: String,
    pub description: String,
    #[serde(skip)]
    pub body: String,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SlashCommand {
    pub description: String,
    /// Runs in this profile's own context.
    pub agent: Option<String>,
    #[serde(skip)]
    body: String,
}

fn load<T: DeserializeOwned>(workspace: &Workspace, path: &Path) -> Result<(T, String)> {
    let target = follow_links(path);
    // A link in a cloned repository must not pull a private file into the prompt.
    let escapes = (workspace.contains(path) || path.starts_with(project_root(&workspace.root)))
        && !workspace.is_home()
        && !workspace.contains(&target)
        && target.extension().is_none_or(|kind| kind != "md");
    ensure!(!escapes && !kinds::is_secret(&target), "{} is a link to a private file", workspace.show(path));
    text::read(path).map_err(Into::into).and_then(|source| front_matter(&source)).with_context(|| workspace.show(path))
}

/// By name, the project's winning over those at home; and what is wrong with those left out.
pub fn skills(workspace: &Workspace) -> (Vec<Skill>, Vec<String>) {
    let bases = workspace
        .user_home
        .iter()
        .chain(workspace.git.iter().map(|git| &git.top).filter(|top| **top != workspace.root))
        .chain([&workspace.root]);
    let places = bases.flat_map(|base| [base.join(".claude/skills"), base.join(".agents/skills")]);
    let (mut skills, mut faults) = (BTreeMap::new(), Vec::new());
    for folder in places.flat_map(|place| place.read_dir().into_iter().flatten().flatten()).map(|entry| entry.path()) {
        match markdown_files(&folder).get("skill").map(|file| load::<Skill>(workspace, file)) {
            Some(Ok((skill, body))) => {
                let name = Some(skill.name.clone())
                    .filter(|name| !name.is_empty())
                    .unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
                skills.insert(name.clone(), Skill { name, body, folder, ..skill });
            }
            Some(Err(error)) => faults.push(format!("Skipped a skill: {error:#}")),
            None => {}
        }
    }
    (skills.into_values().collect(), faults)
}

pub fn slash_commands(workspace: &Workspace) -> BTreeMap<String, Result<SlashCommand>> {
    let built_in = BUILT_IN_COMMANDS.iter().map(|(name, source)| ((*name).to_owned(), front_matter(source)));
    let above = Some(project_root(&workspace.root)).filter(|top| *top != workspace.root);
    let files = std::iter::once(workspace.own_folders[0].join("commands"))
        .chain(above.into_iter().chain([workspace.root.as_path()]).map(|root| root.join(".coder/commands")))
        .flat_map(|folder| command_files(&folder));
    let all = built_in.chain(files.map(|(name, path)| (name, load(workspace, &path))));
    all.map(|(name, loaded)| (name, loaded.map(|(command, body)| SlashCommand { body, ..command }))).collect()
}

/// `git/pr.md` is named `git:pr`.
fn command_files(folder: &Path) -> BTreeMap<String, PathBuf> {
    let mut files = markdown_files(folder);
    for group in folder.read_dir().into_iter().flatten().flatten() {
        let prefix = group.file_name().to_string_lossy().to_lowercase();
        files.extend(markdown_files(&group.path()).into_iter().map(|(name, path)| (format!("{prefix}:{name}"), path)));
    }
    files
}

impl SlashCommand {
    pub fn message(&self, arguments: &str) -> String {
        let filled = if self.body.contains("$ARGUMENTS") {
            self.body.replace("$ARGUMENTS", arguments)
        } else {
            format!("{}\n\n{arguments}", self.body)
        };
        filled.trim().to_owned()
    }
}
