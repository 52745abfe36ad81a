//! Splits a file into the tokens that matter to its meaning, so that comments and layout drop out of a comparison.

use std::ops::Range;

use tree_sitter::Node;

use crate::lang::ProbeMap;

/// A word, a sign or a piece of a string.
pub struct Token<'tree> {
    pub node: Node<'tree>,
    pub text: &'tree str,
    pub bytes: Range<usize>,
    /// The indexes of its first and last lines.
    pub first_line: usize,
    pub last_line: usize,
    /// How many statements are around it. In Python, a change of this alone is a change of meaning.
    depth: usize,
}

impl<'tree> Token<'tree> {
    /// Returns what two versions are compared by. The kind of quotes around a string is layout.
    pub fn key(&self) -> (&'tree str, usize) {
        (if self.text == "'" { "\"" } else { self.text }, self.depth)
    }

    /// Whether it only opens, closes or separates. Such a token says little about which statement has changed.
    pub fn is_punctuation(&self) -> bool {
        matches!(self.text, "{" | "}" | "(" | ")" | "[" | "]" | ";" | "," | ":" | "end")
    }

    /// Whether it touches these lines. For an empty range, that is whether it runs across the place.
    pub fn is_on(&self, lines: &Range<usize>) -> bool {
        self.first_line < lines.end && self.last_line >= lines.start
    }
}

/// Returns the file's tokens in order.
pub fn tokenize<'tree>(map: &ProbeMap<'tree>) -> Vec<Token<'tree>> {
    let source = map.source();
    let mut tokens: Vec<Token> = Vec::new();
    let mut pending = vec![(map.root(), 0)];
    while let Some((node, depth)) = pending.pop() {
        if map.is_prose(node) {
            continue;
        }
        let depth = depth + usize::from(map.is_statement(node));
        let children: Vec<Node> = node.children(&mut node.walk()).collect();
        if children.is_empty() || has_text_of_its_own(node, &children, source) {
            let text = &source[node.byte_range()];
            // A token that ends with a line break has nothing on the line after it.
            let last_line = node.end_position().row - usize::from(text.ends_with('\n'));
            if !text.trim().is_empty() || node.is_named() && !text.is_empty() && node.parent().is_some() {
                tokens.push(Token {
                    node,
                    text,
                    bytes: node.byte_range(),
                    first_line: node.start_position().row,
                    last_line,
                    depth,
                });
            }
        } else {
            pending.extend(children.into_iter().rev().map(|child| (child, depth)));
        }
    }
    without_trailing_commas(tokens)
}

/// Whether a node holds text that none of its children does, as a string with an escape in it may.
fn has_text_of_its_own(node: Node, children: &[Node], source: &str) -> bool {
    if !node.kind().contains("string") && !node.kind().contains("content") {
        return false;
    }
    let in_children: usize = children.iter().map(|child| child.byte_range().len()).sum();
    // Strings that are merely written side by side have only layout between them.
    in_children < source[node.byte_range()].len() && !node.kind().contains("concatenated")
}

/// Formatters add and remove these. In a tuple of one they have a meaning, so there they stay.
fn without_trailing_commas(tokens: Vec<Token>) -> Vec<Token> {
    let mut kept: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        let follows_comma = kept.last().is_some_and(|last| {
            last.text == ","
                && last.node.parent().is_some_and(|list| !list.kind().contains("tuple") || list.named_child_count() > 1)
        });
        if follows_comma && matches!(token.text, ")" | "]" | "}") {
            kept.pop();
        }
        kept.push(token);
    }
    kept
}
