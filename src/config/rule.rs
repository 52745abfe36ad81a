//! Parses and stores the rules that allow or deny an action.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobMatcher};

use super::{Layer, Settings, write_private};
use crate::platform;

const RULE_PREFIXES: [&str; 7] = ["net", "unsandboxed", "exact", "host", "read", "edit", "delete"];

/// As the last word of a command rule, this says that the command has no further words.
pub const END_OF_COMMAND: &str = "$";

/// What a rule for one whole command line starts with, perhaps after `net:` or `unsandboxed:`.
pub const EXACT_PREFIX: &str = "exact:";

/// The actions that an allow or deny rule matches.
#[derive(Clone, Debug)]
pub enum Rule {
    /// A command that starts with these words.
    Command(Vec<String>),
    /// A command that starts with these words, run with network access.
    Network(Vec<String>),
    /// A command that starts with these words, run outside the sandbox.
    Unsandboxed(Vec<String>),
    /// One whole command line. This is the rule's text with its prefixes.
    Exact(String),
    /// One kind of access to the paths that match a glob.
    Path(Access, GlobMatcher),
    /// A connection to a host, on any port unless one is given.
    Host { name: String, port: Option<u16> },
}

/// What an action does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Edit,
    Delete,
}

/// Where a rule came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleSource {
    Session,
    Flag,
    Saved,
    Project,
    User,
}

/// A rule, with its effect and its origin.
#[derive(Clone, Debug)]
pub struct RuleEntry {
    /// The rule as the user wrote it.
    pub text: String,
    pub rule: Rule,
    /// True for an allow rule, and false for a deny rule.
    pub allows: bool,
    pub source: RuleSource,
}

/// All the rules that apply to a session.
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

impl RuleSource {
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
    /// Parses a rule such as `cargo test`, `net:npm install` or `edit:docs/**`.
    pub fn parse(text: &str) -> Result<Self> {
        let (prefix, rest) = text.trim().split_once(':').unwrap_or_default();
        let rest = rest.trim();
        match prefix.to_ascii_lowercase().as_str() {
            "exact" if rest.is_empty() => bail!("the rule `{text}` names no command"),
            "exact" => Ok(Self::Exact(format!("{EXACT_PREFIX}{rest}"))),
            prefix @ ("net" | "unsandboxed") if rest.starts_with(EXACT_PREFIX) => {
                Ok(Self::Exact(format!("{prefix}:{rest}")))
            }
            "net" => parse_command(rest, text).map(Self::Network),
            "unsandboxed" => parse_command(rest, text).map(Self::Unsandboxed),
            "host" => Self::parse_host(rest).with_context(|| format!("the rule `{text}`")),
            "read" => Ok(Self::Path(Access::Read, parse_glob(rest, text)?)),
            "edit" => Ok(Self::Path(Access::Edit, parse_glob(rest, text)?)),
            "delete" => Ok(Self::Path(Access::Delete, parse_glob(rest, text)?)),
            // A command may contain a colon, so an unknown prefix is an error only if it looks like a typo.
            unknown => {
                let is_similar = |known: &&str| unknown.len() > 2 && strsim::damerau_levenshtein(known, unknown) == 1;
                if let Some(known) = RULE_PREFIXES.into_iter().find(is_similar) {
                    bail!("the rule `{text}` has an unknown prefix; did you mean `{known}:`?");
                }
                parse_command(text, text).map(Self::Command)
            }
        }
    }

    /// Fails at the first of `rules` that cannot be parsed.
    pub(super) fn validate_all(rules: &[String]) -> Result<()> {
        for rule in rules {
            Self::parse(rule)?;
        }
        Ok(())
    }

    /// Returns whether this is a `host:` rule that matches `host` and `port`.
    pub fn matches_host(&self, host: &str, port: u16) -> bool {
        let Self::Host { name, port: rule_port } = self else { return false };
        name == host.trim_end_matches('.') && rule_port.is_none_or(|rule_port| rule_port == port)
    }

    fn parse_host(address: &str) -> Result<Self> {
        let (name, port) = match address.rsplit_once(':') {
            Some((name, port)) => (name, Some(port.parse().context("the port is not a number up to 65535")?)),
            None => (address, None),
        };
        ensure!(!name.is_empty(), "no host is named");
        Ok(Self::Host { name: name.to_ascii_lowercase(), port })
    }
}

/// Splits the command in `rule` into words, as a shell would.
fn parse_command(command: &str, rule: &str) -> Result<Vec<String>> {
    let words = shlex::split(command).with_context(|| format!("the rule `{rule}` has an unclosed quote"))?;
    let last = words.iter().rfind(|word| *word != END_OF_COMMAND);
    let last = last.with_context(|| format!("the rule `{rule}` names no command"))?;
    ensure!(
        last != "*" && !last.ends_with(":*"),
        "the rule `{rule}` ends in a wildcard; a rule is a command's leading words, so leave it out"
    );
    Ok(words)
}

/// Compiles the glob in `rule`. A `*` in it does not match `/`.
fn parse_glob(glob: &str, rule: &str) -> Result<GlobMatcher> {
    ensure!(!glob.is_empty(), "the rule `{rule}` names no path");
    let path = super::expand_tilde(Path::new(glob.trim_start_matches("./").trim_end_matches('/')));
    let path = platform::resolved_system_path(path);
    let glob = GlobBuilder::new(&path.to_string_lossy())
        .literal_separator(true)
        .case_insensitive(platform::NAMES_IGNORE_CASE)
        .build();
    Ok(glob.with_context(|| format!("the rule `{rule}`"))?.compile_matcher())
}

impl Rules {
    pub(super) fn extend(&mut self, layer: &Layer, source: RuleSource) -> Result<()> {
        for text in &layer.allow {
            self.add(text, true, source)?;
        }
        for text in &layer.deny {
            self.add(text, false, source)?;
        }
        Ok(())
    }

    /// Adds a rule at the end, and removes an earlier copy of it that has the same effect and source.
    pub fn add(&mut self, text: &str, allows: bool, source: RuleSource) -> Result<()> {
        let rule = Rule::parse(text)?;
        self.0.retain(|entry| !(entry.text == text && entry.allows == allows && entry.source == source));
        self.0.push(RuleEntry { text: text.to_owned(), rule, allows, source });
        Ok(())
    }

    pub fn allowing(&self) -> impl Iterator<Item = &RuleEntry> {
        self.0.iter().filter(|entry| entry.allows)
    }

    pub fn denying(&self) -> impl Iterator<Item = &RuleEntry> {
        self.0.iter().filter(|entry| !entry.allows)
    }

    /// Applies `change` to the rules that are saved for this project.
    /// The file is read again first, because another session may have added rules to it.
    pub fn change_saved(settings: &Settings, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let path = settings.launch.home.saved_rules(&settings.root);
        let mut saved = Self::default();
        saved.extend(&Layer::load(&path)?, RuleSource::Saved)?;
        change(&mut saved)?;
        let allow: Vec<&str> = saved.allowing().map(|entry| entry.text.as_str()).collect();
        let deny: Vec<&str> = saved.denying().map(|entry| entry.text.as_str()).collect();
        let mut table = toml::Table::new();
        table.insert("allow".to_owned(), allow.into());
        table.insert("deny".to_owned(), deny.into());
        write_private(&path, table.to_string().as_bytes()).with_context(|| path.display().to_string())
    }
}
