//! The front end's state, and how the agent's events change it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::completion::Menu;
use super::composer::Composer;
use super::dialog::Dialog;
use super::history::History;
use super::keys::Keys;
use super::panes::{DiffPane, Entry, Pane, TextPane, Transcript, Viewer};
use super::slash;
use crate::config::Settings;
use crate::protocol::{CallId, CallKind, Command, Event, Level, Plan, Prompt, PromptId, Report, SessionState, Usage};
use crate::text;

const SPINNER_STEP: Duration = Duration::from_millis(120);
const FLASH: Duration = Duration::from_secs(2);
/// A user who has touched nothing for this long has probably looked away.
const LOOKED_AWAY: Duration = Duration::from_secs(15);

/// What only the terminal's owner can do.
pub enum Effect {
    Quit,
    Suspend,
    Redraw,
    Bell,
    ToggleMouse,
    Copy(String),
    EditDraft,
    EditFile(PromptId, PathBuf),
}

pub struct App {
    pub keys: Keys,
    commands: mpsc::UnboundedSender<Command>,
    pub effects: Vec<Effect>,
    pub state: SessionState,
    pub usage: Option<(Usage, u64)>,
    /// What the agent is doing, and since when.
    pub activity: Option<(String, Instant)>,
    pub is_in_turn: bool,
    pub transcript: Transcript,
    pub plan: Plan,
    pub diff: DiffPane,
    pub output: TextPane,
    pub output_of: Option<CallId>,
    pub viewer: Option<Viewer>,
    pub dialogs: VecDeque<Dialog>,
    pub composer: Composer,
    pub search: Option<Composer>,
    pub menu: Option<Menu>,
    pub history: History,
    /// The slash commands that are not built in, with their descriptions.
    pub own_commands: Vec<(String, String)>,
    board: Box<dyn Fn() -> anyhow::Result<String>>,
    pub files: Option<Vec<String>>,
    /// Sent during a turn, and not yet taken up.
    pub queued: Vec<String>,
    pub focus: Pane,
    pub is_zoomed: bool,
    /// Where each pane was last drawn, for the mouse.
    pub areas: Vec<(Pane, ratatui::layout::Rect)>,
    /// The rows in sight of a prompt that has more.
    pub long_dialog_rows: Option<u16>,
    /// A key for a prompt that may yet turn out to be typing, and when it is due.
    pub held_key: Option<(PromptId, super::keys::Act, crossterm::event::KeyEvent, Instant)>,
    /// The user has run a command of their own, to see its output.
    pub wants_output: bool,
    pub typed_at: Option<Instant>,
    pub last_key: Option<(Option<super::keys::Act>, Instant)>,
    pub has_focus: bool,
    flash: Option<(String, Instant)>,
    rings: bool,
    last_report: Option<Box<Report>>,
}

impl App {
    pub fn new(settings: &Settings, keys: Keys, board: super::Board, commands: mpsc::UnboundedSender<Command>) -> Self {
        Self {
            keys,
            commands,
            effects: Vec::new(),
            state: SessionState {
                model: settings.endpoint.model.clone(),
                mode: settings.mode,
                ..SessionState::default()
            },
            usage: None,
            activity: None,
            is_in_turn: false,
            transcript: Transcript::default(),
            plan: Plan::default(),
            diff: DiffPane::default(),
            output: TextPane::default(),
            output_of: None,
            viewer: None,
            dialogs: VecDeque::new(),
            composer: Composer::new("Describe a task"),
            search: None,
            menu: None,
            history: History::new(settings.launch.home.workspace(&settings.root).join("prompts.json")),
            own_commands: Vec::new(),
            board: Box::new({
                let settings = settings.clone();
                move || board(&settings)
            }),
            files: None,
            queued: Vec::new(),
            focus: Pane::Conversation,
            is_zoomed: false,
            areas: Vec::new(),
            long_dialog_rows: None,
            held_key: None,
            wants_output: false,
            typed_at: None,
            last_key: Some((None, Instant::now())),
            has_focus: true,
            flash: None,
            rings: settings.look.bell,
            last_report: None,
        }
    }

    pub fn send(&mut self, command: Command) {
        if matches!(command, Command::Undo | Command::Redo | Command::Rewind) && !self.is_in_turn {
            (self.diff, self.output) = Default::default();
        }
        self.commands.send(command).ok();
    }

    pub fn notify(&mut self, level: Level, text: String) {
        self.transcript.push(Entry::Notice(level, text));
    }

    /// Takes the place of the hints for a moment.
    pub fn flash(&mut self, text: &str) {
        self.flash = Some((text.to_owned(), Instant::now() + FLASH));
    }

    pub fn flashing(&self) -> Option<&str> {
        self.flash.as_ref().filter(|(_, until)| Instant::now() < *until).map(|(text, _)| text.as_str())
    }

    /// When the screen will change by itself. `None` lets an idle session sleep.
    pub fn next_change(&self) -> Option<Duration> {
        let spinner = (self.activity.is_some() && self.dialogs.is_empty()).then_some(SPINNER_STEP);
        let flash = self.flash.as_ref().and_then(|(_, until)| until.checked_duration_since(Instant::now()));
        let held = self.held_key.map(|(.., due)| due.saturating_duration_since(Instant::now()));
        [spinner, flash, held, self.dialogs.front().and_then(|dialog| dialog.wait(self.typed_at))]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn receive(&mut self, event: Event) {
        self.follow_activity(&event);
        match event {
            Event::State(state) => self.state = state,
            Event::Usage { total, context_percent } => self.usage = Some((total, context_percent)),
            Event::Resumed => (self.activity, self.is_in_turn, self.effects) = (None, false, Vec::new()),
            Event::Commands(commands) => self.own_commands = commands,
            Event::Plan(plan) => self.plan = plan,
            Event::Unsent(text) => {
                self.queued.clear();
                let draft = self.composer.take();
                self.composer.set(format!("{text}\n{draft}").trim_end());
            }
            Event::Output { id, tail } if self.output_of == Some(id) => {
                self.output.set(tail);
                self.focus = if std::mem::take(&mut self.wants_output) { Pane::Output } else { self.focus };
            }
            Event::Prompt(id, prompt) => self.open(id, prompt),
            Event::PromptClosed(id) => self.close(id),
            Event::Preview(id, preview) if self.dialogs.iter().any(|dialog| dialog.id == id) => {
                self.diff.preview = Some(preview)
            }
            Event::OpenEditor(id, path) => self.effects.push(Effect::EditFile(id, path)),
            Event::ShowDiff { title, files } => self.viewer = Some(Viewer::Diff(DiffPane::showing(&title, files))),
            Event::ShowText { title, text } => self.viewer = Some(Viewer::Text(TextPane::from_top(title, text))),
            Event::Files(files) => {
                self.files = Some(files);
                self.refresh_menu();
            }
            event => {
                self.follow_panes(&event);
                self.transcript.receive(event);
            }
        }
    }

    fn follow_activity(&mut self, event: &Event) {
        let doing = match event {
            Event::TurnStarted | Event::Requesting => "Thinking".to_owned(),
            Event::TextDelta(_) => "Writing".to_owned(),
            Event::Drafting(tool) => format!("Preparing {tool}"),
            Event::Retrying { .. } => "Waiting to retry".to_owned(),
            Event::CallStarted { title, .. } => text::fit(title, 40),
            Event::Progress(what) if !what.is_empty() => what.clone(),
            Event::CallFinished { .. } | Event::Progress(_) if self.is_in_turn => "Working".to_owned(),
            Event::CallFinished { .. } | Event::Progress(_) | Event::TurnFinished(_) => String::new(),
            _ => return,
        };
        self.is_in_turn =
            matches!(event, Event::TurnStarted) || (self.is_in_turn && !matches!(event, Event::TurnFinished(_)));
        let since = self.activity.take().map_or_else(Instant::now, |(_, since)| since);
        self.activity = (!doing.is_empty()).then_some((doing, since));
    }

    fn follow_panes(&mut self, event: &Event) {
        match event {
            Event::TurnStarted | Event::Rewound(_) => {
                (self.last_report, self.wants_output) = (None, false);
                (self.diff, self.output, self.focus) = (DiffPane::default(), TextPane::default(), Pane::Conversation);
                if matches!(event, Event::Rewound(_))
                    || self.plan.steps.iter().all(|step| step.status == crate::protocol::StepStatus::Done)
                {
                    self.plan = Plan::default();
                }
            }
            Event::UserMessage(text) => self.queued.retain(|queued| !text.contains(queued)),
            Event::CallStarted { id, kind: CallKind::Command | CallKind::Check, title } => {
                (self.output, self.output_of) = (TextPane::following(title), Some(*id))
            }
            Event::Applied(files) => self.diff = DiffPane::showing("Applied", files.clone()),
            Event::TurnFinished(report) => {
                (self.files, self.last_report) = (None, Some(report.clone()));
                self.call_user();
            }
            _ => {}
        }
    }

    fn open(&mut self, id: PromptId, prompt: Prompt) {
        let earlier = self.dialogs.iter().position(|dialog| dialog.id == id).and_then(|at| self.dialogs.remove(at));
        if let Prompt::Review { files, reason } = &prompt {
            self.diff.review(files.clone(), reason.clone(), earlier.is_some());
            self.focus = Pane::Diff;
        }
        self.dialogs.push_back(Dialog::new(id, prompt, earlier.and_then(|earlier| earlier.comment)));
        self.call_user();
    }

    pub fn close(&mut self, id: PromptId) {
        let closed = self.dialogs.iter().position(|dialog| dialog.id == id).and_then(|at| self.dialogs.remove(at));
        if closed.is_some_and(|dialog| matches!(dialog.prompt, Prompt::Review { .. })) {
            (self.diff, self.focus, self.is_zoomed) = (DiffPane::default(), Pane::Conversation, false);
        }
    }

    fn call_user(&mut self) {
        let is_away = !self.has_focus || self.last_key.is_none_or(|(_, at)| at.elapsed() > LOOKED_AWAY);
        self.effects.extend((self.rings && is_away).then_some(Effect::Bell));
    }

    pub fn show_help(&mut self) {
        let commands: String = slash::all(self).map(|(name, help)| format!("  /{name:29} {help}\n")).collect();
        let prefixes = "In the composer, @ attaches a file, / runs a command and ! runs your own shell command.";
        self.viewer = Some(Viewer::Text(TextPane::from_top(
            "Help".to_owned(),
            format!("{prefixes}\n\n{}Commands\n{commands}", self.keys.help(self.dialogs.front().map(Dialog::scope))),
        )));
    }

    pub fn show_board(&mut self) {
        match (self.board)() {
            Ok(board) => self.viewer = Some(Viewer::Text(TextPane::from_top("Features".to_owned(), board))),
            Err(error) => self.notify(Level::Warning, format!("{error:#}")),
        }
    }

    pub fn show_cost(&mut self) {
        let Usage { input_tokens, cached_tokens, output_tokens, cost_usd } = self.usage.unwrap_or_default().0;
        let cost = cost_usd.map_or(if input_tokens == 0 { "$0" } else { "The price is unknown" }.to_owned(), |cost| {
            format!("${cost:.4}")
        });
        let share = 100 * cached_tokens / input_tokens.max(1);
        self.notify(Level::Info, format!("{cost}: {input_tokens} tokens in, {cached_tokens} of them from the cache ({share}%); {output_tokens} out."));
    }

    /// The source text, free of the screen's wrapping and borders.
    pub fn copy(&mut self, what: &str) {
        let source = match (what, self.dialogs.front().map(|dialog| &dialog.prompt)) {
            ("", Some(Prompt::Permission { subject, .. })) => Some(subject.clone()),
            ("command", _) => self.transcript.last_command(),
            ("code", _) => self.transcript.last_answer().and_then(|answer| super::render::last_code_block(&answer)),
            _ => self.transcript.last_answer(),
        };
        self.flash(if source.is_some() { "Copied." } else { "Nothing to copy." });
        self.effects.extend(source.map(Effect::Copy));
    }

    /// What stays in the scrollback.
    pub fn farewell(&self) -> String {
        let resume = format!("Resume with: coder-tui resume {}\n", self.state.session);
        match &self.last_report {
            Some(report) => format!("{}\n{resume}", report.to_text()),
            None if self.transcript.has_messages() => resume,
            None => String::new(),
        }
    }
}
