use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// The rows are read from the table in `docs/architecture.md`, so that the two cannot drift apart.
#[test]
fn a_folder_imports_only_from_rows_above_and_its_own_without_cycles() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let table = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows: BTreeMap<String, u32> = Regex::new(r"(?m)^\| (\d) \| `(\w+)` \|")
        .unwrap()
        .captures_iter(&table)
        .map(|row| (row[2].to_owned(), row[1].parse().unwrap()))
        .collect();
    let (import, word) = (Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap(), Regex::new(r"\w+").unwrap());
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for file in ignore::Walk::new(root.join("src")).flatten().filter(|file| file.depth() > 1 && file.path().is_file()) {
        let folder =
            file.path().strip_prefix(root.join("src")).unwrap().iter().next().unwrap().to_str().unwrap().to_owned();
        let (source, row) = (
            std::fs::read_to_string(file.path()).unwrap(),
            *rows.get(&folder).unwrap_or_else(|| panic!("{folder} is not in the table")),
        );
        let named = import
            .captures_iter(&source)
            .flat_map(|found| word.find_iter(found.get(1).unwrap().as_str()))
            .map(|name| name.as_str());
        for other in named.filter(|name| rows.contains_key(*name) && *name != folder) {
            assert!(rows[other] <= if row == 7 { 2 } else { row }, "{} imports {other}", file.path().display());
            imports.entry(folder.clone()).or_default().insert(other.to_owned());
        }
    }
    assert!(imports.len() > 15);
    while let Some(free) =
        imports.keys().find(|folder| !imports[*folder].iter().any(|other| imports.contains_key(other))).cloned()
    {
        imports.remove(&free);
    }
    assert!(imports.is_empty(), "a cycle among {:?}", imports.keys());
}
