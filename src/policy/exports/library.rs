//! Tells the files that other projects can import from those of applications, tests and private modules.

use std::path::Path;

use super::Language;
use crate::text::{self, pattern};
use crate::workspace::{Workspace, kinds};

/// Whether `path`, which holds `source`, is a public file of a library.
pub(super) fn is_published(workspace: &Workspace, path: &Path, language: Language, source: &str) -> bool {
    let name = workspace.show(path);
    if kinds::is_test(&name) || pattern!(r"(^|/)(examples?|benches|scripts|docs?|internal|bin)/").is_match(&name) {
        return false;
    }
    let package_with = |manifests: &[&str]| {
        let mut folders = path.ancestors().skip(1).take_while(|folder| workspace.contains(folder));
        folders.find(|folder| manifests.iter().any(|manifest| folder.join(manifest).exists()))
    };
    match language {
        Language::Rust => package_with(&["Cargo.toml"]).is_some_and(|package| is_public_rust_module(package, path)),
        Language::Python => {
            let is_private = pattern!(r"(^|/)(_[^_]|setup\.py$|__main__)").is_match(&name);
            !is_private && package_with(&["pyproject.toml", "setup.py"]).is_some_and(is_python_package)
        }
        Language::Go => package_with(&["go.mod"]).is_some() && !pattern!(r"(?m)^package main\b").is_match(source),
        _ => package_with(&["package.json"]).is_some_and(is_public_npm_package),
    }
}

/// Whether the file is `lib.rs`, or lies in a top-level module that `lib.rs` makes public.
fn is_public_rust_module(package: &Path, path: &Path) -> bool {
    let Ok(crate_root) = text::read(&package.join("src/lib.rs")) else { return false };
    let Ok(in_src) = path.strip_prefix(package.join("src")) else { return false };
    let top_level = in_src.iter().next().unwrap_or_default().to_string_lossy();
    let module = top_level.trim_end_matches(".rs");
    let mut public = pattern!(r"pub (?:mod|use) (?:crate::|self::)?(\w+)").captures_iter(&crate_root);
    module == "lib" || public.any(|groups| groups[1] == *module)
}

/// A `pyproject.toml` that only configures tools describes no package.
fn is_python_package(folder: &Path) -> bool {
    let pyproject = text::read(&folder.join("pyproject.toml")).unwrap_or_default();
    folder.join("setup.py").exists() || pattern!(r"(?m)^\[(project|build-system|tool\.poetry)\]").is_match(&pyproject)
}

fn is_public_npm_package(folder: &Path) -> bool {
    let json = text::read(&folder.join("package.json")).unwrap_or_default();
    let manifest: serde_json::Value = serde_json::from_str(&json).unwrap_or_default();
    let has_entry_point = ["main", "exports", "module", "types"].iter().any(|field| !manifest[field].is_null());
    has_entry_point && manifest["private"] != true
}
