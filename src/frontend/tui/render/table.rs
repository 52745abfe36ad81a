//! Lays a Markdown table out within a width.

use ratatui::text::{Line, Span};

use super::{Piece, wrap};
use crate::frontend::tui::theme::theme;
use crate::text;

const MIN_COLUMN_WIDTH: usize = 4;
const DIVIDER_COLUMNS: usize = 3;

type Cell = Vec<Piece>;

/// A table's cells, row by row. The first row is its head.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn start_row(&mut self) {
        self.rows.push(Vec::new());
    }

    pub fn push_cell(&mut self, cell: Cell) {
        if let Some(row) = self.rows.last_mut() {
            row.push(cell);
        }
    }

    pub fn lines(&self, width: u16) -> Vec<Line<'static>> {
        let widths = self.column_widths(width.into());
        let mut lines = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            lines.extend(row_lines(row, &widths));
            if index == 0 {
                let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
                lines.push(Line::styled(rules.join("─┼─"), theme().border));
            }
        }
        lines
    }

    /// Gives each column the width of its widest cell, and then narrows the widest columns until the table fits.
    fn column_widths(&self, width: usize) -> Vec<usize> {
        let mut widths = vec![0; self.rows.first().map_or(0, Vec::len)];
        for row in &self.rows {
            for (cell, column_width) in row.iter().zip(&mut widths) {
                let cell_width: usize = cell.iter().map(|(text, _)| text::width(text)).sum();
                *column_width = cell_width.min(width).max(*column_width);
            }
        }
        let room = (width + DIVIDER_COLUMNS).saturating_sub(DIVIDER_COLUMNS * widths.len());
        while widths.iter().sum::<usize>() > room
            && let Some(widest) = widths.iter_mut().max()
            && *widest > MIN_COLUMN_WIDTH
        {
            *widest -= 1;
        }
        widths
    }
}

fn row_lines(row: &[Cell], widths: &[usize]) -> Vec<Line<'static>> {
    let wrap_cell = |(cell, width): (&Cell, &usize)| wrap(cell, *width as u16, Span::default(), Span::default());
    let cells: Vec<Vec<Line>> = row.iter().zip(widths).map(wrap_cell).collect();
    let mut lines = Vec::new();
    for index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
        let mut line = Line::default();
        for (cell, width) in cells.iter().zip(widths) {
            let content = cell.get(index).cloned().unwrap_or_default();
            let padding = " ".repeat(width.saturating_sub(content.width()));
            line.extend(content);
            line.push_span(Span::styled(format!("{padding} │ "), theme().border));
        }
        // The last column has no divider after it.
        line.spans.pop();
        lines.push(line);
    }
    lines
}
