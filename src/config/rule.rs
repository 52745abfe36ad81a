//! Allow and deny rules, and where each came from.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobMatcher};

use super::{Layer, Settings, write_private};

#[derive(Clone, Debug)]
pub enum Rule {
    /// A command's leading words.
    Command(Vec<String>),
    /// The same, with network.
    Network(Vec<String>),
    /// The same, outside the sandbox.
    Unsandboxed(Vec<String>),
    Path(Access, GlobMatcher),
    Host {
        name: String,
        port: Option<u16>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Edit,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Session,
    Flag,
    Saved,
    Project,
    User,
}

#[derive(Clone, Debug)]
pub struct RuleEntry {
    pub text: String,
    pub rule: Rule,
    pub allows: bool,
    pub source: Source,
}

#[derive(Clone, Debug, Default)]
pub struct Rules(pub Vec<RuleEntry>);

impl Access {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Edit => "edit",
            Self::Delete => "delete",
        }
    }
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Session => "this session",
            Self::Flag => "flag or input",
            Self::Saved => "saved for this project",
            Self::Project => ".coder/config.toml",
            Self::User => "your config.toml",
        }
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self> {
        let words = |command: &str| {
            let words = shlex::split(command).with_context(|| format!("the rule `{text}` has an unclosed quote"))?;
            ensure!(!words.is_empty(), "the rule `{text}` names no command");
            ensure!(
                words.last().is_some_and(|word| word != "*" && !word.ends_with(":*")),
                "the rule `{text}` ends in a wildcard; a rule is a command's leading words, so leave it out"
            );
            Ok(words)
        };
        let (kind, rest) = text.trim().split_once(':').unwrap_or_default();
        let rest = rest.trim();
        let access = match kind.to_ascii_lowercase().as_str() {
            "net" => return words(rest).map(Self::Network),
            "unsandboxed" => return words(rest).map(Self::Unsandboxed),
            "host" => return Self::host(rest).with_context(|| format!("the rule `{text}`")),
            "read" => Access::Read,
            "edit" => Access::Edit,
            "delete" => Access::Delete,
            misspelt => {
                let kinds = ["net", "unsandboxed", "host", "read", "edit", "delete"];
                if let Some(kind) =
                    kinds.iter().find(|kind| misspelt.len() > 2 && strsim::damerau_levenshtein(kind, misspelt) == 1)
                {
                    bail!("the rule `{text}` is of no known kind; did you mean `{kind}:`?");
                }
                return words(text).map(Self::Command);
            }
        };
        ensure!(!rest.is_empty(), "the rule `{text}` names no path");
        let path = super::expand_tilde(Path::new(rest.trim_start_matches("./").trim_end_matches('/')));
        let glob = GlobBuilder::new(&path.to_string_lossy()).literal_separator(true).build();
        Ok(Self::Path(access, glob.with_context(|| format!("the rule `{text}`"))?.compile_matcher()))
    }

    pub fn names_site(&self, host: &str, site_port: u16) -> bool {
        matches!(self, Self::Host { name, port } if name == host.trim_end_matches('.') && port.is_none_or(|port| port == site_port))
    }

    fn host(address: &str) -> Result<Self> {
        let (name, port) = match address.rsplit_once(':') {
            Some((name, port)) => (name, Some(port.parse().context("the port is not a number up to 65535")?)),
            None => (address, None),
        };
        if name.is_empty() {
            bail!("no host is named");
        }
        Ok(Self::Host { name: name.to_ascii_lowercase(), port })
    }
}

impl Rules {
    pub(super) fn extend(&mut self, layer: &Layer, source: Source) -> Result<()> {
        layer.allow.iter().try_for_each(|text| self.add(text, true, source))?;
        layer.deny.iter().try_for_each(|text| self.add(text, false, source))
    }

    pub fn add(&mut self, text: &str, allows: bool, source: Source) -> Result<()> {
        let rule = Rule::parse(text)?;
        self.0.retain(|entry| (entry.text.as_str(), entry.allows, entry.source) != (text, allows, source));
        self.0.push(RuleEntry { text: text.to_owned(), rule, allows, source });
        Ok(())
    }

    pub fn allowing(&self) -> impl Iterator<Item = &RuleEntry> {
        self.0.iter().filter(|entry| entry.allows)
    }

    pub fn denying(&self) -> impl Iterator<Item = &RuleEntry> {
        self.0.iter().filter(|entry| !entry.allows)
    }

    /// Changes the rules that are kept for this project, as they are on disk now: another session may have added some.
    pub fn change_saved(settings: &Settings, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (path, mut saved) = (settings.launch.home.saved_rules(&settings.root), Self::default());
        saved.extend(&Layer::load(&path)?, Source::Saved)?;
        change(&mut saved)?;
        let mut table = toml::Table::new();
        for (key, allows) in [("allow", true), ("deny", false)] {
            let texts = saved.0.iter().filter(|entry| entry.allows == allows).map(|entry| entry.text.clone());
            table.insert(key.to_owned(), texts.collect::<Vec<_>>().into());
        }
        write_private(&path, table.to_string().as_bytes()).with_context(|| path.display().to_string())
    }
}
