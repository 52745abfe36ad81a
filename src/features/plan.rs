//! `features init`: the project manager's list and the architect's layout, each approved by the user.

use anyhow::{Context, Result, bail};

use super::list::{List, Status};
use super::roles::Role;
use super::{Interruption, LIST, Project};
use crate::store::Hash;
use crate::text;

const SPECS: [&str; 2] = ["app_spec.md", "app_spec.txt"];
const LAYOUT: [&str; 3] = [".ai/architecture.md", "init.sh", "CORE_GUIDELINES.md"];
/// Stands for a feature's id in the record of planning.
pub const PLANNING: &str = "planning";
const TRIES: usize = 3;

impl Project<'_> {
    pub async fn init(&mut self, named: Option<String>) -> Result<()> {
        let in_any_case = |wanted: &str| {
            self.settings
                .root
                .read_dir()
                .ok()?
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok())
                .find(|name| name.eq_ignore_ascii_case(wanted))
        };
        let name = named
            .or_else(|| self.progress.spec.clone().map(|(name, _)| name))
            .or_else(|| SPECS.into_iter().find_map(in_any_case));
        let name = name.with_context(|| {
            format!(
                "there is no {} here; write one, or name the spec: `coder-tui features init FILE`",
                SPECS.join(" or ")
            )
        })?;
        let spec = self.read_spec(&name)?;
        anyhow::ensure!(!spec.is_empty(), "{name} is empty");
        self.need_key()?;
        // What an interrupted `init` left was never approved.
        self.roll_back(PLANNING)?;
        let before = if self.path(LIST).exists() { Some(self.list()?) } else { None };
        if before.is_none() {
            self.progress.forget_features();
        }
        let hash = Hash::of(spec.as_bytes());
        if before.is_none() || self.progress.spec.as_ref().is_some_and(|(_, approved)| *approved != hash) {
            let job = if before.is_some() {
                "The spec has changed. Bring the feature list in line with it."
            } else {
                "Write the feature list for this spec."
            };
            self.propose(
                Role::ProjectManager,
                &format!("{job}\n\n<spec from=\"{name}\">\n{spec}\n</spec>"),
                |project| project.vet_list(before.as_ref()),
            )
            .await?;
        }
        self.list()?;
        self.progress.spec = Some((name.clone(), hash));
        self.progress.save()?;
        let lacking = |project: &Self| LAYOUT.into_iter().find(|name| !project.path(name).is_file());
        if lacking(self).is_some() {
            let task =
                format!("Lay out the project for this spec and {LIST}.\n\n<spec from=\"{name}\">\n{spec}\n</spec>");
            self.propose(Role::Architect, &task, |project| {
                lacking(project).map_or(Ok(()), |name| bail!("{name} is missing"))
            })
            .await?;
        }
        Ok(())
    }

    fn read_spec(&self, name: &str) -> Result<String> {
        Ok(text::read(&self.path(name))
            .with_context(|| format!("cannot read the spec {name}"))?
            .replace("\r\n", "\n")
            .trim()
            .to_owned())
    }

    pub(super) fn spec_has_changed(&self) -> bool {
        self.progress.spec.as_ref().is_some_and(|(name, approved)| {
            self.read_spec(name).is_ok_and(|spec| Hash::of(spec.as_bytes()) != *approved)
        })
    }

    pub(super) fn need_key(&self) -> Result<()> {
        self.settings.endpoint.require_key()
    }

    fn vet_list(&self, before: Option<&List>) -> Result<()> {
        let list = List::load(&self.path(LIST))?;
        self.progress.clone().guard_core(&list)?;
        let status_before =
            |id: &str| before.and_then(|before| before.get(id).ok()).map_or(Status::Pending, |feature| feature.status);
        match list
            .features
            .iter()
            .find(|feature| ![Status::Pending, status_before(&feature.id)].contains(&feature.status))
        {
            Some(moved) => bail!("{} must be pending, or keep its status: only the program moves it on", moved.id),
            None => Ok(()),
        }
    }

    /// Keeps the role's work only if it is sound and the user approves it.
    async fn propose(&mut self, role: Role, task: &str, vet: impl Fn(&Self) -> Result<()>) -> Result<()> {
        self.progress.of(PLANNING).work = None;
        let mut fault = None;
        for _ in 0..TRIES {
            let task = fault
                .take()
                .map_or(task.to_owned(), |fault| format!("{task}\n\nYour last try has this fault; mend it: {fault}"));
            let report = self.play(role, PLANNING, &task, None).await?;
            fault = vet(self).err().map(|error| format!("{error:#}. {}", report.blockers.join(" ")));
            if fault.is_none() || !report.blockers.is_empty() {
                break;
            }
        }
        let diff = self.diff(PLANNING)?;
        let refusal = fault.or_else(|| {
            (!diff.is_empty() && !self.overseer.agrees(&format!("{diff}\nKeep this?")))
                .then(|| "Not approved; change the spec, or pass --yes.".to_owned())
        });
        if refusal.is_some() {
            self.roll_back(PLANNING)?;
        }
        self.progress.of(PLANNING).work = None;
        self.progress.save()?;
        refusal.map_or(Ok(()), |why| bail!(Interruption(why)))
    }
}
