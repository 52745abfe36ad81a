//! The board and the report.

use anyhow::Result;
use serde::Serialize;

use super::LIST;
use super::list::{Feature, List, Status};
use super::progress::Progress;
use super::testing::Rig;
use crate::config::Settings;
use crate::protocol::Usage;
use crate::shell::Stage;
use crate::text::{self, pattern};
use crate::validate;
use crate::workspace::Workspace;

/// Its JSON form is a public interface: add fields, never change them.
#[derive(Serialize)]
pub struct Report {
    schema_version: u32,
    /// Of all features.
    completion_rate: f64,
    blocked_rate: f64,
    /// Of those that were worked on.
    regression_rate: f64,
    retry_rate: f64,
    /// Null where the project does not measure it.
    lint_errors: Option<usize>,
    coverage_percent: Option<f64>,
    features: Vec<Row>,
    /// The most pressing first.
    attention: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    id: String,
    title: String,
    status: &'static str,
    attempts: u32,
    retries: u32,
    regressions: u32,
    minutes: f64,
    estimate_minutes: Option<u64>,
    usage: Usage,
    commits: Vec<String>,
}

fn waits_for(list: &List, feature: &Feature) -> Vec<String> {
    feature
        .dependencies
        .iter()
        .filter(|id| list.get(id).is_ok_and(|needed| needed.status != Status::Completed))
        .cloned()
        .collect()
}

pub fn board(settings: &Settings) -> Result<String> {
    let list = List::load(&settings.root.join(LIST))?;
    let card = |feature: &Feature| {
        let waiting = Some(waits_for(&list, feature))
            .filter(|ids| !ids.is_empty() && feature.status == Status::Pending)
            .map(|ids| format!("  waits for {}", ids.join(", ")));
        let note = waiting
            .or((feature.status == Status::Blocked).then(|| format!("\n        {}", feature.blocked_reason)))
            .unwrap_or_default();
        format!(
            "  {}  {}  (priority {}{}){note}\n",
            feature.id,
            feature.title,
            feature.priority,
            if feature.is_core { ", core" } else { "" }
        )
    };
    let with = |status: Status| list.features.iter().filter(move |feature| feature.status == status);
    let columns = Status::ALL
        .into_iter()
        .filter(|status| with(*status).count() > 0)
        .map(|status| format!("\n{}\n{}", status.name(), with(status).map(card).collect::<String>()));
    let (done, next) = (
        with(Status::Completed).count(),
        list.next().map(|feature| format!("; next is {}", feature.id)).unwrap_or_default(),
    );
    let filled = 20 * done / list.features.len();
    Ok(format!(
        "{}{} {done} of {} completed{next}\n{}",
        "█".repeat(filled),
        "░".repeat(20 - filled),
        list.features.len(),
        columns.collect::<String>()
    ))
}

async fn lint_errors(settings: &Settings) -> Option<usize> {
    let (rig, mut errors) = (Rig::new(settings), None);
    for check in validate::at_root(&Workspace::of(settings)).iter().filter(|check| check.stage == Stage::Lint) {
        if let Some(run) =
            rig.run(&check.command).await.ok().filter(|run| run.passed() || !run.findings.faults.is_empty())
        {
            *errors.get_or_insert(0) += run.findings.faults.len();
        }
    }
    rig.close().await;
    errors
}

/// From the file that the project's own coverage run last left.
fn coverage(settings: &Settings) -> Option<f64> {
    let read = |name: &str| {
        text::read_bytes(&settings.root.join(name), 64 << 20).ok().map(|bytes| text::decode(&bytes).into_owned())
    };
    let cobertura = ["coverage.xml", "cobertura.xml"]
        .into_iter()
        .find_map(|name| pattern!(r#"line-rate="([\d.]+)""#).captures(&read(name)?)?[1].parse().ok());
    let lcov = || {
        let lcov = read("coverage/lcov.info").or_else(|| read("lcov.info"))?;
        let total =
            |label: &str| lcov.lines().filter_map(|line| line.strip_prefix(label)?.parse::<f64>().ok()).sum::<f64>();
        Some(total("LH:") / total("LF:")).filter(|share| share.is_finite())
    };
    cobertura.or_else(lcov).map(|share: f64| 100.0 * share)
}

impl Report {
    pub async fn of(settings: &Settings) -> Result<Self> {
        let (list, mut progress) = (List::load(&settings.root.join(LIST))?, Progress::load(settings)?);
        let (mut features, mut attention) = (Vec::new(), Vec::new());
        for feature in &list.features {
            let (Feature { id, title, status, estimate_minutes, .. }, record) =
                (feature.clone(), progress.of(&feature.id).clone());
            let (minutes, waiting) = (
                record.seconds / 60.0,
                list.features.iter().filter(|other| waits_for(&list, other).contains(&id)).count(),
            );
            attention.extend(match status {
                Status::Regression => Some((0, format!("{id} has regressed."))),
                Status::Blocked => Some((
                    if waiting > 0 { 1 } else { 2 },
                    format!("{id} is blocked, with {waiting} waiting for it: {}", feature.blocked_reason),
                )),
                _ if record.regressions > 1 || record.retries > 1 => Some((
                    3,
                    format!("{id} was sent back {} times, and regressed {} times.", record.retries, record.regressions),
                )),
                _ => estimate_minutes
                    .filter(|estimate| minutes > 2.0 * *estimate as f64)
                    .map(|estimate| (4, format!("{id} took {minutes:.0} minutes, for an estimate of {estimate}."))),
            });
            let (attempts, retries, regressions) = (record.attempts, record.retries, record.regressions);
            features.push(Row {
                id,
                title,
                status: status.name(),
                attempts,
                retries,
                regressions,
                minutes,
                estimate_minutes,
                usage: record.usage,
                commits: record.commits,
            });
        }
        attention.sort();
        let count = |holds: fn(&Row) -> bool| features.iter().filter(|row| holds(row)).count() as f64;
        let (all, worked) = (features.len() as f64, count(|row| row.attempts > 0).max(1.0));
        Ok(Self {
            schema_version: 1,
            completion_rate: count(|row| row.status == "completed") / all,
            blocked_rate: count(|row| row.status == "blocked") / all,
            regression_rate: count(|row| row.regressions > 0) / worked,
            retry_rate: count(|row| row.retries > 0) / worked,
            lint_errors: lint_errors(settings).await,
            coverage_percent: coverage(settings),
            attention: attention.into_iter().map(|(_, text)| text).collect(),
            features,
        })
    }

    pub fn to_text(&self) -> String {
        let [done, blocked, regressed, retried] =
            [self.completion_rate, self.blocked_rate, self.regression_rate, self.retry_rate].map(|rate| 100.0 * rate);
        let or_unknown = |value: Option<String>| value.unwrap_or("not measured".to_owned());
        let (lint, coverage) = (
            or_unknown(self.lint_errors.map(|errors| errors.to_string())),
            or_unknown(self.coverage_percent.map(|percent| format!("{percent:.1}%"))),
        );
        let row = |row: &Row| {
            let (estimate, cost) = (
                row.estimate_minutes.map_or("-".to_owned(), |minutes| minutes.to_string()),
                row.usage.cost_usd.map_or("-".to_owned(), |cost| format!("${cost:.2}")),
            );
            format!(
                "{:6} {:12} {:>8} {:>8.1} {estimate:>8} {:>9} {cost:>7}  {}\n",
                row.id,
                row.status,
                row.attempts,
                row.minutes,
                row.usage.input_tokens + row.usage.output_tokens,
                row.title
            )
        };
        let (rows, attention): (String, String) = (
            self.features.iter().map(row).collect(),
            self.attention.iter().map(|item| format!("  {item}\n")).collect(),
        );
        format!(
            "Completed {done:.0}%, blocked {blocked:.0}%, regressed {regressed:.0}%, retried {retried:.0}%.\nLint errors: {lint}. Coverage: {coverage}.\n\nid     status       attempts  minutes estimate    tokens    cost\n{rows}\nNeeds attention:\n{}",
            if attention.is_empty() { "  nothing\n" } else { &attention }
        )
    }
}
