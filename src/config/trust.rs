//! A project's own settings, which can only tighten until the user trusts their content.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::layer::Timeouts;
use super::{Home, Layer, Profile, extensions, markdown_files, profile, write_private};
use crate::protocol::Mode;
use crate::text;

const FILE: &str = ".coder/config.toml";

const MCP_FILE: &str = ".mcp.json";

pub struct ProjectConfig {
    source: String,
    /// Files in the project that its checks and allow rules name.
    scripts: Vec<String>,
    layer: Layer,
    faults: Vec<String>,
    fingerprint: String,
    record: PathBuf,
}

impl ProjectConfig {
    pub fn load(root: &Path, home: &Home) -> Result<Option<Self>> {
        let profiles = markdown_files(&root.join(profile::FOLDER)).into_values();
        let files = [FILE, MCP_FILE]
            .map(|name| root.join(name))
            .into_iter()
            .chain(profiles)
            .filter(|file| file.exists() || file.is_symlink());
        let (mut source, mut layer, mut commands) = (String::new(), Layer::default(), Vec::new());
        let mut faults = Vec::new();
        for file in files {
            let name = file.strip_prefix(root).unwrap_or(&file).display().to_string();
            let own = text::read(&file).context(name.clone())?;
            source += &format!("{name}:\n{}\n\n", own.trim());
            match name.as_str() {
                FILE => layer = Layer::parse(&own).context(FILE)?,
                // It is other programs' file too, so a fault in it stops nothing else.
                MCP_FILE => match extensions::from_mcp_json(&own) {
                    Ok(servers) => layer.mcp = servers.into_iter().chain(layer.mcp).collect(),
                    Err(error) => faults.push(format!("Ignored {MCP_FILE}: {error:#}.")),
                },
                _ => commands.extend(Profile::parse("", &name, &own).into_iter().flat_map(|profile| profile.checks)),
            }
        }
        if source.is_empty() {
            return Ok(None);
        }
        commands.extend(layer.hooks.iter().map(|hook| hook.command.clone()));
        commands.extend(layer.mcp.values().flat_map(|server| server.command.iter().chain(&server.args).cloned()));
        let commands =
            layer.check.iter().chain(&layer.allow).chain(&commands).map(|command| command.trim_start_matches("net:"));
        // A file that a command only writes, such as a hook's log, is no script.
        let commands = commands.map(|command| text::pattern!(r">>?\s*[\w./-]+|[;&|()]").replace_all(command, " "));
        let words = commands.flat_map(|command| shlex::split(&command));
        let scripts: Vec<String> =
            words.flatten().filter(|word| !word.starts_with('/') && root.join(word).is_file()).collect();

        let mut hasher = blake3::Hasher::new();
        hasher.update(source.as_bytes());
        for script in &scripts {
            let content = text::read_bytes(&root.join(script), 256 << 20).with_context(|| script.clone())?;
            hasher.update(blake3::hash(&content).as_bytes());
        }
        let fingerprint = format!("1 {}", hasher.finalize());
        Ok(Some(Self { faults, source, scripts, layer, fingerprint, record: home.workspace(root).join("trusted") }))
    }

    /// What the user is asked to trust.
    pub fn describe(&self) -> String {
        let scripts = Some(self.scripts.join(", "))
            .filter(|scripts| !scripts.is_empty())
            .map(|scripts| format!("\n\nIt also runs: {scripts}"));
        format!("{}{}", self.source.trim(), scripts.unwrap_or_default())
    }

    pub fn is_trusted(&self) -> bool {
        text::read(&self.record).is_ok_and(|stored| stored == self.fingerprint)
    }

    pub fn trust(&self) -> Result<()> {
        write_private(&self.record, self.fingerprint.as_bytes()).with_context(|| self.record.display().to_string())
    }

    /// The settings that apply, and notices about the rest.
    pub(super) fn effective(self, user: &Layer, usual_mode: Mode) -> (Layer, Vec<String>) {
        let (trusted, changed) = (self.is_trusted(), self.record.exists());
        let mut layer = self.layer;
        let mut notices = self.faults;
        if layer.mode.take_if(|mode| *mode == Mode::Bypass).is_some() {
            notices.push(format!("Ignored mode = \"bypass\" in {FILE}: only your own flag or config can choose it."));
        }
        if trusted {
            return (layer, notices);
        }
        let loosening = [
            ("base_url", layer.base_url.take().is_some()),
            ("provider", layer.provider.take().is_some() | !std::mem::take(&mut layer.providers).is_empty()),
            ("MCP servers", !std::mem::take(&mut layer.mcp).is_empty()),
            ("hooks", !std::mem::take(&mut layer.hooks).is_empty()),
            ("agent", layer.agent.take().is_some()),
            ("reflect", layer.reflect.take_if(|reflects| *reflects).is_some()),
            ("model", layer.model.take().is_some()),
            ("effort", layer.effort.take().is_some()),
            ("context_window", layer.context_window.take().is_some()),
            ("api", layer.api.take().is_some()),
            ("mode", layer.mode.take_if(|mode| *mode > usual_mode).is_some()),
            ("allow", !std::mem::take(&mut layer.allow).is_empty()),
            ("check", !std::mem::take(&mut layer.check).is_empty()),
            ("add_dir", !std::mem::take(&mut layer.add_dir).is_empty()),
            ("sandbox", layer.sandbox.take().is_some()),
            ("validation_preference", layer.validation_preference.take().is_some()),
            ("timeout_limits", std::mem::take(&mut layer.timeout_limits) != Timeouts::default()),
            ("max_steps", layer.max_steps.take_if(|n| *n > user.max_steps.unwrap_or(200)).is_some()),
            ("max_iterations", layer.max_iterations.take_if(|n| *n > user.max_iterations.unwrap_or(5)).is_some()),
            ("max_cost", layer.max_cost.take_if(|cost| user.max_cost.is_some_and(|limit| *cost > limit)).is_some()),
        ];
        let ignored: Vec<&str> = loosening.iter().filter(|(_, set)| *set).map(|(key, _)| *key).collect();
        if !ignored.is_empty() {
            let why = if changed {
                "they or a script that they name changed since you trusted them"
            } else {
                "they are not trusted"
            };
            let keys = ignored.join(", ");
            notices.push(format!(
                "Ignored {keys} in this project's own settings: {why}. Use /trust or `coder-tui trust`."
            ));
        }
        (layer, notices)
    }
}
