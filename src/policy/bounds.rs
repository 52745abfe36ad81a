//! The limits that an agent's profile sets. They hold in every mode, and no rule lifts them.

use globset::{Glob, GlobSet};

use super::action::{Action, FileUse};
use super::outside::Outside;
use crate::config::{Access, PermissionClass, PrivateCopy, Profile};
use crate::exec::Confinement;
use crate::logging::LogError;

/// The most that an agent may do. The default sets no limit.
#[derive(Clone, Default)]
pub struct Bounds {
    pub permission_class: PermissionClass,
    /// A file may be changed only if it matches every one of these sets.
    editable: Vec<GlobSet>,
    /// A task may do nothing that could reach the files of which this is a copy.
    copy: Option<PrivateCopy>,
}

impl Bounds {
    pub fn within(copy: Option<PrivateCopy>) -> Self {
        Self { copy, ..Self::default() }
    }

    /// Adds a profile's limits to these, so that a sub-agent can never do more than its parent.
    pub fn narrowed(mut self, profile: &Profile) -> Self {
        if let Some(patterns) = &profile.edits {
            // A pattern that cannot be used matches nothing, which errs on the safe side.
            let globs =
                patterns.iter().filter_map(|pattern| Glob::new(pattern).log_error("cannot use a profile's glob"));
            self.editable.push(GlobSet::new(globs).log_error("cannot use a profile's globs").unwrap_or_default());
        }
        self.permission_class = self.permission_class.min(profile.permission_class);
        self
    }

    /// `name` is relative to the workspace.
    pub fn may_change(&self, name: &str) -> bool {
        self.editable.iter().all(|files| files.is_match(name))
    }

    /// Says why the action is beyond these bounds, if it is.
    pub(super) fn exceeded_by(&self, action: &Action, confinement: &Confinement, has_sandbox: bool) -> Option<String> {
        let changed: Vec<&FileUse> = action.files.iter().filter(|file| file.access != Access::Read).collect();
        if let Some(file) = changed.iter().find(|file| !self.may_change(&file.name)) {
            return Some(format!("this agent may not change {}", file.name));
        }
        if let Some(copy) = &self.copy {
            if changed.iter().any(|file| copy.is_original(&file.path)) {
                return Some("a task changes only its own copy of the project; use paths in the workspace".to_owned());
            }
            if confinement.writes_git || action.programs.iter().any(|program| program.writes_git) {
                return Some("a task cannot write to git's own files, which are the user's".to_owned());
            }
            if confinement.unsandboxed || confinement.grants.iter().any(|grant| grant.confinement.unsandboxed) {
                return Some("a task runs nothing outside the sandbox".to_owned());
            }
        }
        if action.is_read_only() && !matches!(action.outside, Some(Outside::Tool { .. })) {
            return None;
        }
        let reaches_beyond_files = confinement.network
            || confinement.unsandboxed
            || !confinement.also_writable.is_empty()
            || action.programs.iter().any(|program| program.writes_git || !program.requirements.purposes.is_empty())
            || action.outside.is_some();
        let is_recorded = action.is_edit || (has_sandbox && changed.iter().all(|file| !file.is_ignored));
        match self.permission_class {
            PermissionClass::Observe | PermissionClass::Propose => Some("this agent only reads".to_owned()),
            PermissionClass::MutateReversible if reaches_beyond_files || !is_recorded => {
                Some("this agent may only do what undo can take back".to_owned())
            }
            _ => None,
        }
    }
}
