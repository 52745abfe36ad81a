//! A turn's report, computed from its journal entries.

use crate::protocol::{Event, Plan, Report, Status, Verdict};
use crate::store::{Entry, Fact};
use crate::validate;

pub fn of_turn(session: &str, entries: &[Entry]) -> Report {
    let mut report = Report {
        schema_version: 1,
        session: session.to_owned(),
        validation: "No check was run.".to_owned(),
        ..Report::default()
    };
    let (mut plan, mut stops, mut applied, mut failed) = (&Plan::default(), Vec::new(), false, false);
    for entry in entries {
        match entry {
            Entry::Shown(Event::Message(text)) => report.summary.clone_from(text),
            Entry::Shown(Event::Plan(latest)) => plan = latest,
            Entry::Fact(fact) => match fact.clone() {
                Fact::Usage(usage) => report.usage.add(usage),
                Fact::Command(run) => report.commands_run.push(run),
                Fact::EditApplied => applied = true,
                Fact::EditFailed => failed = true,
                Fact::FilesChanged(files) => report.files_changed = files,
                Fact::Refused(what) => add(&mut report.refused, [what]),
                Fact::Risk(what) => add(&mut report.risks, [what]),
                Fact::Blocker(what) => add(&mut report.blockers, [what]),
                Fact::ProviderFailed(why) => {
                    add(&mut report.blockers, [why]);
                    report.provider_failed = true;
                }
                Fact::Proposed(patch) => report.proposed_patches.push(patch),
                Fact::Stopped(why) => add(&mut stops, [why]),
                Fact::Repair(attempt) => report.repair_attempts.push(attempt),
                Fact::Validated { verdict, explanation, checks } => {
                    (report.verdict, report.validation, report.checks) = (verdict, explanation, checks)
                }
            },
            _ => {}
        }
    }
    add(&mut report.risks, plan.risks.clone());
    add(&mut report.blockers, plan.blockers.clone());
    report.status = if report.verdict == Verdict::Failed || !stops.is_empty() {
        Status::Failed
    } else if !report.blockers.is_empty() || (!report.refused.is_empty() && report.verdict != Verdict::Passed) {
        Status::Blocked
    } else if failed && !applied && report.files_changed.is_empty() {
        report.blockers.push("Edits were attempted, but none could be applied.".to_owned());
        Status::Failed
    } else {
        Status::Completed
    };
    add(&mut report.blockers, stops);

    // An answer that only relays the model's own test run claims nothing about a change.
    let relays_a_run =
        report.files_changed.is_empty() && report.commands_run.last().is_some_and(|run| run.exit_code == Some(0));
    let is_only_talk = report.files_changed.is_empty() && report.commands_run.is_empty() && !failed;
    if report.verdict != Verdict::NotRun || !(relays_a_run || is_only_talk) {
        report.contradiction = validate::contradiction(&report.summary, report.verdict, &report.validation);
    }
    report
}

fn add(list: &mut Vec<String>, items: impl IntoIterator<Item = String>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
