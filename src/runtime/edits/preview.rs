//! Tests a diff in a private view while it waits for review.

use std::time::Duration;

use crate::config::Breadth;
use crate::edit::Proposal;
use crate::exec::ViewFile;
use crate::logging::LogError;
use crate::protocol::{Event, Preview, PromptId};
use crate::runtime::{Checks, TurnEnv};
use crate::shell::Stage;
use crate::text;
use crate::validate::{self, Check, Run, SelectOptions, Selection};

/// Nothing starts for this long, so that a quick run of ticks and unticks starts one preview.
const DEBOUNCE: Duration = Duration::from_millis(120);

/// Shows the progress and the result beside the prompt. Dropping the future stops the checks.
pub async fn run(env: &TurnEnv, checks: &Checks, prompt: PromptId, proposal: Proposal) {
    let show = |preview: Preview| {
        env.events.show(Event::Preview(prompt, preview));
    };
    let files = proposal.results();
    if files.is_empty() {
        return show(Preview::Unavailable("nothing is ticked".to_owned()));
    }
    show(Preview::Running(String::new()));
    tokio::time::sleep(DEBOUNCE).await;
    let selection = select(env, checks, proposal).await;
    show(run_checks(checks, &selection, &files, &show).await);
}

async fn select(env: &TurnEnv, checks: &Checks, proposal: Proposal) -> Selection {
    let workspace = env.workspace.clone();
    let required = checks.required().to_vec();
    let select = move || {
        let options = SelectOptions { breadth: Breadth::Targeted, user_checks: &required, planned_checks: &[] };
        validate::select(&workspace, &proposal.files, options)
    };
    tokio::task::spawn_blocking(select).await.log_error("cannot select the preview's checks").unwrap_or_default()
}

async fn run_checks(checks: &Checks, selection: &Selection, files: &[ViewFile], show: &impl Fn(Preview)) -> Preview {
    let mut passed = Vec::new();
    let mut ran_a_test = false;
    for check in &selection.checks {
        show(Preview::Running(check.command.clone()));
        let run = match checks.run_in_view(check, &check.command, files).await {
            Ok(run) => run,
            Err(why) => return Preview::Unavailable(why),
        };
        if !run.has_passing_tests()
            && let Some(advice) = run.environment_advice(check)
        {
            return Preview::Unavailable(format!("{}: {advice}", check.command));
        }
        if !run.passes(check) {
            // The failure is shown at once, and again when it is known whether the diff is to blame.
            show(Preview::Fails(describe_failure(check, &run, None)));
            let without_diff = checks.run_in_view(check, &check.command, &[]).await.ok();
            return Preview::Fails(describe_failure(check, &run, without_diff.as_ref()));
        }
        ran_a_test |= check.stage == Stage::Test && !run.findings.ran_no_test();
        passed.push(format!("{}: {}", check.command, run.summary()));
    }
    if ran_a_test {
        Preview::Passes(passed.join("; "))
    } else if let Some((check, why)) = selection.unavailable.first() {
        Preview::Unavailable(format!("{}: {why}", check.command))
    } else {
        Preview::Unavailable("no tests cover this change".to_owned())
    }
}

fn describe_failure(check: &Check, run: &Run, without_diff: Option<&Run>) -> String {
    let failing = run.failing();
    if failing.is_empty() {
        return format!("{}: {}", check.command, run.summary());
    }
    let Some(without_diff) = without_diff else { return short_names(&failing) };
    let new: Vec<String> = run.findings.new_since(&without_diff.findings).into_iter().map(|fault| fault.name).collect();
    if new.is_empty() {
        format!("{} (also without this diff)", short_names(&failing))
    } else {
        format!("{} (not without this diff)", short_names(&new))
    }
}

/// Lists tests without their folders, as the review has little room.
fn short_names(names: &[String]) -> String {
    let names: Vec<_> = names.iter().map(|name| text::pattern!(r"^[\w./-]*/").replace(name, "")).collect();
    text::list(&names, 2)
}
