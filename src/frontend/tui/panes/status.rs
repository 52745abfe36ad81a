//! The status line.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::app::App;
use crate::frontend::tui::theme::theme;
use crate::protocol::Mode;
use crate::text;

/// Where room is short, the least important parts go first.
pub fn line(app: &App, width: u16) -> Line<'static> {
    let (state, theme) = (&app.state, theme());
    let mode_style = match state.mode {
        Mode::Bypass => theme.bad.bold().reversed(),
        Mode::Default => Style::new(),
        Mode::Auto | Mode::Plan => theme.warning.bold(),
    };
    let (sandbox, sandbox_style, sandbox_rank) = match state.sandboxed {
        Some(false) => ("no sandbox", theme.bad, 1),
        sandboxed => (if sandboxed.is_some() { "sandboxed" } else { "" }, theme.muted, 6),
    };
    let jobs = if state.background_jobs == 0 {
        String::new()
    } else {
        format!("{} (/jobs)", text::count(state.background_jobs, "job"))
    };
    let mut parts = vec![
        (
            4,
            false,
            text::fit(
                if text::width(&state.folder) > usize::from(width / 5) {
                    state.folder.rsplit('/').next().unwrap_or_default()
                } else {
                    &state.folder
                },
                30,
            ),
            Style::new().bold(),
        ),
        (7, false, text::fit(state.branch.as_deref().unwrap_or_default(), 30), theme.muted),
        (2, false, state.model.clone(), theme.accent),
        (0, false, state.mode.name().to_owned(), mode_style),
        (sandbox_rank, false, sandbox.to_owned(), sandbox_style),
        (3, false, jobs, theme.warning),
    ];
    if let Some((usage, context)) = app.usage.filter(|(usage, _)| usage.input_tokens > 0) {
        parts.push((5, true, format!("context {context}%"), if context >= 70 { theme.warning } else { theme.muted }));
        parts.push((
            8,
            true,
            format!("cached {}%", 100 * usage.cached_tokens / usage.input_tokens.max(1)),
            theme.muted,
        ));
        parts.push((
            3,
            true,
            usage.cost_usd.map_or("cost unknown".to_owned(), |cost| format!("${cost:.2}")),
            theme.muted,
        ));
    }
    parts.retain(|(_, _, text, _)| !text.is_empty());
    let used =
        |parts: &[(u8, bool, String, Style)]| parts.iter().map(|(_, _, text, _)| text::width(text) + 2).sum::<usize>();
    for rank in (1..=8).rev() {
        if used(&parts) > width.into() {
            parts.retain(|part| part.0 != rank);
        }
    }
    let mut gap = usize::from(width).saturating_sub(used(&parts));
    let spans = |(_, is_right, text, style): (u8, bool, String, Style)| {
        let before = 1 + if is_right { std::mem::take(&mut gap) } else { 0 };
        [Span::raw(" ".repeat(before)), Span::styled(text::printable(&text).into_owned(), style), Span::raw(" ")]
    };
    parts.into_iter().flat_map(spans).collect()
}
