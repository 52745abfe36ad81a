//! A profile's ceiling, which holds in every mode.

use globset::{Glob, GlobSet};

use super::action::Action;
use super::outside::Outside;
use crate::config::{Access, Ceiling, Profile};
use crate::exec::Confinement;

#[derive(Clone, Default)]
pub struct Bounds {
    pub ceiling: Ceiling,
    /// A file must be in each of these to be changed.
    editable: Vec<GlobSet>,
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
