//! Finds changes that would break the users of a library: a removed export, or a changed signature.

use std::collections::BTreeMap;
use std::path::Path;

use tree_sitter::Node;

use crate::edit::syntax::Language;
use crate::text::{self, pattern};
use crate::workspace::{Workspace, kinds};

/// What callers depend on, in order, each with whether they may leave it out. `None` for a re-export.
type Signature = Option<Vec<(String, bool)>>;

pub fn broken(workspace: &Workspace, path: &Path, before: &str, after: &str) -> Vec<String> {
    let Some(language) = Language::of(path).filter(|language| is_library(workspace, path, *language, before)) else {
        return Vec::new();
    };
    compare(language, path.ends_with("__init__.py"), before, after).unwrap_or_default()
}

fn compare(language: Language, is_package_root: bool, before: &str, after: &str) -> Option<Vec<String>> {
    let exports = |source: &str| {
        let tree = language.parse(source).filter(|tree| !tree.root_node().has_error())?;
        let mut collector = Collector { source, language, found: BTreeMap::new(), demanded: Vec::new() };
        collector.members(tree.root_node(), "");
        Some((collector.found, collector.demanded))
    };
    let ((before, was_demanded), (after, demanded)) = (exports(before)?, exports(after)?);
    let still_fits = |old: &[(String, bool)], new: &[(String, bool)]| {
        let kept = new.len() >= old.len() && old.iter().zip(new).all(|(old, new)| old.0 == new.0 && (new.1 || !old.1));
        kept && new[old.len()..].iter().all(|(_, optional)| *optional)
    };
    let is_broken = |name: &str, old: &Signature| match (old, after.get(name)) {
        // A Python module's imports are its own business, except in a package's root.
        (None, None) => language != Language::Python || is_package_root,
        (Some(_), None) => name.split_once('.').is_none_or(|(owner, _)| after.get(owner) != Some(&None)),
        (Some(old), Some(Some(new))) => !still_fits(old, new),
        _ => false,
    };
    let is_new_demand = |name: &String| {
        !was_demanded.contains(name) && name.split_once('.').is_some_and(|(owner, _)| before.contains_key(owner))
    };
    let changed = before.iter().filter(|(name, old)| is_broken(name, old)).map(|(name, _)| name.clone());
    Some(changed.chain(demanded.into_iter().filter(is_new_demand)).collect())
}

fn is_library(workspace: &Workspace, path: &Path, language: Language, source: &str) -> bool {
    let relative = workspace.show(path);
    let above = |names: &[&str]| {
        path.ancestors()
            .skip(1)
            .take_while(|folder| workspace.contains(folder))
            .find(|folder| names.iter().any(|name| folder.join(name).exists()))
    };
    if kinds::is_test(&relative)
        || pattern!(r"(^|/)(examples?|benches|scripts|docs?|internal|bin)/").is_match(&relative)
    {
        return false;
    }
    match language {
        Language::Rust => {
            above(&["Cargo.toml"]).and_then(|package| {
                let root = text::read(&package.join("src/lib.rs")).ok()?;
                let module = path
                    .strip_prefix(package.join("src"))
                    .ok()?
                    .iter()
                    .next()?
                    .to_str()?
                    .trim_end_matches(".rs")
                    .to_owned();
                let mut published = pattern!(r"pub (?:mod|use) (?:crate::|self::)?(\w+)").captures_iter(&root);
                Some(module == "lib" || published.any(|groups| groups[1] == module))
            }) == Some(true)
        }
        Language::Python => {
            let private = pattern!(r"(^|/)(_[^_]|setup\.py$|__main__)").is_match(&relative);
            let describes_package = |folder: &Path| {
                folder.join("setup.py").exists()
                    || pattern!(r"(?m)^\[(project|build-system|tool\.poetry)\]")
                        .is_match(&text::read(&folder.join("pyproject.toml")).unwrap_or_default())
            };
            !private && above(&["pyproject.toml", "setup.py"]).is_some_and(describes_package)
        }
        Language::Go => above(&["go.mod"]).is_some() && !pattern!(r"(?m)^package main\b").is_match(source),
        _ => above(&["package.json"]).and_then(|folder| text::read(&folder.join("package.json")).ok()).is_some_and(
            |json| {
                let manifest: serde_json::Value = serde_json::from_str(&json).unwrap_or_default();
                manifest["private"] != true
                    && ["main", "exports", "module", "types"].iter().any(|field| !manifest[field].is_null())
            },
        ),
    }
}

struct Collector<'a> {
    source: &'a str,
    language: Language,
    found: BTreeMap<String, Signature>,
    /// Methods that whoever implements a trait or an interface must write.
    demanded: Vec<String>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.kind().contains("comment")).collect()
}

impl Collector<'_> {
    /// Without whitespace, so that reformatting changes nothing.
    fn text(&self, node: Option<Node>) -> String {
        node.map_or(String::new(), |node| self.source[node.byte_range()].split_whitespace().collect())
    }

    fn field(&self, node: Node, name: &str) -> String {
        self.text(node.child_by_field_name(name))
    }

    fn members(&mut self, parent: Node, owner: &str) {
        if owner.len() < 200 {
            for node in children(parent) {
                self.member(node, owner, false);
            }
        }
    }

    fn member(&mut self, node: Node, owner: &str, exported: bool) {
        let name = self.field(node, "name");
        let public = match self.language {
            Language::Rust => {
                let inherits = node.kind() == "enum_variant"
                    || node.parent().and_then(|list| list.parent()).is_some_and(|item| item.kind() == "trait_item");
                inherits || self.text(node.child(0)) == "pub"
            }
            Language::Python => !name.starts_with('_') || name == "__init__",
            Language::Go => name.starts_with(char::is_uppercase),
            _ => {
                exported
                    || (!owner.is_empty() && !name.starts_with(['#', '_']) && self.text(node.child(0)) != "private")
            }
        };
        match node.kind() {
            "impl_item" if node.child_by_field_name("trait").is_none() => {
                let owner = self.field(node, "type").split('<').next().unwrap_or_default().to_owned();
                if let Some(body) = node.child_by_field_name("body") {
                    self.members(body, &format!("{owner}."));
                }
            }
            "decorated_definition" | "type_declaration" | "const_declaration" | "var_declaration" => {
                self.members(node, owner)
            }
            "lexical_declaration" | "export_clause" => {
                for child in children(node) {
                    self.member(child, owner, exported);
                }
            }
            "export_statement" => {
                self.found.extend((self.text(node.child(1)) == "default").then(|| ("default".to_owned(), None)));
                for child in children(node) {
                    self.member(child, owner, true);
                }
            }
            "export_specifier" => drop(self.found.insert(self.text(children(node).pop()), None)),
            "use_declaration" | "import_from_statement" | "expression_statement" if owner.is_empty() => {
                self.re_exports(node, public)
            }
            _ if public && !name.is_empty() && !node.kind().starts_with("import") => {
                let receiver = pattern!(r"\w+")
                    .find_iter(
                        node.child_by_field_name("receiver").map_or("", |receiver| &self.source[receiver.byte_range()]),
                    )
                    .last();
                let full =
                    format!("{owner}{}{name}", receiver.map(|kind| format!("{}.", kind.as_str())).unwrap_or_default());
                self.found.insert(
                    full.clone(),
                    Some(
                        self.signature(
                            node.child_by_field_name("value")
                                .filter(|value| value.kind().contains("function"))
                                .unwrap_or(node),
                        ),
                    ),
                );
                self.demanded
                    .extend(matches!(node.kind(), "function_signature_item" | "method_elem").then(|| full.clone()));
                let is_function = node.child_by_field_name("parameters").is_some();
                let interface = node.child_by_field_name("type").filter(|kind| kind.kind() == "interface_type");
                if let Some(body) = node.child_by_field_name("body").or(interface).filter(|_| !is_function) {
                    self.members(body, &format!("{full}."));
                }
            }
            _ => {}
        }
    }

    /// `pub use`, `from x import y` and CommonJS's `exports.name = …`.
    fn re_exports(&mut self, node: Node, public: bool) {
        let source = &self.source[node.byte_range()];
        let names: Vec<&str> = match (node.kind(), self.language) {
            ("use_declaration", _) if public => pattern!(r"(\w+|\*)\s*[,;}]")
                .captures_iter(source)
                .filter_map(|groups| groups.get(1))
                .map(|name| name.as_str())
                .collect(),
            ("import_from_statement", _) => {
                let imported = source.split_once("import").map_or("", |(_, names)| names).split(',');
                imported
                    .filter_map(|name| pattern!(r"\b[A-Za-z]\w*").find_iter(name).last())
                    .map(|name| name.as_str())
                    .collect()
            }
            (_, Language::JavaScript) => {
                match pattern!(r"^(?:module\.)?exports(?:\.(\w+)\s*=|\s*=\s*\{([\w\s,:]*)\})").captures(source) {
                    Some(groups) => groups
                        .get(1)
                        .or(groups.get(2))
                        .map_or("", |names| names.as_str())
                        .split(',')
                        .filter_map(|name| name.split(':').next())
                        .collect(),
                    None => Vec::new(),
                }
            }
            _ => Vec::new(),
        };
        self.found.extend(
            names.into_iter().map(str::trim).filter(|name| !name.is_empty()).map(|name| (name.to_owned(), None)),
        );
    }

    fn signature(&self, node: Node) -> Vec<(String, bool)> {
        let typed = matches!(self.language, Language::Rust | Language::Go);
        let result =
            ["return_type", "result"].map(|name| if typed { self.field(node, name) } else { String::new() }).concat();
        let field_type = if node.kind() == "field_declaration" { self.field(node, "type") } else { String::new() };
        let parameter = |parameter: Node| {
            let (text, kind) = (self.text(Some(parameter)), parameter.kind());
            let optional = !typed
                && (["default", "optional", "assignment", "splat", "rest", "separator"]
                    .iter()
                    .any(|word| kind.contains(word))
                    || text.starts_with(['*', '.'])
                    || parameter.child_by_field_name("value").is_some());
            let identity = match self.language {
                Language::Python => text.split([':', '=']).next().unwrap_or_default().to_owned(),
                Language::Rust if kind == "self_parameter" => text.trim_start_matches("mut").to_owned(),
                _ => self.field(parameter, "type"),
            };
            vec![(identity, optional); parameter.children_by_field_name("name", &mut parameter.walk()).count().max(1)]
        };
        let parameters = node.child_by_field_name("parameters").map(children).unwrap_or_default();
        std::iter::once((result + &field_type, false)).chain(parameters.into_iter().flat_map(parameter)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removals_and_new_required_parameters_break_and_the_rest_does_not() {
        for (language, before, harmless, breaking, expected) in [
            (
                Language::Rust,
                "pub fn f(a: u8) {} fn g() {} pub struct S; impl S { pub fn m(&self) {} }",
                "pub fn f(b: u8) { b; } pub struct S; impl S { pub fn m(&self) {} pub fn n() {} }",
                "pub fn f(a: u16) {} pub struct S; impl S { pub(crate) fn m(&self) {} }",
                &["S.m", "f"][..],
            ),
            (
                Language::Rust,
                "pub trait T { fn a(&self); }",
                "pub trait T { fn a(&self); fn b(&self) {} } pub trait U { fn c(&self); }",
                "pub trait T { fn a(&self); fn b(&self); }",
                &["T.b"],
            ),
            (
                Language::Go,
                "package p\ntype I interface { A() }\n",
                "package p\ntype I interface { A() }\ntype J interface { B() }\n",
                "package p\ntype I interface { A(); B() }\n",
                &["I.B"],
            ),
            (
                Language::Python,
                "from a import b\ndef f(a): pass\ndef _g(): pass\nclass C:\n  def m(self): pass",
                "def f(a: int, b=1): pass\nfrom c import C",
                "def f(a, b): pass\nclass C: pass",
                &["C.m", "f"],
            ),
            (
                Language::TypeScript,
                "export function f(a: number) {} export const g = () => 1; function h() {}",
                "export function f(b: number, c?: string) {} const g = () => 2; export { g }",
                "export function f(a: number, b: string) {}",
                &["f", "g"],
            ),
            (
                Language::JavaScript,
                "function f() {} module.exports = { f, g: f }",
                "function f() {} module.exports = { g: f, f }",
                "module.exports = { f }",
                &["g"],
            ),
            (
                Language::Go,
                "package p\nfunc F(a int) {}\nfunc g() {}\nfunc (t *T) M() {}",
                "package p\nfunc F(b int) {}\nfunc (u *T) M() {}",
                "package p\nfunc F(a, b int) {}",
                &["F", "T.M"],
            ),
        ] {
            assert_eq!(compare(language, false, before, harmless), Some(Vec::new()), "{harmless}");
            assert_eq!(compare(language, false, before, breaking).unwrap(), expected, "{breaking}");
        }
    }
}
