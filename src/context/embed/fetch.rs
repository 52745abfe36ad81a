//! Finds the model's files, or downloads them from the Hugging Face hub. `hf-hub` would add some 50 crates for three files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Source;
use crate::text;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const MAX_FILE_BYTES: u64 = 256 << 20;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_complete(folder: &Path) -> bool {
    FILES.iter().all(|name| folder.join(name).is_file())
}

/// `None` where the user has switched the model off or is offline by choice.
pub fn folder(source: Source, report: &dyn Fn(String)) -> Result<Option<PathBuf>> {
    let own = match source {
        Source::Off => return Ok(None),
        Source::Folder(folder) => {
            ensure!(is_complete(&folder), "{} lacks one of {}", folder.display(), FILES.join(", "));
            return Ok(Some(folder));
        }
        Source::Hub(folder) => folder.join(MODEL.replace('/', "--")),
    };
    let found = [Some(own.clone()), in_hub_cache()].into_iter().flatten().find(|folder| is_complete(folder));
    if found.is_some()
        || variable("HF_HUB_OFFLINE").is_some_and(|value| !["0", "false"].contains(&value.to_lowercase().as_str()))
    {
        return Ok(found);
    }
    std::fs::create_dir_all(&own)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    FILES.iter().try_for_each(|name| {
        runtime.block_on(download(name, &own, report)).with_context(|| format!("downloading {MODEL}/{name}"))
    })?;
    Ok(Some(own))
}

fn in_hub_cache() -> Option<PathBuf> {
    let home =
        || variable("HF_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache/huggingface")));
    let model = variable("HF_HUB_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(home()?.join("hub")))?
        .join(format!("models--{}", MODEL.replace('/', "--")));
    Some(model.join("snapshots").join(text::read(&model.join("refs/main")).ok()?.trim()))
}

async fn download(name: &str, folder: &Path, report: &dyn Fn(String)) -> Result<()> {
    let hub = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(300))
        .build()?;
    let request = variable("HF_TOKEN").into_iter().fold(
        client.get(format!("{}/{MODEL}/resolve/main/{name}", hub.trim_end_matches('/'))),
        reqwest::RequestBuilder::bearer_auth,
    );
    let (mut response, mut file, mut received) =
        (request.send().await?.error_for_status()?, tempfile::NamedTempFile::new_in(folder)?, 0);
    let (total, mut reported) = (response.content_length().filter(|total| *total > 1 << 20), None);
    while let Some(chunk) = response.chunk().await? {
        received += chunk.len() as u64;
        ensure!(received <= MAX_FILE_BYTES, "it is over {}", text::size(MAX_FILE_BYTES));
        file.write_all(&chunk)?;
        if let Some(total) = total.filter(|total| reported.replace(4 * received / total) != Some(4 * received / total))
        {
            report(format!(
                "Downloading the embedding model ({}), once: {}%",
                text::size(total),
                100 * received / total
            ));
        }
    }
    file.persist(folder.join(name))?;
    Ok(())
}
