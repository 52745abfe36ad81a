//! Turns what a command prints into the plain lines that a terminal would end up showing.

const MAX_LINE_BYTES: usize = 1 << 20;
const BACKSPACE: u8 = 0x08;
const BINARY_NOTICE: &str = "[binary data omitted]";

/// Removes escape sequences from a command's output, keeps only the last state of a line that was redrawn, and
/// replaces binary data with a notice.
#[derive(Default)]
pub struct Cleaner {
    parser: vte::Parser,
    lines: Lines,
}

/// Collects the characters that the escape-sequence parser passes on.
#[derive(Default)]
struct Lines {
    /// Whole lines that the caller has not taken yet.
    finished: String,
    current: String,
    /// The cursor went back to the first column, so the next character replaces the current line.
    is_redrawing: bool,
    /// How many characters of the current line were dropped, because it is too long.
    dropped_chars: usize,
    /// How many characters of the current line stand for bytes that are not text.
    invalid_chars: usize,
    previous_was_binary: bool,
    line_count: u64,
}

impl Cleaner {
    /// Takes more output. Returns the lines that it completes, each with its line feed.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line_count = self.lines.line_count;
            self.parser.advance(&mut self.lines, line);
            // An escape sequence that is never closed must not swallow the rest of the output.
            if line.ends_with(b"\n") && self.lines.line_count == line_count {
                self.parser = vte::Parser::new();
                self.lines.end_line();
            }
        }
        std::mem::take(&mut self.lines.finished)
    }

    /// Returns the line that is still being written.
    pub fn unfinished_line(&self) -> &str {
        if self.lines.is_binary() { BINARY_NOTICE } else { &self.lines.current }
    }

    /// Ends the output. Returns its last line, if that had no line feed.
    pub fn finish(&mut self) -> String {
        if !self.unfinished_line().is_empty() {
            self.lines.end_line();
        }
        std::mem::take(&mut self.lines.finished)
    }
}

impl Lines {
    /// A few stray bytes, as in Latin-1 text or `find -print0`, leave a line readable.
    fn is_binary(&self) -> bool {
        self.invalid_chars >= 3 && self.invalid_chars * 5 > self.current.chars().count()
    }

    fn end_line(&mut self) {
        let is_binary = self.is_binary() || (self.previous_was_binary && self.invalid_chars > 0);
        if !is_binary {
            self.finished.push_str(&self.current);
            if self.dropped_chars > 0 {
                self.finished.push_str(&format!("[… {} more characters]", self.dropped_chars));
            }
            self.finished.push('\n');
        } else if !self.previous_was_binary {
            self.finished.push_str(BINARY_NOTICE);
            self.finished.push('\n');
        }
        self.previous_was_binary = is_binary;
        self.line_count += 1;
        self.clear_line();
    }

    fn clear_line(&mut self) {
        self.current.clear();
        self.is_redrawing = false;
        self.dropped_chars = 0;
        self.invalid_chars = 0;
    }
}

impl vte::Perform for Lines {
    fn print(&mut self, c: char) {
        if self.is_redrawing && !self.is_binary() {
            self.clear_line();
        }
        if self.current.len() >= MAX_LINE_BYTES {
            self.dropped_chars += 1;
            return;
        }
        if c == char::REPLACEMENT_CHARACTER {
            self.invalid_chars += 1;
        }
        self.current.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.end_line(),
            b'\r' => self.is_redrawing = true,
            b'\t' => self.print('\t'),
            BACKSPACE => _ = self.current.pop(),
            // The bell, vertical tab, form feed and the two shifts occur in ordinary text, and print nothing.
            0x07 | 0x0b | 0x0c | 0x0e | 0x0f => {}
            _ => self.print(char::REPLACEMENT_CHARACTER),
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        let argument = params.iter().next().and_then(|param| param.first().copied()).unwrap_or(0);
        // Some progress bars redraw with one of these, and not with a carriage return.
        let goes_to_first_column = action == 'G' && argument <= 1;
        let erases_line = action == 'K' && argument == 2;
        self.is_redrawing |= goes_to_first_column || erases_line;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean(bytes: &[u8]) -> String {
        let mut cleaner = Cleaner::default();
        let mut text: String = bytes.chunks(3).map(|chunk| cleaner.feed(chunk)).collect();
        text.push_str(&cleaner.finish());
        text
    }

    #[test]
    fn a_redrawn_line_keeps_its_last_state() {
        assert_eq!(clean("\x1b[31m10%\r50%\r100% é\x1b[0m\r\ndone".as_bytes()), "100% é\ndone\n");
    }

    #[test]
    fn binary_data_becomes_one_notice() {
        assert_eq!(clean(b"a\n\0\0\xff\xfe\x01\n\0\0\0\0\nb\n"), "a\n[binary data omitted]\nb\n");
    }

    #[test]
    fn an_unclosed_escape_ends_with_its_line() {
        assert_eq!(clean(b"a\x1b]2;title\nFAILED\n"), "a\nFAILED\n");
        assert_eq!(clean(b"\x1b]2;title\nFAILED\n"), "\nFAILED\n");
    }
}
