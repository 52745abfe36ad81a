//! Reads the config files, and combines them with the flags into the settings that apply.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::layer::{DEFAULT_MAX_ITERATIONS, DEFAULT_MAX_STEPS};
use super::paths::{ancestors_in_repository, existing_folder, expand_tilde};
use super::precedence::Layers;
use super::trust::{CONFIG_FILE, ProjectSettings};
use super::{
    Breadth, Endpoint, Home, Layer, PrivateCopy, Profile, ProjectConfig, RuleSource, Rules, Settings, UiSettings,
    env_var,
};
use crate::protocol::Mode;

const DEFAULT_COMMAND_SECONDS: u64 = 120;
const DEFAULT_CHECK_SECONDS: u64 = 900;
const DEFAULT_EVIDENCE_SECONDS: u64 = 300;
const DEFAULT_HEADLESS_TURN_SECONDS: u64 = 3600;
const DEFAULT_STREAM_IDLE_SECONDS: u64 = 300;
const DEFAULT_RETRY_SECONDS: u64 = 600;
/// A longer timeout is cut to this, so that adding it to the current time cannot overflow.
const MAX_TIMEOUT_SECONDS: u64 = 1 << 30;

/// How the program was started. It is kept so that the settings can be resolved again when a config file changes.
#[derive(Clone)]
pub struct Launch {
    pub home: Home,
    /// The workspace, as the user gave it.
    pub folder: PathBuf,
    pub flags: Layer,
    /// Whether a person is there to answer prompts.
    pub interactive: bool,
    /// The only tools that the model is offered. `None` means all of them.
    pub allowed_tools: Option<Vec<String>>,
    /// What was piped to `exec` beside its task.
    pub piped_input: Option<std::sync::Arc<str>>,
    pub worktree: Option<WorktreeInUse>,
}

/// The worktree that `--worktree` has moved the launch into.
#[derive(Clone)]
pub struct WorktreeInUse {
    pub folder: PathBuf,
    /// Messages that tell the user what of the checkout is missing there.
    pub notices: Vec<String>,
}

impl Launch {
    /// Returns the workspace folder, with symbolic links resolved.
    pub fn root(&self) -> Result<PathBuf> {
        existing_folder(&self.folder).context("cannot use the workspace")
    }

    /// Reads the config files as they are on disk, and returns the settings that apply.
    pub fn resolve(&self) -> Result<Settings> {
        let root = self.root()?;
        if let Some(copy) = PrivateCopy::around(&self.home, &root)? {
            return self.resolve_in(&copy);
        }
        self.flags.validate()?;
        refuse_piped_ignore_files(&root)?;
        let user = Layer::load(&self.home.config_file())?;
        let default_mode = user.mode.unwrap_or(if self.interactive { Mode::Default } else { Mode::Auto });
        let default_breadth = if self.interactive { Breadth::Targeted } else { Breadth::Standard };
        let project = match ProjectConfig::load(&root, &self.home)? {
            Some(config) => config.into_settings(&user, default_mode),
            None => ProjectSettings::default(),
        };
        let layers = Layers { flags: &self.flags, project: &project.layer, user: &user };
        let rules = self.load_rules(layers, &root)?;
        let endpoint = Endpoint::resolve(layers, &self.home)?;

        let mut settings = Settings {
            add_dirs: additional_folders(layers, &root)?,
            api_keys: api_keys(layers, &endpoint, &self.home),
            copy: None,
            endpoint,
            providers: layers.iter().flat_map(|layer| layer.providers.keys().cloned()).collect(),
            profile: None,
            is_trusted: project.is_trusted,
            // In reverse, so that a project's server replaces the user's server of the same name.
            mcp: layers.iter().rev().flat_map(|layer| layer.mcp.clone()).collect(),
            hooks: layers.iter().rev().flat_map(|layer| layer.hooks.clone()).collect(),
            asks_for_lessons: layers.get(|layer| layer.reflect).unwrap_or(self.interactive),
            skips_checks: false,
            commits_unattended: false,
            mode: layers.get(|layer| layer.mode).unwrap_or(default_mode),
            rules,
            checks: layers.iter().map(|layer| layer.check.clone()).find(|list| !list.is_empty()).unwrap_or_default(),
            breadth: layers.get(|layer| layer.validation_preference).unwrap_or(default_breadth),
            requires_tests: layers.iter().any(|layer| layer.require_tests),
            gathers_evidence: layers.get(|layer| layer.evidence).unwrap_or(true),
            sandbox: layers.get(|layer| layer.sandbox).unwrap_or_default(),
            max_iterations: layers.get(|layer| layer.max_iterations).unwrap_or(DEFAULT_MAX_ITERATIONS),
            max_steps: layers.get(|layer| layer.max_steps).unwrap_or(DEFAULT_MAX_STEPS),
            max_cost: layers.get(|layer| layer.max_cost),
            shared_budget: None,
            command_timeout: timeout(layers.get(|layer| layer.timeout_limits.command_s), DEFAULT_COMMAND_SECONDS),
            check_timeout: timeout(layers.get(|layer| layer.timeout_limits.check_s), DEFAULT_CHECK_SECONDS),
            evidence_timeout: timeout(layers.get(|layer| layer.timeout_limits.evidence_s), DEFAULT_EVIDENCE_SECONDS),
            turn_timeout: self.turn_timeout(layers),
            stream_idle_timeout: timeout(
                layers.get(|layer| layer.timeout_limits.stream_idle_s),
                DEFAULT_STREAM_IDLE_SECONDS,
            ),
            retry_span: timeout(layers.get(|layer| layer.timeout_limits.retry_s), DEFAULT_RETRY_SECONDS),
            embedding_model: user.embedding_model.as_deref().map(expand_tilde),
            ui: UiSettings::from_user_config(&user),
            notices: project.notices,
            launch: self.clone(),
            root,
        };
        settings.notices.extend(self.worktree.iter().flat_map(|worktree| worktree.notices.clone()));
        if let Some(name) = layers.get(|layer| layer.agent.as_deref()) {
            let profile = Profile::named(name, &settings)?;
            // A profile's model overrides the config files, but not `--model`.
            if let Some(model) = self.flags.model.as_ref().or(profile.model.as_ref()) {
                settings.endpoint.set_model(model);
            }
            settings.profile = Some(profile);
        }
        Ok(settings)
    }

    /// A task goes by the settings of the user's own tree, which it cannot change.
    fn resolve_in(&self, copy: &PrivateCopy) -> Result<Settings> {
        let original = copy.original_root();
        let mut settings = copy.adapt(Self { folder: original.to_owned(), ..self.clone() }.resolve()?);
        settings.notices.push(format!(
            "This session works in a task's private copy. To bring its changes in, use /merge in {}.",
            original.display()
        ));
        Ok(settings)
    }

    fn load_rules(&self, layers: Layers, root: &Path) -> Result<Rules> {
        let saved = Layer::load(&self.home.saved_rules(root))?;
        let mut rules = Rules::default();
        rules.extend(layers.flags, RuleSource::Flag)?;
        rules.extend(&saved, RuleSource::Saved)?;
        rules.extend(layers.project, RuleSource::Project)?;
        rules.extend(layers.user, RuleSource::User)?;

        // When the workspace is a subfolder of a repository, the deny rules of the folders above it apply too.
        for folder in ancestors_in_repository(root).skip(1) {
            let deny = Layer::load(&folder.join(CONFIG_FILE))?.deny;
            rules.extend(&Layer { deny, ..Layer::default() }, RuleSource::Project)?;
        }
        Ok(rules)
    }

    /// A turn has no time limit by default if a person is there to interrupt it.
    fn turn_timeout(&self, layers: Layers) -> Option<Duration> {
        let configured = layers.get(|layer| layer.timeout_limits.total_s);
        if configured.is_none() && self.interactive {
            return None;
        }
        Some(timeout(configured, DEFAULT_HEADLESS_TURN_SECONDS))
    }
}

/// Git and every walk of the tree would block forever on an ignore file that is a named pipe.
fn refuse_piped_ignore_files(root: &Path) -> Result<()> {
    for name in [".gitignore", ".ignore"] {
        let is_fifo = root.join(name).metadata().is_ok_and(|file| file.file_type().is_fifo());
        ensure!(!is_fifo, "{name} is a named pipe, not a file; remove it");
    }
    Ok(())
}

fn additional_folders(layers: Layers, root: &Path) -> Result<Vec<PathBuf>> {
    let folders = layers.iter().flat_map(|layer| &layer.add_dir);
    folders.map(|folder| existing_folder(&root.join(expand_tilde(folder))).context("add_dir")).collect()
}

fn api_keys(layers: Layers, endpoint: &Endpoint, home: &Home) -> Vec<String> {
    let providers = layers.iter().flat_map(|layer| layer.providers.values());
    let mut keys: Vec<String> = providers.filter_map(|provider| env_var(provider.api_key_env.as_ref()?)).collect();
    keys.extend(endpoint.secrets());
    keys.extend(home.stored_secrets());
    keys
}

fn timeout(configured_seconds: Option<u64>, default_seconds: u64) -> Duration {
    Duration::from_secs(configured_seconds.unwrap_or(default_seconds).min(MAX_TIMEOUT_SECONDS))
}
