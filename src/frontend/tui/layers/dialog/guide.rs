//! Tells the user where their keys go while a dialog is open.

use std::time::Instant;

use ratatui::text::{Line, Span};

use super::form::Kind;
use super::gate::Pending;
use super::open::{Dialog, Keyboard};
use crate::frontend::tui::context::Context;
use crate::frontend::tui::hints::Hints;
use crate::frontend::tui::keys::{Action, Hint};
use crate::frontend::tui::theme::theme;

/// The line that covers the composer while the prompt has the keyboard.
pub fn in_place_of_composer(dialog: &Dialog, cx: &Context) -> Line<'static> {
    if let Some(pending) = dialog.pending() {
        return Line::styled(format!(" ▲ {}", describe_pending(pending, cx)), theme().warning.bold());
    }
    let advice = if cx.composer.is_empty() { "To write a message, just type it." } else { "Your draft is kept." };
    Line::from(vec![
        Span::styled(format!(" ▲ Keys go to the {}. ", noun(dialog.kind())), theme().warning),
        Span::styled(advice, theme().muted),
    ])
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Permission => "prompt",
        Kind::Review => "review",
        Kind::Question => "question",
        Kind::List => "list",
    }
}

fn describe_pending(pending: Pending, cx: &Context) -> String {
    let deed = match pending.action {
        Action::AllowOnce => "allow it once",
        Action::AllowSession => "allow it for this session",
        Action::AllowProject => "always allow it in this project",
        Action::ApplyAll => "apply this and the turn's later edits",
        Action::DenyWithComment | Action::Comment => "open a comment",
        Action::AskForTests => "apply it and ask for tests",
        Action::EditFile => "open your editor",
        action => hint(action, cx).help,
    };
    let second_key = cx.keys.label(Action::GoToPrompt);
    if pending.due.is_some() {
        format!("About to {deed}, unless you go on typing…")
    } else if pending.stands_alone {
        format!("This must be confirmed. Press {second_key} to {deed}.")
    } else {
        format!("That may be typing. Press {second_key} to {deed}.")
    }
}

fn hint(action: Action, cx: &Context) -> Hint {
    let has_comments = cx.panes.diff().review_state().is_some_and(|review| review.comments().count() > 0);
    if action == Action::Apply && has_comments {
        return cx.keys.hint_as(action, "apply and send comments");
    }
    let is_on_disk = cx.panes.diff().review_state().is_some_and(|review| review.is_on_disk());
    match action {
        Action::Apply if is_on_disk => cx.keys.hint_as(action, "keep"),
        Action::Reject if is_on_disk => cx.keys.hint_as(action, "put back"),
        _ => cx.keys.hint(action),
    }
}

pub fn hints(dialog: &Dialog, cx: &Context) -> Hints {
    let keys = &cx.keys;
    let lead = |text: &'static str| Span::styled(text, theme().accent);
    let kind = dialog.kind();
    if let Some(comment) = dialog.comment() {
        return comment.hints(cx);
    }
    if let Some(pending) = dialog.pending() {
        let go_ahead = match pending.due {
            Some(_) => Hint::new("enter", "now"),
            None => keys.hint_as(Action::GoToPrompt, "confirm"),
        };
        return Hints::new([go_ahead, keys.hint_as(Action::Escape, "cancel")]).led_by(lead("  "));
    }
    let escape = keys.hint_as(Action::Escape, if kind == Kind::List { "cancel" } else { "interrupt" });
    match dialog.keyboard(cx) {
        Keyboard::Message => {
            let switch = match kind {
                Kind::Permission => "go to the prompt",
                Kind::Review => "go to the review",
                Kind::Question => "make it the answer",
                Kind::List => "go to the list",
            };
            let hints = [keys.hint(Action::Send), keys.hint_as(Action::GoToPrompt, switch), escape];
            Hints::new(hints).led_by(lead("Keys go to your message.  "))
        }
        Keyboard::Answer if !cx.composer.is_empty() => Hints::new([keys.hint_as(Action::Send, "answer"), escape]),
        Keyboard::Answer | Keyboard::Prompt => {
            let hints = Hints::new(dialog.actions(cx).iter().map(|action| hint(*action, cx)).chain([escape]));
            if dialog.ready_at(cx) > Instant::now() { hints.dimmed() } else { hints }
        }
    }
}
