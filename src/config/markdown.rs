//! Reads Markdown files that start with YAML front matter, such as agent profiles and skills.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use regex::Captures;
use serde::de::DeserializeOwned;

use super::layer::with_suggestion;
use crate::text::pattern;

/// Parses the YAML between the `---` lines, and returns it with the text that follows.
/// An error names the line of the file at which it occurred.
pub fn front_matter<T: DeserializeOwned>(source: &str) -> Result<(T, String)> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    // Leading blank lines stay in the YAML, so that its line numbers are those of the file.
    let (yaml, body) = match pattern!(r"(?ms)\A(\s*)---[ \t]*$(.*?)^---[ \t]*$(.*)").captures(&source) {
        Some(parts) => (format!("{}{}", &parts[1], &parts[2]), parts[3].to_owned()),
        None if source.trim_start().starts_with("---") => bail!("line 1: the front matter has no closing `---`"),
        None => (String::new(), source.clone()),
    };
    let fields = serde_saphyr::from_str(&normalize_yaml(&yaml)).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let message = error.without_snippet().to_string();
        let message = pattern!(r" at line \d+, column \d+").replace(&message, "");
        anyhow!("line {line}: {}", with_suggestion(message.trim()))
    })?;
    Ok((fields, body.trim().to_owned()))
}

/// Turns the loose YAML that other programs accept into valid YAML. Keys may be in any letter case, and a description
/// may hold colons and brackets without being quoted.
fn normalize_yaml(yaml: &str) -> String {
    if yaml.trim().is_empty() {
        return "{}".to_owned();
    }
    let yaml = pattern!(r"(?m)^[A-Za-z_]+:").replace_all(yaml, |key: &Captures| key[0].to_lowercase());
    let unquoted_prose = pattern!(r#"(?m)^(description|argument-hint): +([^"'|>\s].*(?:: |\] ).*|\[.*)$"#);
    let quote = |field: &Captures| format!("{}: {}", &field[1], serde_json::json!(field[2].trim()));
    unquoted_prose.replace_all(&yaml, quote).into_owned()
}

/// Lists the `.md` files in `folder` by their lower-case names, without the extension. The folder need not exist.
pub fn markdown_files(folder: &Path) -> BTreeMap<String, PathBuf> {
    let mut files = BTreeMap::new();
    let Ok(entries) = folder.read_dir() else { return files };
    for entry in entries.flatten() {
        if let Some(file_name) = entry.file_name().to_str()
            && let Some(name) = file_name.to_lowercase().strip_suffix(".md")
        {
            files.insert(name.to_owned(), entry.path());
        }
    }
    files
}
