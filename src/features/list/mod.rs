//! The feature list, a Markdown file that people edit too.
//!
//! The program rewrites only a feature's status and the reason why it is blocked. Every other byte stays as it is.

mod check;
mod feature;
mod fields;
mod parse;
mod targets;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

pub use self::feature::{Feature, Status};
pub use self::targets::{Target, Targets};
use super::{LIST_FILE, notes};
use crate::edit::{Content, Document, Replacement};
use crate::text::redact::Redactor;
use crate::text::{self, pattern};
use crate::workspace::follow_links;

const MAX_REASON_WIDTH: usize = 400;

/// A valid feature list, as it was when it was read. It has at least one feature.
pub struct FeatureList {
    path: PathBuf,
    content: Content,
    document: Document,
    features: Vec<Feature>,
}

impl FeatureList {
    pub fn load(path: &Path) -> Result<Self> {
        let path = follow_links(path);
        let content = Content::read(&path).context(LIST_FILE)?;
        let bytes = content
            .bytes()
            .with_context(|| format!("there is no {LIST_FILE}; `coder-tui features init` writes one"))?;
        let document = Document::parse(bytes).with_context(|| format!("{LIST_FILE} is not text"))?;
        let features = parse::parse(&document.texts())?;
        check::check(&features)?;
        Ok(Self { path, content, document, features })
    }

    #[cfg(test)]
    pub fn from_text(text: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), text).unwrap();
        Self::load(file.path()).unwrap()
    }

    pub fn targets(&self) -> Targets {
        Targets::parse(&self.document.texts())
    }

    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    pub fn with_status(&self, status: Status) -> impl Iterator<Item = &Feature> {
        self.features.iter().filter(move |feature| feature.status == status)
    }

    /// The test cases of all features.
    pub fn all_tests(&self) -> impl Iterator<Item = &String> {
        self.features.iter().flat_map(|feature| &feature.tests)
    }

    pub fn find(&self, id: &str) -> Option<&Feature> {
        self.features.iter().find(|feature| feature.id == id)
    }

    /// Finds a feature that was in the list before, and fails if it has been removed.
    pub fn get(&self, id: &str) -> Result<&Feature> {
        self.find(id).with_context(|| format!("{id} is no longer in {LIST_FILE}"))
    }

    /// The ids of the feature's dependencies that are not completed yet.
    pub fn unmet_dependencies<'a>(&self, feature: &'a Feature) -> Vec<&'a str> {
        let is_completed = |id: &str| self.find(id).is_some_and(|dependency| dependency.status == Status::Completed);
        feature.dependencies.iter().map(String::as_str).filter(|id| !is_completed(id)).collect()
    }

    /// The ids of the features that `id` depends on, directly or through others.
    pub fn dependencies_of(&self, id: &str) -> BTreeSet<&str> {
        self.reachable(id, |from, to| from.dependencies.contains(&to.id))
    }

    /// The ids of the features that depend on `id`, directly or through others.
    pub fn dependents_of(&self, id: &str) -> BTreeSet<&str> {
        self.reachable(id, |from, to| to.dependencies.contains(&from.id))
    }

    fn reachable(&self, id: &str, leads: impl Fn(&Feature, &Feature) -> bool) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<&Feature> = self.find(id).into_iter().collect();
        while let Some(from) = pending.pop() {
            pending.extend(self.features.iter().filter(|to| leads(from, to) && found.insert(to.id.as_str())));
        }
        found
    }

    /// The feature to work on next: unfinished work first, then a regression, then a pending feature whose
    /// dependencies are completed. Within each group, the priority decides.
    pub fn next_feature(&self) -> Option<&Feature> {
        let most_urgent = |matches: &dyn Fn(&Feature) -> bool| {
            self.features.iter().filter(|feature| matches(feature)).min_by_key(|feature| feature.priority)
        };
        most_urgent(&|feature| matches!(feature.status, Status::InProgress | Status::Testing | Status::Bug))
            .or_else(|| most_urgent(&|feature| feature.status == Status::Regression))
            .or_else(|| {
                most_urgent(&|feature| feature.status == Status::Pending && self.unmet_dependencies(feature).is_empty())
            })
    }

    /// Writes a feature's status to the file, in the style of the line that it replaces.
    ///
    /// `reason` is written only for a blocked feature. An earlier reason is removed.
    pub fn write_status(self, id: &str, status: Status, reason: Option<&str>) -> Result<()> {
        let positions = &self.get(id)?.lines;
        let texts = self.document.texts();
        let (range, style) = match positions.status {
            Some(index) => (index..index + 1, StatusStyle::of(&texts[index])),
            None => (positions.heading + 1..positions.heading + 1, StatusStyle::DEFAULT),
        };
        let mut lines = vec![format!("{}{}{}", style.label, status.name(), style.remark)];
        if status == Status::Blocked
            && let Some(reason) = reason
        {
            let reason = text::fit(&reason.replace('\n', " "), MAX_REASON_WIDTH);
            lines.push(format!("{}Blocked reason: {}", style.bullet(), notes::encodable(&reason, &self.document)));
        }

        let mut replacements = vec![Replacement { range, lines }];
        if let Some(index) = positions.blocked_reason {
            replacements.push(Replacement { range: index..index + 1, lines: Vec::new() });
        }
        replacements.sort_by_key(|replacement| (replacement.range.start, replacement.range.end));
        let changed =
            self.document.replace(&replacements, None, &Redactor::default()).map_err(|error| anyhow!(error))?;
        self.content.with_bytes(changed.into_bytes()).write(&self.path).context(LIST_FILE)
    }
}

/// What stands around the status on its line.
struct StatusStyle<'a> {
    /// All that comes before the status, such as `* **Status:** `.
    label: &'a str,
    /// The user's own words after the status.
    remark: &'a str,
}

impl<'a> StatusStyle<'a> {
    const DEFAULT: Self = Self { label: "- Status: ", remark: "" };

    fn of(line: &'a str) -> Self {
        let label = pattern!(r":\**\s*").find(line).map_or("", |colon| &line[..colon.end()]);
        Self { label, remark: fields::status_remark(line) }
    }

    /// The line's indentation and list marker.
    fn bullet(&self) -> String {
        let end = self.label.find(char::is_alphabetic).unwrap_or(0);
        self.label[..end].replace("**", "")
    }
}

/// An error about the line of the list that has this index.
fn error_at(line_index: usize, problem: impl Display) -> anyhow::Error {
    anyhow!("{LIST_FILE}: line {}: {problem}", line_index + 1)
}
