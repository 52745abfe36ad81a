//! The files in `.ai/prompts/` with which a project overrides the roles' prompts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::project::Project;
use super::roles::Role;
use crate::config::{front_matter, write_private};
use crate::protocol::Level;
use crate::store::Hash;
use crate::{text, workspace};

const PROMPTS_FOLDER: &str = ".ai/prompts";

/// The project's own prompt for the role, if it has one.
pub fn override_of(role: Role, root: &Path) -> Result<Option<String>> {
    let Some(file) = file_of(role, &files_in(root)).cloned() else { return Ok(None) };
    let cannot_read = || format!("cannot read {}", show(&file));
    let source = text::read(&file).with_context(cannot_read)?;
    let (_, prompt) = front_matter::<serde::de::IgnoredAny>(&source).with_context(cannot_read)?;
    ensure!(!prompt.trim().is_empty(), "{} is empty; delete it to use the built-in prompt", show(&file));
    Ok(Some(prompt))
}

/// Names the files that override nothing, and the overrides whose built-in prompt has changed since the last run.
pub fn tell_user(project: &mut Project) -> Result<()> {
    let settings = project.settings();
    let files = files_in(&settings.root);
    for file in &files {
        let why = match Role::ALL.into_iter().find(|role| overrides(file, *role)).and_then(|role| file_of(role, &files))
        {
            Some(used) if used == file => continue,
            Some(used) => format!("{} overrides the same role", show(used)),
            None => {
                let roles = Role::ALL.map(Role::name).join(", ");
                format!("an override is named ROLE.md or ROLE_prompt.md, and the roles are {roles}")
            }
        };
        project.notify(Level::Warning, format!("{} is not used: {why}.", show(file)));
    }

    let mut built_in = BTreeMap::new();
    for role in Role::ALL {
        // An override that cannot be read stops the run here, before any work is paid for.
        if override_of(role, &settings.root)?.is_some() {
            built_in.insert(role.name().to_owned(), role.built_in_profile()?.body);
        }
    }
    let hashes = built_in.iter().map(|(role, prompt)| (role.clone(), Hash::of(prompt.as_bytes()))).collect();
    for role in project.progress_mut().record_built_in_prompts(hashes) {
        let copy = settings.launch.home.workspace(&settings.root).join(format!("built-in-{role}.md"));
        write_private(&copy, built_in[&role].as_bytes()).with_context(|| format!("cannot write {}", copy.display()))?;
        let notice = format!(
            "The built-in prompt of the role {role} has changed, and your file in {PROMPTS_FOLDER} still overrides it. \
             Compare yours with {}.",
            copy.display()
        );
        project.notify(Level::Warning, notice);
    }
    Ok(())
}

/// The folder's entries in the order of their names, without hidden ones such as `.gitkeep`.
fn files_in(root: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = workspace::entries(&root.join(PROMPTS_FOLDER)).collect();
    files.retain(|file| !name_of(file).starts_with('.'));
    files.sort();
    files
}

/// Of two overrides, the one with the shorter name counts.
fn file_of(role: Role, files: &[PathBuf]) -> Option<&PathBuf> {
    files.iter().filter(|file| overrides(file, role)).min_by_key(|file| name_of(file).len())
}

fn overrides(file: &Path, role: Role) -> bool {
    let name = name_of(file).to_lowercase().replace('-', "_");
    matches!(name.strip_prefix(role.name()), Some(".md" | "_prompt.md"))
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn show(file: &Path) -> String {
    format!("{PROMPTS_FOLDER}/{}", name_of(file))
}
