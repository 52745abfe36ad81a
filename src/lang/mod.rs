//! Everything that the program knows about a programming language, with one file in `languages/` for each.
//!
//! To add a language, write its file and list it in `languages/mod.rs`. The rest of the program asks the functions
//! here, and names no language itself.

mod languages;
mod output;
mod package;
mod paths;
mod probes;
mod recipe;
mod syntax;
mod tool;
pub mod toolchains;

use std::path::{Path, PathBuf};

pub use output::{LineKind, OutputLine, read_line, short_test_name};
pub use package::Package;
pub use paths::{is_manifest, is_marked_as_rebuildable, is_package, is_rebuildable, is_recipe, is_source, is_test};
pub use probes::{Place, ProbeMap, Site};
pub use recipe::{RecipeBook, RecipeCall, RecipeRunner, recipe_call, stage_of_recipe};
pub use syntax::{Grammar, TestCase, embedded_tests, grammar, parse, tests};
pub use tool::{Report, Stage, Tool, acts, is_idle, tool_call};

/// A language with its ecosystem. Each list of names is separated by spaces, and a file name may hold one `*`.
pub struct Language {
    pub name: &'static str,
    extensions: &'static str,
    /// The files that make their folder a package.
    manifests: &'static str,
    /// The other files that say how tests are built, chosen or run.
    settings: &'static str,
    /// The files that hold tests, wherever they are.
    test_files: &'static str,
    /// The names of folders that a build or an install makes again.
    rebuildable_folders: &'static str,
    /// The files by which such a folder is known, whatever its name.
    rebuildable_markers: &'static str,
    /// Where a package keeps its own copies of tools.
    tool_folders: &'static str,
    caches: &'static [Cache],
    grammars: &'static [Grammar],
    tools: &'static [Tool],
    /// Rewrites another spelling of a command to the one in `tools`, such as `python3 -m pytest` to `pytest`.
    normalize: for<'a> fn(&[&'a str]) -> Option<Vec<&'a str>>,
    recipe_runners: &'static [RecipeRunner],
    /// Returns the commands that check a package when its recipes do not.
    usual_checks: fn(&Package) -> Vec<String>,
    /// Whether the package's tests use the output of a build that their runner does not start.
    tests_need_build: fn(&Package) -> bool,
    /// What the lines of its tools' output mean.
    output: &'static [output::Pattern],
    pub keep_going: KeepGoing,
}

/// How a language's tools are made to go on after a failure.
pub struct KeepGoing {
    /// Changes to a command line, each a pattern and its replacement in the syntax of `sed -E`.
    pub edits: &'static [(&'static str, &'static str)],
    /// Such changes that make a runner of recipes use the shell in `$KEEP_GOING`.
    pub shell_edits: &'static [(&'static str, &'static str)],
    /// Returns assignments that overrule the settings files in a package's folder.
    pub variables: fn(&Path) -> Vec<String>,
    /// A pattern for the commands that build what is tested. Nothing may go on after one of them fails.
    pub builders: &'static str,
}

impl KeepGoing {
    const DEFAULT: Self = Self { edits: &[], shell_edits: &[], variables: |_| Vec::new(), builders: "" };
}

/// A folder outside the workspace that ordinary builds write to.
pub struct Cache {
    /// The variables that can move it, each with the path below its value. The first that is set counts.
    moved_by: &'static [(&'static str, &'static str)],
    /// Its usual place under the home folder.
    usual: Option<&'static str>,
    /// Without a private layer, only these parts are writable. If none is listed, the whole folder is.
    pub shared_parts: &'static [&'static str],
    /// These parts hold programs or settings, and are never writable.
    pub protected_parts: &'static [&'static str],
    /// The manifests whose tools fail without it, so that it must be created for them.
    required_by: &'static str,
}

impl Language {
    /// The value of each field that a language leaves out.
    const DEFAULT: Self = Self {
        name: "",
        extensions: "",
        manifests: "",
        settings: "",
        test_files: "",
        rebuildable_folders: "",
        rebuildable_markers: "",
        tool_folders: "",
        caches: &[],
        grammars: &[],
        tools: &[],
        normalize: |_| None,
        recipe_runners: &[],
        usual_checks: |_| Vec::new(),
        tests_need_build: |_| false,
        output: &[],
        keep_going: KeepGoing::DEFAULT,
    };

    pub fn caches(&self) -> &'static [Cache] {
        self.caches
    }

    pub fn recipe_runners(&self) -> &'static [RecipeRunner] {
        self.recipe_runners
    }

    pub fn usual_checks(&self, package: &Package) -> Vec<String> {
        (self.usual_checks)(package)
    }

    pub fn tests_need_build(&self, package: &Package) -> bool {
        (self.tests_need_build)(package)
    }

    /// Whether `folder` holds one of this language's manifests.
    pub fn has_manifest_in(&self, folder: &Path) -> bool {
        paths::has_file(folder, self.manifests)
    }
}

impl PartialEq for Language {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Language {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

impl Cache {
    const DEFAULT: Self = Self { moved_by: &[], usual: None, shared_parts: &[], protected_parts: &[], required_by: "" };

    const fn under_home(path: &'static str) -> Self {
        Self { usual: Some(path), ..Self::DEFAULT }
    }

    pub fn is_required_in(&self, project: &Path) -> bool {
        paths::has_file(project, self.required_by)
    }

    /// Returns where this user keeps it, or `None` if it has no place of its own.
    pub fn folder(&self, home: &Path) -> Option<PathBuf> {
        for (variable, below) in self.moved_by {
            if let Some(folder) = std::env::var_os(variable) {
                return Some(Path::new(&folder).join(below));
            }
        }
        Some(home.join(self.usual?))
    }
}

pub fn all() -> impl Iterator<Item = &'static Language> {
    languages::ALL.iter().copied()
}

/// Returns the language of a source file, judged by its extension.
pub fn of(path: &Path) -> Option<&'static Language> {
    let extension = paths::extension(path);
    all().find(|language| is_listed(&extension, language.extensions))
}

/// Returns the folders, relative to a package, in which it may keep its own copies of tools.
pub fn tool_folders() -> impl Iterator<Item = &'static str> {
    all().flat_map(|language| language.tool_folders.split_whitespace())
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
