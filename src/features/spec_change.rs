//! What a change of the spec does to the feature list: which features it adds, rewrites and removes.

use anyhow::{Context, Result};

use super::list::{Feature, FeatureList, Status};
use super::project::Project;
use super::{finish, notes, tagged};
use crate::text::{self, pattern};

const MAX_SPEC_DIFF_LENGTH: usize = 20_000;
const MAX_REASON_WIDTH: usize = 300;
/// A line with fewer words only says that a feature was removed, and not why.
const MIN_REASON_WORDS: usize = 4;

/// The difference between the list before and after the project manager's work.
pub struct SpecChange {
    added: Vec<Feature>,
    rewritten: Vec<Affected>,
    removed: Vec<Affected>,
}

/// A feature of the old list that is rewritten or removed.
struct Affected {
    old: Feature,
    /// The ids of the features that depended on it, and that are still in the list.
    dependents: Vec<String>,
    /// The project manager's reason for a removal.
    reason: String,
}

/// What the project manager is asked to do, with the spec's diff if its old text is known.
pub fn instruction(old_spec: Option<&str>, new_spec: &str) -> String {
    let diff = old_spec.map(|old| similar::TextDiff::from_lines(old, new_spec).unified_diff().to_string());
    format!(
        "The spec has changed. Bring the feature list in line with it. For each feature that you remove, give its id \
         and the reason on one line of your last message.{}",
        tagged("changes_of_the_spec", &text::clip(&diff.unwrap_or_default(), MAX_SPEC_DIFF_LENGTH))
    )
}

impl SpecChange {
    /// Compares the lists. It fails if what the project manager has `said` gives no reason for a removal.
    pub fn between(old_list: &FeatureList, new_list: &FeatureList, said: &str) -> Result<Self> {
        let added =
            new_list.features().iter().filter(|feature| old_list.find(&feature.id).is_none()).cloned().collect();
        let mut change = Self { added, rewritten: Vec::new(), removed: Vec::new() };
        for old in old_list.features() {
            let affected = |reason| {
                let dependents = old_list.dependents_of(&old.id).into_iter().filter(|id| new_list.find(id).is_some());
                Affected { old: old.clone(), dependents: dependents.map(str::to_owned).collect(), reason }
            };
            match new_list.find(&old.id) {
                Some(new) if new.asks_the_same_as(old) && new.status == old.status => {}
                Some(_) => change.rewritten.push(affected(String::new())),
                None => change.removed.push(affected(reason_for_removal(&old.id, said)?)),
            }
        }
        Ok(change)
    }

    /// What accepting the change does, with a line for each feature.
    pub fn impact(&self) -> String {
        let mut lines = Vec::new();
        for Affected { old, dependents, .. } in &self.rewritten {
            let effect = if is_closed(old) { "is rewritten, and reopened" } else { "is rewritten" };
            lines.push(format!(
                "{} “{}” {effect}.{}",
                old.id,
                old.title,
                depending(dependents, "are retested with it")
            ));
        }
        for Affected { old, dependents, reason } in &self.removed {
            let code = if old.status == Status::Completed { " Its code stays, but is no longer retested." } else { "" };
            let others = depending(dependents, "go on without it");
            lines.push(format!("{} “{}” is removed: “{reason}”{code}{others}", old.id, old.title));
        }
        for feature in &self.added {
            lines.push(format!("{} “{}” is added.", feature.id, feature.title));
        }
        let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
        if lines.is_empty() { lines } else { format!("What the change of the spec does:\n{lines}") }
    }

    /// Reopens the rewritten features, sets aside any work on the removed ones, and notes it all in `progress.md`.
    pub fn apply(self, project: &mut Project) -> Result<()> {
        for Affected { old, .. } in &self.rewritten {
            if matches!(old.status, Status::Completed | Status::Regression) {
                project.progress_mut().record_of_built(&old.id).built_as.get_or_insert_with(|| old.definition());
            }
            // Work in hand goes back to the developer too, as it was done to the old definition.
            if old.status != Status::Pending {
                project.set_status(&old.id, Status::Pending, Some("the spec has rewritten it"))?;
            }
        }
        for Affected { old, .. } in &self.removed {
            if project.progress().work(&old.id).is_some() {
                finish::set_aside(project, old)?;
                project.progress_mut().end_work(&old.id)?;
            }
        }
        let impact = self.impact();
        if impact.is_empty() {
            return Ok(());
        }
        notes::append(&project.settings().root, &format!("## The spec changed\n{impact}"))
    }
}

fn is_closed(feature: &Feature) -> bool {
    matches!(feature.status, Status::Completed | Status::Blocked)
}

fn depending(dependents: &[String], effect: &str) -> String {
    if dependents.is_empty() {
        return String::new();
    }
    format!(" The features that depend on it {effect}: {}.", dependents.join(", "))
}

fn reason_for_removal(id: &str, said: &str) -> Result<String> {
    let gives_reason = |line: &&str| {
        let words: Vec<&str> = pattern!(r"\w+").find_iter(line).map(|word| word.as_str()).collect();
        words.contains(&id) && words.len() >= MIN_REASON_WORDS
    };
    let line = said.lines().rfind(gives_reason).with_context(|| {
        format!("{id} is removed without a reason; give it on a line of the last message, as `{id}: the reason`")
    })?;
    Ok(text::fit(line.trim_start_matches(['-', '*', ' ']), MAX_REASON_WIDTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "## F1: Store\n- Status: completed\n- Test cases: `a`\n\
                       ## F2: List\n- Status: completed\n- Dependencies: F1\n- Test cases: `b`\n\
                       ## F3: Export\n- Dependencies: F2\n- Test cases: `c`\n";

    fn impact(new: &str, said: &str) -> Result<String> {
        Ok(SpecChange::between(&FeatureList::from_text(OLD), &FeatureList::from_text(new), said)?.impact())
    }

    #[test]
    fn a_rewritten_feature_is_reopened_and_its_dependents_are_named() {
        let impact = impact(&OLD.replace("`a`", "`z`"), "").unwrap();
        assert!(impact.contains("F1 “Store” is rewritten, and reopened") && impact.contains("F2, F3"), "{impact}");
    }

    #[test]
    fn a_new_title_reopens_nothing() {
        assert_eq!(impact(&OLD.replace("Store", "Keep"), "").unwrap(), "");
    }

    #[test]
    fn a_removal_needs_a_reason() {
        let new = &OLD[..OLD.find("## F3").unwrap()];
        assert!(impact(new, "Removed F3.").is_err());
        assert!(impact(new, "- F3: the spec drops exports.").unwrap().contains("“F3: the spec drops exports.”"));
    }
}
