//! Works out, for each hunk of one source file, which probes must run for the hunk to count as exercised.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffOp};
use tree_sitter::Node;

use super::tokens::{Token, tokenize};
use crate::edit::Run;
use crate::lang::{Place, ProbeMap, Site};
use crate::text::pattern;

/// A declaration is followed to this many of the statements that use it.
const MAX_USES: usize = 30;

/// What decides a hunk's state.
#[derive(Default)]
pub struct Needs {
    /// The sites of its changed statements. All of them must run.
    pub statements: Vec<Site>,
    /// For each changed declaration, the sites that use it. One of them must run.
    pub declarations: Vec<Vec<Site>>,
    /// Whether it changes code that may not run, and that no probe can be put into.
    pub has_opaque_code: bool,
}

/// The two versions of a source file.
pub struct ParsedEdit<'tree> {
    map: &'tree ProbeMap<'tree>,
    old: Vec<Token<'tree>>,
    new: Vec<Token<'tree>>,
    /// The new file's tokens, with those of any tests that it holds. A test that uses a declaration shows that it works.
    new_with_tests: Vec<Token<'tree>>,
}

impl<'tree> ParsedEdit<'tree> {
    /// Each version comes with the byte ranges of the tests within it, which are left out.
    pub fn new(
        old: &ProbeMap<'tree>,
        old_tests: &[Range<usize>],
        new: &'tree ProbeMap<'tree>,
        new_tests: &[Range<usize>],
    ) -> Self {
        let outside = |map: &ProbeMap<'tree>, tests: &[Range<usize>]| {
            let mut tokens = tokenize(map);
            tokens.retain(|token| !tests.iter().any(|test| test.contains(&token.bytes.start)));
            tokens
        };
        Self { map: new, old: outside(old, old_tests), new: outside(new, new_tests), new_with_tests: tokenize(new) }
    }

    /// Returns `None` if the hunk changes only comments or layout.
    pub fn needs(&self, hunk: &[Run]) -> Option<Needs> {
        let (first, last) = (hunk.first()?, hunk.last()?);
        let old = keys(on_lines(&self.old, &(first.old.start..last.old.end)));
        if old == keys(on_lines(&self.new, &(first.new.start..last.new.end))) {
            return None;
        }
        let mut needs = Needs::default();
        let mut declarations = HashSet::new();
        for run in hunk {
            for place in self.changed_places(run) {
                match place {
                    Place::Site(site) if !needs.statements.contains(&site) => needs.statements.push(site),
                    Place::Declaration(node) if declarations.insert(declared_names(node, self.map.source())) => {
                        needs.declarations.push(self.uses_of(node));
                    }
                    Place::Opaque => needs.has_opaque_code = true,
                    _ => {}
                }
            }
        }
        Some(needs)
    }

    fn changed_places(&self, run: &Run) -> Vec<Place<'tree>> {
        let old = on_lines(&self.old, &run.old);
        let new = on_lines(&self.new, &run.new);
        if keys(old) == keys(new) {
            return Vec::new();
        }
        if new.is_empty() {
            // That the code around a deleted function runs says nothing of who called it.
            let kind = old[0].node.parent().map_or("", |parent| parent.kind());
            if pattern!("^(function|method|class|decorator|singleton_method)(_definition|_declaration|_item)?$")
                .is_match(kind)
            {
                return Vec::new();
            }
            return vec![self.place_of_deletion(old, run.new.start)];
        }
        let mut is_changed = vec![false; new.len()];
        for operation in similar::capture_diff_slices(Algorithm::Myers, &keys(old), &keys(new)) {
            if !matches!(operation, DiffOp::Equal { .. }) {
                is_changed[operation.new_range()].fill(true);
            }
        }
        // Probe the first token of each changed line, and each token that has itself changed.
        let mut counted: Vec<&Token> = Vec::new();
        for (token, is_changed) in new.iter().zip(is_changed).filter(|(token, _)| !token.is_punctuation()) {
            if is_changed || counted.last().is_none_or(|last| last.first_line != token.first_line) {
                counted.push(token);
            }
        }
        if counted.is_empty() && old.iter().any(|token| !token.is_punctuation()) {
            return vec![self.place_of_deletion(old, run.new.start)];
        }
        if counted.is_empty() {
            counted.extend(new);
        }
        counted.into_iter().map(|token| self.map.place_of(token.node)).collect()
    }

    /// Finds where deleted code would have run: at a neighbouring statement with the same indentation.
    fn place_of_deletion(&self, deleted: &[Token], line_after: usize) -> Place<'tree> {
        let column = deleted.first().map_or(0, |token| token.node.start_position().column);
        let split = self.new.partition_point(|token| token.last_line < line_after);
        let (next, previous) = (self.new.get(split), split.checked_sub(1).map(|index| &self.new[index]));
        for neighbour in [next, previous].into_iter().flatten() {
            let mut ancestors = std::iter::successors(Some(neighbour.node), Node::parent);
            if let Some(sibling) =
                ancestors.find(|node| self.map.is_statement(*node) && node.start_position().column == column)
            {
                return Place::Site(self.map.site_before(sibling));
            }
        }
        // It was part of something larger, such as an entry of a list or all that a block held.
        let around = match (previous, next) {
            (Some(previous), Some(next)) => {
                self.map.root().descendant_for_byte_range(previous.bytes.start, next.bytes.end)
            }
            _ => None,
        };
        self.map.place_of(around.unwrap_or(self.map.root()))
    }

    /// Returns the sites that name the declaration. One with no name, such as an import, is used by the whole file.
    fn uses_of(&self, declaration: Node) -> Vec<Site> {
        let names = declared_names(declaration, self.map.source());
        if names.is_empty() {
            return self.map.entries();
        }
        let mut sites = Vec::new();
        for token in self.new_with_tests.iter().filter(|token| names.contains(&token.text)) {
            if let Place::Site(site) = self.map.place_of(token.node)
                && !sites.contains(&site)
                && sites.len() < MAX_USES
            {
                sites.push(site);
            }
        }
        sites
    }
}

fn on_lines<'a, 'tree>(tokens: &'a [Token<'tree>], lines: &Range<usize>) -> &'a [Token<'tree>] {
    let start = tokens.partition_point(|token| token.last_line < lines.start);
    let count = tokens[start..].iter().take_while(|token| token.is_on(lines)).count();
    &tokens[start..start + count]
}

fn keys<'tree>(tokens: &[Token<'tree>]) -> Vec<(&'tree str, usize)> {
    tokens.iter().map(Token::key).collect()
}

/// Returns the name that the innermost declaration around `node` gives, and for a field or a variant its type's too.
fn declared_names<'source>(node: Node, source: &'source str) -> Vec<&'source str> {
    // In `const x = 1`, the keyword lies beside the node that has the name.
    let beside = node.next_named_sibling().into_iter().filter(|_| !node.is_named());
    let candidates = beside.chain(std::iter::successors(Some(node), Node::parent));
    let mut names: Vec<&str> = Vec::new();
    for candidate in candidates {
        let kind = candidate.kind();
        if kind.contains("import") || kind.starts_with("use_") {
            return Vec::new();
        }
        let is_container = ["mod_item", "class_declaration", "preproc_ifdef"].contains(&kind);
        let is_reference =
            ["identifier", "type", "expression", "invocation", "annotation"].iter().any(|end| kind.ends_with(end));
        if is_container || is_reference {
            continue;
        }
        let named = |node: &Node<'_>| {
            node.child_by_field_name("name").is_some() || node.child_by_field_name("declarator").is_some()
        };
        let mut name = candidate;
        while named(&name) {
            name = name.child_by_field_name("declarator").or_else(|| name.child_by_field_name("name")).unwrap_or(name);
        }
        if name != candidate && !names.contains(&&source[name.byte_range()]) {
            names.push(&source[name.byte_range()]);
        }
    }
    names
}
