//! Turns what a command prints into the plain lines that a terminal would end up showing.

const LINE_LIMIT: usize = 1 << 20;
const BINARY_NOTICE: &str = "[binary data omitted]";

#[derive(Default)]
pub struct Cleaner {
    parser: vte::Parser,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    finished: String,
    current: String,
    /// A carriage return was seen: the next character starts the line afresh.
    returned: bool,
    overflow: usize,
    unreadable: usize,
    after_binary: bool,
    ended: u64,
}

impl Cleaner {
    /// The lines that `bytes` complete, each with its line feed.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ended = self.lines.ended;
            self.parser.advance(&mut self.lines, line);
            // An escape sequence that is never closed must not swallow the rest of the output.
            if line.ends_with(b"\n") && self.lines.ended == ended {
                self.parser = vte::Parser::new();
                self.lines.end_line();
            }
        }
        std::mem::take(&mut self.lines.finished)
    }

    pub fn unfinished_line(&self) -> &str {
        if self.lines.is_binary() { BINARY_NOTICE } else { &self.lines.current }
    }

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
        self.unreadable >= 3 && self.unreadable * 5 > self.current.chars().count()
    }

    fn end_line(&mut self) {
        let binary = self.is_binary() || (self.after_binary && self.unreadable > 0);
        if !binary {
            self.finished.push_str(&self.current);
            if self.overflow > 0 {
                self.finished.push_str(&format!("[… {} more characters]", self.overflow));
            }
            self.finished.push('\n');
        } else if !self.after_binary {
            self.finished.push_str(BINARY_NOTICE);
            self.finished.push('\n');
        }
        self.after_binary = binary;
        self.ended += 1;
        self.restart();
    }

    fn restart(&mut self) {
        self.current.clear();
        (self.returned, self.overflow, self.unreadable) = (false, 0, 0);
    }
}

impl vte::Perform for Lines {
    fn print(&mut self, c: char) {
        if self.returned && !self.is_binary() {
            self.restart();
        }
        if self.current.len() >= LINE_LIMIT {
            self.overflow += 1;
            return;
        }
        self.unreadable += usize::from(c == char::REPLACEMENT_CHARACTER);
        self.current.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.end_line(),
            b'\r' => self.returned = true,
            b'\t' => self.print('\t'),
            0x08 => drop(self.current.pop()),
            0x07 | 0x0b | 0x0c | 0x0e | 0x0f => {}
            _ => self.print(char::REPLACEMENT_CHARACTER),
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        let first = params.iter().next().and_then(|param| param.first().copied()).unwrap_or(0);
        // "Go to column 1" and "erase the line" are how some progress bars redraw.
        self.returned |= (action == 'G' && first <= 1) || (action == 'K' && first == 2);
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
