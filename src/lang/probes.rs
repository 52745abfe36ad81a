//! Puts probes into source code. A probe creates an empty file, its *mark*, the first time that it runs.
//!
//! A probe goes on the line that it is for, wherever the language allows, since some tests check line numbers.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tree_sitter::{Node, Query, QueryCursor, StreamingIterator, Tree};

use super::syntax::descendants;

/// How to probe one language. In the templates, `{id}` is the probe's number and `{mark}` is the path of its mark.
pub struct Probes {
    /// A query with these captures:
    ///
    /// - `@statement` can have a probe put before it.
    /// - `@guard` runs its body only when it is entered, as a function or a `case` does.
    /// - `@bare` is a statement with no block around it, and `@value` is an expression that may not be evaluated.
    /// - `@opaque` may not run either, and has no room for a probe.
    /// - `@declaration` holds no code that runs, or only code that runs at compile time.
    /// - `@first` must stay first in its block, and `@own_line` must start its line.
    /// - `@prose` is documentation that the grammar does not call a comment.
    /// - `@header` is followed by the header, which otherwise starts the file.
    pub(super) query: &'static str,
    /// The probe as a statement, with its terminator.
    pub(super) statement: &'static str,
    /// What goes before and after a `@value`. Without them, it is put in braces with the statement, as a `@bare` is.
    pub(super) around_value: Option<(&'static str, &'static str)>,
    /// What a probed file needs once.
    pub(super) header: &'static str,
    /// What each probe needs at the end of the file.
    pub(super) footer: &'static str,
    /// A pattern for code that asks whether it is running under a test.
    pub(super) looks_for_runner: &'static str,
}

impl Probes {
    /// The value of each field that a language leaves out.
    pub(super) const DEFAULT: Self =
        Self { query: "", statement: "", around_value: None, header: "", footer: "", looks_for_runner: "" };
}

/// A place in a file where a probe can go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// The probe is a statement at this offset, between two pieces of glue.
    At {
        offset: usize,
        before: String,
        after: String,
    },
    AroundStatement(Range<usize>),
    AroundValue(Range<usize>),
}

/// What must run for a piece of source to have run.
pub enum Place<'tree> {
    Site(Site),
    /// It is in this declaration, which never runs itself.
    Declaration(Node<'tree>),
    /// No probe can tell.
    Opaque,
}

/// One parsed file, with the nodes that its language's query has captured.
pub struct ProbeMap<'tree> {
    probes: &'static Probes,
    root: Node<'tree>,
    source: &'tree str,
    captures: HashMap<String, HashSet<usize>>,
    header_offset: usize,
}

impl<'tree> ProbeMap<'tree> {
    pub(super) fn new(probes: &'static Probes, query: &Query, tree: &'tree Tree, source: &'tree str) -> Self {
        let mut captures: HashMap<String, HashSet<usize>> = HashMap::new();
        let mut header_offset = source.len() - source.trim_start_matches('\u{feff}').len();
        let mut cursor = QueryCursor::new();
        let mut matches = cursor.matches(query, tree.root_node(), source.as_bytes());
        while let Some(found) = matches.next() {
            for (index, name) in (0..).zip(query.capture_names()) {
                for node in found.nodes_for_capture_index(index).filter(|node| !node.is_extra()) {
                    captures.entry((*name).to_owned()).or_default().insert(node.id());
                    if *name == "header" {
                        header_offset = node.end_byte();
                    }
                }
            }
        }
        Self { probes, root: tree.root_node(), source, captures, header_offset }
    }

    pub fn root(&self) -> Node<'tree> {
        self.root
    }

    pub fn source(&self) -> &'tree str {
        self.source
    }

    pub fn looks_for_runner(&self) -> &'static str {
        self.probes.looks_for_runner
    }

    fn is(&self, capture: &str, node: Node) -> bool {
        self.captures.get(capture).is_some_and(|nodes| nodes.contains(&node.id()))
    }

    pub fn is_statement(&self, node: Node) -> bool {
        self.is("statement", node) && !is_attribute(node)
    }

    /// Whether a node is a comment or the like. A comment that instructs the compiler is not.
    pub fn is_prose(&self, node: Node) -> bool {
        let is_comment = node.kind().contains("comment") && !self.source[node.byte_range()].starts_with("//go:");
        is_comment || self.is("prose", node)
    }

    /// Finds the innermost thing around `node` that may or may not run.
    pub fn place_of(&self, node: Node<'tree>) -> Place<'tree> {
        let ancestors = || std::iter::successors(Some(node), Node::parent);
        // An attribute belongs to what it stands before, although some grammars make it a sibling.
        if let Some(attribute) = ancestors().find(|node| is_attribute(*node))
            && let Some(next) = attribute.next_named_sibling()
        {
            return self.place_of(next);
        }
        if let Some(declaration) = ancestors().filter(|node| self.is("declaration", unwrapped(*node))).last() {
            return Place::Declaration(unwrapped(declaration));
        }
        for node in ancestors() {
            if self.is("guard", unwrapped(node))
                && let Some(site) = self.entry_of(unwrapped(node))
            {
                return Place::Site(site);
            }
            if self.is("opaque", node) {
                return Place::Opaque;
            }
            if self.is_statement(node) {
                return Place::Site(self.before(node, conditions_of(node, self.source)));
            }
            if let Some(site) = self.around(node) {
                return Place::Site(site);
            }
        }
        Place::Declaration(node)
    }

    /// Returns the site that runs when control reaches a statement, whatever that statement is.
    pub fn site_before(&self, statement: Node) -> Site {
        self.before(statement, String::new())
    }

    /// Returns the entry of each outermost function in the file.
    pub fn entries(&self) -> Vec<Site> {
        let mut entries = Vec::new();
        let mut skipped_to = 0;
        for node in descendants(self.root) {
            if node.start_byte() < skipped_to {
                continue;
            }
            if self.is("declaration", node) {
                skipped_to = node.end_byte();
            } else if self.is("guard", node) {
                entries.extend(self.entry_of(node));
                skipped_to = node.end_byte();
            }
        }
        entries
    }

    /// Returns the site that runs when a guard is entered, or `None` if it has no body to hold one.
    fn entry_of(&self, guard: Node) -> Option<Site> {
        // In a `case`, the field names only the first of several statements.
        let body = guard.child_by_field_name("body").unwrap_or(guard);
        for node in descendants(body).filter(|node| *node != guard) {
            if self.is_statement(node) {
                return Some(self.site_before(node));
            }
            if let Some(site) = self.around(node) {
                return Some(site);
            }
        }
        if self.source[body.byte_range()].starts_with('{') {
            Some(Site::At { offset: body.start_byte() + 1, before: String::new(), after: String::new() })
        } else {
            None
        }
    }

    fn around(&self, node: Node) -> Option<Site> {
        if self.is("bare", node) {
            Some(Site::AroundStatement(node.byte_range()))
        } else if self.is("value", node) {
            Some(Site::AroundValue(node.byte_range()))
        } else {
            None
        }
    }

    fn before(&self, mut statement: Node, conditions: String) -> Site {
        while self.is("first", statement) {
            match next_code_sibling(statement) {
                Some(next) => statement = next,
                None => return Site::At { offset: statement.end_byte(), before: ";".to_owned(), after: String::new() },
            }
        }
        let start = attributes_of(statement).last().unwrap_or(statement);
        let mut after = String::new();
        if self.is("own_line", statement) {
            let indentation = &self.source[start.start_byte() - start.start_position().column..start.start_byte()];
            after = format!("\n{}", indentation.trim_start_matches('\u{feff}'));
        }
        Site::At { offset: start.start_byte(), before: conditions, after }
    }

    /// Returns the source with a probe at each site. A probe's mark is the file in `marks` that has its number as name.
    pub fn instrument(&self, sites: &[(usize, Site)], marks: &str) -> String {
        let Probes { statement, around_value, header, footer, .. } = *self.probes;
        let mut insertions = vec![Insertion::opening(self.header_offset..usize::MAX, header.to_owned())];
        let mut footers = String::new();
        for (id, site) in sites {
            let fill =
                |template: &str| template.replace("{mark}", &format!("{marks}/{id}")).replace("{id}", &id.to_string());
            footers += &fill(footer);
            let (range, opening, closing) = match (site, around_value) {
                (Site::At { offset, before, after }, _) => {
                    let probe = format!("{before}{}{after}", fill(statement));
                    insertions.push(Insertion::opening(*offset..usize::MAX - 1, probe));
                    continue;
                }
                (Site::AroundValue(range), Some((opening, closing))) => (range, fill(opening), closing),
                (Site::AroundStatement(range) | Site::AroundValue(range), _) => {
                    (range, format!("{{{}", fill(statement)), "}")
                }
            };
            insertions.push(Insertion::opening(range.clone(), opening));
            insertions.push(Insertion::closing(range.clone(), closing.to_owned()));
        }
        insertions
            .sort_by_key(|insertion| (insertion.offset, insertion.is_opening, std::cmp::Reverse(insertion.other_end)));

        let mut probed = String::new();
        let mut copied_to = 0;
        for Insertion { offset, text, .. } in insertions {
            probed += &self.source[copied_to..offset];
            probed += &text;
            copied_to = offset;
        }
        probed + &self.source[copied_to..] + &footers
    }
}

/// Text to be put into the source. Where several meet, ranges close before others open, and nest properly.
struct Insertion {
    offset: usize,
    is_opening: bool,
    other_end: usize,
    text: String,
}

impl Insertion {
    fn opening(range: Range<usize>, text: String) -> Self {
        Self { offset: range.start, is_opening: true, other_end: range.end, text }
    }

    fn closing(range: Range<usize>, text: String) -> Self {
        Self { offset: range.end, is_opening: false, other_end: range.start, text }
    }
}

/// Looks through `export` and decorators to what they stand before.
fn unwrapped(node: Node<'_>) -> Node<'_> {
    node.child_by_field_name("declaration").or_else(|| node.child_by_field_name("definition")).unwrap_or(node)
}

fn is_attribute(node: Node) -> bool {
    node.kind() == "attribute_item"
}

fn next_code_sibling(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::successors(node.next_named_sibling(), Node::next_named_sibling).find(|next| !next.is_extra())
}

/// Returns the attributes before a statement, the nearest first.
fn attributes_of(statement: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let earlier = std::iter::successors(statement.prev_named_sibling(), Node::prev_named_sibling);
    earlier.filter(|node| !node.is_extra()).take_while(|node| is_attribute(*node))
}

/// A probe must be compiled under the same conditions as its statement, or it would run when the statement does not.
fn conditions_of(statement: Node, source: &str) -> String {
    let attributes = attributes_of(statement).map(|node| &source[node.byte_range()]);
    attributes.filter(|attribute| attribute.starts_with("#[cfg(")).collect()
}
