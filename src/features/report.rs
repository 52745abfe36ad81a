//! `features report`: how far the project is, what it has cost, and what needs the user's attention.

use anyhow::Result;
use serde::Serialize;

use super::list::{Feature, FeatureList, Status};
use super::progress::{FeatureRecord, Progress};
use super::{LIST_FILE, metrics};
use crate::config::Settings;
use crate::protocol::Usage;

const SCHEMA_VERSION: u32 = 1;
/// A feature needs attention if it took more than this many times its estimate.
const OVERRUN_FACTOR: f64 = 2.0;

/// The report. Scripts rely on its JSON form: add fields, but never change them.
#[derive(Serialize)]
pub struct FeatureReport {
    schema_version: u32,
    /// The share of all features that are completed.
    completion_rate: f64,
    /// The share of all features that are blocked.
    blocked_rate: f64,
    /// The share of the attempted features that have regressed.
    regression_rate: f64,
    /// The share of the attempted features that were sent back to the developer.
    retry_rate: f64,
    /// Null if the project has no linter.
    lint_errors: Option<usize>,
    /// Null if the project has no coverage report.
    coverage_percent: Option<f64>,
    features: Vec<Row>,
    /// What the user should look at, most urgent first.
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

/// Why a feature needs attention, most urgent first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    Regressed,
    BlocksOthers,
    Blocked,
    FailedRepeatedly,
    OverEstimate,
}

impl FeatureReport {
    /// Builds the report. This runs the project's linters.
    pub async fn build(settings: &Settings) -> Result<Self> {
        let list = FeatureList::load(&settings.root.join(LIST_FILE))?;
        let progress = Progress::load(settings)?;
        let mut rows = Vec::new();
        let mut concerns = Vec::new();
        for feature in list.features() {
            let row = Row::new(feature, progress.record(&feature.id).cloned().unwrap_or_default());
            concerns.extend(concern_about(&list, feature, &row));
            rows.push(row);
        }
        concerns.sort();

        let attempted = rows.iter().filter(|row| row.attempts > 0).count();
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            completion_rate: share(list.with_status(Status::Completed).count(), rows.len()),
            blocked_rate: share(list.with_status(Status::Blocked).count(), rows.len()),
            regression_rate: share(rows.iter().filter(|row| row.regressions > 0).count(), attempted),
            retry_rate: share(rows.iter().filter(|row| row.retries > 0).count(), attempted),
            lint_errors: metrics::count_lint_errors(settings).await,
            coverage_percent: metrics::coverage_percent(&settings.root),
            features: rows,
            attention: concerns.into_iter().map(|(_, message)| message).collect(),
        })
    }

    pub fn to_text(&self) -> String {
        let mut text = format!(
            "Completed {:.0}%, blocked {:.0}%, regressed {:.0}%, retried {:.0}%.\n",
            100.0 * self.completion_rate,
            100.0 * self.blocked_rate,
            100.0 * self.regression_rate,
            100.0 * self.retry_rate
        );
        let lint_errors = self.lint_errors.map_or("not measured".to_owned(), |errors| errors.to_string());
        let coverage = self.coverage_percent.map_or("not measured".to_owned(), |percent| format!("{percent:.1}%"));
        text += &format!("Lint errors: {lint_errors}. Coverage: {coverage}.\n");

        text += "\nid     status       attempts  minutes estimate    tokens    cost\n";
        for row in &self.features {
            text += &row.to_text();
        }

        text += "\nNeeds attention:\n";
        for message in &self.attention {
            text += &format!("  {message}\n");
        }
        if self.attention.is_empty() {
            text += "  nothing\n";
        }
        text
    }
}

impl Row {
    fn new(feature: &Feature, record: FeatureRecord) -> Self {
        Self {
            id: feature.id.clone(),
            title: feature.title.clone(),
            status: feature.status.name(),
            attempts: record.attempts,
            retries: record.retries,
            regressions: record.regressions,
            minutes: record.seconds / 60.0,
            estimate_minutes: feature.estimate_minutes,
            usage: record.usage,
            commits: record.commits,
        }
    }

    fn to_text(&self) -> String {
        let Self { id, status, attempts, minutes, title, .. } = self;
        let estimate = self.estimate_minutes.map_or("-".to_owned(), |estimate| estimate.to_string());
        let tokens = self.usage.input_tokens + self.usage.output_tokens;
        let cost = self.usage.cost_usd.map_or("-".to_owned(), |cost| format!("${cost:.2}"));
        format!("{id:6} {status:12} {attempts:>8} {minutes:>8.1} {estimate:>8} {tokens:>9} {cost:>7}  {title}\n")
    }
}

/// The most urgent concern about a feature, with a message for the user.
fn concern_about(list: &FeatureList, feature: &Feature, row: &Row) -> Option<(Concern, String)> {
    let Row { id, retries, regressions, minutes, .. } = row;
    if feature.status == Status::Regression {
        return Some((Concern::Regressed, format!("{id} has regressed.")));
    }
    if feature.status == Status::Blocked {
        let waiting = list.features().iter().filter(|other| other.dependencies.contains(id)).count();
        let concern = if waiting > 0 { Concern::BlocksOthers } else { Concern::Blocked };
        return Some((concern, format!("{id} is blocked, with {waiting} waiting for it: {}", feature.blocked_reason)));
    }
    if *regressions > 1 || *retries > 1 {
        let message = format!("{id} was sent back {retries} times, and regressed {regressions} times.");
        return Some((Concern::FailedRepeatedly, message));
    }
    if let Some(estimate) = feature.estimate_minutes
        && *minutes > OVERRUN_FACTOR * estimate as f64
    {
        return Some((
            Concern::OverEstimate,
            format!("{id} took {minutes:.0} minutes, for an estimate of {estimate}."),
        ));
    }
    None
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}
