//! `features init`: the project manager writes the feature list, and the architect lays out the project.
//!
//! The work of each is kept only if it is valid and the user approves it.

use anyhow::{Context, Result, bail, ensure};

use super::list::{FeatureList, Status};
use super::project::Project;
use super::roles::{Assignment, Role};
use super::spec_change::{self, SpecChange};
use super::{ARCHITECTURE_FILE, GUIDELINES_FILE, INIT_SCRIPT, Interruption, LIST_FILE, Question, history, prompts};
use crate::logging::LogError;
use crate::text;

const DEFAULT_SPECS: [&str; 2] = ["app_spec.md", "app_spec.txt"];
/// The files that the architect must write.
const LAYOUT_FILES: [&str; 3] = [ARCHITECTURE_FILE, INIT_SCRIPT, GUIDELINES_FILE];
/// Planning is recorded as if it were a feature with this id.
const PLANNING_ID: &str = "planning";
/// How many tries a role gets to produce valid files.
const MAX_TRIES: usize = 3;

/// The user's description of what to build.
struct Spec {
    name: String,
    text: String,
}

impl Spec {
    /// Line endings and surrounding blank lines are normalized, so that changing them does not count as a change.
    fn read(project: &Project, name: &str) -> Result<Self> {
        let text = text::read(&project.path(name)).with_context(|| format!("cannot read the spec {name}"))?;
        Ok(Self { name: name.to_owned(), text: text.replace("\r\n", "\n").trim().to_owned() })
    }

    /// A role's task: the instruction, followed by the spec.
    fn task(&self, instruction: &str) -> String {
        format!("{instruction}\n\n<spec from=\"{}\">\n{}\n</spec>", self.name, self.text)
    }
}

/// Writes whatever is missing of the feature list and the layout, and updates the list if the spec has changed.
pub async fn init(project: &mut Project<'_>, spec_name: Option<String>) -> Result<()> {
    let spec_name = match spec_name {
        Some(name) => name,
        None => find_spec(project)?,
    };
    let spec = Spec::read(project, &spec_name)?;
    ensure!(!spec.text.is_empty(), "{spec_name} is empty");
    project.settings().endpoint.require_key()?;
    // If an earlier `init` was interrupted, what it left behind was never approved.
    project.roll_back(PLANNING_ID)?;
    prompts::tell_user(project)?;

    if !project.path(LIST_FILE).exists() {
        project.progress_mut().reset();
        let task = spec.task("Write the feature list for this spec.");
        propose(project, Role::ProjectManager, &task, |project, _| check_list(project, None).map(|_| String::new()))
            .await?;
    } else if project.progress().spec_differs_from(&spec.text) {
        update_list(project, &spec).await?;
    }
    // Loading the approved list records its core features.
    project.load_list()?;
    project.progress_mut().approve_spec(&spec.name, &spec.text);
    project.progress_mut().end_work(PLANNING_ID)?;
    history::save(project);

    if check_layout(project).is_err() {
        let task = spec.task(&format!("Lay out the project for this spec and {LIST_FILE}."));
        propose(project, Role::Architect, &task, |project, _| check_layout(project).map(|()| String::new())).await?;
        project.progress_mut().end_work(PLANNING_ID)?;
    }
    Ok(())
}

/// Has the project manager bring the list in line with the spec, and reopens the features that this rewrites.
async fn update_list(project: &mut Project<'_>, spec: &Spec) -> Result<()> {
    let old_list = project.load_list()?;
    let task = spec.task(&spec_change::instruction(project.progress().approved_spec(), &spec.text));
    let compare =
        |project: &Project, said: &str| SpecChange::between(&old_list, &check_list(project, Some(&old_list))?, said);
    let said =
        propose(project, Role::ProjectManager, &task, |project, said| Ok(compare(project, said)?.impact())).await?;
    compare(project, &said)?.apply(project)
}

/// Whether the spec has changed since the list was approved. A spec that cannot be read counts as unchanged.
pub fn spec_has_changed(project: &Project) -> bool {
    let Some(name) = project.progress().spec_name() else { return false };
    let Some(spec) = Spec::read(project, name).log_error("cannot tell whether the spec has changed") else {
        return false;
    };
    project.progress().spec_differs_from(&spec.text)
}

pub fn is_default_spec(name: &str) -> bool {
    DEFAULT_SPECS.iter().any(|default| name.eq_ignore_ascii_case(default))
}

/// Finds the spec that was used before, or else a file with one of the default names in any letter case.
fn find_spec(project: &Project) -> Result<String> {
    if let Some(name) = project.progress().spec_name() {
        return Ok(name.to_owned());
    }
    let root = &project.settings().root;
    let entries = root.read_dir().with_context(|| format!("cannot list {}", root.display()))?;
    let names: Vec<String> = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    for default in DEFAULT_SPECS {
        if let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(default)) {
            return Ok(name.clone());
        }
    }
    bail!(
        "there is no {} here; write one, or name the spec: `coder-tui features init FILE`",
        DEFAULT_SPECS.join(" or ")
    )
}

/// Checks the project manager's list: it must be valid, keep the core features, and not advance any status.
fn check_list(project: &Project, old_list: Option<&FeatureList>) -> Result<FeatureList> {
    let list = FeatureList::load(&project.path(LIST_FILE))?;
    project.progress().check_core_features(&list)?;
    for feature in list.features() {
        let old_status = old_list.and_then(|old_list| old_list.find(&feature.id)).map(|old| old.status);
        ensure!(
            feature.status == Status::Pending || Some(feature.status) == old_status,
            "{} must be pending, or keep its status: only the program moves it on",
            feature.id
        );
    }
    Ok(list)
}

fn check_layout(project: &Project) -> Result<()> {
    for name in LAYOUT_FILES {
        ensure!(project.path(name).is_file(), "{name} is missing");
    }
    Ok(())
}

/// Has a role do its task, and rolls its work back unless `check` accepts it and the user approves it.
///
/// `check` is given what the role has said, and returns the impact that the user is to see. The result is what the
/// role said. The work counts as unapproved until the caller ends it, so that a run that is killed leaves no half.
async fn propose(
    project: &mut Project<'_>,
    role: Role,
    task: &str,
    check: impl Fn(&Project, &str) -> Result<String>,
) -> Result<String> {
    project.progress_mut().record_mut(PLANNING_ID).work = None;
    let said = run_until_valid(project, role, task, &check).await?;
    let rejection = match check(project, &said) {
        Ok(impact) => {
            let diff = project.changes(PLANNING_ID)?.diff();
            if diff.is_empty()
                || project.ui().confirm(&Question { text: "Keep these changes?".to_owned(), diff, impact })
            {
                return Ok(said);
            }
            "The changes were not approved. Change the spec and try again, or pass --yes to approve without being asked."
                .to_owned()
        }
        Err(error) => {
            let last_words = said.lines().next_back().unwrap_or_default();
            format!("{error:#}. The {} said: {last_words}", role.name().replace('_', " "))
        }
    };
    project.roll_back(PLANNING_ID)?;
    project.progress_mut().end_work(PLANNING_ID)?;
    bail!(Interruption(rejection))
}

/// Gives a role a few tries to satisfy `check`, and returns all that it said.
async fn run_until_valid(
    project: &mut Project<'_>,
    role: Role,
    first_task: &str,
    check: impl Fn(&Project, &str) -> Result<String>,
) -> Result<String> {
    let mut task = first_task.to_owned();
    let mut said = Vec::new();
    for _ in 0..MAX_TRIES {
        let finished = Assignment::new(role, PLANNING_ID, &task).run(project).await?;
        // A role that is blocked would only be blocked again.
        let is_blocked = !finished.report.blockers.is_empty();
        said.extend(finished.messages);
        said.extend(finished.report.blockers);
        match check(project, &said.join("\n")) {
            Err(error) if !is_blocked => {
                task = format!("{first_task}\n\nYour last try has this fault; mend it: {error:#}.");
            }
            _ => break,
        }
    }
    Ok(said.join("\n"))
}
