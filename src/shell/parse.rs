//! Walks bash's syntax tree and collects a [`Script`]. A construct that is not known here counts as more than reading.

use std::mem;
use std::path::Path;

use tree_sitter::Node;

use super::args::{before_equals, is_one_of};
use super::folders::Folders;
use super::syntax::{self, children, has_token};
use super::word::{self, Binding};
use super::wrappers::{self, Inner};
use super::{Assignment, Part, Redirect, Script, Word, interpreters, searches, variables};
use crate::text::{self, pattern};

const MAX_DEPTH: usize = 120;
/// A longer `for` loop is judged once, with its variable unknown.
const MAX_ITERATIONS: usize = 200;

/// Works out what `source` would do if it were run in `folder`. It looks at the disk to expand globs.
pub fn parse(source: &str, folder: &Path) -> Script {
    let folders = Folders::new(&[folder.to_owned()]);
    let script = Script { source: source.to_owned(), folder: folder.to_owned(), ..Script::default() };
    let mut walker = Walker { script, folders, depth: 0, loop_depth: 0, loop_variable: None };
    walker.visit_source(source);
    walker.script
}

struct Walker {
    script: Script,
    folders: Folders,
    depth: usize,
    loop_depth: usize,
    /// Set while a `for` loop is judged one iteration at a time.
    loop_variable: Option<Binding>,
}

/// What the redirections after a command give to it: the grammar files later arguments under them too.
#[derive(Default)]
struct Trailing {
    words: Vec<Word>,
    heredoc: Option<String>,
}

impl Walker {
    fn visit_source(&mut self, source: &str) {
        let Some(tree) = syntax::tree(source) else {
            return self.script.mark_unclear("it is too long to be checked");
        };
        if syntax::is_doubtful(&tree, source) {
            self.script.mark_unclear(syntax::UNPARSED);
        }
        self.visit(tree.root_node(), source);
    }

    fn visit(&mut self, node: Node, source: &str) {
        self.visit_with(node, source, Trailing::default());
    }

    fn visit_children(&mut self, node: Node, source: &str) {
        for child in children(node) {
            self.visit(child, source);
        }
    }

    /// `trailing` goes to the last command under `node`.
    fn visit_with(&mut self, node: Node, source: &str, trailing: Trailing) {
        if self.depth > MAX_DEPTH {
            return self.script.mark_unclear("it is nested too deeply to be checked");
        }
        if let Some(why) = syntax::why_misread(node, source) {
            self.script.mark_unclear(why);
        }
        self.depth += 1;
        let text = syntax::text(node, source);
        match node.kind() {
            "command" => self.visit_command(node, source, trailing),
            "redirected_statement" => self.visit_redirected(node, source),
            "file_redirect" => _ = self.visit_redirect(node, source),
            "list" => self.visit_list(node, source, trailing),
            "pipeline" => self.visit_pipeline(node, source, trailing),
            "subshell" | "command_substitution" | "process_substitution" => {
                let before = self.folders.clone();
                self.visit_sequence(node, source);
                self.folders = before;
            }
            "for_statement" | "while_statement" => self.visit_loop(node, source),
            "if_statement" | "case_statement" | "negated_command" => {
                self.script.masks_status = true;
                let before = self.folders.clone();
                self.visit_sequence(node, source);
                self.may_also_be_in(before);
            }
            "variable_assignment" => self.visit_assignment(node, source),
            "declaration_command" if is_plain_export(node, source) => {
                for child in children(node) {
                    let assignment = self.assignment(child, source);
                    self.script.assigned.push(assignment.name.clone());
                    self.script.exports.push(assignment);
                    self.visit_children(child, source);
                }
            }
            "compound_statement" if text.starts_with('{') => self.visit_sequence(node, source),
            "program" | "do_group" | "elif_clause" | "else_clause" | "case_item" => self.visit_sequence(node, source),
            _ => {
                if !syntax::is_inert(node, source) {
                    self.script.mark_side_effect(&format!("`{}` is more than reading", text::fit(text, 40)));
                }
                self.visit_children(node, source);
            }
        }
        self.depth -= 1;
    }

    fn visit_assignment(&mut self, node: Node, source: &str) {
        self.note_assignment(syntax::text(node, source).split(['=', '+']).next().unwrap_or_default());
        // In `f=.env; cat $f`, only the assignment shows which file is read.
        for target in self.words(node.child_by_field_name("value").as_slice(), source) {
            if target.is_literal && self.folders.likeliest().join(&target.text).is_file() {
                self.script.redirects.push(Redirect {
                    target,
                    folders: self.folders.to_vec(),
                    writes: false,
                    parts: 0..0,
                });
            }
        }
        self.visit_children(node, source);
    }

    fn assignment(&self, node: Node, source: &str) -> Assignment {
        let written = Assignment::of(&Word::unknown(syntax::text(node, source)));
        let value = match &self.words(node.child_by_field_name("value").as_slice(), source)[..] {
            [] => Word::literal(""),
            // Bash expands neither globs nor braces here.
            [word] if !written.value.text.contains(['*', '?', '[', ',']) => word.clone(),
            _ if pattern!(r#"^([\w,*?:/.=-]*|'[^']*'|"[^"$`\\]*")$"#).is_match(&written.value.text) => {
                Word::literal(unquoted(&written.value.text))
            }
            _ => return written,
        };
        Assignment { value, ..written }
    }

    fn note_assignment(&mut self, name: &str) {
        self.script.assigned.push(name.to_owned());
        if !variables::is_scripts_own(name) && !variables::is_harmless(name) {
            self.script.mark_side_effect(&format!("setting {name} can change what other commands do"));
        }
    }

    /// Statements one after the other.
    fn visit_sequence(&mut self, node: Node, source: &str) {
        let statements = children(node);
        let backgrounds = has_token(node, "&");
        self.script.backgrounds |= backgrounds;
        self.script.masks_status |= statements.iter().filter(|child| child.kind() != "comment").count() > 1;
        for statement in statements {
            let before = self.folders.clone();
            self.visit(statement, source);
            // Only a `cd` that stands alone, into a folder that exists, is sure to have happened afterwards.
            if statement.kind() != "command" || backgrounds || !self.folders.all_exist() {
                self.may_also_be_in(before);
            }
        }
    }

    fn visit_loop(&mut self, node: Node, source: &str) {
        let mut iterations = Vec::new();
        if let Some(variable) = node.child_by_field_name("variable") {
            let name = syntax::text(variable, source);
            self.note_assignment(name);
            iterations = self.known_iterations(node, name, source);
        }
        self.loop_depth += 1;
        if iterations.is_empty() {
            self.visit_sequence(node, source);
        }
        for binding in iterations {
            self.loop_variable = Some(binding);
            self.visit_sequence(node, source);
            self.loop_variable = None;
        }
        self.loop_depth -= 1;
    }

    /// The values of an outermost `for` loop's variable, provided that the shell would split none of them and the
    /// body cannot set the variable. Otherwise the list is empty.
    fn known_iterations(&self, node: Node, name: &str, source: &str) -> Vec<Binding> {
        let Some(body) = node.child_by_field_name("body") else { return Vec::new() };
        let may_be_set =
            pattern!(r"(\$\{?)?\w+").find_iter(syntax::text(body, source)).any(|word| word.as_str() == name);
        let values = self.words(&syntax::field(node, "value"), source);
        let is_plain = |word: &Word| word.is_literal && pattern!(r"^[\w./@+-]+$").is_match(&word.text);
        let is_known = self.loop_depth == 0 && self.folders.is_certain() && !may_be_set && values.iter().all(is_plain);
        if !is_known || values.len() > MAX_ITERATIONS {
            return Vec::new();
        }
        values.into_iter().map(|value| Binding { name: name.to_owned(), value: value.text }).collect()
    }

    fn may_also_be_in(&mut self, folders: Folders) {
        if self.folders.merge(folders).is_err() {
            self.script.mark_unclear("it changes folder too often to follow");
        }
    }

    /// Statements joined by `&&` or `||`.
    fn visit_list(&mut self, node: Node, source: &str, mut trailing: Trailing) {
        let is_alternative = has_token(node, "||");
        self.script.masks_status |= is_alternative;
        let before = self.folders.clone();
        let statements = children(node);
        for (index, statement) in statements.iter().enumerate() {
            let is_last = index + 1 == statements.len();
            self.visit_with(*statement, source, if is_last { mem::take(&mut trailing) } else { Trailing::default() });
            if is_alternative {
                self.may_also_be_in(before.clone());
            }
        }
    }

    fn visit_pipeline(&mut self, node: Node, source: &str, mut trailing: Trailing) {
        self.script.masks_status = true;
        let before = self.folders.clone();
        let pipeline_start = self.script.parts.len();
        let stages = children(node);
        for (index, stage) in stages.iter().enumerate() {
            let is_last = index + 1 == stages.len();
            let stage_start = self.script.parts.len();
            self.visit_with(*stage, source, if is_last { mem::take(&mut trailing) } else { Trailing::default() });
            self.folders = before.clone();
            let (upstream, this_stage) = self.script.parts[pipeline_start..].split_at_mut(stage_start - pipeline_start);
            self.script.runs_download |=
                upstream.iter().any(interpreters::downloads) && this_stage.iter().any(interpreters::runs_its_input);
            if stage.kind() == "command" && searches::only_list_files(upstream) {
                searches::treat_as_sweep(this_stage);
            }
        }
    }

    /// A statement with redirections after it.
    fn visit_redirected(&mut self, node: Node, source: &str) {
        let body = node.child_by_field_name("body");
        let folders_before = self.folders.clone();
        let first_redirect = self.script.redirects.len();
        let first_part = self.script.parts.len();
        let mut trailing = Trailing::default();
        // What follows a here-document's `<<EOF` on the same line, such as `| sort`, is filed under it.
        let mut continuations = Vec::new();
        let mut pending = children(node);
        pending.retain(|child| Some(*child) != body);
        while let Some(child) = pending.pop() {
            match child.kind() {
                "file_redirect" => trailing.words = [self.visit_redirect(child, source), trailing.words].concat(),
                "heredoc_redirect" => {
                    self.script.masks_status |= has_token(child, "||");
                    pending.extend(children(child));
                    trailing.heredoc = Some(self.visit_heredoc(child, source));
                }
                "heredoc_start" | "heredoc_body" | "heredoc_end" => {}
                "word" | "string" | "raw_string" | "concatenation" | "number" | "simple_expansion" => {
                    self.visit(child, source);
                    trailing.words = [self.words(&[child], source), trailing.words].concat();
                }
                _ => continuations.push(child),
            }
        }
        let own_redirects = first_redirect..self.script.redirects.len();
        if let Some(body) = body {
            self.visit_with(body, source, trailing);
            for redirect in &mut self.script.redirects[own_redirects.clone()] {
                redirect.parts = first_part..self.script.parts.len();
            }
            // The grammar hangs the redirection of `cd a && b > c` on the whole list, but bash opens `c` in `a`.
            if body.kind() == "list" && self.folders != folders_before {
                for redirect in &mut self.script.redirects[own_redirects] {
                    redirect.folders = self.folders.to_vec();
                }
            }
        }
        for continuation in continuations.into_iter().rev() {
            self.visit(continuation, source);
        }
        let parts = &self.script.parts[first_part..];
        self.script.runs_download |= syntax::text(node, source).contains("<(")
            && parts.iter().any(interpreters::downloads)
            && parts.iter().any(interpreters::runs_its_input);
    }

    /// Returns the here-document's text.
    fn visit_heredoc(&mut self, node: Node, source: &str) -> String {
        let Some(body) = syntax::child_of_kind(node, "heredoc_body") else { return String::new() };
        let delimiter = syntax::child_of_kind(node, "heredoc_start").map_or("", |start| syntax::text(start, source));
        if !delimiter.contains(['\'', '"', '\\']) {
            if syntax::hides_substitution(body, source) {
                self.script.mark_unclear("its here-document holds a substitution; quote the delimiter, as in <<'EOF'");
            }
            self.visit_children(body, source);
        }
        syntax::text(body, source).to_owned()
    }

    /// Records the redirection. Returns the command's arguments that the grammar put after its target.
    fn visit_redirect(&mut self, node: Node, source: &str) -> Vec<Word> {
        self.visit_children(node, source);
        let destinations = syntax::field(node, "destination");
        let mut words = self.words(&destinations, source);
        let closes_stream = has_token(node, ">&-") || has_token(node, "<&-");
        if closes_stream || words.is_empty() {
            return words;
        }
        let target = words.remove(0);
        let copies_stream = (has_token(node, ">&") || has_token(node, "<&")) && target.text.parse::<u8>().is_ok();
        let is_device = target.is_literal && is_one_of(&target.text, "/dev/null /dev/stdout /dev/stderr /dev/stdin");
        if !copies_stream && !is_device && destinations[0].kind() != "process_substitution" {
            let writes = !has_token(node, "<");
            self.script.redirects.push(Redirect { target, folders: self.folders.to_vec(), writes, parts: 0..0 });
        }
        words
    }

    /// Nodes that touch each other make one word.
    fn words(&self, nodes: &[Node], source: &str) -> Vec<Word> {
        nodes
            .chunk_by(|left, right| left.end_byte() == right.start_byte())
            .flat_map(|nodes| word::expand(nodes, source, self.folders.likeliest(), self.loop_variable.as_ref()))
            .collect()
    }

    fn visit_command(&mut self, node: Node, source: &str, trailing: Trailing) {
        let first_substituted = self.script.parts.len();
        let mut part = Part { folders: self.folders.to_vec(), heredoc: trailing.heredoc, ..Part::default() };
        let mut arguments = Vec::new();
        for child in node.children(&mut node.walk()) {
            match child.kind() {
                "variable_assignment" => {
                    part.set_variable(self.assignment(child, source));
                    self.visit_children(child, source);
                }
                "file_redirect" | "herestring_redirect" | "subshell" => self.visit(child, source),
                _ => {
                    arguments.push(child);
                    if child.is_named() {
                        self.visit(child, source);
                    }
                }
            }
        }
        part.words = [self.words(&arguments, source), trailing.words].concat();
        let substitutes_download = self.script.parts[first_substituted..].iter().any(interpreters::downloads);
        self.script.runs_download |= substitutes_download && interpreters::runs_substitution(&part);
        self.add_part(part);
    }

    /// Adds the part, and whatever it starts in turn.
    fn add_part(&mut self, mut part: Part) {
        if part.words.first().is_none_or(|name| !name.is_literal) || self.depth > MAX_DEPTH {
            self.script.mark_unclear("the program to run is only known at run time");
            return self.script.parts.push(part);
        }
        if is_one_of(part.program(), "cd pushd popd") {
            self.change_folder(&part);
        }
        let wrapped = wrappers::look_inside(&part);
        part.is_wrapper = wrapped.is_transparent && !wrapped.inner.is_empty() && part.is_standard_program();
        let mut outer = part.clone();
        // The variables are judged with the program that the wrapper hands them on to.
        if part.is_wrapper && matches!(wrapped.inner[..], [Inner::Part(_)]) {
            outer.variable = None;
        }
        self.script.parts.push(outer);
        self.depth += 1;
        for inner in wrapped.inner {
            match inner {
                Inner::Part(inner) => self.add_part(inner),
                Inner::Source(source) => {
                    let folders = mem::replace(&mut self.folders, Folders::new(&part.folders));
                    let loop_variable = self.loop_variable.take();
                    self.visit_source(&source);
                    self.loop_variable = loop_variable;
                    self.may_also_be_in(folders);
                }
                Inner::Unknown => {
                    self.script.mark_unclear(&format!("what `{}` will run is only known at run time", part.program()));
                }
            }
        }
        self.depth -= 1;
    }

    fn change_folder(&mut self, part: &Part) {
        match &part.words[..] {
            [_, to] if to.is_literal && !to.text.starts_with(['-', '+']) && self.loop_depth == 0 => {
                self.folders.change_to(&to.text);
            }
            [cd] if cd.text == "cd" => self.folders = Folders::home(),
            _ => self.script.mark_side_effect("the folder that it changes to is only known at run time"),
        }
    }
}

/// Whether the node is `export NAME=VALUE…`, and leaves the shell's own variables alone.
fn is_plain_export(node: Node, source: &str) -> bool {
    let is_plain = |child: &Node| {
        let text = syntax::text(*child, source);
        child.kind() == "variable_assignment"
            && variables::is_assignment(text)
            && !variables::is_shells_own(before_equals(text))
    };
    has_token(node, "export") && !children(node).is_empty() && children(node).iter().all(is_plain)
}

/// The text without the quotes around it, if it has any.
fn unquoted(text: &str) -> &str {
    if text.starts_with(['\'', '"']) { &text[1..text.len() - 1] } else { text }
}
