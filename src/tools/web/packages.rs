//! Package search through each ecosystem's own client, so that the user's registry settings apply.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::text::{self, pattern};

/// Where npm has never run, the sandbox does not let it create its own cache folder.
const NPM: &str = r#"npm --json --loglevel=silent --cache "${XDG_CACHE_HOME:-$HOME/.cache}/npm""#;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ecosystem {
    Rust,
    Javascript,
    Python,
}

impl Ecosystem {
    /// To try in order. Mirrors often lack search, so the last looks up an exact name.
    pub fn commands(self, query: &str) -> Result<Vec<String>, String> {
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

    /// `name version: description`, a line each. Empty if the output holds no package.
    pub fn packages(self, output: &str) -> Vec<String> {
        let line = |name: &str, version: &str, description: &str| {
            format!("{name} {version}: {}", text::fit(description, 200)).trim_end_matches([':', ' ']).to_owned()
        };
        let pattern = match self {
            Self::Rust => pattern!(
                r#"(?m)^([\w-]+) = "([^"]+)" *#? *(.*)|^([\w-]+)(?: #.*)?\n(?<about>(?s:.*?))^version: (?<version>\S+)"#
            ),
            Self::Python => pattern!(r"(?m)^([\w.-]+) \((\S+)\)()$"),
            Self::Javascript => {
                let json: Value = serde_json::from_str(output).unwrap_or_default();
                let found = json.as_array().cloned().unwrap_or(vec![json]);
                return found
                    .iter()
                    .take(10)
                    .filter_map(|package| {
                        Some(line(
                            package["name"].as_str()?,
                            package["version"].as_str()?,
                            package["description"].as_str().unwrap_or_default(),
                        ))
                    })
                    .collect();
            }
        };
        let of = |found: regex::Captures| {
            if found.get(1).is_some() {
                line(&found[1], &found[2], &found[3])
            } else {
                line(&found[4], &found["version"], &found["about"])
            }
        };
        pattern.captures_iter(output).map(of).collect()
    }
}
