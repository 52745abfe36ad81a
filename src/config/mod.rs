//! The program's settings, which come from flags, the environment, the project's config and the user's config.
//!
//! Each source is read into a [`Layer`]. [`Launch::resolve`] combines the layers into [`Settings`].

mod budget;
mod catalog;
mod endpoint;
mod extensions;
mod home;
mod input;
mod launch;
mod layer;
mod login;
mod markdown;
mod origin;
mod paths;
mod precedence;
mod private_copy;
mod profile;
mod provider;
mod rule;
mod trust;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use budget::SharedBudget;
pub use catalog::{Catalog, ModelInfo, Prices, Surcharge};
pub use endpoint::Endpoint;
pub use extensions::{Hook, HookEvent, McpServer, expand_variables};
pub use home::{Home, create_private_dir, write_private};
pub use input::Input;
pub use launch::{Launch, WorktreeInUse};
pub use layer::{Api, Breadth, Effort, Layer, SandboxChoice};
pub use login::{Login, Tokens};
pub use markdown::{front_matter, markdown_files};
pub use origin::Origin;
pub use paths::{ancestors_in_repository, expand_tilde, project_root, user_home};
pub use private_copy::PrivateCopy;
pub use profile::{PermissionClass, Profile};
pub use provider::{ANTHROPIC, BUILT_IN_PROVIDERS, CHATGPT_PROVIDER, OPENAI, Vendor};
pub use rule::{Access, END_OF_COMMAND, EXACT_PREFIX, Rule, RuleEntry, RuleSource, Rules};
pub use trust::ProjectConfig;

use crate::protocol::Mode;

/// The settings that apply to a session, with every default filled in.
#[derive(Clone)]
pub struct Settings {
    pub launch: Launch,
    /// The workspace folder, with symbolic links resolved.
    pub root: PathBuf,
    /// Other folders that the agent may read and write.
    pub add_dirs: Vec<PathBuf>,
    /// The task's copy of the project, if `root` lies in one.
    pub copy: Option<PrivateCopy>,
    pub endpoint: Endpoint,
    /// The keys of all configured providers, including those that are not in use, so that they can be masked.
    pub api_keys: Vec<String>,
    /// The names of the configured providers.
    pub providers: Vec<String>,
    /// The agent profile that `--agent` chose.
    pub profile: Option<Profile>,
    /// Whether the user has trusted the project's own settings.
    pub is_trusted: bool,
    pub mcp: BTreeMap<String, McpServer>,
    pub hooks: Vec<Hook>,
    /// Whether the model is asked for lessons to remember after a session whose checks passed.
    pub asks_for_lessons: bool,
    /// Whether a turn ends without running checks, because the caller verifies the work itself.
    pub skips_checks: bool,
    /// Whether the caller commits or rolls back the changes, with no user to ask which of them are the agent's.
    pub commits_unattended: bool,
    pub mode: Mode,
    pub rules: Rules,
    /// The commands that must pass after the last change.
    pub checks: Vec<String>,
    pub breadth: Breadth,
    /// Whether a hunk that no test runs fails the turn.
    pub requires_tests: bool,
    pub gathers_evidence: bool,
    pub sandbox: SandboxChoice,
    /// How many times the model may try to fix a failed check.
    pub max_iterations: u32,
    /// How many model requests one turn may make.
    pub max_steps: u32,
    /// The most that the session may cost, in US dollars.
    pub max_cost: Option<f64>,
    /// It is there if `max_cost` is for this session and others together.
    pub shared_budget: Option<SharedBudget>,
    pub command_timeout: Duration,
    pub check_timeout: Duration,
    pub evidence_timeout: Duration,
    /// The time limit for a whole turn.
    pub turn_timeout: Option<Duration>,
    /// How long the provider may send nothing before the request is retried.
    pub stream_idle_timeout: Duration,
    /// For how long a passing fault of the provider is waited out.
    pub retry_span: Duration,
    pub embedding_model: Option<PathBuf>,
    pub ui: UiSettings,
    /// Messages that tell the user which settings were ignored, and why.
    pub notices: Vec<String>,
}

/// The settings of the terminal interface. They are personal preferences, so a project cannot set them.
#[derive(Clone)]
pub struct UiSettings {
    pub theme: Option<String>,
    pub mouse: bool,
    pub bell: bool,
    /// The keys that the user has bound to each action.
    pub keys: BTreeMap<String, String>,
    /// Whether the session is deleted on exit, as the demo's is.
    pub is_throwaway: bool,
}

impl UiSettings {
    fn from_user_config(user: &Layer) -> Self {
        Self {
            theme: user.theme.clone(),
            mouse: user.mouse.unwrap_or(true),
            bell: user.bell.unwrap_or(true),
            keys: user.keys.clone(),
            is_throwaway: false,
        }
    }
}

/// Returns an environment variable without surrounding whitespace. A blank variable counts as unset.
pub fn env_var(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    if value.trim().is_empty() { None } else { Some(value.trim().to_owned()) }
}
