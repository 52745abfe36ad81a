//! Finds the formatter behind a format check, so that the program can format the turn's files itself.

use std::path::Path;

use super::{Check, quote, read_or_empty};
use crate::text::pattern;

/// Returns a command that prints `file` formatted and changes nothing. It must run in the check's folder.
pub fn formatter(check: &Check, file: &Path) -> Option<String> {
    let name = quote(file.to_str()?);
    let filter = match file.extension()?.to_str()? {
        "rs" => {
            program(check, pattern!(r"(cargo fmt|rustfmt)"))?;
            format!("rustfmt --edition {}", rust_edition(file))
        }
        "py" | "pyi" => {
            let tool = pattern!(r"((?:(?:uv|poetry) run |\S*python3? -m )?[\w./]*(?:ruff format|black))\b");
            format!("{} -q --stdin-filename {name} -", program(check, tool)?)
        }
        "go" => program(check, pattern!(r"\b(gofmt)\b"))?,
        _ => format!("{} --stdin-filepath {name}", program(check, pattern!(r"([\w./]*prettier) "))?),
    };
    Some(format!("{filter} < {name}"))
}

/// Returns the program that `pattern` captures in the check, preferring the project's own copy of it.
fn program(check: &Check, pattern: &regex::Regex) -> Option<String> {
    let groups = pattern.captures(&check.command).or_else(|| pattern.captures(&check.body))?;
    let local = format!("node_modules/.bin/{}", &groups[1]);
    Some(if check.folder.join(&local).exists() { local } else { groups[1].to_owned() })
}

fn rust_edition(file: &Path) -> String {
    let manifests: String = file.ancestors().map(|folder| read_or_empty(&folder.join("Cargo.toml"))).collect();
    match pattern!(r#"(?m)^edition *= *"(\d+)""#).captures(&manifests) {
        Some(groups) => groups[1].to_owned(),
        None => "2015".to_owned(),
    }
}
