//! Finds the checks of one package.
//!
//! Each source adds to the others: its instructions for agents, its recipes, what is usual for its languages, its
//! guides and its CI. A check is dropped only if one that was already chosen runs the same programs on the same tests.

mod candidates;
mod ci;
mod documents;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use self::candidates::Candidates;
use super::check::Origin;
use super::job::{Job, JobKind};
use super::{Check, Selection};
use crate::lang::{Package, Stage};
use crate::workspace::Workspace;

const MAX_FILES: usize = 20_000;
const MAX_DEPTH: usize = 8;

/// A check that cannot run on this machine, with the reason.
pub type Unavailable = (Check, String);

/// Returns the checks of the package in `folder`.
///
/// If the turn has changed which checks are named, its recipes are not trusted to stand for the usual commands.
pub fn checks(workspace: &Workspace, folder: &Path, checks_changed: bool) -> Selection {
    let package = read_package(workspace, folder);
    let Candidates { mut checks, unavailable, .. } = Candidates::gather(workspace, &package);
    checks.sort_by_key(precedence);

    let mut chosen = Chosen { package: &package, checks: Vec::new(), trusts_recipes: !checks_changed };
    for check in checks {
        // A build is only worth its time and its output files where nothing else looks at the code.
        let is_needless_build = check.stage == Stage::Build && chosen.checks.iter().any(looks_deeply);
        if !is_needless_build && !chosen.cover(&check) {
            chosen.checks.push(check);
        }
    }
    let mut selection = Selection { checks: chosen.checks.clone(), ..Selection::default() };
    for (check, reason) in unavailable {
        if check.stage != Stage::Build && !chosen.cover(&check) {
            chosen.checks.push(check.clone());
            selection.unavailable.push((check, reason));
        }
    }
    selection
}

fn read_package(workspace: &Workspace, folder: &Path) -> Package {
    let entries = workspace.walker(folder).max_depth(Some(MAX_DEPTH)).build().flatten().take(MAX_FILES);
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let names = files.filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    let top = workspace.folders().find(|top| folder.starts_with(top)).unwrap_or(&workspace.root);
    Package::new(folder, top, names.collect())
}

/// Orders the candidates so that, of two that do the same job, the better one comes first and is kept.
fn precedence(check: &Check) -> (u8, u8) {
    // Tests come first, as their recipes often lint too.
    let by_stage = match check.stage {
        Stage::Test => 0,
        Stage::Build => 2,
        _ => 1,
    };
    let by_origin = match check.origin {
        _ if is_example(check) => 5,
        Origin::Requested | Origin::Instructions => 0,
        Origin::Recipe => 1,
        Origin::Usual if check.stage == Stage::Test => 2,
        Origin::Documented => 3,
        // Only the project knows which files its linters are meant for.
        Origin::Usual => 4,
    };
    (by_stage, by_origin)
}

/// Whether a document gives the command to show how some of the tests are picked.
fn is_example(check: &Check) -> bool {
    let names_file = |job: &Job| job.words.iter().skip(1).any(|word| job.folder.join(word).is_file());
    matches!(check.origin, Origin::Instructions | Origin::Documented)
        && check.steps().is_empty()
        && check.jobs.iter().any(|job| job.is_filtered() || (job.stage() == Some(Stage::Test) && names_file(job)))
}

fn looks_deeply(check: &Check) -> bool {
    matches!(check.stage, Stage::Types | Stage::Test)
}

/// The checks that were chosen so far.
struct Chosen<'a> {
    package: &'a Package,
    checks: Vec<Check>,
    trusts_recipes: bool,
}

impl Chosen<'_> {
    /// Whether the chosen checks already do all that matters in the candidate.
    fn cover(&self, candidate: &Check) -> bool {
        if self.checks.iter().any(|check| check.command == candidate.command) {
            return true;
        }
        let matters = |job: &&Job| match candidate.stage {
            Stage::Test => job.stage() == Some(Stage::Test) || job.kind == JobKind::Own,
            _ => job.kind != JobKind::Unknown,
        };
        let mut jobs: Vec<&Job> = candidate.jobs.iter().filter(matters).collect();
        if jobs.is_empty() {
            jobs.extend(&candidate.jobs);
        }
        !jobs.is_empty() && jobs.iter().all(|job| self.checks.iter().any(|check| self.does(check, job, candidate)))
    }

    /// Whether a chosen check does one of the candidate's jobs.
    fn does(&self, chosen: &Check, job: &Job, candidate: &Check) -> bool {
        // The project's own recipe knows better than a guess which of its tests to run, and how.
        let overrules_guess =
            self.trusts_recipes && chosen.origin == Origin::Recipe && candidate.origin == Origin::Usual;
        let ignores_arguments = overrules_guess || (is_example(candidate) && job.is_filtered());
        let can_start = |own: &&Job| {
            chosen.steps().is_empty()
                || candidate.origin != Origin::Usual
                || candidates::missing_program(self.package, own).is_none()
        };
        let mut own_jobs = chosen.jobs.iter().filter(can_start);
        own_jobs.any(|own| own.covers(job, self.package) || (ignores_arguments && own.does_job_of(job)))
    }
}

/// Returns the files in a folder whose names match, in order.
fn files_in(folder: &Path, name: &regex::Regex) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> =
        entries.filter(|entry| name.is_match(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    files.sort();
    files
}
