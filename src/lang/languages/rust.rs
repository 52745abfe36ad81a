//! Rust, with Cargo.

use std::ops::Range;
use std::path::Path;

use tree_sitter::Node;

use crate::lang::LineKind::{MissingDependency, MissingProgram, Totals};
use crate::lang::package::read_toml;
use crate::lang::probes::Probes;
use crate::lang::syntax::descendants;
use crate::lang::tool::has_option;
use crate::lang::{Cache, Grammar, KeepGoing, Language, Package, Tool};

pub static RUST: Language = Language {
    name: "Rust",
    extensions: "rs",
    manifests: "Cargo.toml",
    settings: "nextest.toml",
    caches: &[Cache {
        moved_by: &[("CARGO_HOME", "")],
        usual: Some(".cargo"),
        shared_parts: &["registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"],
        protected_parts: &["bin", "config", "config.toml", "env"],
        required_by: "Cargo.toml",
    }],
    grammars: &[Grammar {
        name: "Rust",
        extensions: "rs",
        language: || tree_sitter_rust::LANGUAGE.into(),
        is_exact: true,
        tests: TESTS,
        probes: &PROBES,
        doc_tests,
    }],
    tools: &[
        Tool::test("cargo test").widened_by("--workspace --all"),
        Tool::test("cargo nextest run").widened_by("--workspace --all"),
        Tool::lint("cargo clippy").widened_by("--workspace --all"),
        Tool::types("cargo check"),
        Tool::build("cargo build").only_when(|args| !has_option(args, "-o")),
        Tool::format("cargo fmt").formatting("rs", rustfmt),
        Tool::format("rustfmt").same_job_as("cargo fmt").formatting("rs", rustfmt),
    ],
    normalize: |words| match words {
        ["cargo", toolchain, rest @ ..] if toolchain.starts_with('+') => Some([&["cargo"], rest].concat()),
        _ => None,
    },
    usual_checks,
    output: &[
        (Totals, r"^test result: "),
        (MissingProgram, r"^error: (?:no such command: `(\S+)`|'(\S+)' is not installed|linker `(\S+)` not found)"),
        (MissingDependency, r"no matching package named `(\S+)`"),
    ],
    keep_going: KeepGoing {
        edits: &[
            (r"(cargo( \+[^ ]+)? (test|nextest run))(.*) --no-fail-fast", r"\1\4"),
            (r"(cargo( \+[^ ]+)? (test|nextest run))( |$)", r"\1 --no-fail-fast\4"),
        ],
        builders: "cargo build|rustc",
        ..KeepGoing::DEFAULT
    },
    ..Language::DEFAULT
};

const TESTS: &str = r#"
((attribute_item) @marker . [(attribute_item) (line_comment)]* . (function_item name: (_) @name body: (_) @body) @test @embedded
 (#match? @marker "^#\\[(\\w+::)*(test|rstest|test_case)[\\](]"))
((attribute_item) @marker . [(attribute_item) (line_comment)]* . (_) @embedded
 (#match? @marker "^#\\[cfg\\((all\\()?test[,)]") (#not-match? @embedded "^(#\\[|//)"))
(source_file (inner_attribute_item) @marker (#eq? @marker "\#![cfg(test)]")) @embedded
((attribute_item) @skip (#match? @skip "^#\\[(ignore|should_panic|cfg\\(any\\(\\)\\)|cfg_attr\\(.*ignore)"))

; A macro among the items of a test module is taken to make the test that its first word names.
(declaration_list (macro_invocation (token_tree . (identifier) @name)) @test)
(source_file (expression_statement (macro_invocation (token_tree . (identifier) @name))) @test)
"#;

const PROBES: Probes = Probes {
    query: r#"
(block (_) @statement)
[(function_item) (closure_expression) (match_arm) (else_clause)] @guard
(closure_expression body: (_) @value)
(match_arm value: (_) @value)
(else_clause (if_expression) @value)
[(inner_attribute_item) (label)] @first
[(const_item) (static_item) (const_block) (macro_definition) (function_item (function_modifiers "const"))] @declaration
"#,
    // The crate is named again for the sake of `no_std` libraries, whose tests link it all the same.
    statement: r#"{ extern crate std as probe_std; static PROBE: probe_std::sync::Once = probe_std::sync::Once::new(); PROBE.call_once(|| probe_std::mem::drop(probe_std::fs::File::create("{mark}"))); } "#,
    looks_for_runner: r"cfg!\(\s*(not\()?test\b|#\[cfg\(not\(test\)\)\]",
    ..Probes::DEFAULT
};

/// Finds the fenced examples in doc comments.
fn doc_tests(root: Node, source: &str) -> Vec<Range<usize>> {
    let mut examples = Vec::new();
    let mut start = None;
    for comment in descendants(root).filter(|node| node.kind() == "line_comment") {
        let text = &source[comment.byte_range()];
        let doc = text.strip_prefix("///").or_else(|| text.strip_prefix("//!"));
        if doc.is_some_and(|doc| doc.trim_start().starts_with("```")) {
            match start.take() {
                Some(start) => examples.push(start..comment.end_byte()),
                None => start = Some(comment.start_byte()),
            }
        }
    }
    examples
}

fn usual_checks(package: &Package) -> Vec<String> {
    if !package.has("Cargo.toml") {
        return Vec::new();
    }
    let manifest = read_toml(&package.folder().join("Cargo.toml"));
    let scope = if manifest["workspace"]["members"].is_array() { " --workspace" } else { "" };
    let has_lints = [&manifest, &manifest["workspace"]].iter().any(|table| table["lints"]["clippy"].is_object());
    let mut checks = Vec::new();
    if package.has("rustfmt.toml .rustfmt.toml") {
        checks.push("cargo fmt --check".to_owned());
    }
    if has_lints || package.has("clippy.toml .clippy.toml") {
        checks.push(format!("cargo clippy{scope} --all-targets"));
    }
    checks.push(format!("cargo test{scope}"));
    checks
}

fn rustfmt(_: &str, file: &Path) -> String {
    for folder in file.ancestors().skip(1) {
        let manifest = read_toml(&folder.join("Cargo.toml"));
        let editions = [&manifest["package"]["edition"], &manifest["workspace"]["package"]["edition"]];
        if let Some(edition) = editions.iter().find_map(|edition| edition.as_str()?.parse::<u16>().ok()) {
            return format!("rustfmt --edition {edition}");
        }
    }
    "rustfmt".to_owned()
}
