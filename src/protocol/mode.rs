//! The permission modes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// The modes are ordered from the least authority to the most. A doc comment here would enter the public schemas.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Only read.
    Plan,
    /// Review edits; ask before commands that are not reads or checks.
    #[default]
    Default,
    /// Run sandboxed commands; review edits, and what commands change.
    Review,
    /// Edit and run sandboxed commands; ask only for what must be confirmed.
    Auto,
    /// Never ask.
    Bypass,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Default => "default",
            Self::Review => "review",
            Self::Auto => "auto",
            Self::Bypass => "bypass",
        }
    }

    /// The mode after this one on Shift+Tab, which never leads to bypass.
    pub fn next(self) -> Self {
        match self {
            Self::Default => Self::Review,
            Self::Review => Self::Auto,
            Self::Auto => Self::Plan,
            Self::Plan | Self::Bypass => Self::Default,
        }
    }
}
