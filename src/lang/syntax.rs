//! Parses source files, and finds the tests in them with tree-sitter queries.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tree_sitter::{Node, Parser, Query, QueryCursor, StreamingIterator, Tree};

use super::probes::{ProbeMap, Probes};
use super::{is_listed, paths};
use crate::logging::LogError;
use crate::text::pattern;

const MAX_PARSED_BYTES: usize = 2 << 20;

/// The syntax of the files with certain extensions.
pub struct Grammar {
    pub name: &'static str,
    pub(super) extensions: &'static str,
    pub(super) language: fn() -> tree_sitter::Language,
    /// Whether a parse error shows a fault in the file. In C it does not, as macros can stand for any syntax.
    pub is_exact: bool,
    /// A query with these captures:
    ///
    /// - `@test` is a test, with its `@name` and, if it has one, its `@body`.
    /// - `@skip` skips each test that it lies in or around.
    /// - `@only` skips each test that it does not lie in or around.
    /// - `@embedded` is test code within a source file.
    pub(super) tests: &'static str,
    pub(super) probes: &'static Probes,
    /// Finds test code that a query cannot, such as the examples in doc comments.
    pub(super) doc_tests: fn(Node, &str) -> Vec<Range<usize>>,
}

/// A test as it is written in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestCase {
    /// The function's name or the title, without any class or suite around it.
    pub name: String,
    /// Its bytes in the file, with its attributes and decorators.
    pub range: Range<usize>,
    /// How many marks or calls can skip it. One under a condition counts too, so compare this with its old value.
    pub skips: usize,
    /// Whether its body does nothing, or starts by returning.
    pub is_empty: bool,
    /// How many assertions it holds that could fail.
    pub assertions: usize,
}

impl Grammar {
    /// Returns `None` for a source that is too large.
    pub fn parse(&self, source: &str) -> Option<Tree> {
        if source.len() > MAX_PARSED_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&(self.language)()).log_error("cannot load a grammar")?;
        parser.parse(source, None)
    }

    /// Finds the places in a parsed file where probes can go.
    pub fn probe_map<'tree>(&self, tree: &'tree Tree, source: &'tree str) -> Option<ProbeMap<'tree>> {
        Some(ProbeMap::new(self.probes, self.query(self.probes.query)?.as_ref(), tree, source))
    }

    /// Compiling a query takes up to a tenth of a second, so each is kept.
    fn query(&self, text: &'static str) -> Option<Arc<Query>> {
        static COMPILED: Mutex<BTreeMap<(&str, &str), Arc<Query>>> = Mutex::new(BTreeMap::new());
        let mut compiled = COMPILED.lock();
        let key = (self.name, text);
        if let Some(query) = compiled.get(&key) {
            return Some(query.clone());
        }
        let query = Arc::new(Query::new(&(self.language)(), text).log_error("cannot compile a query")?);
        compiled.insert(key, query.clone());
        Some(query)
    }
}

pub fn grammar(path: &Path) -> Option<&'static Grammar> {
    let extension = paths::extension(path);
    super::of(path)?.grammars.iter().find(|grammar| is_listed(&extension, grammar.extensions))
}

/// Returns the file's syntax tree, or `None` if there is no grammar for it or it is too large.
pub fn parse(path: &Path, source: &str) -> Option<Tree> {
    grammar(path)?.parse(source)
}

/// Returns the tests in a file, in order, or `None` if that cannot be told. The path is relative to the workspace.
pub fn tests(relative: &Path, source: &str) -> Option<Vec<TestCase>> {
    let Outline { mut tests, embedded } = Outline::read(relative, source)?;
    if !paths::is_test(relative) {
        tests.retain(|test| embedded.iter().any(|code| overlaps(code, &test.range)));
    }
    Some(tests)
}

/// Returns the byte ranges of the test code within a source file, in order and without overlaps.
pub fn embedded_tests(path: &Path, source: &str) -> Vec<Range<usize>> {
    Outline::read(path, source).map(|outline| outline.embedded).unwrap_or_default()
}

/// What a grammar's query finds in a file.
struct Outline {
    tests: Vec<TestCase>,
    embedded: Vec<Range<usize>>,
}

impl Outline {
    fn read(path: &Path, source: &str) -> Option<Self> {
        let grammar = grammar(path)?;
        let tree = grammar.parse(source)?;
        let query = grammar.query(grammar.tests)?;
        let mut tests = Vec::new();
        let mut embedded = (grammar.doc_tests)(tree.root_node(), source);
        let mut skips = Vec::new();
        let mut focused = Vec::new();
        let mut cursor = QueryCursor::new();
        let mut matches = cursor.matches(&query, tree.root_node(), source.as_bytes());
        while let Some(found) = matches.next() {
            let capture = |name| found.nodes_for_capture_index(query.capture_index_for_name(name)?).next();
            if let (Some(test), Some(name)) = (capture("test"), capture("name")) {
                tests.push(test_case(test, name, capture("body"), source));
            }
            embedded.extend(capture("embedded").map(with_attributes));
            skips.extend(capture("skip").map(|node| node.byte_range()));
            focused.extend(capture("only").map(|node| node.byte_range()));
        }
        tests.sort_by_key(|test| test.range.start);
        tests.dedup_by_key(|test| test.range.start);
        for test in &mut tests {
            let is_left_out = !focused.is_empty() && !focused.iter().any(|only| overlaps(only, &test.range));
            test.skips = skips.iter().filter(|skip| overlaps(skip, &test.range)).count() + usize::from(is_left_out);
        }
        Some(Self { tests, embedded: merge(embedded) })
    }
}

fn test_case(test: Node, name: Node, body: Option<Node>, source: &str) -> TestCase {
    TestCase {
        name: source[name.byte_range()].trim_matches(['\'', '"', '`']).to_owned(),
        range: with_attributes(test),
        skips: 0,
        is_empty: body.is_some_and(|body| does_nothing(body, source)),
        assertions: descendants(test).filter(|node| is_assertion(*node, source)).count(),
    }
}

/// Extends a node's range over the attributes and decorators before it, which some grammars keep apart from it.
fn with_attributes(node: Node) -> Range<usize> {
    let mut range = node.byte_range();
    let mut previous = node.prev_named_sibling();
    while let Some(sibling) = previous {
        if matches!(sibling.kind(), "attribute_item" | "decorator") {
            range.start = sibling.start_byte();
        } else if !sibling.is_extra() {
            break;
        }
        previous = sibling.prev_named_sibling();
    }
    range
}

/// Whether a test's body, or the definition of a test that has no body, runs nothing.
fn does_nothing(body: Node, source: &str) -> bool {
    let mut cursor = body.walk();
    let is_header =
        |node: &Node| ["name", "parameters"].iter().any(|field| body.child_by_field_name(field) == Some(*node));
    let statements = body.named_children(&mut cursor).filter(|node| !node.is_extra() && !is_header(node));
    for statement in statements {
        let text = &source[statement.byte_range()];
        if matches!(statement.kind(), "statement_list" | "body_statement" | "block_body") {
            return does_nothing(statement, source);
        }
        if pattern!(r"^return( None| undefined| Ok\(\(\)\))?\s*;?$").is_match(text.trim()) {
            return true;
        }
        let is_docstring = statement
            .named_child(0)
            .is_some_and(|only| only.kind() == "string" && only.byte_range() == statement.byte_range());
        if !is_docstring && !matches!(text.trim(), "pass" | "..." | ";" | "Ok(())") {
            return false;
        }
    }
    true
}

/// Whether a node is an assertion that could fail. One whose arguments are all constants does not count.
fn is_assertion(node: Node, source: &str) -> bool {
    let kind = node.kind();
    if kind == "assert_statement" {
        return descendants(node).any(is_variable);
    }
    if !(kind.ends_with("call_expression") || kind.ends_with("_invocation") || kind == "call") {
        return false;
    }
    let last_child = || node.named_children(&mut node.walk()).last();
    let Some(arguments) = node.child_by_field_name("arguments").or_else(last_child) else { return false };
    // In `expect(a).toBe(b)`, only the call of `expect` counts.
    let callee = source[node.start_byte()..arguments.start_byte()].rsplit(')').next().unwrap_or_default();
    let always_fails = pattern!(r"(?i)(^|\.|->)(fail(now)?|flunk|panic!)\s*$|^[tb]\.(Fatal|Error)f?$");
    let asserts =
        pattern!(r"(?i)assert|refute|expect\b|^expect_|should|must_|raises|^(require|check)(\.|_|$)|^t\.\w+$");
    let is_helper = pattern!(r"^t\.(Run|Log|Skip|Helper|Parallel|Cleanup|test|plan|end)|\.expect$");
    always_fails.is_match(callee)
        || (asserts.is_match(callee) && !is_helper.is_match(callee) && descendants(arguments).any(is_variable))
}

fn is_variable(node: Node) -> bool {
    node.kind().ends_with("identifier") || matches!(node.kind(), "name" | "constant" | "instance_variable")
}

/// Returns a node and all the nodes below it, in the order of the source.
pub(super) fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut pending = vec![node];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        let first_child = pending.len();
        pending.extend(node.named_children(&mut node.walk()));
        pending[first_child..].reverse();
        Some(node)
    })
}

fn overlaps(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

fn merge(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

#[cfg(test)]
#[path = "syntax_tests.rs"]
mod syntax_tests;
