//! What the session is and what it is doing, and the status line that shows it.

use std::time::Instant;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::theme::theme;
use crate::config::Settings;
use crate::protocol::{Event, Mode, SessionChanges, SessionState, Standing, Usage, Verdict};
use crate::text;

const MAX_NAME_COLUMNS: usize = 30;
const MAX_ACTIVITY_COLUMNS: usize = 30;
const MAX_PARTING_FILES: usize = 30;
const CONTEXT_WARNING_PERCENT: u64 = 70;

/// The state of the session, as the agent's events have told it.
#[derive(Default)]
pub struct Status {
    state: SessionState,
    usage: Usage,
    context_percent: u64,
    activity: Option<Activity>,
    is_in_turn: bool,
    /// Checks are running in the background, which does not count as being busy.
    is_checking: bool,
}

/// What the agent is busy with.
pub struct Activity {
    pub label: String,
    /// When this step of the work began.
    pub since: Instant,
    /// Whether it is a command, which can be sent to the background.
    pub is_command: bool,
}

impl Status {
    pub fn new(settings: &Settings) -> Self {
        let state =
            SessionState { model: settings.endpoint.model.clone(), mode: settings.mode, ..SessionState::default() };
        Self { state, ..Self::default() }
    }

    pub fn session(&self) -> &str {
        &self.state.session
    }

    pub fn mode(&self) -> Mode {
        self.state.mode
    }

    pub fn activity(&self) -> Option<&Activity> {
        self.activity.as_ref()
    }

    pub fn is_in_turn(&self) -> bool {
        self.is_in_turn
    }

    pub fn is_checking(&self) -> bool {
        self.is_checking
    }

    /// What the session has changed and the verdict on it, to leave in the scrollback.
    pub fn parting_summary(&self) -> String {
        let SessionChanges { files, standing } = &self.state.changes;
        let mut summary = String::new();
        if !files.is_empty() {
            let when = if self.is_in_turn { " before the last turn" } else { "" };
            summary += &format!("Changed{when}: {}\n", text::list(files, MAX_PARTING_FILES));
        }
        match (standing, standing.words()) {
            _ if self.is_in_turn => {
                summary += "The last turn was cut off, so anything that it changed is not verified.\n";
            }
            (Standing::Checked { explanation, risks, is_partial: false, .. }, Some(words)) => {
                summary += &format!("Verdict: {words}. {explanation}\n");
                summary.extend(risks.iter().map(|risk| format!("Risk: {risk}\n")));
            }
            (_, Some(words)) => summary += &format!("Verdict: {words}.\n"),
            (_, None) => {}
        }
        summary
    }

    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::State(state) => self.state = state.clone(),
            Event::Usage { total, context_percent } => {
                self.usage = *total;
                self.context_percent = *context_percent;
            }
            Event::BackgroundCheck { is_running } => self.is_checking = *is_running,
            Event::CallStarted(_) | Event::Progress(_) if self.is_checking => {}
            Event::TurnStarted => {
                self.is_checking = false;
                self.is_in_turn = true;
                self.set_activity("Thinking");
            }
            Event::Requesting => self.set_activity("Thinking"),
            Event::TextDelta(_) | Event::Drafting(_) => self.set_activity("Writing"),
            Event::Retrying { .. } => self.set_activity("Waiting to retry"),
            Event::CallStarted(call) => {
                let label = text::fit(&call.title, MAX_ACTIVITY_COLUMNS);
                self.activity = Some(Activity { label, since: Instant::now(), is_command: call.kind.runs_in_shell() });
            }
            Event::Progress(label) if !label.is_empty() => self.set_activity(label),
            Event::CallFinished { .. } | Event::Progress(_) if self.is_in_turn => self.set_activity("Working"),
            Event::CallFinished { .. } | Event::Progress(_) => self.activity = None,
            Event::TurnFinished(_) | Event::Resumed => self.become_idle(),
            _ => {}
        }
    }

    fn set_activity(&mut self, label: &str) {
        if self.activity.as_ref().is_none_or(|activity| activity.label != label) {
            self.activity = Some(Activity { label: label.to_owned(), since: Instant::now(), is_command: false });
        }
    }

    fn become_idle(&mut self) {
        self.activity = None;
        self.is_in_turn = false;
        self.is_checking = false;
    }

    fn cached_percent(&self) -> u64 {
        100 * self.usage.cached_tokens / self.usage.input_tokens.max(1)
    }

    /// What the session has spent, for `/cost`.
    pub fn spending(&self) -> String {
        let Usage { input_tokens, cached_tokens, output_tokens, cost_usd } = self.usage;
        let cost = match cost_usd {
            Some(cost) => format!("${cost:.4}"),
            None if input_tokens == 0 => "$0".to_owned(),
            None => "The price is unknown".to_owned(),
        };
        let share = self.cached_percent();
        format!(
            "{cost}: {input_tokens} tokens in, {cached_tokens} of them from the cache ({share}%); {output_tokens} out."
        )
    }

    /// The status line. Where room is short, the least important parts are left out.
    pub fn line(&self, width: u16) -> Line<'static> {
        let mut left = self.session_parts(width);
        let mut right = self.usage_parts();
        left.retain(|part| !part.text.is_empty());
        let columns = |parts: &[Part]| parts.iter().map(|part| text::width(&part.text) + 2).sum::<usize>();
        for rank in (1..=LOWEST_RANK).rev() {
            if columns(&left) + columns(&right) > width.into() {
                left.retain(|part| part.rank != rank);
                right.retain(|part| part.rank != rank);
            }
        }
        let gap = " ".repeat(usize::from(width).saturating_sub(columns(&left) + columns(&right)));
        let mut line: Line = left.iter().flat_map(Part::spans).collect();
        line.push_span(gap);
        line.extend(right.iter().flat_map(Part::spans));
        line
    }

    fn session_parts(&self, width: u16) -> Vec<Part> {
        let state = &self.state;
        let theme = theme();
        let mut folder = state.folder.as_str();
        if text::width(folder) > usize::from(width / 5) {
            folder = folder.rsplit('/').next().unwrap_or_default();
        }
        let mode_style = match state.mode {
            Mode::Bypass => theme.bad.bold().reversed(),
            Mode::Default => Style::new(),
            Mode::Review | Mode::Auto | Mode::Plan => theme.warning.bold(),
        };
        let mut parts = vec![
            Part::new(4, text::fit(folder, MAX_NAME_COLUMNS), Style::new().bold()),
            Part::new(7, text::fit(state.branch.as_deref().unwrap_or_default(), MAX_NAME_COLUMNS), theme.muted),
            Part::new(2, &state.model, theme.accent),
            Part::new(0, state.mode.name(), mode_style),
        ];
        parts.extend(self.verdict_part());
        match state.sandboxed {
            Some(true) => parts.push(Part::new(6, "sandboxed", theme.muted)),
            Some(false) => parts.push(Part::new(1, "no sandbox", theme.bad)),
            None => {}
        }
        if let Some(reachable) = &state.open_to_checks {
            parts.push(Part::new(1, format!("checks can reach {reachable}"), theme.warning));
        }
        if state.background_jobs > 0 {
            parts.push(Part::new(3, format!("{} (/jobs)", text::count(state.background_jobs, "job")), theme.warning));
        }
        parts
    }

    fn verdict_part(&self) -> Option<Part> {
        let theme = theme();
        let standing = &self.state.changes.standing;
        let words = standing.words()?;
        Some(match standing {
            Standing::Checked { verdict: Verdict::Passed, .. } => Part::new(1, format!("✓ {words}"), theme.good),
            Standing::Checked { verdict: Verdict::Failed, .. } => Part::new(1, format!("✗ {words}"), theme.bad.bold()),
            Standing::Checked { .. } => Part::new(1, format!("! {words}"), theme.warning),
            _ if self.is_checking => Part::new(1, "◆ checking", theme.muted),
            _ if self.is_in_turn => Part::new(1, "verdict stale", theme.muted),
            _ => Part::new(1, "verdict stale (/check)", theme.warning),
        })
    }

    fn usage_parts(&self) -> Vec<Part> {
        if self.usage.input_tokens == 0 {
            return Vec::new();
        }
        let theme = theme();
        let context_style = if self.context_percent >= CONTEXT_WARNING_PERCENT { theme.warning } else { theme.muted };
        let cost = self.usage.cost_usd.map_or("cost unknown".to_owned(), |cost| format!("${cost:.2}"));
        vec![
            Part::new(5, format!("context {}%", self.context_percent), context_style),
            Part::new(LOWEST_RANK, format!("cached {}%", self.cached_percent()), theme.muted),
            Part::new(3, cost, theme.muted),
        ]
    }
}

const LOWEST_RANK: u8 = 8;

/// One part of the status line.
struct Part {
    /// Parts with a higher number are left out sooner. Rank 0 always stays.
    rank: u8,
    text: String,
    style: Style,
}

impl Part {
    fn new(rank: u8, text: impl Into<String>, style: Style) -> Self {
        Self { rank, text: text.into(), style }
    }

    fn spans(&self) -> [Span<'static>; 3] {
        [Span::raw(" "), Span::styled(text::printable(&self.text).into_owned(), self.style), Span::raw(" ")]
    }
}
