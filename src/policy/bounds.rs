//! A profile's ceiling, which holds in every mode; and the rulings on calls that leave the program.

use globset::{Glob, GlobSet};

use super::action::Action;
use super::decide::{Ruling, Situation};
use crate::config::{Access, Ceiling, Profile, Rule};
use crate::exec::Confinement;
use crate::protocol::Mode;

#[derive(Clone, Default)]
pub struct Bounds {
    pub ceiling: Ceiling,
    /// A file must be in each of these to be changed.
    editable: Vec<GlobSet>,
}

#[derive(Debug)]
pub enum Outside {
    Mcp(String),
    Site { host: String, port: u16 },
    Registry,
}

impl Bounds {
    pub fn narrowed(mut self, profile: &Profile) -> Self {
        let set = |globs: &Vec<String>| GlobSet::new(globs.iter().flat_map(|glob| Glob::new(glob))).unwrap_or_default();
        self.editable.extend(profile.edits.iter().map(set));
        Self { ceiling: self.ceiling.min(profile.permission_class), ..self }
    }

    pub fn may_change(&self, name: &str) -> bool {
        self.editable.iter().all(|files| files.is_match(name))
    }

    /// Why the action is beyond these bounds, if it is.
    pub(super) fn exceeded_by(&self, action: &Action, confinement: &Confinement, has_sandbox: bool) -> Option<String> {
        let changed = || action.files.iter().filter(|file| file.access != Access::Read);
        if let Some(file) = changed().find(|file| !self.may_change(&file.name)) {
            return Some(format!("this agent may not change {}", file.name));
        }
        let only_reads = action.is_read_only() && !matches!(action.outside, Some(Outside::Mcp(_)));
        let Confinement { network, unsandboxed, writes_git, also_writable, .. } = confinement;
        let reaches_out =
            *network || *unsandboxed || *writes_git || !also_writable.is_empty() || action.outside.is_some();
        let is_recorded = action.is_edit || (has_sandbox && changed().all(|file| !file.is_ignored));
        match self.ceiling {
            _ if only_reads => None,
            Ceiling::Observe | Ceiling::Propose => Some("this agent only reads".to_owned()),
            Ceiling::MutateReversible if reaches_out || !is_recorded => {
                Some("this agent may only do what undo can take back".to_owned())
            }
            _ => None,
        }
    }
}

impl Outside {
    fn is_named_by(&self, rule: &Rule) -> bool {
        match (self, rule) {
            (Self::Mcp(name), Rule::Command(words)) => *words == [name.as_str()],
            (Self::Site { .. }, Rule::Command(words)) => *words == ["web_fetch"],
            (Self::Registry, Rule::Command(words)) => *words == ["package_search"],
            (Self::Site { host, port }, rule) => rule.names_site(host, *port),
            _ => false,
        }
    }

    pub(super) fn rule(&self, Situation { mode, rules, .. }: Situation) -> (Ruling, String) {
        let under_domain = |rule: &Rule| matches!((self, rule), (Self::Site { host, .. }, Rule::Host { name, port: None }) if host.trim_end_matches('.').ends_with(&format!(".{name}")));
        if let Some(entry) = rules.denying().find(|entry| self.is_named_by(&entry.rule) || under_domain(&entry.rule)) {
            return (Ruling::Deny, format!("the rule `{}` ({}) denies it", entry.text, entry.source.name()));
        }
        let is_allowed = mode == Mode::Bypass || rules.allowing().any(|entry| self.is_named_by(&entry.rule));
        match self {
            Self::Mcp(_) if mode == Mode::Plan => (Ruling::Deny, "plan mode only reads".to_owned()),
            _ if is_allowed => (Ruling::Allow, String::new()),
            Self::Mcp(_) => (Ruling::Ask, "an MCP tool runs outside the sandbox".to_owned()),
            _ => (Ruling::Ask, "this leaves the machine".to_owned()),
        }
    }

    pub(super) fn own_rule(&self) -> String {
        match self {
            Self::Mcp(name) => name.clone(),
            Self::Site { host, port: 80 | 443 } => format!("host:{host}"),
            Self::Site { host, port } => format!("host:{host}:{port}"),
            Self::Registry => "package_search".to_owned(),
        }
    }
}
