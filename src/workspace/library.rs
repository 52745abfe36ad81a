//! Skills and the user's own slash commands: text that stays out of the prompt until it is wanted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Workspace, entries, follow_links, kinds};
use crate::config::{front_matter, markdown_files, project_root};
use crate::text;

const BUILT_IN_COMMANDS: [(&str, &str); 2] = [
    ("init", include_str!("../../assets/commands/init.md")),
    ("review", include_str!("../../assets/commands/review.md")),
];

/// Instructions for one kind of task, from a `SKILL.md`. The model loads the body when the description fits.
#[derive(Clone, Deserialize)]
pub struct Skill {
    #[serde(default)]
    pub name: String,
    pub description: String,
    /// Such a skill has side effects, as a deployment has. The model is not told of it, and cannot load it.
    #[serde(default, rename = "disable-model-invocation", alias = "disable_model_invocation")]
    pub is_for_user_only: bool,
    /// Unless this is `false`, the user can run the skill as `/name`.
    #[serde(rename = "user-invocable")]
    is_user_invocable: Option<bool>,
    #[serde(skip)]
    pub body: String,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// What Codex keeps about a skill in its `agents/openai.yaml`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CodexSettings {
    policy: CodexPolicy,
}

#[derive(Default, Deserialize)]
struct CodexPolicy {
    allow_implicit_invocation: Option<bool>,
}

/// A prompt template that the user runs as `/name`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SlashCommand {
    pub description: String,
    /// The profile of the sub-agent that runs it, if any.
    pub agent: Option<String>,
    #[serde(skip)]
    body: String,
}

/// Reads a Markdown file, and returns its front matter and its body.
fn load<T: DeserializeOwned>(workspace: &Workspace, path: &Path) -> Result<(T, String)> {
    // A link in a cloned repository must not pull a private file into the prompt.
    let target = follow_links(path);
    let is_in_project =
        !workspace.is_home() && (workspace.contains(path) || path.starts_with(project_root(&workspace.root)));
    let is_markdown = target.extension().is_some_and(|extension| extension == "md");
    let leads_outside = is_in_project && !workspace.contains(&target) && !is_markdown;
    ensure!(!leads_outside && !kinds::is_secret(&target), "{} is a link to a private file", workspace.show(path));
    let source = text::read(path).with_context(|| workspace.show(path))?;
    front_matter(&source).with_context(|| workspace.show(path))
}

/// The skills in order of name, and a warning for each that could not be loaded.
/// A skill of the project replaces one of the same name in the home folder.
pub fn skills(workspace: &Workspace) -> (Vec<Skill>, Vec<String>) {
    let mut skills = BTreeMap::new();
    let mut warnings = Vec::new();
    for folder in skill_folders(workspace) {
        let Some(file) = markdown_files(&folder).remove("skill") else { continue };
        match load_skill(workspace, &file, folder) {
            Ok(skill) => _ = skills.insert(skill.name.clone(), skill),
            Err(error) => warnings.push(format!("Skipped a skill: {error:#}")),
        }
    }
    (skills.into_values().collect(), warnings)
}

fn load_skill(workspace: &Workspace, file: &Path, folder: PathBuf) -> Result<Skill> {
    let (mut skill, body) = load::<Skill>(workspace, file)?;
    if skill.name.is_empty() {
        skill.name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    let codex_file = folder.join("agents/openai.yaml");
    if codex_file.is_file() {
        // The parser's own message would quote the file, which may be a link to anything.
        let settings: Option<CodexSettings> = serde_saphyr::from_str(&text::read(&codex_file)?)
            .map_err(|_| anyhow!("{} is not valid", workspace.show(&codex_file)))?;
        skill.is_for_user_only |= settings.unwrap_or_default().policy.allow_implicit_invocation == Some(false);
    }
    Ok(Skill { body, folder, ..skill })
}

/// The folders that may each hold a skill, from the most general to the most specific.
fn skill_folders(workspace: &Workspace) -> Vec<PathBuf> {
    let mut bases: Vec<&PathBuf> = workspace.user_home.iter().collect();
    if let Some(git) = &workspace.git
        && git.top != workspace.root
    {
        bases.push(&git.top);
    }
    bases.push(&workspace.root);
    let mut folders = Vec::new();
    for base in bases {
        for place in [".codex/skills", ".claude/skills", ".agents/skills"] {
            folders.extend(entries(&base.join(place)));
        }
    }
    folders
}

/// The commands by name. The project's replace the user's, those replace skills, and skills replace the built-in ones.
pub fn slash_commands(workspace: &Workspace) -> BTreeMap<String, Result<SlashCommand>> {
    let with_body = |(command, body): (SlashCommand, String)| SlashCommand { body, ..command };
    let mut commands = BTreeMap::new();
    for (name, source) in BUILT_IN_COMMANDS {
        commands.insert(name.to_owned(), front_matter(source).map(with_body));
    }
    for skill in skills(workspace).0.into_iter().filter(|skill| skill.is_user_invocable != Some(false)) {
        let name = skill.name.to_lowercase().replace(char::is_whitespace, "-");
        let body = format!("Follow the skill in {}:\n\n{}", workspace.show(&skill.folder), skill.body);
        let description = skill.description.trim().replace('\n', " ");
        commands.insert(name, Ok(SlashCommand { description, agent: None, body }));
    }
    let mut folders = vec![
        workspace.config_folder().join("commands"),
        project_root(&workspace.root).join(".coder/commands"),
        workspace.root.join(".coder/commands"),
    ];
    folders.dedup();
    for (name, path) in folders.iter().flat_map(|folder| command_files(folder)) {
        commands.insert(name, load(workspace, &path).map(with_body));
    }
    commands
}

/// The command files in a folder, by name. The file `git/pr.md` is named `git:pr`.
fn command_files(folder: &Path) -> BTreeMap<String, PathBuf> {
    let mut files = markdown_files(folder);
    for group in entries(folder) {
        let prefix = group.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        for (name, path) in markdown_files(&group) {
            files.insert(format!("{prefix}:{name}"), path);
        }
    }
    files
}

impl SlashCommand {
    /// The message to send. The arguments take the place of `$ARGUMENTS`, or else follow the template.
    pub fn message(&self, arguments: &str) -> String {
        let filled = if self.body.contains("$ARGUMENTS") {
            self.body.replace("$ARGUMENTS", arguments)
        } else {
            format!("{}\n\n{arguments}", self.body)
        };
        filled.trim().to_owned()
    }
}
