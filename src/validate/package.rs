//! The checks of one package: what it documents, else what its build files offer, else its ecosystem's usual ones.

use std::path::Path;

use super::{Check, Selection, documented, read_or_empty, recipes};
use crate::shell::{self, Stage};
use crate::text::pattern;
use crate::workspace::Workspace;

pub const MANIFESTS: [&str; 11] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "go.mod",
    "Makefile",
    "makefile",
    "GNUmakefile",
    "justfile",
    "Justfile",
];
const RECIPE_NAMES: [&str; 19] = [
    "test",
    "tests",
    "test:unit",
    "check",
    "lint",
    "clippy",
    "vet",
    "typecheck",
    "type-check",
    "check-types",
    "check:types",
    "types",
    "mypy",
    "fmt-check",
    "format-check",
    "check-format",
    "format:check",
    "fmt:check",
    "build",
];

pub fn is_package(folder: &Path) -> bool {
    MANIFESTS.iter().any(|name| folder.join(name).is_file())
}

/// With `checks_changed`, the turn has changed how checks are defined, so what is documented displaces nothing.
pub fn checks(workspace: &Workspace, folder: &Path, checks_changed: bool) -> Selection {
    let inferred =
        [from_recipes(workspace, folder), cargo(folder), go(folder), python(workspace, folder), typescript(folder)]
            .concat();
    let inferred = inferred.iter().filter_map(|command| Check::parse(workspace, folder, command));
    let (mut in_prose, in_ci) = documented::checks(workspace, folder);
    in_prose.sort_by_key(|check| operands(check).len());
    let candidates = in_prose
        .into_iter()
        .map(|check| (check, true))
        .chain(in_ci.into_iter().chain(inferred).map(|check| (check, checks_changed)));
    let mut selection = Selection::default();
    for (check, stands_alone) in candidates {
        let check = with_local_tools(workspace, folder, check);
        let covers = |other: &Check| {
            let (own, others) = (ecosystems(&check), ecosystems(other));
            let is_example = operands(other).iter().any(|operand| folder.join(operand).is_file());
            let same_job = other.stage == check.stage
                && !is_example
                && (others.is_empty() || own.iter().all(|kind| others.contains(kind)));
            let same_run = other.stage == check.stage
                && tool(other) == tool(&check)
                && (operands(other).is_empty() || operands(other) == operands(&check));
            (same_job && !stands_alone) || same_run || runs(other, &check)
        };
        match missing_tool(&check) {
            _ if selection.checks.iter().any(covers) => {}
            Some(tool) => selection.unavailable.push((check, format!("{tool} is not installed"))),
            None => selection.checks.push(check),
        }
    }
    let Selection { checks, unavailable, .. } = &mut selection;
    // A build is only worth its time and its output files where nothing else looks at the code.
    let looks_deeper = checks.iter().any(|check| matches!(check.stage, Stage::Types | Stage::Test));
    checks.retain(|check| check.stage != Stage::Build || !looks_deeper);
    let mut covered: Vec<Stage> = checks.iter().map(|check| check.stage).chain([Stage::Build]).collect();
    unavailable.retain(|(check, _)| {
        let is_gap = !covered.contains(&check.stage);
        covered.push(check.stage);
        is_gap
    });
    selection
}

/// Whether `outer`'s recipe already runs the tool of `inner`, as `npm test` often runs the linter.
fn runs(outer: &Check, inner: &Check) -> bool {
    let (own, steps) = (
        inner.body.lines().last().unwrap_or_default().trim(),
        outer.body.split_once('\n').map_or("", |(_, steps)| steps),
    );
    !own.is_empty() && steps.split(['\n', '&', ';']).any(|step| step.trim() == own)
}

fn own_words(check: &Check) -> Vec<&str> {
    let own = check.body.lines().next().unwrap_or_default();
    own.split_whitespace()
        .filter(|word| !word.starts_with('-') && !pattern!(r"(^|/)python[\d.]*$").is_match(word))
        .collect()
}

/// The program with its subcommand or target.
fn tool(check: &Check) -> Vec<&str> {
    let words = own_words(check)
        .into_iter()
        .enumerate()
        .filter(|(at, word)| *at == 0 || !(is_place(check, word) || ["run", "./..."].contains(word)));
    words.map(|(_, word)| word.rsplit("bin/").next().unwrap_or(word)).collect()
}

/// The files and folders that it is limited to.
fn operands(check: &Check) -> Vec<&str> {
    own_words(check).into_iter().skip(1).filter(|word| *word != "." && is_place(check, word)).collect()
}

fn is_place(check: &Check, word: &str) -> bool {
    check.folder.join(word).exists() && !pattern!(r"^(make|just|cargo|npm|pnpm|yarn|bun)\b").is_match(&check.body)
}

fn ecosystems(check: &Check) -> Vec<&'static str> {
    let kinds = [
        (pattern!(r"\bcargo\b"), "Rust"),
        (pattern!(r"(?m)^(go|gofmt|golangci-lint)\b"), "Go"),
        (pattern!(r"\b(python[\d.]* (-B )?-m|pytest|ruff|mypy|pyright|black|flake8|pylint|isort)\b"), "Python"),
        (pattern!(r"\b(npm|pnpm|yarn|bun|node|jest|vitest|mocha|tsc|eslint|prettier)\b"), "JavaScript"),
    ];
    kinds.iter().filter(|(pattern, _)| pattern.is_match(&check.body)).map(|(_, kind)| *kind).collect()
}

/// The nearest `relative` path at or above `folder`, as seen from `folder`.
fn above(workspace: &Workspace, folder: &Path, relative: &str) -> Option<String> {
    let steps = folder
        .ancestors()
        .take_while(|above| workspace.contains(above))
        .position(|above| above.join(relative).exists())?;
    Some("../".repeat(steps) + relative)
}

/// A documented `pytest` means the one in the project's own environment.
fn with_local_tools(workspace: &Workspace, folder: &Path, check: Check) -> Check {
    let own = check.command.rsplit("&& ").next().unwrap_or_default();
    let (program, args) = own.split_once(' ').unwrap_or((own, ""));
    let local = [".venv/bin", "venv/bin", "node_modules/.bin"]
        .iter()
        .find_map(|bin| above(workspace, folder, &format!("{bin}/{program}")));
    let python3 = (program == "python" && which::which("python").is_err()).then(|| "python3".to_owned());
    let replaced =
        local.or(python3).and_then(|program| Check::parse(workspace, folder, format!("{program} {args}").trim()));
    replaced.unwrap_or(check)
}

fn missing_tool(check: &Check) -> Option<String> {
    let script = shell::parse(check.command.rsplit("&& ").next()?, &check.folder);
    let mut programs: Vec<String> = script
        .parts
        .iter()
        .take(1)
        .filter_map(|part| Some(part.prefix.first().unwrap_or(&part.words.first()?.text).clone()))
        .collect();
    programs.extend(
        pattern!(r"\bcargo (clippy|fmt|nextest)").captures(&check.command).map(|tool| format!("cargo-{}", &tool[1])),
    );
    programs.into_iter().find(|program| !check.folder.join(program).is_file() && which::which(program).is_err())
}

fn from_recipes(workspace: &Workspace, folder: &Path) -> Vec<String> {
    let lock_files = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    let manager = lock_files
        .iter()
        .find(|(file, _)| above(workspace, folder, file).is_some())
        .map_or("npm", |(_, manager)| manager);
    let (scripts, mut commands) = (recipes::package_scripts(folder), Vec::new());
    for (tool, files) in [("make", recipes::MAKEFILES), ("just", recipes::JUSTFILES)] {
        if !recipes::first_of(folder, files).is_empty() {
            let has_steps = |command: &String| recipes::body(folder, command).is_some_and(|body| !body.is_empty());
            commands.extend(RECIPE_NAMES.iter().map(|name| format!("{tool} {name}")).filter(has_steps));
        }
    }
    let run = |name: &&str| {
        if *name == "test" && manager != "bun" { format!("{manager} test") } else { format!("{manager} run {name}") }
    };
    commands.extend(RECIPE_NAMES.iter().filter(|name| scripts.get(name).is_some()).map(run));
    commands
}

fn cargo(folder: &Path) -> Vec<String> {
    let (manifest, has) = (read_or_empty(&folder.join("Cargo.toml")), |names: [&str; 2]| {
        names.iter().any(|name| folder.join(name).exists())
    });
    let all = if pattern!(r"(?m)^members\s*=").is_match(&manifest) { " --workspace" } else { "" };
    let usual = [
        (has(["rustfmt.toml", ".rustfmt.toml"]), "cargo fmt --check".to_owned()),
        (
            has(["clippy.toml", ".clippy.toml"]) || manifest.contains("lints.clippy]"),
            format!("cargo clippy{all} --all-targets"),
        ),
        (true, format!("cargo test{all}")),
    ];
    usual.into_iter().filter(|(applies, _)| *applies && !manifest.is_empty()).map(|(_, command)| command).collect()
}

fn go(folder: &Path) -> Vec<String> {
    if folder.join("go.mod").exists() {
        vec!["go vet ./...".to_owned(), "go test ./...".to_owned()]
    } else {
        Vec::new()
    }
}

fn typescript(folder: &Path) -> Vec<String> {
    (folder.join("tsconfig.json").exists() && folder.join("package.json").exists())
        .then(|| "tsc --noEmit".to_owned())
        .into_iter()
        .collect()
}

fn python(workspace: &Workspace, folder: &Path) -> Vec<String> {
    let config = ["pyproject.toml", "setup.cfg", "tox.ini", ".pre-commit-config.yaml"]
        .map(|name| read_or_empty(&folder.join(name)))
        .join("\n");
    let has = |names: &[&str]| names.iter().any(|name| folder.join(name).exists());
    let configured = [
        (pattern!(r"\[tool\.ruff\.format\]|id: ruff-format").is_match(&config), "ruff format --check ."),
        (config.contains("[tool.black]"), "black --check ."),
        (config.contains("[tool.ruff") || has(&["ruff.toml", ".ruff.toml"]), "ruff check ."),
        (config.contains("[flake8]") || has(&[".flake8"]), "flake8"),
        (pattern!(r"(?m)^\[(tool\.)?mypy\][^\[]*^(files|packages) *=").is_match(&config), "mypy"),
        (pattern!(r"\[(tool\.)?mypy\]").is_match(&config) || has(&["mypy.ini"]), "mypy ."),
    ];
    let mut commands: Vec<String> =
        configured.iter().filter(|(applies, _)| *applies).map(|(_, command)| (*command).to_owned()).collect();

    let entries = workspace.walker(folder).max_depth(Some(4)).build().flatten().take(20_000);
    let is_test =
        |entry: &ignore::DirEntry| pattern!(r"^(test.*|.*_test)\.py$").is_match(&entry.file_name().to_string_lossy());
    let in_this_package =
        |file: &ignore::DirEntry| !file.path().ancestors().take_while(|above| *above != folder).any(is_package);
    let tests: Vec<_> =
        entries.filter(is_test).filter(in_this_package).take(50).map(ignore::DirEntry::into_path).collect();
    let Some(first) = tests.first() else { return commands };
    let is_unittest = |file: &std::path::PathBuf| read_or_empty(&folder.join(file)).contains("TestCase");
    let wants_pytest = config.contains("pytest")
        || has(&["pytest.ini", "conftest.py", "tests/conftest.py"])
        || !tests.iter().all(is_unittest);
    let in_environment =
        [".venv", "venv"].iter().find(|venv| above(workspace, folder, &format!("{venv}/bin/pytest")).is_some());
    commands.push(match first.parent().and_then(|home| home.strip_prefix(folder).ok()?.iter().next()) {
        _ if has(&["manage.py"]) && !config.contains("pytest") => "python3 manage.py test".to_owned(),
        _ if has(&["runtests.py"]) && !config.contains("pytest") => "python3 runtests.py".to_owned(),
        _ if has(&["tests/runtests.py"]) && !config.contains("pytest") => "python3 tests/runtests.py".to_owned(),
        // Through `python -m`, the package's own folder is importable.
        _ if wants_pytest && (in_environment.is_some() || !has_only_standalone_pytest()) => {
            "python3 -m pytest".to_owned()
        }
        _ if wants_pytest => "pytest".to_owned(),
        Some(home) if !folder.join(home).join("__init__.py").exists() => {
            format!("python3 -m unittest discover -s {}", super::quote(&home.to_string_lossy()))
        }
        _ => "python3 -m unittest".to_owned(),
    });
    commands
}

/// As installed by pipx or uv, where `python3 -m pytest` would not find it.
fn has_only_standalone_pytest() -> bool {
    let beside_python = which::which("python3").is_ok_and(|python| python.with_file_name("pytest").exists());
    !beside_python && which::which("pytest").is_ok()
}
