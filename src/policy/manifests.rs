//! Finds the production dependencies that an edit adds to a Cargo, npm, Python or Go manifest.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::text::pattern;

/// The names of the dependencies that `after` has and `before` has not. A file that is no manifest has none.
pub fn new_dependencies(path: &Path, before: &str, after: &str) -> Vec<String> {
    // `requirements/base.txt` is treated like `requirements-base.txt`.
    let path = path.to_string_lossy().replace("requirements/", "requirements-");
    let file_name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    dependencies(&file_name, after).difference(&dependencies(&file_name, before)).cloned().collect()
}

/// A manifest that cannot be parsed has no dependencies, since no tool could install any from it.
fn dependencies(file_name: &str, source: &str) -> BTreeSet<String> {
    let toml = || toml::from_str::<Value>(source).unwrap_or_default();
    match file_name {
        "cargo.toml" => cargo_dependencies(&toml()),
        "package.json" => {
            let manifest: Value = serde_json::from_str(source).unwrap_or_default();
            let tables = ["dependencies", "optionalDependencies", "peerDependencies"];
            tables.iter().flat_map(|table| keys(&manifest[table])).map(str::to_owned).collect()
        }
        "pyproject.toml" => pyproject_dependencies(&toml()),
        "pipfile" => keys(&toml()["packages"]).map(str::to_owned).collect(),
        "setup.py" => install_requires(source, pattern!(r#"install_requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[^\]])*)\]"#)),
        "setup.cfg" => install_requires(source, pattern!(r"install_requires\s*=(.*(?:\n[ \t]+.*)*)")),
        // An indirect dependency ends in a comment, and so does not match.
        "go.mod" => pattern!(r"(?m)^\s*(?:require\s+)?([\w.-]+\.\w+/\S+)\s+v\S+\s*$")
            .captures_iter(source)
            .map(|groups| groups[1].to_owned())
            .collect(),
        _ if pattern!(r"^requirements(?:[-_.](?:prod|base|main)\w*)?\.(txt|in)$").is_match(file_name) => {
            source.lines().filter_map(python_name).collect()
        }
        _ => BTreeSet::new(),
    }
}

fn keys(table: &Value) -> impl Iterator<Item = &str> {
    table.as_object().into_iter().flat_map(|table| table.keys()).map(String::as_str)
}

fn cargo_dependencies(manifest: &Value) -> BTreeSet<String> {
    let targets = manifest["target"].as_object().into_iter().flat_map(|targets| targets.values());
    let mut names = BTreeSet::new();
    for section in [manifest, &manifest["workspace"]].into_iter().chain(targets) {
        for (name, spec) in section["dependencies"].as_object().into_iter().flatten() {
            // With `package`, another crate can be put behind a name that was there before.
            names.insert(spec["package"].as_str().unwrap_or(name).to_owned());
        }
    }
    names
}

fn pyproject_dependencies(manifest: &Value) -> BTreeSet<String> {
    let standard = manifest["project"]["dependencies"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let poetry = keys(&manifest["tool"]["poetry"]["dependencies"]).filter(|name| *name != "python");
    standard.chain(poetry).filter_map(python_name).collect()
}

/// `list` captures the text of setuptools' `install_requires`.
fn install_requires(source: &str, list: &regex::Regex) -> BTreeSet<String> {
    let Some(groups) = list.captures(source) else { return BTreeSet::new() };
    groups[1].split(['\n', '"', '\'']).filter_map(python_name).collect()
}

/// The normalised name of the package in a requirement such as `Flask_Login>=1`.
fn python_name(requirement: &str) -> Option<String> {
    Some(pattern!(r"^[A-Za-z][\w.-]*").find(requirement.trim())?.as_str().to_lowercase().replace(['_', '.'], "-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_production_dependencies_count() {
        for (file, before, after) in [
            (
                "Cargo.toml",
                "[dependencies]\na = '1'",
                "[dependencies]\na = '2'\n[dev-dependencies]\nc = '1'\n[target.'cfg(unix)'.dependencies]\nb = '1'",
            ),
            (
                "package.json",
                r#"{"dependencies": {"a": "1"}}"#,
                r#"{"dependencies": {"a": "2", "b": "1"}, "devDependencies": {"c": "1"}}"#,
            ),
            (
                "pyproject.toml",
                "[project]\ndependencies = ['a_x']",
                "[project]\ndependencies = ['A-X>=2', 'b[x]']\n[dependency-groups]\ndev = ['c']",
            ),
            ("requirements.txt", "a==1\r\n", "a==2\r\n# c\r\nb\r\n"),
            (
                "setup.py",
                "setup(install_requires=['a[x]'])",
                "setup(install_requires=['a[x]', \"b>=1\"], tests_require=['c'])",
            ),
        ] {
            assert_eq!(new_dependencies(Path::new(file), before, after), ["b"], "{file}");
        }
        let go = "module example.com/m\nrequire (\n\texample.com/b v1.0.0\n\texample.com/c v1.0.0 // indirect\n)\n";
        assert_eq!(new_dependencies(Path::new("go.mod"), "", go), ["example.com/b"]);
    }
}
