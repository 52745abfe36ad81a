//! The value that the shell will give a word, as far as that can be known beforehand.

use std::path::{Path, PathBuf};

use tree_sitter::Node;

use super::args::base_name;
use super::syntax;
use crate::config;
use crate::text::pattern;

/// A glob with this many matches is treated as unknown.
const MAX_MATCHES: usize = 2000;

/// A program's name or one of its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// The word without its quotes. Pieces that are only known at run time keep their source text.
    pub text: String,
    /// Whether `text` is exactly what the program will get.
    pub is_literal: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), is_literal: true }
    }

    pub fn unknown(text: &str) -> Self {
        Self { text: text.to_owned(), is_literal: false }
    }

    /// A word that is derived from this one, and so is known only if this one is.
    pub fn with_text(&self, text: &str) -> Self {
        Self { text: text.to_owned(), is_literal: self.is_literal }
    }
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// A shell variable whose value is known.
pub(super) struct Binding {
    pub name: String,
    pub value: String,
}

/// The words that the adjoining `nodes` become when the shell is in `folder`. A glob may become several.
pub(super) fn expand(nodes: &[Node], source: &str, folder: &Path, binding: Option<&Binding>) -> Vec<Word> {
    let mut builder = WordBuilder {
        folder,
        binding,
        text: String::new(),
        glob: String::new(),
        unquoted: String::new(),
        is_known: true,
    };
    for node in nodes {
        builder.push_node(*node, source);
    }
    builder.finish()
}

struct WordBuilder<'a> {
    folder: &'a Path,
    binding: Option<&'a Binding>,
    text: String,
    /// `text` with its quoted pieces escaped, so that only the others act as a glob.
    glob: String,
    /// The pieces of `text` that stood outside quotes.
    unquoted: String,
    is_known: bool,
}

impl WordBuilder<'_> {
    fn finish(self) -> Vec<Word> {
        let has_brace_expansion = pattern!(r"\{[^{}]*(,|\.\.)[^{}]*\}").is_match(&self.unquoted);
        if !self.is_known {
            return vec![Word::unknown(&self.text)];
        }
        if has_brace_expansion {
            return self.alternatives().unwrap_or_else(|| vec![Word::unknown(&self.text)]);
        }
        if !self.unquoted.contains(['*', '?', '[']) {
            return vec![Word::literal(&self.text)];
        }
        match self.glob_matches() {
            None => vec![Word::unknown(&self.text)],
            // Bash leaves a glob that matches nothing as it is.
            Some(matches) if matches.is_empty() => vec![Word::literal(&self.text)],
            Some(matches) => matches,
        }
    }

    /// The words of a brace expansion, if it is a plain one such as `src/{a,b}.rs`.
    fn alternatives(&self) -> Option<Vec<Word>> {
        let plain = pattern!(r"^([\w./@*+-]*)\{([\w./@*+-]*(?:,[\w./@*+-]*)+)\}([\w./@*+-]*)$");
        let (_, [before, choices, after]) = plain.captures(&self.text)?.extract();
        if self.text != self.unquoted {
            return None;
        }
        let mut words = Vec::new();
        for text in choices.split(',').map(|choice| format!("{before}{choice}{after}")).filter(|text| !text.is_empty())
        {
            words.extend(WordBuilder { glob: text.clone(), unquoted: text.clone(), text, ..*self }.finish());
        }
        Some(words)
    }

    /// Returns `None` if there are too many matches, or the glob has syntax that only bash knows.
    fn glob_matches(&self) -> Option<Vec<Word>> {
        if self.glob.contains("[:") {
            return None;
        }
        let base = if self.glob.starts_with('/') { String::new() } else { format!("{}/", self.folder.display()) };
        // Bash reads `**` as `*`, and `[^a]` as `[!a]`.
        let glob = glob::Pattern::escape(&base) + &pattern!(r"\*{2,}").replace_all(&self.glob, "*").replace("[^", "[!");
        let options = glob::MatchOptions { require_literal_leading_dot: false, ..Default::default() };
        let wants_hidden = self.text.split('/').any(|name| name.starts_with('.') && name != "." && name != "..");
        let mut matches = Vec::new();
        for path in glob::glob_with(&glob, options).ok()?.flatten() {
            let path = path.to_string_lossy();
            let name = path.trim_start_matches(&base);
            if wants_hidden || !base_name(name).starts_with('.') {
                matches.push(Word::literal(name));
            }
            if matches.len() == MAX_MATCHES {
                return None;
            }
        }
        Some(matches)
    }

    fn push_node(&mut self, node: Node, source: &str) {
        let raw = syntax::text(node, source);
        match node.kind() {
            "command_name" | "concatenation" => {
                for child in node.children(&mut node.walk()) {
                    self.push_node(child, source);
                }
            }
            "word" | "number" if !pattern!(r"(^|[^\\])(\\\\)*[$`]").is_match(raw) && node.child_count() == 0 => {
                self.push_bare(raw);
            }
            "==" | "=~" | "test_operator" => self.push_quoted(raw),
            // A dollar at the end of a word, as in `-run=^$`, expands nothing.
            "$" if raw == "$" && source[node.end_byte()..].chars().next().is_none_or(char::is_whitespace) => {
                self.push_quoted(raw);
            }
            "raw_string" => self.push_quoted(raw.get(1..raw.len().saturating_sub(1)).unwrap_or_default()),
            "ansi_c_string" if !raw.contains('\\') => self.push_quoted(raw[1..].trim_matches('\'')),
            "string" => self.push_string(node, source),
            _ => self.push_expansion(raw),
        }
    }

    /// A string in double quotes, which is text with expansions in between.
    fn push_string(&mut self, node: Node, source: &str) {
        let mut text_start = node.start_byte() + 1;
        for expansion in syntax::children(node).into_iter().filter(|child| child.kind() != "string_content") {
            // The grammar may count the white space in front as part of the expansion.
            let start = expansion.start_byte() + syntax::text(expansion, source).find(['$', '`']).unwrap_or(0);
            self.push_double_quoted(source.get(text_start..start).unwrap_or_default());
            self.push_expansion(&source[start..expansion.end_byte()]);
            text_start = expansion.end_byte();
        }
        self.push_double_quoted(source.get(text_start..node.end_byte().saturating_sub(1)).unwrap_or_default());
    }

    fn push_expansion(&mut self, raw: &str) {
        match self.value_of(raw) {
            Some(value) => self.push_quoted(&value.to_string_lossy()),
            None => {
                self.is_known = false;
                self.push_quoted(raw);
            }
        }
    }

    /// The value of `$NAME` or `${NAME}`, for the few variables and substitutions whose values are known.
    fn value_of(&self, expansion: &str) -> Option<PathBuf> {
        let name = expansion.strip_prefix('$')?;
        let name = name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
        match name {
            "HOME" => config::user_home(),
            "PWD" | "(pwd)" => Some(self.folder.to_owned()),
            "(git rev-parse --show-toplevel)" => {
                self.folder.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
            }
            "(nproc)" => std::thread::available_parallelism().ok().map(|count| count.to_string().into()),
            "TMPDIR" => std::env::var_os("TMPDIR").map(PathBuf::from),
            _ => self.binding.filter(|binding| binding.name == name).map(|binding| PathBuf::from(&binding.value)),
        }
    }

    /// Text outside quotes, in which a leading `~`, backslashes and glob characters are special.
    fn push_bare(&mut self, mut raw: &str) {
        if self.text.is_empty()
            && let Some(rest) = raw.strip_prefix('~')
        {
            let is_own_home = rest.is_empty() || rest.starts_with('/');
            self.push_expansion(if is_own_home { "$HOME" } else { "~" });
            raw = rest;
        }
        let mut chars = raw.chars();
        while let Some(c) = chars.next() {
            if c == '\\' {
                self.push_quoted(&chars.next().map(String::from).unwrap_or_default());
            } else {
                self.text.push(c);
                self.glob.push(c);
                self.unquoted.push(c);
            }
        }
    }

    fn push_double_quoted(&mut self, raw: &str) {
        self.push_quoted(&pattern!(r#"\\([$`"\\])|\\\n"#).replace_all(raw, "$1"));
    }

    fn push_quoted(&mut self, text: &str) {
        self.text.push_str(text);
        self.glob.push_str(&glob::Pattern::escape(text));
    }
}
