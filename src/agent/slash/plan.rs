//! Offers to carry out the plan when the user leaves plan mode.

use crate::agent::conversation::Conversation;
use crate::agent::turn::TurnRequest;
use crate::protocol::StepStatus;
use crate::runtime::{Services, TurnEnv};

/// Returns the turn that carries out the plan, if there is a plan and the user wants that.
pub async fn offer_to_carry_out(
    services: &Services,
    env: &TurnEnv,
    conversation: &Conversation,
) -> Option<TurnRequest> {
    // A plan with no steps may have been written as an ordinary answer.
    let steps = &conversation.plan().steps;
    let is_done = !steps.is_empty() && steps.iter().all(|step| step.status == StepStatus::Done);
    if is_done || !conversation.is_told_to_plan() {
        return None;
    }
    match services.prompter.choose("Carry out the plan?", "", &["Yes", "Not now"], &env.cancel).await? {
        0 => Some(TurnRequest { message: "Carry out the plan.".to_owned(), sub_agent: None }),
        _ => None,
    }
}
