//! Locates the user's config and the program's state, and writes files that only the user can read.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;

use super::{ANTHROPIC, Api, Layer, Login, OPENAI, Vendor};
use crate::logging::LogError;
use crate::text;

/// The program's own folders.
#[derive(Clone)]
pub struct Home {
    /// Holds what the user writes: the config file, keys and sign-ins, themes and profiles.
    pub config: PathBuf,
    /// Holds what the program writes, such as sessions and logs.
    pub state: PathBuf,
}

impl Home {
    /// Uses `CODER_TUI_HOME` if it is set, and otherwise the platform's standard folders.
    pub fn locate() -> Result<Self> {
        if let Some(folder) = super::env_var("CODER_TUI_HOME") {
            return Ok(Self::at(&std::path::absolute(folder)?));
        }
        let platform = etcetera::choose_base_strategy().context("cannot find your home folder; set CODER_TUI_HOME")?;
        let state = platform.state_dir().unwrap_or_else(|| platform.data_dir());
        Ok(Self { config: platform.config_dir().join("coder-tui"), state: state.join("coder-tui") })
    }

    /// Keeps both the config and the state in `folder`.
    pub fn at(folder: &Path) -> Self {
        Self { config: folder.to_owned(), state: folder.to_owned() }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Returns the file of the sign-in with ChatGPT.
    pub fn login_file(&self) -> PathBuf {
        self.config.join("logins/chatgpt.json")
    }

    /// Returns the file of the sign-in to an MCP server. It goes by the address, so that no other server gets the tokens.
    pub fn mcp_login_file(&self, url: &str) -> PathBuf {
        self.config.join(format!("logins/mcp-{}.json", &blake3::hash(url.as_bytes()).to_hex()[..32]))
    }

    /// Returns the file of the catalogue that `models --refresh` downloads.
    pub fn catalog_file(&self) -> PathBuf {
        self.state.join("catalog.json")
    }

    /// Returns the folder that has a subfolder for each workspace.
    pub fn workspaces(&self) -> PathBuf {
        self.state.join("workspaces")
    }

    /// Returns the folder that has a subfolder for each task.
    pub fn tasks(&self) -> PathBuf {
        self.state.join("tasks")
    }

    /// Returns the folder of the task in whose copy `path` lies, if there is one.
    pub fn task_folder_around(&self, path: &Path) -> Option<PathBuf> {
        let tasks = self.tasks().canonicalize().ok()?;
        Some(tasks.join(path.strip_prefix(&tasks).ok()?.iter().next()?))
    }

    /// Returns the folder for the state of the workspace at `root`. A task's state goes when the task does.
    pub fn workspace(&self, root: &Path) -> PathBuf {
        let parent = self.task_folder_around(root).map_or_else(|| self.workspaces(), |task| task.join("workspaces"));
        parent.join(&blake3::hash(root.as_os_str().as_bytes()).to_hex()[..16])
    }

    /// Returns the file of rules that the user granted "always in this project".
    /// They are personal, so they are kept outside the repository.
    pub fn saved_rules(&self, root: &Path) -> PathBuf {
        self.shared_state(root, "rules.toml")
    }

    pub(super) fn stored_key(&self, vendor: &Vendor) -> Option<String> {
        let path = self.config.join(vendor.key_file);
        if !path.exists() {
            return None;
        }
        let key = text::read(&path).log_error("cannot read the stored API key")?;
        if key.trim().is_empty() { None } else { Some(key.trim().to_owned()) }
    }

    /// Returns the stored API keys and ChatGPT's tokens, whether or not they are in use.
    pub(super) fn stored_secrets(&self) -> Vec<String> {
        let mut secrets: Vec<String> =
            [OPENAI, ANTHROPIC].iter().filter_map(|vendor| self.stored_key(vendor)).collect();
        if let Some(tokens) =
            Login::load(&self.login_file()).log_error("cannot read the sign-in").and_then(|login| login.tokens)
        {
            secrets.extend([tokens.access_token, tokens.refresh_token]);
        }
        secrets
    }

    /// Saves an API key for later runs.
    pub fn store_key(&self, vendor: &Vendor, key: &str) -> Result<()> {
        ensure!(!key.is_empty(), "the key is empty");
        ensure!(key.bytes().all(|byte| byte.is_ascii_graphic()), "a key cannot contain spaces or non-ASCII characters");
        let path = self.config.join(vendor.key_file);
        write_private(&path, key.as_bytes()).with_context(|| path.display().to_string())
    }

    /// Sets the endpoint and model in the user's config, keeping the rest of the file as it is.
    /// Without a `base_url`, the API's default address applies.
    pub fn store_endpoint(&self, base_url: Option<&str>, model: &str, api: Api) -> Result<()> {
        Layer { base_url: base_url.map(str::to_owned), model: Some(model.to_owned()), ..Layer::default() }
            .validate()?;
        let path = self.config_file();
        let existing = if path.exists() { text::read(&path)? } else { String::new() };
        let mut document: toml_edit::DocumentMut = existing.parse()?;
        document["base_url"] = base_url.map(toml_edit::value).unwrap_or_default();
        document["model"] = toml_edit::value(model);
        document["api"] = toml_edit::value(format!("{api:?}").to_lowercase());
        // If the config file is a symbolic link, its target is replaced and the link is kept.
        let target = path.canonicalize().unwrap_or(path);
        write_private(&target, document.to_string().as_bytes()).with_context(|| target.display().to_string())
    }
}

/// Creates a folder and its missing parents, so that only their owner can open them.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Atomically replaces a file with one that only its owner can read. Creates the folder if it is missing.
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
