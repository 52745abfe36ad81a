//! Agent profiles: a purpose, and a ceiling on what the agent may do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Settings;
use crate::text::{self, pattern};

pub const FOLDER: &str = ".coder/agents";
const BUILT_IN: [(&str, &str); 2] = [
    ("explore", include_str!("../../assets/agents/explore.md")),
    ("review", include_str!("../../assets/agents/review.md")),
];

// Ordered from the least authority to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ceiling {
    Observe,
    Propose,
    MutateReversible,
    #[default]
    MutateIrreversible,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(default)]
    pub name: String,
    pub description: String,
    pub permission_class: Ceiling,
    #[serde(default, deserialize_with = "words")]
    pub tools: Option<Vec<String>>,
    #[serde(default, deserialize_with = "words")]
    pub skills: Option<Vec<String>>,
    /// Globs of the only files that it may edit.
    #[serde(default, deserialize_with = "words")]
    pub edits: Option<Vec<String>>,
    pub model: Option<String>,
    #[serde(default, deserialize_with = "commands")]
    pub checks: Vec<String>,
    pub max_steps: Option<std::num::NonZeroU32>,
    #[serde(skip)]
    pub body: String,
    /// The file and its text, for naming a line in an error.
    #[serde(skip)]
    source: (String, String),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list, or one line of text")]
enum Several {
    Listed(Vec<String>),
    Line(String),
}

/// A list, or one line with commas.
fn words<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|words| match words {
        Several::Listed(words) => words,
        Several::Line(text) => text.split(',').map(|word| word.trim().to_owned()).collect(),
    }))
}

fn commands<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(match Several::deserialize(deserializer)? {
        Several::Listed(commands) => commands,
        Several::Line(command) => vec![command],
    })
}

/// The YAML between the `---` lines, and the text after it. An error names its line in the file.
pub fn front_matter<T: DeserializeOwned>(source: &str) -> Result<(T, String)> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (yaml, body) = match pattern!(r"(?ms)\A(\s*)---[ \t]*$(.*?)^---[ \t]*$(.*)").captures(&source) {
        Some(parts) => (format!("{}{}", &parts[1], &parts[2]), parts[3].to_owned()),
        None if source.trim_start().starts_with("---") => bail!("line 1: the front matter has no closing `---`"),
        None => ("{}".to_owned(), source.clone()),
    };
    let lower_keys = pattern!(r"(?m)^[A-Za-z_]+:").replace_all(&yaml, |key: &regex::Captures| key[0].to_lowercase());
    // Other programs let prose stand unquoted, colons and brackets and all.
    let prose = pattern!(r#"(?m)^(description|argument-hint): +([^"'|>\s].*(?:: |\] ).*|\[.*)$"#);
    let lower_keys = prose.replace_all(&lower_keys, |field: &regex::Captures| {
        format!("{}: {}", &field[1], serde_json::json!(field[2].trim()))
    });
    let fields = serde_saphyr::from_str(if yaml.trim().is_empty() { "{}" } else { &lower_keys }).map_err(|error| {
        let (line, message) = (error.location().map_or(1, |at| at.line()), error.without_snippet().to_string());
        anyhow!(
            "line {line}: {}",
            super::layer::with_suggestion(pattern!(r" at line \d+, column \d+").replace(&message, "").trim())
        )
    })?;
    Ok((fields, body.trim().to_owned()))
}

/// By name, in any letter case.
pub fn markdown_files(folder: &Path) -> BTreeMap<String, PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files
        .filter_map(|path| Some((path.file_name()?.to_str()?.to_lowercase().strip_suffix(".md")?.to_owned(), path)))
        .collect()
}

impl Profile {
    pub fn parse(name: &str, file: &str, source: &str) -> Result<Self> {
        let (profile, body): (Self, _) = front_matter(source).context(file.to_owned())?;
        ensure!(
            !body.is_empty(),
            "{file}: line {}: it has no text after the front matter to say what the agent does",
            source.lines().count()
        );
        let profile = Self { name: name.to_owned(), body, source: (file.to_owned(), source.to_owned()), ..profile };
        if profile.checks.iter().any(|check| check.trim().is_empty()) {
            return Err(profile.fault("checks", "a check is empty"));
        }
        profile.edits.iter().flatten().try_for_each(|glob| {
            globset::Glob::new(glob).map(drop).map_err(|error| profile.fault(glob, &error.to_string()))
        })?;
        Ok(profile)
    }

    /// An error at the first line that holds `word`.
    pub fn fault(&self, word: &str, what: &str) -> anyhow::Error {
        let (file, source) = &self.source;
        anyhow!("{file}: line {}: {what}", source.lines().position(|line| line.contains(word)).map_or(1, |at| at + 1))
    }

    /// The built-in ones, the user's and the project's; a later one wins its name.
    pub fn all(settings: &Settings) -> BTreeMap<String, Result<Self>> {
        let mut all: BTreeMap<_, _> =
            BUILT_IN.iter().map(|(name, source)| ((*name).to_owned(), Self::parse(name, name, source))).collect();
        let above = Some(super::project_root(&settings.root)).filter(|top| *top != settings.root);
        let folders = [(settings.launch.home.config.join("agents"), true)]
            .into_iter()
            .chain(above.map(|top| (top.join(FOLDER), false)))
            .chain([(settings.root.join(FOLDER), settings.is_trusted)]);
        for (folder, is_trusted) in folders {
            for (name, path) in markdown_files(&folder) {
                let file = path.strip_prefix(&settings.root).unwrap_or(&path).display().to_string();
                let profile = text::read(&path).context(file.clone()).and_then(|source| Self::parse(&name, &file, &source)).and_then(|profile| {
                    let loosens = !profile.checks.is_empty() || profile.model.is_some() || all.contains_key(&name);
                    ensure!(is_trusted || !loosens, "{file} sets checks or a model, or replaces another profile, and is not trusted; use /trust or `coder-tui trust`");
                    Ok(profile)
                });
                all.insert(name, profile);
            }
        }
        all
    }

    pub fn named(name: &str, settings: &Settings) -> Result<Self> {
        let mut all = Self::all(settings);
        all.remove(&name.to_lowercase()).with_context(|| {
            format!("there is no agent `{name}`; there are {}", all.keys().cloned().collect::<Vec<_>>().join(", "))
        })?
    }
}
