//! The prompts that show a list: the model's question, a choice of one item, and a checklist.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::form::{Form, Kind, Reply, Role, View};
use super::gate::Stakes;
use crate::frontend::tui::keys::Action;
use crate::frontend::tui::panes::{Panes, hunk};
use crate::frontend::tui::render::wrap;
use crate::frontend::tui::theme::theme;
use crate::protocol::{Answer, Choice, LabelledDiff};

/// The selected item of a list.
#[derive(Clone, Default)]
struct Selection {
    index: usize,
}

impl Selection {
    fn navigate(&mut self, action: Action, length: usize) {
        match action {
            Action::NextItem => self.index = (self.index + 1).min(length.saturating_sub(1)),
            Action::PreviousItem => self.index = self.index.saturating_sub(1),
            _ => {}
        }
    }

    /// Adds the item at `index` to `view`, marked if it is the selected one.
    fn push_item(&self, view: &mut View, index: usize, label: &str, width: u16) {
        let is_selected = index == self.index;
        let style = if is_selected { theme().accent.bold() } else { Style::new() };
        let marker = Span::styled(if is_selected { "▸ " } else { "  " }, style);
        view.lines.extend(wrap(&[(label.to_owned(), style)], width, marker, "  ".into()));
        // At the first item the user may scroll freely, to read a long text above it.
        if is_selected && index > 0 {
            view.selected_line = Some(view.lines.len() - 1);
        }
    }
}

fn role_in_list(action: Action) -> Role {
    if action == Action::Choose { Role::Answer(Stakes::Ordinary) } else { Role::Move }
}

/// A question from the model, with the answers that it suggests.
#[derive(Clone)]
pub struct Question {
    question: String,
    options: Vec<String>,
    selection: Selection,
}

impl Question {
    pub fn new(question: &str, options: &[String]) -> Self {
        Self { question: question.to_owned(), options: options.to_vec(), selection: Selection::default() }
    }
}

impl Form for Question {
    fn kind(&self) -> Kind {
        Kind::Question
    }

    fn actions(&self, _panes: &Panes) -> &'static [Action] {
        &[Action::Choose]
    }

    fn role(&self, action: Action, _panes: &Panes) -> Option<Role> {
        Some(role_in_list(action))
    }

    fn act(&mut self, action: Action, _panes: &mut Panes) -> Reply {
        self.selection.navigate(action, self.options.len());
        match self.options.get(self.selection.index) {
            Some(option) if action == Action::Choose => Reply::Final(Answer::Text(option.clone())),
            _ => Reply::Nothing,
        }
    }

    fn duplicate(&self) -> Box<dyn Form> {
        Box::new(self.clone())
    }

    fn view(&self, width: u16) -> Option<View> {
        let mut view = View::titled(if self.options.is_empty() {
            "Question: type your answer"
        } else {
            "Question: choose with ↑↓, or type an answer"
        });
        view.push_text(&self.question, Style::new(), width);
        for (index, option) in self.options.iter().enumerate() {
            self.selection.push_item(&mut view, index, option, width);
        }
        Some(view)
    }
}

/// A choice of one option.
#[derive(Clone)]
pub struct Choose {
    title: String,
    detail: String,
    diffs: Arc<[LabelledDiff]>,
    options: Vec<String>,
    selection: Selection,
}

impl Choose {
    pub fn new(title: &str, detail: &str, diffs: &[LabelledDiff], options: &[String]) -> Self {
        let selection = Selection::default();
        Self {
            title: title.to_owned(),
            detail: detail.to_owned(),
            diffs: diffs.into(),
            options: options.to_vec(),
            selection,
        }
    }
}

impl Form for Choose {
    fn kind(&self) -> Kind {
        Kind::List
    }

    fn actions(&self, _panes: &Panes) -> &'static [Action] {
        &[Action::Choose, Action::NextItem, Action::PreviousItem]
    }

    fn role(&self, action: Action, _panes: &Panes) -> Option<Role> {
        Some(role_in_list(action))
    }

    fn act(&mut self, action: Action, _panes: &mut Panes) -> Reply {
        self.selection.navigate(action, self.options.len());
        if action == Action::Choose { Reply::Final(Answer::Chose(self.selection.index)) } else { Reply::Nothing }
    }

    fn duplicate(&self) -> Box<dyn Form> {
        Box::new(self.clone())
    }

    fn view(&self, width: u16) -> Option<View> {
        let mut view = View::titled(&self.title);
        view.push_text(&self.detail, theme().muted, width);
        push_diffs(&mut view, &self.diffs, width);
        for (index, option) in self.options.iter().enumerate() {
            self.selection.push_item(&mut view, index, option, width);
        }
        Some(view)
    }
}

fn push_diffs(view: &mut View, diffs: &[LabelledDiff], width: u16) {
    for labelled in diffs {
        view.push_text(&labelled.heading, Style::new().bold(), width);
        for shown in &labelled.hunks {
            view.lines.extend(hunk::plain(shown, width).into_iter().map(|row| row.content));
        }
    }
}

/// A list in which any number of items can be ticked.
#[derive(Clone)]
pub struct Checklist {
    title: String,
    detail: String,
    choices: Vec<Choice>,
    selection: Selection,
}

impl Checklist {
    pub fn new(title: &str, detail: &str, choices: &[Choice]) -> Self {
        let selection = Selection::default();
        Self { title: title.to_owned(), detail: detail.to_owned(), choices: choices.to_vec(), selection }
    }
}

impl Form for Checklist {
    fn kind(&self) -> Kind {
        Kind::List
    }

    fn actions(&self, _panes: &Panes) -> &'static [Action] {
        &[Action::Choose, Action::ToggleItem, Action::NextItem, Action::PreviousItem]
    }

    fn role(&self, action: Action, _panes: &Panes) -> Option<Role> {
        Some(role_in_list(action))
    }

    fn act(&mut self, action: Action, _panes: &mut Panes) -> Reply {
        match action {
            Action::Choose => {
                return Reply::Final(Answer::Checked(self.choices.iter().map(|choice| choice.ticked).collect()));
            }
            Action::ToggleItem => {
                if let Some(choice) = self.choices.get_mut(self.selection.index) {
                    choice.ticked = !choice.ticked;
                }
            }
            _ => self.selection.navigate(action, self.choices.len()),
        }
        Reply::Nothing
    }

    fn duplicate(&self) -> Box<dyn Form> {
        Box::new(self.clone())
    }

    fn view(&self, width: u16) -> Option<View> {
        let mut view = View::titled(&self.title);
        view.push_text(&self.detail, theme().muted, width);
        let mut group = "";
        for (index, choice) in self.choices.iter().enumerate() {
            if choice.group != group {
                group = &choice.group;
                view.push_text(group, Style::new().bold(), width);
            }
            let tick = if choice.ticked { 'x' } else { ' ' };
            self.selection.push_item(&mut view, index, &format!("[{tick}] {}", choice.label), width);
        }
        Some(view)
    }
}
