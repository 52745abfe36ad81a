//! Ruby, with Rake, Minitest, test-unit and RSpec.

use std::path::Path;

use crate::lang::LineKind::{FailedTest, MissingDependency, MissingScript, StoppedEarly, Totals};
use crate::lang::package::quote;
use crate::lang::paths::{file_name, matches_any};
use crate::lang::probes::Probes;
use crate::lang::tool::has_option;
use crate::lang::{Grammar, KeepGoing, Language, Package, Tool, is_listed, is_test};
use crate::text::pattern;

/// Without a Rake task, each test file is named in the command.
const MAX_NAMED_FILES: usize = 200;

pub static RUBY: Language = Language {
    name: "Ruby",
    extensions: "rb",
    manifests: "Gemfile Rakefile *.gemspec",
    settings: ".rspec *.rake .simplecov",
    test_files: "test_*.rb *_test.rb *_spec.rb",
    grammars: &[Grammar {
        name: "Ruby",
        extensions: "rb",
        language: || tree_sitter_ruby::LANGUAGE.into(),
        is_exact: true,
        tests: TESTS,
        probes: &PROBES,
        doc_tests: |_, _| Vec::new(),
    }],
    tools: &[
        Tool::test("rake test").only_when(|args| args.is_empty()),
        Tool::test("rails test").same_job_as("rake test"),
        Tool::test("ruby").only_when(runs_test_files).same_job_as("rake test"),
        Tool::test("rspec").only_when(|args| !has_option(args, "--init")),
        Tool::test("rake spec").only_when(|args| args.is_empty()).same_job_as("rspec"),
        Tool::lint("rubocop")
            .acts_when(|args| args.iter().any(|arg| pattern!("^(-[aAx]$|--auto|--fix)").is_match(arg))),
        Tool::lint("standardrb"),
    ],
    usual_checks,
    output: &[
        // Minitest, test-unit and RSpec.
        (Totals, r"^\d+ (?:runs|tests), \d+ assertions, \d+ failures|^\d+ examples?, \d+ failures?"),
        (FailedTest, r"^(\S.*#test_.*?)(?: \[\S+:\d+\])?:$"),
        (FailedTest, r"^(?:Failure|Error): (test.*?\([\w:]+\))|^(test\S*\([\w:]+\))(?: \[.*\])?:?$"),
        (FailedTest, r"^rspec \S+ # (.+)"),
        (StoppedEarly, r"^An error occurred while loading "),
        (
            MissingDependency,
            r"cannot load such file -- (\S+)|Could not find gem '([^\s']+)|Could not find (\S+?),? .*in locally installed gems",
        ),
        (MissingScript, r"^Don't know how to build task '([^']+)'"),
    ],
    keep_going: KeepGoing { edits: &[(r"(rspec[^&;]*) --fail-fast(=[0-9]+)?", r"\1")], ..KeepGoing::DEFAULT },
    ..Language::DEFAULT
};

const TESTS: &str = r#"
((method name: (_) @name) @test @body (#match? @name "^test_"))
((call method: (identifier) @callee arguments: (argument_list . (string) @name) block: (_) @body) @test
 (#match? @callee "^x?(it|test|specify|example|scenario|should)$"))
((call !receiver method: (identifier) @callee) @skip
 (#match? @callee "^(x(it|specify|example|describe|context)|skip|omit(_if|_unless)?|pend|pending)$"))
((body_statement (identifier) @skip) (#match? @skip "^(skip|omit|pend|pending)$"))
((call arguments: (argument_list . (string) [(pair) (simple_symbol)] @option) block: (_)) @skip
 (#match? @option "^:?(skip|pending)"))
((call method: (identifier) @callee) @only (#match? @callee "^f(it|describe|context)$"))
"#;

const PROBES: Probes = Probes {
    query: r#"
(program (_statement) @statement)
(body_statement (_statement) @statement)
(block_body (_statement) @statement)
(begin (_statement) @statement)
(then (_statement) @statement)
(else (_statement) @statement)
(do (_statement) @statement)
(ensure (_statement) @statement)
[(method) (singleton_method) (block) (do_block) (rescue) (when) (in_clause) (else)] @guard
(method body: (_arg) @value)
(elsif condition: (_) @value)
(if_modifier body: (_) @value)
(unless_modifier body: (_) @value)
"#,
    statement: "($probe{id} ||= ::IO.write('{mark}', '')); ",
    around_value: Some(("($probe{id} ||= ::IO.write('{mark}', ''); ", ")")),
    looks_for_runner: r#"defined\?\(?\s*(::)?(RSpec|Minitest|Test::Unit)|env\.test\?|_ENV["']\]\s*==\s*["']test"#,
    ..Probes::DEFAULT
};

/// Whether the arguments only set the load path and load files of tests.
fn runs_test_files(args: &[&str]) -> bool {
    let is_test_file = |arg: &&str| {
        let file = arg.trim_start_matches("-r");
        pattern!(r"^(\./)?\w[\w/-]*\.rb$").is_match(file) && is_test(Path::new(file))
    };
    let args = args.strip_suffix(&["-e", ""]).unwrap_or(args);
    let is_option = |arg: &&str| pattern!(r"^-I[\w:]+$").is_match(arg) || is_listed(arg, "-w -v");
    args.iter().any(is_test_file) && args.iter().all(|arg| is_test_file(arg) || is_option(arg))
}

fn usual_checks(package: &Package) -> Vec<String> {
    if !RUBY.has_manifest_in(package.folder()) && !package.has(".rspec") {
        return Vec::new();
    }
    let files_named = |patterns: &str| -> Vec<&str> {
        package.test_files(&RUBY).filter(|file| matches_any(&file_name(Path::new(file)), patterns)).collect()
    };
    let tests = files_named("test_*.rb *_test.rb");
    let has_specs = !files_named("*_spec.rb").is_empty();
    let rakefile = package.read("Rakefile");
    let defines_test = pattern!(r#"TestTask\b|\btask[ (]+(:test\b|["']test["']|test:)|Hoe\.spec|load_tasks"#);
    let mut checks = Vec::new();
    if package.has(".rubocop.yml") {
        checks.push("rubocop".to_owned());
    }
    if defines_test.is_match(&rakefile) && (!has_specs || !tests.is_empty() || !uses_rspec(package)) {
        let name = pattern!(r"TestTask\.\w+[ (]+:spec\b").is_match(&rakefile);
        checks.push(if name { "rake spec" } else { "rake test" }.to_owned());
    } else if (1..=MAX_NAMED_FILES).contains(&tests.len()) {
        let loads: Vec<String> = tests.iter().map(|file| quote(&format!("-r./{file}"))).collect();
        checks.push(format!("ruby -Ilib -Itest {} -e ''", loads.join(" ")));
    }
    if has_specs && uses_rspec(package) {
        checks.push("rspec".to_owned());
    }
    // Without a lock file the gems were not installed by Bundler, which would want the network to resolve them.
    let launcher = if package.has("Gemfile.lock") && package.has_program("bundle") { "bundle exec " } else { "" };
    checks.into_iter().map(|check| format!("{launcher}{check}")).collect()
}

/// Minitest has specs too.
fn uses_rspec(package: &Package) -> bool {
    let files = ["Rakefile", "Gemfile", "spec/spec_helper.rb"].map(|name| package.read(name));
    package.has(".rspec") || !files.iter().any(|source| source.to_lowercase().contains("minitest"))
}
