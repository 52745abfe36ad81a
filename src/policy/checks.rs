//! Recognises the commands that may run the project's code in the sandbox without asking: checks, and reports on the
//! project such as `cargo tree`.
//!
//! [`shell::stage`] knows the checks whose results the verdict can use. This looks further, through workspace filters,
//! task runners and the text of a recipe, since all that it has to know is that the command does nothing else.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::variables::{is_plain_setting, is_scratch};
use crate::lang::toolchains::{self, ToolchainCall, Use};
use crate::lang::{self, RecipeBook};
use crate::shell::{self, Assignment, Part, Stage, Word};
use crate::text::pattern;
use crate::workspace::{Workspace, follow_links};

/// Recipes and launchers are followed this deep.
const MAX_DEPTH: usize = 5;

/// A command that runs unasked, although it is more than a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckKind {
    /// It reports on the project, or prepares for a check, and judges nothing.
    Inspection,
    Of(Stage),
}

/// Judges commands that run in one set of folders.
#[derive(Clone, Copy)]
struct Recognizer<'a> {
    workspace: &'a Workspace,
    folders: &'a [PathBuf],
    depth: usize,
}

/// Says what kind of check the part is, if it is one. The variables in front of it are not judged here.
pub fn recognize(part: &Part, workspace: &Workspace) -> Option<CheckKind> {
    Recognizer { workspace, folders: &part.folders, depth: 0 }.part(part)
}

/// Whether the part is `source ENVIRONMENT/bin/activate`. A script that is missing can do no harm.
pub fn activates_environment(part: &Part) -> bool {
    let [source, script] = &part.words[..] else { return false };
    let is_environments = |folder: &PathBuf| {
        let script = folder.join(&script.text);
        is_in_environment(&script) || !script.exists()
    };
    matches!(source.text.as_str(), "source" | ".")
        && script.is_literal
        && script.text.ends_with("/bin/activate")
        && part.folders.iter().all(is_environments)
}

/// Whether the file lies in the `bin` folder of one of Python's virtual environments.
pub fn is_in_environment(file: &Path) -> bool {
    file.parent().is_some_and(|bin| bin.ends_with("bin") && bin.with_file_name("pyvenv.cfg").is_file())
}

impl Recognizer<'_> {
    fn part(self, part: &Part) -> Option<CheckKind> {
        if !part.words.iter().all(shell::is_known_or_source) || !self.is_inside(".") {
            return None;
        }
        if activates_environment(part) {
            return Some(CheckKind::Inspection);
        }
        let mut words = part.texts();
        if self.folders.iter().all(|folder| is_in_environment(&folder.join(words.first().unwrap_or(&"")))) {
            *words.first_mut()? = part.program();
        }
        // Some launchers run the project's tasks too, as in `pdm run lint`.
        if let [name] = words[..]
            && part.prefix.last().is_some_and(|word| word == "run")
            && let Some(stage) = toolchains::stage_of_task(name)
        {
            return Some(CheckKind::Of(stage));
        }
        self.words(&words)
    }

    fn words(self, words: &[&str]) -> Option<CheckKind> {
        let (program, args) = words.split_first()?;
        if self.depth > MAX_DEPTH || !shell::is_installed_tool(program) || lang::acts(args) {
            return None;
        }
        if let Some(stage) = shell::stage(words) {
            return Some(CheckKind::Of(stage));
        }
        let name = shell::base_name(program);
        let args = self.without_own_config(args);
        if shell::has_unsafe_option(&args) {
            return None;
        }
        if let ["-m", module, ..] = args[..]
            && name.starts_with("python")
            && !module.contains('/')
        {
            return self.deeper().words(&args[1..]);
        }
        let call = toolchains::call(name, &args);
        if asks_for_help(name, &args, call.as_ref()) {
            return Some(CheckKind::Inspection);
        }
        match call {
            Some(call) => self.toolchain(name, &call),
            None => known_tool(name, &args).or_else(|| self.recipes(name, &args, true)),
        }
    }

    fn toolchain(self, name: &str, call: &ToolchainCall) -> Option<CheckKind> {
        if !call.selected.iter().all(|value| self.is_inside(value)) {
            return None;
        }
        let mut args = if call.takes_assignments() { call.plain_args.clone() } else { call.args.clone() };
        args.retain(|arg| !(call.takes_assignments() && self.is_plain_assignment(arg)));
        let by_tasks =
            || call.task_names()?.iter().map(|task| check_of_task(task)).collect::<Option<Vec<_>>>()?.into_iter().max();
        known_tool(name, &args)
            .or_else(|| self.recipes(name, &args, call.selected.is_empty()))
            .or_else(|| self.listed(call))
            .or_else(by_tasks)
            .or_else(|| self.launched_tool(call))
    }

    fn listed(self, call: &ToolchainCall) -> Option<CheckKind> {
        let is_disposable = |output: &&str| self.resolve(output).all(|path| is_scratch(&path, self.workspace));
        if !call.outputs().iter().all(is_disposable) {
            return None;
        }
        Some(match call.listed_use()? {
            Use::Reads | Use::Inspects => CheckKind::Inspection,
            Use::Checks(stage) => CheckKind::Of(stage),
        })
    }

    /// The word may also be a script of the project, so only a checking tool counts here, and no request for help.
    fn launched_tool(self, call: &ToolchainCall) -> Option<CheckKind> {
        self.deeper().words(&call.program_words()?).filter(|check| *check != CheckKind::Inspection)
    }

    /// Judges recipes by their names or else, if they are this folder's, by what they run.
    fn recipes(self, name: &str, args: &[&str], are_in_this_folder: bool) -> Option<CheckKind> {
        let words = [&[name], args].concat();
        let (runner, call) = lang::recipe_call(&words).filter(|(_, call)| !call.has_overrides)?;
        let by_text = |recipe: &str| {
            let [folder] = self.folders else { return None };
            if !are_in_this_folder || !call.args.is_empty() {
                return None;
            }
            let book = runner.load(folder).filter(|book| !book.is_incomplete && book.recipes.contains_key(recipe))?;
            self.deeper().recipe(&book, recipe, &mut HashSet::new()).filter(|check| *check != CheckKind::Inspection)
        };
        let checks: Option<Vec<CheckKind>> =
            call.names.iter().map(|recipe| check_of_task(recipe).or_else(|| by_text(recipe))).collect();
        checks?.into_iter().max()
    }

    /// The dearest check that a recipe runs, if it runs nothing but reads and checks.
    fn recipe<'b>(self, book: &'b RecipeBook, name: &'b str, seen: &mut HashSet<&'b str>) -> Option<CheckKind> {
        let mut dearest = CheckKind::Inspection;
        let Some(recipe) = book.recipes.get(name).filter(|_| seen.insert(name)) else { return Some(dearest) };
        for other in recipe.before.iter().chain(&recipe.after) {
            dearest = dearest.max(self.recipe(book, other, seen)?);
        }
        for line in &recipe.lines {
            let script = shell::parse(&line.command, &self.folders[0]);
            let writes = script.redirects.iter().any(|redirect| redirect.writes);
            if writes || !script.is_only_programs() {
                return None;
            }
            for part in &script.parts {
                if !part.assignments.iter().all(|variable| is_plain_setting(variable, &part.folders, self.workspace)) {
                    return None;
                }
                if !shell::effects(part).read_only {
                    dearest = dearest.max(Recognizer { folders: &part.folders, ..self }.part(part)?);
                }
            }
        }
        Some(dearest)
    }

    /// `--config` may carry settings that run anything, but a file of the project is as trusted as its tests are.
    fn without_own_config<'w>(self, args: &[&'w str]) -> Vec<&'w str> {
        let is_own_file = |value: &str| pattern!(r"^[\w./-]+\.\w+$").is_match(value) && self.is_inside(value);
        let mut kept = Vec::new();
        let mut rest = args;
        loop {
            rest = match rest {
                [] => return kept,
                ["--config", value, after @ ..] if is_own_file(value) => after,
                [arg, after @ ..] if arg.strip_prefix("--config=").is_some_and(is_own_file) => after,
                [arg, after @ ..] => {
                    kept.push(*arg);
                    after
                }
            };
        }
    }

    fn is_plain_assignment(self, arg: &str) -> bool {
        shell::is_assignment(arg)
            && is_plain_setting(&Assignment::of(&Word::literal(arg)), self.folders, self.workspace)
    }

    fn is_inside(self, name: &str) -> bool {
        self.resolve(name).all(|path| self.workspace.contains(&path))
    }

    fn resolve(self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().map(move |folder| follow_links(&folder.join(name)))
    }

    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

/// A check that `lang` knows. With an option such as `--collect-only`, it only reports.
fn known_tool(name: &str, args: &[&str]) -> Option<CheckKind> {
    let mut words = vec![name];
    words.extend(args.iter().filter(|arg| !lang::is_idle(&[arg])));
    let stage = shell::stage(&words)?;
    Some(if lang::is_idle(args) { CheckKind::Inspection } else { CheckKind::Of(stage) })
}

fn check_of_task(name: &str) -> Option<CheckKind> {
    lang::stage_of_recipe(name).or_else(|| toolchains::stage_of_task(name)).map(CheckKind::Of)
}

/// Whether the command is `PROGRAM [SUBCOMMAND…] --help`, and the program would not pass that on to other code.
fn asks_for_help(name: &str, args: &[&str], call: Option<&ToolchainCall>) -> bool {
    let [subcommands @ .., "--help" | "--version"] = args else { return false };
    let may_pass_it_on = call.is_some_and(|call| call.runs_tasks() || call.takes_assignments());
    subcommands.is_empty() || (!may_pass_it_on && shell::are_subcommands(name, subcommands))
}
