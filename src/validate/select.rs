//! Chooses the checks for a set of changed files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::package::{self, MANIFESTS};
use super::{Check, identity, near, read};
use crate::config::Breadth;
use crate::edit::FileEdit;
use crate::shell::Stage;
use crate::text::{self, pattern};
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Selection {
    /// Cheapest first.
    pub checks: Vec<Check>,
    /// The project has these, but this machine cannot run them.
    pub unavailable: Vec<(Check, String)>,
    /// What else was left out, and why.
    pub notes: Vec<String>,
}

pub struct SelectOptions<'a> {
    pub breadth: Breadth,
    pub users: &'a [String],
    pub planned: &'a [String],
}

/// Whether an edit changes which tests a document or a build file names. A turn must not choose its own judge.
pub fn redefines_checks(edit: &FileEdit) -> bool {
    let defines = pattern!(
        r"(?i)/((gnu)?makefile|\.?justfile|package\.json|(agents|claude|readme|contributing)[.a-z]*|workflows/[^/]+)$"
    );
    let naming = |source: String| -> BTreeSet<String> {
        let names_tests =
            pattern!(r#"pytest|unittest|(cargo|go|npm|make|just) test|^(tests?|check):|^\t|"test":|tests?\.sh"#);
        source.lines().filter(|line| names_tests.is_match(line)).map(str::to_owned).collect()
    };
    defines.is_match(&edit.path.to_string_lossy()) && naming(edit.before.text()) != naming(edit.after.text())
}

pub fn at_root(workspace: &Workspace) -> Vec<Check> {
    if workspace.is_home() { Vec::new() } else { package::checks(workspace, &workspace.root, false).checks }
}

/// The user's checks replace the repository's, unless the breadth is exhaustive. The plan's only add.
pub fn select(
    workspace: &Workspace,
    edits: &[FileEdit],
    SelectOptions { breadth, users, planned }: SelectOptions,
) -> Selection {
    let (changed, distrust): (Vec<PathBuf>, _) =
        (edits.iter().map(|edit| edit.final_path().to_owned()).collect(), edits.iter().any(redefines_checks));
    let mut selection = Selection {
        checks: users.iter().map(|command| Check::users(workspace, command)).collect(),
        ..Selection::default()
    };
    let is_prose = |path: &&PathBuf| pattern!(r"(?i)\.(md|rst|adoc)$").is_match(&path.to_string_lossy());
    let code: Vec<PathBuf> =
        changed.iter().filter(|path| breadth != Breadth::Targeted || !is_prose(path)).cloned().collect();
    match breadth {
        _ if changed.is_empty() => return selection,
        Breadth::Exhaustive => {
            for folder in all_packages(workspace).iter() {
                selection.add(package::checks(workspace, folder, distrust));
            }
        }
        _ if !users.is_empty() => {}
        _ if code.is_empty() => selection.notes.push("Only documents changed.".to_owned()),
        _ => selection.add(of_changed_packages(workspace, &code, distrust)),
    }
    if breadth == Breadth::Targeted {
        selection.narrow(workspace, &code);
    }
    selection.checks.extend(
        planned.iter().filter_map(|command| Check::written(workspace, &workspace.root, command.trim_matches('`'))),
    );
    let mut seen = BTreeSet::new();
    selection.checks.retain(|check| seen.insert(identity(&check.command, &workspace.root)));
    selection.checks.sort_by_key(|check| check.stage);
    selection
}

impl Selection {
    fn add(&mut self, other: Self) {
        self.checks.extend(other.checks);
        self.unavailable.extend(other.unavailable);
    }

    fn narrow(&mut self, workspace: &Workspace, changed: &[PathBuf]) {
        let tested: Vec<PathBuf> =
            self.checks.iter().filter(|check| check.stage == Stage::Test).map(|check| check.folder.clone()).collect();
        let is_extra = |check: &Check| !check.is_users && check.stage != Stage::Test && tested.contains(&check.folder);
        let mut left_out: Vec<String> =
            self.checks.extract_if(.., |check| is_extra(check)).map(|check| format!("`{}`", check.command)).collect();
        self.unavailable.retain(|(check, _)| !is_extra(check));
        for check in self.checks.iter_mut().filter(|check| !check.is_users) {
            if let Some(narrow) = near::narrowed(workspace, check, changed) {
                left_out.push(format!("the rest of `{}`", std::mem::replace(check, narrow).command));
            }
        }
        self.notes.extend(
            (!left_out.is_empty())
                .then(|| format!("Not run, as the breadth is targeted: {}.", text::list(&left_out, 6))),
        );
    }
}

/// A package without tests of its own is tested by the one around it.
fn of_changed_packages(workspace: &Workspace, changed: &[PathBuf], distrust: bool) -> Selection {
    let around = |path: &Path| {
        let mut folders = path.ancestors().skip(1).take_while(|folder| workspace.contains(folder));
        folders
            .find(|folder| {
                (package::is_package(folder) && !is_fixture(workspace, folder))
                    || workspace.folders().any(|top| top == folder)
            })
            .map(Path::to_owned)
    };
    let (mut selection, mut visited) = (Selection::default(), BTreeSet::new());
    let mut pending: BTreeSet<PathBuf> = changed.iter().filter_map(|path| around(path)).collect();
    while let Some(folder) = pending.pop_first() {
        if visited.insert(folder.clone()) && !(workspace.is_home() && folder == workspace.root) {
            let own = package::checks(workspace, &folder, distrust);
            let has_tests = own
                .checks
                .iter()
                .chain(own.unavailable.iter().map(|(check, _)| check))
                .any(|check| check.stage == Stage::Test);
            pending.extend(around(&folder).filter(|_| !has_tests || distrust));
            selection.add(own);
        }
    }
    selection
}

fn is_fixture(workspace: &Workspace, folder: &Path) -> bool {
    pattern!(r"(^|/)(fixtures?|__fixtures__|testdata|vendor|third[-_]party|templates?)(/|$)|^docs?$")
        .is_match(&workspace.show(folder))
}

fn all_packages(workspace: &Workspace) -> BTreeSet<PathBuf> {
    let files = if workspace.is_home() { Vec::new() } else { workspace.files(300_000) };
    let manifests = files.iter().map(Path::new).filter(|file| MANIFESTS.iter().any(|name| file.ends_with(name)));
    let is_cargo_workspace = pattern!(r"(?m)^members\s*=").is_match(&read(&workspace.root, "Cargo.toml"));
    let separate = manifests.filter(|file| !(is_cargo_workspace && file.ends_with("Cargo.toml")));
    let folders = separate.filter_map(|file| Some(workspace.root.join(file).parent()?.to_owned()));
    folders.filter(|folder| !is_fixture(workspace, folder)).chain([workspace.root.clone()]).collect()
}
