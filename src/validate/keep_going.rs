//! Rewrites a check so that it goes on after a failure. Otherwise an old failure would hide every later one.
//!
//! A test runner's own options are changed by the edits that its language lists. A check of several steps runs under
//! the shell in `keep_going.sh`, which makes the same edits to each command as it comes, at any depth of recipes.

use regex::Regex;

use super::expand::Expansion;
use super::findings::FAILED_STEP_PREFIX;
use super::{Check, quote};
use crate::lang;
use crate::text::pattern;

/// The edits that keep a shell script from stopping at a failure. A line with a condition or inline code keeps its `&&`.
const SHELL_EDITS: &str = r"s/^([[:space:]]*set -[a-df-z]*)e/\1B/; s/-o errexit/-B/; s/ *\|\| *exit( [$?1-9]+)? *$//
s/\$\{BASH_SOURCE(\[0\])?\}/$0/g
/\|\||(^|[[:space:];!])(if|elif|while|until|test -|\[\[?|command|which|grep) ?[-$ ]| -[ce] /!s/ && /; /g";

/// The last line of a run whose shell did not start, as on a file system that is mounted with `noexec`.
const NOT_STARTED: &str = "no program can be started from the temp folder";

/// Returns why a rewritten command ran none of its check, if its `output` shows that.
pub fn why_not_started(output: &str) -> Option<&'static str> {
    if output.lines().next_back() == Some(NOT_STARTED) { Some(NOT_STARTED) } else { None }
}

/// Returns the rewritten command, or `None` if the check already runs to its end.
///
/// If a build fails, the command stops all the same and says `Bail out!`, as the tests would run on an old build.
pub fn command(check: &Check) -> Option<String> {
    let mut command = check.command.clone();
    let expansion = Expansion::of(check.invocation(), &check.folder);
    let languages = lang::all().filter(|language| check.languages().contains(language));
    let variables: Vec<String> =
        languages.flat_map(|language| (language.keep_going.variables)(&check.folder)).collect();
    if check.steps().is_empty() && check.jobs.len() <= 1 {
        command = apply_edits(&command);
        if !variables.is_empty() {
            let start = command.rfind("&& ").map_or(0, |index| index + "&& ".len());
            command.insert_str(start, &format!("{} ", variables.join(" ")));
        }
        return (command != check.command).then_some(command);
    }
    let is_one_program = check.jobs.len() <= 1 && expansion.scripts.is_empty();
    if is_one_program
        && variables.is_empty()
        && expansion.steps.iter().all(|step| apply_edits(&step.command) == step.command)
    {
        return None;
    }
    let words: Vec<&str> = check.invocation().split(' ').collect();
    if lang::recipe_call(&words).is_some_and(|(_, call)| call.has_own_shell) {
        command = steps_alone(check, &expansion);
    }
    Some(under_shell(&command, &expansion.scripts, &variables))
}

fn edits() -> impl Iterator<Item = (&'static str, &'static str)> {
    lang::all().flat_map(|language| language.keep_going.edits).copied()
}

fn apply_edits(command: &str) -> String {
    let mut command = command.to_owned();
    for (pattern, replacement) in edits() {
        let replacement = pattern!(r"\\(\d)").replace_all(replacement, "$${$1}");
        if let Ok(pattern) = Regex::new(pattern) {
            command = pattern.replace_all(&command, replacement).into_owned();
        }
    }
    command
}

/// Returns the steps of a recipe whose runner cannot be given another shell, to be run without that runner.
fn steps_alone(check: &Check, expansion: &Expansion) -> String {
    let tools = lang::tool_folders().map(|tools| format!("$PWD/{tools}:")).collect::<String>();
    let steps: Vec<&str> = expansion.steps.iter().map(|step| step.command.as_str()).collect();
    let change_folder = pattern!(r"^(cd .*?) && ").captures(&check.command).map(|groups| groups[1].to_owned());
    format!("{}\nPATH={tools}$PATH\n{}", change_folder.unwrap_or_default(), steps.join("\n"))
}

fn under_shell(command: &str, scripts: &[String], variables: &[String]) -> String {
    let runner_edits = lang::all().flat_map(|language| language.keep_going.shell_edits).copied();
    let mut sed: Vec<String> = edits().chain(runner_edits).map(|(from, to)| format!("s#{from}#{to}#g")).collect();
    for script in
        scripts.iter().filter(|name| name.chars().all(|letter| letter.is_alphanumeric() || "._-/".contains(letter)))
    {
        let name = script.replace('.', r"\.");
        sed.push(format!(r#"s#(^[[:space:]]*|[;&] +)((ba)?sh +)?({name})( |;|$)#\1"$KEEP_GOING" --file \4\5#g"#));
    }
    sed.push(SHELL_EDITS.to_owned());
    let builders: Vec<&str> =
        lang::all().map(|language| language.keep_going.builders).filter(|names| !names.is_empty()).collect();
    let settings = [
        format!("KEEP_GOING_EDITS={}", quote(&sed.join("\n"))),
        format!("KEEP_GOING_BUILDERS={}", quote(&format!("^([^ ]*/)?({})( |$)", builders.join("|")))),
        format!("KEEP_GOING_PREFIX={}", quote(FAILED_STEP_PREFIX)),
    ];
    format!(
        r#"folder=$(mktemp -d) && export KEEP_GOING=$folder/sh {} && printf '#!%s\n%s' "$BASH" {} > "$KEEP_GOING" &&
chmod +x "$KEEP_GOING" && "$KEEP_GOING" true || {{ echo {}; rm -rf "$folder"; exit 1; }}
"$KEEP_GOING" {}; [ ! -e "$KEEP_GOING.failed" ]; status=$?; rm -r "$folder"; exit $status"#,
        [&settings, variables].concat().join(" "),
        quote(include_str!("keep_going.sh")),
        quote(NOT_STARTED),
        quote(command),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Home;
    use crate::validate::Findings;
    use crate::workspace::Workspace;

    /// Runs a check so that it keeps going, and returns what its output says. It must fail.
    fn run(check: &str, files: &[(&str, &str)]) -> Findings {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        let tests = [("old", "echo 'not ok 1 - old'; exit 1"), ("new", "echo 'not ok 2 - new'; exit 1")];
        for (name, text) in files.iter().chain(&tests) {
            std::fs::write(root.join(name), text).unwrap();
        }
        let workspace = Workspace::new(&root, &[], &Home { config: root.join(".home"), state: root.join(".home") });
        let command = command(&Check::from_user(&workspace, check)).unwrap();
        let output = std::process::Command::new("bash").args(["-c", &command]).current_dir(&root).output().unwrap();
        assert!(!output.status.success());
        Findings::read(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()))
    }

    #[track_caller]
    fn assert_reaches_both(findings: &Findings) {
        assert_eq!(findings.failures.iter().map(|failure| &failure.name).collect::<Vec<_>>(), ["old", "new"]);
        assert!(!findings.stopped_early);
    }

    #[test]
    fn a_script_goes_on_despite_set_e_and_exit() {
        let files = [("test.sh", "set -eu\nsh inner.sh || exit 1\nsh new\n"), ("inner.sh", "sh old && true\n")];
        assert_reaches_both(&run("sh test.sh", &files));
    }

    #[test]
    #[ignore = "needs make"]
    fn make_goes_past_a_prerequisite_and_within_a_line() {
        assert_reaches_both(&run("make test", &[("Makefile", "test: first\n\t@false && sh new\nfirst:\n\t@sh old\n")]));
    }

    #[test]
    #[ignore = "needs npm"]
    fn npm_goes_past_nested_scripts() {
        let manifest = r#"{"scripts": {"pretest": "sh old", "a": "false && sh new", "test": "npm run a"}}"#;
        assert_reaches_both(&run("npm test", &[("package.json", manifest)]));
    }

    #[test]
    fn the_steps_of_a_runner_with_a_shell_of_its_own_run_without_it() {
        assert_reaches_both(&run(
            "composer test",
            &[("composer.json", r#"{"scripts": {"test": ["sh old", "sh new"]}}"#)],
        ));
    }

    #[test]
    fn a_failed_build_still_stops_the_run() {
        let findings = run("sh test.sh", &[("test.sh", "cc -o suite absent.c\nsh old\n")]);
        assert!(findings.stopped_early && findings.failures.is_empty());
    }

    #[test]
    fn a_runner_is_told_not_to_stop() {
        for (before, after) in [
            ("cargo test -q", "cargo test --no-fail-fast -q"),
            ("pytest -x tests", "pytest tests"),
            ("mocha --bail test", "mocha test"),
            ("go test -failfast ./...", "go test ./..."),
            ("mvn -B test", "mvn -fae -B test"),
            ("./gradlew test", "./gradlew --continue test"),
        ] {
            assert_eq!(command(&Check::scripted(before, "")).as_deref(), Some(after));
        }
    }

    #[test]
    fn a_runner_that_never_stops_is_left_alone() {
        assert_eq!(command(&Check::scripted("pytest -q", "")), None);
    }
}
