//! The prompt that asks whether a command or another action may go ahead.

use super::form::{Form, Kind, Reply, Role, View};
use super::gate::Stakes;
use crate::frontend::tui::keys::Action;
use crate::frontend::tui::panes::Panes;
use crate::frontend::tui::render::{highlight, wrap};
use crate::frontend::tui::theme::theme;
use crate::protocol::{Answer, Grant};

#[derive(Clone)]
pub struct Permission {
    title: String,
    subject: String,
    reason: String,
    /// The rules that a lasting grant would add. Without any, only a single grant is offered.
    rules: Vec<String>,
    must_confirm: bool,
}

impl Permission {
    pub fn new(title: &str, subject: &str, reason: &str, rules: &[String], must_confirm: bool) -> Self {
        Self {
            title: title.to_owned(),
            subject: subject.to_owned(),
            reason: reason.to_owned(),
            rules: rules.to_vec(),
            must_confirm,
        }
    }
}

impl Form for Permission {
    fn kind(&self) -> Kind {
        Kind::Permission
    }

    fn actions(&self, _panes: &Panes) -> &'static [Action] {
        use Action::{AllowOnce, AllowProject, AllowSession, Deny, DenyWithComment};
        if self.rules.is_empty() {
            &[AllowOnce, Deny, DenyWithComment]
        } else {
            &[AllowOnce, AllowSession, AllowProject, Deny, DenyWithComment]
        }
    }

    fn role(&self, action: Action, panes: &Panes) -> Option<Role> {
        if !self.actions(panes).contains(&action) {
            return None;
        }
        Some(Role::Answer(match action {
            Action::AllowSession | Action::AllowProject if self.must_confirm => Stakes::Highest,
            Action::AllowSession | Action::AllowProject => Stakes::High,
            Action::AllowOnce if self.must_confirm => Stakes::High,
            _ => Stakes::Ordinary,
        }))
    }

    fn act(&mut self, action: Action, _panes: &mut Panes) -> Reply {
        match action {
            Action::AllowOnce => Reply::Final(Answer::Allow(Grant::Once)),
            Action::AllowSession => Reply::Final(Answer::Allow(Grant::Session)),
            Action::AllowProject => Reply::Final(Answer::Allow(Grant::Project)),
            Action::Deny => Reply::Final(Answer::Reject { comment: None }),
            Action::DenyWithComment => Reply::AskForComment,
            _ => Reply::Nothing,
        }
    }

    fn duplicate(&self) -> Box<dyn Form> {
        Box::new(self.clone())
    }

    fn view(&self, width: u16) -> Option<View> {
        let mut view = View::titled(&self.title);
        view.push_text(&format!("Asks because {}.", self.reason), theme().warning, width);
        for pieces in highlight(&self.subject, "sh") {
            view.lines.extend(wrap(&pieces, width, "  ".into(), "↪ ".into()));
        }
        if !self.rules.is_empty() {
            view.push_text(&format!("“Always” adds the rule: {}", self.rules.join(", ")), theme().muted, width);
        }
        Some(view)
    }

    fn subject(&self) -> Option<String> {
        Some(self.subject.clone())
    }
}
