//! Computes a turn's report from its journal records.

use crate::protocol::{Plan, Report, Status, Verdict};
use crate::store::{Fact, Record, Shown};

const SCHEMA_VERSION: u32 = 1;

/// Folds the records of one turn, in order, into its report.
pub fn of_turn(session: &str, records: &[Record]) -> Report {
    let mut builder = ReportBuilder::default();
    builder.report.schema_version = SCHEMA_VERSION;
    builder.report.session = session.to_owned();
    builder.report.validation = "No check was run.".to_owned();
    for record in records {
        match record {
            Record::Shown(Shown::Message(text)) => builder.report.summary.clone_from(text),
            Record::Shown(Shown::Plan(plan)) => builder.plan = plan.clone().into(),
            Record::Fact(fact) => builder.add(fact.clone()),
            _ => {}
        }
    }
    builder.finish()
}

#[derive(Default)]
struct ReportBuilder {
    report: Report,
    plan: Plan,
    /// The limits that ran out. They are listed among the blockers, but make the turn fail.
    limits_reached: Vec<String>,
    any_edit_applied: bool,
    any_edit_failed: bool,
    is_plan_delivered: bool,
}

impl ReportBuilder {
    fn add(&mut self, fact: Fact) {
        let report = &mut self.report;
        match fact {
            Fact::Usage(usage) => report.usage.add(usage),
            Fact::Command(run) => report.commands_run.push(run),
            Fact::EditApplied => self.any_edit_applied = true,
            Fact::EditFailed => self.any_edit_failed = true,
            Fact::FilesChanged(files) => report.files_changed = files,
            Fact::Refused(what) => add_new(&mut report.refused, [what]),
            Fact::PlanDelivered => self.is_plan_delivered = true,
            Fact::Risk(what) => add_new(&mut report.risks, [what]),
            Fact::Blocker(what) => add_new(&mut report.blockers, [what]),
            Fact::ProviderFailed(why) => {
                add_new(&mut report.blockers, [why]);
                report.provider_failed = true;
            }
            Fact::Proposed(patch) => report.proposed_patches.push(patch),
            Fact::Stopped(why) => add_new(&mut self.limits_reached, [why]),
            Fact::StopReason(reason) => report.stop_reason = Some(reason),
            Fact::Repair(attempt) => report.repair_attempts.push(attempt),
            Fact::Evidence { evidence, is_partial } => {
                report.evidence = evidence;
                report.partial = is_partial;
            }
            Fact::Validated { verdict, explanation, checks } => {
                report.verdict = verdict;
                report.validation = explanation;
                report.checks = checks;
            }
        }
    }

    fn finish(self) -> Report {
        let mut report = self.report;
        add_new(&mut report.risks, report.evidence.describe_untested());
        add_new(&mut report.risks, report.evidence.special_cases.clone());
        add_new(&mut report.risks, self.plan.risks);
        add_new(&mut report.blockers, self.plan.blockers);
        let changed_nothing = report.files_changed.is_empty();
        let is_done_despite_refusals = report.verdict == Verdict::Passed || self.is_plan_delivered;
        report.status = if report.verdict == Verdict::Failed || !self.limits_reached.is_empty() {
            Status::Failed
        } else if !report.blockers.is_empty() || (!report.refused.is_empty() && !is_done_despite_refusals) {
            Status::Blocked
        } else if self.any_edit_failed && !self.any_edit_applied && changed_nothing && !self.is_plan_delivered {
            report.blockers.push("Edits were attempted, but none could be applied.".to_owned());
            Status::Failed
        } else {
            Status::Completed
        };
        add_new(&mut report.blockers, self.limits_reached);

        // An answer that only relays the model's own test run claims nothing about a change.
        let relays_a_run = changed_nothing && report.commands_run.last().is_some_and(|run| run.exit_code == Some(0));
        let is_only_talk = changed_nothing && report.commands_run.is_empty() && !self.any_edit_failed;
        if report.verdict != Verdict::NotRun || !(relays_a_run || is_only_talk) {
            report.contradiction = super::contradiction(&report.summary, report.verdict, &report.validation);
        }
        report
    }
}

/// Appends those of `items` that the list does not have yet.
fn add_new(list: &mut Vec<String>, items: impl IntoIterator<Item = String>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
