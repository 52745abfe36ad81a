//! Puts the screen together. Empty panes give up their room; in a narrow terminal the panes are tabs.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph};

use super::app::App;
use super::composer::Composer;
use super::keys::Act;
use super::panes::{self, Pane, Viewer, status};
use super::theme::theme;
use crate::text;

pub const NARROW: u16 = 100;

impl App {
    /// Those with something to show.
    pub fn panes(&self) -> Vec<Pane> {
        let all = [
            (Pane::Conversation, true),
            (Pane::Plan, !self.plan.steps.is_empty()),
            (Pane::Diff, !self.diff.is_empty()),
            (Pane::Output, !self.output.is_empty()),
        ];
        all.into_iter().filter(|(_, has_content)| *has_content).map(|(pane, _)| pane).collect()
    }

    fn title(&self, pane: Pane) -> String {
        match pane {
            Pane::Conversation if self.transcript.is_following() => "Conversation".to_owned(),
            Pane::Conversation => "Conversation  ↓ more below".to_owned(),
            Pane::Plan => panes::plan::title(&self.plan),
            Pane::Diff => self.diff.title(),
            Pane::Output => format!("Output  {}", self.output.title),
        }
    }
}

pub fn draw(frame: &mut Frame, app: &mut App) {
    let whole = frame.area();
    let inner_width = whole.width.saturating_sub(4);
    let dialog = app
        .dialogs
        .front()
        .and_then(|dialog| dialog.view(inner_width))
        .map(|(title, lines, cursor)| (title.to_owned(), lines, cursor));
    let queued = app.queued.iter().map(|text| {
        Line::styled(format!(" queued: {}", text::fit(&text::printable(text), inner_width.into())), theme().muted)
    });
    let extras: Vec<Line> = app.menu.as_ref().map_or_else(|| queued.take(3).collect(), |menu| menu.lines(whole.width));
    let field_height = field(app).1.height(inner_width, (whole.height / 3).min(10));
    let dialog_height = dialog.as_ref().map_or(0, |(_, lines, _)| {
        (lines.len() + 2).min(usize::from(whole.height.saturating_sub(field_height + 5).max(3))) as u16
    });
    let heights = [
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(dialog_height),
        Constraint::Length(extras.len() as u16),
        Constraint::Length(field_height),
        Constraint::Length(1),
    ];
    let [top, body, dialog_area, extras_area, field_area, bottom] = Layout::vertical(heights).areas(whole);

    frame.render_widget(status::line(app, whole.width), top);
    draw_body(frame, app, body);
    app.long_dialog_rows = None;
    if let Some(((title, lines, cursor), dialog)) = dialog.zip(app.dialogs.front_mut()) {
        let hidden = lines.len().saturating_sub(dialog_height.saturating_sub(2).into());
        dialog.scroll =
            cursor.map_or(dialog.scroll, |cursor| (cursor + hidden + 1).saturating_sub(lines.len())).min(hidden);
        let below = hidden - dialog.scroll;
        let more = if below == 0 {
            String::new()
        } else {
            format!("  ({} below; {} scrolls)", text::count(below, "more line"), app.keys.hint(Act::PageDown).0)
        };
        let inside = boxed(frame, dialog_area, &(title + &more), theme().warning);
        frame.render_widget(Paragraph::new(lines[dialog.scroll..].to_vec()), inside);
        app.long_dialog_rows = (hidden > 0).then_some(inside.height);
    }
    frame.render_widget(Paragraph::new(extras), extras_area);
    let (label, composer) = field(app);
    let [label_area, text_area] =
        Layout::horizontal([Constraint::Length(text::width(label) as u16), Constraint::Fill(1)]).areas(field_area);
    frame.render_widget(Span::styled(label, theme().accent.bold()), label_area);
    composer.draw(
        frame,
        Rect { width: text_area.width.saturating_sub(1), ..text_area },
        app.viewer.is_none() || app.search.is_some(),
    );
    frame.render_widget(panes::hints::line(app, whole.width), bottom);
}

/// The field that takes the typing.
fn field(app: &App) -> (&'static str, &Composer) {
    let comment = app.dialogs.front().and_then(|dialog| dialog.comment.as_ref()).map(|field| (" comment › ", field));
    comment.or(app.search.as_ref().map(|field| (" find › ", field))).unwrap_or((" › ", &app.composer))
}

/// Draws a border, and returns the area inside it. A tiny area goes without.
pub fn boxed(frame: &mut Frame, area: Rect, title: &str, style: Style) -> Rect {
    if area.height < 3 || area.width < 12 {
        return area;
    }
    let title = Span::styled(
        format!(" {} ", text::fit(&text::printable(title), usize::from(area.width - 4))),
        if style == theme().border { theme().muted } else { style.bold() },
    );
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style)
        .title(title)
        .padding(ratatui::widgets::Padding::horizontal(1));
    frame.render_widget(&block, area);
    block.inner(area)
}

fn draw_body(frame: &mut Frame, app: &mut App, body: Rect) {
    let panes = app.panes();
    if !panes.contains(&app.focus) {
        app.focus = Pane::Conversation;
    }
    app.areas = arrange(app, &panes, body);
    match &mut app.viewer {
        Some(Viewer::Text(text)) => {
            return text.draw_in(boxed(frame, body, &text.title.clone(), theme().accent), frame);
        }
        Some(Viewer::Diff(diff)) => return diff.draw_in(boxed(frame, body, &diff.title(), theme().accent), frame),
        None => {}
    }
    for (pane, area) in app.areas.clone() {
        let others =
            panes.iter().filter(|other| **other != pane && app.areas.len() == 1).map(|other| format!("  │ {other:?}"));
        let is_focused = pane == app.focus && panes.len() > 1;
        let inside = boxed(
            frame,
            area,
            &(app.title(pane) + &others.collect::<String>()),
            if is_focused { theme().accent } else { theme().border },
        );
        match pane {
            Pane::Conversation => app.transcript.draw_in(inside, frame),
            Pane::Plan => frame.render_widget(Paragraph::new(panes::plan::visible_lines(&app.plan, inside)), inside),
            Pane::Diff => app.diff.draw_in(inside, frame),
            Pane::Output => app.output.draw_in(inside, frame),
        }
    }
}

fn arrange(app: &App, panes: &[Pane], body: Rect) -> Vec<(Pane, Rect)> {
    if panes.len() == 1 || app.is_zoomed || body.width < NARROW || body.height < 12 {
        return vec![(app.focus, body)];
    }
    let share = if app.diff.is_review() { (100 - 100 * 50 / body.width).clamp(62, 75) } else { 46 };
    let [left, right] = Layout::horizontal([Constraint::Fill(100 - share), Constraint::Fill(share)]).areas(body);
    let height = |pane: &Pane| match pane {
        Pane::Plan if panes.len() > 2 => Constraint::Length(
            (panes::plan::lines(&app.plan, right.width - 4).0.len() + 2).min(usize::from(body.height / 4).max(3))
                as u16,
        ),
        Pane::Output if app.diff.is_review() => Constraint::Length(body.height / 5),
        _ => Constraint::Fill(1),
    };
    let stacked = Layout::vertical(panes[1..].iter().map(height)).split(right);
    panes.iter().copied().zip(std::iter::once(left).chain(stacked.iter().copied())).collect()
}
