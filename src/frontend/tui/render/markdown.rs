//! Renders Markdown as styled rows.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::table::Table;
use super::{Piece, highlight, wrap};
use crate::frontend::tui::theme::theme;
use crate::text;

/// Lists and quotes that are nested deeper are not indented further.
const MAX_INDENT_DEPTH: usize = 8;
const MAX_RULE_COLUMNS: u16 = 40;

/// Code is coloured only when `is_finished`, as a growing block would be coloured again for every word.
pub fn markdown(source: &str, base: Style, width: u16, is_finished: bool) -> Vec<Line<'static>> {
    let mut writer = Writer { width, colours_code: is_finished, styles: vec![base], ..Writer::default() };
    writer.write_document(source);
    writer.lines
}

/// Lays out a text that grows at its end. Only its last block is laid out again, so a long text costs a frame no more
/// than a short one.
pub struct GrowingMarkdown {
    base: Style,
    width: u16,
    /// The number of rows that stand before the text's own.
    first_row: usize,
    last_block: BlockStart,
    seen_bytes: usize,
}

/// Where a block that is inside no other begins, in the source and among the text's rows.
#[derive(Clone, Copy, Default)]
struct BlockStart {
    byte: usize,
    row: usize,
}

impl GrowingMarkdown {
    pub fn new(base: Style, width: u16, first_row: usize) -> Self {
        Self { base, width, first_row, last_block: BlockStart::default(), seen_bytes: 0 }
    }

    /// Brings `rows` up to date with `source`, which is the text of the last call with any addition.
    pub fn update(&mut self, source: &str, rows: &mut Vec<Line<'static>>) {
        if source.len() == self.seen_bytes {
            return;
        }
        self.seen_bytes = source.len();
        rows.truncate(self.first_row + self.last_block.row);
        let lines = rows.split_off(self.first_row);
        let mut writer = Writer { width: self.width, lines, styles: vec![self.base], ..Writer::default() };
        if let Some(start) = writer.write_document(&source[self.last_block.byte..]) {
            self.last_block = BlockStart { byte: self.last_block.byte + start.byte, ..start };
        }
        rows.append(&mut writer.lines);
    }
}

/// The code in the last code block of `source`.
pub fn last_code_block(source: &str) -> Option<String> {
    let mut last = None;
    let mut open: Option<String> = None;
    for event in Parser::new(source) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(_)), _) => open = Some(String::new()),
            (Event::Text(text), Some(code)) => code.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => last = open.take(),
            _ => {}
        }
    }
    last.map(|code| code.trim_end().to_owned())
}

#[derive(Default)]
struct Writer {
    width: u16,
    colours_code: bool,
    lines: Vec<Line<'static>>,
    /// The text of the current block, not yet wrapped.
    pieces: Vec<Piece>,
    /// The style of each open tag, with those of the tags around it mixed in.
    styles: Vec<Style>,
    /// The next number of each open list, or `None` for a list with bullets.
    lists: Vec<Option<u64>>,
    quote_depth: usize,
    /// The bullet or number of a list item whose first row is still to come.
    bullet: String,
    link_target: String,
    code_block: Option<CodeBlock>,
    table: Table,
}

#[derive(Default)]
struct CodeBlock {
    language: String,
    code: String,
}

impl Writer {
    /// Returns the start of the last block whose first line is whole. More text cannot join that to an earlier one.
    fn write_document(&mut self, source: &str) -> Option<BlockStart> {
        let mut last_block = None;
        let parser = Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
        for (event, range) in parser.into_offset_iter() {
            let (before, rest) = source.split_at(range.start);
            if matches!(event, Event::Start(_)) && self.styles.len() == 1 && rest.contains('\n') {
                let byte = before.rfind('\n').map_or(0, |newline| newline + 1);
                last_block = Some(BlockStart { byte, row: self.lines.len() });
            }
            match event {
                // Among programmers, `__init__` is a name and not bold text.
                Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if rest.starts_with("__") => {
                    self.write("__", Style::new());
                }
                Event::Start(tag) => self.start(tag),
                Event::End(tag) => self.end(tag),
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code_block {
                    Some(block) => block.code.push_str(&text),
                    None => self.write(&text, Style::new()),
                },
                // Without a colour of its own, code keeps its backticks.
                Event::Code(code) if theme().code.fg.is_none() => self.write(&format!("`{code}`"), theme().code),
                Event::Code(code) => self.write(&code, theme().code),
                Event::SoftBreak | Event::HardBreak => self.write("\n", Style::new()),
                Event::Rule => {
                    self.lines.push(Line::styled("─".repeat(self.width.min(MAX_RULE_COLUMNS).into()), theme().border));
                }
                _ => {}
            }
        }
        self.flush();
        last_block
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, text: &str, style: Style) {
        self.pieces.push((text.to_owned(), self.style().patch(style)));
    }

    fn indent(&self) -> String {
        let list_depth = self.lists.len().saturating_sub(1);
        "│ ".repeat(self.quote_depth.min(MAX_INDENT_DEPTH)) + &"  ".repeat(list_depth.min(MAX_INDENT_DEPTH))
    }

    /// Wraps the current block into lines.
    fn flush(&mut self) {
        if self.pieces.is_empty() {
            return;
        }
        let mut bullet = std::mem::take(&mut self.bullet);
        if bullet.is_empty() && !self.lists.is_empty() {
            bullet = "  ".to_owned();
        }
        let first_prefix = Span::styled(self.indent() + &bullet, theme().muted);
        let other_prefix = Span::styled(self.indent() + &" ".repeat(text::width(&bullet)), theme().muted);
        self.lines.extend(wrap(&self.pieces, self.width, first_prefix, other_prefix));
        self.pieces.clear();
    }

    fn start(&mut self, tag: Tag) {
        if is_block(&tag) {
            self.flush();
            if self.lists.is_empty() && self.lines.last().is_some_and(|line| line.width() > 0) {
                self.lines.push(Line::default());
            }
        }
        self.styles.push(match tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => self.style().bold(),
            Tag::Emphasis => self.style().italic(),
            Tag::Strikethrough => self.style().crossed_out(),
            _ => self.style(),
        });
        match tag {
            Tag::List(first_number) => self.lists.push(first_number),
            Tag::Item => match self.lists.last_mut() {
                Some(Some(number)) => {
                    self.bullet = format!("{number}. ");
                    *number += 1;
                }
                _ => self.bullet = "• ".to_owned(),
            },
            Tag::BlockQuote(_) => self.quote_depth += 1,
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) => {
                self.code_block = Some(CodeBlock { language: language.to_string(), code: String::new() });
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code_block = Some(CodeBlock::default()),
            Tag::Link { dest_url, .. } => self.link_target = dest_url.to_string(),
            Tag::TableHead | Tag::TableRow => self.table.start_row(),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Image => {}
            TagEnd::Link if self.pieces.last().is_some_and(|(text, _)| *text == self.link_target) => {}
            TagEnd::Link => self.write(&format!(" ({})", self.link_target), theme().muted),
            TagEnd::TableCell => self.table.push_cell(std::mem::take(&mut self.pieces)),
            TagEnd::Table => self.lines.extend(std::mem::take(&mut self.table).lines(self.width)),
            TagEnd::CodeBlock => self.end_code_block(),
            TagEnd::List(_) => {
                self.flush();
                self.lists.pop();
            }
            TagEnd::BlockQuote(_) => {
                self.flush();
                self.quote_depth -= 1;
            }
            _ => self.flush(),
        }
    }

    fn end_code_block(&mut self) {
        let block = self.code_block.take().unwrap_or_default();
        let language = if self.colours_code { &block.language } else { "" };
        let indent = self.indent();
        for pieces in highlight(&block.code, language) {
            self.lines.extend(wrap(&pieces, self.width, format!("{indent}  ").into(), format!("{indent}    ").into()));
        }
    }
}

fn is_block(tag: &Tag) -> bool {
    matches!(
        tag,
        Tag::Paragraph
            | Tag::Heading { .. }
            | Tag::CodeBlock(_)
            | Tag::List(_)
            | Tag::Table(_)
            | Tag::HtmlBlock
            | Tag::Item
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWER: &str = "# Plan\nFirst **this**,\nthen `that`.\n#1 is an issue.\n\n1. one\n\n2. two\n   - inner\n\n\
        > quoted\nstill\n\nTitle\n-----\n```py\nx = 1\n\ny = 2\n```\n\n    indented\n\n    code\n\n---\n\
        Sizes:\n| a | b |\n|---|---|\n| 1 | 表 |\n\nDone.\n";

    #[test]
    fn a_growing_text_always_looks_as_if_it_had_come_at_once() {
        let mut growing = GrowingMarkdown::new(Style::new(), 20, 1);
        let mut rows = vec![Line::raw("heading")];
        for (end, _) in ANSWER.char_indices() {
            growing.update(&ANSWER[..end], &mut rows);
            assert_eq!(rows[1..], markdown(&ANSWER[..end], Style::new(), 20, false), "{:?}", &ANSWER[..end]);
        }
        assert_eq!(rows[0], Line::raw("heading"));
    }

    #[test]
    fn only_the_last_block_is_laid_out_again() {
        let mut growing = GrowingMarkdown::new(Style::new(), 20, 0);
        growing.update(ANSWER, &mut Vec::new());
        assert_eq!(&ANSWER[growing.last_block.byte..], "Done.\n");
    }
}
