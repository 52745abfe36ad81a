//! One source of settings: the flags, or a config file.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::endpoint::Provider;
use super::{Hook, McpServer, Rule};
use crate::protocol::Mode;
use crate::text::{self, pattern};

/// Settings of coder-tui, in `config.toml` or a project's `.coder/config.toml`.
#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct Layer {
    /// The model [default: gpt-5.5]
    #[arg(long, global = true, value_name = "NAME")]
    pub model: Option<String>,
    /// One of the config's named providers
    #[arg(long, global = true, value_name = "NAME")]
    pub provider: Option<String>,
    /// Work as this agent profile
    #[arg(long, global = true, value_name = "NAME")]
    pub agent: Option<String>,
    /// How hard the model reasons [default: medium]
    #[arg(long, global = true)]
    pub effort: Option<Effort>,
    /// The API's address [default: https://api.openai.com/v1]
    #[arg(long, global = true, value_name = "URL")]
    pub base_url: Option<String>,
    /// The wire protocol [default: responses]
    #[arg(long, global = true)]
    pub api: Option<Api>,
    /// What may happen without asking [default: default; for exec, auto]
    #[arg(long, global = true)]
    pub mode: Option<Mode>,
    /// Allow without asking: a command's leading words, or net:COMMAND, read:GLOB, edit:GLOB, delete:GLOB, host:NAME:PORT
    #[arg(long, global = true, value_name = "RULE")]
    pub allow: Vec<String>,
    /// Refuse in every mode
    #[arg(long, global = true, value_name = "RULE")]
    pub deny: Vec<String>,
    /// A command that must pass after the last change
    #[arg(long, global = true, value_name = "COMMAND")]
    pub check: Vec<String>,
    /// Another folder that may be read and written
    #[arg(long, global = true, value_name = "DIR")]
    pub add_dir: Vec<PathBuf>,
    /// How many of the repository's checks to run [default: targeted; for exec, standard]
    #[arg(long, global = true, value_name = "BREADTH")]
    pub validation_preference: Option<Breadth>,
    /// How commands are confined [default: auto]
    #[arg(long, global = true)]
    pub sandbox: Option<SandboxChoice>,
    /// Repair rounds after a failed check [default: 5]
    #[arg(long, global = true, value_name = "N")]
    pub max_iterations: Option<u32>,
    /// Model requests in a turn [default: 200]
    #[arg(long, global = true, value_name = "N")]
    pub max_steps: Option<u32>,
    /// The model's context window [default: 272000]
    #[arg(long, global = true, value_name = "TOKENS")]
    pub context_window: Option<u64>,
    /// Stop before the session costs more than this
    #[arg(long, global = true, value_name = "USD")]
    pub max_cost: Option<f64>,
    #[arg(skip)]
    pub timeout_limits: Timeouts,
    #[arg(skip)]
    pub providers: BTreeMap<String, Provider>,
    #[arg(skip)]
    pub mcp: BTreeMap<String, McpServer>,
    #[arg(skip)]
    pub hooks: Vec<Hook>,
    /// Whether to ask the model for lessons after a session that passed. Default: true in the TUI, false in `exec`.
    #[arg(skip)]
    pub reflect: Option<bool>,
    /// A folder with the embedding model's files, or "off". Default: fetched from the Hugging Face hub on first use.
    #[arg(skip)]
    pub embedding_model: Option<PathBuf>,
    /// dark, light, ansi, high-contrast, or a file's name in the config folder's `themes`. Default: by the terminal's background.
    #[arg(skip)]
    pub theme: Option<String>,
    /// Whether the wheel scrolls. Default true; false leaves selection to the terminal.
    #[arg(skip)]
    pub mouse: Option<bool>,
    /// Whether to ring when the agent needs you. Default true.
    #[arg(skip)]
    pub bell: Option<bool>,
    /// An action's keys, separated by spaces. Only the user's own config sets these.
    #[arg(skip)]
    pub keys: BTreeMap<String, String>,
}

/// Time limits, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// One of the model's commands. Default 120.
    pub command_s: Option<u64>,
    /// One check. Default 900.
    pub check_s: Option<u64>,
    /// A turn. Default 3600 in `exec`, none in the TUI.
    pub total_s: Option<u64>,
    /// Silence from the provider. Default 300.
    pub stream_idle_s: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    None,
    Low,
    #[default]
    Medium,
    High,
    Xhigh,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    #[default]
    Responses,
    Chat,
    Anthropic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Breadth {
    /// Tests near the change.
    Targeted,
    /// All checks of the changed packages.
    Standard,
    /// The whole repository.
    Exhaustive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum SandboxChoice {
    /// The strongest that the system offers.
    #[default]
    Auto,
    /// Landlock and seccomp without namespaces.
    Landlock,
    /// None: commands ask instead.
    Off,
}

impl Layer {
    /// An absent file sets nothing.
    pub fn load(path: &Path) -> Result<Self> {
        if path
            .symlink_metadata()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
        {
            return Ok(Self::default());
        }
        let layer = text::read(path).map_err(Into::into).and_then(|source| Self::parse(&source));
        layer.with_context(|| path.display().to_string())
    }

    pub(super) fn parse(source: &str) -> Result<Self> {
        let layer: Self = toml::from_str(source).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = source.bytes().take(start).filter(|byte| *byte == b'\n').count();
            let key = source.lines().nth(line).and_then(|line| line.split('=').next()).unwrap_or_default().trim();
            anyhow!("line {} ({key}): {}", line + 1, with_suggestion(error.message()))
        })?;
        layer.validate()?;
        Ok(layer)
    }

    pub(super) fn validate(&self) -> Result<()> {
        for url in self.providers.values().flat_map(|provider| &provider.base_url).chain(&self.base_url) {
            let is_web = reqwest::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            ensure!(is_web, "base_url must be an address that starts with http:// or https://");
        }
        for (field, rules) in [("allow", &self.allow), ("deny", &self.deny)] {
            rules.iter().try_for_each(|rule| Rule::parse(rule).map(drop)).context(field)?;
        }
        ensure!(self.model.as_ref().is_none_or(|model| !model.trim().is_empty()), "model is empty");
        ensure!(self.check.iter().all(|check| !check.trim().is_empty()), "check holds an empty command");
        if let Some((name, _)) = self.mcp.iter().find(|(_, server)| server.command.is_some() == server.url.is_some()) {
            anyhow::bail!("mcp.{name} needs either a command or a url");
        }
        ensure!(self.max_cost.is_none_or(|cost| cost > 0.0), "max_cost must be above 0");
        let Timeouts { command_s, check_s, total_s, stream_idle_s } = self.timeout_limits;
        for (field, value) in [
            ("max_steps", self.max_steps.map(u64::from)),
            ("context_window", self.context_window),
            ("timeout_limits.command_s", command_s),
            ("timeout_limits.check_s", check_s),
            ("timeout_limits.total_s", total_s),
            ("timeout_limits.stream_idle_s", stream_idle_s),
        ] {
            ensure!(value != Some(0), "{field} must be at least 1");
        }
        Ok(())
    }
}

/// Turns serde's "unknown field `x`, expected one of …" into a suggestion, where one is near.
pub(super) fn with_suggestion(message: &str) -> String {
    let mut quoted = pattern!("`([^`]*)`").captures_iter(message).filter_map(|groups| Some(groups.get(1)?.as_str()));
    let suggestion = quoted.next().and_then(|word| text::nearest(word, quoted));
    match (message.split_once(", expected"), suggestion) {
        (Some((unknown, _)), Some(word)) if message.contains("unknown ") => {
            format!("{unknown}; did you mean `{word}`?")
        }
        _ => message.to_owned(),
    }
}
