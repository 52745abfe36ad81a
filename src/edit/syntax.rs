//! Notices an edit that breaks a file's syntax.

use std::path::Path;

use tree_sitter::{Parser, Tree};

use super::Content;

const MAX_PARSED_BYTES: usize = 2 << 20;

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

    pub fn parse(self, source: &str) -> Option<Tree> {
        let grammar = match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok().filter(|()| source.len() <= MAX_PARSED_BYTES)?;
        parser.parse(source, None)
    }
}

/// A warning, if the file parsed before (or is new) and does not now.
pub fn new_error(path: &Path, before: &Content, after: &Content) -> Option<String> {
    let line = first_error(path, &after.bytes().map(|_| after.text())?)?;
    let parsed_before = before.bytes().is_none() || first_error(path, &before.text()).is_none();
    parsed_before.then(|| format!("new syntax error at line {line}"))
}

fn first_error(path: &Path, source: &str) -> Option<usize> {
    match extension(path).as_str() {
        // These allow comments.
        "json"
            if crate::text::pattern!(r"[jt]sconfig|\.vscode|devcontainer").is_match(&path.to_string_lossy())
                && source.contains('/') =>
        {
            None
        }
        "json" => serde_json::from_str::<serde::de::IgnoredAny>(source).err().map(|error| error.line().max(1)),
        "toml" => {
            let start = source.parse::<toml::Table>().err()?.span().map_or(0, |span| span.start);
            Some(source.bytes().take(start).filter(|byte| *byte == b'\n').count() + 1)
        }
        _ => {
            let tree = Language::of(path)?.parse(source)?;
            let mut node = Some(tree.root_node()).filter(|root| root.has_error())?;
            while let Some(child) = node.children(&mut node.walk()).find(|child| child.has_error()) {
                node = child;
            }
            // An error node can swallow many sound statements before the faulty one.
            let first_token = node.children(&mut node.walk()).find(|child| node.is_error() && child.child_count() == 0);
            Some(first_token.unwrap_or(node).start_position().row + 1)
        }
    }
}
