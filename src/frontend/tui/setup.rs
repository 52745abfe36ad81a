//! The first-run screen, which asks for an API key or an endpoint, or offers a sign-in or the demo.

use anyhow::Result;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use futures::StreamExt;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Style;
use ratatui::text::Span;
use tokio::signal::unix::{SignalKind, signal};

use super::compositor::{Region, Slot};
use super::field::TextField;
use super::frame::Frame;
use super::render::{draw_border, wrap_text};
use super::terminal::Screen;
use super::theme::{self, theme};
use crate::config::{ANTHROPIC, Api, Home, OPENAI, Settings, Vendor, env_var};

/// How the user left the screen.
#[derive(PartialEq)]
pub enum SetupResult {
    Configured,
    /// The user wants to sign in with ChatGPT.
    SignIn,
    Demo,
    Quit,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    OpenAi,
    ChatGpt,
    Anthropic,
    LocalServer,
    OtherEndpoint,
    Demo,
}

const ROUTES: [Route; 6] =
    [Route::OpenAi, Route::ChatGpt, Route::Anthropic, Route::LocalServer, Route::OtherEndpoint, Route::Demo];
/// The routes for a user whose settings already choose Anthropic.
const ANTHROPIC_ROUTES: [Route; 2] = [Route::Anthropic, Route::Demo];

enum Question {
    /// A label, and the text that the field starts with.
    Plain(&'static str, &'static str),
    /// A label. What the user types is hidden.
    Secret(&'static str),
}

impl Route {
    fn label(self) -> &'static str {
        match self {
            Self::OpenAi => "Enter an OpenAI API key",
            Self::ChatGpt => "Continue with ChatGPT, on your plan; no key",
            Self::Anthropic if has_anthropic_key() => "Use Anthropic, with the key in your environment",
            Self::Anthropic => "Enter an Anthropic API key",
            Self::LocalServer => "Use a local server (Ollama, llama.cpp, LM Studio, vLLM); no key",
            Self::OtherEndpoint => "Use another endpoint of the Responses API",
            Self::Demo => "See the demo, with a replayed model; no key",
        }
    }

    fn questions(self) -> &'static [Question] {
        use Question::{Plain, Secret};
        match self {
            Self::Anthropic if has_anthropic_key() => &[],
            Self::OpenAi | Self::Anthropic => &[Secret("API key")],
            Self::LocalServer => &[Plain("Address", "http://localhost:11434/v1"), Plain("Model", "")],
            Self::OtherEndpoint => {
                &[Plain("Address", "https://"), Plain("Model", "gpt-5.5"), Secret("API key, if it needs one")]
            }
            Self::ChatGpt | Self::Demo => &[],
        }
    }

    /// Stores the answers to all of the route's questions.
    fn save(self, answers: &[String], home: &Home, current_api: Api) -> Result<SetupResult> {
        match self {
            Self::OpenAi => home.store_key(&OPENAI, &answers[0])?,
            Self::ChatGpt => return Ok(SetupResult::SignIn),
            Self::Anthropic => {
                if let Some(key) = answers.first() {
                    home.store_key(&ANTHROPIC, key)?;
                }
                if current_api != Api::Anthropic {
                    home.store_endpoint(None, ANTHROPIC.model, Api::Anthropic)?;
                }
            }
            Self::LocalServer => home.store_endpoint(Some(&answers[0]), &answers[1], Api::Chat)?,
            Self::OtherEndpoint => {
                home.store_endpoint(Some(&answers[0]), &answers[1], Api::Responses)?;
                if !answers[2].is_empty() {
                    home.store_key(&OPENAI, &answers[2])?;
                }
            }
            Self::Demo => return Ok(SetupResult::Demo),
        }
        Ok(SetupResult::Configured)
    }
}

fn has_anthropic_key() -> bool {
    ANTHROPIC.key_variables.iter().any(|variable| env_var(variable).is_some())
}

/// Shows the screen until the user has chosen.
pub async fn run(settings: &Settings) -> Result<SetupResult> {
    let mut terminate = signal(SignalKind::terminate())?;
    theme::choose(settings)?;
    let mut screen = Screen::open(false)?;
    let mut form = Form {
        home: &settings.launch.home,
        api: settings.endpoint.api,
        selected: 0,
        interview: None,
        error: String::new(),
    };
    loop {
        screen.draw(|frame| form.draw(frame))?;
        let event = tokio::select! { event = screen.input().next() => event, _ = terminate.recv() => None };
        let Some(Ok(event)) = event else { return Ok(SetupResult::Quit) };
        if let Some(result) = form.handle_input(event) {
            return Ok(result);
        }
    }
}

struct Form<'a> {
    home: &'a Home,
    /// The API that the settings choose so far.
    api: Api,
    /// The index of the selected route.
    selected: usize,
    interview: Option<Interview>,
    error: String,
}

/// The state of the questions, once a route is chosen.
struct Interview {
    answers: Vec<String>,
    /// The label of the current question.
    label: &'static str,
    field: TextField,
}

impl Form<'_> {
    fn routes(&self) -> &'static [Route] {
        if self.api == Api::Anthropic { &ANTHROPIC_ROUTES } else { &ROUTES }
    }

    fn handle_input(&mut self, event: Event) -> Option<SetupResult> {
        match (event, &mut self.interview) {
            (Event::Key(key), _) if key.kind != KeyEventKind::Release => return self.handle_key(key),
            (Event::Paste(pasted), Some(interview)) => interview.field.insert(pasted.trim()),
            _ => {}
        }
        None
    }

    fn handle_key(&mut self, key: KeyEvent) -> Option<SetupResult> {
        let last_route = self.routes().len() - 1;
        match (key.code, &mut self.interview) {
            (KeyCode::Char('c' | 'd'), _) if key.modifiers == KeyModifiers::CONTROL => return Some(SetupResult::Quit),
            (KeyCode::Esc | KeyCode::Char('q'), None) => return Some(SetupResult::Quit),
            (KeyCode::Up | KeyCode::Char('k'), None) => self.selected = self.selected.saturating_sub(1),
            (KeyCode::Down | KeyCode::Char('j'), None) => self.selected = (self.selected + 1).min(last_route),
            (KeyCode::Enter, None) => return self.ask_next(Vec::new()),
            (_, None) => {}
            (KeyCode::Esc, Some(_)) => self.interview = None,
            (KeyCode::Enter, Some(interview)) => {
                let mut answers = std::mem::take(&mut interview.answers);
                answers.push(interview.field.text().trim().to_owned());
                return self.ask_next(answers);
            }
            (_, Some(interview)) => interview.field.handle_key(key),
        }
        None
    }

    /// Asks the question that follows `answers`, or saves them if there is none.
    fn ask_next(&mut self, answers: Vec<String>) -> Option<SetupResult> {
        let route = self.routes()[self.selected];
        let mut field = TextField::new("", "");
        let label = match route.questions().get(answers.len()) {
            Some(Question::Plain(label, suggestion)) => {
                field.set(suggestion);
                label
            }
            Some(Question::Secret(label)) => {
                field.hide_text();
                label
            }
            None => {
                self.interview = None;
                match route.save(&answers, self.home, self.api) {
                    Ok(result) => return Some(result),
                    Err(error) => self.error = format!("Not saved: {error:#}."),
                }
                return None;
            }
        };
        self.interview = Some(Interview { answers, label, field });
        None
    }

    fn draw(&self, frame: &mut Frame) {
        let theme = theme();
        let outer = frame.area().centered(Constraint::Max(78), Constraint::Max(19));
        let area = draw_border(frame, outer, "Welcome to coder-tui", theme.accent);
        let variable = Vendor::of(self.api).key_variables[0];
        let introduction = format!("\nIt needs a model. {variable} is not set, so choose one of these:\n ");
        let mut lines = wrap_text(&introduction, Style::new(), area.width);
        for (index, route) in self.routes().iter().enumerate() {
            let marker = if index == self.selected { '▸' } else { ' ' };
            let style = if index == self.selected { theme.accent.bold() } else { Style::new() };
            lines.extend(wrap_text(&format!("{marker} {}", route.label()), style, area.width));
        }
        let storage = format!("\nSettings go to {}; a key is readable by you alone.", self.home.config.display());
        lines.extend(wrap_text(&storage, theme.muted, area.width));
        lines.extend(wrap_text(&self.error, theme.bad, area.width));

        let heights = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(2), Constraint::Length(1)];
        let [text_area, label_area, field_area, hints_area] = Layout::vertical(heights).areas(area);
        frame.draw_rows(&lines, text_area);
        frame.render_widget(Span::styled("enter confirm   ↑↓ move   esc back", theme.muted), hints_area);
        if let Some(interview) = &self.interview {
            frame.render_widget(Span::styled(format!("{}:", interview.label), theme.accent), label_area);
            interview.field.draw(Region { slot: Slot::Field, area: field_area, has_caret: true }, frame);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frontend::tui::snapshots::{SIZES, assert_screen};

    #[test]
    fn the_first_run_matches_its_snapshots() {
        let home = Home::at("/home/user/.config/coder-tui".as_ref());
        let form = Form { home: &home, api: Api::Responses, selected: 0, interview: None, error: String::new() };
        for (columns, rows) in SIZES {
            let mut frame = Frame::blank(columns, rows);
            form.draw(&mut frame);
            assert_screen("first_run", &frame);
        }
    }
}
