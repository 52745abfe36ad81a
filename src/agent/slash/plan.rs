//! Offers to carry out the plan: when the model has made it, and when the user leaves plan mode.

use crate::agent::conversation::Conversation;
use crate::agent::inbox::Inbox;
use crate::agent::turn::TurnRequest;
use crate::protocol::{Command, Mode, Plan, Status};
use crate::runtime::{Services, TurnEnv};
use crate::store::Record;

const QUESTION: &str = "Carry out the plan?";
const MESSAGE: &str = "Carry out the plan.";
const WAYS: [(Mode, &str); 3] = [
    (Mode::Default, "Yes, in default mode: review edits, and approve commands"),
    (Mode::Review, "Yes, in review mode: review edits, and what commands change"),
    (Mode::Auto, "Yes, in auto mode"),
];

/// Whether the turn that is ending leaves a plan for someone who can approve it.
pub fn is_ready(services: &Services, plan: &Plan) -> bool {
    let is_planning = services.prompter.is_attended() && services.permissions.mode() == Mode::Plan;
    let has_work = !plan.steps.is_empty() && !plan.is_done();
    is_planning && has_work && services.events.report().status == Status::Completed
}

/// Asks where the plan ends. A yes changes the mode, and queues the message that starts the work.
pub async fn offer_at_its_end(services: &Services, env: &TurnEnv, inbox: &Inbox) {
    let mut options: Vec<&str> = WAYS.iter().map(|(_, label)| *label).collect();
    options.push("No, keep planning");
    let chosen = services.prompter.choose(QUESTION, "", &options, &env.cancel).await;
    if let Some((mode, _)) = chosen.and_then(|index| WAYS.get(index)) {
        change_mode(services, *mode);
        inbox.push(Command::Send(MESSAGE.to_owned()));
    }
}

/// Returns the turn that carries out the plan, if there is a plan and the user wants that.
pub async fn offer_on_leaving(services: &Services, env: &TurnEnv, conversation: &Conversation) -> Option<TurnRequest> {
    // A plan with no steps may have been written as an ordinary answer.
    if conversation.plan().is_done() || !conversation.is_told_to_plan() {
        return None;
    }
    match services.prompter.choose(QUESTION, "", &["Yes", "Not now"], &env.cancel).await? {
        0 => Some(TurnRequest { message: MESSAGE.to_owned(), sub_agent: None, merge: None }),
        _ => None,
    }
}

/// Sets the mode, shows it, and records it for a resumed session.
pub fn change_mode(services: &Services, mode: Mode) {
    services.permissions.set_mode(mode);
    services.events.record(Record::Mode(mode));
    services.status.publish();
}
