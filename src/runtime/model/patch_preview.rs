//! Picks the lines of an edit out of a tool call that is still arriving, so that the user can watch it being written.
//!
//! This is only for show. The edit itself is parsed from the finished call.

use crate::protocol::{PatchLine, Sign};
use crate::text::redact::{LineStream, Redactor};
use crate::text::{self, pattern};

const MAX_SHOWN_LINE_BYTES: usize = 500;
/// The tool whose arguments hold new lines as they are, with no patch around them.
const LINE_EDITING_TOOL: &str = "edit_lines";

/// Reads one call's input, which is either plain text or JSON.
pub struct PatchPreview {
    /// It is `None` until the first character tells which.
    syntax: Option<Syntax>,
    edits_lines: bool,
    /// The line that is being read.
    line: String,
    /// The file that the lines belong to. It is `None` outside a patch.
    file: Option<String>,
    masker: LineStream,
}

enum Syntax {
    Plain,
    Json(JsonStrings),
}

impl PatchPreview {
    pub fn new(tool: &str, redactor: Redactor) -> Self {
        Self {
            syntax: None,
            edits_lines: tool == LINE_EDITING_TOOL,
            line: String::new(),
            file: None,
            masker: LineStream::new(redactor),
        }
    }

    /// Takes the next piece of the input, and returns the lines that it completes, with their secrets masked.
    pub fn push(&mut self, piece: &str) -> Vec<PatchLine> {
        let mut lines = Vec::new();
        for char in piece.chars() {
            let syntax = self
                .syntax
                .get_or_insert_with(|| if char == '{' { Syntax::Json(JsonStrings::default()) } else { Syntax::Plain });
            let token = match syntax {
                Syntax::Plain => Token::Char(char),
                Syntax::Json(strings) => strings.read(char),
            };
            match token {
                Token::Char('\n') => lines.extend(self.end_line()),
                Token::Char(char) => self.line.push(char),
                Token::EndOfValue if !self.line.is_empty() => lines.extend(self.end_line()),
                Token::EndOfValue | Token::Nothing => {}
            }
        }
        lines
    }

    fn end_line(&mut self) -> Option<PatchLine> {
        let line = std::mem::take(&mut self.line);
        if self.edits_lines
            && let Some(Syntax::Json(strings)) = &self.syntax
        {
            return if strings.key == "path" { self.begin_file(&line) } else { self.line_of_file(Sign::Added, &line) };
        }
        if let Some(header) = pattern!(r"^\*\*\* (?:Add|Update|Delete) File: (.+)").captures(&line) {
            return self.begin_file(header[1].trim());
        }
        if line.starts_with("*** End Patch") {
            self.file = None;
        }
        let sign =
            [Sign::Added, Sign::Removed, Sign::Context].into_iter().find(|sign| line.starts_with(sign.symbol()))?;
        self.line_of_file(sign, &line[1..])
    }

    fn begin_file(&mut self, path: &str) -> Option<PatchLine> {
        if self.file.as_deref() == Some(path) {
            return None;
        }
        self.file = Some(path.to_owned());
        Some(PatchLine::File(self.shown(path)))
    }

    fn line_of_file(&mut self, sign: Sign, line: &str) -> Option<PatchLine> {
        self.file.as_ref()?;
        Some(PatchLine::Line(sign, self.shown(line)))
    }

    fn shown(&mut self, line: &str) -> String {
        let whole_line = format!("{line}\n");
        text::clip(self.masker.mask(&whole_line).trim_end(), MAX_SHOWN_LINE_BYTES).into_owned()
    }
}

/// Decodes the string values of a JSON text, one character at a time. `serde_json` can read only a whole text.
#[derive(Default)]
struct JsonStrings {
    /// The key of the value that is being read.
    key: String,
    state: State,
    /// The brackets that are open.
    brackets: Vec<char>,
    /// The last character outside any string, apart from white space.
    punctuation: char,
    /// An escape sequence that is not complete yet, from its backslash on.
    escape: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Outside,
    InKey,
    InValue,
}

enum Token {
    Char(char),
    EndOfValue,
    Nothing,
}

impl JsonStrings {
    fn read(&mut self, char: char) -> Token {
        if self.state == State::Outside {
            self.read_structure(char);
            return Token::Nothing;
        }
        if char == '"' && self.escape.is_empty() {
            let ended = std::mem::take(&mut self.state);
            return if ended == State::InValue { Token::EndOfValue } else { Token::Nothing };
        }
        match self.unescape(char) {
            Some(char) if self.state == State::InValue => return Token::Char(char),
            Some(char) => self.key.push(char),
            None => {}
        }
        Token::Nothing
    }

    fn read_structure(&mut self, char: char) {
        match char {
            '"' if self.brackets.last() == Some(&'{') && self.punctuation != ':' => {
                self.key.clear();
                self.state = State::InKey;
            }
            '"' => self.state = State::InValue,
            '{' | '[' => self.brackets.push(char),
            '}' | ']' => _ = self.brackets.pop(),
            _ => {}
        }
        if !char.is_whitespace() {
            self.punctuation = char;
        }
    }

    /// Returns `None` in the middle of an escape sequence. Half of a surrogate pair becomes `�`.
    fn unescape(&mut self, char: char) -> Option<char> {
        if char != '\\' && self.escape.is_empty() {
            return Some(char);
        }
        self.escape.push(char);
        let full_length = if self.escape.starts_with("\\u") { "\\u0000".len() } else { "\\n".len() };
        if self.escape.len() < full_length {
            return None;
        }
        let quoted = format!("\"{}\"", std::mem::take(&mut self.escape));
        Some(serde_json::from_str(&quoted).unwrap_or(char::REPLACEMENT_CHARACTER))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PATCH: &str = "*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-old\n+say(\"é\")\n*** End Patch\n+after\n";

    /// Feeds the input one character at a time.
    fn preview(tool: &str, input: &str) -> Vec<String> {
        let redactor = Redactor::default();
        redactor.learn("tern-5513-plover");
        let mut preview = PatchPreview::new(tool, redactor);
        let lines = input.chars().flat_map(|char| preview.push(&char.to_string()));
        let describe = |line| match line {
            PatchLine::File(path) => path,
            PatchLine::Line(sign, text) => format!("{}{text}", sign.symbol()),
        };
        lines.map(describe).collect()
    }

    #[test]
    fn a_patch_reads_the_same_as_plain_text_and_inside_json() {
        let expected = ["a.py", " keep", "-old", "+say(\"é\")"];
        assert_eq!(preview("apply_patch", PATCH), expected);
        assert_eq!(preview("apply_patch", &json!({"input": PATCH}).to_string().replace('é', "\\u00e9")), expected);
        assert_eq!(preview("shell", &json!({"command": ["apply_patch", PATCH]}).to_string()), expected);
    }

    #[test]
    fn lines_that_replace_numbered_ones_show_as_added() {
        let edit = |text: &str| json!({"path": "a.py", "start": 1, "end": 2, "text": text});
        let input = json!({"edits": [edit("one\n\ntwo"), edit("three\n")]}).to_string();
        assert_eq!(preview("edit_lines", &input), ["a.py", "+one", "+", "+two", "+three"]);
    }

    #[test]
    fn a_call_that_is_no_edit_shows_nothing() {
        assert!(preview("shell", &json!({"command": "ls \\\n -l\n+x"}).to_string()).is_empty());
    }

    #[test]
    fn a_secret_is_masked_however_it_is_split() {
        let lines = preview("apply_patch", "*** Add File: a\n+key = tern-5513-plover\n");
        assert!(lines[1].starts_with("+key = ") && !lines[1].contains("5513"), "{lines:?}");
    }
}
