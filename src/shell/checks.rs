//! Recognises commands that test, lint, type-check, format-check or build, and do nothing else.

use super::args::{has_option, is_one_of};
use super::verbs::{self, VerbKind};
use super::{interpreters, readers, tools, writers};
pub use crate::lang::Stage;
use crate::lang::{self, RecipeCall};
use crate::text::pattern;

/// With one of these options, a checking tool deletes a folder, installs packages or runs something else.
const UNSAFE_OPTIONS: &str = "--basetemp --config -exec -toolexec --install-types";

/// The stage of the check that a command's words spell, or `None` if the command is not purely a check.
pub fn stage(words: &[&str]) -> Option<Stage> {
    let (program, args) = words.split_first()?;
    if !is_installed_tool(program) || has_unsafe_option(args) || lang::acts(args) || lang::is_idle(args) {
        return None;
    }
    match lang::tool_call(words) {
        Some(call) if call.acts() => None,
        Some(call) => Some(call.tool.stage),
        None => stage_of_recipes(&lang::recipe_call(words)?.1),
    }
}

pub fn has_unsafe_option(args: &[&str]) -> bool {
    // A `data:` address carries code, as in `node --test --import data:…`.
    has_option(args, UNSAFE_OPTIONS) || args.iter().any(|arg| pattern!(r"(?i)(^|=)\s*data:\S*,").is_match(arg))
}

/// Whether the program takes these words for its own subcommands, rather than for files or for something to run.
pub fn are_subcommands(program: &str, words: &[&str]) -> bool {
    let takes_files = interpreters::is_interpreter_named(program)
        || readers::effects(program, &[]).is_some()
        || writers::effects(program, &[]).is_some();
    let is_subcommand = |word: &&str| verbs::is_name(word) && tools::vocabulary().kind(word) != Some(VerbKind::Running);
    !takes_files && words.iter().all(is_subcommand)
}

/// Whether the program comes from `PATH`, the system or the project's installed tools, and is not some script that
/// merely has a tool's name.
pub fn is_installed_tool(program: &str) -> bool {
    let Some((folder, _)) = program.rsplit_once('/') else { return true };
    is_one_of(program, "./gradlew ./mvnw")
        || is_one_of(folder, "/bin /usr/bin /usr/local/bin")
        || lang::tool_folders().any(|tools| std::path::Path::new(folder).ends_with(tools))
}

/// Judges recipes by their names alone.
fn stage_of_recipes(call: &RecipeCall) -> Option<Stage> {
    if call.has_overrides {
        return None;
    }
    let stages: Option<Vec<Stage>> = call.names.iter().map(|name| lang::stage_of_recipe(name)).collect();
    stages?.into_iter().max()
}
