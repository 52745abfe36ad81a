//! Notices an edit that breaks a file's syntax.

use std::path::Path;

use tree_sitter::Tree;

use super::Content;
use crate::lang;
use crate::text::pattern;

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
    match path.extension()?.to_string_lossy().to_lowercase().as_str() {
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
        _ => first_error_in_tree(&lang::grammar(path).filter(|grammar| grammar.is_exact)?.parse(&source)?),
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
