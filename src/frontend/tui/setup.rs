//! The first-run screen: an API key, an endpoint, or the demo.

use anyhow::Result;
use crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers};
use futures::StreamExt;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Style;
use ratatui::widgets::Paragraph;
use tokio::signal::unix::{SignalKind, signal};

use super::composer::Composer;
use super::layout::boxed;
use super::render::wrap_text;
use super::terminal::Screen;
use super::theme::{self, theme};
use crate::config::{Api, Home, Settings};

const OPTIONS: [&str; 4] = [
    "Enter an OpenAI API key",
    "Use a local server (Ollama, llama.cpp, LM Studio, vLLM); no key",
    "Use another endpoint of the Responses API",
    "See the demo, with a replayed model; no key",
];

#[derive(PartialEq)]
pub enum SetupResult {
    Configured,
    Demo,
    Quit,
}

struct Form {
    selected: usize,
    /// The answers so far, once an option is chosen.
    answers: Option<Vec<String>>,
    field: Composer,
    error: String,
}

pub async fn run(settings: &Settings) -> Result<SetupResult> {
    let mut terminate = signal(SignalKind::terminate())?;
    theme::choose(settings)?;
    let (mut screen, home) = (Screen::open(false)?, &settings.launch.home);
    let mut form = Form { selected: 0, answers: None, field: Composer::new(""), error: String::new() };
    loop {
        screen.terminal.draw(|frame| form.draw(frame, home))?;
        let input = tokio::select! { input = screen.input().next() => input, _ = terminate.recv() => None };
        let outcome = match input {
            Some(Ok(input)) => form.take(input, home),
            _ => Some(SetupResult::Quit),
        };
        if let Some(outcome) = outcome {
            return Ok(outcome);
        }
    }
}

impl Form {
    /// Each with what the field starts as.
    fn questions(&self) -> &'static [(&'static str, &'static str)] {
        match self.selected {
            0 => &[("API key", "")],
            1 => &[("Address", "http://localhost:11434/v1"), ("Model", "")],
            _ => &[("Address", "https://"), ("Model", "gpt-5.5"), ("API key, if it needs one", "")],
        }
    }

    fn take(&mut self, input: Event, home: &Home) -> Option<SetupResult> {
        let key = match input {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Paste(pasted) if self.answers.is_some() => {
                self.field.insert(pasted.trim());
                return None;
            }
            _ => return None,
        };
        match (key.code, &mut self.answers) {
            (KeyCode::Char('c' | 'd'), _) if key.modifiers == KeyModifiers::CONTROL => return Some(SetupResult::Quit),
            (KeyCode::Esc | KeyCode::Char('q'), None) => return Some(SetupResult::Quit),
            (KeyCode::Esc, _) => self.answers = None,
            (KeyCode::Up | KeyCode::Char('k'), None) => self.selected = self.selected.saturating_sub(1),
            (KeyCode::Down | KeyCode::Char('j'), None) => self.selected = (self.selected + 1).min(OPTIONS.len() - 1),
            (KeyCode::Enter, None) if self.selected == OPTIONS.len() - 1 => return Some(SetupResult::Demo),
            (KeyCode::Enter, None) => return self.ask_next(Vec::new(), home),
            (KeyCode::Enter, Some(answers)) => {
                let answers = [std::mem::take(answers), vec![self.field.text().trim().to_owned()]].concat();
                return self.ask_next(answers, home);
            }
            (_, Some(_)) => self.field.input(key),
            _ => {}
        }
        None
    }

    fn ask_next(&mut self, answers: Vec<String>, home: &Home) -> Option<SetupResult> {
        if let Some((question, usual)) = self.questions().get(answers.len()) {
            self.field = Composer::new("");
            self.field.set(usual);
            if question.contains("key") {
                self.field.area.set_mask_char('•');
            }
            self.answers = Some(answers);
            return None;
        }
        let stored = match &answers[..] {
            [key] => home.store_key(key),
            [address, model] => home.store_endpoint(address, model, Api::Chat),
            [address, model, key] => home
                .store_endpoint(address, model, Api::Responses)
                .and_then(|()| if key.is_empty() { Ok(()) } else { home.store_key(key) }),
            _ => Ok(()),
        };
        (self.answers, self.error) =
            (None, stored.as_ref().err().map(|error| format!("Not saved: {error:#}.")).unwrap_or_default());
        stored.ok().map(|()| SetupResult::Configured)
    }

    fn draw(&self, frame: &mut Frame, home: &Home) {
        let area = boxed(
            frame,
            frame.area().centered(Constraint::Max(78), Constraint::Max(17)),
            "Welcome to coder-tui",
            theme().accent,
        );
        let mut lines = wrap_text(
            "\nIt needs a model. OPENAI_API_KEY is not set, so choose one of these:\n ",
            Style::new(),
            area.width,
        );
        for (index, option) in OPTIONS.iter().enumerate() {
            let (marker, style) =
                if index == self.selected { ('▸', theme().accent.bold()) } else { (' ', Style::new()) };
            lines.extend(wrap_text(&format!("{marker} {option}"), style, area.width));
        }
        lines.extend(wrap_text(
            &format!("\nSettings go to {}; a key is readable by you alone.", home.config.display()),
            theme().muted,
            area.width,
        ));
        lines.extend(wrap_text(&self.error, theme().bad, area.width));
        let [text, label, field, hints] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(1),
            Constraint::Length(2),
            Constraint::Length(1),
        ])
        .areas(area);
        frame.render_widget(Paragraph::new(lines), text);
        frame.render_widget(ratatui::text::Span::styled("enter confirm   ↑↓ move   esc back", theme().muted), hints);
        if let Some(answers) = &self.answers {
            frame.render_widget(
                ratatui::text::Span::styled(format!("{}:", self.questions()[answers.len()].0), theme().accent),
                label,
            );
            self.field.draw(frame, field, true);
        }
    }
}
