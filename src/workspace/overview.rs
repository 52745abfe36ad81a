//! What the model is told about the repository before it looks at anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Workspace, git};
use crate::text;

/// The layout, languages and package managers are judged from this many files.
const MAX_FILES: usize = 20_000;
/// A project with up to this many files has them all listed.
const MAX_FILES_LISTED: usize = 40;
/// The programs that the model is told of if they are installed.
const TOOLS: &[&str] = &[
    "git", "rg", "make", "just", "cmake", "cc", "cargo", "python3", "uv", "poetry", "pytest", "ruff", "mypy", "node",
    "npm", "pnpm", "yarn", "bun", "go", "java", "mvn", "gradle", "ruby", "dotnet", "docker",
];
/// The programs that models run without checking, and so are told of if they are missing.
const USUAL_TOOLS: &[&str] = &["git", "rg", "jq", "gh", "curl", "python", "python3", "make"];
/// File names, each with the program of the package manager that it points to.
const PACKAGE_MANAGERS: &[(&str, &str)] = &[
    ("Cargo.toml", "cargo"),
    ("package-lock.json", "npm"),
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("uv.lock", "uv"),
    ("poetry.lock", "poetry"),
    ("go.mod", "go"),
    ("pom.xml", "mvn"),
    ("build.gradle", "gradle"),
    ("Gemfile", "bundle"),
    ("composer.json", "composer"),
];

/// The overview for the prompt. It depends on the repository, the machine and the day alone, so that the same start
/// gives the same request and the provider can cache it.
pub fn describe(workspace: &Workspace, checks: &[String]) -> String {
    let project = &workspace.to_describe();
    let files = if project.is_home() { Vec::new() } else { project.files(MAX_FILES) };
    let tools: Vec<&str> = TOOLS.iter().copied().filter(|tool| which::which(tool).is_ok()).collect();
    let package_managers = package_managers(&files);
    let added: Vec<String> = workspace.add_dirs.iter().map(|folder| workspace.show(folder)).collect();
    let mut facts = vec![
        ("Workspace", format!("{} ({})", workspace.root.display(), std::env::consts::OS)),
        ("Date", today()),
        ("Also writable", added.join(", ")),
        ("Layout", layout(&files)),
        ("Languages", languages(&files)),
        ("Package managers", package_managers.join(", ")),
        ("Installed", tools.join(", ")),
        ("Not on the PATH", missing_tools(&package_managers).join(", ")),
        ("Checks", checks.join("; ")),
    ];
    if workspace.copy.is_some() {
        facts.push((
            "Note",
            "this is a private copy, from which your changes are merged later; git is read-only".to_owned(),
        ));
    }
    match &workspace.git {
        Some(repository) if !workspace.is_home() => {
            facts.push(("Git branch", repository.branch()));
            facts.push(("The user's uncommitted changes", uncommitted_changes(project)));
            facts.push(("Recent commits", recent_commits(&workspace.root)));
        }
        _ => facts.push(("Git", "not a repository".to_owned())),
    }
    let lines = facts.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("{label}: {value}\n"));
    format!("<repository>\n{}</repository>", lines.collect::<String>())
}

pub fn today() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%d (UTC)").to_string()
}

/// The usual tools, and the project's own package managers, that are not installed.
fn missing_tools(package_managers: &[&'static str]) -> Vec<&'static str> {
    USUAL_TOOLS.iter().chain(package_managers).copied().filter(|tool| which::which(tool).is_err()).collect()
}

fn uncommitted_changes(workspace: &Workspace) -> String {
    let Some(status) = git::status(workspace) else { return "unknown, as `git status` fails".to_owned() };
    let changes: Vec<&str> = status.lines().map(str::trim).collect();
    if changes.is_empty() { "none".to_owned() } else { text::list(&changes, 15) }
}

fn recent_commits(root: &Path) -> String {
    let subjects = git::recent_commits(root).unwrap_or_default();
    subjects.lines().map(|subject| text::fit(subject, 72)).collect::<Vec<_>>().join(" | ")
}

/// Lists every file of a small project. Of a larger one it lists the top level, with each folder's number of files.
fn layout(files: &[String]) -> String {
    if files.len() <= MAX_FILES_LISTED {
        return files.join(", ");
    }
    let mut folder_sizes: BTreeMap<&str, usize> = BTreeMap::new();
    let mut top_files = BTreeSet::new();
    for file in files {
        match file.split_once('/') {
            Some((folder, _)) => *folder_sizes.entry(folder).or_default() += 1,
            None => _ = top_files.insert(file.clone()),
        }
    }
    let mut entries: Vec<String> = folder_sizes.iter().map(|(folder, count)| format!("{folder}/ ({count})")).collect();
    entries.extend(top_files);
    let remark = if files.len() == MAX_FILES { " (counting stopped early)" } else { "" };
    text::list(&entries, 50) + remark
}

/// The five languages with the most files.
fn languages(files: &[String]) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for extension in files.iter().filter_map(|file| Path::new(file).extension()?.to_str()) {
        let language = match extension {
            "rs" => "Rust",
            "py" => "Python",
            "js" | "jsx" | "mjs" | "cjs" => "JavaScript",
            "ts" | "tsx" => "TypeScript",
            "go" => "Go",
            "c" | "h" => "C",
            "cc" | "cpp" | "hpp" => "C++",
            "cs" => "C#",
            "java" => "Java",
            "kt" => "Kotlin",
            "rb" => "Ruby",
            "php" => "PHP",
            "swift" => "Swift",
            "sh" => "Shell",
            _ => continue,
        };
        *counts.entry(language).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.iter().take(5).map(|(language, _)| *language).collect::<Vec<_>>().join(", ")
}

fn package_managers(files: &[String]) -> Vec<&'static str> {
    let has = |name: &str| files.iter().any(|file| file.rsplit('/').next() == Some(name));
    let mut found: Vec<&str> = PACKAGE_MANAGERS.iter().filter(|(file, _)| has(file)).map(|(_, tool)| *tool).collect();
    found.dedup();
    if has("package.json") && !found.iter().any(|tool| ["npm", "pnpm", "yarn", "bun"].contains(tool)) {
        found.push("npm");
    }
    let is_python = ["pyproject.toml", "setup.py", "requirements.txt"].into_iter().any(has);
    if is_python && !has("uv.lock") && !has("poetry.lock") {
        found.push("pip");
    }
    found
}
