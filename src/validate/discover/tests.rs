use super::*;
use crate::config::Home;

/// Stands in for the package's own copy of each of these tools, so that the tests need none of them installed.
const TOOLS: &str =
    "npm make pytest python3 cargo go cmake ctest meson rake rspec phpunit mvn gradle dotnet mocha eslint";

/// Returns the checks of a project as commands, those that cannot run in brackets.
fn found(files: &[(&str, &str)]) -> Vec<String> {
    let temp = tempfile::tempdir().unwrap();
    let root = temp.path().canonicalize().unwrap();
    let tools = TOOLS.split(' ').map(|tool| (format!("node_modules/.bin/{tool}"), ""));
    for (name, text) in files.iter().map(|(name, text)| ((*name).to_owned(), *text)).chain(tools) {
        std::fs::create_dir_all(root.join(&name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), text).unwrap();
    }
    let home = Home { config: root.join(".home"), state: root.join(".home") };
    let selection = checks(&Workspace::new(&root, &[], &home), &root, false);
    let runnable = selection.checks.into_iter().map(|check| check.command);
    let unavailable = selection.unavailable.into_iter().map(|(check, _)| format!("[{}]", check.command));
    let tidy = |command: String| crate::text::pattern!(r"node_modules/\.bin/| -j\d+").replace_all(&command, "").into();
    runnable.chain(unavailable).map(tidy).collect()
}

fn scripts(scripts: &str) -> String {
    format!(r#"{{"scripts": {{{scripts}}}}}"#)
}

fn workflow(commands: &[&str]) -> String {
    let steps: String = commands.iter().map(|command| format!("      - run: {command}\n")).collect();
    format!("on: push\njobs:\n  test:\n    steps:\n{steps}")
}

const CI: &str = ".github/workflows/ci.yml";
const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");

#[test]
fn a_test_that_ci_names_adds_to_the_packages_own() {
    let manifest = scripts(r#""test": "mocha unit", "test:api": "mocha api""#);
    let files = [
        ("package.json", &*manifest),
        ("unit/a.test.js", ""),
        ("api/a.test.js", ""),
        (CI, &workflow(&["npm run test:api"])),
    ];
    assert_eq!(found(&files), ["npm test", "npm run test:api"]);
}

#[test]
fn the_same_tests_behind_an_unknown_launcher_run_once() {
    let manifest = scripts(r#""test": "mocha -R spec test/", "test-ci": "cover-it --lcov npm test""#);
    let files = [("package.json", &*manifest), ("test/a.js", ""), (CI, &workflow(&["npm ci", "npm run test-ci"]))];
    assert_eq!(found(&files), ["npm test"]);
}

#[test]
fn a_linter_that_the_test_script_runs_is_not_run_again() {
    let manifest = scripts(r#""lint": "eslint .", "spec": "mocha", "test": "run-s lint spec""#);
    assert_eq!(found(&[("package.json", &manifest)]), ["npm test"]);
}

#[test]
fn a_missing_linter_in_the_test_script_is_left_out_and_named() {
    let manifest = scripts(r#""pretest": "oxlint", "test": "mocha""#);
    assert_eq!(found(&[("package.json", &manifest)]), ["mocha", "[oxlint]"]);
}

#[test]
fn a_test_script_that_rewrites_files_runs_without_that_step() {
    assert_eq!(found(&[("package.json", &scripts(r#""test": "eslint --fix . && mocha""#))]), ["mocha"]);
}

#[test]
fn a_test_script_that_audits_over_the_network_runs_without_that_step() {
    assert_eq!(found(&[("package.json", &scripts(r#""test": "mocha", "posttest": "npm audit""#))]), ["mocha"]);
}

#[test]
fn a_runner_that_would_watch_is_told_to_run_once() {
    let manifest = scripts(r#""test": "react-scripts test""#);
    assert_eq!(found(&[("package.json", &manifest)]), ["npm test -- --watchAll=false"]);
}

#[test]
fn a_recipe_that_sets_up_an_environment_gives_way_to_the_usual_command() {
    let makefile = "test: env\n\tpytest\nenv:\n\tpython3 -m venv env\n\tenv/bin/pip install .\n";
    assert_eq!(found(&[("Makefile", makefile), PYTEST]), ["python3 -m pytest", "[make test]"]);
}

#[test]
fn a_test_target_that_only_has_prerequisites_is_a_check() {
    assert_eq!(found(&[("Makefile", "test: a.run\n%.run: %\n\t./$<\n")]), ["make test"]);
}

#[test]
fn a_test_recipe_that_deploys_is_named_and_not_run() {
    assert_eq!(found(&[("Makefile", "test:\n\t./deploy.sh --check\n")]), ["[make test]"]);
}

#[test]
fn tests_that_import_the_build_run_after_it() {
    let manifest = scripts(r#""build": "bundle-it", "test": "mocha""#);
    let files = [("package.json", &*manifest), ("test/a.js", "require('../dist/index.js')")];
    assert_eq!(found(&files), ["npm run build && npm test"]);
}

#[test]
fn a_recipe_stands_for_the_usual_command_through_its_variables() {
    let makefile = "PY ?= python3\nRUN = $(PY) -m\ntest: unit\nunit:\n\t@$(RUN) pytest -m 'not slow'\n";
    assert_eq!(found(&[("Makefile", makefile), PYTEST]), ["make test"]);
}

#[test]
fn a_documented_part_of_the_suite_does_not_displace_the_whole() {
    let files = [("AGENTS.md", "Run `pytest tests/unit`."), ("tests/unit/test_b.py", ""), PYTEST];
    assert_eq!(found(&files), ["pytest tests/unit", "python3 -m pytest"]);
}

#[test]
fn a_documented_folder_that_holds_all_tests_is_the_whole_suite() {
    assert_eq!(found(&[("AGENTS.md", "Run `pytest -q tests/`."), PYTEST]), ["pytest -q tests/"]);
}

#[test]
fn examples_of_picking_tests_are_not_run() {
    let readme = "## Tests\n\n```\npytest -k total\npytest tests/test_a.py\npytest path/to/file.py\n```\n";
    assert_eq!(found(&[("README.md", readme), PYTEST]), ["python3 -m pytest"]);
}

#[test]
fn another_set_of_features_is_another_test() {
    let ci =
        workflow(&["cargo test --verbose", "cargo test --doc", "cargo test --features serde", "cargo +nightly test"]);
    assert_eq!(found(&[("Cargo.toml", "[package]"), (CI, &ci)]), ["cargo test", "cargo test --features serde"]);
}

#[test]
fn one_go_package_does_not_stand_for_all() {
    let files = [("go.mod", "module m"), ("Makefile", "test:\n\tgo test\n")];
    assert_eq!(found(&files), ["make test", "go test -v ./...", "go vet ./..."]);
}

#[test]
fn ctest_runs_only_after_a_build() {
    let lists = "project(a)\noption(A_BUILD_TESTS \"\" OFF)\nenable_testing()\n";
    let expected =
        "cmake -S . -B build -DA_BUILD_TESTS=ON && cmake --build build && ctest --test-dir build --output-on-failure";
    assert_eq!(found(&[("CMakeLists.txt", lists), ("AGENTS.md", "Run `ctest`.")]), [expected]);
}

#[test]
fn a_configured_meson_folder_is_used() {
    let files = [("meson.build", ""), ("out/meson-private/coredata.dat", "")];
    assert_eq!(found(&files), ["meson test -C out --print-errorlogs"]);
}

#[test]
fn a_ruby_project_is_tested_by_its_rake_task() {
    assert_eq!(found(&[("Rakefile", "Rake::TestTask.new"), ("test/a_test.rb", "")]), ["rake test"]);
}

#[test]
fn a_composer_script_runs_without_composer() {
    if which::which("composer").is_ok() {
        return eprintln!("skipped: composer is installed");
    }
    let manifest = scripts(r#""test": ["@unit"], "unit": "vendor/bin/phpunit --testdox""#);
    assert_eq!(found(&[("composer.json", &manifest), ("phpunit.xml", "")]), ["phpunit --testdox"]);
}

#[test]
fn maven_runs_once_for_test_and_package() {
    let ci = workflow(&["mvn -B package --file pom.xml", "mvn -B deploy"]);
    assert_eq!(found(&[("pom.xml", "<project/>"), (CI, &ci)]), ["mvn -B test"]);
}

#[test]
fn a_gradle_project_uses_its_wrapper() {
    assert_eq!(found(&[("build.gradle.kts", ""), ("gradlew", "")]), ["./gradlew test"]);
}

#[test]
fn without_a_solution_only_the_dotnet_test_projects_run() {
    let tests = r#"<Project><ItemGroup><PackageReference Include="xunit"/></ItemGroup></Project>"#;
    assert_eq!(found(&[("src/A.csproj", "<Project/>"), ("t/T.csproj", tests)]), ["dotnet test t/T.csproj"]);
}

#[test]
fn recipes_that_call_each_other_end() {
    assert_eq!(found(&[("package.json", &scripts(r#""test": "npm run a && mocha", "a": "npm test""#))]), ["npm test"]);
}
