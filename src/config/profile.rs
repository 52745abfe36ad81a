//! Agent profiles: Markdown files that give an agent its instructions and limit what it may do.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::{Settings, front_matter, markdown_files, project_root};
use crate::text;

/// Where a project keeps its profiles.
pub const FOLDER: &str = ".coder/agents";
const BUILT_IN: [(&str, &str); 2] = [
    ("explore", include_str!("../../assets/agents/explore.md")),
    ("review", include_str!("../../assets/agents/review.md")),
];

/// The most that an agent may do. The variants are ordered from the least power to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionClass {
    /// The agent only reads.
    Observe,
    /// The agent may propose edits, but they are not applied.
    Propose,
    /// The agent may make changes that undo can revert.
    MutateReversible,
    /// Only the mode and the rules limit the agent.
    #[default]
    MutateIrreversible,
}

/// An agent profile. The fields, except for `body`, come from the file's front matter.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(default)]
    pub name: String,
    pub description: String,
    pub permission_class: PermissionClass,
    /// The only tools that the agent is offered. `None` means all of them.
    #[serde(default, deserialize_with = "comma_separated")]
    pub tools: Option<Vec<String>>,
    /// The only skills that the agent is offered. `None` means all of them.
    #[serde(default, deserialize_with = "comma_separated")]
    pub skills: Option<Vec<String>>,
    /// Globs that match the only files that the agent may edit.
    #[serde(default, deserialize_with = "comma_separated")]
    pub edits: Option<Vec<String>>,
    pub model: Option<String>,
    /// Commands that must pass after the agent's last change.
    #[serde(default, deserialize_with = "one_or_many")]
    pub checks: Vec<String>,
    pub max_steps: Option<std::num::NonZeroU32>,
    /// The agent's instructions, which follow the front matter.
    #[serde(skip)]
    pub body: String,
    /// The name of the file, for error messages.
    #[serde(skip)]
    file: String,
    /// The text of the file, for finding the line that an error is about.
    #[serde(skip)]
    source: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list, or one line of text")]
enum ListOrLine {
    List(Vec<String>),
    Line(String),
}

/// Accepts a list, or one line of items separated by commas.
fn comma_separated<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(match Option::deserialize(deserializer)? {
        Some(ListOrLine::List(items)) => Some(items),
        Some(ListOrLine::Line(line)) => Some(line.split(',').map(|item| item.trim().to_owned()).collect()),
        None => None,
    })
}

/// Accepts a list, or one line as a single item. A command may contain commas, so the line is not split.
fn one_or_many<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(match ListOrLine::deserialize(deserializer)? {
        ListOrLine::List(items) => items,
        ListOrLine::Line(line) => vec![line],
    })
}

/// Whether the user wrote or has trusted the profiles in a folder.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    Trusted,
    Untrusted,
}

type Profiles = BTreeMap<String, Result<Profile>>;

impl Profile {
    /// Parses and validates a profile. `file` is the name that error messages use.
    pub fn parse(name: &str, file: &str, source: &str) -> Result<Self> {
        let (profile, body) = front_matter::<Self>(source).context(file.to_owned())?;
        ensure!(
            !body.is_empty(),
            "{file}: line {}: it has no text after the front matter to say what the agent does",
            source.lines().count()
        );
        let profile = Self { name: name.to_owned(), body, file: file.to_owned(), source: source.to_owned(), ..profile };
        if profile.checks.iter().any(|check| check.trim().is_empty()) {
            return Err(profile.error_at("checks", "a check is empty"));
        }
        for glob in profile.edits.iter().flatten() {
            globset::Glob::new(glob).map_err(|error| profile.error_at(glob, &error.to_string()))?;
        }
        Ok(profile)
    }

    /// Builds an error that points at the first line of the profile's file that contains `word`.
    pub fn error_at(&self, word: &str, message: &str) -> anyhow::Error {
        let index = self.source.lines().position(|line| line.contains(word)).unwrap_or(0);
        anyhow!("{}: line {}: {message}", self.file, index + 1)
    }

    /// Loads the built-in profiles, the user's and the project's, in that order.
    /// A later profile replaces an earlier one of the same name.
    pub fn all(settings: &Settings) -> Profiles {
        let mut profiles = Profiles::new();
        for (name, source) in BUILT_IN {
            profiles.insert(name.to_owned(), Self::parse(name, name, source));
        }
        let root = &settings.root;
        load_folder(&mut profiles, &settings.launch.home.config.join("agents"), root, Trust::Trusted);
        // Trust covers only the workspace's own files, and not those of the repository around it.
        let repository = project_root(root);
        if repository != root {
            load_folder(&mut profiles, &repository.join(FOLDER), root, Trust::Untrusted);
        }
        let trust = if settings.is_trusted { Trust::Trusted } else { Trust::Untrusted };
        load_folder(&mut profiles, &root.join(FOLDER), root, trust);
        profiles
    }

    /// Loads the profile called `name`, in any letter case.
    pub fn named(name: &str, settings: &Settings) -> Result<Self> {
        let mut profiles = Self::all(settings);
        profiles.remove(&name.to_lowercase()).with_context(|| {
            let known: Vec<String> = profiles.into_keys().collect();
            format!("there is no agent `{name}`; there are {}", known.join(", "))
        })?
    }
}

/// Adds the profiles in `folder`. Error messages name the files relative to the workspace at `root`.
fn load_folder(profiles: &mut Profiles, folder: &Path, root: &Path, trust: Trust) {
    for (name, path) in markdown_files(folder) {
        let file = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        let load = || {
            let source = text::read(&path).context(file.clone())?;
            let profile = Profile::parse(&name, &file, &source)?;
            let needs_trust = !profile.checks.is_empty() || profile.model.is_some() || profiles.contains_key(&name);
            ensure!(
                trust == Trust::Trusted || !needs_trust,
                "{file} sets checks or a model, or replaces another profile, and is not trusted; \
                 use /trust or `coder-tui trust`"
            );
            Ok(profile)
        };
        let profile = load();
        profiles.insert(name, profile);
    }
}
