//! Loads a project's own settings. Until the user trusts them, they can restrict the agent but not give it more power.

use std::mem::take;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::layer::{DEFAULT_MAX_ITERATIONS, DEFAULT_MAX_STEPS, Timeouts};
use super::{Home, Layer, Profile, extensions, markdown_files, profile, write_private};
use crate::protocol::Mode;
use crate::text::{self, pattern};

pub(super) const CONFIG_FILE: &str = ".coder/config.toml";
const MCP_FILE: &str = ".mcp.json";
const TRUST_FILE: &str = "trusted";
const MAX_SCRIPT_BYTES: u64 = 256 << 20;

/// A project's config file, MCP servers and agent profiles, which the user trusts or distrusts as a whole.
pub struct ProjectConfig {
    /// The names and contents of the files, as they are shown to the user.
    source: String,
    /// The project's files that its checks, rules, hooks and MCP servers run.
    scripts: Vec<String>,
    layer: Layer,
    warnings: Vec<String>,
    /// A hash of `source` and the scripts, so that a change to any of them withdraws the trust.
    fingerprint: String,
    trust: TrustFiles,
}

/// The files that hold the fingerprints that the user last trusted, one for each of a repository's trees.
struct TrustFiles {
    own: PathBuf,
    existing: Vec<PathBuf>,
}

impl TrustFiles {
    /// A worktree has a file of its own beside the checkout's, as its branch may have other settings.
    fn find(root: &Path, home: &Home) -> Self {
        let own_state = home.workspace(root);
        let shared_state = home.workspace(&home.in_main_checkout(root));
        let mut own = shared_state.join(TRUST_FILE);
        if own_state != shared_state {
            own.set_extension(own_state.file_name().unwrap_or_default());
        }
        let mut existing = Vec::new();
        for folder in [own_state, shared_state] {
            let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            existing.extend(files.filter(|file| file.file_stem().is_some_and(|stem| stem == TRUST_FILE)));
        }
        Self { own, existing }
    }
}

/// The part of a project's config that applies.
#[derive(Default)]
pub(super) struct ProjectSettings {
    pub layer: Layer,
    pub is_trusted: bool,
    /// Messages that tell the user what was ignored, and why.
    pub notices: Vec<String>,
}

impl ProjectConfig {
    /// Returns `None` if the project at `root` has no settings of its own.
    pub fn load(root: &Path, home: &Home) -> Result<Option<Self>> {
        let mut files = vec![root.join(CONFIG_FILE), root.join(MCP_FILE)];
        files.extend(markdown_files(&root.join(profile::FOLDER)).into_values());
        files.retain(|file| file.exists() || file.is_symlink());
        if files.is_empty() {
            return Ok(None);
        }

        let mut source = String::new();
        let mut layer = Layer::default();
        let mut profile_checks = Vec::new();
        let mut warnings = Vec::new();
        for file in files {
            let name = file.strip_prefix(root).unwrap_or(&file).display().to_string();
            let content = text::read(&file).context(name.clone())?;
            source += &format!("{name}:\n{}\n\n", content.trim());
            match name.as_str() {
                CONFIG_FILE => layer = Layer::parse(&content).context(CONFIG_FILE)?,
                // Other programs use this file too, so an error in it is only a warning.
                MCP_FILE => match extensions::parse_mcp_json(&content) {
                    Ok(servers) => layer.mcp = servers.into_iter().chain(layer.mcp).collect(),
                    Err(error) => warnings.push(format!("Ignored {MCP_FILE}: {error:#}.")),
                },
                // An invalid profile runs nothing. Its error is reported when the profiles are listed.
                _ => {
                    if let Ok(profile) = Profile::parse("", &name, &content) {
                        profile_checks.extend(profile.checks);
                    }
                }
            }
        }
        let scripts = find_scripts(root, &layer, &profile_checks);
        let fingerprint = fingerprint(root, &source, &scripts)?;
        Ok(Some(Self { source, scripts, layer, warnings, fingerprint, trust: TrustFiles::find(root, home) }))
    }

    /// Returns the text that the user is asked to trust.
    pub fn describe(&self) -> String {
        let mut description = self.source.trim().to_owned();
        if !self.scripts.is_empty() {
            description += &format!("\n\nIt also runs: {}", self.scripts.join(", "));
        }
        description
    }

    pub fn is_trusted(&self) -> bool {
        self.trust.existing.iter().any(|file| text::read(file).is_ok_and(|stored| stored == self.fingerprint))
    }

    /// Records that the user trusts the settings and their scripts as they were loaded.
    pub fn trust(&self) -> Result<()> {
        write_private(&self.trust.own, self.fingerprint.as_bytes())
            .with_context(|| self.trust.own.display().to_string())
    }

    /// Drops the settings that the project may not make. `default_mode` is the mode that applies without the project.
    pub(super) fn into_settings(self, user: &Layer, default_mode: Mode) -> ProjectSettings {
        let is_trusted = self.is_trusted();
        let mut layer = self.layer;
        let mut notices = self.warnings;
        if layer.mode == Some(Mode::Bypass) {
            layer.mode = None;
            notices.push(format!(
                "Ignored mode = \"bypass\" in {CONFIG_FILE}: only your own flag or config can choose it."
            ));
        }
        if !is_trusted {
            let ignored = remove_settings_needing_trust(&mut layer, user, default_mode).join(", ");
            if !ignored.is_empty() {
                let reason = if self.trust.existing.is_empty() {
                    "they are not trusted"
                } else {
                    "they, or a script that they run, changed since you trusted them"
                };
                notices.push(format!(
                    "Ignored {ignored} in this project's own settings: {reason}. Use /trust or `coder-tui trust`."
                ));
            }
        }
        ProjectSettings { layer, is_trusted, notices }
    }
}

/// Finds the project's files that its commands name. Their order is part of the stored fingerprint.
fn find_scripts(root: &Path, layer: &Layer, profile_checks: &[String]) -> Vec<String> {
    let mut commands: Vec<&String> = layer.check.iter().chain(&layer.allow).chain(profile_checks).collect();
    commands.extend(layer.hooks.iter().map(|hook| &hook.command));
    for server in layer.mcp.values() {
        commands.extend(&server.command);
        commands.extend(&server.args);
    }

    // Redirections are removed, because a file that a command only writes, such as a hook's log, is not a script.
    let redirection_or_operator = pattern!(r">>?\s*[\w./-]+|[;&|()]");
    let mut scripts = Vec::new();
    for command in commands {
        let command = redirection_or_operator.replace_all(command.trim_start_matches("net:"), " ");
        let words = shlex::split(&command).unwrap_or_default();
        scripts.extend(words.into_iter().filter(|word| !word.starts_with('/') && root.join(word).is_file()));
    }
    scripts
}

/// Returns the format's version, followed by a hash of the settings and the scripts.
fn fingerprint(root: &Path, source: &str, scripts: &[String]) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(source.as_bytes());
    for script in scripts {
        let content = text::read_bytes(&root.join(script), MAX_SCRIPT_BYTES).with_context(|| script.clone())?;
        hasher.update(blake3::hash(&content).as_bytes());
    }
    Ok(format!("1 {}", hasher.finalize()))
}

/// Removes the settings that could give the agent more power than the user's own config does, and returns their names.
fn remove_settings_needing_trust(layer: &mut Layer, user: &Layer, default_mode: Mode) -> Vec<&'static str> {
    let max_steps = user.max_steps.unwrap_or(DEFAULT_MAX_STEPS);
    let max_iterations = user.max_iterations.unwrap_or(DEFAULT_MAX_ITERATIONS);
    let max_cost = user.max_cost.unwrap_or(f64::INFINITY);
    let chose_provider = layer.provider.take().is_some();
    let defined_providers = !take(&mut layer.providers).is_empty();
    let removals = [
        ("base_url", layer.base_url.take().is_some()),
        ("provider", chose_provider || defined_providers),
        ("MCP servers", !take(&mut layer.mcp).is_empty()),
        ("hooks", !take(&mut layer.hooks).is_empty()),
        ("agent", layer.agent.take().is_some()),
        ("reflect", layer.reflect.take_if(|reflects| *reflects).is_some()),
        ("model", layer.model.take().is_some()),
        ("effort", layer.effort.take().is_some()),
        ("context_window", layer.context_window.take().is_some()),
        ("api", layer.api.take().is_some()),
        ("mode", layer.mode.take_if(|mode| *mode > default_mode).is_some()),
        ("allow", !take(&mut layer.allow).is_empty()),
        ("check", !take(&mut layer.check).is_empty()),
        ("add_dir", !take(&mut layer.add_dir).is_empty()),
        ("sandbox", layer.sandbox.take().is_some()),
        ("validation_preference", layer.validation_preference.take().is_some()),
        ("evidence", layer.evidence.take().is_some()),
        ("timeout_limits", take(&mut layer.timeout_limits) != Timeouts::default()),
        ("max_steps", layer.max_steps.take_if(|steps| *steps > max_steps).is_some()),
        ("max_iterations", layer.max_iterations.take_if(|iterations| *iterations > max_iterations).is_some()),
        ("max_cost", layer.max_cost.take_if(|cost| *cost > max_cost).is_some()),
    ];
    removals.into_iter().filter(|(_, was_removed)| *was_removed).map(|(name, _)| name).collect()
}
