//! Works out the bytes that make the terminal go from one frame to the next.
//!
//! Ratatui's `Terminal` can do this too, but it measures every cell of every frame, and sends each blank and both
//! colours, which slows the answer to a key. Here an unchanged row is only compared, and a changed one is written
//! from its first change to its end.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveTo, MoveToColumn, Show};
use crossterm::queue;
use crossterm::style::{Attribute, SetAttribute, SetAttributes, SetBackgroundColor, SetForegroundColor};
use ratatui::backend::IntoCrossterm;
use ratatui::buffer::{Cell, CellWidth};
use ratatui::style::{Color, Modifier, Style};

use super::frame::Frame;

/// Fewer blanks than this take no more bytes as spaces than as the sequences that erase and pass them.
const MIN_ERASED_BLANKS: usize = 12;

/// The two frames must be of one size. The bytes expect the terminal's plain style, and end by restoring it.
pub fn repaint(shown: &Frame, next: &Frame) -> io::Result<Vec<u8>> {
    let mut painter = Painter::default();
    let columns = usize::from(next.area().width).max(1);
    let rows = shown.buffer().content.chunks(columns).zip(next.buffer().content.chunks(columns));
    for (y, (old_row, row)) in (0..).zip(rows) {
        if let Some(change) = old_row.iter().zip(row).position(|(old, new)| !looks_same(old, new)) {
            painter.write_row(row, start_of_grapheme(row, change), y)?;
        }
    }
    painter.set_pen(Pen::default())?;
    match next.caret() {
        Some(caret) => queue!(painter.bytes, MoveTo(caret.x, caret.y), Show)?,
        None => queue!(painter.bytes, Hide)?,
    }
    Ok(painter.bytes)
}

/// Symbols are a few bytes long, so a loop compares them sooner than the call to `memcmp` that `==` makes.
fn looks_same(a: &Cell, b: &Cell) -> bool {
    Pen::of(a) == Pen::of(b) && a.symbol().bytes().eq(b.symbol().bytes())
}

fn width(cell: &Cell) -> usize {
    cell.cell_width().max(1).into()
}

/// The column at which the grapheme that covers `column` starts. A wide one can only be written whole.
fn start_of_grapheme(row: &[Cell], column: usize) -> usize {
    let mut start = 0;
    while start + width(&row[start]) <= column {
        start += width(&row[start]);
    }
    start
}

/// The style in which the terminal writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Pen {
    foreground: Color,
    background: Color,
    modifier: Modifier,
}

impl Pen {
    fn of(cell: &Cell) -> Self {
        Self { foreground: cell.fg, background: cell.bg, modifier: cell.modifier }
    }
}

#[derive(Default)]
struct Painter {
    bytes: Vec<u8>,
    pen: Pen,
}

impl Painter {
    /// Writes `row` from column `x` to its end.
    fn write_row(&mut self, row: &[Cell], mut x: usize, y: u16) -> io::Result<()> {
        queue!(self.bytes, MoveTo(x as u16, y))?;
        while let Some(cell) = row.get(x) {
            let pen = Pen::of(cell);
            if pen != self.pen {
                self.set_pen(pen)?;
            }
            if cell.symbol() == " " {
                x += self.write_blanks(&row[x..], x)?;
            } else {
                let columns = width(cell);
                self.write_grapheme(cell.symbol(), columns, x)?;
                x += columns;
            }
        }
        Ok(())
    }

    /// Writes the blanks with which `cells` start, as far as they are in the current style. Returns their number.
    fn write_blanks(&mut self, cells: &[Cell], x: usize) -> io::Result<usize> {
        let count = cells.iter().take_while(|cell| cell.symbol() == " " && Pen::of(cell) == self.pen).count();
        // An erased cell gets the background colour, but is never underlined or reversed.
        if count >= MIN_ERASED_BLANKS && self.pen.modifier.is_empty() {
            self.erase(count)?;
            queue!(self.bytes, MoveToColumn((x + count) as u16))?;
        } else {
            self.bytes.extend(std::iter::repeat_n(b' ', count));
        }
        Ok(count)
    }

    fn write_grapheme(&mut self, grapheme: &str, columns: usize, x: usize) -> io::Result<()> {
        if columns == 1 {
            self.bytes.extend(grapheme.bytes());
        } else {
            // Terminals disagree on the width of some, such as emoji. This leaves no old text, and shifts no new text.
            self.erase(columns)?;
            self.bytes.extend(grapheme.bytes());
            queue!(self.bytes, MoveToColumn((x + columns) as u16))?;
        }
        Ok(())
    }

    /// Blanks cells from the cursor on, without moving it. Crossterm has no command for this.
    fn erase(&mut self, cells: usize) -> io::Result<()> {
        write!(self.bytes, "\x1b[{cells}X")
    }

    fn set_pen(&mut self, pen: Pen) -> io::Result<()> {
        if pen.modifier != self.pen.modifier {
            let attributes = Style::from(pen.modifier).into_crossterm().attributes;
            queue!(self.bytes, SetAttribute(Attribute::Reset), SetAttributes(attributes))?;
            self.pen = Pen::default();
        }
        if pen.foreground != self.pen.foreground {
            queue!(self.bytes, SetForegroundColor(pen.foreground.into_crossterm()))?;
        }
        if pen.background != self.pen.background {
            queue!(self.bytes, SetBackgroundColor(pen.background.into_crossterm()))?;
        }
        self.pen = pen;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use ratatui::layout::{Position, Rect};

    use super::*;

    const COLUMNS: u16 = 30;
    const ROWS: u16 = 3;
    const TEXTS: [&str; 8] = ["a", "two words", "表示", "a表", "e\u{301}", "│", "  ", "                "];
    const STYLES: [Style; 7] = [
        Style::new(),
        Style::new().fg(Color::Indexed(9)),
        Style::new().bg(Color::Rgb(1, 2, 3)),
        Style::new().fg(Color::Indexed(9)).bg(Color::Rgb(1, 2, 3)).bold(),
        Style::new().bold().italic(),
        Style::new().underlined(),
        Style::new().reversed(),
    ];

    /// A text in a style, at a column and a row.
    type Stroke = (&'static str, Style, u16, u16);

    fn stroke() -> impl Strategy<Value = Stroke> {
        (select(&TEXTS), select(&STYLES), 0..COLUMNS, 0..ROWS)
    }

    fn frame_of(strokes: &[Stroke]) -> Frame {
        let mut frame = Frame::blank(COLUMNS, ROWS);
        for &(text, style, x, y) in strokes {
            frame.buffer_mut().set_string(x, y, text, style);
        }
        frame
    }

    fn blank_terminal() -> vt100::Parser {
        vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0)
    }

    fn pen_in_terminal(cell: &vt100::Cell) -> Pen {
        let colour = |colour| match colour {
            vt100::Color::Default => Color::Reset,
            vt100::Color::Idx(index) => Color::Indexed(index),
            vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
        };
        let mut modifier = Modifier::empty();
        modifier.set(Modifier::BOLD, cell.bold());
        modifier.set(Modifier::ITALIC, cell.italic());
        modifier.set(Modifier::UNDERLINED, cell.underline());
        modifier.set(Modifier::REVERSED, cell.inverse());
        Pen { foreground: colour(cell.fgcolor()), background: colour(cell.bgcolor()), modifier }
    }

    fn assert_shows(terminal: &vt100::Parser, frame: &Frame) {
        for y in 0..ROWS {
            let mut x = 0;
            while x < COLUMNS {
                let (shown, wanted) = (terminal.screen().cell(y, x).unwrap(), &frame.buffer()[(x, y)]);
                let symbol = if shown.has_contents() { shown.contents() } else { " " };
                assert_eq!((symbol, pen_in_terminal(shown)), (wanted.symbol(), Pen::of(wanted)), "at {x}, {y}");
                x += width(wanted) as u16;
            }
        }
    }

    fn bytes_between(shown: &[Stroke], next: &[Stroke]) -> String {
        String::from_utf8(repaint(&frame_of(shown), &frame_of(next)).unwrap()).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Each frame adds one stroke and drops the oldest, so that most of it is unchanged, as on a real screen.
        #[test]
        fn a_terminal_shows_each_frame_exactly(strokes in vec(stroke(), 20)) {
            crossterm::style::force_color_output(true);
            let mut terminal = blank_terminal();
            let mut shown = frame_of(&[]);
            for next in strokes.windows(10).map(frame_of) {
                terminal.process(&repaint(&shown, &next).unwrap());
                assert_shows(&terminal, &next);
                shown = next;
            }
        }
    }

    #[test]
    fn a_typed_letter_sends_nothing_that_stands_before_it() {
        let sent = bytes_between(
            &[("above", Style::new(), 0, 0), ("wor", Style::new(), 0, 1)],
            &[("above", Style::new(), 0, 0), ("word", Style::new(), 0, 1)],
        );
        assert_eq!(sent, "\x1b[2;4Hd\x1b[26X\x1b[31G\x1b[?25l");
    }

    #[test]
    fn blanks_that_are_reversed_are_written_and_not_erased() {
        let blanks = "                ";
        assert!(bytes_between(&[], &[(blanks, Style::new().reversed(), 0, 0)]).contains(blanks));
    }

    #[test]
    fn a_change_under_a_wide_character_writes_all_of_it() {
        let shown = frame_of(&[("a表b", Style::new(), 0, 0)]);
        let mut next = frame_of(&[("a表b", Style::new(), 0, 0)]);
        next.buffer_mut().set_style(Rect::new(2, 0, 2, 1), Style::new().reversed());
        let mut terminal = blank_terminal();
        terminal.process(&repaint(&frame_of(&[]), &shown).unwrap());
        terminal.process(&repaint(&shown, &next).unwrap());
        assert_shows(&terminal, &next);
    }

    /// The emulator takes this letter with its sound mark for one column, and ratatui for two.
    #[test]
    fn a_grapheme_that_the_terminal_draws_narrower_leaves_no_old_text_and_shifts_no_new() {
        let (old, new) = ([("xyz", Style::new(), 0, 0)], [("ｶﾞb", Style::new(), 0, 0)]);
        let mut terminal = blank_terminal();
        terminal.process((bytes_between(&[], &old) + &bytes_between(&old, &new)).as_bytes());
        assert_eq!(terminal.screen().contents().trim_end(), "ｶﾞ b");
    }

    #[test]
    fn the_cursor_stands_at_the_caret_and_is_hidden_without_one() {
        let mut next = frame_of(&[("text", Style::new(), 0, 0)]);
        next.set_caret(Position::new(4, 1));
        let mut terminal = blank_terminal();
        terminal.process(&repaint(&frame_of(&[]), &next).unwrap());
        assert_eq!((terminal.screen().cursor_position(), terminal.screen().hide_cursor()), ((1, 4), false));
        terminal.process(&repaint(&next, &frame_of(&[])).unwrap());
        assert!(terminal.screen().hide_cursor());
    }
}
