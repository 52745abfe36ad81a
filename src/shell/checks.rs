//! Recognises commands that test, lint, type-check, format-check or build, and do nothing else.

use super::{among, base_name};
use crate::text::pattern;

/// Cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Format,
    Lint,
    Types,
    Build,
    Test,
}

pub fn stage(words: &[&str]) -> Option<Stage> {
    let (program, args) = words.split_first()?;
    let (folder, name) = (program.rsplit_once('/').map(|(folder, _)| folder), base_name(program));
    let installed = folder.is_none_or(|folder| {
        pattern!(r"(^|/)(\.?venv/bin|node_modules/\.bin)$|^/(usr/(local/)?)?bin$").is_match(folder)
    });
    let has = |flags: &str| args.iter().any(|arg| among(arg.split('=').next().unwrap_or(arg), flags));
    let rewrites = "--fix --write --watch --watchAll --bless --update --updateSnapshot --snapshot-update --basetemp --config -exec -toolexec --install-types";
    if (!installed && !among(program, "./gradlew ./mvnw"))
        || has(rewrites)
        || has("--help --version --collect-only --co --no-run --list")
    {
        return None;
    }
    let checks_only = has("--check --check-only --diff --list-different");
    match (name, args) {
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
        ("cargo", ["fmt", ..]) | ("ruff", ["format", ..]) | ("black" | "isort" | "prettier" | "rustfmt", _) => {
            checks_only.then_some(Stage::Format)
        }
        ("gofmt", _) => (has("-l -d") && !has("-w")).then_some(Stage::Format),
        ("ruff", ["check", ..]) | ("flake8" | "pylint" | "eslint" | "xo" | "standard" | "oxlint" | "shellcheck", _) => {
            Some(Stage::Lint)
        }
        ("tsc" | "vue-tsc", _) => {
            Some(if has("--noEmit") { Stage::Types } else { Stage::Build }).filter(|_| !has("-w --init"))
        }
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

/// What a make target or package script of this name is for.
fn script_stage(name: &str) -> Option<Stage> {
    let acts = pattern!(r"fix|write|watch|update|deploy|publish|release|install|push|docker|upload|clean|[= ]");
    let kinds = [
        (pattern!(r"^((fmt|format|prettier)[-_:]?check|check[-_:]?(fmt|format))$"), Stage::Format),
        (pattern!(r"^(type[-_:]?check|check[-_:]types|types|typing|mypy|tsc)$"), Stage::Types),
        (pattern!(r"^(lint|clippy|vet)([-_:].*)?$"), Stage::Lint),
        (pattern!(r"^(tests?([-_:].*)?|unit[-_]?tests?|check)$"), Stage::Test),
        (pattern!(r"^(build|compile)$"), Stage::Build),
    ];
    kinds.iter().find(|(pattern, _)| pattern.is_match(name) && !acts.is_match(name)).map(|(_, stage)| *stage)
}
