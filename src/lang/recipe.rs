//! Named recipes, such as make targets and package scripts, in one form for all the programs that run them.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Package, Stage, all, paths};
use crate::text::pattern;

/// A program that runs named recipes from a file of the project.
pub struct RecipeRunner {
    /// Reads which recipes a command asks for. Its first word has no folder.
    pub(super) parse_call: for<'a> fn(&[&'a str]) -> Option<RecipeCall<'a>>,
    /// Reads a folder's recipes, or returns `None` if it has no file of them.
    pub(super) load: fn(&Path) -> Option<RecipeBook>,
    /// Returns the command that runs a recipe.
    pub(super) command: fn(&Package, &str) -> String,
}

/// A command that runs recipes.
#[derive(Default)]
pub struct RecipeCall<'a> {
    /// The recipes' names, which may hold a `*`. With none, the default recipe runs.
    pub names: Vec<&'a str>,
    /// The folder of the recipes, if it is not the current one.
    pub folder: Option<&'a str>,
    /// The arguments that are passed on to the recipe's last command.
    pub args: Vec<&'a str>,
    /// Whether an option or a variable could make it run something other than the project's recipe.
    pub has_overrides: bool,
    /// Whether the runner interprets the recipes' commands itself, and cannot be given another shell for them.
    pub has_own_shell: bool,
}

/// The recipes of one folder.
#[derive(Default)]
pub struct RecipeBook {
    /// The kind of file that they are from, which tells them from a folder's other recipes of the same name.
    pub file: &'static str,
    pub recipes: BTreeMap<String, Recipe>,
    pub default: Option<String>,
    /// Whether there may be more recipes, in files that were not read.
    pub is_incomplete: bool,
}

#[derive(Default)]
pub struct Recipe {
    /// The recipes that run first, if they exist.
    pub before: Vec<String>,
    pub lines: Vec<RecipeLine>,
    /// The recipes that run afterwards, if they exist.
    pub after: Vec<String>,
}

pub struct RecipeLine {
    pub as_written: String,
    /// The line as the shell gets it, as far as that can be told without running anything.
    pub command: String,
}

impl RecipeRunner {
    pub fn load(&self, folder: &Path) -> Option<RecipeBook> {
        (self.load)(folder)
    }

    pub fn command(&self, package: &Package, recipe: &str) -> String {
        (self.command)(package, recipe)
    }
}

impl RecipeBook {
    /// Returns the names of the recipes that `pattern` stands for.
    pub fn matching<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = &'a str> {
        let pattern = pattern.replace("**", "*");
        self.recipes.keys().map(String::as_str).filter(move |name| paths::matches_any(name, &pattern))
    }
}

impl RecipeLine {
    pub(super) fn plain(command: &str) -> Self {
        Self { as_written: command.to_owned(), command: command.to_owned() }
    }
}

/// Recognises a command that runs recipes, whatever folder its program is in.
pub fn recipe_call<'a>(words: &[&'a str]) -> Option<(&'static RecipeRunner, RecipeCall<'a>)> {
    let mut words = words.to_vec();
    let program = words.first_mut()?;
    *program = program.rsplit('/').next()?;
    let mut runners = all().flat_map(|language| language.recipe_runners);
    runners.find_map(|runner| Some((runner, (runner.parse_call)(&words)?)))
}

/// Returns the stage that a recipe of this name usually stands for, or `None` if the name is not that of a check.
pub fn stage_of_recipe(name: &str) -> Option<Stage> {
    if pattern!(r"fix|write|watch|update|deploy|publish|release|install|push|docker|upload|clean|[= ]").is_match(name) {
        return None;
    }
    let stages = [
        (pattern!(r"^((fmt|format|prettier)[-_:]?check|check[-_:]?(fmt|format))$"), Stage::Format),
        (pattern!(r"^(type[-_:]?check|(check|test)[-_:]types?|types|typing|mypy|tsc)$"), Stage::Types),
        (pattern!(r"^((test[-_:])?lint|clippy|vet)([-_:].*)?$"), Stage::Lint),
        (pattern!(r"^(tests?([-_:].*)?|unit[-_]?tests?|check)$"), Stage::Test),
        (pattern!(r"^(build|compile)$"), Stage::Build),
    ];
    stages.iter().find(|(pattern, _)| pattern.is_match(name)).map(|(_, stage)| *stage)
}
