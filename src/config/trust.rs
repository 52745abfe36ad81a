//! A project's own settings, which can only tighten until the user trusts their content.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::layer::Timeouts;
use super::{Home, Layer, write_private};
use crate::protocol::Mode;
use crate::text;

const FILE: &str = ".coder/config.toml";

pub struct ProjectConfig {
    source: String,
    /// Files in the project that its checks and allow rules name.
    scripts: Vec<String>,
    layer: Layer,
    fingerprint: String,
    record: PathBuf,
}

impl ProjectConfig {
    pub fn load(root: &Path, home: &Home) -> Result<Option<Self>> {
        if !root.join(FILE).exists() {
            return Ok(None);
        }
        let source = text::read(&root.join(FILE)).context(FILE)?;
        let layer = Layer::parse(&source).context(FILE)?;
        let commands = layer.check.iter().chain(&layer.allow).map(|command| command.trim_start_matches("net:"));
        let words = commands.flat_map(|command| shlex::split(&command.replace([';', '&', '|', '(', ')'], " ")));
        let scripts: Vec<String> = words.flatten().filter(|word| root.join(word).is_file()).collect();

        let mut hasher = blake3::Hasher::new();
        hasher.update(source.as_bytes());
        for script in &scripts {
            let content = text::read_bytes(&root.join(script), 256 << 20).with_context(|| script.clone())?;
            hasher.update(blake3::hash(&content).as_bytes());
        }
        let fingerprint = format!("1 {}", hasher.finalize());
        Ok(Some(Self { source, scripts, layer, fingerprint, record: home.workspace(root).join("trusted") }))
    }

    /// What the user is asked to trust.
    pub fn describe(&self) -> String {
        let scripts = Some(self.scripts.join(", "))
            .filter(|scripts| !scripts.is_empty())
            .map(|scripts| format!("\n\nIt also runs: {scripts}"));
        format!("{FILE}:\n{}{}", self.source.trim(), scripts.unwrap_or_default())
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
        let mut notices = Vec::new();
        if layer.mode.take_if(|mode| *mode == Mode::Bypass).is_some() {
            notices.push(format!("Ignored mode = \"bypass\" in {FILE}: only your own flag or config can choose it."));
        }
        if trusted {
            return (layer, notices);
        }
        let loosening = [
            ("base_url", layer.base_url.take().is_some()),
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
                "it or a script that it names has changed since you trusted it"
            } else {
                "it is not trusted"
            };
            let keys = ignored.join(", ");
            notices.push(format!("Ignored {keys} in {FILE}: {why}. Use /trust or `coder-tui trust`."));
        }
        (layer, notices)
    }
}
