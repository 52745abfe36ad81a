//! One source of settings: the flags or a config file.
//!
//! The doc comments on the fields are also the text of `--help` and of the config file's JSON Schema.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::provider::Provider;
use super::{Hook, McpServer, ModelInfo, Rule};
use crate::protocol::Mode;
use crate::text::{self, pattern};

pub(super) const DEFAULT_MAX_ITERATIONS: u32 = 5;
pub(super) const DEFAULT_MAX_STEPS: u32 = 200;

/// The settings of coder-tui, in `config.toml` or a project's `.coder/config.toml`.
#[derive(Args, Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct Layer {
    /// Model to use [default: gpt-5.5]
    #[arg(long, global = true, value_name = "NAME")]
    pub model: Option<String>,
    /// Use openai, anthropic, chatgpt, or the server defined under [providers.NAME] in the config
    #[arg(long, global = true, value_name = "NAME")]
    pub provider: Option<String>,
    /// Use this agent profile
    #[arg(long, global = true, value_name = "NAME")]
    pub agent: Option<String>,
    /// How much the model reasons before it answers [default: medium]
    #[arg(long, global = true)]
    pub effort: Option<Effort>,
    /// Base URL of the model's API [default: https://api.openai.com/v1]
    #[arg(long, global = true, value_name = "URL")]
    pub base_url: Option<String>,
    /// Which API the server offers [default: responses]
    #[arg(long, global = true)]
    pub api: Option<Api>,
    /// What the agent may do without asking [default: default; for exec, auto]
    #[arg(long, global = true)]
    pub mode: Option<Mode>,
    /// Allow an action without asking. RULE is the first words of a command, or net:COMMAND, read:GLOB, edit:GLOB,
    /// delete:GLOB or host:NAME:PORT
    #[arg(long, global = true, value_name = "RULE")]
    pub allow: Vec<String>,
    /// Refuse an action in every mode. RULE is written as for --allow
    #[arg(long, global = true, value_name = "RULE")]
    pub deny: Vec<String>,
    /// Require this command to pass after the last change
    #[arg(long, global = true, value_name = "COMMAND")]
    pub check: Vec<String>,
    /// Let the agent also read and write this folder
    #[arg(long, global = true, value_name = "DIR")]
    pub add_dir: Vec<PathBuf>,
    /// How many of the repository's checks to run [default: targeted; for exec, standard]
    #[arg(long, global = true, value_name = "BREADTH")]
    pub validation_preference: Option<Breadth>,
    /// Fail unless a test runs every changed statement. The model is first asked to add the missing tests
    #[arg(long, global = true)]
    pub require_tests: bool,
    /// Find out which hunks the tests run, and what the change fixes. It takes two more runs of the tests [default: true]
    #[arg(long, global = true, value_name = "BOOL")]
    pub evidence: Option<bool>,
    /// Which sandbox commands run in [default: auto]
    #[arg(long, global = true)]
    pub sandbox: Option<SandboxChoice>,
    /// How many times the model may try to fix a failed check [default: 5]
    #[arg(long, global = true, value_name = "N")]
    pub max_iterations: Option<u32>,
    /// Maximum number of model requests in one turn [default: 200]
    #[arg(long, global = true, value_name = "N")]
    pub max_steps: Option<u32>,
    /// Size of the model's context window [default: the model's own, up to 272000]
    #[arg(long, global = true, value_name = "TOKENS")]
    pub context_window: Option<u64>,
    /// Stop before the session costs more than this many US dollars
    #[arg(long, global = true, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// Whether the machine is thrown away after the run. Only `exec --disposable` sets this, and no file can.
    #[arg(skip)]
    #[serde(skip)]
    pub is_disposable: bool,
    #[arg(skip)]
    pub timeout_limits: Timeouts,
    /// Named model servers, which `provider` chooses from.
    #[arg(skip)]
    pub providers: BTreeMap<String, Provider>,
    /// Prices, context windows and efforts that override the catalogue, by model. A project's config cannot set these.
    #[arg(skip)]
    pub models: BTreeMap<String, ModelInfo>,
    /// MCP servers, by name.
    #[arg(skip)]
    pub mcp: BTreeMap<String, McpServer>,
    /// Commands to run before or after a tool call, or at the end of a turn.
    #[arg(skip)]
    pub hooks: Vec<Hook>,
    /// Whether to ask the model for lessons to remember after a session whose checks passed.
    /// Default: true in the TUI, false in `exec`.
    #[arg(skip)]
    pub reflect: Option<bool>,
    /// The folder that holds the embedding model, or "off".
    /// Default: the model is downloaded from the Hugging Face hub on first use.
    #[arg(skip)]
    pub embedding_model: Option<PathBuf>,
    /// dark, light, ansi, high-contrast, or the name of a file in the config folder's `themes`.
    /// Default: dark or light, to match the terminal's background.
    #[arg(skip)]
    pub theme: Option<String>,
    /// Whether the mouse wheel scrolls. With false, the terminal handles the mouse and selects text. Default: true.
    #[arg(skip)]
    pub mouse: Option<bool>,
    /// Whether to ring the terminal's bell when the agent needs you. Default: true.
    #[arg(skip)]
    pub bell: Option<bool>,
    /// The keys for each action, separated by spaces. A project's config cannot set these.
    #[arg(skip)]
    pub keys: BTreeMap<String, String>,
}

/// Time limits, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// The limit for a command that the model runs. Default: 120.
    pub command_s: Option<u64>,
    /// The limit for one check. Default: 900.
    pub check_s: Option<u64>,
    /// The limit for finding out which hunks the tests run, and what the change fixes. Default: 300.
    pub evidence_s: Option<u64>,
    /// The limit for a whole turn. Default: 3600 in `exec`, none in the TUI.
    pub total_s: Option<u64>,
    /// How long the provider may send nothing before the request is retried. Default: 300.
    pub stream_idle_s: Option<u64>,
    /// For how long a passing fault of the provider is waited out. With 0, no request is retried. Default: 600.
    pub retry_s: Option<u64>,
}

/// How much the model reasons before it answers.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    None,
    Low,
    #[default]
    Medium,
    High,
    Xhigh,
    Max,
}

impl std::fmt::Display for Effort {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The API that the server offers: OpenAI Responses, Chat Completions or Anthropic Messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    #[default]
    Responses,
    Chat,
    Anthropic,
}

/// How many of the repository's checks are run after a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Breadth {
    /// Run only the tests of the changed packages. In a slow suite, those near the change come first.
    Targeted,
    /// Run all checks of the changed packages.
    Standard,
    /// Run all checks in the repository.
    Exhaustive,
}

/// Which sandbox commands run in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum SandboxChoice {
    /// Use the strongest sandbox that the system offers.
    #[default]
    Auto,
    /// Use Landlock and seccomp, without namespaces.
    Landlock,
    /// Use no sandbox, and ask before running commands instead.
    Off,
}

impl Layer {
    /// Reads a config file. A missing file gives a layer that sets nothing.
    pub fn load(path: &Path) -> Result<Self> {
        if let Err(error) = path.symlink_metadata()
            && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        {
            return Ok(Self::default());
        }
        let source = text::read(path).with_context(|| path.display().to_string())?;
        Self::parse(&source).with_context(|| path.display().to_string())
    }

    /// Parses and validates a config file's text. A syntax error names its line and key.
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

    /// Checks the constraints that the types of the fields do not express.
    pub(super) fn validate(&self) -> Result<()> {
        for url in self.providers.values().flat_map(|provider| &provider.base_url).chain(&self.base_url) {
            validate_base_url(url)?;
        }
        Rule::validate_all(&self.allow).context("allow")?;
        Rule::validate_all(&self.deny).context("deny")?;
        ensure!(self.model.as_ref().is_none_or(|model| !model.trim().is_empty()), "model is empty");
        ensure!(self.check.iter().all(|check| !check.trim().is_empty()), "check contains an empty command");
        for (name, server) in &self.mcp {
            ensure!(server.command.is_some() != server.url.is_some(), "mcp.{name} needs either a command or a url");
        }
        ensure!(self.max_cost.is_none_or(|cost| cost > 0.0), "max_cost must be above 0");
        let Timeouts { command_s, check_s, evidence_s, total_s, stream_idle_s, .. } = self.timeout_limits;
        for (field, value) in [
            ("max_steps", self.max_steps.map(u64::from)),
            ("context_window", self.context_window),
            ("timeout_limits.command_s", command_s),
            ("timeout_limits.check_s", check_s),
            ("timeout_limits.evidence_s", evidence_s),
            ("timeout_limits.total_s", total_s),
            ("timeout_limits.stream_idle_s", stream_idle_s),
        ] {
            ensure!(value != Some(0), "{field} must be at least 1");
        }
        Ok(())
    }
}

pub(super) fn validate_base_url(url: &str) -> Result<()> {
    let is_http = reqwest::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    ensure!(is_http, "base_url must be an address that starts with http:// or https://");
    Ok(())
}

/// Shortens serde's "unknown field `x`, expected one of …" to a suggestion, if one of the expected names is similar.
pub(super) fn with_suggestion(message: &str) -> String {
    let mut names = pattern!("`([^`]*)`").captures_iter(message).filter_map(|groups| Some(groups.get(1)?.as_str()));
    if message.contains("unknown ")
        && let Some((problem, _)) = message.split_once(", expected")
        && let Some(unknown) = names.next()
        && let Some(suggestion) = text::nearest(unknown, names)
    {
        return format!("{problem}; did you mean `{suggestion}`?");
    }
    message.to_owned()
}
