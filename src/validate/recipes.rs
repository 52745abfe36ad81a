//! What a make target, a just recipe, a package script or a script file really runs.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::read_or_empty;
use crate::shell::{self, Stage};
use crate::text::pattern;

pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
pub const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];

pub fn first_of(folder: &Path, names: [&str; 3]) -> String {
    names.iter().map(|name| read_or_empty(&folder.join(name))).find(|source| !source.is_empty()).unwrap_or_default()
}

pub fn package_scripts(folder: &Path) -> Value {
    serde_json::from_str::<Value>(&read_or_empty(&folder.join("package.json")))
        .map_or(Value::Null, |manifest| manifest["scripts"].clone())
}

/// The lines that `command` leads to, or `None` if it names a recipe that does not exist. Empty for a plain program.
pub fn body(folder: &Path, command: &str) -> Option<String> {
    let words: Vec<&str> = command.split_whitespace().filter(|word| !word.starts_with('-')).collect();
    let (mut lines, mut visited) = (Vec::new(), BTreeSet::new());
    match words[..] {
        [tool @ ("make" | "just"), ref targets @ ..] => {
            let source = first_of(folder, if tool == "make" { MAKEFILES } else { JUSTFILES }).replace("\\\n", " ");
            for target in targets {
                let may_be_included = pattern!(r"(?m)^-?(include|import)\b").is_match(&source);
                (follow_rule(&source, target, &mut visited, &mut lines) || may_be_included).then_some(())?;
            }
        }
        ["bun", "test", ..] => {}
        ["npm" | "pnpm" | "yarn" | "bun", "run", name, ..] | ["npm" | "pnpm" | "yarn", name, ..]
            if !["exec", "dlx"].contains(&name) =>
        {
            let scripts = package_scripts(folder);
            let name = if name == "t" { "test" } else { name };
            scripts.get(name)?;
            follow_script(&scripts, name, &mut visited, &mut lines);
        }
        _ => lines.extend(script_file(folder, &words).map(|name| read_or_empty(&folder.join(name)))),
    }
    Some(lines.join("\n"))
}

fn follow_rule(source: &str, target: &str, visited: &mut BTreeSet<String>, lines: &mut Vec<String>) -> bool {
    if visited.len() > 200 || !visited.insert(target.to_owned()) {
        return true;
    }
    let mut found = false;
    for rule in pattern!(r"(?m)^@?([^\s#:=][^\n#:]*?)::?(?:([^=\n][^\n]*))?\n((?:(?:[ \t#][^\n]*)?\n)*)")
        .captures_iter(&format!("{source}\n"))
    {
        if rule[1].split_whitespace().any(|name| name == target) {
            found = true;
            let rest = rule.get(2).map_or("", |rest| rest.as_str()).split('#').next().unwrap_or_default();
            let (prerequisites, inline) = rest.split_once(';').unwrap_or((rest, ""));
            for name in prerequisites.split_whitespace() {
                follow_rule(source, name, visited, lines);
            }
            let steps = std::iter::once(inline).chain(rule[3].lines()).map(|line| line.trim().trim_start_matches('@'));
            for step in steps.filter(|step| !step.is_empty() && !step.starts_with('#')) {
                lines.push(step.to_owned());
                for nested in pattern!(r"^(?:\$\(MAKE\)|make|just) ([\w-]+)").captures_iter(step) {
                    follow_rule(source, &nested[1], visited, lines);
                }
            }
        }
    }
    found
}

fn follow_script(scripts: &Value, name: &str, visited: &mut BTreeSet<String>, lines: &mut Vec<String>) {
    if visited.len() > 200 || !visited.insert(name.to_owned()) {
        return;
    }
    for script in ["pre", "", "post"].iter().filter_map(|when| scripts[format!("{when}{name}")].as_str()) {
        lines.push(script.to_owned());
        for nested in pattern!(r"\b(?:npm|pnpm|yarn|bun) (?:run )?(?:-\S+ )*([\w:.-]+)").captures_iter(script) {
            follow_script(scripts, &nested[1], visited, lines);
        }
    }
}

/// The project's own script that `words` start, as in `./scripts/test.sh` or `python3 run_tests.py`.
fn script_file<'a>(folder: &Path, words: &[&'a str]) -> Option<&'a str> {
    let is_interpreter = pattern!(r"^(python[\d.]*|(ba)?sh|node)$").is_match(words.first()?);
    let name = *words.iter().skip(usize::from(is_interpreter)).find(|word| !word.starts_with('-'))?;
    let is_own = !name.starts_with('/') && !name.contains("bin/") && (is_interpreter || name.contains('/'));
    (is_own && folder.join(name).is_file()).then_some(name)
}

/// What the command checks, judged by its name and by all that it runs. `None` if it is not only a check.
pub fn stage(folder: &Path, words: &[&str]) -> Option<Stage> {
    let body = body(folder, &words.join(" "))?;
    let code: Vec<&str> =
        body.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let is_idle =
        |line: &&str| pattern!(r#"^(true|:|exit \d|echo ("[^"]*"|'[^']*'|[^;&|>])*(&& exit \d)?)$"#).is_match(line);
    if code.iter().any(|line| acts(line)) || (!code.is_empty() && code.iter().all(is_idle)) {
        return None;
    }
    let parts: Vec<_> = code.iter().flat_map(|line| shell::parse(line, folder).parts).collect();
    let stages: Vec<_> =
        parts.iter().filter(|part| !shell::effects(part).read_only).map(|part| shell::stage(&part.texts())).collect();
    let inner = stages.iter().flatten().max().copied();
    let by_file_name = || {
        let name = script_file(folder, words)?.rsplit('/').next()?;
        let kind = pattern!(r"(?:^|[-_]|run)(test|check|verify|lint)s?\b|^(test)_").captures(name)?;
        Some(if kind[0].contains("lint") { Stage::Lint } else { Stage::Test })
    };
    let is_recipe = script_file(folder, words).is_none()
        && pattern!(r"\b(verify|validate|ci|qa|unit|spec|checks|fmt|format)$").is_match(words.last()?);
    match shell::stage(words) {
        // `make check` or `npm test` may well only lint.
        Some(Stage::Test)
            if stages.iter().all(Option::is_some)
                && !parts.iter().any(|part| ["test", "[", "diff", "cmp", "grep"].contains(&part.program())) =>
        {
            inner.or(Some(Stage::Test))
        }
        Some(stage) => Some(stage),
        None => by_file_name().or(inner.filter(|_| is_recipe)),
    }
}

/// Whether a line installs, deploys or rewrites the sources.
fn acts(line: &str) -> bool {
    let reaches_out = pattern!(
        r"(?x) \b(pip3?|npm|pnpm|yarn|bun|apt|apt-get|cargo|go|brew|gem|poetry|bundle|rustup|\$\(PIP\)) \s+ (install|ci|add|publish)\b
          | (^|[\s/;&]) (deploy|publish)(\.\w+)?(\s|$) | \b(twine|kubectl|terraform|rsync|scp|sudo)\s | \b(docker|git)\ push\b"
    );
    let formats = pattern!(r"\b(black|isort|ruff format|cargo fmt|go fmt)\b").is_match(line)
        && !pattern!("--check|--diff").is_match(line);
    !line.starts_with("echo ")
        && (reaches_out.is_match(line) || formats || pattern!(r"--(fix|write|watch)(\s|$)|gofmt.* -w").is_match(line))
}
