//! `/undo` and `/redo`.

use crate::agent::conversation::Conversation;
use crate::edit::{Direction, Restore, UndoPlan};
use crate::protocol::{Answer, Choice, Level, Prompt};
use crate::runtime::{Services, TurnEnv};

pub async fn reverse(services: &Services, env: &TurnEnv, conversation: &mut Conversation, direction: Direction) {
    match services.changes.read(|log| log.plan(direction)).await {
        Ok(Some(mut plan)) => {
            if restore_files(services, env, &mut plan).await {
                tell_model(conversation, &plan);
            }
        }
        Ok(None) => env.events.notify(Level::Info, format!("Nothing to {}.", direction.verb())),
        Err(error) => env.events.notify(Level::Error, format!("{error:#}")),
    }
}

/// Carries out the plan, and returns whether it was done. It first asks if the plan may not be what the user means,
/// and about any file that may hold the user's own work.
pub async fn restore_files(services: &Services, env: &TurnEnv, plan: &mut UndoPlan) -> bool {
    if !plan.caveats.is_empty() && !confirm(services, env, plan).await {
        return false;
    }
    let may_hold_users_work = plan.files.iter().any(|file| file.overlaps || file.by_command);
    if may_hold_users_work && !choose_files(services, env, plan).await {
        return false;
    }
    let result = services.changes.reverse(plan).await;
    match &result {
        Ok(()) if plan.lost.is_empty() => env.events.notify(Level::Info, plan.outcome()),
        Ok(()) => env.events.notify(Level::Warning, plan.outcome()),
        Err(error) => env.events.notify(Level::Error, format!("Nothing was changed: {error:#}")),
    }
    services.status.refresh();
    result.is_ok()
}

pub fn tell_model(conversation: &mut Conversation, plan: &UndoPlan) {
    if !conversation.history().items().is_empty() {
        conversation.push_note(&format!("The user used /{}. {}", plan.direction.verb(), plan.outcome()));
    }
}

async fn confirm(services: &Services, env: &TurnEnv, plan: &UndoPlan) -> bool {
    // Declining comes first, so that a second Enter does not agree.
    let options = ["No, leave the files as they are".to_owned(), format!("Yes, {} it", plan.direction.verb())];
    let detail = plan.explain(&plan.caveats);
    services.prompter.choose(&plan.question(), &detail, &options, &env.cancel).await == Some(1)
}

/// Takes the files that the user unticks out of the plan. Returns whether any are left.
async fn choose_files(services: &Services, env: &TurnEnv, plan: &mut UndoPlan) -> bool {
    plan.files.sort_by_key(|file| (file.overlaps, file.by_command));
    let prompt = Prompt::Checklist {
        title: format!("Files to {} for “{}”", plan.direction.verb(), plan.task),
        detail: format!("What this replaces is kept for /{}.", plan.direction.opposite().verb()),
        choices: plan.files.iter().map(as_choice).collect(),
    };
    let Some(Answer::Checked(ticks)) = services.prompter.ask(prompt, &env.cancel).await else { return false };
    for (index, file) in std::mem::take(&mut plan.files).into_iter().enumerate() {
        if ticks.get(index) == Some(&true) {
            plan.files.push(file);
        } else {
            plan.lost.push(format!("{} (left as it is)", file.name));
        }
    }
    !plan.files.is_empty()
}

fn as_choice(file: &Restore) -> Choice {
    let group = if file.overlaps {
        "You have since changed the same lines; ticking replaces your version"
    } else if file.by_command {
        "Changed while a command ran: its work, or a save of yours"
    } else {
        "Edited by the agent"
    };
    Choice { group: group.to_owned(), label: file.name.clone(), ticked: !file.overlaps }
}
