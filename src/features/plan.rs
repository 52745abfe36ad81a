//! `features init`: the project manager writes the feature list, and the architect lays out the project.
//!
//! The work of each is kept only if it is valid and the user approves it.

use anyhow::{Context, Result, bail, ensure};

use super::list::{FeatureList, Status};
use super::project::Project;
use super::roles::{Assignment, Role};
use super::{GUIDELINES_FILE, INIT_SCRIPT, Interruption, LIST_FILE};
use crate::logging::LogError;
use crate::text;

const DEFAULT_SPECS: [&str; 2] = ["app_spec.md", "app_spec.txt"];
/// The files that the architect must write.
const LAYOUT_FILES: [&str; 3] = [".ai/architecture.md", INIT_SCRIPT, GUIDELINES_FILE];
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

    if !project.path(LIST_FILE).exists() {
        project.progress_mut().reset();
        let task = spec.task("Write the feature list for this spec.");
        propose(project, Role::ProjectManager, &task, |project| check_list(project, None)).await?;
    } else {
        let old_list = project.load_list()?;
        if project.progress().spec_differs_from(&spec.text) {
            let task = spec.task("The spec has changed. Bring the feature list in line with it.");
            propose(project, Role::ProjectManager, &task, |project| check_list(project, Some(&old_list))).await?;
        }
    }
    // Loading the approved list records its core features.
    project.load_list()?;
    project.progress_mut().approve_spec(&spec.name, &spec.text);
    project.progress().save()?;

    if check_layout(project).is_err() {
        let task = spec.task(&format!("Lay out the project for this spec and {LIST_FILE}."));
        propose(project, Role::Architect, &task, check_layout).await?;
    }
    Ok(())
}

/// Whether the spec has changed since the list was approved. A spec that cannot be read counts as unchanged.
pub fn spec_has_changed(project: &Project) -> bool {
    let Some(name) = project.progress().spec_name() else { return false };
    let Some(spec) = Spec::read(project, name).log_error("cannot tell whether the spec has changed") else {
        return false;
    };
    project.progress().spec_differs_from(&spec.text)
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
fn check_list(project: &Project, old_list: Option<&FeatureList>) -> Result<()> {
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
    Ok(())
}

fn check_layout(project: &Project) -> Result<()> {
    for name in LAYOUT_FILES {
        ensure!(project.path(name).is_file(), "{name} is missing");
    }
    Ok(())
}

/// Has a role do its task, and rolls its work back unless `check` accepts it and the user approves it.
async fn propose(
    project: &mut Project<'_>,
    role: Role,
    task: &str,
    check: impl Fn(&Project) -> Result<()>,
) -> Result<()> {
    project.progress_mut().record_mut(PLANNING_ID).work = None;
    let mut rejection = run_until_valid(project, role, task, check).await?;
    if rejection.is_none() {
        let diff = project.changes(PLANNING_ID)?.diff();
        if !diff.is_empty() && !project.ui().confirm(&format!("{diff}\nKeep these changes?")) {
            let advice = "Change the spec and try again, or pass --yes to approve without being asked.";
            rejection = Some(format!("The changes were not approved. {advice}"));
        }
    }
    if rejection.is_some() {
        project.roll_back(PLANNING_ID)?;
    }
    project.progress_mut().end_work(PLANNING_ID)?;
    match rejection {
        Some(reason) => bail!(Interruption(reason)),
        None => Ok(()),
    }
}

/// Gives a role a few tries to satisfy `check`. Returns the problem that is left, if it never does.
async fn run_until_valid(
    project: &mut Project<'_>,
    role: Role,
    task: &str,
    check: impl Fn(&Project) -> Result<()>,
) -> Result<Option<String>> {
    let mut problem = None;
    for _ in 0..MAX_TRIES {
        let task = match &problem {
            Some(problem) => format!("{task}\n\nYour last try has this fault; mend it: {problem}"),
            None => task.to_owned(),
        };
        let report = Assignment::new(role, PLANNING_ID, &task).run(project).await?;
        let Err(error) = check(project) else { return Ok(None) };
        problem = Some(format!("{error:#}. {}", report.blockers.join(" ")));
        // A role that is blocked would only be blocked again.
        if !report.blockers.is_empty() {
            break;
        }
    }
    Ok(problem)
}
