//! One program that a check finally runs, and whether running it makes another one needless.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::lang::{self, Language, Package, Stage, Tool};
use crate::text::pattern;

/// A program that a check runs, after its recipes, scripts and launchers have been looked through.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub folder: PathBuf,
    /// The words of the programs that start it, such as `uv run`.
    pub launcher: Vec<String>,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// A variable that is set for it and can change what it does.
    pub variable: Option<String>,
    pub kind: JobKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobKind {
    Tool {
        tool: &'static Tool,
        language: &'static Language,
        args: Vec<String>,
    },
    /// A program or script of the project itself, which may well be a home-made suite.
    Own,
    Unknown,
}

impl Job {
    pub fn tool(&self) -> Option<&'static Tool> {
        if let JobKind::Tool { tool, .. } = self.kind { Some(tool) } else { None }
    }

    pub fn language(&self) -> Option<&'static Language> {
        if let JobKind::Tool { language, .. } = self.kind { Some(language) } else { None }
    }

    pub fn stage(&self) -> Option<Stage> {
        Some(self.tool()?.stage)
    }

    /// Returns the words before the tool's arguments, with its launcher.
    pub fn start(&self) -> Vec<&str> {
        let args = if let JobKind::Tool { args, .. } = &self.kind { args.len() } else { 0 };
        let own = &self.words[..self.words.len().saturating_sub(args)];
        self.launcher.iter().chain(own).map(String::as_str).collect()
    }

    /// Whether it picks tests by name, mark or target, or names a file that does not exist, as examples do.
    pub fn is_filtered(&self) -> bool {
        self.stage() == Some(Stage::Test) && Scope::of(self).is_filtered
    }

    /// Whether both are the same tool, or this one does the other's job too, whatever their arguments.
    pub fn does_job_of(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.tool(), other.tool()) else { return false };
        self.folder == other.folder
            && (own.job == others.job || own.includes == Some(others.job))
            && (others.stage != Stage::Test || Scope::of(self).is_wide || !Scope::of(other).is_wide)
    }

    /// Whether it runs the other's tool for all members of a workspace, and the other is such a member.
    pub fn extends_to(&self, inner: &Self) -> bool {
        let is_member = inner.folder.starts_with(&self.folder) && !Scope::of(inner).is_wide;
        self.tool().is_some() && self.tool() == inner.tool() && Scope::of(self).is_wide && is_member
    }

    /// Whether running this job makes it needless to run the other.
    pub fn covers(&self, other: &Self, package: &Package) -> bool {
        let JobKind::Tool { language, .. } = other.kind else {
            return self.folder == other.folder && self.words == other.words;
        };
        if !self.does_job_of(other) {
            return false;
        }
        if other.stage() != Some(Stage::Test) {
            return true;
        }
        let own = Scope::of(self);
        let others = Scope::of(other);
        own == others || (own.is_whole(package, language) && others.options.is_subset(&own.options))
    }
}

/// What a test runner's arguments say about which tests run, and how.
#[derive(Default, PartialEq)]
struct Scope<'a> {
    /// The files, folders and patterns that it is limited to.
    paths: BTreeSet<&'a str>,
    /// The options and variables that may change a test's result, with their values.
    options: BTreeSet<&'a str>,
    is_filtered: bool,
    /// Whether it extends to all the packages below its folder.
    is_wide: bool,
}

impl<'a> Scope<'a> {
    fn of(job: &'a Job) -> Self {
        let mut scope = Self::default();
        let JobKind::Tool { tool, args, .. } = &job.kind else { return scope };
        // These change only how results are shown, how fast they come, or where the build is.
        let shows_with_value = pattern!(
            r"(?x) ^( -[RnjC] | --(cov|cov-report|reporter|tb|jobs|timeout|test-dir|junitxml|log-junit|coverage-\w+|logger|verbosity|format)
                | -(timeout|count|coverprofile|covermode) )$"
        );
        let shows = pattern!(
            r"(?x) ^( -- | \. | discover | run | -[qvxsbBVe]+ | -r[a-zA-Z] | -[jn]\d+ | -ntp | --?(no-)?(verbose|quiet|silent|colou?rs?|cov|report|test-reporter
                | junit|tb|durations|log|output|print|format|locked|frozen|offline|batch-mode|transfer|daemon|console|stacktrace|show|nocapture|restore
                | fail-?fast|bail|check-leaks|ci|timeout|parallel|jobs|count|race|testdox|runInBand)\b.* | --?cover.* | --junitxml=.* )$"
        );
        let filters = pattern!(
            r"(?x) ^( -[kmtgp] | -(run|skip|short) | -Dtest | --(grep|fgrep|filter|test-name-pattern|testNamePattern|deselect|ignore|exclude\S*|skip
                | doc|lib|tests?|bins?|examples?|package|testsuite|group) )(=|$) | ::"
        );
        let mut follows_option = false;
        let mut args = args.iter().map(String::as_str).peekable();
        while let Some(arg) = args.next() {
            if tool.widened_by.split(' ').any(|word| word == arg) {
                scope.is_wide = true;
            } else if shows_with_value.is_match(arg) {
                args.next_if(|value| !value.starts_with('-'));
            } else if shows.is_match(arg) {
                continue;
            } else if filters.is_match(arg) {
                scope.is_filtered = true;
                args.next_if(|value| !value.starts_with('-'));
            } else if arg.starts_with('-') || (follows_option && !job.folder.join(arg).is_dir()) {
                scope.options.insert(arg);
            } else if arg.contains('*') || job.folder.join(arg).exists() {
                scope.paths.insert(arg.trim_start_matches("./").trim_end_matches('/'));
            } else {
                scope.is_filtered = true;
            }
            follows_option = arg.starts_with('-') && !arg.contains('=') && scope.options.contains(arg);
        }
        scope.options.extend(job.variable.as_deref());
        scope
    }

    /// Whether none of the package's tests is left out.
    fn is_whole(&self, package: &Package, language: &Language) -> bool {
        let includes = |path: &&str, file: &str| {
            // A project or solution file stands for the tests that it lists.
            lang::is_manifest(Path::new(path))
                || Path::new(file).starts_with(path)
                || glob::Pattern::new(path).is_ok_and(|pattern| pattern.matches(file))
        };
        let is_included = |file: &str| self.paths.iter().any(|path| includes(path, file));
        !self.is_filtered && (self.paths.is_empty() || package.test_files(language).all(is_included))
    }
}
