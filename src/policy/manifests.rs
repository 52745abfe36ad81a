//! Production dependencies in Cargo, npm, Python and Go manifests.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::text::pattern;

pub fn new_dependencies(path: &Path, before: &str, after: &str) -> Vec<String> {
    // `requirements/base.txt` is `requirements-base.txt`.
    let path = path.to_string_lossy().replace("requirements/", "requirements-");
    let path = Path::new(&path);
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    dependencies(&name, after).difference(&dependencies(&name, before)).cloned().collect()
}

fn dependencies(file: &str, source: &str) -> BTreeSet<String> {
    let keys =
        |table: &Value| table.as_object().into_iter().flat_map(|table| table.keys().cloned()).collect::<Vec<_>>();
    let toml = || toml::from_str::<Value>(source).unwrap_or_default();
    match file {
        "cargo.toml" => {
            let manifest = toml();
            let targets = manifest["target"].as_object().into_iter().flat_map(|targets| targets.values());
            let tables = [&manifest, &manifest["workspace"]]
                .into_iter()
                .chain(targets)
                .filter_map(|table| table["dependencies"].as_object());
            // A rename can swap the crate behind a name that was there before.
            tables.flatten().map(|(name, spec)| spec["package"].as_str().unwrap_or(name).to_owned()).collect()
        }
        "package.json" => {
            let manifest: Value = serde_json::from_str(source).unwrap_or_default();
            ["dependencies", "optionalDependencies", "peerDependencies"]
                .iter()
                .flat_map(|table| keys(&manifest[table]))
                .collect()
        }
        "pyproject.toml" => {
            let manifest = toml();
            let listed = manifest["project"]["dependencies"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(str::to_owned);
            let poetry = keys(&manifest["tool"]["poetry"]["dependencies"]).into_iter().filter(|name| name != "python");
            listed.chain(poetry).filter_map(|line| python_name(&line)).collect()
        }
        "pipfile" => keys(&toml()["packages"]).into_iter().collect(),
        "setup.py" | "setup.cfg" => {
            let list = pattern!(r#"install_requires\s*=(?:\s*\[((?:"[^"]*"|'[^']*'|[^\]])*)\]|(.*(?:\n[ \t]+.*)*))"#)
                .captures(source);
            let list = list
                .and_then(|groups| groups.get(1).or(groups.get(2).filter(|_| file == "setup.cfg")))
                .map_or("", |list| list.as_str());
            list.split(['\n', '"', '\'']).filter_map(python_name).collect()
        }
        "go.mod" => pattern!(r"(?m)^\s*(?:require\s+)?([\w.-]+\.\w+/\S+)\s+v\S+\s*$")
            .captures_iter(source)
            .map(|groups| groups[1].to_owned())
            .collect(),
        _ if pattern!(r"^requirements(?:[-_.](?:prod|base|main)\w*)?\.(txt|in)$").is_match(file) => {
            source.lines().filter_map(python_name).collect()
        }
        _ => BTreeSet::new(),
    }
}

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
