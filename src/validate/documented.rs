//! The checks that a package's own documents and CI files name.

use std::path::{Path, PathBuf};

use super::{Check, read_or_empty};
use crate::text::pattern;
use crate::workspace::{Workspace, instructions};

/// Those in its documents, and those in its CI files.
pub fn checks(workspace: &Workspace, folder: &Path) -> (Vec<Check>, Vec<Check>) {
    let text = |file: &PathBuf| read_or_empty(&folder.join(file));
    let mut commands: Vec<String> =
        instructions::file_in(folder).iter().flat_map(|file| in_prose(&text(file), true)).collect();
    let places = [folder.to_owned(), folder.join(".github"), folder.join("docs")];
    let guides = places.iter().flat_map(|place| files_in(place, pattern!(r"(?i)^contributing(\.(md|rst|txt))?$")));
    for guide in files_in(folder, pattern!(r"(?i)^readme(\.(md|rst|txt))?$")).into_iter().chain(guides) {
        commands.extend(in_prose(&text(&guide), false));
    }
    let mut workflows = files_in(&folder.join(".github/workflows"), pattern!(r"\.ya?ml$"));
    workflows.retain(|file| {
        !pattern!("release|publish|deploy|nightly|bench|fuzz")
            .is_match(&file.file_name().unwrap_or_default().to_string_lossy())
    });
    workflows.extend([".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml"].map(|name| folder.join(name)));
    let as_checks = |commands: Vec<String>| {
        let plausible = commands.iter().filter(|command| is_general(folder, command)).take(300);
        plausible
            .filter_map(|command| Check::parse(workspace, folder, command))
            .filter(|check| check.folder == folder)
            .collect()
    };
    (as_checks(commands), as_checks(workflows.iter().flat_map(|file| in_ci(&text(file))).collect()))
}

fn files_in(folder: &Path, name: &regex::Regex) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter(|entry| name.is_match(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Code in a document. A README also shows how to use the product, so only what follows talk of checking counts.
fn in_prose(document: &str, all_is_instruction: bool) -> Vec<String> {
    let on_topic = pattern!(r"(?i)\b(test|lint|check|develop|contribut|verif|commit|pull request)");
    let forbids = pattern!(r"(?i)\b(never|don't|do not|avoid|instead of|rather than|not)\b[^.;]*$");
    let (mut commands, mut fenced, mut heading, mut sentence) = (Vec::new(), false, "", "");
    for line in document.lines() {
        let is_code = fenced || line.starts_with("    ") || line.starts_with('\t') || line.trim().starts_with("$ ");
        if line.trim().starts_with("```") || line.trim().starts_with("~~~") {
            fenced = !fenced;
        } else if is_code && !line.contains('`') {
            let wanted = all_is_instruction || on_topic.is_match(heading) || on_topic.is_match(sentence);
            let command = line.trim().trim_start_matches("$ ").split(" #").next().unwrap_or_default().trim();
            commands.extend((wanted && !forbids.is_match(sentence)).then(|| command.to_owned()));
        } else if !line.trim().is_empty() {
            sentence = line;
            heading = if line.starts_with('#') { line } else { heading };
            for code in pattern!(r"`+([^`]+)`+").captures_iter(line) {
                let before = &line[..code.get(0).map_or(0, |code| code.start())];
                let wanted =
                    all_is_instruction || on_topic.is_match(heading) || on_topic.is_match(&line.replace(&code[0], ""));
                let is_command = code[1].contains([' ', '/']) || pattern!(r"(?i)\brun\b|:\s*$").is_match(before);
                commands.extend((wanted && is_command && !forbids.is_match(before)).then(|| code[1].trim().to_owned()));
            }
        }
    }
    commands
}

fn in_ci(workflow: &str) -> Vec<String> {
    let steps = pattern!(r"(?m)^\s*- (?:name|uses):")
        .split(workflow)
        .filter(|step| !pattern!(r"(?m)working-directory|^\s*(if:|cd )").is_match(step));
    let lines = steps.flat_map(str::lines).filter(|line| !line.ends_with('\\'));
    lines.map(|line| pattern!(r"^\s*(- )?((run|script|command):\s*)?").replace(line, "").trim().to_owned()).collect()
}

/// Not an example with a placeholder, one test of many, or a job for a special machine.
fn is_general(folder: &Path, command: &str) -> bool {
    let special = pattern!(
        r"(?x) [<{$\[…] | ::|\.\.\.\s | \s(-k|-p|-t|-run|-Z\S*|-bench\S*|\+\S+)(\s|=|$) | \b(miri|nightly)\b
          | --(target|doc|lib|test|bin|examples?|benches|release|package|manifest-path|no-default-features|features|ignored|junitxml)(\s|=|$)
          | ^cargo\ test\ [^-]"
    );
    let may_check = pattern!(
        r"test|check|lint|verif|valid|clippy|fmt|format|mypy|pyright|ruff|flake8|black|tsc|vet|jest|mocha|build|make|just|npm|yarn"
    );
    let names_absent_file =
        |word: &str| pattern!(r"^[\w.][\w./-]*(/[\w.-]*\w|\.py)$").is_match(word) && !folder.join(word).exists();
    command.len() < 200
        && may_check.is_match(command)
        && !special.is_match(command)
        && !command.split_whitespace().any(names_absent_file)
}
