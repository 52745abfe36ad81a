//! Where the user's config and the program's state live.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use super::{Api, Layer};
use crate::text;

#[derive(Clone)]
pub struct Home {
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(folder) = super::variable("CODER_TUI_HOME") {
            return Ok(Self::at(&std::path::absolute(folder)?));
        }
        let platform = etcetera::choose_base_strategy().context("no home folder; set CODER_TUI_HOME")?;
        let state = platform.state_dir().unwrap_or_else(|| platform.data_dir());
        Ok(Self { config: platform.config_dir().join("coder-tui"), state: state.join("coder-tui") })
    }

    pub fn at(folder: &Path) -> Self {
        Self { config: folder.to_owned(), state: folder.to_owned() }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn key_file(&self) -> PathBuf {
        self.config.join("openai-api-key")
    }

    pub fn workspaces(&self) -> PathBuf {
        self.state.join("workspaces")
    }

    /// The state that belongs to the workspace at `root`.
    pub fn workspace(&self, root: &Path) -> PathBuf {
        self.workspaces().join(&blake3::hash(root.as_os_str().as_bytes()).to_hex()[..16])
    }

    /// Rules granted "always in this project". They are the user's own, so they stay out of the repository.
    pub fn saved_rules(&self, root: &Path) -> PathBuf {
        self.workspace(root).join("rules.toml")
    }

    pub(super) fn stored_key(&self) -> Option<String> {
        text::read(&self.key_file()).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
    }

    pub fn store_key(&self, key: &str) -> Result<()> {
        anyhow::ensure!(!key.is_empty(), "the key is empty");
        anyhow::ensure!(key.bytes().all(|byte| byte.is_ascii_graphic()), "a key has no spaces or accents");
        write_private(&self.key_file(), key.as_bytes()).with_context(|| self.key_file().display().to_string())
    }

    /// Sets the endpoint and model in the user's config, keeping the rest of the file as it is.
    pub fn store_endpoint(&self, base_url: &str, model: &str, api: Api) -> Result<()> {
        Layer { base_url: Some(base_url.to_owned()), model: Some(model.to_owned()), ..Layer::default() }.validate()?;
        let path = self.config_file();
        let existing = if path.exists() { text::read(&path)? } else { String::new() };
        let mut document: toml_edit::DocumentMut = existing.parse()?;
        document["base_url"] = toml_edit::value(base_url);
        document["model"] = toml_edit::value(model);
        document["api"] = toml_edit::value(format!("{api:?}").to_lowercase());
        let target = path.canonicalize().unwrap_or(path);
        write_private(&target, document.to_string().as_bytes()).with_context(|| target.display().to_string())
    }
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Replaces the file in one step, readable by its owner alone.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder).or_else(|_| {
        create_private_dir(folder)?;
        tempfile::NamedTempFile::new_in(folder)
    })?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
