//! The feature list: Markdown that people edit. Only a status and its reason are ever rewritten.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::LIST;
use crate::edit::{Content, Document, Replacement};
use crate::redact::Redactor;
use crate::text::{self, pattern};
use crate::workspace::follow_links;

const FORMAT: u32 = 1;
const MOST_FEATURES: usize = 2000;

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
    status_line: Option<usize>,
    reason_line: Option<usize>,
    dependency_line: usize,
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
    fn set(&mut self, field: &str, value: &str, line: usize) -> Result<()> {
        let plain = value.trim_matches(['*', '`', ' ', '.']).to_lowercase();
        let number = || pattern!(r"\d+").find(value).and_then(|digits| digits.as_str().parse::<u32>().ok());
        match field {
            "category" => self.category = value.to_owned(),
            "description" => self.description = format!("{} {value}", self.description).trim().to_owned(),
            "change reason" => self.change_reason = value.to_owned(),
            "blocked reason" => (self.blocked_reason, self.reason_line) = (value.to_owned(), Some(line)),
            "status" => {
                let status = Status::ALL.into_iter().find(|status| status.name() == plain.replace([' ', '-'], "_"));
                ensure!(self.status_line.replace(line).is_none(), "{} has a second status", self.id);
                self.status = status.with_context(|| {
                    format!("`{value}` is not a status; those are {}", Status::ALL.map(Status::name).join(", "))
                })?;
            }
            _ if ["", "none", "n/a", "-"].contains(&plain.as_str()) => {}
            "priority" => {
                self.priority = number()
                    .or((1..).zip(["high", "medium", "low"]).find(|(_, word)| *word == plain).map(|(rank, _)| rank))
                    .context("a priority is a number, or high, medium or low")?
            }
            "core" => {
                self.is_core = ["no", "false", "yes", "true"]
                    .iter()
                    .position(|word| *word == plain)
                    .context("core is yes or no")?
                    > 1
            }
            "estimate" => {
                self.estimate_minutes =
                    number().map(|amount| u64::from(amount) * if plain.contains('h') { 60 } else { 1 })
            }
            "dependencies" | "depends on" => {
                self.dependency_line = line;
                self.dependencies.extend(
                    value
                        .split([',', ' '])
                        .map(|id| id.replace(['`', '#', '*', '-'], "").to_uppercase())
                        .filter(|id| !id.is_empty() && id != "AND"),
                );
            }
            "steps" => self.steps.push(value.to_owned()),
            "test cases" => {
                let spans = pattern!(r"``\s?(.+?)\s?``|`([^`]+)`")
                    .captures_iter(value)
                    .map(|code| code.extract::<1>().1[0].to_owned());
                self.tests.extend(if value.starts_with('`') || value.contains(": `") {
                    spans.collect()
                } else {
                    vec![value.to_owned()]
                });
            }
            "security checks" => self.security_checks.push(value.to_owned()),
            "acceptance criteria" => self.criteria.push(value.to_owned()),
            _ => {}
        }
        Ok(())
    }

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

fn fault(line: usize, what: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{LIST}: line {}: {what}", line + 1)
}

/// The field that further lines may belong to, and its indentation.
type Open = Option<(String, usize)>;

impl Feature {
    fn take_line(&mut self, open: &mut Open, line: &str, at: usize, is_code: bool) -> Result<()> {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        let field = pattern!(r"(?i)^(?:[-*+]\s+)?\**(category|description|priority|core|status|estimate|dependencies|depends on|steps|test[ _]cases|security[ _]checks|acceptance[ _]criteria|(?:change|blocked)[ _]reason)\**\s*:\**\s*(.*)").captures(line);
        let item =
            pattern!(r"^(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s*)?(.*)").captures(line).map(|item| item.extract::<1>().1[0]);
        let list = open.as_ref().filter(|(name, _)| {
            ["dependencies", "depends on", "steps", "test cases", "security checks", "acceptance criteria"]
                .contains(&name.as_str())
        });
        let is_nested = open.as_ref().is_some_and(|(_, own)| indent > *own);
        match (list, field, item) {
            (Some((name, _)), ..) if is_code && name == "test cases" && !line.starts_with('#') => {
                self.tests.push(line.trim_start_matches("$ ").to_owned())
            }
            _ if is_code => {}
            // An item at its field's own depth counts too, unless it is a label of the user's.
            (Some((name, _)), field, Some(item))
                if is_nested || (field.is_none() && !pattern!(r"^[\w *]+:").is_match(item)) =>
            {
                self.set(name, item, at)?
            }
            (_, Some(field), _) => {
                self.set(&open.insert((field[1].to_lowercase().replace('_', " "), indent)).0, &field[2], at)?
            }
            _ if is_nested && open.as_ref().is_some_and(|(name, _)| name == "description") => {
                self.set("description", line, at)?
            }
            _ if is_nested => {}
            _ => *open = None,
        }
        Ok(())
    }
}

fn parse(lines: &[String]) -> Result<Vec<Feature>> {
    let (mut features, mut open, mut in_feature) = (Vec::<Feature>::new(), None, false);
    let (mut fence, mut comment) = (None, None);
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        ensure!(!line.trim().contains('\r'), fault(at, "its lines end in CR alone; save it with LF or CRLF"));
        let format = pattern!(r"(?i)^<!--\s*format:\s*(\d+)").captures(line);
        ensure!(
            format.is_none_or(|format| format[1].parse().is_ok_and(|format: u32| format <= FORMAT)),
            fault(at, "this format needs a newer release")
        );
        let heading = pattern!(r"(?i)^\s*#+[\s*\[]*(?:(?:feature\s+)?\**F-?(\d+)\b[\s*\]:.–—-]*(.*))?")
            .captures(line)
            .filter(|_| fence.is_none());
        if comment.is_some() || (fence.is_none() && line.trim().starts_with("<!--")) {
            comment = comment.or(Some(at)).filter(|_| !line.contains("-->"));
        } else if line.trim().starts_with("```") {
            fence = fence.xor(Some(at));
        } else if let Some(heading) = heading {
            (open, in_feature) = (None, heading.get(1).is_some());
            features.extend(in_feature.then(|| Feature {
                id: format!("F{}", &heading[1]),
                title: heading[2].trim_matches(['*', ' ']).to_owned(),
                priority: 2,
                line: at,
                ..Feature::default()
            }));
            ensure!(features.len() <= MOST_FEATURES, fault(at, format!("a list has at most {MOST_FEATURES} features")));
        } else if let Some(feature) = features.last_mut().filter(|_| in_feature) {
            feature.take_line(&mut open, line, at, fence.is_some()).map_err(|error| fault(at, error))?;
        } else {
            ensure!(
                fence.is_some() || !pattern!(r"(?i)^\W*test[ _]cases\W*:").is_match(line),
                fault(at, "these test cases are under no heading such as `## F001: Title`")
            );
        }
    }
    fence.or(comment).map_or(Ok(features), |at| Err(fault(at, "this code block or comment is never closed")))
}

fn check(features: &[Feature]) -> Result<()> {
    ensure!(!features.is_empty(), "{LIST} has no feature; each starts with a heading such as `## F001: Title`");
    let find = |id: &String| features.iter().find(|feature| feature.id == *id);
    for feature in features {
        if let Some(first) = find(&feature.id).filter(|first| first.line != feature.line) {
            bail!(fault(feature.line, format!("the id {} is already used on line {}", feature.id, first.line + 1)));
        }
        if let Some(unknown) = feature.dependencies.iter().find(|id| find(id).is_none()) {
            bail!(fault(
                feature.dependency_line,
                format!("{} depends on {unknown}, which is not in the list", feature.id)
            ));
        }
        ensure!(
            !feature.tests.is_empty(),
            fault(feature.line, format!("{} has no test cases, so nothing could show that it works", feature.id))
        );
    }
    let mut tangled: std::collections::BTreeMap<&String, &Feature> =
        features.iter().map(|feature| (&feature.id, feature)).collect();
    while let free @ [_, ..] = &tangled
        .values()
        .filter(|feature| !feature.dependencies.iter().any(|id| tangled.contains_key(id)))
        .copied()
        .collect::<Vec<_>>()[..]
    {
        free.iter().for_each(|feature| _ = tangled.remove(&feature.id));
    }
    let mut path: Vec<&Feature> = tangled.values().take(1).copied().collect();
    while let Some(next) = path.last().and_then(|last| last.dependencies.iter().find_map(|id| tangled.get(id))) {
        if let Some(start) = path.iter().position(|feature| feature.id == next.id) {
            let ids: Vec<&str> = path[start..].iter().chain([next]).map(|feature| feature.id.as_str()).collect();
            bail!(fault(next.dependency_line, format!("the dependencies form a cycle: {}", ids.join(" → "))));
        }
        path.push(next);
    }
    Ok(())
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
        let lines = std::iter::once(format!("{start}{}", status.name()))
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
