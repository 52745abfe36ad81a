//! Questions about bash's syntax tree, above all where the tree cannot be trusted to match what bash will do.

use tree_sitter::{Node, Parser, Tree};

use super::args::is_one_of;
use crate::logging::LogError;
use crate::text::pattern;

const MAX_SOURCE_BYTES: usize = 120_000;

/// Kinds of node that do nothing themselves, although a substitution inside one may.
const INERT_KINDS: &str = "comment word number string string_content raw_string ansi_c_string concatenation
    command_name regex simple_expansion expansion arithmetic_expansion brace_expression variable_name
    special_variable_name variable_assignments test_command test_operator unary_expression binary_expression
    extglob_pattern parenthesized_expression herestring_redirect file_descriptor heredoc_content";

pub const UNPARSED: &str = "it could not be parsed as a shell command";

/// Returns `None` for a source that is too long.
pub fn tree(source: &str) -> Option<Tree> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).log_error("cannot load the grammar of bash")?;
    parser.parse(source, None)
}

/// Whether the source has a syntax error, or white space that the grammar and bash split differently.
pub fn is_doubtful(tree: &Tree, source: &str) -> bool {
    let odd_spacing = pattern!(r"[[\p{Cc}\p{Z}\x{feff}\x{200b}\x{2060}]&&[^ \t\n]]|\S\\\n\S|\n\\");
    let before_heredoc = source.split_once("<<").map_or(source, |(before, _)| before);
    tree.root_node().has_error() || odd_spacing.is_match(before_heredoc) || source.contains(['\r', '\0'])
}

/// Says why, if bash may run something at this node that the tree does not show.
pub fn why_misread(node: Node, source: &str) -> Option<&'static str> {
    let text = text(node, source);
    let before = &source[..node.start_byte()];
    match node.kind() {
        // To bash, a `#` in the middle of a word starts no comment.
        "comment" if !before.is_empty() && !before.ends_with([' ', '\t', '\n', ';']) => Some(UNPARSED),
        "word" | "regex" | "extglob_pattern" | "string_content"
            if pattern!(r"(^|[^\\])(\\\\)*(`|\$\()").is_match(text) =>
        {
            Some("it has a substitution that could not be parsed")
        }
        "command_substitution" if text.starts_with('`') && text.contains('\\') => {
            Some("it has escapes inside backticks")
        }
        _ => None,
    }
}

/// Whether the node neither sets nor runs anything, apart from what its children do.
pub fn is_inert(node: Node, source: &str) -> bool {
    let text = text(node, source);
    // Arithmetic evaluates the values of variables as code, and some forms of `${…}` assign or evaluate.
    match node.kind() {
        "expansion" => pattern!(r"^\$\{#?\w+((:?[-+]|##?|%%?)[\w ./*-]*)?\}$").is_match(text),
        "arithmetic_expansion" => !text[1..].contains(|c: char| c.is_alphabetic() || "$_`".contains(c)),
        "test_command" => !pattern!(r"-v\b|^\[\[(?s:.*)-(eq|ne|lt|le|gt|ge)\b").is_match(text),
        kind => is_one_of(kind, INERT_KINDS),
    }
}

/// Whether the body of an unquoted here-document has a substitution for which the tree has no node.
pub fn hides_substitution(body: Node, source: &str) -> bool {
    let text = text(body, source);
    let parsed = children(body).iter().filter(|child| child.kind() == "command_substitution").count();
    text.contains('`') || text.matches("$(").count() > parsed
}

pub fn text<'a>(node: Node, source: &'a str) -> &'a str {
    &source[node.byte_range()]
}

/// The named children, which leaves out punctuation and keywords.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

pub fn child_of_kind<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    children(node).into_iter().find(|child| child.kind() == kind)
}

pub fn field<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

pub fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk()).any(|child| child.kind() == token)
}
