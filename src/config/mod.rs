//! Settings, resolved once from flags, the environment, the project and the user's file.

mod endpoint;
mod extensions;
mod home;
mod input;
mod layer;
mod profile;
mod rule;
mod trust;

use std::collections::BTreeMap;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub use endpoint::{Endpoint, Prices};
pub use extensions::{Hook, HookEvent, McpServer};
pub use home::{Home, create_private_dir, write_private};
pub use input::Input;
pub use layer::{Api, Breadth, Effort, Layer, SandboxChoice};
pub use profile::{Ceiling, Profile, front_matter, markdown_files};
pub use rule::{Access, Rule, RuleEntry, Rules, Source};
pub use trust::ProjectConfig;

use crate::protocol::Mode;

/// How the program was started: all that is needed to resolve the settings again.
#[derive(Clone)]
pub struct Launch {
    pub home: Home,
    pub folder: PathBuf,
    pub flags: Layer,
    /// Whether a person is there to answer prompts.
    pub interactive: bool,
    pub allowed_tools: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Settings {
    pub launch: Launch,
    /// The workspace, with links resolved.
    pub root: PathBuf,
    pub add_dirs: Vec<PathBuf>,
    pub endpoint: Endpoint,
    /// Of every configured provider, in use or not.
    pub api_keys: Vec<String>,
    /// The names of the configured providers.
    pub providers: Vec<String>,
    pub profile: Option<Profile>,
    /// Whether the user has trusted the project's own settings.
    pub is_trusted: bool,
    pub mcp: BTreeMap<String, McpServer>,
    pub hooks: Vec<Hook>,
    /// Whether a session that passed is followed by a request for lessons.
    pub reflects: bool,
    /// For a role whose work is judged elsewhere.
    pub skips_checks: bool,
    /// For a role whose changes are committed or rolled back with nobody to ask whose they are.
    pub commits_unattended: bool,
    pub mode: Mode,
    pub rules: Rules,
    pub checks: Vec<String>,
    pub breadth: Breadth,
    pub sandbox: SandboxChoice,
    pub max_iterations: u32,
    pub max_steps: u32,
    pub max_cost: Option<f64>,
    pub command_timeout: Duration,
    pub check_timeout: Duration,
    pub total_timeout: Option<Duration>,
    pub stream_idle: Duration,
    pub embedding_model: Option<PathBuf>,
    pub look: Look,
    /// What was ignored, and why.
    pub notices: Vec<String>,
}

/// The screen's settings. They are a matter of the user's taste, so no project sets them.
#[derive(Clone)]
pub struct Look {
    pub theme: Option<String>,
    pub mouse: bool,
    pub bell: bool,
    pub keys: BTreeMap<String, String>,
    /// The session is not kept, as in the demo.
    pub is_throwaway: bool,
}

impl Launch {
    pub fn root(&self) -> Result<PathBuf> {
        existing_folder(&self.folder).context("cannot use the workspace")
    }

    pub fn resolve(&self) -> Result<Settings> {
        let root = self.root()?;
        self.flags.validate()?;
        // Git and every walk of the tree would wait on it for ever.
        for name in [".gitignore", ".ignore"] {
            let is_fifo = root.join(name).metadata().is_ok_and(|file| file.file_type().is_fifo());
            ensure!(!is_fifo, "{name} is a named pipe, not a file; remove it");
        }
        let user = Layer::load(&self.home.config_file())?;
        let usual_mode = user.mode.unwrap_or(if self.interactive { Mode::Default } else { Mode::Auto });
        let project = ProjectConfig::load(&root, &self.home)?;
        let is_trusted = project.as_ref().is_some_and(ProjectConfig::is_trusted);
        let (project, notices) = project.map(|project| project.effective(&user, usual_mode)).unwrap_or_default();

        let mut rules = Rules::default();
        let saved = Layer::load(&self.home.saved_rules(&root))?;
        for (layer, source) in
            [(&self.flags, Source::Flag), (&saved, Source::Saved), (&project, Source::Project), (&user, Source::User)]
        {
            rules.extend(layer, source)?;
        }

        // Launched in a subfolder, the repository's own limits still hold.
        for folder in up_to_repository_top(&root).skip(1) {
            rules.extend(
                &Layer { deny: Layer::load(&folder.join(".coder/config.toml"))?.deny, ..Layer::default() },
                Source::Project,
            )?;
        }

        let layers = [&self.flags, &project, &user];
        macro_rules! first {
            ($($field:tt).+) => { layers.iter().find_map(|layer| layer.$($field).+.clone()) };
        }
        let add_dirs = layers.iter().flat_map(|layer| &layer.add_dir);
        let seconds = |chosen: Option<u64>, usual: u64| Duration::from_secs(chosen.unwrap_or(usual).min(1 << 30));
        let total_s = first!(timeout_limits.total_s);
        let endpoint = Endpoint::resolve(&self.flags, [&project, &user], &self.home)?;
        let providers = layers.iter().flat_map(|layer| layer.providers.values());
        let other_keys = providers.filter_map(|provider| variable(provider.api_key_env.as_ref()?));
        let mut settings = Settings {
            add_dirs: add_dirs
                .map(|dir| existing_folder(&root.join(expand_tilde(dir))).context("add_dir"))
                .collect::<Result<_>>()?,
            api_keys: other_keys.chain(endpoint.key.clone()).collect(),
            endpoint,
            providers: layers.iter().flat_map(|layer| layer.providers.keys().cloned()).collect(),
            profile: None,
            is_trusted,
            mcp: layers.iter().rev().flat_map(|layer| layer.mcp.clone()).collect(),
            hooks: layers.iter().rev().flat_map(|layer| layer.hooks.clone()).collect(),
            reflects: first!(reflect).unwrap_or(self.interactive),
            skips_checks: false,
            commits_unattended: false,
            mode: first!(mode).unwrap_or(usual_mode),
            rules,
            checks: layers
                .iter()
                .map(|layer| layer.check.clone())
                .find(|checks| !checks.is_empty())
                .unwrap_or_default(),
            breadth: first!(validation_preference).unwrap_or(if self.interactive {
                Breadth::Targeted
            } else {
                Breadth::Standard
            }),
            sandbox: first!(sandbox).unwrap_or_default(),
            max_iterations: first!(max_iterations).unwrap_or(5),
            max_steps: first!(max_steps).unwrap_or(200),
            max_cost: first!(max_cost),
            command_timeout: seconds(first!(timeout_limits.command_s), 120),
            check_timeout: seconds(first!(timeout_limits.check_s), 900),
            total_timeout: (total_s.is_some() || !self.interactive).then(|| seconds(total_s, 3600)),
            stream_idle: seconds(first!(timeout_limits.stream_idle_s), 300),
            embedding_model: user.embedding_model.as_deref().map(expand_tilde),
            look: Look {
                theme: user.theme.clone(),
                mouse: user.mouse != Some(false),
                bell: user.bell != Some(false),
                keys: user.keys.clone(),
                is_throwaway: false,
            },
            notices,
            launch: self.clone(),
            root,
        };
        settings.profile = first!(agent).map(|name| Profile::named(&name, &settings)).transpose()?;
        if let Some(profile) = &settings.profile {
            settings.endpoint.model =
                self.flags.model.clone().or(profile.model.clone()).unwrap_or(settings.endpoint.model);
        }
        Ok(settings)
    }
}

/// `folder`, and those above it within its git repository.
pub fn up_to_repository_top(folder: &Path) -> impl Iterator<Item = &Path> {
    let top = folder.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    folder.ancestors().take(top + 1)
}

/// The top of `folder`'s repository, unless that is a home folder kept in git.
pub fn project_root(folder: &Path) -> &Path {
    up_to_repository_top(folder).last().filter(|top| Some(*top) != user_home().as_deref()).unwrap_or(folder)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn existing_folder(path: &Path) -> Result<PathBuf> {
    let folder = path.canonicalize().with_context(|| path.display().to_string())?;
    ensure!(folder.is_dir(), "{} is not a folder", path.display());
    folder.read_dir().with_context(|| path.display().to_string())?;
    Ok(folder)
}

pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home))
}

pub fn expand_tilde(path: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().and_then(|rest| Some((user_home()?, rest))) {
        Some((home, rest)) => home.join(rest),
        None => path.to_owned(),
    }
}
