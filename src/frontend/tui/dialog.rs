//! An open prompt: what it shows, and the answer that a key gives.

use std::time::{Duration, Instant};

use ratatui::style::Style;
use ratatui::text::Line;

use super::composer::Composer;
use super::keys::{Act, Scope};
use super::panes::DiffPane;
use super::render::{highlighted_block, wrap, wrap_text};
use super::theme::theme;
use crate::protocol::{Answer, Grant, Prompt, PromptId};

const SETTLING: Duration = Duration::from_millis(400);
const TYPING_PAUSE: Duration = Duration::from_millis(500);

pub struct Dialog {
    pub id: PromptId,
    pub prompt: Prompt,
    opened_at: Instant,
    selected: usize,
    pub scroll: usize,
    /// Open while the user writes a comment.
    pub comment: Option<Composer>,
    /// The composer has been empty since the question came, so what is in it is meant as the answer.
    pub owns_draft: bool,
}

impl Dialog {
    pub fn new(id: PromptId, prompt: Prompt, comment: Option<Composer>) -> Self {
        Self { id, prompt, opened_at: Instant::now(), selected: 0, scroll: 0, comment, owns_draft: false }
    }

    /// How long until it takes keys. Those that come sooner were meant for the composer.
    pub fn wait(&self, typed_at: Option<Instant>) -> Option<Duration> {
        let ready_at =
            typed_at.map_or(self.opened_at, |typed_at| typed_at + TYPING_PAUSE).max(self.opened_at + SETTLING);
        ready_at.checked_duration_since(Instant::now())
    }

    pub fn scope(&self) -> Scope {
        match self.prompt {
            Prompt::Permission { .. } => Scope::Permission,
            Prompt::Review { .. } => Scope::Review,
            _ => Scope::List,
        }
    }

    /// Whether Esc closes it, rather than interrupting the turn.
    pub fn is_popup(&self) -> bool {
        matches!(self.prompt, Prompt::Choose { .. } | Prompt::Checklist { .. })
    }

    pub fn acts(&self) -> &'static [Act] {
        use Act::*;
        match &self.prompt {
            Prompt::Permission { rules, .. } if rules.is_empty() => &[AllowOnce, Deny, DenyWithComment],
            Prompt::Permission { .. } => &[AllowOnce, AllowSession, AllowProject, Deny, DenyWithComment],
            Prompt::Review { .. } => {
                &[Apply, Reject, ToggleHunk, NextHunk, ApplyAll, Comment, Help, EditFile, PreviousHunk, SideBySide]
            }
            Prompt::Checklist { .. } => &[Choose, ToggleItem, NextItem, PreviousItem],
            Prompt::Choose { .. } => &[Choose, NextItem, PreviousItem],
            Prompt::Question { .. } => &[Choose],
        }
    }

    pub fn act(&mut self, act: Act, diff: &mut DiffPane) -> Option<Answer> {
        let length = match &self.prompt {
            Prompt::Choose { options, .. } | Prompt::Question { options, .. } => options.len(),
            Prompt::Checklist { choices, .. } => choices.len(),
            _ => 0,
        };
        match (act, &mut self.prompt) {
            (Act::AllowSession | Act::AllowProject, Prompt::Permission { rules, .. }) if rules.is_empty() => {}
            (Act::AllowOnce, _) => return Some(Answer::Allow(Grant::Once)),
            (Act::AllowSession, _) => return Some(Answer::Allow(Grant::Session)),
            (Act::AllowProject, _) => return Some(Answer::Allow(Grant::Project)),
            (Act::Deny | Act::Reject, _) => return Some(Answer::Reject { comment: None }),
            (Act::DenyWithComment | Act::Comment, _) => {
                self.comment = Some(Composer::new("What should it do instead?"))
            }
            (Act::Apply | Act::ApplyAll, _) => {
                return Some(Answer::Apply { ticks: diff.ticks(), rest_of_turn: act == Act::ApplyAll, comment: None });
            }
            (Act::EditFile, _) => return Some(Answer::Edit { file: diff.current_file(), ticks: diff.ticks() }),
            (Act::NextItem, _) => self.selected = (self.selected + 1).min(length.saturating_sub(1)),
            (Act::PreviousItem, _) => self.selected = self.selected.saturating_sub(1),
            (Act::ToggleItem, Prompt::Checklist { choices, .. }) => choices.get_mut(self.selected)?.ticked ^= true,
            (Act::Choose, Prompt::Checklist { choices, .. }) => {
                return Some(Answer::Checked(choices.iter().map(|choice| choice.ticked).collect()));
            }
            (Act::Choose, Prompt::Question { options, .. }) => {
                return options.get(self.selected).cloned().map(Answer::Text);
            }
            (Act::Choose, _) => return Some(Answer::Chose(self.selected)),
            (_, Prompt::Review { .. }) => return diff.act(act).then(|| Answer::Ticked(diff.ticks())),
            _ => {}
        }
        None
    }

    /// The title, the lines, and the line that must be in sight. A review has a pane of its own instead.
    pub fn view(&self, width: u16) -> Option<(&str, Vec<Line<'static>>, Option<usize>)> {
        let plain = |text: &str, style: Style| if text.is_empty() { Vec::new() } else { wrap_text(text, style, width) };
        let (title, mut lines, items): (&str, _, Vec<(&str, String)>) = match &self.prompt {
            Prompt::Review { .. } => return None,
            Prompt::Permission { title, subject, reason, rules } => {
                let command = highlighted_block(subject, "sh")
                    .into_iter()
                    .flat_map(|spans| wrap(spans, width, "  ".into(), "↪ ".into()));
                let always = if rules.is_empty() {
                    String::new()
                } else {
                    format!("“Always” adds the rule: {}", rules.join(", "))
                };
                (
                    title,
                    [
                        plain(&format!("Asks because {reason}."), theme().warning),
                        command.collect(),
                        plain(&always, theme().muted),
                    ]
                    .concat(),
                    Vec::new(),
                )
            }
            Prompt::Question { question, options } => (
                if options.is_empty() {
                    "Question: type your answer"
                } else {
                    "Question: choose with ↑↓, or type an answer"
                },
                plain(question, Style::new()),
                options.iter().map(|option| ("", option.clone())).collect(),
            ),
            Prompt::Choose { title, detail, options } => {
                (title, plain(detail, theme().muted), options.iter().map(|option| ("", option.clone())).collect())
            }
            Prompt::Checklist { title, detail, choices } => {
                let items = choices.iter().map(|choice| {
                    (choice.group.as_str(), format!("[{}] {}", if choice.ticked { 'x' } else { ' ' }, choice.label))
                });
                (title, plain(detail, theme().muted), items.collect())
            }
        };
        let (mut group_shown, mut cursor) = ("", None);
        for (index, (group, label)) in items.into_iter().enumerate() {
            if std::mem::replace(&mut group_shown, group) != group {
                lines.extend(plain(group, Style::new().bold()));
            }
            let (marker, style) =
                if index == self.selected { ("▸ ", theme().accent.bold()) } else { ("  ", Style::new()) };
            lines.extend(wrap(vec![(label, style)], width, ratatui::text::Span::styled(marker, style), "  ".into()));
            cursor = cursor.or((index == self.selected && index > 0).then(|| lines.len() - 1));
        }
        Some((title, lines, cursor))
    }
}
