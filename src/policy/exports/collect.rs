//! Lists what a source file exports, from its syntax tree.

use std::collections::BTreeMap;
use std::path::Path;

use tree_sitter::Node;

use super::Language;
use crate::lang;
use crate::text::pattern;

/// Members are not followed under a longer name than this, which bounds the recursion.
const MAX_OWNER_LENGTH: usize = 200;

/// The public interface of one file.
#[derive(Default)]
pub struct Exports {
    /// By name. A member is named `Type.member`.
    pub items: BTreeMap<String, Export>,
    /// The methods that whoever implements a trait or an interface must write.
    pub required_methods: Vec<String>,
}

pub enum Export {
    Defined(Signature),
    /// It is defined elsewhere, so only its name is known.
    Forwarded,
}

/// What the users of an export depend on.
pub struct Signature {
    /// The type of a function's result or of a field, where the language enforces it.
    pub result: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone)]
pub struct Parameter {
    /// What callers depend on: the name in Python, and the type elsewhere.
    pub identity: String,
    pub is_optional: bool,
}

/// Returns `None` if the source has a syntax error.
pub(super) fn exports(language: Language, path: &Path, source: &str) -> Option<Exports> {
    let tree = lang::parse(path, source)?;
    if tree.root_node().has_error() {
        return None;
    }
    let mut collector = Collector { source, language, exports: Exports::default() };
    collector.visit_members(tree.root_node(), "");
    Some(collector.exports)
}

struct Collector<'a> {
    source: &'a str,
    language: Language,
    exports: Exports,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.kind().contains("comment")).collect()
}

impl Collector<'_> {
    /// The node's text without white space, so that reformatting changes nothing.
    fn text(&self, node: Option<Node>) -> String {
        node.map_or(String::new(), |node| self.source[node.byte_range()].split_whitespace().collect())
    }

    fn field(&self, node: Node, name: &str) -> String {
        self.text(node.child_by_field_name(name))
    }

    /// `owner` is the prefix of the members' names: empty at the top of the file, and `Type.` inside a type.
    fn visit_members(&mut self, parent: Node, owner: &str) {
        if owner.len() < MAX_OWNER_LENGTH {
            for node in children(parent) {
                self.visit(node, owner, false);
            }
        }
    }

    /// `under_export` says that the node is part of a JavaScript `export` statement.
    fn visit(&mut self, node: Node, owner: &str, under_export: bool) {
        let is_public = under_export || self.is_public(node, owner);
        match node.kind() {
            "impl_item" if node.child_by_field_name("trait").is_none() => {
                let type_name = self.field(node, "type").split('<').next().unwrap_or_default().to_owned();
                if let Some(body) = node.child_by_field_name("body") {
                    self.visit_members(body, &format!("{type_name}."));
                }
            }
            "decorated_definition" | "type_declaration" | "const_declaration" | "var_declaration" => {
                self.visit_members(node, owner);
            }
            "lexical_declaration" | "export_clause" => {
                for child in children(node) {
                    self.visit(child, owner, under_export);
                }
            }
            "export_statement" => {
                if self.text(node.child(1)) == "default" {
                    self.add_forwarded("default");
                }
                for child in children(node) {
                    self.visit(child, owner, true);
                }
            }
            "export_specifier" => self.add_forwarded(&self.text(children(node).pop())),
            "use_declaration" if !is_public => {}
            "use_declaration" | "import_from_statement" | "expression_statement" if owner.is_empty() => {
                for name in forwarded_names(self.language, node.kind(), &self.source[node.byte_range()]) {
                    self.add_forwarded(name.trim());
                }
            }
            kind if is_public && !kind.starts_with("import") => self.add_definition(node, owner),
            _ => {}
        }
    }

    fn is_public(&self, node: Node, owner: &str) -> bool {
        let name = self.field(node, "name");
        let first_token = self.text(node.child(0));
        match self.language {
            Language::Rust => {
                let is_in_trait =
                    node.parent().and_then(|list| list.parent()).is_some_and(|item| item.kind() == "trait_item");
                first_token == "pub" || is_in_trait || node.kind() == "enum_variant"
            }
            Language::Python => !name.starts_with('_') || name == "__init__",
            Language::Go => name.starts_with(char::is_uppercase),
            _ => !owner.is_empty() && !name.starts_with(['#', '_']) && first_token != "private",
        }
    }

    fn add_forwarded(&mut self, name: &str) {
        if !name.is_empty() {
            self.exports.items.insert(name.to_owned(), Export::Forwarded);
        }
    }

    fn add_definition(&mut self, node: Node, owner: &str) {
        let name = self.field(node, "name");
        if name.is_empty() {
            return;
        }
        let full_name = match self.go_receiver_type(node) {
            Some(receiver) => format!("{owner}{receiver}.{name}"),
            None => format!("{owner}{name}"),
        };
        // In `const f = (a) => …`, the signature is that of the value.
        let function = node.child_by_field_name("value").filter(|value| value.kind().contains("function"));
        let signature = self.signature(function.unwrap_or(node));
        self.exports.items.insert(full_name.clone(), Export::Defined(signature));
        if matches!(node.kind(), "function_signature_item" | "method_elem") {
            self.exports.required_methods.push(full_name.clone());
        }
        let is_function = node.child_by_field_name("parameters").is_some();
        let go_interface = node.child_by_field_name("type").filter(|kind| kind.kind() == "interface_type");
        if !is_function && let Some(body) = node.child_by_field_name("body").or(go_interface) {
            self.visit_members(body, &format!("{full_name}."));
        }
    }

    fn go_receiver_type(&self, method: Node) -> Option<&str> {
        let receiver = &self.source[method.child_by_field_name("receiver")?.byte_range()];
        pattern!(r"\w+").find_iter(receiver).last().map(|name| name.as_str())
    }

    /// Whether the language enforces result types and has no optional parameters.
    fn is_strict(&self) -> bool {
        matches!(self.language, Language::Rust | Language::Go)
    }

    fn signature(&self, node: Node) -> Signature {
        let result = if node.kind() == "field_declaration" {
            self.field(node, "type")
        } else if self.is_strict() {
            self.field(node, "return_type") + &self.field(node, "result")
        } else {
            String::new()
        };
        let mut parameters = Vec::new();
        for parameter in node.child_by_field_name("parameters").map(children).unwrap_or_default() {
            // In Go, `a, b int` is one node for two parameters.
            let count = parameter.children_by_field_name("name", &mut parameter.walk()).count().max(1);
            parameters.extend(std::iter::repeat_n(self.parameter(parameter), count));
        }
        Signature { result, parameters }
    }

    fn parameter(&self, node: Node) -> Parameter {
        let text = self.text(Some(node));
        let optional_kinds = ["default", "optional", "assignment", "splat", "rest", "separator"];
        let may_be_left_out = optional_kinds.iter().any(|word| node.kind().contains(word))
            || text.starts_with(['*', '.'])
            || node.child_by_field_name("value").is_some();
        let identity = match self.language {
            Language::Python => text.split([':', '=']).next().unwrap_or_default().to_owned(),
            Language::Rust if node.kind() == "self_parameter" => text.trim_start_matches("mut").to_owned(),
            _ => self.field(node, "type"),
        };
        Parameter { identity, is_optional: may_be_left_out && !self.is_strict() }
    }
}

/// The names that `pub use`, `from x import y` or CommonJS's `exports.name = …` hands on.
fn forwarded_names<'a>(language: Language, kind: &str, statement: &'a str) -> Vec<&'a str> {
    match kind {
        "use_declaration" => {
            let names = pattern!(r"(\w+|\*)\s*[,;}]").captures_iter(statement);
            names.filter_map(|groups| groups.get(1)).map(|name| name.as_str()).collect()
        }
        "import_from_statement" => {
            let imports = statement.split_once("import").map_or("", |(_, imports)| imports).split(',');
            // In `a as b`, the last word is the name.
            let names = imports.filter_map(|import| pattern!(r"\b[A-Za-z]\w*").find_iter(import).last());
            names.map(|name| name.as_str()).collect()
        }
        _ if language == Language::JavaScript => {
            let assignment = pattern!(r"^(?:module\.)?exports(?:\.(\w+)\s*=|\s*=\s*\{([\w\s,:]*)\})");
            let entries = assignment.captures(statement).and_then(|groups| groups.get(1).or(groups.get(2)));
            let entries = entries.map_or("", |entries| entries.as_str());
            entries.split(',').filter_map(|entry| entry.split(':').next()).collect()
        }
        _ => Vec::new(),
    }
}
