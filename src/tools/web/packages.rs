//! Searches for packages with each ecosystem's own client, so that the user's registry settings apply.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::text::{self, pattern};

/// The cache is moved, because the sandbox would not let npm create its default cache folder if that is missing.
const NPM: &str = r#"npm --json --loglevel=silent --cache "${XDG_CACHE_HOME:-$HOME/.cache}/npm""#;
const MAX_NPM_PACKAGES: usize = 10;
const MAX_DESCRIPTION_WIDTH: usize = 200;

// A doc comment on this type would become part of the schema that the model is sent.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ecosystem {
    Rust,
    Javascript,
    Python,
}

impl Ecosystem {
    /// Returns the shell commands to try, in order. Many mirrors cannot search, so the last looks up an exact name.
    pub fn commands(self, query: &str) -> Result<Vec<String>, String> {
        // The query is put between single quotes in a command, so it must not contain any.
        if !pattern!(r"^[@\w][\w@/. -]{0,99}$").is_match(query) {
            return Err("a query is up to 100 letters, digits, spaces and `@/._-`".to_owned());
        }
        let name = query.trim().replace(' ', "-");
        Ok(match self {
            Self::Rust => vec![format!("cargo search --limit 10 -- '{query}'"), format!("cargo info -- '{name}'")],
            Self::Javascript => {
                vec![format!("{NPM} search -- '{query}'"), format!("{NPM} view -- '{name}' name version description")]
            }
            Self::Python => vec![format!("python3 -m pip index versions -- '{name}'")],
        })
    }

    /// Parses the output of one of the commands into a line of `name version: description` for each package.
    pub fn packages(self, output: &str) -> Vec<String> {
        match self {
            Self::Rust => parse_cargo(output),
            Self::Javascript => parse_npm(output),
            Self::Python => parse_pip(output),
        }
    }
}

fn parse_cargo(output: &str) -> Vec<String> {
    // The first alternative is a line of `cargo search`, and the second is the output of `cargo info`.
    let package = pattern!(
        r#"(?m)^([\w-]+) = "([^"]+)" *#? *(.*)|^(?<name>[\w-]+)(?: #.*)?\n(?<about>(?s:.*?))^version: (?<version>\S+)"#
    );
    let mut packages = Vec::new();
    for found in package.captures_iter(output) {
        packages.push(match found.name("name") {
            Some(name) => describe(name.as_str(), &found["version"], &found["about"]),
            None => describe(&found[1], &found[2], &found[3]),
        });
    }
    packages
}

fn parse_npm(output: &str) -> Vec<String> {
    // `npm search` prints an array, and `npm view` prints one object. Any other output holds no package.
    let found = match serde_json::from_str(output) {
        Ok(Value::Array(packages)) => packages,
        Ok(package) => vec![package],
        Err(_) => Vec::new(),
    };
    let mut packages = Vec::new();
    for package in found.iter().take(MAX_NPM_PACKAGES) {
        if let Some(name) = package["name"].as_str()
            && let Some(version) = package["version"].as_str()
        {
            packages.push(describe(name, version, package["description"].as_str().unwrap_or_default()));
        }
    }
    packages
}

fn parse_pip(output: &str) -> Vec<String> {
    let package = pattern!(r"(?m)^([\w.-]+) \((\S+)\)$");
    package.captures_iter(output).map(|found| describe(&found[1], &found[2], "")).collect()
}

fn describe(name: &str, version: &str, description: &str) -> String {
    let description = text::fit(description, MAX_DESCRIPTION_WIDTH);
    format!("{name} {version}: {description}").trim_end_matches([':', ' ']).to_owned()
}
