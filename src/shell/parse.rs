//! Walks bash's syntax tree. Any construct that is not listed here counts as more than reading.

use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser};

use super::wrappers::{self, Inner};
use super::{Part, Redirect, Script, Word, among, word};
use crate::text::pattern;
use crate::workspace::follow_links;

const LONGEST: usize = 120_000;
const DEEPEST: usize = 120;
const MAX_FOLDERS: usize = 8;
/// A longer loop is judged with its variable unknown.
const MAX_ROUNDS: usize = 200;

pub fn parse(source: &str, folder: &Path) -> Script {
    let mut walker = Walker { folders: vec![folder.to_owned()], ..Walker::default() };
    walker.source(source);
    walker.script
}

#[derive(Default)]
struct Walker {
    script: Script,
    folders: Vec<PathBuf>,
    depth: usize,
    loops: usize,
    /// The loop variable and its value, in a loop that is judged round by round.
    variables: Vec<(String, String)>,
}

/// What the redirections after a command give to it.
#[derive(Default)]
struct Attached {
    words: Vec<Word>,
    heredoc: Option<String>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk()).any(|child| child.kind() == token)
}

/// Variables that change how a program reports, not what it runs.
fn is_harmless_variable(name: &str) -> bool {
    let harmless = "LANG LANGUAGE TZ TERM CI NO_COLOR FORCE_COLOR COLUMNS LINES DEBUG RUST_BACKTRACE RUST_LOG NODE_ENV
        RUST_TEST_THREADS CARGO_TERM_COLOR PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED PYTHONHASHSEED PYTHONWARNINGS";
    name.starts_with("LC_") || among(name, harmless)
}

impl Walker {
    fn unclear(&mut self, why: &str) {
        self.script.unclear.get_or_insert_with(|| why.to_owned());
    }

    fn side_effect(&mut self, what: String) {
        self.script.side_effect.get_or_insert(what);
    }

    fn source(&mut self, source: &str) {
        let mut parser = Parser::new();
        let ready = source.len() <= LONGEST && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let Some(tree) = ready.then(|| parser.parse(source, None)).flatten() else {
            return self.unclear("it is too long to be checked");
        };
        // The grammar and bash disagree about these, so the tree cannot be trusted.
        let odd_spacing = pattern!(r"[[\p{Cc}\p{Z}\x{feff}\x{200b}\x{2060}]&&[^ \t\n]]|\S\\\n\S|\n\\");
        let outside_heredoc = source.split_once("<<").map_or(source, |(before, _)| before);
        if tree.root_node().has_error() || odd_spacing.is_match(outside_heredoc) || source.contains(['\r', '\0']) {
            self.unclear("it could not be parsed as a shell command");
        }
        self.node(tree.root_node(), source, Attached::default());
    }

    fn node(&mut self, node: Node, source: &str, attached: Attached) {
        if self.depth > DEEPEST {
            return self.unclear("it is nested too deeply to be checked");
        }
        self.depth += 1;
        let raw = &source[node.byte_range()];
        match node.kind() {
            "command" => self.command(node, source, attached),
            "redirected_statement" => self.redirected(node, source),
            "file_redirect" => drop(self.redirect(node, source)),
            "list" => self.list(node, source, attached),
            "pipeline" => self.pipeline(node, source, attached),
            "subshell" | "command_substitution" | "process_substitution" => {
                if raw.starts_with('`') && raw.contains('\\') {
                    self.unclear("it has escapes inside backticks");
                }
                let folders = self.folders.clone();
                self.sequence(node, source);
                self.folders = folders;
            }
            "for_statement" | "while_statement" => self.repeated(node, source),
            "if_statement" | "case_statement" | "negated_command" => {
                self.script.masks_status = true;
                let before = self.folders.clone();
                self.sequence(node, source);
                self.also_from(before);
            }
            "variable_assignment" => {
                self.assign(raw.split(['=', '+']).next().unwrap_or(raw));
                // In `f=.env; cat $f`, only the assignment shows what is read.
                let values = self.words(node.child_by_field_name("value").as_slice(), source);
                for target in
                    values.into_iter().filter(|value| value.is_literal && self.folders[0].join(&value.text).is_file())
                {
                    self.script.redirects.push(Redirect { target, folders: self.folders.clone(), writes: false });
                }
                self.inside(node, source);
            }
            "comment" if !source[..node.start_byte()].ends_with([' ', '\t', '\n', ';']) && node.start_byte() > 0 => {
                self.unclear("it could not be parsed as a shell command");
            }
            "word" | "regex" | "extglob_pattern" | "string_content"
                if pattern!(r"(^|[^\\])(\\\\)*(`|\$\()").is_match(raw) =>
            {
                self.unclear("it has a substitution that could not be parsed");
            }
            "expansion" if !pattern!(r"^\$\{#?\w+((:?[-+]|##?|%%?)[\w ./*-]*)?\}$").is_match(raw) => {
                self.other(node, source)
            }
            "arithmetic_expansion" if raw[1..].contains(|c: char| c.is_alphabetic() || "$_`".contains(c)) => {
                self.other(node, source)
            }
            "test_command" if pattern!(r"-v\b|^\[\[(?s:.*)-(eq|ne|lt|le|gt|ge)\b").is_match(raw) => {
                self.other(node, source)
            }
            "compound_statement" if !raw.starts_with('{') => self.other(node, source),
            "program" | "compound_statement" | "do_group" | "elif_clause" | "else_clause" | "case_item" => {
                self.sequence(node, source)
            }
            kind if among(
                kind,
                "comment word number string string_content raw_string ansi_c_string concatenation command_name regex
                simple_expansion expansion arithmetic_expansion brace_expression variable_name special_variable_name
                variable_assignments test_command test_operator unary_expression binary_expression extglob_pattern
                parenthesized_expression herestring_redirect file_descriptor heredoc_content",
            ) =>
            {
                self.inside(node, source)
            }
            _ => self.other(node, source),
        }
        self.depth -= 1;
    }

    fn inside(&mut self, node: Node, source: &str) {
        for child in children(node) {
            self.node(child, source, Attached::default());
        }
    }

    fn other(&mut self, node: Node, source: &str) {
        self.side_effect(format!("`{}` is more than reading", crate::text::fit(&source[node.byte_range()], 40)));
        self.inside(node, source);
    }

    fn assign(&mut self, name: &str) {
        let local = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') && !name.ends_with("_proxy");
        if !local && !is_harmless_variable(name) {
            self.side_effect(format!("setting {name} can change what other commands do"));
        }
    }

    /// Statements one after the other. Only a lone `cd` is sure to have happened afterwards.
    fn sequence(&mut self, node: Node, source: &str) {
        let statements: Vec<Node> = children(node);
        self.script.backgrounds |= has_token(node, "&");
        self.script.masks_status |= statements.iter().filter(|child| child.kind() != "comment").count() > 1;
        for statement in statements {
            let before = self.folders.clone();
            self.node(statement, source, Attached::default());
            if statement.kind() != "command"
                || has_token(node, "&")
                || !self.folders.iter().all(|folder| folder.is_dir())
            {
                self.also_from(before);
            }
        }
    }

    fn repeated(&mut self, node: Node, source: &str) {
        let name = node.child_by_field_name("variable").map(|variable| &source[variable.byte_range()]);
        if let Some(name) = name {
            self.assign(name);
        }
        let known = name.and_then(|name| Some((name, self.rounds(node, name, source)?)));
        self.loops += 1;
        match known {
            None => self.sequence(node, source),
            Some((name, values)) => {
                for value in values {
                    self.variables.push((name.to_owned(), value));
                    self.sequence(node, source);
                    self.variables.pop();
                }
            }
        }
        self.loops -= 1;
    }

    /// The values of an outermost `for` loop's variable, if none would be split and the body cannot set it.
    fn rounds(&self, node: Node, name: &str, source: &str) -> Option<Vec<String>> {
        let body = &source[node.child_by_field_name("body")?.byte_range()];
        let may_set = pattern!(r"(\$\{?)?\w+").find_iter(body).any(|word| word.as_str() == name);
        let words = self.words(&node.children_by_field_name("value", &mut node.walk()).collect::<Vec<_>>(), source);
        let is_plain = |word: &Word| word.is_literal && pattern!(r"^[\w./@+-]+$").is_match(&word.text);
        let is_known = self.loops == 0 && self.folders.len() == 1 && !may_set && words.iter().all(is_plain);
        (is_known && (1..=MAX_ROUNDS).contains(&words.len())).then(|| words.into_iter().map(|word| word.text).collect())
    }

    fn also_from(&mut self, folders: Vec<PathBuf>) {
        let new: Vec<_> = folders.into_iter().filter(|folder| !self.folders.contains(folder)).collect();
        self.folders.extend(new);
        if self.folders.len() > MAX_FOLDERS {
            self.folders.truncate(MAX_FOLDERS);
            self.unclear("it changes folder too often to follow");
        }
    }

    fn list(&mut self, node: Node, source: &str, mut attached: Attached) {
        let alternative = has_token(node, "||");
        self.script.masks_status |= alternative;
        let (before, statements) = (self.folders.clone(), children(node));
        for (index, statement) in statements.iter().enumerate() {
            let last = index + 1 == statements.len();
            self.node(*statement, source, if last { std::mem::take(&mut attached) } else { Attached::default() });
            if alternative {
                self.also_from(before.clone());
            }
        }
    }

    fn pipeline(&mut self, node: Node, source: &str, mut attached: Attached) {
        self.script.masks_status = true;
        let (folders, first, stages) = (self.folders.clone(), self.script.parts.len(), children(node));
        for (index, stage) in stages.iter().enumerate() {
            let (last, fed) = (index + 1 == stages.len(), self.script.parts.len());
            self.node(*stage, source, if last { std::mem::take(&mut attached) } else { Attached::default() });
            self.folders = folders.clone();
            let (before, this) = self.script.parts[first..].split_at(fed - first);
            self.script.runs_download |=
                before.iter().any(wrappers::downloads) && this.iter().any(wrappers::runs_its_input);
            if stage.kind() == "command" && wrappers::list_files(before) {
                wrappers::search_listed_files(&mut self.script.parts[fed..]);
            }
        }
    }

    fn redirected(&mut self, node: Node, source: &str) {
        let body = node.child_by_field_name("body");
        let (mut attached, mut continuations) = (Attached::default(), Vec::new());
        let (folders, first_redirect, first_part) =
            (self.folders.clone(), self.script.redirects.len(), self.script.parts.len());
        let mut redirects = children(node);
        redirects.retain(|child| Some(*child) != body);
        while let Some(redirect) = redirects.pop() {
            match redirect.kind() {
                "file_redirect" => attached.words = [self.redirect(redirect, source), attached.words].concat(),
                "heredoc_redirect" => {
                    self.script.masks_status |= has_token(redirect, "||");
                    redirects.extend(children(redirect));
                    attached.heredoc = Some(self.heredoc(redirect, source));
                }
                "heredoc_start" | "heredoc_body" | "heredoc_end" => {}
                "word" | "string" | "raw_string" | "concatenation" | "number" | "simple_expansion" => {
                    self.node(redirect, source, Attached::default());
                    attached.words = [self.words(&[redirect], source), attached.words].concat();
                }
                _ => continuations.push(redirect),
            }
        }
        let own_redirects = first_redirect..self.script.redirects.len();
        if let Some(body) = body {
            self.node(body, source, std::mem::take(&mut attached));
        }
        // The grammar hangs the redirection of `cd a && b > c` on the whole list.
        if body.is_some_and(|body| body.kind() == "list") && self.folders != folders {
            for redirect in self.script.redirects[own_redirects].iter_mut() {
                redirect.folders = self.folders.clone();
            }
        }
        for rest in continuations.into_iter().rev() {
            self.node(rest, source, Attached::default());
        }
        let parts = &self.script.parts[first_part..];
        let fed = source[node.byte_range()].contains("<(") && parts.iter().any(wrappers::downloads);
        self.script.runs_download |= fed && parts.iter().any(wrappers::runs_its_input);
    }

    fn heredoc(&mut self, node: Node, source: &str) -> String {
        let child = |kind: &str| children(node).into_iter().find(|child| child.kind() == kind);
        let quoted = child("heredoc_start").is_some_and(|start| source[start.byte_range()].contains(['\'', '"', '\\']));
        let Some(body) = child("heredoc_body") else { return String::new() };
        let text = &source[body.byte_range()];
        if !quoted {
            let parsed = children(body).iter().filter(|child| child.kind() == "command_substitution").count();
            if text.contains('`') || text.matches("$(").count() > parsed {
                self.unclear("its here-document holds a substitution; quote the delimiter, as in <<'EOF'");
            }
            self.inside(body, source);
        }
        text.to_owned()
    }

    /// Records the redirection, and returns the command's arguments that the grammar put after its target.
    fn redirect(&mut self, node: Node, source: &str) -> Vec<Word> {
        self.inside(node, source);
        let destinations: Vec<Node> = node.children_by_field_name("destination", &mut node.walk()).collect();
        let mut words = self.words(&destinations, source).into_iter();
        if has_token(node, ">&-") || has_token(node, "<&-") {
            return words.collect();
        }
        let Some(target) = words.next() else { return Vec::new() };
        let duplicates = (has_token(node, ">&") || has_token(node, "<&")) && target.text.parse::<u8>().is_ok();
        let stream = target.is_literal && among(&target.text, "/dev/null /dev/stdout /dev/stderr /dev/stdin");
        if !duplicates && !stream && destinations[0].kind() != "process_substitution" {
            self.script.redirects.push(Redirect {
                target,
                folders: self.folders.clone(),
                writes: !has_token(node, "<"),
            });
        }
        words.collect()
    }

    fn words(&self, nodes: &[Node], source: &str) -> Vec<Word> {
        let adjoining = nodes.chunk_by(|left, right| left.end_byte() == right.start_byte());
        adjoining.flat_map(|nodes| word::expand(nodes, source, &self.folders[0], &self.variables)).collect()
    }

    fn command(&mut self, node: Node, source: &str, attached: Attached) {
        let first = self.script.parts.len();
        let mut part = Part { folders: self.folders.clone(), heredoc: attached.heredoc, ..Part::default() };
        let mut arguments = Vec::new();
        for child in node.children(&mut node.walk()) {
            match child.kind() {
                "variable_assignment" => {
                    part.set_variable(&source[child.byte_range()]);
                    self.inside(child, source);
                }
                "file_redirect" | "herestring_redirect" | "subshell" => self.node(child, source, Attached::default()),
                _ => {
                    arguments.push(child);
                    if child.is_named() {
                        self.node(child, source, Attached::default());
                    }
                }
            }
        }
        part.words = [self.words(&arguments, source), attached.words].concat();
        let substituted_download = self.script.parts[first..].iter().any(wrappers::downloads);
        self.script.runs_download |= substituted_download && wrappers::runs_substitution(&part);
        self.part(part);
    }

    fn part(&mut self, mut part: Part) {
        if part.words.first().is_none_or(|name| !name.is_literal) || self.depth > DEEPEST {
            self.unclear("the program to run is only known at run time");
            return self.script.parts.push(part);
        }
        if among(part.program(), "cd pushd popd") {
            self.change_folder(&part);
        }
        let inner = wrappers::look_inside(&mut part);
        self.script.parts.push(part.clone());
        self.depth += 1;
        for inner in inner {
            match inner {
                Inner::Part(inner) => self.part(inner),
                Inner::Source(source) => {
                    let folders = std::mem::replace(&mut self.folders, part.folders.clone());
                    let variables = std::mem::take(&mut self.variables);
                    self.source(&source);
                    self.variables = variables;
                    self.also_from(folders);
                }
                Inner::Unknown => {
                    self.unclear(&format!("what `{}` will run is only known at run time", part.program()))
                }
            }
        }
        self.depth -= 1;
    }

    fn change_folder(&mut self, part: &Part) {
        match &part.words[..] {
            [_, to] if to.is_literal && !to.text.starts_with(['-', '+']) && self.loops == 0 => {
                for folder in &mut self.folders {
                    *folder = follow_links(&folder.join(&to.text));
                }
            }
            [cd] if cd.text == "cd" => self.folders = vec![crate::config::user_home().unwrap_or_else(|| "/".into())],
            _ => self.side_effect("the folder that it changes to is only known at run time".to_owned()),
        }
    }
}

impl Part {
    pub(super) fn set_variable(&mut self, assignment: &str) {
        let name = assignment.split('=').next().unwrap_or(assignment);
        if !is_harmless_variable(name) {
            self.variable = Some(name.to_owned());
        }
    }
}
