//! Recognises commands that test, lint, type-check, format-check or build, and do nothing else.

use super::args::{base_name, has_option, is_one_of};
use crate::text::pattern;

/// With one of these options, a checking tool changes files, never ends, or runs something else.
const ACTING_OPTIONS: &str = "--fix --write --watch --watchAll --bless --update --updateSnapshot --snapshot-update
    --basetemp --config -exec -toolexec --install-types";
/// With one of these, it succeeds without checking anything.
const IDLE_OPTIONS: &str = "--help --version --collect-only --co --no-run --list";

/// What a check looks at. The stages are ordered from the cheapest to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Format,
    Lint,
    Types,
    Build,
    Test,
}

/// The stage of the check that a command's words spell, or `None` if the command is not purely a check.
pub fn stage(words: &[&str]) -> Option<Stage> {
    let (program, args) = words.split_first()?;
    let has = |options: &str| has_option(args, options);
    if !is_installed_tool(program) || has(ACTING_OPTIONS) || has(IDLE_OPTIONS) {
        return None;
    }
    match (base_name(program), args) {
        (python, ["-B" | "-u" | "-Werror", rest @ ..]) if python.starts_with("python") => {
            stage(&[&[python], rest].concat())
        }
        (python, ["-m", "unittest", ..] | ["manage.py", "test", ..]) if python.starts_with("python") => {
            Some(Stage::Test)
        }
        (python, ["runtests.py" | "tests/runtests.py", ..]) if python.starts_with("python") => Some(Stage::Test),
        (python, ["-m", rest @ ..]) if python.starts_with("python") => stage(rest),
        ("cargo", [toolchain, rest @ ..]) if toolchain.starts_with('+') => stage(&[&["cargo"], rest].concat()),
        ("cargo", ["test", ..] | ["nextest", "run", ..]) | ("go" | "deno" | "dotnet" | "bun", ["test", ..]) => {
            Some(Stage::Test)
        }
        ("cargo", ["clippy", ..])
        | ("node", ["--check", ..])
        | ("go", ["vet", ..])
        | ("golangci-lint", ["run", ..])
        | ("biome", ["check" | "lint" | "ci", ..]) => Some(Stage::Lint),
        ("cargo", ["check", ..]) | ("mypy" | "pyright", _) => Some(Stage::Types),
        ("cargo" | "go", ["build", ..]) if !has("-o") => Some(Stage::Build),
        ("cargo", ["fmt", ..]) | ("ruff", ["format", ..]) | ("black" | "isort" | "prettier" | "rustfmt", _)
            if has("--check --check-only --diff --list-different") =>
        {
            Some(Stage::Format)
        }
        ("gofmt", _) if has("-l -d") && !has("-w") => Some(Stage::Format),
        ("ruff", ["check", ..]) | ("flake8" | "pylint" | "eslint" | "xo" | "standard" | "oxlint" | "shellcheck", _) => {
            Some(Stage::Lint)
        }
        ("tsc" | "vue-tsc", _) if !has("-w --init") => Some(if has("--noEmit") { Stage::Types } else { Stage::Build }),
        ("vitest", ["watch" | "dev", ..]) => None,
        ("jest" | "vitest", _) if has("-u") => None,
        ("pytest" | "py.test" | "jest" | "vitest" | "mocha" | "ava" | "tap" | "rspec" | "phpunit" | "ctest", _) => {
            Some(Stage::Test)
        }
        ("node", ["--test", ..]) | ("mvn" | "mvnw" | "gradle" | "gradlew", ["test"] | ["-q", "test"]) => {
            Some(Stage::Test)
        }
        ("npm", ["t" | "test", ..] | ["-s" | "--silent", "test", ..]) => Some(Stage::Test),
        ("npm", ["run", "-s" | "--silent", script, ..])
        | ("npm" | "pnpm" | "yarn" | "bun", ["run", script, ..])
        | ("pnpm" | "yarn", [script, ..]) => script_stage(script),
        ("make" | "just", _) => {
            // Other options and variables can point at another makefile or replace a recipe's program.
            let targets = args.iter().filter(|arg| !pattern!(r"^(-[sk]|-j\d*|\d+|--silent)$").is_match(arg));
            let stages: Option<Vec<Stage>> = targets.map(|target| script_stage(target)).collect();
            stages?.into_iter().max()
        }
        _ => None,
    }
}

/// Whether the program comes from `PATH`, the system or the project's installed tools, and is not some script that
/// merely has a tool's name.
fn is_installed_tool(program: &str) -> bool {
    let Some((folder, _)) = program.rsplit_once('/') else { return true };
    is_one_of(program, "./gradlew ./mvnw")
        || pattern!(r"(^|/)(\.?venv/bin|node_modules/\.bin)$|^/(usr/(local/)?)?bin$").is_match(folder)
}

/// The stage that a make target or a package script of this name stands for.
fn script_stage(name: &str) -> Option<Stage> {
    if pattern!(r"fix|write|watch|update|deploy|publish|release|install|push|docker|upload|clean|[= ]").is_match(name) {
        return None;
    }
    let kinds = [
        (pattern!(r"^((fmt|format|prettier)[-_:]?check|check[-_:]?(fmt|format))$"), Stage::Format),
        (pattern!(r"^(type[-_:]?check|check[-_:]types|types|typing|mypy|tsc)$"), Stage::Types),
        (pattern!(r"^(lint|clippy|vet)([-_:].*)?$"), Stage::Lint),
        (pattern!(r"^(tests?([-_:].*)?|unit[-_]?tests?|check)$"), Stage::Test),
        (pattern!(r"^(build|compile)$"), Stage::Build),
    ];
    kinds.iter().find(|(pattern, _)| pattern.is_match(name)).map(|(_, stage)| *stage)
}
