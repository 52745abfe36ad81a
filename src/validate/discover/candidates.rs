//! Gathers every command that might check a package, and makes each one fit this machine.

use std::path::Path;

use super::{Unavailable, ci, documents};
use crate::lang::{self, Package, Stage};
use crate::shell;
use crate::text::pattern;
use crate::validate::Check;
use crate::validate::check::Origin;
use crate::validate::expand::{Expansion, Step};
use crate::validate::job::{Job, JobKind};
use crate::workspace::Workspace;

const MAX_DOCUMENTED_COMMANDS: usize = 300;
const MAX_DOCUMENTED_BYTES: usize = 200;
/// The recipes that check a whole package, most telling first.
const RECIPE_NAMES: &str =
    "test tests test:unit spec check lint clippy vet typecheck type-check check-types check:types
    types mypy fmt-check format-check check-format format:check fmt:check build";

/// The checks of one package before those that repeat others are dropped.
pub struct Candidates<'a> {
    workspace: &'a Workspace,
    package: &'a Package,
    pub checks: Vec<Check>,
    pub unavailable: Vec<Unavailable>,
}

impl<'a> Candidates<'a> {
    pub fn gather(workspace: &'a Workspace, package: &'a Package) -> Self {
        let mut candidates = Self { workspace, package, checks: Vec::new(), unavailable: Vec::new() };
        let folder = package.folder();
        candidates.add_documented(documents::in_instructions(folder), Origin::Instructions);
        candidates.add_recipes();
        for command in lang::all().flat_map(|language| language.usual_checks(package)) {
            candidates.add(&command, Origin::Usual);
        }
        candidates.add_documented(documents::in_guides(folder), Origin::Documented);
        candidates.add_documented(candidates.ci_commands(), Origin::Documented);
        candidates.build_before_testing();
        candidates
    }

    fn ci_commands(&self) -> Vec<String> {
        let folder = self.package.folder();
        let top = self.workspace.git.as_ref().map_or(&self.workspace.root, |git| &git.top);
        let mut commands = ci::commands(top);
        if folder != top {
            commands.extend(ci::commands(folder));
        }
        commands.into_iter().filter(|found| found.folder == folder).map(|found| found.command).collect()
    }

    fn add_documented(&mut self, commands: Vec<String>, origin: Origin) {
        let mut seen = std::collections::HashSet::new();
        let commands = commands.iter().filter(|command| is_general(command) && seen.insert(*command));
        for command in commands.take(MAX_DOCUMENTED_COMMANDS) {
            // Of `npm install && npm test`, the second half is a check.
            if !self.add(command, origin) && command.contains(" && ") && !pattern!(r"\bcd ").is_match(command) {
                for part in command.split(" && ") {
                    self.add(part, origin);
                }
            }
        }
    }

    fn add_recipes(&mut self) {
        for runner in lang::all().flat_map(lang::Language::recipe_runners) {
            let Some(book) = runner.load(self.package.folder()) else { continue };
            let mut names: Vec<&str> =
                RECIPE_NAMES.split_whitespace().filter(|name| book.recipes.contains_key(*name)).collect();
            let is_test = |name: &&str| lang::stage_of_recipe(name) == Some(Stage::Test);
            if !names.iter().any(|name| name.starts_with("test")) {
                names.extend(book.recipes.keys().map(String::as_str).filter(|name| is_test(name) && *name != "check"));
            }
            for name in names {
                let command = runner.command(self.package, name);
                let expansion = Expansion::of(&command, self.package.folder());
                // Its prerequisites may be made by pattern rules, which are not read.
                let is_empty = expansion.lines.is_empty() && book.recipes[name].before.is_empty();
                if is_empty || (is_test(&name) && self.add_steps_that_can_run(&command, &expansion)) {
                    continue;
                }
                self.add(&command, Origin::Recipe);
            }
        }
    }

    /// Handles a test recipe that cannot run as it is: it also installs or rewrites, or its runner or a linter in it is
    /// missing. Its other steps still can. Returns whether the recipe is such a one.
    fn add_steps_that_can_run(&mut self, command: &str, expansion: &Expansion) -> bool {
        let folder = self.package.folder();
        let missing_linter = |step: &Step| {
            let only_lints = step.jobs.iter().all(|job| job.stage().is_some_and(|stage| stage < Stage::Build));
            if only_lints && step.is_plain {
                step.jobs.iter().find_map(|job| missing_program(self.package, job))
            } else {
                None
            }
        };
        let (left_out, kept): (Vec<&Step>, Vec<&Step>) =
            expansion.steps.iter().partition(|step| step.acts || missing_linter(step).is_some());
        let lacks_runner = command.split(' ').next().is_some_and(|runner| !self.package.has_program(runner));
        if left_out.is_empty() && !lacks_runner {
            return false;
        }
        let tests =
            |step: &&Step| step.jobs.iter().any(|job| job.stage() == Some(Stage::Test) || job.kind == JobKind::Own);
        let is_runnable = |step: &&Step| step.is_plain && step.folder == folder;
        let steps: Vec<String> = kept.iter().map(|step| self.apart_from_recipe(step)).collect();
        let check = Check::new(self.workspace, folder, &steps.join(" && "), Stage::Test);
        let is_usable = kept.iter().any(tests) && kept.iter().all(is_runnable) && !left_out.iter().any(tests);
        if is_usable && !prepares_install(expansion) && self.program_missing_from(&check).is_none() {
            let linters: Vec<&Step> = left_out.iter().copied().filter(|step| !step.acts).collect();
            for step in linters {
                self.add(&step.command, Origin::Recipe);
            }
            self.checks.push(Check { origin: Origin::Recipe, ..check });
            return true;
        }
        if expansion.acts() {
            let check = Check { origin: Origin::Recipe, ..Check::new(self.workspace, folder, command, Stage::Test) };
            self.unavailable.push((check, "it also installs, publishes or rewrites something".to_owned()));
        }
        expansion.acts()
    }

    /// Returns whether the command is a check of this package.
    fn add(&mut self, command: &str, origin: Origin) -> bool {
        let folder = self.package.folder();
        let parsed = Check::parse(self.workspace, folder, &self.with_local_tools(command));
        let Some(check) = parsed.filter(|check| check.folder == folder && !tests_stale_build(check)) else {
            return false;
        };
        let check = Check { origin, ..self.without_watching(command, &check).unwrap_or(check) };
        match self.program_missing_from(&check) {
            Some(program) => self.unavailable.push((check, format!("{program} is not installed"))),
            None => self.checks.push(check),
        }
        true
    }

    /// Returns the check with the option that keeps its runner from watching for changes, if it needs one.
    fn without_watching(&self, command: &str, check: &Check) -> Option<Check> {
        let (job, option) = check.jobs.iter().find_map(|job| Some((job, (job.tool()?.run_once)(self.package)?)))?;
        if job.words.iter().any(|word| word == option) {
            return None;
        }
        // npm takes an option for its own unless `--` comes before it.
        let is_npm = pattern!(r"^(\S*/)?npm ").is_match(check.invocation());
        let separator = if is_npm && !command.contains(" -- ") { " --" } else { "" };
        let command = self.with_local_tools(&format!("{command}{separator} {option}"));
        Check::parse(self.workspace, self.package.folder(), &command)
    }

    /// Puts the build before the tests that import its output, as they would otherwise test the old code.
    fn build_before_testing(&mut self) {
        let is_build = |check: &&Check| check.stage == Stage::Build && check.origin == Origin::Recipe;
        let Some(build) = self.checks.iter().find(is_build).map(|check| check.invocation().to_owned()) else { return };
        for check in self.checks.iter_mut().filter(|check| check.stage == Stage::Test) {
            let needs_build = check.languages().iter().any(|language| language.tests_need_build(self.package));
            let builds = check.jobs.iter().any(|job| job.stage().is_none_or(|stage| stage == Stage::Build));
            if needs_build && !builds {
                let command = format!("{build} && {}", check.invocation());
                *check =
                    Check { origin: check.origin, ..Check::new(self.workspace, &check.folder, &command, Stage::Test) };
            }
        }
    }

    /// Makes each program the one that the package means: `pytest` is the one in its own environment, and a
    /// `vendor/bin/phpunit` that was never installed is the machine's.
    fn with_local_tools(&self, command: &str) -> String {
        let replace = |groups: &regex::Captures| {
            let (_, [before, program]) = groups.extract();
            format!("{before}{}", self.resolve(program).as_deref().unwrap_or(program))
        };
        pattern!(r"((?:^|&& )(?:\w+=\S* )*)([\w./-]+)").replace_all(command, replace).into_owned()
    }

    /// Returns a step's command for use without its recipe, which put the package's own tools on the `PATH`.
    fn apart_from_recipe(&self, step: &Step) -> String {
        let mut command = self.with_local_tools(&step.command);
        for job in step.jobs.iter().filter(|job| !job.launcher.is_empty()) {
            if let Some(local) = self.package.local_tool(&job.words[0]) {
                command = format!("{command} ").replacen(&format!(" {} ", job.words[0]), &format!(" {local} "), 1);
            }
        }
        command.trim_end().to_owned()
    }

    fn resolve(&self, program: &str) -> Option<String> {
        let name = shell::base_name(program);
        if name != program {
            let is_in_tool_folder = lang::tool_folders().any(|tools| program.contains(tools));
            if !is_in_tool_folder || self.package.folder().join(program).exists() || !self.package.has_program(name) {
                return None;
            }
        }
        let name = if name == "python" && !self.package.has_program(name) { "python3" } else { name };
        Some(self.package.local_tool(name).unwrap_or_else(|| name.to_owned()))
    }

    /// Returns a program that the command itself starts and that this machine lacks.
    fn program_missing_from(&self, check: &Check) -> Option<String> {
        let script = shell::parse(&check.command, &self.workspace.root);
        let parts = script.parts.iter().filter(|part| !part.is_wrapper && part.program() != "cd");
        let mut programs =
            parts.filter_map(|part| Some(part.prefix.first().unwrap_or(&part.words.first()?.text).clone()));
        programs.find(|program| !has_program(self.package, &check.folder, program))
    }
}

/// Whether an unknown step leads up to an install that the tests follow, as `python3 -m venv` does. Its recipe may only
/// run it when it is out of date, so it must not be run by itself.
fn prepares_install(expansion: &Expansion) -> bool {
    let has_job = |step: &Step, wanted: fn(&Job) -> bool| step.jobs.iter().any(wanted);
    let before_tests = expansion.steps.iter().take_while(|step| !has_job(step, |job| job.stage() == Some(Stage::Test)));
    before_tests
        .skip_while(|step| step.acts || !has_job(step, |job| job.kind == JobKind::Unknown))
        .any(|step| step.acts)
}

/// Returns the program that starts a known tool, if this machine seems to lack it.
pub fn missing_program(package: &Package, job: &Job) -> Option<String> {
    job.tool()?;
    let program = job.launcher.first().or(job.words.first())?;
    if has_program(package, &job.folder, program) { None } else { Some(program.clone()) }
}

fn has_program(package: &Package, folder: &Path, program: &str) -> bool {
    if program.contains('/') { folder.join(program).is_file() } else { package.has_program(program) }
}

/// Whether the check would run what an earlier build left, which need not hold the change.
fn tests_stale_build(check: &Check) -> bool {
    check.jobs.first().and_then(Job::tool).is_some_and(|tool| tool.needs_build)
}

/// Whether a documented command is for everyday use, and no example with a placeholder or job for a special machine.
fn is_general(command: &str) -> bool {
    let special = pattern!(
        r"(?x) [<{$\[…] | \.\.\.\s | \s(-Z\S*|-bench\S*|-fuzz\S*|\+\S+)(\s|=|$) | \b(miri|nightly)\b
          | --(target|benches|release|manifest-path|ignored)(\s|=|$)"
    );
    !command.is_empty() && command.len() < MAX_DOCUMENTED_BYTES && !special.is_match(command)
}
