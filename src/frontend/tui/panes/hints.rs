//! The bottom line: the keys that work now, from the key table.

use ratatui::text::{Line, Span};

use crate::frontend::tui::app::App;
use crate::frontend::tui::keys::{Act, Scope};
use crate::frontend::tui::layout::NARROW;
use crate::frontend::tui::theme::theme;
use crate::text;

pub fn line(app: &App, width: u16) -> Line<'static> {
    let (hint, custom) = (|act: &Act| app.keys.hint(*act), |act: Act, help: &'static str| (app.keys.hint(act).0, help));
    let (mut spans, mut key_style) = (vec![Span::raw(" ")], theme().accent.bold());
    let hints: Vec<(String, &str)> = match (app.dialogs.front(), &app.activity) {
        _ if app.flashing().is_some() => {
            return Line::styled(format!(" {}", app.flashing().unwrap_or_default()), theme().warning);
        }
        _ if app.search.is_some() => vec![custom(Act::Send, "next match"), custom(Act::Escape, "close")],
        _ if app.viewer.is_some() => {
            [Act::Close, Act::LineDown, Act::LineUp, Act::Top, Act::Bottom, Act::PageDown].iter().map(hint).collect()
        }
        _ if app.menu.is_some() => {
            vec![custom(Act::Send, "choose"), custom(Act::NextPane, "complete"), custom(Act::Escape, "close")]
        }
        (Some(dialog), _) if dialog.comment.is_some() => {
            let also_apply = (dialog.scope() == Scope::Review)
                .then(|| custom(Act::ApplyWithComment, "apply the ticked hunks with it"));
            std::iter::once(custom(Act::Send, "reject with this comment"))
                .chain(also_apply)
                .chain([custom(Act::Escape, "back")])
                .collect()
        }
        (Some(dialog), _) => {
            key_style = if dialog.wait(app.typed_at).is_some() { theme().muted } else { key_style };
            dialog
                .acts()
                .iter()
                .map(hint)
                .chain([custom(Act::Escape, if dialog.is_popup() { "cancel" } else { "interrupt" })])
                .collect()
        }
        (None, Some((doing, since))) => {
            let spinner =
                ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"][since.elapsed().as_millis() as usize / 120 % 10];
            spans.push(Span::styled(
                format!("{spinner} {} · {} s   ", text::printable(doing), since.elapsed().as_secs()),
                theme().accent,
            ));
            vec![custom(Act::Escape, "interrupt"), custom(Act::Send, "steer")]
        }
        (None, None) => {
            let prefixes = [("@", "file"), ("/", "command"), ("!", "shell")].map(|(key, help)| (key.to_owned(), help));
            let of_panes = [Act::NextPane, Act::FullOutput].into_iter().filter(|_| app.panes().len() > 1);
            [Act::Send, Act::Help]
                .into_iter()
                .chain(of_panes)
                .map(|act| hint(&act))
                .chain(prefixes)
                .chain([hint(&Act::NextMode)])
                .collect()
        }
    };
    let mut used: usize = spans.iter().map(Span::width).sum();
    let gap = if width < NARROW { "  " } else { "   " };
    for (key, help) in hints {
        used += text::width(&key) + 1 + help.len() + gap.len();
        if used <= usize::from(width) + gap.len() {
            spans.extend([Span::styled(key, key_style), Span::styled(format!(" {help}{gap}"), theme().muted)]);
        }
    }
    Line::from(spans)
}
