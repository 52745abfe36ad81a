//! What the kinds of prompt have in common.

use ratatui::style::Style;
use ratatui::text::Line;

use super::gate::Stakes;
use super::list::{Checklist, Choose, Question};
use super::permission::Permission;
use super::review::Review;
use crate::frontend::tui::keys::{Action, Scope};
use crate::frontend::tui::panes::Panes;
use crate::frontend::tui::render::wrap_text;
use crate::protocol::{Answer, Prompt};

/// The content of a dialog: what it shows, and the answer that each action gives.
pub trait Form {
    fn kind(&self) -> Kind;

    /// The actions to name in the hints, with the most important first.
    fn actions(&self, panes: &Panes) -> &'static [Action];

    /// What `action` would do here, or `None` if it is not on offer.
    fn role(&self, action: Action, panes: &Panes) -> Option<Role>;

    fn act(&mut self, action: Action, panes: &mut Panes) -> Reply;

    /// A copy to go back to, should the keys that change this form turn out to be typing.
    fn duplicate(&self) -> Box<dyn Form>;

    /// Puts what the form shows in a pane there.
    fn fill_pane(&self, _panes: &mut Panes) {}

    /// What to show in the dialog's panel. A review has none, because it uses the diff pane.
    fn view(&self, width: u16) -> Option<View>;

    /// The text that the copy key takes.
    fn subject(&self) -> Option<String> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Permission,
    Review,
    /// A question from the model, which a message from the composer can answer.
    Question,
    /// A list that Esc cancels without interrupting the turn.
    List,
}

impl Kind {
    pub fn scope(self) -> Scope {
        match self {
            Self::Permission => Scope::Permission,
            Self::Review => Scope::Review,
            Self::Question | Self::List => Scope::List,
        }
    }
}

/// Whether an action can be taken back.
#[derive(Clone, Copy)]
pub enum Role {
    /// It moves the selection or changes a tick.
    Move,
    /// It answers, or leaves the dialog for a comment or an editor.
    Answer(Stakes),
}

/// What follows from an action.
pub enum Reply {
    Nothing,
    /// The agent is told this, and the dialog stays open.
    Update(Answer),
    /// This answers the prompt.
    Final(Answer),
    AskForComment,
}

/// The content of a dialog's panel.
pub struct View {
    pub title: String,
    pub lines: Vec<Line<'static>>,
    /// A line that must be in sight.
    pub selected_line: Option<usize>,
}

impl View {
    pub fn titled(title: &str) -> Self {
        Self { title: title.to_owned(), lines: Vec::new(), selected_line: None }
    }

    /// Adds a paragraph, unless `text` is empty.
    pub fn push_text(&mut self, text: &str, style: Style, width: u16) {
        if !text.is_empty() {
            self.lines.extend(wrap_text(text, style, width));
        }
    }
}

/// The form that shows `prompt`.
pub fn of(prompt: &Prompt) -> Box<dyn Form> {
    match prompt {
        Prompt::Permission { title, subject, reason, rules, must_confirm, .. } => {
            Box::new(Permission::new(title, subject, reason, rules, *must_confirm))
        }
        Prompt::Review { call, files, reason } => Box::new(Review::new(call, files, reason.clone())),
        Prompt::Question { question, options, .. } => Box::new(Question::new(question, options)),
        Prompt::Choose { title, detail, diffs, options } => Box::new(Choose::new(title, detail, diffs, options)),
        Prompt::Checklist { title, detail, choices, .. } => Box::new(Checklist::new(title, detail, choices)),
    }
}
