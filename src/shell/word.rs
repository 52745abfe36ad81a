//! The value that the shell will give a word, as far as that can be known beforehand.

use std::path::Path;

use tree_sitter::Node;

use crate::config;
use crate::text::pattern;

/// A glob that matches more is treated as unknown.
const MAX_MATCHES: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// Unquoted. Parts that are only known at run time keep their source text.
    pub text: String,
    pub is_literal: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), is_literal: true }
    }

    pub fn unknown(text: &str) -> Self {
        Self { text: text.to_owned(), is_literal: false }
    }
}

#[derive(Default)]
struct Value<'a> {
    variables: &'a [(String, String)],
    text: String,
    /// `text` with its quoted parts escaped for globbing.
    glob: String,
    unquoted: String,
    unknown: bool,
}

/// The words that adjoining `nodes` become when run in `folder`. `variables` are names with known values.
pub(super) fn expand(nodes: &[Node], source: &str, folder: &Path, variables: &[(String, String)]) -> Vec<Word> {
    let mut value = Value { variables, ..Value::default() };
    for node in nodes.iter() {
        value.push_node(*node, source, folder);
    }
    if value.unknown || pattern!(r"\{[^{}]*(,|\.\.)[^{}]*\}").is_match(&value.unquoted) {
        return vec![Word::unknown(&value.text)];
    }
    if !value.unquoted.contains(['*', '?', '[']) {
        return vec![Word::literal(&value.text)];
    }
    let base = if value.glob.starts_with('/') { String::new() } else { format!("{}/", folder.display()) };
    // Bash reads `**` as `*`, and `[^a]` as `[!a]`.
    let glob = glob::Pattern::escape(&base) + &pattern!(r"\*{2,}").replace_all(&value.glob, "*").replace("[^", "[!");
    let options = glob::MatchOptions { require_literal_leading_dot: false, ..Default::default() };
    let Some(paths) = glob::glob_with(&glob, options).ok().filter(|_| !value.glob.contains("[:")) else {
        return vec![Word::unknown(&value.text)];
    };
    let wants_hidden = value.text.split('/').any(|name| name.starts_with('.') && name != "." && name != "..");
    let names = paths.flatten().map(|path| path.to_string_lossy().trim_start_matches(&base).to_owned());
    let visible = names.filter(|name| wants_hidden || !super::base_name(name).starts_with('.'));
    let matches: Vec<Word> = visible.take(MAX_MATCHES).map(|name| Word::literal(&name)).collect();
    match matches.len() {
        0 => vec![Word::literal(&value.text)],
        MAX_MATCHES => vec![Word::unknown(&value.text)],
        _ => matches,
    }
}

impl Value<'_> {
    fn push_node(&mut self, node: Node, source: &str, folder: &Path) {
        let raw = &source[node.byte_range()];
        match (node.kind(), raw) {
            ("command_name" | "concatenation", _) => {
                for child in node.children(&mut node.walk()) {
                    self.push_node(child, source, folder);
                }
            }
            ("word" | "number", _) if !raw.contains(['$', '`']) && node.child_count() == 0 => self.push_bare(raw),
            ("==" | "=~" | "test_operator", _) => self.push_quoted(raw),
            ("raw_string", _) => self.push_quoted(raw.get(1..raw.len().saturating_sub(1)).unwrap_or_default()),
            ("ansi_c_string", _) if !raw.contains('\\') => self.push_quoted(raw[1..].trim_matches('\'')),
            ("string", _) => {
                let mut from = node.start_byte() + 1;
                for child in node.named_children(&mut node.walk()).filter(|child| child.kind() != "string_content") {
                    let start = child.start_byte() + source[child.byte_range()].find(['$', '`']).unwrap_or(0);
                    self.push_double_quoted(source.get(from..start).unwrap_or_default());
                    self.push_expansion(&source[start..child.end_byte()], folder);
                    from = child.end_byte();
                }
                self.push_double_quoted(source.get(from..node.end_byte().saturating_sub(1)).unwrap_or_default());
            }
            _ => self.push_expansion(raw, folder),
        }
    }

    fn push_expansion(&mut self, raw: &str, folder: &Path) {
        let known = match raw {
            "$HOME" | "${HOME}" => config::user_home(),
            "$PWD" | "${PWD}" => Some(folder.to_owned()),
            "$TMPDIR" | "${TMPDIR}" => std::env::var_os("TMPDIR").map(Into::into),
            _ => {
                let is_meant = |name: &str| raw == format!("${name}") || raw == format!("${{{name}}}");
                self.variables.iter().rfind(|(name, _)| is_meant(name)).map(|(_, value)| value.into())
            }
        };
        self.unknown |= known.is_none();
        self.push_quoted(&known.map_or(raw.to_owned(), |path| path.to_string_lossy().into_owned()));
    }

    fn push_bare(&mut self, mut raw: &str) {
        if let Some(rest) = raw.strip_prefix('~').filter(|_| self.text.is_empty()) {
            let own_home = rest.is_empty() || rest.starts_with('/');
            self.push_expansion(if own_home { "$HOME" } else { "~" }, Path::new(""));
            raw = rest;
        }
        let mut chars = raw.chars();
        while let Some(c) = chars.next() {
            if c == '\\' {
                self.push_quoted(&chars.next().map(String::from).unwrap_or_default());
            } else {
                for text in [&mut self.text, &mut self.glob, &mut self.unquoted] {
                    text.push(c);
                }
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
