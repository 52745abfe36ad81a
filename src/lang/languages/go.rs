//! Go.

use crate::lang::LineKind::{FailedTest, MissingDependency, StoppedEarly, Totals};
use crate::lang::probes::Probes;
use crate::lang::tool::has_option;
use crate::lang::{Cache, Grammar, KeepGoing, Language, Package, Tool};

pub static GO: Language = Language {
    name: "Go",
    extensions: "go",
    manifests: "go.mod",
    settings: "go.work",
    test_files: "*_test.go",
    caches: &[
        Cache {
            moved_by: &[("GOMODCACHE", ""), ("GOPATH", "pkg")],
            required_by: "go.mod",
            ..Cache::under_home("go/pkg")
        },
        Cache { moved_by: &[("GOCACHE", "")], ..Cache::DEFAULT },
    ],
    grammars: &[Grammar {
        name: "Go",
        extensions: "go",
        language: || tree_sitter_go::LANGUAGE.into(),
        is_exact: true,
        tests: TESTS,
        probes: &PROBES,
        doc_tests: |_, _| Vec::new(),
    }],
    tools: &[
        Tool::test("go test").widened_by("./..."),
        Tool::lint("go vet"),
        Tool::lint("golangci-lint run"),
        Tool::lint("staticcheck"),
        Tool::build("go build").only_when(|args| !has_option(args, "-o")),
        Tool::format("go fmt").acts_when(|_| true),
        Tool::format("gofmt")
            .acts_when(|args| !has_option(args, "-l -d") || has_option(args, "-w"))
            .formatting("go", |start, _| start.to_owned()),
    ],
    usual_checks,
    output: &[
        (FailedTest, r"^\s*--- FAIL: (\S+)"),
        (Totals, r"^\?\s+\S+\s+\[no test files\]|^\t\S+\t+coverage: 0\.0%"),
        (StoppedEarly, r"^panic: "),
        (
            MissingDependency,
            r"(?:no required module provides|missing go\.sum entry for module providing) package ([^\s;]+)",
        ),
        (MissingDependency, r"(\S+): module lookup disabled by GOPROXY=off"),
    ],
    keep_going: KeepGoing { edits: &[(" -failfast", "")], builders: "go build", ..KeepGoing::DEFAULT },
    ..Language::DEFAULT
};

const TESTS: &str = r#"
((function_declaration name: (_) @name body: (_) @body) @test
 (#match? @name "^(Test|Example|Fuzz)") (#not-eq? @name "TestMain"))
((call_expression function: (selector_expression field: (_) @method)) @skip (#match? @method "^Skip(f|Now)?$"))
(source_file (comment) @constraint (#match? @constraint "^//go:build ")) @skip
"#;

const PROBES: Probes = Probes {
    query: r#"
(statement_list (_) @statement)
[(function_declaration) (method_declaration) (func_literal) (expression_case) (type_case) (communication_case)
 (default_case)] @guard
(if_statement alternative: (_) @bare)
(package_clause) @header
"#,
    statement: r#"probeOnce{id}.Do(func() { probeOs.WriteFile("{mark}", nil, 384) }); "#,
    header: r#"; import probeOs "os"; import probeSync "sync""#,
    footer: "\nvar probeOnce{id} probeSync.Once\n",
    looks_for_runner: r#"testing\.Testing\(\)|flag\.Lookup\("test\.|os\.Args\[0\].*"\.test""#,
    ..Probes::DEFAULT
};

fn usual_checks(package: &Package) -> Vec<String> {
    if !package.has("go.mod") {
        return Vec::new();
    }
    // Without `-v`, Go neither counts its tests nor shows that all of them were skipped.
    vec!["go vet ./...".to_owned(), "go test -v ./...".to_owned()]
}
