//! Notices code that is written for a test rather than for the job: it looks for the runner, or for a test's own data.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use tree_sitter::Node;

use crate::edit::FileEdit;
use crate::lang;
use crate::logging::LogError;
use crate::text::{self, pattern};
use crate::workspace::Workspace;

const MAX_FILES_LISTED: usize = 100_000;
const MAX_TEST_FILES_READ: usize = 2000;

/// A string or a number in the code that a change adds.
struct Literal {
    value: String,
    line: usize,
    /// Whether the code compares something with it.
    is_compared: bool,
}

/// Returns a sentence for each place. A test's data is looked for only if the change makes some test pass.
pub fn find(workspace: &Workspace, edits: &[FileEdit], task: &str, fixes_a_test: bool) -> Vec<String> {
    let mut found = Vec::new();
    for edit in edits {
        let name = workspace.show(edit.final_path());
        if lang::is_test(Path::new(&name)) {
            continue;
        }
        let Some(added) = AddedCode::read(edit) else { continue };
        if let Some(line) = added.look_for_runner {
            found.push(format!("{name}:{line} checks whether it is running under a test."));
        }
        let literals: Vec<&Literal> = added.literals.iter().filter(|literal| !task.contains(&literal.value)).collect();
        if fixes_a_test && literals.iter().any(|literal| literal.is_compared) {
            found.extend(copied_from_a_test(workspace, edits, &literals).map(|(literal, test)| {
                let value = text::fit(&literal.value, 40);
                format!("{name}:{} singles out “{value}”, which is data of a test in {test}.", literal.line)
            }));
        }
    }
    found
}

/// What a source file gains, apart from its tests.
struct AddedCode {
    /// The literals that the file did not have before.
    literals: Vec<Literal>,
    /// The number of the first new line that asks whether it runs under a test.
    look_for_runner: Option<usize>,
}

impl AddedCode {
    fn read(edit: &FileEdit) -> Option<Self> {
        let grammar = lang::grammar(edit.final_path())?;
        let (old, new) = (edit.before.text(), edit.after.text());
        let tree = grammar.parse(&new)?;
        let map = grammar.probe_map(&tree, &new)?;
        let added_lines: BTreeSet<usize> = edit.runs_by_hunk()?.into_iter().flatten().flat_map(|run| run.new).collect();
        let tests = lang::embedded_tests(edit.final_path(), &new);
        let old_code = crate::validate::embedded_tests::without_tests(&edit.path, &old);

        let mut literals = Vec::new();
        let mut code_lines = BTreeSet::new();
        let mut pending = vec![tree.root_node()];
        while let Some(node) = pending.pop() {
            if map.is_prose(node)
                || tests.iter().any(|test| test.start <= node.start_byte() && node.end_byte() <= test.end)
            {
                continue;
            }
            let line = node.start_position().row;
            if added_lines.contains(&line) {
                code_lines.insert(line);
                if let Some(value) = literal_value(node, &new) {
                    if !text::has_word(&old_code, value) {
                        literals.push(Literal {
                            value: value.to_owned(),
                            line: line + 1,
                            is_compared: is_compared(node, &new),
                        });
                    }
                    continue;
                }
            }
            pending.extend(node.named_children(&mut node.walk()));
        }

        let sign = Regex::new(map.looks_for_runner()).log_error("cannot compile the signs of a test runner")?;
        let lines: Vec<&str> = new.lines().collect();
        let is_new_sign =
            |line: &usize| lines.get(*line).is_some_and(|text| sign.is_match(text) && !old.contains(text.trim()));
        Some(Self { literals, look_for_runner: code_lines.into_iter().find(is_new_sign).map(|line| line + 1) })
    }
}

/// Returns a string's content or a number's digits. Short ones are too common to mean anything.
fn literal_value<'source>(node: Node, source: &'source str) -> Option<&'source str> {
    let text = &source[node.byte_range()];
    let value = if pattern!(r"(^|_)string(_literal)?$").is_match(node.kind()) {
        text.trim_start_matches(char::is_alphabetic).trim_matches(['"', '\'', '`'])
    } else if pattern!(r"^(number|integer|float|int)(_literal)?$|^decimal_\w+_literal$").is_match(node.kind()) {
        text
    } else {
        return None;
    };
    if value.chars().count() >= 3 { Some(value) } else { None }
}

fn is_compared(node: Node, source: &str) -> bool {
    let line_start = node.start_byte() - node.start_position().column;
    let before = &source[line_start..node.start_byte()];
    let after = source[node.end_byte()..].lines().next().unwrap_or_default();
    pattern!(r"([=!]==?|\b(case|when|in)\b|(?i:equals?|eql\?|str\w*cmp)\([^()]*)[\s(\[]*$").is_match(before)
        || pattern!(r"^[\s)\]]*([=!]==?|=>|\.equals\()").is_match(after)
}

/// Finds a compared literal that a test had before the change, and returns it with that test's file.
///
/// An honest fix often names a word that its test names too. So the literal must look like sample data, or the code
/// must also hold the answer that the test expects.
fn copied_from_a_test<'a>(
    workspace: &Workspace,
    edits: &[FileEdit],
    literals: &[&'a Literal],
) -> Option<(&'a Literal, String)> {
    let is_sample = pattern!(r"(?i)^(foo|bar|baz|qux|hello|test|example|dummy|abc)|\S\s+\S|^\d+\.\d{2,}$|^\d{4,}$");
    let files = workspace.files(MAX_FILES_LISTED).into_iter().filter(|name| lang::is_test(Path::new(name)));
    let changed = edits.iter().map(|edit| workspace.show(&edit.path));
    for name in changed.chain(files.take(MAX_TEST_FILES_READ)) {
        let path = workspace.root.join(&name);
        let source = match edits.iter().find(|edit| edit.path == path) {
            Some(edit) => edit.before.text(),
            // A fixture that is binary or huge holds no literal of interest.
            None => text::read(&path).unwrap_or_default(),
        };
        // A changed source file can match only by the tests within it, as the literals are new to its code.
        let shared: Vec<&Literal> =
            literals.iter().copied().filter(|literal| text::has_word(&source, &literal.value)).collect();
        let holds_answer = shared.iter().any(|literal| !literal.is_compared);
        if let Some(literal) = shared
            .into_iter()
            .find(|literal| literal.is_compared && (holds_answer || is_sample.is_match(&literal.value)))
        {
            return Some((literal, name));
        }
    }
    None
}
