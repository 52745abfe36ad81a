//! Looks through recipes, scripts and launchers to the programs that a command finally runs. Nothing is run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::job::{Job, JobKind};
use super::read_or_empty;
use crate::lang::{self, RecipeBook, RecipeCall, Stage};
use crate::shell::{self, Part, Script};
use crate::text::pattern;
use crate::workspace::follow_links;

/// So many recipes and scripts are followed from one command.
const MAX_FOLLOWED: usize = 200;
/// These only prepare files or the shell, so they are no jobs.
const HOUSEKEEPING: &str = "cd rm rmdir mkdir cp mv ln touch chmod rimraf export set unset exit source .";
/// These are reads, but a recipe can test with them.
const COMPARISONS: &str = "test [ diff cmp grep";
/// These run a command on another machine, whose tools and files are not those here.
const REMOTE: &str = "docker docker-compose podman ssh vagrant nix nix-shell";

/// All that a command runs.
#[derive(Default)]
pub struct Expansion {
    /// The text of the recipes and scripts that it starts, as written.
    pub lines: Vec<String>,
    /// Its commands in the order in which they run, with each plain call of a recipe replaced by that recipe's own.
    pub steps: Vec<Step>,
    /// The shell scripts that it starts, each as its caller names it.
    pub scripts: Vec<String>,
    /// Whether it names a recipe that does not exist.
    pub lacks_recipe: bool,
}

/// One shell command within a check.
pub struct Step {
    pub command: String,
    pub folder: PathBuf,
    pub jobs: Vec<Job>,
    /// Whether it installs, publishes, rewrites the sources or never ends.
    pub acts: bool,
    /// Whether its text is all that it does, so that it can be run apart from its recipe.
    pub is_plain: bool,
}

impl Expansion {
    pub fn of(command: &str, folder: &Path) -> Self {
        let mut expander = Expander::default();
        let steps = expander.line(command, folder);
        Self { lines: expander.lines, steps, scripts: expander.scripts, lacks_recipe: expander.lacks_recipe }
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.steps.iter().flat_map(|step| &step.jobs)
    }

    pub fn acts(&self) -> bool {
        self.steps.iter().any(|step| step.acts)
    }

    /// Returns what the command with these words checks, judged by its name and by all that it runs.
    pub fn stage(&self, words: &[&str]) -> Option<Stage> {
        let only_prints = !self.lines.is_empty() && self.jobs().next().is_none();
        if self.lacks_recipe || only_prints {
            return None;
        }
        let by_jobs = self.jobs().filter_map(Job::stage).max();
        let all_are_known = self.jobs().all(|job| job.tool().is_some());
        match shell::stage(words).or_else(|| self.stage_of_script()) {
            // `make check` or `npm test` may well only lint.
            Some(Stage::Test) if all_are_known => by_jobs.or(Some(Stage::Test)),
            Some(stage) => Some(stage),
            None if self.lines.is_empty() => None,
            None => {
                let name = words.last()?;
                let is_for_checking =
                    pattern!(r"\b(verify|validate|ci|qa|unit|spec|checks|fmt|format)$").is_match(name);
                let is_for_running = pattern!(r"bench|perf|fuzz|dev|start|serve|watch|debug").is_match(name);
                if is_for_checking || (all_are_known && !is_for_running) { by_jobs } else { None }
            }
        }
    }

    /// Judges a script of the project by its file name, as with `scripts/test.sh` or `run_tests.py`.
    fn stage_of_script(&self) -> Option<Stage> {
        let [step] = &self.steps[..] else { return None };
        let script = shell::parse(&step.command, &step.folder);
        let name = shell::base_name(own_script(script.sole_part()?)?);
        let purpose = pattern!(r"(?:^|[-_]|run)(test|check|verify|lint)s?\b|^test_").find(name)?;
        Some(if purpose.as_str().contains("lint") { Stage::Lint } else { Stage::Test })
    }
}

/// Returns the text of the recipes and scripts that `command` starts, or `None` if it names one that does not exist.
pub fn recipe(folder: &Path, command: &str) -> Option<String> {
    let expansion = Expansion::of(command, folder);
    if expansion.lacks_recipe { None } else { Some(expansion.lines.join("\n")) }
}

#[derive(Default)]
struct Expander {
    lines: Vec<String>,
    scripts: Vec<String>,
    /// The recipes and scripts that were followed, each as its folder joined with its name.
    followed: HashSet<PathBuf>,
    lacks_recipe: bool,
}

impl Expander {
    fn line(&mut self, line: &str, folder: &Path) -> Vec<Step> {
        let commands: Vec<&str> = line.split(" && ").map(str::trim).collect();
        let stands_alone = |command: &&str| {
            let script = shell::parse(command, folder);
            script.sole_part().is_some() && script.parts.iter().all(|part| part.program() != "cd")
        };
        if commands.len() > 1 && commands.iter().all(stands_alone) {
            commands.into_iter().flat_map(|command| self.command(command, folder)).collect()
        } else {
            self.command(line, folder)
        }
    }

    fn command(&mut self, command: &str, folder: &Path) -> Vec<Step> {
        let script = shell::parse(command, folder);
        let is_bare = script.parts.len() == 1 && script.redirects.is_empty() && !pattern!(r"^\w+=").is_match(command);
        if let Some(part) = script.sole_part().filter(|_| is_bare)
            && let Some(steps) = self.recipes(&part.texts(), folder)
        {
            return steps;
        }
        let mut step = Step {
            command: command.to_owned(),
            folder: folder.to_owned(),
            jobs: Vec::new(),
            acts: command.lines().any(reaches_out),
            is_plain: is_plain(&script),
        };
        for part in script.parts.iter().filter(|part| !part.is_wrapper) {
            self.part(part, &mut step);
        }
        vec![step]
    }

    /// Adds the jobs of one program to the step.
    fn part(&mut self, part: &Part, step: &mut Step) {
        let Some(folder) = part.folders.first() else { return };
        let is_one_of = |programs: &str| programs.split(' ').any(|program| program == part.program());
        if is_one_of(HOUSEKEEPING) || (shell::effects(part).read_only && !is_one_of(COMPARISONS)) {
            return;
        }
        let words = part.texts();
        let job = |start: usize, kind: JobKind| Job {
            folder: folder.clone(),
            launcher: [part.prefix.clone(), owned(&words[..start])].concat(),
            words: owned(&words[start..]),
            variable: part.variable.clone(),
            kind,
        };
        // A launcher need not be known. It shows by having a known command as the rest of its arguments.
        let may_launch = !is_one_of(REMOTE) && !is_one_of(COMPARISONS);
        for start in 0..if may_launch { words.len() } else { 1 } {
            let rest = &words[start..];
            if let Some(call) = lang::tool_call(rest).filter(|call| !lang::is_idle(&call.args)) {
                step.acts |= call.acts();
                let kind = JobKind::Tool { tool: call.tool, language: call.language, args: owned(&call.args) };
                return step.jobs.push(job(start, kind));
            }
            if let Some(steps) = self.recipes(rest, folder) {
                return step.absorb(steps);
            }
        }
        step.acts |= lang::acts(&words);
        let Some(name) = own_script(part) else {
            let is_own = part.script().is_some_and(|script| !script.text.starts_with('/'));
            return step.jobs.push(job(0, if is_own { JobKind::Own } else { JobKind::Unknown }));
        };
        let steps = self.script(&folder.join(name), part);
        if steps.iter().all(|step| step.jobs.is_empty()) {
            step.jobs.push(job(0, JobKind::Own));
        }
        step.absorb(steps);
    }

    /// Returns the steps of a script file. Only those of a shell script can be told.
    fn script(&mut self, path: &Path, part: &Part) -> Vec<Step> {
        if !self.follow(path) {
            return Vec::new();
        }
        let source = read_or_empty(path);
        if crate::text::is_binary(source.as_bytes()) {
            return Vec::new();
        }
        self.lines.push(source.clone());
        let is_shell = part.program().ends_with("sh") || pattern!(r"\A#!.*sh\b").is_match(&source);
        let folder = &part.folders[0];
        if is_shell {
            self.scripts.extend(own_script(part).map(str::to_owned));
            return self.command(&source, folder);
        }
        let acts = source.lines().any(reaches_out);
        vec![Step { command: source, folder: folder.clone(), jobs: Vec::new(), acts, is_plain: false }]
    }

    /// Returns the steps of the recipes that the words call, or `None` if they call none that is known.
    fn recipes(&mut self, words: &[&str], folder: &Path) -> Option<Vec<Step>> {
        let (runner, call) = lang::recipe_call(words)?;
        let folder = follow_links(&folder.join(call.folder.unwrap_or_default()));
        let book = runner.load(&folder).unwrap_or_default();
        let Some(names) = called_recipes(&call, &book) else {
            // Within a recipe, this may be a program that the runner starts, as in `yarn jest`.
            self.lacks_recipe |= self.followed.is_empty() && !book.is_incomplete;
            return None;
        };
        let mut steps = Vec::new();
        for name in names {
            steps.extend(self.recipe(&book, name, &call.args, &folder));
        }
        Some(steps)
    }

    fn recipe(&mut self, book: &RecipeBook, name: &str, args: &[&str], folder: &Path) -> Vec<Step> {
        let mut steps = Vec::new();
        let Some(recipe) = book.recipes.get(name) else { return steps };
        if !self.follow(&folder.join(format!("{} {name}", book.file))) {
            return steps;
        }
        for other in &recipe.before {
            steps.extend(self.recipe(book, other, &[], folder));
        }
        for (index, line) in recipe.lines.iter().enumerate() {
            self.lines.push(line.as_written.clone());
            let mut command = line.command.clone();
            if index + 1 == recipe.lines.len() {
                command.extend(args.iter().map(|arg| format!(" {}", super::quote(arg))));
            }
            steps.extend(self.line(&command, folder));
        }
        for other in &recipe.after {
            steps.extend(self.recipe(book, other, &[], folder));
        }
        steps
    }

    /// Returns whether to follow this recipe or script, which is done only once.
    fn follow(&mut self, key: &Path) -> bool {
        self.followed.len() < MAX_FOLLOWED && self.followed.insert(key.to_owned())
    }
}

impl Step {
    fn absorb(&mut self, inner: Vec<Step>) {
        for step in inner {
            self.acts |= step.acts;
            self.jobs.extend(step.jobs);
        }
    }
}

/// Returns `None` unless each name stands for a recipe.
fn called_recipes<'a>(call: &'a RecipeCall, book: &'a RecipeBook) -> Option<Vec<&'a str>> {
    if call.names.is_empty() {
        return Some(vec![book.default.as_deref()?]);
    }
    let mut names = Vec::new();
    for pattern in &call.names {
        let mut matching = book.matching(pattern).peekable();
        matching.peek()?;
        names.extend(matching);
    }
    Some(names)
}

/// Returns the file of the project that the part runs, as in `./scripts/test.sh` or `python3 run_tests.py`.
fn own_script(part: &Part) -> Option<&str> {
    let name = part.script()?.text.as_str();
    let is_installed = name.starts_with('/') || lang::tool_folders().any(|tools| name.contains(tools));
    (!is_installed && part.folders.first()?.join(name).is_file()).then_some(name)
}

/// Whether a script is one or more programs with known arguments, whose first failure is its exit code.
pub fn is_plain(script: &Script) -> bool {
    script.is_only_programs()
        && !script.backgrounds
        && !script.masks_status
        && script
            .parts
            .iter()
            .flat_map(|part| &part.words)
            .all(|word| word.is_literal || !word.text.contains(['$', '`']))
}

/// Whether a line installs or audits packages, or publishes, uploads or deploys something.
fn reaches_out(line: &str) -> bool {
    let reaches_out = pattern!(
        r"(?x) \b(pip[3x]?|npm|pnpm|yarn|bun|apt|apt-get|cargo|go|brew|gem|poetry|bundle|composer|conda|uv|rustup) \s+ (install|ci|add|publish)\b
          | (^|[\s/;&]) (deploy|publish)(\.\w+)?(\s|$) | \b(twine|kubectl|terraform|rsync|scp|sudo)\s | \b(docker|git|gem)\ push\b
          | (^|[|;&]\s*) (aud|codecov|coveralls)\b | \b(npm\S*|pnpm|yarn|cargo|composer)\ audit\b"
    );
    let line = line.trim_start();
    !line.starts_with("echo ") && !line.starts_with('#') && reaches_out.is_match(line)
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
