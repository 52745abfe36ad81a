//! Finds the embedding model's files, or downloads them from the Hugging Face hub.
//!
//! The `hf-hub` crate is not used, because it would add about 50 crates in order to fetch three files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Source;
use crate::text;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const MAX_FILE_BYTES: u64 = 256 << 20;
/// Progress is reported only for a file that is larger than this.
const LARGE_FILE_BYTES: u64 = 1 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(300);

/// Returns the folder that holds the model, after downloading it if necessary.
/// Returns `None` if the user has turned embeddings off, or has forbidden the download with `HF_HUB_OFFLINE`.
pub fn model_folder(source: &Source, report: &dyn Fn(String)) -> Result<Option<PathBuf>> {
    let download_folder = match source {
        Source::Off => return Ok(None),
        Source::Folder(folder) => {
            ensure!(has_all_files(folder), "{} must contain {}", folder.display(), FILES.join(", "));
            return Ok(Some(folder.clone()));
        }
        Source::Hub(folder) => folder.join(MODEL.replace('/', "--")),
    };
    if has_all_files(&download_folder) {
        return Ok(Some(download_folder));
    }
    if let Some(folder) = folder_in_hub_cache()
        && has_all_files(&folder)
    {
        return Ok(Some(folder));
    }
    if is_offline() {
        return Ok(None);
    }
    std::fs::create_dir_all(&download_folder)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for name in FILES {
        runtime
            .block_on(download(name, &download_folder, report))
            .with_context(|| format!("downloading {MODEL}/{name}"))?;
    }
    Ok(Some(download_folder))
}

/// An empty variable counts as unset.
fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_offline() -> bool {
    env_var("HF_HUB_OFFLINE").is_some_and(|value| !["0", "false"].contains(&value.to_lowercase().as_str()))
}

fn has_all_files(folder: &Path) -> bool {
    FILES.iter().all(|name| folder.join(name).is_file())
}

/// Returns the folder into which Hugging Face's own tools have downloaded the model, if they have.
fn folder_in_hub_cache() -> Option<PathBuf> {
    let cache = if let Some(cache) = env_var("HF_HUB_CACHE") {
        PathBuf::from(cache)
    } else if let Some(home) = env_var("HF_HOME") {
        Path::new(&home).join("hub")
    } else {
        std::env::home_dir()?.join(".cache/huggingface/hub")
    };
    let model = cache.join(format!("models--{}", MODEL.replace('/', "--")));
    let revision = text::read(&model.join("refs/main")).ok()?;
    Some(model.join("snapshots").join(revision.trim()))
}

/// Downloads one of the model's files. It appears in `folder` only once it is complete.
async fn download(name: &str, folder: &Path, report: &dyn Fn(String)) -> Result<()> {
    let hub = env_var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    let client = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).build()?;
    let mut request = client.get(format!("{}/{MODEL}/resolve/main/{name}", hub.trim_end_matches('/')));
    if let Some(token) = env_var("HF_TOKEN") {
        request = request.bearer_auth(token);
    }
    let mut response = request.send().await?.error_for_status()?;
    let total = response.content_length().unwrap_or(0);

    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let mut received = 0;
    let mut reported_quarter = None;
    while let Some(chunk) = response.chunk().await? {
        received += chunk.len() as u64;
        ensure!(received <= MAX_FILE_BYTES, "the file is larger than {}", text::size(MAX_FILE_BYTES));
        file.write_all(&chunk)?;
        if total > LARGE_FILE_BYTES {
            let percent = 100 * received / total;
            if reported_quarter != Some(percent / 25) {
                reported_quarter = Some(percent / 25);
                report(format!("Downloading the embedding model ({}), once: {percent}%", text::size(total)));
            }
        }
    }
    file.persist(folder.join(name))?;
    Ok(())
}
