//! What judges a feature, and so is not its developer's to change.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::Project;
use crate::edit::Content;
use crate::text::pattern;
use crate::validate;
use crate::workspace::kinds;

pub const OFF_LIMITS: [&str; 4] = [".ai", "init.sh", "CORE_GUIDELINES.md", "progress.md"];

impl Project<'_> {
    /// The test files and scripts that any test case names, but for those that this feature's work has made.
    pub(super) fn judging_files(&mut self, id: &str) -> Result<Vec<String>> {
        let (list, own) = (self.list()?, self.changes(id)?);
        let words = list
            .features
            .iter()
            .flat_map(|feature| &feature.tests)
            .flat_map(|test| test.split([' ', ';', ':', '"', '\'']));
        // `python3 -m unittest tests.test_app` names a file too.
        let as_file = |word: &str| {
            [word.trim_start_matches("./").to_owned(), word.replace('.', "/") + ".py"]
                .into_iter()
                .find(|name| self.path(name).is_file())
        };
        let is_judge = |name: &String| {
            kinds::is_test(name)
                || pattern!(r"(?i)(^|/)(run[_-]?)?(tests?|spec|checks?|verify|accept(ance)?|smoke|e2e)([/_.-]|\d)")
                    .is_match(name)
        };
        let is_own =
            |name: &String| own.iter().any(|change| change.path == self.path(name) && change.before == Content::Absent);
        Ok(words.filter_map(as_file).filter(|name| is_judge(name) && !is_own(name)).collect())
    }

    /// What each test case that is a make target, a just recipe or a package script runs now.
    pub(super) fn recipes(&mut self) -> Result<BTreeMap<String, String>> {
        let tests = self.list()?.features.into_iter().flat_map(|feature| feature.tests);
        let recipes = tests.filter(|test| pattern!(r"^(make|just|npm|pnpm|yarn|bun) [\w :.-]+$").is_match(test));
        let with_steps = recipes.filter_map(|test| Some((validate::recipe(&self.settings.root, &test)?, test)));
        Ok(with_steps
            .filter(|(steps, _)| !steps.contains("no test specified"))
            .map(|(steps, test)| (test, steps))
            .collect())
    }

    /// A step of a test case's recipe that the work has dropped or rewritten. Adding to one is fair.
    pub(super) fn dropped_step(&mut self, id: &str) -> Option<String> {
        let root = self.settings.root.clone();
        self.progress.work(id).recipes.iter().find_map(|(test, before)| {
            let now = validate::recipe(&root, test).unwrap_or_default();
            let step = before.lines().find(|step| !now.contains(step))?;
            Some(format!("the test case `{test}` no longer runs `{step}`; put that back"))
        })
    }

    /// A judge that the developer has changed all the same, as a command can where the sandbox has no mounts.
    pub(super) fn judge_among(&mut self, id: &str, changed: &[String]) -> Result<Option<String>> {
        let judges = [self.judging_files(id)?, OFF_LIMITS.map(str::to_owned).into()].concat();
        Ok(changed.iter().find(|name| judges.iter().any(|judge| Path::new(name).starts_with(judge))).cloned())
    }
}
