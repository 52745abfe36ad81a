//! Records what a `!` command prints as plain text for the model, and keeps the user's typing out of it.

use super::excerpt::Excerpt;
use crate::text::Cleaner;
use crate::text::redact::Redactor;

/// Stands in the recording for something that the user typed.
const TYPED: &str = "[typed by the user]";
const FULL_SCREEN: &str = "[the display of a full-screen program is left out]\n";
/// A shorter text, such as `y` or a pager's `q`, would be found all over the output.
const MIN_HIDDEN_CHARS: usize = 3;
const MAX_HIDDEN_LINES: usize = 1000;

/// How a command reads its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputMode {
    /// The terminal shows the keys, so they come back as output.
    Echoed,
    /// The command reads a line that is not shown.
    Password,
    /// The command reads key by key, and shows what it likes.
    Raw,
}

#[derive(Default)]
pub struct Recording {
    output_parser: vte::Parser,
    screen: ScreenWatch,
    cleaner: Cleaner,
    excerpt: Excerpt,
    echo: EchoFilter,
    key_parser: vte::Parser,
    typed: TypedLines,
    is_password_prompt: bool,
}

impl Recording {
    /// Notes keys that are about to be sent to the command.
    pub fn add_keys(&mut self, keys: &[u8], mode: InputMode) {
        if self.screen.is_full_screen {
            return;
        }
        self.is_password_prompt = mode == InputMode::Password;
        self.typed.is_hidden = mode != InputMode::Echoed;
        self.key_parser.advance(&mut self.typed, keys);
        if mode == InputMode::Echoed {
            self.echo.expect(keys);
        }
    }

    pub fn add_output(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let was_full_screen = self.screen.is_full_screen;
            let length = self.output_parser.advance_until_terminated(&mut self.screen, bytes);
            self.screen.has_switched = false;
            if !was_full_screen {
                let shown = self.echo.remove_from(&bytes[..length]);
                self.excerpt.push(self.cleaner.feed(&shown));
                if self.screen.is_full_screen {
                    self.excerpt.push(self.cleaner.finish() + FULL_SCREEN);
                }
            }
            bytes = &bytes[length..];
        }
    }

    pub fn is_full_screen(&self) -> bool {
        self.screen.is_full_screen
    }

    /// Whether the user has begun to type a password, and has not ended it.
    pub fn is_amid_password(&self) -> bool {
        self.is_password_prompt && !self.typed.current.is_empty()
    }

    /// Returns the text. Whatever was typed unseen is replaced wherever the command has printed it.
    pub fn finish(mut self) -> String {
        self.excerpt.push(self.cleaner.finish());
        self.typed.end_line();
        let mut hidden = self.typed.hidden;
        // The longest goes first, in case it contains another.
        hidden.sort_by_key(|line| std::cmp::Reverse(line.len()));
        let mut text = self.excerpt.into_text();
        if !hidden.is_empty() {
            // A secret would not be recognised once a part of it had been replaced.
            text = Redactor::shared().mask(&text).into_owned();
        }
        for line in hidden {
            text = text.replace(&line, TYPED);
        }
        text
    }
}

/// Follows the switches to and from the alternate screen, which full-screen programs draw on.
#[derive(Default)]
struct ScreenWatch {
    is_full_screen: bool,
    has_switched: bool,
}

impl vte::Perform for ScreenWatch {
    fn csi_dispatch(&mut self, params: &vte::Params, intermediates: &[u8], _ignore: bool, action: char) {
        let names_alternate_screen = params.iter().any(|param| matches!(param, [47 | 1047 | 1049]));
        if intermediates == b"?" && names_alternate_screen && matches!(action, 'h' | 'l') {
            self.is_full_screen = action == 'h';
            self.has_switched = true;
        }
    }

    fn terminated(&self) -> bool {
        self.has_switched
    }
}

/// Removes the terminal's echo of the user's keys, by leaving out the rest of each line on which they typed.
#[derive(Default)]
struct EchoFilter {
    /// How many typed line breaks have yet to come back.
    awaited_breaks: usize,
    /// Whether the user has typed anything after the last of those.
    has_open_line: bool,
    /// Whether the current line of output has its placeholder.
    is_marked: bool,
}

impl EchoFilter {
    fn expect(&mut self, keys: &[u8]) {
        for key in keys {
            if matches!(key, b'\r' | b'\n') {
                self.awaited_breaks += 1;
                self.has_open_line = false;
            } else if !key.is_ascii_control() {
                self.has_open_line = true;
            }
        }
    }

    fn remove_from(&mut self, output: &[u8]) -> Vec<u8> {
        let mut kept = Vec::with_capacity(output.len());
        for line in output.split_inclusive(|byte| *byte == b'\n') {
            if self.awaited_breaks == 0 && !self.has_open_line {
                kept.extend(line);
                continue;
            }
            if !self.is_marked {
                kept.extend(TYPED.as_bytes());
                self.is_marked = true;
            }
            if line.ends_with(b"\n") {
                kept.push(b'\n');
                self.is_marked = false;
                if self.awaited_breaks > 0 {
                    self.awaited_breaks -= 1;
                } else {
                    self.has_open_line = false;
                }
            }
        }
        kept
    }
}

/// Collects the lines that were entered without the terminal's echo.
#[derive(Default)]
struct TypedLines {
    current: String,
    is_hidden: bool,
    hidden: Vec<String>,
}

impl TypedLines {
    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.current).trim().to_owned();
        if self.is_hidden && line.chars().count() >= MIN_HIDDEN_CHARS && self.hidden.len() < MAX_HIDDEN_LINES {
            self.hidden.push(line);
        }
    }
}

impl vte::Perform for TypedLines {
    fn print(&mut self, char: char) {
        if char == '\x7f' {
            self.current.pop();
        } else {
            self.current.push(char);
        }
    }

    fn execute(&mut self, byte: u8) {
        const BACKSPACE: u8 = 0x08;
        const DELETE: u8 = 0x7f;
        match byte {
            BACKSPACE | DELETE => _ = self.current.pop(),
            // Enter ends a line, and so do Ctrl+C, Ctrl+D and Ctrl+U.
            _ => self.end_line(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_that_the_command_prints_back_is_replaced() {
        let mut recording = Recording::default();
        recording.add_output(b"Password: ");
        recording.add_keys(b"plumx\x7f-tree\r", InputMode::Password);
        recording.add_output(b"\r\nplum-tree is wrong\r\n");
        assert_eq!(recording.finish(), "Password: \n[typed by the user] is wrong\n");
    }

    #[test]
    fn the_echo_of_an_answer_is_left_out_and_the_next_line_is_kept() {
        let mut recording = Recording::default();
        recording.add_output(b"Token? ");
        for key in b"plum" {
            recording.add_keys(&[*key], InputMode::Echoed);
            recording.add_output(&[*key]);
        }
        recording.add_keys(b"\r", InputMode::Echoed);
        recording.add_output(b"\r\nSaved.\r\n");
        assert_eq!(recording.finish(), "Token? [typed by the user]\nSaved.\n");
    }

    #[test]
    fn every_line_of_an_echoed_paste_is_left_out() {
        let mut recording = Recording::default();
        recording.add_keys(b"one\r\rtwo\r", InputMode::Echoed);
        recording.add_output(b"one\r\n\r\ntwo\r\nSaved.\r\n");
        assert_eq!(recording.finish(), format!("{TYPED}\n{TYPED}\n{TYPED}\nSaved.\n"));
    }

    #[test]
    fn a_line_that_a_program_shows_by_itself_is_replaced() {
        let mut recording = Recording::default();
        recording.add_keys(b"\x1b[200~plum-tree\x1b[201~\r", InputMode::Raw);
        recording.add_output(b"? Token: plum-tree\r\n");
        assert_eq!(recording.finish(), "? Token: [typed by the user]\n");
    }

    #[test]
    fn a_full_screen_program_leaves_one_line() {
        let mut recording = Recording::default();
        for chunk in b"before\r\n\x1b[?1049h~\r\n~\r\n\x1b[?1049lafter\r\n".chunks(5) {
            recording.add_output(chunk);
        }
        assert_eq!(recording.finish(), format!("before\n{FULL_SCREEN}after\n"));
    }
}
