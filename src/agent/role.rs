//! What an agent is for and may do at most: its profile's limits within its parent's.

use crate::config::{Ceiling, Profile};
use crate::policy::Bounds;

#[derive(Default)]
pub struct Role {
    pub profile: Option<Profile>,
    pub bounds: Bounds,
    pub is_sub_agent: bool,
}

impl Role {
    pub fn of(profile: Option<Profile>, parent: Option<&Self>) -> Self {
        let bounds = parent.map(|parent| parent.bounds.clone()).unwrap_or_default();
        Self { bounds: profile.iter().fold(bounds, Bounds::narrowed), profile, is_sub_agent: parent.is_some() }
    }

    pub fn offers(&self, tool: &str) -> bool {
        let least = match tool {
            "apply_patch" | "edit_lines" => Ceiling::Propose,
            _ if tool.starts_with("mcp__") => Ceiling::MutateIrreversible,
            _ => Ceiling::Observe,
        };
        self.bounds.ceiling >= least
            && self
                .profile
                .iter()
                .filter_map(|profile| profile.tools.as_ref())
                .all(|tools| tools.iter().any(|name| name == tool))
    }

    pub fn checks(&self) -> &[String] {
        self.profile.as_ref().map_or(&[], |profile| &profile.checks)
    }
}
