//! Python, with pytest and unittest.

use std::path::Path;

use serde_json::Value;

use crate::lang::LineKind::{
    FailedStep, FailedTest, MissingDependency, MissingProgram, MissingScript, StoppedEarly, Totals,
};
use crate::lang::package::{quote, read_or_empty, read_toml};
use crate::lang::paths::{file_name, matches_any};
use crate::lang::probes::Probes;
use crate::lang::{Cache, Grammar, KeepGoing, Language, Package, Report, Tool};
use crate::text::pattern;

/// So many test files are read to tell which runner they are written for.
const MAX_SAMPLED_FILES: usize = 50;

pub static PYTHON: Language = Language {
    name: "Python",
    extensions: "py pyi",
    manifests: "pyproject.toml setup.py setup.cfg",
    settings: "pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py .coveragerc runtests.py",
    test_files: "test_*.py *_test.py conftest.py",
    rebuildable_folders: "__pycache__ .pytest_cache .mypy_cache .ruff_cache .tox",
    rebuildable_markers: "pyvenv.cfg",
    tool_folders: ".venv/bin venv/bin",
    caches: &[
        Cache { moved_by: &[("UV_CACHE_DIR", "")], ..Cache::DEFAULT },
        Cache { moved_by: &[("PIP_CACHE_DIR", "")], ..Cache::DEFAULT },
    ],
    grammars: &[Grammar {
        name: "Python",
        extensions: "py pyi",
        language: || tree_sitter_python::LANGUAGE.into(),
        is_exact: true,
        tests: TESTS,
        probes: &PROBES,
        doc_tests: |_, _| Vec::new(),
    }],
    tools: &[
        Tool::test("pytest").including("unittest").reporting(PYTEST_REPORT),
        Tool::test("py.test").same_job_as("pytest").including("unittest").reporting(PYTEST_REPORT),
        Tool::test("unittest"),
        Tool::test("manage.py test").including("unittest"),
        Tool::test("runtests.py").including("unittest"),
        Tool::types("mypy"),
        Tool::types("pyright"),
        Tool::lint("ruff check"),
        Tool::lint("flake8"),
        Tool::lint("pylint"),
        Tool::format("ruff format").formatting("py pyi", format_input),
        Tool::format("black").formatting("py pyi", format_input),
        Tool::format("isort"),
    ],
    normalize,
    usual_checks,
    output: &[
        (FailedTest, r"^(?:FAILED|ERROR|SUBFAILED\S*) (\S+\.(?:py|md|rst)(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$"),
        (FailedTest, r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+ \([^\s()]*\).*)"),
        (
            Totals,
            r"^=* ?(?:\d+ (?:x?passed|x?failed|skipped|deselected|errors?|warnings?)(?:, \d+ [a-z ]+)* in [\d.]+ ?s|no tests ran)",
        ),
        (StoppedEarly, r"^!+ (?:stopping after|Interrupted)"),
        (FailedStep, r"(Required test coverage.*not reached)"),
        (MissingProgram, r"^\S*python[\d.]*: No module named (\S+)|^error: Failed to spawn: `(\S+)`"),
        (MissingDependency, r"ModuleNotFoundError: No module named '([\w-]+)"),
        (MissingScript, r"^\S*python[\d.]*: can't open file '(?:.*/)?([^']+)'"),
    ],
    keep_going: KeepGoing {
        edits: &[
            (r"(py\.?test[^&;]*) (-x|--exitfirst|--maxfail[= ][0-9]+)( |$)", r"\1\3"),
            (r"(unittest[^&;]*) (-f|--failfast)( |$)", r"\1\3"),
        ],
        variables: without_maxfail,
        builders: "maturin|python[0-9.]* setup.py build[a-z_]*",
        ..KeepGoing::DEFAULT
    },
    ..Language::DEFAULT
};

const PYTEST_REPORT: Report = Report::OnRequest("--junitxml=");

const TESTS: &str = r#"
((function_definition name: (_) @name body: (_) @body) @test (#match? @name "^test"))
((decorated_definition (decorator) @mark) @skip (#match? @mark "^@(\\w+\\.)*(skip\\w*|xfail|expectedFailure)"))
((call function: (_) @callee) @skip (#match? @callee "(skipTest|SkipTest|pytest\\.(skip|xfail))$"))
(module (expression_statement) @mark
 (#match? @mark "^(pytestmark *=[^$]*(skip|xfail)|__test__ *= *False|pytest\\.(skip|importorskip)\\()")) @skip
((expression_statement (string) @embedded) (#match? @embedded ">>> "))
"#;

const PROBES: Probes = Probes {
    query: r#"
(module (_) @statement)
(block (_) @statement)
[(function_definition) (lambda) (except_clause) (else_clause) (finally_clause)] @guard
(case_clause) @guard @opaque
(lambda body: (_) @value)
(elif_clause condition: (_) @value)
[(function_definition) (decorated_definition) (class_definition) (if_statement) (for_statement) (while_statement)
 (try_statement) (with_statement) (match_statement)] @own_line
(future_import_statement) @first
((expression_statement . (string) .) @prose @first (#not-match? @prose "^[a-zA-Z]?[fF]"))
((decorated_definition (decorator) @decorator definition: (_) @declaration) (#match? @decorator "overload$"))
"#,
    // The `posix` module is used because tests often replace `open` and `os`.
    statement: "(lambda m: 'probe{id}' in m.__dict__ or (m.close(m.open('{mark}', m.O_CREAT)), m.__dict__.update(probe{id}=1)))(__import__('posix')); ",
    around_value: Some((
        "((lambda m: 'probe{id}' in m.__dict__ or (m.close(m.open('{mark}', m.O_CREAT)), m.__dict__.update(probe{id}=1)))(__import__('posix')), (",
        "))[1]",
    )),
    looks_for_runner: r"PYTEST_CURRENT_TEST|\b(pytest|unittest)\b.*\b(modules|argv)\b|\b(modules|argv)\b.*\b(pytest|unittest)\b",
    ..Probes::DEFAULT
};

/// Drops the interpreter from before a module or a project's usual script.
fn normalize<'a>(words: &[&'a str]) -> Option<Vec<&'a str>> {
    let (program, args) = words.split_first()?;
    if !program.starts_with("python") {
        return None;
    }
    let options = args.iter().take_while(|arg| pattern!(r"^-([BubIEs]+|W\S+)$").is_match(arg)).count();
    match &args[options..] {
        ["-m", module @ ..] => Some(module.to_vec()),
        script @ ["manage.py", ..] => Some(script.to_vec()),
        ["runtests.py" | "tests/runtests.py", rest @ ..] => Some([&["runtests.py"], rest].concat()),
        _ => None,
    }
}

/// The variable is read after the `addopts` of pytest's settings, and so overrules them.
fn without_maxfail(folder: &Path) -> Vec<String> {
    let settings =
        ["pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"].map(|name| read_or_empty(&folder.join(name)));
    let stops = pattern!(r#"(?s)addopts.{0,400}[\s"'=](-x|--exitfirst|--maxfail)\b"#);
    if settings.iter().any(|text| stops.is_match(text)) {
        vec![r#"PYTEST_ADDOPTS="$PYTEST_ADDOPTS --maxfail=0""#.to_owned()]
    } else {
        Vec::new()
    }
}

fn format_input(start: &str, file: &Path) -> String {
    format!("{start} -q --stdin-filename {} -", quote(&file.to_string_lossy()))
}

/// The settings of a package's tools, from the files that they share.
struct Settings {
    /// The `[tool]` table of `pyproject.toml`.
    tools: Value,
    /// The text of the INI files.
    ini: String,
}

impl Settings {
    fn read(package: &Package) -> Self {
        Self {
            tools: read_toml(&package.folder().join("pyproject.toml"))["tool"].clone(),
            ini: ["setup.cfg", "tox.ini", "mypy.ini"].map(|name| package.read(name)).join("\n"),
        }
    }

    fn configure(&self, tool: &str) -> bool {
        let headers = [format!("[{tool}]"), format!("[tool:{tool}]")];
        self.tools[tool].is_object() || self.ini.lines().any(|line| headers.iter().any(|header| line.trim() == header))
    }
}

fn usual_checks(package: &Package) -> Vec<String> {
    let settings = Settings::read(package);
    let mut checks = Vec::new();
    if settings.tools["ruff"]["format"].is_object() || package.read(".pre-commit-config.yaml").contains("ruff-format") {
        checks.push("ruff format --check .".to_owned());
    }
    if settings.configure("black") {
        checks.push("black --check .".to_owned());
    }
    if settings.configure("ruff") || package.has("ruff.toml .ruff.toml") {
        checks.push("ruff check .".to_owned());
    }
    if settings.configure("flake8") || package.has(".flake8") {
        checks.push("flake8".to_owned());
    }
    if settings.configure("mypy") {
        let names_files = ["files", "packages"].iter().any(|key| !settings.tools["mypy"][key].is_null())
            || pattern!(r"(?m)^\[mypy\][^\[]*^(files|packages) *=").is_match(&settings.ini);
        checks.push(if names_files { "mypy" } else { "mypy ." }.to_owned());
    }
    checks.extend(test_command(package, &settings));
    let launcher = launcher(package);
    checks.into_iter().map(|check| format!("{launcher}{check}")).collect()
}

/// Returns the words that run a command in the package's environment, if that is kept outside the package.
fn launcher(package: &Package) -> &'static str {
    if package.local_tool("python3").is_some() {
        return "";
    }
    let managers = [("uv.lock", "uv", "uv run "), ("poetry.lock", "poetry", "poetry run ")];
    let in_use = managers
        .into_iter()
        .find(|(lock_file, program, _)| package.find_upwards(lock_file).is_some() && package.has_program(program));
    in_use.map_or("", |(_, _, launcher)| launcher)
}

fn test_command(package: &Package, settings: &Settings) -> Option<String> {
    let is_collected = |file: &&str| matches_any(&file_name(Path::new(file)), "test*.py *_test.py");
    let files: Vec<&str> = package.test_files(&PYTHON).filter(is_collected).take(MAX_SAMPLED_FILES).collect();
    let first = files.first()?;
    let names_pytest = settings.configure("pytest")
        || package.has("pytest.ini .pytest.ini pytest.toml conftest.py tests/conftest.py")
        || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(|name| package.read(name).contains("pytest"));
    if !names_pytest {
        let scripts = [("manage.py", " test"), ("runtests.py", ""), ("tests/runtests.py", "")];
        if let Some((script, args)) = scripts.iter().find(|(script, _)| package.has(script)) {
            return Some(format!("python3 {script}{args}"));
        }
    }
    let needs_pytest = files.iter().any(|file| {
        let source = package.read(file);
        pattern!(r"(?m)^(async )?def test|^(import|from) pytest").is_match(&source)
            || (source.contains("def test") && !pattern!(r"TestCase|(?m)^class \w+\(\w").is_match(&source))
    });
    // A package that only names pytest can be tested without it.
    if needs_pytest || (names_pytest && (package.has_program("pytest") || !launcher(package).is_empty())) {
        return Some(pytest_command(package).to_owned());
    }
    Some(match first.split_once('/') {
        Some((folder, _)) if !package.folder().join(folder).join("__init__.py").exists() => {
            format!("python3 -m unittest discover -s {}", quote(folder))
        }
        _ => "python3 -m unittest".to_owned(),
    })
}

/// Through `python3 -m`, the package's own folder is importable. That does not find a pytest from pipx or uv, though.
fn pytest_command(package: &Package) -> &'static str {
    let is_beside_python = which::which("python3").is_ok_and(|python| python.with_file_name("pytest").exists());
    let is_standalone = package.local_tool("pytest").is_none() && !is_beside_python && package.has_program("pytest");
    if is_standalone { "pytest" } else { "python3 -m pytest" }
}
