//! Narrows a test command to the tests near a change, where its runner allows that.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Check, quoted, read};
use crate::text::pattern;
use crate::workspace::{Workspace, kinds};

const MAX_TEST_FILES: usize = 2000;
const MAX_NAMED: usize = 12;

/// `None` where only the whole suite will do.
pub fn narrowed(workspace: &Workspace, check: &Check, changed: &[PathBuf]) -> Option<Check> {
    let relative: Vec<&str> =
        changed.iter().filter_map(|path| path.strip_prefix(&check.folder).ok()?.to_str()).collect();
    let (own, script) = check.body.split_once('\n')?;
    let only_options = r"( --?[a-z][\w-]*(=\S+)?)*$";
    let is = |runner: &str, text: &str| {
        regex::Regex::new(&format!("{runner}{only_options}")).is_ok_and(|runner| runner.is_match(text))
    };
    let command = if let Some(start) = check.command.strip_suffix(" ./...").filter(|_| own.starts_with("go test")) {
        let folder = |file: &&str| {
            Some(format!("./{}", Path::new(file).parent()?.to_str()?))
                .filter(|_| file.ends_with(".go") && check.folder.join(file).exists())
        };
        format!("{start} {}", arguments(relative.iter().map(folder).collect::<Option<_>>()?)?)
    } else if is("pytest", own) || is("-m unittest", own) {
        let is_test = pattern!(r"(^|/)(tests?|test_[^/]*|[^/]*_test)\.py$");
        format!("{} {}", check.command, arguments(tests_of(workspace, &check.folder, &relative, is_test)?)?)
    } else if is("(jest|vitest( run)?)", own) || is("^(jest|vitest( run)?)", script) {
        let tests = tests_of(workspace, &check.folder, &relative, pattern!(r"\.(test|spec)\.[cm]?[jt]sx?$"))?;
        format!("{}{} {}", check.command, if own.starts_with("npm") { " --" } else { "" }, arguments(tests)?)
    } else {
        return None;
    };
    Some(Check { command, ..check.clone() })
}

fn arguments(paths: BTreeSet<String>) -> Option<String> {
    let usable = (1..=MAX_NAMED).contains(&paths.len()) && !paths.iter().any(|path| path.starts_with('-'));
    usable.then(|| paths.iter().map(|path| quoted(path)).collect::<Vec<_>>().join(" "))
}

/// The test files named after, or importing, each changed file. `None` if some changed file's tests cannot be told.
fn tests_of(
    workspace: &Workspace,
    folder: &Path,
    changed: &[&str],
    is_test: &regex::Regex,
) -> Option<BTreeSet<String>> {
    let entries = workspace.walker(folder).build().flatten();
    let names = entries.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    let tests: Vec<(String, String)> = names
        .filter(|name| is_test.is_match(name))
        .take(MAX_TEST_FILES)
        .map(|name| (read(folder, &name), name))
        .collect();
    let mut near = BTreeSet::new();
    for file in changed {
        if is_test.is_match(file) {
            near.insert((*file).to_owned());
            continue;
        }
        let stem = Path::new(file)
            .file_stem()?
            .to_str()
            .filter(|stem| !kinds::is_test(file) && !["__init__", "index"].contains(stem))?;
        let stem = regex::escape(stem);
        let (named, imported) = (
            format!(r"(^|[/_]){stem}[._][^/]*$|(^|/)tests?_{stem}/"),
            format!(r"(?m)^.*\b(import|from|require)\b.*\b{stem}\b"),
        );
        let (named, imported) = (regex::Regex::new(&named).ok()?, regex::Regex::new(&imported).ok()?);
        // Tests reach a re-exported module through its package, so their imports do not show who uses it.
        let is_reexported = ["__init__.py", "index.js", "index.ts"]
            .iter()
            .any(|index| imported.is_match(&read(folder, &Path::new(file).with_file_name(index).to_string_lossy())));
        if is_reexported && !tests.iter().any(|(_, name)| named.is_match(name)) {
            return None;
        }
        let mut own =
            tests.iter().filter(|(source, name)| named.is_match(name) || imported.is_match(source)).peekable();
        own.peek()?;
        near.extend(own.map(|(_, name)| name.clone()));
    }
    Some(near)
}
