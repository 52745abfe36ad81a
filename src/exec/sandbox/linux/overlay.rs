//! Overlay mounts, which let a command write to a folder without changing it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::mounts;
use crate::edit::Content;
use crate::exec::sandbox::view::OverlayMounts;

/// Mounts an overlay on `folder`, whose writes go to `layer`.
pub fn mount(folder: &Path, layer: &Path) -> io::Result<()> {
    let upper = layer.join("upper");
    let work = layer.join("work");
    fs::create_dir_all(&upper)?;
    fs::create_dir_all(&work)?;
    let options =
        format!("userxattr,lowerdir={},upperdir={},workdir={}", escape(folder), escape(&upper), escape(&work));
    Ok(mounts::mount_new("overlay", folder, &options)?)
}

fn escape(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "\\\\").replace(',', "\\,").replace(':', "\\:")
}

/// Mounts a private view. Returns the caches that got no layer, which the caller must keep read-only.
pub fn mount_view(view: &OverlayMounts) -> Result<Vec<PathBuf>> {
    // The staged files are read first, because a layer may come to cover the scratch folder.
    let mut contents = Vec::new();
    for change in &view.changes {
        contents.push(match &change.replacement {
            Some(file) => Content::read(file)?,
            None => Content::Absent,
        });
    }
    for (index, folder) in view.project.iter().enumerate() {
        mount_on_disk_or_in_memory(folder, &view.scratch.join(format!("project-{index}")))
            .with_context(|| format!("an overlay on {}", folder.display()))?;
    }
    let mut without_layer = Vec::new();
    for (index, folder) in view.caches.iter().enumerate() {
        if mount(folder, &view.scratch.join(format!("cache-{index}"))).is_err() {
            without_layer.push(folder.clone());
        }
    }
    for (change, content) in view.changes.iter().zip(contents) {
        if content != Content::Absent
            && let Some(folder) = change.path.parent()
        {
            fs::create_dir_all(folder)?;
        }
        content.write(&change.path).with_context(|| change.path.display().to_string())?;
    }
    Ok(without_layer)
}

/// A layer cannot lie on another overlay, as it would in a container, nor inside `folder`. Then a tmpfs holds it.
fn mount_on_disk_or_in_memory(folder: &Path, layer: &Path) -> io::Result<()> {
    if mount(folder, layer).is_ok() {
        return Ok(());
    }
    mounts::mount_new("tmpfs", layer, "")?;
    mount(folder, layer)
}
