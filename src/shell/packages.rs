//! The commands of package managers that add a production dependency or install outside the project.

use super::args::{base_name, has_option, is_one_of};
use super::{Risk, tools};
use crate::text::pattern;

/// The verb is looked for behind any options, such as those that choose a package of a monorepo.
pub fn risk(program: &str, args: &[&str]) -> Option<Risk> {
    // Launchers such as `npx` take `name@version`.
    let name = base_name(program).split('@').next().unwrap_or_default();
    tools::operand_readings(name, args).into_iter().find_map(|operands| {
        let operands: Vec<&str> = operands.into_iter().copied().collect();
        if installs_globally(name, program.contains('/'), &operands, args) {
            Some(Risk::InstallsGlobally)
        } else if adds_dependency(name, &operands, args) {
            Some(Risk::AddsDependency)
        } else {
            None
        }
    })
}

/// `by_path` says that the program was named with its folder, as a virtual environment's `pip` is.
fn installs_globally(name: &str, by_path: bool, operands: &[&str], args: &[&str]) -> bool {
    let has = |options| has_option(args, options);
    let verb = operands.first().copied().unwrap_or_default();
    match name {
        "npm" | "pnpm" | "yarn" | "bun" => verb == "global" || (has("-g --global") && !is_one_of(verb, "ls list root")),
        "cargo" | "go" | "gem" | "pipx" | "brew" | "rustup" | "conda" => is_one_of(verb, "install uninstall"),
        "apt" | "apt-get" | "dnf" | "yum" | "apk" | "snap" => is_one_of(verb, "install add remove upgrade"),
        "uv" => matches!(operands, ["tool", "install", ..]) || has("--system"),
        _ if pattern!(r"^pip[\d.]*$").is_match(name) && is_one_of(verb, "install uninstall") => {
            let is_isolated = by_path || std::env::var_os("VIRTUAL_ENV").is_some() || has("--target -t --dry-run");
            has("--user") || !is_isolated
        }
        _ => false,
    }
}

fn adds_dependency(name: &str, operands: &[&str], args: &[&str]) -> bool {
    let has = |options| has_option(args, options);
    match (name, operands) {
        ("npm" | "pnpm" | "yarn" | "bun", [verb, _package, ..]) => {
            let is_for_development = has("-D --save-dev --dev --no-save") || (name != "npm" && has("-d"));
            is_one_of(verb, "install i in add a install-test it") && !is_for_development
        }
        ("cargo" | "poetry" | "uv" | "pdm" | "rye" | "bundle", ["add", ..]) => {
            !has("--dev -D -d --group -G --build --dry-run")
        }
        ("pipenv", ["install", _, ..]) | ("composer", ["require", ..]) => !has("--dev -d"),
        ("go", ["get", ..]) => true,
        ("dotnet", ["add", rest @ ..]) => rest.contains(&"package"),
        _ => false,
    }
}
