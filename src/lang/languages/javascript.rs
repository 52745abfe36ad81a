//! JavaScript and TypeScript, with the scripts of npm, pnpm, Yarn and Bun.

use std::path::Path;

use crate::lang::LineKind::{
    Diagnostic, FailedStep, FailedTest, MissingDependency, MissingProgram, MissingScript, StoppedEarly, Totals,
};
use crate::lang::package::{quote, read_json};
use crate::lang::probes::Probes;
use crate::lang::recipe::{Recipe, RecipeLine};
use crate::lang::tool::has_option;
use crate::lang::{
    Cache, Grammar, KeepGoing, Language, Package, RecipeBook, RecipeCall, RecipeRunner, Tool, is_listed,
};
use crate::text::pattern;

/// So many test files are read to tell what they import.
const MAX_SAMPLED_FILES: usize = 50;

pub static JAVASCRIPT: Language = Language {
    name: "JavaScript",
    extensions: "js jsx mjs cjs ts tsx mts cts vue svelte",
    manifests: "package.json",
    settings: "jest.config.* jest.setup.* setupTests.* vitest.* vite.config.* .mocharc* mocha.opts ava.config.* .taprc
        karma.conf.* playwright.config.* jasmine.json .nycrc* .c8rc* tsconfig*.json babel.config.* .babelrc*",
    test_files: "*.snap *.test-d.ts",
    rebuildable_folders: "node_modules",
    tool_folders: "node_modules/.bin",
    caches: &[
        Cache {
            moved_by: &[("npm_config_cache", "")],
            shared_parts: &["_cacache", "_logs"],
            required_by: "package.json",
            ..Cache::under_home(".npm")
        },
        Cache::under_home(".local/share/pnpm/store"),
        Cache::under_home(".yarn/berry/cache"),
        Cache::under_home(".bun/install/cache"),
    ],
    grammars: &[
        grammar("JavaScript", "js jsx mjs cjs", || tree_sitter_javascript::LANGUAGE.into(), &PROBES),
        grammar("TypeScript", "ts mts cts", || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), &TYPESCRIPT_PROBES),
        grammar("TSX", "tsx", || tree_sitter_typescript::LANGUAGE_TSX.into(), &TYPESCRIPT_PROBES),
    ],
    tools: &[
        Tool::test("jest").acts_when(|args| has_option(args, "-u")),
        Tool::test("vitest run").same_job_as("vitest").acts_when(|args| has_option(args, "-u")),
        Tool::test("vitest")
            .acts_when(|args| has_option(args, "-u") || matches!(args, ["watch" | "dev", ..]))
            .watching_unless(run_old_vitest_once),
        Tool::test("react-scripts test").same_job_as("jest").watching_unless(|_| Some("--watchAll=false")),
        Tool::test("ng test").watching_unless(|_| Some("--watch=false")),
        Tool::test("mocha"),
        Tool::test("ava"),
        Tool::test("tap"),
        Tool::test("tape"),
        Tool::test("uvu"),
        Tool::test("jasmine").only_when(|args| !has_option(args, "init examples")),
        Tool::test("node --test"),
        Tool::test("bun test"),
        Tool::test("deno test"),
        Tool::types("tsc").only_when(|args| has_option(args, "--noEmit")).acts_when(tsc_acts),
        Tool::build("tsc").acts_when(tsc_acts),
        Tool::types("tsd"),
        Tool::lint("node --check"),
        Tool::lint("eslint"),
        Tool::lint("oxlint"),
        Tool::lint("xo"),
        Tool::lint("standard"),
        Tool::lint("biome").only_when(|args| matches!(args, ["check" | "lint" | "ci", ..])),
        Tool::format("prettier").formatting(
            "js jsx mjs cjs ts tsx mts cts vue svelte json css scss less html md yml yaml",
            |start, file| format!("{start} --stdin-filepath {}", quote(&file.to_string_lossy())),
        ),
    ],
    normalize: |words| match words {
        ["vue-tsc", rest @ ..] => Some([&["tsc"], rest].concat()),
        ["_mocha" | "mocha.js", rest @ ..] => Some([&["mocha"], rest].concat()),
        ["craco" | "react-app-rewired" | "rescripts", rest @ ..] => Some([&["react-scripts"], rest].concat()),
        ["jest.js", rest @ ..] => Some([&["jest"], rest].concat()),
        _ => None,
    },
    recipe_runners: &[RecipeRunner { parse_call, load: load_scripts, command: script_command }],
    usual_checks,
    tests_need_build,
    output: &[
        // Jest and Vitest, Mocha, then `node --test` and tape.
        (Totals, r"^\s*Tests:? +(?:\d+ [a-z]|no tests)|^No tests? (?:files )?found"),
        (Totals, r"^\s+\d+ (?:passing|failing|pending)\b"),
        (Totals, r"^(?:#|ℹ) (?:pass|fail|skipped|cancelled) +\d+$"),
        // Vitest, Bun and AVA.
        (FailedTest, r"^ FAIL  (\S.*?)(?: \[ .* \])?$"),
        (FailedTest, r"^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$"),
        (FailedTest, r"^  ✘ \[fail\]: (.+)"),
        (Diagnostic, r"^(?<file>\S.*?)\((?<line>\d+),\d+\): (?<message>error TS.*)"),
        (StoppedEarly, r"^Test Suites: .* \d+ of \d+ total"),
        (FailedStep, r"(Unhandled (?:Rejection|Errors?)|coverage threshold|Jest: Coverage for \w+)"),
        (MissingProgram, r#"\bspawn(?:Sync)? (\S+) ENOENT|Command "(\S+)" not found|missing packages.*\["([^"]+)"#),
        (MissingProgram, r"^npm (?:error|ERR!) request to \S+/(\S+) failed"),
        (MissingDependency, r"Cannot find (?:module|package) '([@\w][^']*)'"),
        (MissingDependency, r#"^ESLint couldn't find the (?:plugin|config) "([^"]+)""#),
        (MissingScript, r#"Missing script: "([^"]+)""#),
    ],
    keep_going: KeepGoing {
        edits: &[(r"((mocha|jest|vitest|ava|tap)[^&;]*) (-b|--fail-fast|--bail([= ][0-9]+)?)( |$)", r"\1\5")],
        shell_edits: &[(r"(^|[;&] +)(p?npm )", r#"\1npm_config_script_shell="$KEEP_GOING" \2"#)],
        builders: "rollup|webpack|babel|esbuild|tsup|vite build",
        ..KeepGoing::DEFAULT
    },
    ..Language::DEFAULT
};

const TESTS: &str = r#"
((call_expression
   function: (_) @callee
   arguments: (arguments . [(string) (template_string)] @name
     [(arrow_function body: (_) @body) (function_expression body: (_) @body)])) @test
 (#match? @callee "^(x?it|x?test|specify|fit|t\\.test)($|[.(`])") (#not-match? @callee "^test\\.(describe|step)"))
((call_expression function: (_) @callee) @skip
 (#match? @callee "^(x(it|test|describe)$|(it|test|describe|suite|context|this|t)(\\.\\w+)*\\.(skip|todo|failing|fails))"))
((call_expression arguments: (arguments . [(string) (template_string)] . (object (pair) @option))) @skip
 (#match? @option "^(skip|todo) *: *[^f ]"))
((call_expression function: (_) @callee) @only
 (#match? @callee "^(fit$|fdescribe$|(it|test|describe|suite|context)(\\.\\w+)*\\.only)"))
((if_statement condition: (_) @condition) @embedded (#match? @condition "import\\.meta\\.vitest"))
"#;

/// Expands to the query for probes, with the patterns that only one of the grammars has.
macro_rules! probe_query {
    ($more:literal) => {
        concat!(
            r#"
(program (statement) @statement)
(statement_block (_) @statement)
(switch_case body: (_) @statement)
(switch_default body: (_) @statement)
[(function_declaration) (function_expression) (generator_function_declaration) (generator_function) (arrow_function)
 (method_definition) (catch_clause) (else_clause) (switch_case) (switch_default)] @guard
(arrow_function body: (expression) @value)
(if_statement consequence: (_) @bare)
(else_clause (_) @bare)
(for_statement body: (_) @bare)
(for_in_statement body: (_) @bare)
(while_statement body: (_) @bare)
(expression_statement . (string) .) @first
((expression_statement) @first (#match? @first "^super\\("))
"#,
            $more
        )
    };
}

/// The probe is compiled from a string, so that no bundler or type checker sees it reach for the file system.
macro_rules! probe {
    () => {
        r#"(Object(Math).probe{id} || Function("Math.probe{id}=1;var p=process,f=p.getBuiltinModule?p.getBuiltinModule('fs'):p.mainModule.require('fs');f.closeSync(f.openSync('{mark}','a'))")())"#
    };
}

const PROBES: Probes = Probes {
    query: probe_query!(""),
    statement: concat!("void ", probe!(), ";"),
    around_value: Some((concat!("(", probe!(), ", "), ")")),
    looks_for_runner: r#"JEST_WORKER_ID|\bVITEST\b|NODE_TEST_CONTEXT|NODE_ENV\s*[!=]==?\s*["'`]test|typeof (jest|describe|it|vi)\b"#,
    ..Probes::DEFAULT
};

const TYPESCRIPT_PROBES: Probes = Probes {
    query: probe_query!(
        r#"
[(interface_declaration) (type_alias_declaration) (ambient_declaration) (function_signature)] @declaration
(import_statement "type") @declaration
"#
    ),
    ..PROBES
};

const fn grammar(
    name: &'static str,
    extensions: &'static str,
    language: fn() -> tree_sitter::Language,
    probes: &'static Probes,
) -> Grammar {
    Grammar { name, extensions, language, is_exact: true, tests: TESTS, probes, doc_tests: |_, _| Vec::new() }
}

/// From version 2 on, Vitest watches only in a terminal.
fn run_old_vitest_once(package: &Package) -> Option<&'static str> {
    let manifest = read_json(&package.folder().join(package.find_upwards("node_modules/vitest/package.json")?));
    pattern!(r"^[01]\.").is_match(manifest["version"].as_str()?).then_some("--run")
}

fn tsc_acts(args: &[&str]) -> bool {
    has_option(args, "-w --init")
}

fn parse_call<'a>(words: &[&'a str]) -> Option<RecipeCall<'a>> {
    let (program, args) = words.split_first()?;
    if is_listed(program, "npm-run-all npm-run-all2 run-s run-p") {
        let names = args.iter().copied().filter(|arg| !arg.starts_with('-')).collect();
        return Some(RecipeCall { names, has_overrides: true, ..RecipeCall::default() });
    }
    let args: Vec<&str> = args.iter().copied().filter(|arg| !is_listed(arg, "-s --silent --")).collect();
    let (name, rest) = match (*program, &args[..]) {
        ("npm" | "pnpm" | "yarn" | "bun", ["run" | "run-script", name, rest @ ..])
        | ("node", ["--run", name, rest @ ..]) => (*name, rest),
        ("npm" | "pnpm", ["t" | "test", rest @ ..]) => ("test", rest),
        ("pnpm" | "yarn", [name, rest @ ..]) => (*name, rest),
        _ => return None,
    };
    if name.starts_with('-') {
        return None;
    }
    Some(RecipeCall {
        names: vec![name],
        args: rest.to_vec(),
        has_own_shell: !program.ends_with("npm"),
        ..RecipeCall::default()
    })
}

fn load_scripts(folder: &Path) -> Option<RecipeBook> {
    let manifest = read_json(&folder.join("package.json"));
    let mut book = RecipeBook { file: "package.json", ..RecipeBook::default() };
    for (name, script) in manifest["scripts"].as_object()? {
        let recipe = Recipe {
            before: vec![format!("pre{name}")],
            lines: script.as_str().map(RecipeLine::plain).into_iter().collect(),
            after: vec![format!("post{name}")],
        };
        book.recipes.insert(name.clone(), recipe);
    }
    Some(book)
}

/// Uses the package manager whose lock file is there. Any manager can run a script, so npm stands in for a missing one.
fn script_command(package: &Package, name: &str) -> String {
    let managers = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    let manager = managers
        .into_iter()
        .find(|(lock_file, manager)| package.find_upwards(lock_file).is_some() && package.has_program(manager))
        .map_or("npm", |(_, manager)| manager);
    // `bun test` is Bun's own runner, not the script.
    if name == "test" && manager != "bun" {
        format!("{manager} test")
    } else {
        format!("{manager} run {}", quote(name))
    }
}

fn usual_checks(package: &Package) -> Vec<String> {
    let mut checks = Vec::new();
    if package.has("tsconfig.json") && package.has("package.json") {
        checks.push("tsc --noEmit".to_owned());
    }
    checks.extend(test_command(package).map(str::to_owned));
    checks
}

/// Guesses the runner of a package that has tests, but no script that could run them once.
fn test_command(package: &Package) -> Option<&'static str> {
    let manifest = read_json(&package.folder().join("package.json"));
    let is_unusable =
        |script: &str| pattern!(r"--watch(All)?( |$)").is_match(script) || script.contains("no test specified");
    if !manifest["scripts"]["test"].as_str().is_none_or(is_unusable) {
        return None;
    }
    let sources: Vec<String> = sample_tests(package).collect();
    let runners = [("vitest", "vitest run"), ("jest", "jest"), ("mocha", "mocha"), ("ava", "ava")];
    match runners.into_iter().find(|(name, _)| manifest["devDependencies"][name].is_string()) {
        Some((_, command)) if !sources.is_empty() => Some(command),
        _ if sources.iter().any(|source| source.contains("node:test")) => Some("node --test"),
        _ => None,
    }
}

/// Whether a test imports from the build's output folder, by its path or as the package's entry point.
fn tests_need_build(package: &Package) -> bool {
    let manifest = read_json(&package.folder().join("package.json"));
    let entry_points = format!("{} {}", manifest["main"], manifest["exports"]);
    let is_entry_point_built = pattern!(r#""(\./)?(dist|build|out)/"#).is_match(&entry_points);
    sample_tests(package).any(|source| {
        let mut imports = pattern!(r#"(?:from |require\(|import\()['"]([^'"]+)"#).captures_iter(&source);
        imports.any(|import| {
            let is_entry_point = pattern!(r"^\.\.(/\.\.)*/?$").is_match(&import[1]) || manifest["name"] == import[1];
            pattern!(r"^(\.\.?/)+(dist|build|out)(/|$)").is_match(&import[1])
                || (is_entry_point && is_entry_point_built)
        })
    })
}

fn sample_tests(package: &Package) -> impl Iterator<Item = String> {
    package.test_files(&JAVASCRIPT).take(MAX_SAMPLED_FILES).map(|file| package.read(file))
}
