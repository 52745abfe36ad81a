//! Checks the imports between the folders of `src/` against the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// A front end knows the agent only through the protocol, so it may import only the first rows.
const MAX_ROW_FOR_FRONTEND: u32 = 2;

/// Reads each folder's row from the table, so that the document and the code cannot drift apart.
fn documented_rows() -> BTreeMap<String, u32> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| (\d+) \| `(\w+)` \|").unwrap();
    row.captures_iter(&page).map(|found| (found[2].to_owned(), found[1].parse().unwrap())).collect()
}

/// Returns, for each folder, the other folders that its files name in a `crate::` path.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let src = Path::new(ROOT).join("src");
    let crate_path = Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap();
    let word = Regex::new(r"\w+").unwrap();
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for file in ignore::Walk::new(&src).flatten().filter(|file| file.depth() > 1 && file.path().is_file()) {
        let folder = file.path().strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap();
        let imported = imports.entry(folder.to_owned()).or_default();
        let source = fs::read_to_string(file.path()).unwrap();
        for path in crate_path.captures_iter(&source) {
            let names = word.find_iter(&path[1]).map(|name| name.as_str().to_owned());
            imported.extend(names.filter(|name| name != folder && src.join(name).is_dir()));
        }
    }
    assert!(imports.values().flatten().count() > 15, "the imports were not found");
    imports
}

#[test]
fn a_folder_imports_only_from_its_own_row_and_those_above() {
    let rows = documented_rows();
    let row_of = |folder: &str| *rows.get(folder).unwrap_or_else(|| panic!("{folder} is not in the table"));
    for (folder, imported) in imports() {
        let max_row = if folder == "frontend" { MAX_ROW_FOR_FRONTEND } else { row_of(&folder) };
        for other in imported {
            assert!(row_of(&other) <= max_row, "{folder} imports {other}");
        }
    }
}

#[test]
fn folders_do_not_import_each_other_in_a_cycle() {
    // Remove the folders that import none of the remaining ones, until only cycles are left.
    let mut remaining = imports();
    loop {
        let folders: BTreeSet<String> = remaining.keys().cloned().collect();
        remaining.retain(|_, imported| !imported.is_disjoint(&folders));
        if remaining.len() == folders.len() {
            break;
        }
    }
    assert!(remaining.is_empty(), "there is a cycle among {:?}", remaining.keys());
}
