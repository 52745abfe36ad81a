//! A report as text, for `exec` to print and for the TUI's card. Each line has a kind, so that a front end can
//! style it or leave it out without reading its words.

use super::{HunkState, Report, RunStatus, Verdict};
use crate::{lang, text};

const MAX_LISTED_FILES: usize = 30;
const MAX_LISTED_FIXES: usize = 2;
const MAX_LISTED_FAILURES: usize = 10;

/// A heading and the lines under it.
pub struct Section {
    pub heading: &'static str,
    pub lines: Vec<ReportLine>,
}

/// One line of a report.
pub struct ReportLine {
    pub kind: LineKind,
    pub text: String,
}

/// What a line of a report tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// A line of the model's last message.
    Summary,
    Contradiction,
    FilesChanged,
    ProposedPatch,
    Verdict,
    Check(RunStatus),
    /// A failing test or diagnostic of the check above it.
    Failure,
    /// What the headline says after the verdict.
    Evidence,
    /// A detail of the evidence that is no risk, such as why a hunk's state is unknown.
    EvidenceNote,
    Status,
    Blocker,
    Refused,
    Risk,
    Repair,
    Attempt,
}

impl Section {
    fn new(heading: &'static str) -> Self {
        Self { heading, lines: Vec::new() }
    }

    fn push(&mut self, kind: LineKind, text: impl Into<String>) {
        self.lines.push(ReportLine { kind, text: text.into() });
    }

    fn push_labelled(&mut self, kind: LineKind, label: &str, items: &[String]) {
        for item in items {
            self.push(kind, format!("{label}: {item}"));
        }
    }

    fn push_failures(&mut self, label: &str, names: &[String]) {
        for name in names.iter().take(MAX_LISTED_FAILURES) {
            self.push(LineKind::Failure, format!("    {label}: {name}"));
        }
        if names.len() > MAX_LISTED_FAILURES {
            self.push(LineKind::Failure, format!("    and {} more", names.len() - MAX_LISTED_FAILURES));
        }
    }

    fn to_text(&self) -> String {
        let lines: String = self.lines.iter().map(|line| format!("  {}\n", line.text)).collect();
        format!("{}:\n{lines}", self.heading)
    }
}

impl Report {
    /// The report's sections, in the order in which they are shown.
    pub fn sections(&self) -> [Section; 3] {
        [summary(self), validation(self), notes(self)]
    }

    /// The verdict and the evidence in a line, such as "passed: 14 tests; fixes test_total; 1 of 5 hunks untested".
    pub fn headline(&self) -> String {
        let verdict = format!("{}{}", self.verdict.words(), if self.partial { " (partial)" } else { "" });
        match self.evidence_in_brief() {
            Some(evidence) => format!("{verdict}: {evidence}"),
            None => verdict,
        }
    }

    fn evidence_in_brief(&self) -> Option<String> {
        // Without tests that ran and were not broken, every hunk is unknown for the reason that the verdict gives.
        if matches!(self.verdict, Verdict::Failed | Verdict::NotRun) {
            return None;
        }
        let mut parts = Vec::new();
        let tests_passed: u64 = self.checks.iter().filter_map(|check| check.tests_passed).sum();
        if tests_passed > 0 {
            parts.push(text::count(tests_passed as usize, "test"));
        }
        let evidence = &self.evidence;
        if !evidence.now_passing.is_empty() {
            parts.push(format!("fixes {}", list_briefly(&evidence.now_passing)));
        }
        let count = |state| evidence.hunks_in(state).count();
        let code_hunks = evidence.hunks.len() - count(HunkState::NotCode);
        let mut states = vec![HunkState::Untested, HunkState::Unknown];
        if count(HunkState::Exercised) == code_hunks {
            states.push(HunkState::Exercised);
        }
        for state in states.into_iter().filter(|state| count(*state) > 0) {
            parts.push(format!("{} of {} {}", count(state), text::count(code_hunks, "hunk"), state.words()));
        }
        if parts.is_empty() { None } else { Some(parts.join("; ")) }
    }

    /// The whole report as plain text.
    pub fn to_text(&self) -> String {
        self.sections().map(|section| section.to_text()).join("\n")
    }
}

fn summary(report: &Report) -> Section {
    let mut section = Section::new("Summary");
    for line in report.summary.lines() {
        section.push(LineKind::Summary, line);
    }
    if let Some(contradiction) = &report.contradiction {
        section.push(LineKind::Contradiction, format!("! {contradiction}"));
    }
    if report.files_changed.is_empty() {
        section.push(LineKind::FilesChanged, "No files changed.");
    } else {
        let files = text::list(&report.files_changed, MAX_LISTED_FILES);
        section.push(LineKind::FilesChanged, format!("Changed: {files}"));
    }
    for patch in &report.proposed_patches {
        section.push(LineKind::ProposedPatch, "Proposed, and not applied:");
        for line in patch.lines() {
            section.push(LineKind::ProposedPatch, line);
        }
    }
    section
}

fn validation(report: &Report) -> Section {
    let mut section = Section::new("Validation");
    section.push(LineKind::Verdict, format!("Verdict: {}. {}", report.verdict.words(), report.validation));
    for check in &report.checks {
        let result = format!("{} {}: {}", check.status.symbol(), check.command, check.summary);
        section.push(LineKind::Check(check.status), result);
        section.push_failures("failing", &check.failing);
        section.push_failures("already failing", &check.already_failing);
    }
    if let Some(evidence) = report.evidence_in_brief().filter(|_| !report.evidence.hunks.is_empty()) {
        section.push(LineKind::Evidence, format!("Evidence: {evidence}."));
        for note in report.evidence.describe_unknown().into_iter().chain(report.evidence.describe_idle_tests()) {
            section.push(LineKind::EvidenceNote, note);
        }
    }
    section
}

fn notes(report: &Report) -> Section {
    let mut section = Section::new("Notes");
    section.push(LineKind::Status, format!("Status: {}.", report.outcome()));
    section.push_labelled(LineKind::Blocker, "Blocker", &report.obstacles());
    section.push_labelled(LineKind::Refused, "Refused", &report.refused);
    section.push_labelled(LineKind::Risk, "Risk", &report.risks);
    for attempt in &report.repair_attempts {
        let result = if attempt.fixed { "fixed" } else { "did not pass" };
        section.push(LineKind::Repair, format!("Repair {}: {} ({result})", attempt.round, attempt.check));
    }
    for (number, attempt) in (1..).zip(&report.attempts) {
        let outcome = attempt.reason.as_ref().map_or("chosen".to_owned(), |reason| format!("not chosen: {reason}"));
        let cost = attempt.usage.cost_usd.map(|cost| format!(", ${cost:.2}")).unwrap_or_default();
        let facts = format!("session {}{cost}", attempt.session);
        section.push(LineKind::Attempt, format!("Attempt {number} ({facts}): {}; {outcome}.", attempt.verdict.words()));
    }
    if let Some(cost) = report.usage.cost_usd.filter(|_| !report.attempts.is_empty()) {
        section.push(LineKind::Attempt, format!("All attempts together cost ${cost:.2}."));
    }
    section
}

/// Lists tests without their files and classes. Several tests can then have one name, so each name stands once.
fn list_briefly(tests: &[String]) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in tests.iter().map(|test| lang::short_test_name(test)) {
        if names.len() < MAX_LISTED_FIXES && !names.contains(&name) {
            names.push(name);
        }
    }
    text::list_some(&names, tests.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_of_one_name_are_counted_but_not_repeated() {
        let tests = ["t.py::A::test_age", "t.py::B::test_age", "test_zero (t.B.test_zero)"].map(String::from);
        assert_eq!(list_briefly(&tests), "test_age, test_zero and 1 more");
    }

    #[test]
    fn a_summary_that_reads_like_a_blocker_is_still_a_summary() {
        let report = Report { summary: "Blocker: none".into(), blockers: vec!["no key".into()], ..Report::default() };
        let lines: Vec<ReportLine> = report.sections().into_iter().flat_map(|section| section.lines).collect();
        let kind_of = |text: &str| lines.iter().find(|line| line.text == text).map(|line| line.kind);
        assert_eq!(kind_of("Blocker: none"), Some(LineKind::Summary));
        assert_eq!(kind_of("Blocker: no key"), Some(LineKind::Blocker));
    }
}
