//! Finds the commands that a project's CI runs on a machine like this one.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::files_in;
use crate::logging::LogError;
use crate::text::pattern;
use crate::validate::read_or_empty;
use crate::workspace::follow_links;

/// The settings of other services, in which commands stand under the keys `script`, `run` and `command`.
const OTHER_FILES: [&str; 3] = [".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml"];

/// A command with the folder that it starts in.
#[derive(Debug, PartialEq)]
pub struct CiCommand {
    pub command: String,
    pub folder: PathBuf,
}

/// Returns the commands of the CI files in the repository's top folder.
pub fn commands(top: &Path) -> Vec<CiCommand> {
    let mut commands = Vec::new();
    for file in files_in(&top.join(".github/workflows"), pattern!(r"\.ya?ml$")) {
        commands.extend(in_workflow(&parse(&read_or_empty(&file)), top));
    }
    for name in OTHER_FILES {
        let settings = parse(&read_or_empty(&top.join(name)));
        let mut scripts = Vec::new();
        collect_scripts(&settings, false, &mut scripts);
        commands.extend(scripts.iter().flat_map(|script| in_script(script, top)));
    }
    commands
}

fn parse(yaml: &str) -> Value {
    if yaml.trim().is_empty() {
        return Value::Null;
    }
    serde_saphyr::from_str(yaml).log_error("cannot parse a CI file").unwrap_or_default()
}

fn in_workflow(workflow: &Value, top: &Path) -> Vec<CiCommand> {
    let mut commands = Vec::new();
    if !runs_on_changes(&workflow["on"]) {
        return commands;
    }
    let jobs = workflow["jobs"].as_object().into_iter().flat_map(|jobs| jobs.values());
    for job in jobs.filter(|job| could_run_here(job)) {
        for step in job["steps"].as_array().into_iter().flatten() {
            let Some(script) = step["run"].as_str() else { continue };
            if !step["if"].is_null() || step["continue-on-error"] == true {
                continue;
            }
            let settings = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
            let folder = settings.iter().find_map(|settings| settings["working-directory"].as_str());
            commands.extend(in_script(script, &follow_links(&top.join(folder.unwrap_or_default()))));
        }
    }
    commands
}

/// Whether a workflow checks ordinary changes, unlike one for releases or nightly runs.
fn runs_on_changes(events: &Value) -> bool {
    let is_change = |event: &str| {
        let only_tags = !events[event]["tags"].is_null() && events[event]["branches"].is_null();
        matches!(event, "push" | "pull_request" | "merge_group" | "workflow_call") && !only_tags
    };
    match events {
        Value::String(event) => is_change(event),
        Value::Array(events) => events.iter().filter_map(Value::as_str).any(is_change),
        Value::Object(events) => events.keys().any(|event| is_change(event)),
        _ => true,
    }
}

/// Whether a job needs neither another system, nor services beside it, nor an unstable toolchain.
fn could_run_here(job: &Value) -> bool {
    let system = job["runs-on"].as_str().unwrap_or_default();
    let is_other_system = system.starts_with("windows") || (system.starts_with("macos") && !cfg!(target_os = "macos"));
    let is_nightly = |step: &Value| format!("{} {}", step["uses"], step["with"]).contains("nightly");
    !is_other_system
        && job["services"].is_null()
        && job["continue-on-error"] != true
        && !job["steps"].as_array().into_iter().flatten().any(is_nightly)
}

fn collect_scripts<'a>(value: &'a Value, is_script: bool, scripts: &mut Vec<&'a str>) {
    match value {
        Value::String(script) if is_script => scripts.push(script),
        Value::Array(items) => {
            for item in items {
                collect_scripts(item, is_script, scripts);
            }
        }
        Value::Object(table) => {
            for (key, value) in table.iter().filter(|(key, _)| !key.contains("deploy")) {
                collect_scripts(value, matches!(key.as_str(), "script" | "run" | "command"), scripts);
            }
        }
        _ => {}
    }
}

/// Returns the lines of a script that always run, so none from its first condition or loop on.
fn in_script(script: &str, start: &Path) -> Vec<CiCommand> {
    let mut commands = Vec::new();
    let mut folder = start.to_owned();
    for line in script.replace("\\\n", " ").lines().map(str::trim) {
        if pattern!(r"^(if|for|while|case) ").is_match(line) {
            break;
        }
        commands.push(CiCommand { command: line.to_owned(), folder: folder.clone() });
        if let Some(change) = pattern!(r"(?:^|&& )(?:cd|pushd) (\S+)").captures(line) {
            folder = follow_links(&folder.join(&change[1]));
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(yaml: &str) -> Vec<String> {
        let commands = in_workflow(&parse(yaml), Path::new("/project"));
        commands.iter().map(|found| format!("{}: {}", found.folder.display(), found.command)).collect()
    }

    #[test]
    fn each_command_has_its_folder() {
        let yaml = "on: [push]\njobs:\n  web:\n    defaults: {run: {working-directory: web}}\n    steps:\n\
            \x20     - run: >\n          npm\n          test\n      - run: |\n          cd ../api\n          go test\n";
        assert_eq!(found(yaml), ["/project/web: npm test", "/project/web: cd ../api", "/project/api: go test"]);
    }

    #[test]
    fn a_release_workflow_is_left_out() {
        assert_eq!(found("on: {push: {tags: [v1]}}\njobs: {a: {steps: [{run: make test}]}}"), [""; 0]);
    }

    #[test]
    fn a_job_that_needs_another_machine_is_left_out() {
        let yaml = "jobs:\n  a: {runs-on: windows-latest, steps: [{run: a}]}\n  b: {services: {db: {}}, steps: [{run: b}]}\n\
            \x20 c: {runs-on: ubuntu-latest, steps: [{run: c}]}";
        assert_eq!(found(yaml), ["/project: c"]);
    }
}
