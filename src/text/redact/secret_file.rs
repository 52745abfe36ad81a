//! Reads the values out of a secret file.
//!
//! One tolerant reader serves dotenv, YAML, JSON, TOML, INI and key files. A real parser would give up on a file with a
//! mistake in it, and would not say how a value is spelled there. Whatever is not recognised as a name counts as a value.

use std::path::Path;

use super::known::Known;
use super::names::NameKind;
use super::values::{Entry, embedded_secrets};
use crate::text::pattern;

/// How much of the text before a value without a name is kept, to know the value by.
const MAX_LABEL_BYTES: usize = 24;

/// Returns what to mask for the secret file at `path`, whose content is `text`.
pub fn secrets(path: &Path, text: &str) -> Vec<Known> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let text =
        pattern!(r"(?s)-----BEGIN [A-Z ]*(CERTIFICATE|PUBLIC KEY)-----.*?-----END [A-Z ]*-----").replace_all(text, "");
    let mut reader = Reader::default();
    // A file that holds nothing but a password may have any character in it.
    if text.trim().lines().count() == 1 && pattern!(r"^[\w-]+(\.(txt|key|secret))?$").is_match(&file_name) {
        reader.add("", text.trim());
    }
    if file_name.ends_with("netrc") {
        reader.read_netrc(&text);
    } else if file_name.contains("pgpass") {
        reader.read_pgpass(&text);
    } else {
        text.split(['\r', '\n']).for_each(|line| reader.read_line(line));
    }
    let folder = path.parent().unwrap_or(path);
    let mut secrets = reader.in_comments;
    for entry in reader.entries {
        secrets.extend(entry.secrets(folder));
    }
    secrets
}

#[derive(Default)]
struct Reader<'a> {
    entries: Vec<Entry<'a>>,
    in_comments: Vec<Known>,
    /// The line that is being read, without the spaces at its end.
    line: &'a str,
    /// The latest name. A value without one, such as a list item or a further line, belongs to it.
    name: &'a str,
    /// The quote that opened a value on an earlier line, and has not been closed.
    open_quote: Option<char>,
}

impl<'a> Reader<'a> {
    fn add(&mut self, label: &'a str, value: &'a str) {
        let kind = if self.name.is_empty() { NameKind::Credential } else { NameKind::of(self.name) };
        self.entries.push(Entry { name: self.name, kind, label, value });
    }

    /// Returns the text just before `rest`, which is an ending of the current line.
    fn label_before(&self, rest: &str) -> &'a str {
        let before = &self.line[..self.line.len() - rest.len()];
        &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_LABEL_BYTES))..]
    }

    fn read_netrc(&mut self, text: &'a str) {
        let field = pattern!(r#"(?:^|\s)((machine|login|password|account)\s+)(?:"((?:\\.|[^"\\\n])*)"|(\S+))"#);
        for groups in field.captures_iter(text) {
            let (_, [label, name, value]) = groups.extract();
            self.name = name;
            self.add(if label.contains('\n') { "" } else { label }, value);
        }
    }

    /// Each line is `host:port:database:user:password`.
    fn read_pgpass(&mut self, text: &'a str) {
        self.name = "password";
        for groups in text.lines().filter_map(|line| pattern!(r"^((?:(?:\\.|[^:\\])*:){4})(.+)").captures(line)) {
            let (_, [label, value]) = groups.extract();
            self.add(label, value);
        }
    }

    fn read_line(&mut self, line: &'a str) {
        self.line = line.trim_end();
        let line = line.trim();
        if let Some(quote) = self.open_quote {
            if line.contains(quote) {
                self.open_quote = None;
            }
            // The line is read as usual too, in case the quote was never meant to be closed.
            if !line.starts_with("-----") {
                let end = line.rfind(quote).unwrap_or(line.len());
                self.add(self.label_before(line), line[..end].trim_end_matches(quote));
            }
        }
        if let Some(marker) = pattern!(r"^(#+|;+|//\s)\s*").find(line) {
            // A setting that is commented out still holds its secret.
            let comment = &line[marker.end()..];
            self.in_comments.extend(embedded_secrets(comment));
            let name = self.name;
            if pattern!(r"^(export )?[\w.-]+ ?=|^\S*(?i:password|secret|token|key): ").is_match(comment) {
                let open_quote = self.open_quote;
                self.read_content(comment);
                self.open_quote = open_quote;
            }
            self.name = name;
        } else if !pattern!(r"^(-----|\[+[\w .:/@-]*\]+$)").is_match(line) {
            self.read_content(line);
        }
    }

    fn read_content(&mut self, line: &'a str) {
        let line = &line[pattern!(r"^(?:(?:export|set|-)\s+)*").find(line).map_or(0, |prefix| prefix.end())..];
        if line.starts_with(['{', '[', '"', '\'']) {
            return self.read_structure(line);
        }
        let is_base64 = pattern!(r"^[A-Za-z0-9+/_-]*[a-z][A-Za-z0-9+/_-]*=+$").is_match(line)
            && (self.name.is_empty() || line.len() >= 24);
        let assignment = pattern!(r"^([\w.@/:\[\]$-]+?(?: [\w.-]+){0,3})(?:\s*=\s*|\s*:(?:\s+|$))");
        let Some(groups) = assignment.captures(line).filter(|_| !is_base64 && !pattern!(r"^\w+://").is_match(line))
        else {
            return self.read_unnamed(line);
        };
        let (label, [name]) = groups.extract();
        self.name = name;
        self.read_value(line, label.len());
    }

    fn read_unnamed(&mut self, line: &'a str) {
        self.add(self.label_before(line), line.trim_end_matches([',', '\\', '"', '\'']));
        // As in `user:password`.
        if let Some((_, last)) = line.split_once(':').filter(|_| !line.contains("://")) {
            self.add("", last);
        }
    }

    /// Reads the value that begins at `start`, after a name.
    fn read_value(&mut self, line: &'a str, start: usize) {
        let (label, rest) = line.split_at(start);
        let quoted = pattern!(r#"^(?:"((?:\\.|[^"\\])*)"|'((?:''|[^'])*)'|`([^`]*)`)\s*[,;]?\s*(?:#.*)?$"#);
        if let Some(groups) = quoted.captures(rest) {
            let (_, [value]) = groups.extract();
            return self.add(&line[..start + 1], value);
        }
        if let Some(quote) = rest.chars().next().filter(|c| ['"', '\''].contains(c)) {
            let inner = rest.trim_start_matches(quote);
            let label = &line[..line.len() - inner.len()];
            if !inner.contains(quote) {
                self.open_quote = Some(quote);
            }
            self.add(label, inner.trim_end_matches([quote, '\\']));
        } else if !pattern!(r"^([|>][+\d-]*|<<-?\w+)$").is_match(rest) {
            // Some readers take ` #` for the start of a comment, and others for part of the value.
            let end = pattern!(r"\s+[#;]|\\$").find(rest).map_or(rest.len(), |comment| comment.start());
            self.add(label, &rest[..end]);
        }
        if rest.starts_with(['{', '[', '"', '\'']) {
            self.read_structure(rest);
        }
    }

    /// Reads JSON, or an inline table or list. A string or word is a name if `:` or `=` follows it, and else a value.
    fn read_structure(&mut self, text: &'a str) {
        let token = pattern!(r#"(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\s"'{}\[\],:=]+))(\s*[:=])?"#);
        let mut name_start = None;
        for groups in token.captures_iter(text) {
            let Some(content) = groups.get(1).or(groups.get(2)).or(groups.get(3)) else { continue };
            if groups.get(4).is_some() {
                self.name = content.as_str();
                name_start = Some(content.start());
            } else {
                let label = match name_start.take() {
                    Some(start) => &text[start..content.start()],
                    None => self.label_before(&text[content.start()..]),
                };
                self.add(label, content.as_str());
            }
        }
    }
}
