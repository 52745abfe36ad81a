//! Mixes the two sides of a change: the old tests with the new code, or the new tests with the old code.
//!
//! Each result lists the files in which a private view must differ from the changed tree.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::embedded_tests::transplant;
use crate::edit::{Content, FileEdit, changed_runs};
use crate::exec::ViewFile;
use crate::lang;
use crate::text::pattern;
use crate::workspace::Workspace;

/// One path before and after. A rename is two of these.
struct PathChange<'a> {
    path: &'a PathBuf,
    before: &'a Content,
    after: &'a Content,
    is_test: bool,
}

/// Puts the tests, their support files and the recipes back as they were, but keeps the change's dependencies.
pub fn with_old_tests(workspace: &Workspace, edits: &[FileEdit]) -> Vec<ViewFile> {
    let changes = path_changes(workspace, edits);
    let new_sources = added_or_removed(changes.iter().filter(|change| !change.is_test));
    let mut files = Vec::new();
    for change in &changes {
        let content = if change.is_test {
            change.before.clone()
        } else if lang::is_recipe(change.path) {
            old_recipe(change, &new_sources)
        } else {
            mix(change.path, change.after, change.before)
        };
        if content != *change.after {
            files.push((change.path.clone(), content));
        }
    }
    files
}

/// Puts everything back as it was but for the tests, and what the recipes need in order to run them.
pub fn with_old_code(workspace: &Workspace, edits: &[FileEdit]) -> Vec<ViewFile> {
    let changes = path_changes(workspace, edits);
    let new_tests = added_or_removed(changes.iter().filter(|change| change.is_test));
    let mut files = Vec::new();
    for change in changes.iter().filter(|change| !change.is_test) {
        let content = if lang::is_recipe(change.path) && *change.before == Content::Absent {
            change.after.clone()
        } else if lang::is_recipe(change.path) {
            old_recipe(change, &new_tests)
        } else {
            mix(change.path, change.before, change.after)
        };
        if content != *change.after {
            files.push((change.path.clone(), content));
        }
    }
    files
}

fn path_changes<'a>(workspace: &Workspace, edits: &'a [FileEdit]) -> Vec<PathChange<'a>> {
    let mut changes = Vec::new();
    let mut add = |path: &'a PathBuf, before, after| {
        changes.push(PathChange { path, before, after, is_test: lang::is_test(Path::new(&workspace.show(path))) });
    };
    for edit in edits {
        match &edit.moved_to {
            Some(target) => {
                add(&edit.path, &edit.before, &Content::Absent);
                add(target, &Content::Absent, &edit.after);
            }
            None => add(&edit.path, &edit.before, &edit.after),
        }
    }
    changes
}

/// Returns the names, without extension, of the files that the change creates or deletes.
fn added_or_removed<'a>(changes: impl Iterator<Item = &'a PathChange<'a>>) -> Vec<String> {
    let whole_files = changes.filter(|change| *change.before == Content::Absent || *change.after == Content::Absent);
    whole_files.filter_map(|change| Some(change.path.file_stem()?.to_str()?.to_owned())).collect()
}

/// Returns `code` with the tests that `tests` holds within it.
fn mix(path: &Path, code: &Content, tests: &Content) -> Content {
    if code.bytes().is_none() || tests.bytes().is_none() {
        return code.clone();
    }
    match transplant(path, &code.text(), &tests.text()) {
        Some(mixed) => code.with_bytes(mixed.into_bytes()),
        None => code.clone(),
    }
}

/// Returns the recipe as it was, with those parts of the change that the code cannot be built without.
fn old_recipe(change: &PathChange, file_names: &[String]) -> Content {
    if change.before.bytes().is_none() || change.after.bytes().is_none() {
        // A new package cannot be tested without its manifest, whereas a runner's new settings are just what is in doubt.
        let is_new_package = *change.before == Content::Absent && lang::is_manifest(change.path);
        return if is_new_package { change.after.clone() } else { change.before.clone() };
    }
    let (old, new) = (change.before.text(), change.after.text());
    let merged = match change.path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => merge_documents(serde_json::from_str(&old).ok(), serde_json::from_str(&new).ok(), |merged| {
            serde_json::to_string_pretty(merged).ok()
        }),
        Some("toml") => {
            merge_documents(toml::from_str(&old).ok(), toml::from_str(&new).ok(), |merged| toml::to_string(merged).ok())
        }
        _ => None,
    };
    match merged.unwrap_or_else(|| Merged::Text(merge_lines(&old, &new, file_names))) {
        Merged::Old => change.before.clone(),
        Merged::New => change.after.clone(),
        Merged::Text(text) if text == new => change.after.clone(),
        Merged::Text(text) if text == old => change.before.clone(),
        Merged::Text(text) => change.before.with_bytes(text.into_bytes()),
    }
}

enum Merged {
    Old,
    New,
    Text(String),
}

/// Returns `None` if either side is not a valid document.
fn merge_documents(old: Option<Value>, new: Option<Value>, write: impl Fn(&Value) -> Option<String>) -> Option<Merged> {
    let (old, new) = (old?, new?);
    let mut merged = old.clone();
    take_dependencies(&mut merged, &new);
    if merged == new {
        Some(Merged::New)
    } else if merged == old {
        Some(Merged::Old)
    } else {
        write(&merged).map(Merged::Text)
    }
}

/// Copies the keys that say what the package is and what it needs, at any depth.
fn take_dependencies(merged: &mut Value, new: &Value) {
    let describes_package = pattern!(
        r"(?i)depend|^(requires?(-\w+)?|features|patch|overrides|resolutions|sources|version|edition|description|type|main|exports|imports|autoload)$"
    );
    let (Some(merged), Some(new)) = (merged.as_object_mut(), new.as_object()) else { return };
    merged.retain(|key, _| !describes_package.is_match(key) || new.contains_key(key));
    for (key, value) in new {
        if describes_package.is_match(key) {
            merged.insert(key.clone(), value.clone());
        } else if let Some(table) = merged.get_mut(key) {
            take_dependencies(table, value);
        } else {
            let mut table = Value::Object(serde_json::Map::new());
            take_dependencies(&mut table, value);
            if table.as_object().is_some_and(|table| !table.is_empty()) {
                merged.insert(key.clone(), table);
            }
        }
    }
}

/// Keeps each run of changed lines that is about a dependency, or that names one of the files.
fn merge_lines(old: &str, new: &str, file_names: &[String]) -> String {
    let about_dependency = pattern!(
        r#"(?im)depend|\brequires?\b|_requires|<version>|<artifactId>|PackageReference|ProjectReference|[iI]mplementation\b|^\s*(gem|api|go|replace) |find_package|link_libraries|LDLIBS|^\s*[\w./-]+ v\d"#
    );
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let mut merged = String::new();
    let mut copied_to = 0;
    for run in changed_runs(&old, &new) {
        let (removed, added) = (old[run.old.clone()].concat(), new[run.new].concat());
        let names_file = |name: &String| super::names_test(&removed, name) != super::names_test(&added, name);
        let is_needed = about_dependency.is_match(&added) || file_names.iter().any(names_file);
        merged += &old[copied_to..run.old.start].concat();
        merged += if is_needed { &added } else { &removed };
        copied_to = run.old.end;
    }
    merged + &old[copied_to..].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Home;

    /// Returns the files that differ from the new tree, each with its text, when the old tests are put back.
    fn old_tests(edits: &[(&str, &str, &str)]) -> Vec<(String, String)> {
        let workspace = Workspace::new(Path::new("/project"), &[], &Home::at(Path::new("/state")));
        let content =
            |text: &str| if text.is_empty() { Content::Absent } else { Content::Absent.with_bytes(text.as_bytes()) };
        let edit = |(name, old, new): &(&str, &str, &str)| {
            FileEdit::new(workspace.root.join(name), content(old), content(new))
        };
        let files = with_old_tests(&workspace, &edits.iter().map(edit).collect::<Vec<_>>());
        files.into_iter().map(|(path, content)| (workspace.show(&path), content.text())).collect()
    }

    #[test]
    fn a_test_is_put_back_and_the_code_is_not() {
        let files = old_tests(&[("cart.py", "old", "new"), ("tests/test_cart.py", "old", "new")]);
        assert_eq!(files, [("tests/test_cart.py".to_owned(), "old".to_owned())]);
    }

    #[test]
    fn a_new_support_file_is_taken_away() {
        assert_eq!(old_tests(&[("conftest.py", "", "hook")]), [("conftest.py".to_owned(), String::new())]);
    }

    #[test]
    fn a_manifest_gets_its_old_scripts_and_keeps_its_new_dependencies() {
        let old = r#"{"scripts": {"test": "mocha"}}"#;
        let new = r#"{"scripts": {"test": "mocha -g one"}, "dependencies": {"left-pad": "1"}}"#;
        let merged: Value = serde_json::from_str(&old_tests(&[("package.json", old, new)])[0].1).unwrap();
        assert_eq!(merged, serde_json::json!({"scripts": {"test": "mocha"}, "dependencies": {"left-pad": "1"}}));
    }

    #[test]
    fn a_manifest_that_only_gains_a_dependency_needs_no_run() {
        let old = "[package]\nname = \"a\"\n";
        assert_eq!(old_tests(&[("Cargo.toml", old, &format!("{old}\n[target.x.dependencies]\nlibc = \"0.2\"\n"))]), []);
    }

    #[test]
    fn a_makefile_keeps_the_line_that_builds_a_new_source_file() {
        let old = "OBJECTS = a.o\n\ntest:\n\t./one\n\t./two\n";
        let new = "OBJECTS = a.o tax.o\n\ntest:\n\t./one\n";
        let files = old_tests(&[("Makefile", old, new), ("tax.c", "", "int tax;")]);
        assert_eq!(files[0].1, "OBJECTS = a.o tax.o\n\ntest:\n\t./one\n\t./two\n");
    }
}
