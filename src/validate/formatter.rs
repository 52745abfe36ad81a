//! The formatter behind a format check.

use std::path::Path;

use super::{Check, quoted, read};
use crate::text::pattern;

/// A command, to run in the check's folder, that prints `file` formatted and changes nothing.
pub fn formatter(check: &Check, file: &Path) -> Option<String> {
    let name = quoted(file.to_str()?);
    let program = |pattern: &regex::Regex| {
        let found = pattern.captures(&check.command).or_else(|| pattern.captures(&check.body))?[1].to_owned();
        let local = format!("node_modules/.bin/{found}");
        Some(if check.folder.join(&local).exists() { local } else { found })
    };
    let filter = match file.extension()?.to_str()? {
        "rs" => {
            let manifests: String = file.ancestors().map(|folder| read(folder, "Cargo.toml")).collect();
            let edition = pattern!(r#"(?m)^edition *= *"(\d+)""#)
                .captures(&manifests)
                .map_or("2015".to_owned(), |edition| edition[1].to_owned());
            program(pattern!(r"(cargo fmt|rustfmt)")).map(|_| format!("rustfmt --edition {edition}"))?
        }
        "py" | "pyi" => program(pattern!(r"((?:(?:uv|poetry) run |\S*python3? -m )?[\w./]*(?:ruff format|black))\b"))
            .map(|tool| format!("{tool} -q --stdin-filename {name} -"))?,
        "go" => program(pattern!(r"\b(gofmt)\b"))?,
        _ => program(pattern!(r"([\w./]*prettier) ")).map(|tool| format!("{tool} --stdin-filepath {name}"))?,
    };
    Some(format!("{filter} < {name}"))
}
