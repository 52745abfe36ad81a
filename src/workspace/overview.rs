//! What the model is told about the repository before it looks at anything.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Workspace, git};
use crate::text;

const FILES_SAMPLED: usize = 20_000;
const TOOLS: &[&str] = &[
    "git", "rg", "make", "just", "cmake", "cc", "cargo", "python3", "uv", "poetry", "pytest", "ruff", "mypy", "node",
    "npm", "pnpm", "yarn", "bun", "go", "java", "mvn", "gradle", "ruby", "dotnet", "docker",
];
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
    ("pom.xml", "maven"),
    ("build.gradle", "gradle"),
    ("Gemfile", "bundler"),
    ("composer.json", "composer"),
];

/// Depends on the repository and the machine alone, so that equal starts give equal requests.
pub fn describe(workspace: &Workspace, checks: &[String]) -> String {
    let files = if workspace.is_home() { Vec::new() } else { workspace.files(FILES_SAMPLED) };
    let tools: Vec<&str> = TOOLS.iter().copied().filter(|tool| which::which(tool).is_ok()).collect();
    let added: Vec<String> = workspace.add_dirs.iter().map(|folder| workspace.show(folder)).collect();
    let mut facts = vec![
        ("Workspace", format!("{} ({})", workspace.root.display(), std::env::consts::OS)),
        ("Also writable", added.join(", ")),
        ("Layout", layout(&files)),
        ("Languages", languages(&files)),
        ("Package managers", package_managers(&files)),
        ("Installed", tools.join(", ")),
        ("Checks", checks.join("; ")),
    ];
    match &workspace.git {
        Some(repository) if !workspace.is_home() => {
            let status = git::status(&workspace.root).unwrap_or("unknown, as `git status` fails".to_owned());
            let changes: Vec<&str> = status.lines().map(str::trim).collect();
            let commits = git::recent_commits(&workspace.root).unwrap_or_default();
            facts.push(("Git branch", repository.branch()));
            facts.push((
                "The user's uncommitted changes",
                if changes.is_empty() { "none".into() } else { text::list(&changes, 15) },
            ));
            facts.push((
                "Recent commits",
                commits.lines().map(|line| text::fit(line, 72)).collect::<Vec<_>>().join(" | "),
            ));
        }
        _ => facts.push(("Git", "not a repository".to_owned())),
    }
    let lines = facts.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("{label}: {value}\n"));
    format!("<repository>\n{}</repository>", lines.collect::<String>())
}

/// Every file of a small project; else the top level, with each folder's number of files.
fn layout(files: &[String]) -> String {
    if files.len() <= 40 {
        return files.join(", ");
    }
    let mut top: BTreeMap<(bool, &str), usize> = BTreeMap::new();
    for file in files {
        *top.entry(file.split_once('/').map_or((true, file), |(folder, _)| (false, folder))).or_default() += 1;
    }
    let entry = |((is_file, name), count): ((bool, &str), usize)| {
        if is_file { name.to_owned() } else { format!("{name}/ ({count})") }
    };
    let more = if files.len() == FILES_SAMPLED { " (counting stopped early)" } else { "" };
    text::list(&top.into_iter().map(entry).collect::<Vec<_>>(), 50) + more
}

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

fn package_managers(files: &[String]) -> String {
    let has = |name: &str| files.iter().any(|file| file.rsplit('/').next() == Some(name));
    let mut found: Vec<&str> = PACKAGE_MANAGERS.iter().filter(|(file, _)| has(file)).map(|(_, tool)| *tool).collect();
    found.dedup();
    if has("package.json") && !found.iter().any(|tool| ["npm", "pnpm", "yarn", "bun"].contains(tool)) {
        found.push("npm");
    }
    if ["pyproject.toml", "setup.py", "requirements.txt"].into_iter().any(has) && !has("uv.lock") && !has("poetry.lock")
    {
        found.push("pip");
    }
    found.join(", ")
}
