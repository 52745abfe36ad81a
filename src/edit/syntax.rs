//! Notices an edit that breaks a file's syntax.

use std::path::Path;

use tree_sitter::{Parser, Tree};

use super::Content;
use crate::logging::LogError;
use crate::text::pattern;

const MAX_PARSED_BYTES: usize = 2 << 20;

/// A language for which a tree-sitter grammar is built in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match extension(path).as_str() {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            _ => return None,
        })
    }

    /// Returns `None` for a source that is too large.
    pub fn parse(self, source: &str) -> Option<Tree> {
        if source.len() > MAX_PARSED_BYTES {
            return None;
        }
        let grammar = match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).log_error("cannot load a grammar")?;
        parser.parse(source, None)
    }
}

/// A warning if the file has a syntax error, unless it had one before.
pub fn new_error(path: &Path, before: &Content, after: &Content) -> Option<String> {
    let line = first_error_line(path, after)?;
    if first_error_line(path, before).is_some() {
        return None;
    }
    Some(format!("new syntax error at line {line}"))
}

/// Lines count from 1.
fn first_error_line(path: &Path, content: &Content) -> Option<usize> {
    let source = crate::text::decode(content.bytes()?);
    match extension(path).as_str() {
        "json" => {
            let allows_comments = pattern!(r"[jt]sconfig|\.vscode|devcontainer").is_match(&path.to_string_lossy());
            if allows_comments && source.contains('/') {
                return None;
            }
            serde_json::from_str::<serde::de::IgnoredAny>(&source).err().map(|error| error.line().max(1))
        }
        "toml" => {
            let start = source.parse::<toml::Table>().err()?.span().map_or(0, |span| span.start);
            Some(source.bytes().take(start).filter(|byte| *byte == b'\n').count() + 1)
        }
        _ => first_error_in_tree(&Language::of(path)?.parse(&source)?),
    }
}

fn first_error_in_tree(tree: &Tree) -> Option<usize> {
    let mut node = tree.root_node();
    if !node.has_error() {
        return None;
    }
    while let Some(child) = node.children(&mut node.walk()).find(|child| child.has_error()) {
        node = child;
    }
    // An error node can hold many sound statements before the faulty one, which starts at the first loose token.
    if node.is_error()
        && let Some(token) = node.children(&mut node.walk()).find(|child| child.child_count() == 0)
    {
        node = token;
    }
    Some(node.start_position().row + 1)
}
