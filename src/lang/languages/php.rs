//! PHP, with Composer's scripts and PHPUnit.

use std::path::Path;

use serde_json::Value;

use crate::lang::LineKind::{
    FailuresHeading, ListedTest, MissingDependency, MissingProgram, OtherHeading, StoppedEarly, Totals,
};
use crate::lang::package::{quote, read_json};
use crate::lang::probes::Probes;
use crate::lang::recipe::{Recipe, RecipeLine};
use crate::lang::tool::has_option;
use crate::lang::{Grammar, KeepGoing, Language, Package, RecipeBook, RecipeCall, RecipeRunner, Report, Tool};

pub static PHP: Language = Language {
    name: "PHP",
    extensions: "php",
    manifests: "composer.json phpunit.xml phpunit.xml.dist phpunit.dist.xml",
    test_files: "*Test.php *.phpt",
    tool_folders: "vendor/bin",
    grammars: &[Grammar {
        name: "PHP",
        extensions: "php",
        language: || tree_sitter_php::LANGUAGE_PHP.into(),
        is_exact: true,
        tests: TESTS,
        probes: &PROBES,
        doc_tests: |_, _| Vec::new(),
    }],
    tools: &[
        Tool::test("phpunit")
            .acts_when(|args| has_option(args, "--migrate-configuration --generate-configuration"))
            .reporting(Report::OnRequest("--log-junit=")),
        Tool::test("pest").same_job_as("phpunit"),
        Tool::types("phpstan").acts_when(|args| has_option(args, "-b --generate-baseline")),
        Tool::types("psalm").acts_when(|args| has_option(args, "--alter --set-baseline --update-baseline --init")),
        Tool::lint("phpcs"),
        Tool::format("php-cs-fixer fix").acts_when(|args| !has_option(args, "--dry-run")),
    ],
    normalize: |words| match words {
        ["php", tool, rest @ ..] => {
            Some([&[tool.trim_start_matches("./").strip_prefix("vendor/bin/")?], rest].concat())
        }
        ["simple-phpunit", rest @ ..] => Some([&["phpunit"], rest].concat()),
        _ => None,
    },
    recipe_runners: &[RecipeRunner {
        parse_call,
        load: load_scripts,
        command: |_, name| format!("composer run {}", quote(name)),
    }],
    usual_checks,
    output: &[
        (Totals, r"^OK \(\d+ tests?, |^Tests: \d+, Assertions: |^No tests executed!"),
        (FailuresHeading, r"^There (?:was|were) \d+ (?:failure|error)s?:"),
        (OtherHeading, r"^There (?:was|were) \d+ .*:$|^\d+ tests? triggered "),
        (ListedTest, r"^\d+\) (\S+::.*?)(?: \(.*\))?$"),
        (
            MissingDependency,
            r"Failed opening required '\S*(vendor/autoload\.php)'|Cannot open .*(vendor/autoload\.php)",
        ),
        (MissingProgram, r"^Could not open input file: (\S+)"),
        (StoppedEarly, r"^(?:PHP )?(?:Fatal|Parse) error: "),
    ],
    keep_going: KeepGoing { edits: &[(" --stop-on-(failure|error|defect)", "")], ..KeepGoing::DEFAULT },
    ..Language::DEFAULT
};

const TESTS: &str = r#"
((method_declaration name: (_) @name body: (_) @body) @test (#match? @name "^test"))
((method_declaration (attribute_list) @mark name: (_) @name body: (_) @body) @test (#match? @mark "[\\[\\\\ ]Test[\\],]"))
((comment) @mark . (method_declaration name: (_) @name body: (_) @body) @test (#match? @mark "@test\\s"))
((member_call_expression name: (_) @callee) @skip (#match? @callee "^markTest(Skipped|Incomplete)$"))
((scoped_call_expression name: (_) @callee) @skip (#match? @callee "^markTest(Skipped|Incomplete)$"))
"#;

const PROBES: Probes = Probes {
    query: r#"
(program (statement) @statement)
(compound_statement (statement) @statement)
(colon_block (statement) @statement)
(case_statement (statement) @statement)
(default_statement (statement) @statement)
[(function_definition) (method_declaration) (anonymous_function) (arrow_function) (catch_clause) (finally_clause)
 (else_clause) (case_statement) (default_statement)] @guard
(if_statement body: (statement) @bare)
(else_clause body: (statement) @bare)
(else_if_clause body: (statement) @bare)
(else_if_clause condition: (parenthesized_expression (_) @value))
(arrow_function body: (_) @value)
(match_conditional_expression return_expression: (_) @value)
(match_default_expression return_expression: (_) @value)
[(declare_statement) (namespace_definition)] @first
"#,
    statement: r"\defined('PROBE{id}') || (\define('PROBE{id}', 1) && \touch('{mark}')); ",
    around_value: Some((r"[\defined('PROBE{id}') || (\define('PROBE{id}', 1) && \touch('{mark}')), (", ")][1]")),
    looks_for_runner: r"PHPUNIT_|PHPUnit\\|runningUnitTests",
    ..Probes::DEFAULT
};

fn parse_call<'a>(words: &[&'a str]) -> Option<RecipeCall<'a>> {
    let (["composer", "run" | "run-script", name, rest @ ..] | ["composer", name, rest @ ..]) = words else {
        return None;
    };
    let args = rest.iter().copied().filter(|arg| *arg != "--").collect();
    Some(RecipeCall { names: vec![name], args, has_own_shell: true, ..RecipeCall::default() })
}

fn load_scripts(folder: &Path) -> Option<RecipeBook> {
    let manifest = read_json(&folder.join("composer.json"));
    let mut book = RecipeBook { file: "composer.json", ..RecipeBook::default() };
    for (name, script) in manifest["scripts"].as_object()? {
        let lines = script.as_array().map_or(std::slice::from_ref(script), Vec::as_slice);
        let lines = lines.iter().filter_map(Value::as_str).map(script_line).collect();
        book.recipes.insert(name.clone(), Recipe { lines, ..Recipe::default() });
    }
    Some(book)
}

/// In a script, `@php` and `@composer` stand for those programs, and `@name` for another script.
fn script_line(line: &str) -> RecipeLine {
    let command = match line.strip_prefix('@') {
        Some(command) if command.starts_with("php ") || command.starts_with("composer ") => command.to_owned(),
        Some(script) => format!("composer run {script}"),
        None => line.to_owned(),
    };
    RecipeLine { as_written: line.to_owned(), command }
}

fn usual_checks(package: &Package) -> Vec<String> {
    let runner = if package.local_tool("pest").is_some() { "pest" } else { "phpunit" };
    if package.has("phpunit.xml phpunit.xml.dist phpunit.dist.xml") {
        return vec![runner.to_owned()];
    }
    let test = package.test_files(&PHP).find(|file| file.ends_with("Test.php"));
    match test.and_then(|file| file.split_once('/')) {
        Some((folder, _)) => vec![format!("{runner} {}", quote(folder))],
        None => Vec::new(),
    }
}
