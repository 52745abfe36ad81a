//! The feature list: Markdown that people edit. Only a status and its reason are ever rewritten.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::LIST;
use super::parse::{REMARK, check, parse};
use crate::edit::{Content, Document, Replacement};
use crate::text::redact::Redactor;
use crate::text::{self, pattern};
use crate::workspace::follow_links;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    Testing,
    Bug,
    Regression,
    Completed,
    Blocked,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feature {
    pub id: String,
    pub title: String,
    pub category: String,
    pub description: String,
    /// 1 is the highest.
    pub priority: u32,
    pub is_core: bool,
    pub status: Status,
    pub estimate_minutes: Option<u64>,
    pub dependencies: Vec<String>,
    pub steps: Vec<String>,
    pub tests: Vec<String>,
    pub security_checks: Vec<String>,
    pub criteria: Vec<String>,
    pub change_reason: String,
    pub blocked_reason: String,
    /// From 0.
    pub line: usize,
    pub(super) status_line: Option<usize>,
    pub(super) reason_line: Option<usize>,
    pub(super) dependency_line: usize,
}

pub struct List {
    path: PathBuf,
    content: Content,
    document: Document,
    pub features: Vec<Feature>,
}

impl Status {
    pub const ALL: [Self; 7] =
        [Self::Regression, Self::Bug, Self::InProgress, Self::Testing, Self::Pending, Self::Blocked, Self::Completed];

    pub fn name(self) -> &'static str {
        ["pending", "in_progress", "testing", "bug", "regression", "completed", "blocked"][self as usize]
    }
}

impl Feature {
    /// What it asks for, without its state.
    pub fn brief(&self) -> String {
        let lists = [
            ("Depends on", &self.dependencies),
            ("Steps", &self.steps),
            ("Test cases", &self.tests),
            ("Security checks", &self.security_checks),
            ("Acceptance criteria", &self.criteria),
        ];
        let lists = lists
            .iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(label, items)| format!("{label}:\n- {}\n", items.join("\n- ")));
        format!("{}: {}\n{}\n{}", self.id, self.title, self.description, lists.collect::<String>())
    }
}

impl List {
    pub fn load(path: &Path) -> Result<Self> {
        let path = follow_links(path);
        let content = Content::read(&path).context(LIST)?;
        let document = Document::parse(
            content.bytes().with_context(|| format!("there is no {LIST}; `coder-tui features init` writes one"))?,
        )
        .with_context(|| format!("{LIST} is not text"))?;
        let features = parse(&document.texts())?;
        check(&features).map(|()| Self { path, content, document, features })
    }

    pub fn get(&self, id: &str) -> Result<&Feature> {
        self.features.iter().find(|feature| feature.id == id).with_context(|| format!("{id} is no longer in {LIST}"))
    }

    /// Unfinished work first, then the pending feature of highest priority whose dependencies are complete.
    pub fn next(&self) -> Option<&Feature> {
        let is_ready = |feature: &&Feature| match feature.status {
            Status::Completed | Status::Blocked => false,
            Status::Pending => feature
                .dependencies
                .iter()
                .all(|id| self.get(id).is_ok_and(|needed| needed.status == Status::Completed)),
            _ => true,
        };
        self.features.iter().filter(is_ready).min_by_key(|feature| {
            (feature.status == Status::Pending, feature.status == Status::Regression, feature.priority)
        })
    }

    pub fn set_status(&self, id: &str, status: Status, reason: Option<&str>) -> Result<()> {
        let (feature, texts) = (self.get(id)?, self.document.texts());
        let start = feature.status_line.map_or("- Status: ".to_owned(), |at| {
            pattern!(r":\**\s*").find(&texts[at]).map_or(String::new(), |colon| texts[at][..colon.end()].to_owned())
        });
        let bullet = &start[..start.find(char::is_alphabetic).unwrap_or(0)].replace("**", "");
        let reason = reason.filter(|_| status == Status::Blocked).map(|reason| {
            text::fit(&reason.replace('\n', " "), 400)
                .replace(|c: char| !c.is_ascii() && !self.document.is_unicode(), "?")
        });
        let remark =
            feature.status_line.and_then(|at| pattern!(REMARK).find(&texts[at])).map_or("", |remark| remark.as_str());
        let lines = std::iter::once(format!("{start}{}{remark}", status.name()))
            .chain(reason.map(|reason| format!("{bullet}Blocked reason: {reason}")))
            .collect();
        let own = Replacement {
            range: feature.status_line.map_or(feature.line + 1..feature.line + 1, |at| at..at + 1),
            lines,
        };
        let mut replacements: Vec<_> = feature
            .reason_line
            .map(|at| Replacement { range: at..at + 1, lines: Vec::new() })
            .into_iter()
            .chain([own])
            .collect();
        replacements.sort_by_key(|replacement| (replacement.range.start, replacement.range.end));
        let changed =
            self.document.replace(&replacements, None, &Redactor::default()).map_err(|error| anyhow!(error))?;
        self.content.with_bytes(changed.to_bytes()).write(&self.path).context(LIST)
    }
}
