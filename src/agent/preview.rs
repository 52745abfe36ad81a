//! Tests a diff in a private view while it waits for review.

use super::session::Session;
use crate::config::Breadth;
use crate::edit::Proposal;
use crate::protocol::{Event, Preview, PromptId};
use crate::shell::Stage;
use crate::text;
use crate::validate::{self, Check, Run, SelectOptions};

/// Lets a run of toggles pass before anything starts.
const SETTLE: std::time::Duration = std::time::Duration::from_millis(120);

impl Session {
    /// Dropping the future stops the checks.
    pub async fn preview(&self, id: PromptId, proposal: Proposal) {
        let show = |preview: Preview| self.desk.show(Event::Preview(id, preview));
        let files = proposal.results();
        if files.is_empty() {
            return show(Preview::Unavailable("nothing is ticked".to_owned()));
        }
        show(Preview::Running(String::new()));
        tokio::time::sleep(SETTLE).await;
        let (desk, users) = (self.desk.clone(), self.users_checks());
        let select = move || {
            validate::select(
                &desk.workspace,
                &proposal.files,
                SelectOptions { breadth: Breadth::Targeted, users: &users, planned: &[] },
            )
        };
        let selection = tokio::task::spawn_blocking(select).await.unwrap_or_default();
        let (mut passed, mut tested) = (Vec::new(), false);
        for check in &selection.checks {
            show(Preview::Running(check.command.clone()));
            let run = match self.run_in_view(check, &check.command, &files).await {
                Ok(run) => run,
                Err(why) => return show(Preview::Unavailable(why)),
            };
            if let Some(advice) = run.environment_advice(check).filter(|_| !run.some_passed()) {
                return show(Preview::Unavailable(format!("{}: {advice}", check.command)));
            }
            if !run.passes(check) {
                show(Preview::Fails(failure(check, &run, None)));
                let without = self.run_in_view(check, &check.command, &[]).await.ok();
                return show(Preview::Fails(failure(check, &run, without.as_ref())));
            }
            tested |= check.stage == Stage::Test && !run.findings.ran_no_test();
            passed.push(format!("{}: {}", check.command, run.summary()));
        }
        show(match selection.unavailable.first() {
            _ if tested => Preview::Passes(passed.join("; ")),
            Some((check, why)) => Preview::Unavailable(format!("{}: {why}", check.command)),
            None => Preview::Unavailable("no tests cover this change".to_owned()),
        });
    }
}

fn failure(check: &Check, run: &Run, without: Option<&Run>) -> String {
    let new: Option<Vec<String>> =
        without.map(|without| run.findings.beyond(&without.findings).into_iter().map(|fault| fault.name).collect());
    match new {
        _ if run.failing().is_empty() => format!("{}: {}", check.command, run.summary()),
        Some(new) if new.is_empty() => format!("{} (also without this diff)", briefly(&run.failing())),
        Some(new) => format!("{} (not without this diff)", briefly(&new)),
        None => briefly(&run.failing()),
    }
}

/// Without their folders, as the review has little room.
fn briefly(names: &[String]) -> String {
    let names: Vec<_> = names.iter().map(|name| text::pattern!(r"^[\w./-]*/").replace(name, "")).collect();
    text::list(&names, 2)
}
