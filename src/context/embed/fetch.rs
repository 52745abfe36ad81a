//! Finds the embedding model's files, or downloads them from the Hugging Face hub.
//!
//! The `hf-hub` crate is not used, because it would add about 50 crates in order to fetch three files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest;

use super::Source;
use crate::config::env_var;
use crate::{net, text};

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
const FILES: [PinnedFile; 3] = [
    PinnedFile {
        name: "config.json",
        bytes: 612,
        sha256: "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    },
    PinnedFile {
        name: "tokenizer.json",
        bytes: 466_247,
        sha256: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    },
    PinnedFile {
        name: "model.safetensors",
        bytes: 90_868_376,
        sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    },
];
/// Progress is reported only for a file that is larger than this.
const LARGE_FILE_BYTES: u64 = 1 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(300);

/// One of the model's files, as it is at [`REVISION`].
struct PinnedFile {
    name: &'static str,
    bytes: u64,
    sha256: &'static str,
}

impl PinnedFile {
    /// Goes by the size alone, since a download is checked before it gets its name. That still finds a proxy's page
    /// that a release without the check has stored.
    fn is_in(&self, folder: &Path) -> bool {
        folder.join(self.name).metadata().is_ok_and(|file| file.len() == self.bytes)
    }
}

/// Returns the folder that holds the model, after downloading it if necessary.
/// Returns `None` if the user has turned embeddings off, or has forbidden the download with `HF_HUB_OFFLINE`.
pub fn model_folder(source: &Source, report: &dyn Fn(String)) -> Result<Option<PathBuf>> {
    let download_folder = match source {
        Source::Off => return Ok(None),
        // The user's own folder may hold another model, so it is not held to the pins.
        Source::Folder(folder) => {
            let names = FILES.map(|file| file.name);
            let has_all = names.iter().all(|name| folder.join(name).is_file());
            ensure!(has_all, "{} must contain {}", folder.display(), names.join(", "));
            return Ok(Some(folder.clone()));
        }
        Source::Hub(folder) => folder.join(MODEL.replace('/', "--")),
    };
    for folder in [Some(download_folder.clone()), folder_in_hub_cache()].into_iter().flatten() {
        if FILES.iter().all(|file| file.is_in(&folder)) {
            return Ok(Some(folder));
        }
    }
    if is_offline() {
        return Ok(None);
    }
    std::fs::create_dir_all(&download_folder)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for file in FILES.iter().filter(|file| !file.is_in(&download_folder)) {
        runtime
            .block_on(download(file, &download_folder, report))
            .with_context(|| format!("downloading {MODEL}/{}", file.name))?;
    }
    Ok(Some(download_folder))
}

fn is_offline() -> bool {
    env_var("HF_HUB_OFFLINE").is_some_and(|value| !["0", "false"].contains(&value.to_lowercase().as_str()))
}

/// Returns the folder into which Hugging Face's own tools would have downloaded this revision.
fn folder_in_hub_cache() -> Option<PathBuf> {
    let cache = if let Some(cache) = env_var("HF_HUB_CACHE") {
        PathBuf::from(cache)
    } else if let Some(home) = env_var("HF_HOME") {
        Path::new(&home).join("hub")
    } else if let Some(caches) = env_var("XDG_CACHE_HOME") {
        Path::new(&caches).join("huggingface/hub")
    } else {
        std::env::home_dir()?.join(".cache/huggingface/hub")
    };
    Some(cache.join(format!("models--{}/snapshots/{REVISION}", MODEL.replace('/', "--"))))
}

/// Downloads one of the model's files. It appears in `folder` only once it is complete and has the right hash.
async fn download(pinned: &PinnedFile, folder: &Path, report: &dyn Fn(String)) -> Result<()> {
    const NOT_THE_FILE: &str = "what came is not the expected file; a proxy may have answered in the hub's place";
    let hub = env_var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    let client = net::client_builder(&hub).read_timeout(READ_TIMEOUT).build()?;
    let mut request = client.get(format!("{}/{MODEL}/resolve/{REVISION}/{}", hub.trim_end_matches('/'), pinned.name));
    if let Some(token) = env_var("HF_TOKEN") {
        request = request.bearer_auth(token);
    }
    let mut response = request.send().await?.error_for_status()?;

    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let mut hasher = digest::Context::new(&digest::SHA256);
    let mut received = 0;
    let mut reported_quarter = None;
    while let Some(chunk) = response.chunk().await? {
        received += chunk.len() as u64;
        ensure!(received <= pinned.bytes, NOT_THE_FILE);
        hasher.update(&chunk);
        file.write_all(&chunk)?;
        let percent = 100 * received / pinned.bytes;
        if pinned.bytes > LARGE_FILE_BYTES && reported_quarter != Some(percent / 25) {
            reported_quarter = Some(percent / 25);
            report(format!("Downloading the embedding model ({}), once: {percent}%", text::size(pinned.bytes)));
        }
    }
    let hash: String = hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    ensure!(hash == pinned.sha256, NOT_THE_FILE);
    file.persist(folder.join(pinned.name))?;
    Ok(())
}
