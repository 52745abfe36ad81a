//! Finds changes that would break the users of a library: a removed export, or a changed signature.

mod collect;
mod library;

use std::path::Path;

use collect::{Export, Exports, Signature};

use crate::lang;
use crate::workspace::Workspace;

/// The languages whose exports are understood.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Go,
}

impl Language {
    fn of(path: &Path) -> Option<Self> {
        Some(match lang::grammar(path)?.name {
            "Rust" => Self::Rust,
            "Python" => Self::Python,
            "JavaScript" => Self::JavaScript,
            "TypeScript" | "TSX" => Self::TypeScript,
            "Go" => Self::Go,
            _ => return None,
        })
    }
}

/// The names of the exports that the change from `before` to `after` breaks. A file that is not part of a library,
/// or that has a syntax error, breaks none.
pub fn broken(workspace: &Workspace, path: &Path, before: &str, after: &str) -> Vec<String> {
    match Language::of(path) {
        Some(language) if library::is_published(workspace, path, language, before) => {
            compare(language, path, before, after).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

fn compare(language: Language, path: &Path, before: &str, after: &str) -> Option<Vec<String>> {
    let before = collect::exports(language, path, before)?;
    let after = collect::exports(language, path, after)?;
    // A Python module's imports are its own business, except in a package's `__init__.py`.
    let re_exports_count = language != Language::Python || path.ends_with("__init__.py");
    let mut broken = Vec::new();
    for (name, old) in &before.items {
        let is_broken = match (old, after.items.get(name)) {
            (Export::Forwarded, None) => re_exports_count,
            (Export::Defined(_), None) => !is_member_of_forwarded(name, &after),
            (Export::Defined(old), Some(Export::Defined(new))) => !accepts_old_calls(old, new),
            _ => false,
        };
        if is_broken {
            broken.push(name.clone());
        }
    }
    // A new required method breaks everyone who implements an existing trait or interface.
    for name in after.required_methods {
        let has_old_owner = owner(&name).is_some_and(|owner| before.items.contains_key(owner));
        if has_old_owner && !before.required_methods.contains(&name) {
            broken.push(name);
        }
    }
    Some(broken)
}

/// The `Type` of `Type.member`.
fn owner(name: &str) -> Option<&str> {
    name.split_once('.').map(|(owner, _)| owner)
}

/// A type that moved to another file, and is re-exported here, is assumed to have kept its members.
fn is_member_of_forwarded(name: &str, exports: &Exports) -> bool {
    owner(name).is_some_and(|owner| matches!(exports.items.get(owner), Some(Export::Forwarded)))
}

/// Whether every use that fitted the old signature fits the new one.
fn accepts_old_calls(old: &Signature, new: &Signature) -> bool {
    let Some((kept, added)) = new.parameters.split_at_checked(old.parameters.len()) else { return false };
    let mut pairs = old.parameters.iter().zip(kept);
    old.result == new.result
        && pairs.all(|(old, new)| old.identity == new.identity && (new.is_optional || !old.is_optional))
        && added.iter().all(|parameter| parameter.is_optional)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn broken_by(file_name: &str, before: &str, after: &str) -> Vec<String> {
        let path = Path::new(file_name);
        compare(Language::of(path).unwrap(), path, before, after).unwrap()
    }

    #[test]
    fn rust_breaks_on_a_changed_type_or_a_method_made_private() {
        let before = "pub fn f(a: u8) {} fn g() {} pub struct S; impl S { pub fn m(&self) {} }";
        let harmless = "pub fn f(b: u8) { b; } pub struct S; impl S { pub fn m(&self) {} pub fn n() {} }";
        let breaking = "pub fn f(a: u16) {} pub struct S; impl S { pub(crate) fn m(&self) {} }";
        assert!(broken_by("a.rs", before, harmless).is_empty());
        assert_eq!(broken_by("a.rs", before, breaking), ["S.m", "f"]);
    }

    #[test]
    fn a_rust_trait_breaks_on_a_new_method_without_a_body() {
        let before = "pub trait T { fn a(&self); }";
        let harmless = "pub trait T { fn a(&self); fn b(&self) {} } pub trait U { fn c(&self); }";
        assert!(broken_by("a.rs", before, harmless).is_empty());
        assert_eq!(broken_by("a.rs", before, "pub trait T { fn a(&self); fn b(&self); }"), ["T.b"]);
    }

    #[test]
    fn a_go_interface_breaks_on_a_new_method() {
        let before = "package p\ntype I interface { A() }\n";
        assert!(broken_by("a.go", before, &format!("{before}type J interface {{ B() }}\n")).is_empty());
        assert_eq!(broken_by("a.go", before, "package p\ntype I interface { A(); B() }\n"), ["I.B"]);
    }

    #[test]
    fn go_breaks_on_a_new_parameter_or_a_removed_method() {
        let before = "package p\nfunc F(a int) {}\nfunc g() {}\nfunc (t *T) M() {}";
        assert!(broken_by("a.go", before, "package p\nfunc F(b int) {}\nfunc (u *T) M() {}").is_empty());
        assert_eq!(broken_by("a.go", before, "package p\nfunc F(a, b int) {}"), ["F", "T.M"]);
    }

    #[test]
    fn python_breaks_on_a_new_required_parameter_or_a_removed_method() {
        let before = "from a import b\ndef f(a): pass\ndef _g(): pass\nclass C:\n  def m(self): pass";
        assert!(broken_by("a.py", before, "def f(a: int, b=1): pass\nfrom c import C").is_empty());
        assert_eq!(broken_by("a.py", before, "def f(a, b): pass\nclass C: pass"), ["C.m", "f"]);
    }

    #[test]
    fn a_python_import_is_an_export_only_in_a_packages_root() {
        assert!(broken_by("a.py", "from a import b", "").is_empty());
        assert_eq!(broken_by("__init__.py", "from a import b", ""), ["b"]);
    }

    #[test]
    fn typescript_breaks_on_a_new_required_parameter_or_a_removed_export() {
        let before = "export function f(a: number) {} export const g = () => 1; function h() {}";
        let harmless = "export function f(b: number, c?: string) {} const g = () => 2; export { g }";
        assert!(broken_by("a.ts", before, harmless).is_empty());
        assert_eq!(broken_by("a.ts", before, "export function f(a: number, b: string) {}"), ["f", "g"]);
    }

    #[test]
    fn commonjs_breaks_on_a_removed_key() {
        let before = "function f() {} module.exports = { f, g: f }";
        assert!(broken_by("a.js", before, "function f() {} module.exports = { g: f, f }").is_empty());
        assert_eq!(broken_by("a.js", before, "module.exports = { f }"), ["g"]);
    }
}
