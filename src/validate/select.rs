//! Chooses the checks for a set of changed files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Check, command_key, discover};
use crate::config::Breadth;
use crate::edit::FileEdit;
use crate::lang;
use crate::shell::{self, Stage};
use crate::text::{self, pattern};
use crate::workspace::Workspace;

const MAX_LISTED_FILES: usize = 300_000;
/// The words that name a test runner, as in `npm run test`, are at most this many.
const MAX_COMMAND_WORDS: usize = 3;
const MAX_LISTED_COMMANDS: usize = 6;

/// The checks for a change, and what was left out.
#[derive(Default)]
pub struct Selection {
    /// The checks to run, cheapest first.
    pub checks: Vec<Check>,
    /// The project's checks that this machine cannot run, each with the reason.
    pub unavailable: Vec<(Check, String)>,
    /// Sentences on what else was left out, and why.
    pub notes: Vec<String>,
}

/// What the user and the plan ask of the selection.
pub struct SelectOptions<'a> {
    pub breadth: Breadth,
    /// The commands that the user named as checks.
    pub user_checks: &'a [String],
    /// The commands that the model's plan names as checks.
    pub planned_checks: &'a [String],
}

/// Whether an edit changes which tests a document or a build file names. A turn must not choose its own judge.
pub fn redefines_checks(edit: &FileEdit) -> bool {
    let is_document = pattern!(r"(?i)/((agents|claude|readme|contributing)[.a-z]*|workflows/[^/]+)$");
    // Makefiles and their kin have no extension, and the manifests that hold scripts are JSON.
    let holds_recipes =
        lang::is_manifest(&edit.path) && edit.path.extension().is_none_or(|extension| extension == "json");
    if !holds_recipes && !is_document.is_match(&edit.path.to_string_lossy()) {
        return false;
    }
    let test_lines = |source: String| -> BTreeSet<String> {
        let starts_recipe = pattern!(r#"^(tests?|check):|^\t[^"]|"test":|tests?\.sh"#);
        source
            .lines()
            .filter(|line| starts_recipe.is_match(line) || names_test_command(line))
            .map(str::to_owned)
            .collect()
    };
    test_lines(edit.before.text()) != test_lines(edit.after.text())
}

/// Whether some run of the line's words is a command that tests.
fn names_test_command(line: &str) -> bool {
    let words: Vec<&str> = line.split([' ', '\t', '`']).filter(|word| !word.is_empty()).collect();
    let mut runs = (1..=MAX_COMMAND_WORDS).flat_map(|length| words.windows(length));
    runs.any(|words| shell::stage(words) == Some(Stage::Test))
}

/// Returns the checks of the package at the workspace's root.
pub fn root_checks(workspace: &Workspace) -> Vec<Check> {
    let workspace = &workspace.to_describe();
    if workspace.is_home() { Vec::new() } else { discover::checks(workspace, &workspace.root, false).checks }
}

/// Chooses the checks for a turn's edits.
///
/// The user's checks replace the project's own, unless the breadth is exhaustive. The plan's checks only add to them.
pub fn select(workspace: &Workspace, edits: &[FileEdit], options: SelectOptions) -> Selection {
    let SelectOptions { breadth, user_checks: users, planned_checks: planned } = options;
    let mut selection = Selection::default();
    selection.checks.extend(users.iter().map(|command| Check::from_user(workspace, command)));
    if edits.is_empty() {
        return selection;
    }
    let checks_changed = edits.iter().any(redefines_checks);
    let mut changed: Vec<PathBuf> = edits.iter().map(|edit| edit.final_path().to_owned()).collect();
    if breadth == Breadth::Targeted {
        changed.retain(|path| !pattern!(r"(?i)\.(md|rst|adoc)$").is_match(&path.to_string_lossy()));
    }
    if breadth == Breadth::Exhaustive {
        selection.add_all_packages(workspace, checks_changed);
    } else if users.is_empty() && changed.is_empty() {
        selection.notes.push("Only documents changed.".to_owned());
    } else if users.is_empty() {
        selection.add(of_changed_packages(workspace, &changed, checks_changed));
    }
    if breadth == Breadth::Targeted {
        selection.keep_only_tests();
    }
    selection.mark_other_languages(&changed);
    for command in planned {
        selection.checks.extend(Check::parse(workspace, &workspace.root, command.trim_matches('`')));
    }
    let mut seen = BTreeSet::new();
    selection.checks.retain(|check| seen.insert(command_key(&check.command, &workspace.root)));
    selection.checks.sort_by_key(|check| check.stage);
    selection
}

/// Chooses the checks for the project as a whole: the user's, or else those of every package.
pub fn select_all(workspace: &Workspace, user_checks: &[String]) -> Selection {
    let mut selection = Selection::default();
    selection.checks.extend(user_checks.iter().map(|command| Check::from_user(workspace, command)));
    if user_checks.is_empty() {
        selection.add_all_packages(workspace, false);
    }
    selection
}

impl Selection {
    fn add_all_packages(&mut self, workspace: &Workspace, checks_changed: bool) {
        for folder in all_packages(workspace) {
            let mut own = discover::checks(workspace, &folder, checks_changed);
            own.checks.retain(|check| !self.checks.iter().any(|outer| outer.extends_to(check)));
            self.add(own);
        }
    }

    fn add(&mut self, other: Self) {
        self.checks.extend(other.checks);
        self.unavailable.extend(other.unavailable);
    }

    fn has_tests(&self) -> bool {
        let unavailable = self.unavailable.iter().map(|(check, _)| check);
        self.checks.iter().chain(unavailable).any(|check| check.stage == Stage::Test)
    }

    fn mark_other_languages(&mut self, changed: &[PathBuf]) {
        let Some(changed) = changed.iter().map(|path| lang::of(path)).collect::<Option<Vec<_>>>() else { return };
        for check in self.checks.iter_mut().chain(self.unavailable.iter_mut().map(|(check, _)| check)) {
            let tested = check.languages();
            check.tests_other_language =
                !tested.is_empty() && !tested.iter().any(|language| changed.contains(language));
        }
    }

    /// Leaves out the linters and builds of each package that has tests.
    fn keep_only_tests(&mut self) {
        let tested: Vec<PathBuf> =
            self.checks.iter().filter(|check| check.stage == Stage::Test).map(|check| check.folder.clone()).collect();
        let is_extra =
            |check: &Check| !check.is_from_user && check.stage != Stage::Test && tested.contains(&check.folder);
        let left_out: Vec<String> =
            self.checks.extract_if(.., |check| is_extra(check)).map(|check| format!("`{}`", check.command)).collect();
        self.unavailable.retain(|(check, _)| !is_extra(check));
        if !left_out.is_empty() {
            let left_out = text::list(&left_out, MAX_LISTED_COMMANDS);
            self.notes.push(format!("Only the tests were run. Not run: {left_out}."));
        }
    }
}

/// Returns the checks of each package with a changed file. One without tests is tested by the package around it.
fn of_changed_packages(workspace: &Workspace, changed: &[PathBuf], checks_changed: bool) -> Selection {
    let mut selection = Selection::default();
    let mut visited = BTreeSet::new();
    let mut pending: BTreeSet<PathBuf> = changed.iter().filter_map(|path| enclosing_package(workspace, path)).collect();
    while let Some(folder) = pending.pop_first() {
        let is_home = workspace.is_home() && folder == workspace.root;
        if is_home || !visited.insert(folder.clone()) {
            continue;
        }
        let own = discover::checks(workspace, &folder, checks_changed);
        // A makefile among the tests does not make them a package apart from the code that they test.
        let is_among_tests = lang::is_test(&Path::new(&workspace.show(&folder)).join("_"));
        if !own.has_tests() || checks_changed || is_among_tests {
            pending.extend(enclosing_package(workspace, &folder));
        }
        selection.add(own);
    }
    selection
}

/// Returns the nearest package above `path`. A top folder of the workspace always counts as one.
fn enclosing_package(workspace: &Workspace, path: &Path) -> Option<PathBuf> {
    let is_package = |folder: &&Path| {
        workspace.folders().any(|top| top == folder) || (lang::is_package(folder) && !is_fixture(workspace, folder))
    };
    path.ancestors().skip(1).take_while(|folder| workspace.contains(folder)).find(is_package).map(Path::to_owned)
}

/// Whether a folder holds sample or third-party packages, whose checks are not the project's.
fn is_fixture(workspace: &Workspace, folder: &Path) -> bool {
    pattern!(r"(^|/)(fixtures?|__fixtures__|testdata|vendor|third[-_]party|templates?)(/|$)|^docs?$")
        .is_match(&workspace.show(folder))
}

fn all_packages(workspace: &Workspace) -> BTreeSet<PathBuf> {
    let files = if workspace.is_home() { Vec::new() } else { workspace.files(MAX_LISTED_FILES) };
    let manifests = files.iter().map(Path::new).filter(|file| lang::is_manifest(file));
    let folders = manifests.filter_map(|file| Some(workspace.root.join(file).parent()?.to_owned()));
    folders.filter(|folder| !is_fixture(workspace, folder)).chain([workspace.root.clone()]).collect()
}
