//! Markdown as lines.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Pieces, highlighted_block, wrap};
use crate::frontend::tui::theme::theme;
use crate::text;

#[derive(Default)]
struct Writer {
    width: u16,
    lines: Vec<Line<'static>>,
    pieces: Pieces,
    styles: Vec<Style>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    quotes: usize,
    bullet: String,
    link: String,
    code: Option<(String, String)>,
    table: Vec<Vec<Pieces>>,
}

/// Code gets its colours only when `is_finished`, as a growing block would be coloured again for every word.
pub fn markdown(source: &str, base: Style, width: u16, is_finished: bool) -> Vec<Line<'static>> {
    let mut writer = Writer { width, styles: vec![base], ..Writer::default() };
    for (event, range) in
        Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        match event {
            // Among programmers, `__init__` is a name and not bold text.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if source[range.start..].starts_with("__") => {
                writer.write("__", Style::new())
            }
            Event::Start(tag) => writer.start(tag),
            Event::End(tag) => writer.end(tag, is_finished),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut writer.code {
                Some((_, code)) => code.push_str(&text),
                None => writer.write(&text, Style::new()),
            },
            Event::Code(code) if theme().code.fg.is_none() => writer.write(&format!("`{code}`"), theme().code),
            Event::Code(code) => writer.write(&code, theme().code),
            Event::SoftBreak | Event::HardBreak => writer.write("\n", Style::new()),
            Event::Rule => writer.lines.push(Line::styled("─".repeat(width.min(40).into()), theme().border)),
            _ => {}
        }
    }
    writer.flush();
    writer.lines
}

pub fn last_code_block(source: &str) -> Option<String> {
    let (mut last, mut is_inside) = (None::<String>, false);
    for event in Parser::new(source) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => (last, is_inside) = (Some(String::new()), true),
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            Event::Text(text) if is_inside => last.as_mut()?.push_str(&text),
            _ => {}
        }
    }
    last.map(|code| code.trim_end().to_owned())
}

impl Writer {
    fn write(&mut self, text: &str, style: Style) {
        self.pieces.push((
            text.to_owned(),
            self.styles.iter().fold(Style::new(), |all, style| all.patch(*style)).patch(style),
        ));
    }

    fn indent(&self) -> String {
        "│ ".repeat(self.quotes.min(8)) + &"  ".repeat(self.lists.len().saturating_sub(1).min(8))
    }

    fn flush(&mut self) {
        if !self.pieces.is_empty() {
            let bullet = if self.bullet.is_empty() && !self.lists.is_empty() {
                "  ".to_owned()
            } else {
                std::mem::take(&mut self.bullet)
            };
            let (first, rest) = (self.indent() + &bullet, self.indent() + &" ".repeat(text::width(&bullet)));
            self.lines.extend(wrap(
                std::mem::take(&mut self.pieces),
                self.width,
                Span::styled(first, theme().muted),
                Span::styled(rest, theme().muted),
            ));
        }
    }

    fn start(&mut self, tag: Tag) {
        if matches!(
            tag,
            Tag::Paragraph
                | Tag::Heading { .. }
                | Tag::CodeBlock(_)
                | Tag::List(_)
                | Tag::Table(_)
                | Tag::HtmlBlock
                | Tag::Item
        ) {
            self.flush();
            let needs_gap = self.lists.is_empty() && self.lines.last().is_some_and(|line| line.width() > 0);
            self.lines.extend(needs_gap.then(Line::default));
        }
        self.styles.push(match tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => Style::new().bold(),
            Tag::Emphasis => Style::new().italic(),
            Tag::Strikethrough => Style::new().crossed_out(),
            _ => Style::new(),
        });
        match tag {
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                self.bullet = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map_or("• ".to_owned(), |next| format!("{}. ", std::mem::replace(next, *next + 1)))
            }
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) => self.code = Some((language.to_string(), String::new())),
            Tag::CodeBlock(_) => self.code = Some(Default::default()),
            Tag::Link { dest_url, .. } => self.link = dest_url.to_string(),
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, is_finished: bool) {
        self.styles.pop();
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Image => {}
            TagEnd::Link if self.pieces.last().is_some_and(|(text, _)| *text == self.link) => {}
            TagEnd::Link => self.write(&format!(" ({})", self.link), theme().muted),
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.pieces));
                }
            }
            TagEnd::Table => self.end_table(),
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                for pieces in highlighted_block(&code, if is_finished { &language } else { "" }) {
                    self.lines.extend(wrap(
                        pieces,
                        self.width,
                        Span::raw(self.indent() + "  "),
                        Span::raw(self.indent() + "    "),
                    ));
                }
            }
            _ => self.flush(),
        }
        match tag {
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            _ => {}
        }
    }

    fn end_table(&mut self) {
        let (rows, cell_width) = (std::mem::take(&mut self.table), |cell: &Pieces| {
            cell.iter().map(|(text, _)| text::width(text)).sum::<usize>()
        });
        let mut widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len))
            .map(|column| {
                rows.iter().filter_map(|row| row.get(column)).map(cell_width).max().unwrap_or(0).min(self.width.into())
            })
            .collect();
        let room = (usize::from(self.width) + 3).saturating_sub(3 * widths.len());
        while widths.iter().sum::<usize>() > room
            && let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > 4)
        {
            *widest -= 1;
        }
        for (index, row) in rows.into_iter().enumerate() {
            let cells: Vec<Vec<Line>> = row
                .into_iter()
                .zip(&widths)
                .map(|(cell, width)| wrap(cell, *width as u16, Span::default(), Span::default()))
                .collect();
            for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut line = Line::default();
                for (cell, width) in cells.iter().zip(&widths) {
                    let own = cell.get(depth).cloned().unwrap_or_default();
                    let divider =
                        Span::styled(format!("{} │ ", " ".repeat(width.saturating_sub(own.width()))), theme().border);
                    line.extend(own.into_iter().chain([divider]));
                }
                line.spans.pop();
                self.lines.push(line);
            }
            self.lines.extend((index == 0).then(|| {
                Line::styled(
                    widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─"),
                    theme().border,
                )
            }));
        }
    }
}
