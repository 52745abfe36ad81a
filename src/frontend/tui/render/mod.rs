//! Turns text into styled rows that fit a width.
//!
//! All text that comes from the model, a file or a command passes through [`wrap`], which makes its control
//! characters harmless.

mod highlight;
mod markdown;
mod table;
mod wrap;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Padding};

pub use self::highlight::highlight;
pub use self::markdown::{GrowingMarkdown, last_code_block, markdown};
pub use self::wrap::{wrap, wrap_text};
use super::frame::Frame;
use super::theme::theme;
use crate::text;

/// The columns that a border and its padding take.
pub const BORDER_COLUMNS: u16 = 4;
pub const BORDER_ROWS: u16 = 2;
const MIN_BORDERED_COLUMNS: u16 = 12;

/// A run of text in one style, before it is wrapped.
pub type Piece = (String, Style);

/// Draws a border with a title, and returns the area inside it. A tiny area gets no border.
pub fn draw_border(frame: &mut Frame, area: Rect, title: &str, style: Style) -> Rect {
    if area.height <= BORDER_ROWS || area.width < MIN_BORDERED_COLUMNS {
        return area;
    }
    let title = text::fit(&text::printable(title), usize::from(area.width - BORDER_COLUMNS));
    let title_style = if style == theme().border { theme().muted } else { style.bold() };
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style)
        .title(Span::styled(format!(" {title} "), title_style))
        .padding(Padding::horizontal(1));
    frame.render_widget(&block, area);
    block.inner(area)
}
