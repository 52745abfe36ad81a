//! The report of `features run` and `features report`: how far the project is, what it has cost, and what to do next.

use anyhow::Result;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::commit::Repository;
use super::gate::{Gate, Measurements};
use super::list::{Feature, FeatureList, Status};
use super::progress::Progress;
use super::record::FeatureRecord;
use super::{LIST_FILE, project};
use crate::config::Settings;
use crate::protocol::{self, Report, Usage, Verdict};
use crate::text;

const SCHEMA_VERSION: u32 = 1;
/// A feature needs attention if it took more than this many times its estimate.
const OVERRUN_FACTOR: f64 = 2.0;
const MAX_FILES_NAMED: usize = 10;
const UNKNOWN: &str = "unknown";

/// The report. Scripts rely on its JSON form: add fields, but never change them. A figure that is not known is null.
#[derive(Serialize)]
pub struct FeatureReport {
    schema_version: u32,
    /// The share of all features that are completed.
    completion_rate: f64,
    /// The share of all features that are blocked.
    blocked_rate: f64,
    /// The share of the attempted features that have regressed after their commit.
    regression_rate: Option<f64>,
    /// The share of the attempted features that were sent back to the developer.
    retry_rate: Option<f64>,
    /// Null if the project has no linter.
    lint_errors: Option<usize>,
    /// Null if the project has no coverage report.
    coverage_percent: Option<f64>,
    /// Whether the code has changed since that report was written.
    coverage_is_stale: bool,
    gate: Gate,
    features: Vec<Row>,
    /// What the user should look at, most urgent first.
    attention: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    id: String,
    title: String,
    #[serde(serialize_with = "status_name")]
    status: Status,
    attempts: Option<u32>,
    retries: Option<u32>,
    regressions: Option<u32>,
    minutes: Option<f64>,
    estimate_minutes: Option<u64>,
    usage: Option<Usage>,
    commits: Vec<String>,
    /// The verdict and the evidence with which it was last committed.
    verdict: Option<String>,
    /// What that verdict left open.
    risks: Vec<String>,
    /// The completed features that it has broken, before or after its commit.
    broke: Vec<String>,
    regression_cause: Option<String>,
    /// The commit that keeps its work, if that was undone.
    undone: Option<String>,
}

fn status_name<S: serde::Serializer>(status: &Status, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(status.name())
}

impl FeatureReport {
    /// Runs the gate, without a model and without changing any status. `has_consent` stands for `--yes`.
    pub async fn measure(settings: &Settings, has_consent: bool) -> Result<Self> {
        let list = FeatureList::load(&settings.root.join(LIST_FILE))?;
        let progress = Progress::load(settings)?;
        let lock = project::try_lock(settings)?;
        let measured = if lock.is_none() {
            Measurements::without_tests(settings, "No test was run, as `features run` is at work here.").await?
        } else if has_consent || progress.has_consent() {
            Measurements::take(settings, &list, &CancellationToken::new()).await?
        } else {
            Measurements::without_tests(settings, "To run init.sh and the list's test cases, pass --yes.").await?
        };
        Ok(Self::new(settings, &list, &progress, measured))
    }

    pub(super) fn new(settings: &Settings, list: &FeatureList, progress: &Progress, measured: Measurements) -> Self {
        let repository = Repository::at(&settings.root);
        let rows: Vec<Row> = list
            .features()
            .iter()
            .map(|feature| Row::new(feature, progress.record(&feature.id), &repository))
            .collect();
        let regression_rate = share_of_attempted(&rows, |row| row.regressions);
        let gate = Gate::new(list, &measured, regression_rate, describe_stuck(list, progress));
        let mut attention = gate.misses.clone();
        if !measured.uncommitted.is_empty() {
            let files = text::list(&measured.uncommitted, MAX_FILES_NAMED);
            attention.push(format!("The tests ran with code that is in no commit: {files}. Commit it, if it belongs."));
        }
        attention.extend(rows.iter().filter_map(Row::concern));
        let share_with = |status| list.with_status(status).count() as f64 / rows.len() as f64;
        Self {
            schema_version: SCHEMA_VERSION,
            completion_rate: share_with(Status::Completed),
            blocked_rate: share_with(Status::Blocked),
            regression_rate,
            retry_rate: share_of_attempted(&rows, |row| row.retries),
            lint_errors: measured.lint_errors,
            coverage_percent: measured.coverage.map(|coverage| coverage.percent),
            coverage_is_stale: measured.coverage.is_some_and(|coverage| !coverage.is_current),
            gate,
            features: rows,
            attention,
        }
    }

    /// How a run with this report has ended. One that stops at its limit has not failed for the features that are left.
    pub fn status(&self) -> protocol::Status {
        let has = |status| self.features.iter().any(|row| row.status == status);
        let is_whole = self.features.iter().all(|row| row.status == Status::Completed);
        if has(Status::Blocked) {
            protocol::Status::Blocked
        } else if has(Status::Regression) || (is_whole && !self.gate.passed) {
            protocol::Status::Failed
        } else {
            protocol::Status::Completed
        }
    }

    /// The run as the report of a turn. Its verdict is a pass only if the whole gate has passed.
    pub(super) fn as_turn(&self) -> Report {
        let status = self.status();
        let verdict = if self.gate.passed {
            Verdict::Passed
        } else if status == protocol::Status::Failed || self.gate.verdict == Verdict::Failed {
            Verdict::Failed
        } else {
            Verdict::NotRun
        };
        let completed = self.features.iter().filter(|row| row.status == Status::Completed).count();
        Report {
            status,
            verdict,
            summary: format!("{completed} of {} completed. {}", self.features.len(), self.gate_line()),
            validation: self.gate.validation.clone(),
            blockers: self.gate.misses.clone(),
            ..Report::default()
        }
    }

    /// The gate's conclusion in a line.
    pub fn gate_line(&self) -> String {
        let outcome = if self.gate.passed { "passed" } else { "not passed" };
        format!("Gate: {outcome}. Tests: {}.", self.gate.verdict.words())
    }

    pub fn to_text(&self) -> String {
        let percent = |rate: Option<f64>| rate.map_or(UNKNOWN.to_owned(), |rate| format!("{:.0}%", 100.0 * rate));
        let mut text = format!(
            "Completed {}, blocked {}, regressed {}, retried {}.\n",
            percent(Some(self.completion_rate)),
            percent(Some(self.blocked_rate)),
            percent(self.regression_rate),
            percent(self.retry_rate)
        );
        let lint_errors = self.lint_errors.map_or("not measured".to_owned(), |errors| errors.to_string());
        let coverage = self.coverage_percent.map_or("not measured".to_owned(), |percent| format!("{percent:.1}%"));
        let age = if self.coverage_is_stale { ", before the last change" } else { "" };
        text += &format!("Lint errors: {lint_errors}. Coverage: {coverage}{age}.\n");

        text += "\nid     status       attempts  minutes estimate    tokens    cost\n";
        for row in &self.features {
            text += &row.to_text();
        }
        let remarks: Vec<String> = self.features.iter().flat_map(Row::remarks).collect();
        if !remarks.is_empty() {
            text += &section("On the way", &remarks);
        }
        text += &format!("\n{} {}\n", self.gate_line(), self.gate.validation);
        text + &section("Needs attention", &self.attention)
    }
}

impl Row {
    fn new(feature: &Feature, record: Option<&FeatureRecord>, repository: &Repository) -> Self {
        // Without a record, only a feature that has not been started is known to have cost nothing.
        let is_known = record.map_or(feature.status == Status::Pending, |record| !record.is_partial);
        let record = record.cloned().unwrap_or_default();
        let figures = if is_known { Some(&record) } else { None };
        Self {
            id: feature.id.clone(),
            title: feature.title.clone(),
            status: feature.status,
            attempts: figures.map(|record| record.attempts),
            retries: figures.map(|record| record.retries),
            regressions: if is_known || record.regressions > 0 { Some(record.regressions) } else { None },
            minutes: figures.map(|record| record.seconds / 60.0),
            estimate_minutes: feature.estimate_minutes,
            usage: figures.map(|record| record.usage),
            commits: if is_known { record.commits } else { repository.closing_commits(&feature.id) },
            verdict: record.verdict,
            risks: record.risks,
            broke: record.broke,
            regression_cause: record.regression_cause,
            undone: record.undone,
        }
    }

    fn to_text(&self) -> String {
        let Self { id, title, .. } = self;
        let status = self.status.name();
        let or_unknown = |figure: Option<String>| figure.unwrap_or(UNKNOWN.to_owned());
        let attempts = or_unknown(self.attempts.map(|attempts| attempts.to_string()));
        let minutes = or_unknown(self.minutes.map(|minutes| format!("{minutes:.1}")));
        let estimate = self.estimate_minutes.map_or("-".to_owned(), |estimate| estimate.to_string());
        let tokens = or_unknown(self.usage.map(|usage| (usage.input_tokens + usage.output_tokens).to_string()));
        let cost =
            or_unknown(self.usage.map(|usage| usage.cost_usd.map_or("-".to_owned(), |cost| format!("${cost:.2}"))));
        format!("{id:6} {status:12} {attempts:>8} {minutes:>8} {estimate:>8} {tokens:>9} {cost:>7}  {title}\n")
    }

    /// What happened to the feature that its figures do not show.
    fn remarks(&self) -> Vec<String> {
        let id = &self.id;
        let mut remarks = Vec::new();
        if !self.broke.is_empty() {
            remarks.push(format!("A try at {id} broke {}.", self.broke.join(", ")));
        }
        if let Some(cause) = &self.regression_cause {
            remarks.push(format!("{id} regressed. The likely cause was {cause}."));
        }
        remarks.extend(self.risks.iter().map(|risk| format!("{id}, at its commit: {risk}")));
        remarks
    }

    /// Describes a feature that was harder than it should have been.
    fn concern(&self) -> Option<String> {
        let id = &self.id;
        let (retries, regressions) = (self.retries?, self.regressions?);
        if self.status != Status::Completed {
            return None;
        }
        if regressions > 1 || retries > 1 {
            let counts = [("was sent back", retries), ("regressed", regressions)];
            let setbacks = counts.iter().filter(|(_, count)| *count > 0);
            let setbacks: Vec<String> =
                setbacks.map(|(what, count)| format!("{what} {}", text::count(*count as usize, "time"))).collect();
            return Some(format!("{id} may be fragile: it {}.", setbacks.join(", and ")));
        }
        let (minutes, estimate) = (self.minutes?, self.estimate_minutes?);
        if minutes > OVERRUN_FACTOR * estimate as f64 {
            return Some(format!("{id} took {minutes:.0} minutes, for an estimate of {estimate}."));
        }
        None
    }
}

/// Describes the regressions and then the blocked features, starting with those that hold up the most.
fn describe_stuck(list: &FeatureList, progress: &Progress) -> Vec<String> {
    let describe_regression =
        |feature: &Feature| format!("{} has regressed. Run `coder-tui features run` to mend it.", feature.id);
    let mut lines: Vec<String> = list.with_status(Status::Regression).map(describe_regression).collect();
    let waiting_for = |feature: &Feature| {
        let is_waiting = |id: &&str| list.find(id).is_some_and(|other| other.status != Status::Completed);
        list.dependents_of(&feature.id).into_iter().filter(is_waiting).count()
    };
    let mut blocked: Vec<&Feature> = list.with_status(Status::Blocked).collect();
    blocked.sort_by_cached_key(|feature| std::cmp::Reverse(waiting_for(feature)));
    for feature in blocked {
        let Feature { id, blocked_reason, .. } = feature;
        let mut line = format!("{id} is blocked ({}).", blocked_reason.trim_end_matches('.'));
        if waiting_for(feature) > 0 {
            line += &format!(" It holds up {}.", text::count(waiting_for(feature), "feature"));
        }
        if let Some(way_back) = progress.record(id).and_then(FeatureRecord::way_back) {
            line += &format!(" {way_back}");
        }
        lines.push(line + " To have it tried again, set its status to pending.");
    }
    lines
}

/// The share of the attempted features whose `count` is not 0. It is `None` if only features without figures were tried.
fn share_of_attempted(rows: &[Row], count: impl Fn(&Row) -> Option<u32>) -> Option<f64> {
    let attempted: Vec<Option<u32>> = rows.iter().filter(|row| row.attempts != Some(0)).map(count).collect();
    let known = attempted.iter().flatten().count();
    if known == 0 && !attempted.is_empty() {
        return None;
    }
    Some(attempted.iter().flatten().filter(|count| **count > 0).count() as f64 / known.max(1) as f64)
}

fn section(heading: &str, lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    format!("\n{heading}:\n{}", if lines.is_empty() { "  nothing\n" } else { &lines })
}
