//! Tells what a file is from its path.

use std::path::Path;

use super::{Language, all, is_listed};
use crate::text::pattern;

/// Source files of languages that have no entry of their own.
const OTHER_SOURCES: &str = "swift scala ex exs lua zig";

pub fn is_source(path: &Path) -> bool {
    super::of(path).is_some() || is_listed(&extension(path), OTHER_SOURCES)
}

/// Whether a file is a test, or supports tests as a helper, fixture or snapshot.
///
/// The path must be relative to the workspace, or a folder above it could be taken for a folder of tests.
pub fn is_test(relative: &Path) -> bool {
    let test_folder = pattern!(
        r"(?x) (^|/) ( (?i: (unit|integration|functional|e2e)?[-_]?tests? | e2e | test[-_]?(data|suite|fixtures) )
            | __(tests|mocks|snapshots|fixtures)__ | [^/]+\.(Unit|Integration)?Tests? | [a-z]+Test ) /"
    );
    let test_file = pattern!(r"^(test_.*|tests?)\.\w+$|[._-]tests?\.\w+$");
    let name = file_name(relative);
    // In these languages a spec is a specification, as of an API, and not a test.
    let is_spec = pattern!(r"(^|/)(?i:specs?)/|[._-]spec\.\w+$").is_match(&relative.to_string_lossy())
        && !is_listed(&extension(relative), "py go rs c h java");
    test_folder.is_match(&relative.to_string_lossy())
        || is_spec
        || test_file.is_match(&name)
        || all().any(|language| matches_any(&name, language.test_files))
}

/// Whether a file says how the tests are built, chosen or run: a manifest, a makefile or a runner's settings.
pub fn is_recipe(path: &Path) -> bool {
    let name = file_name(path);
    is_manifest(path) || all().any(|language| matches_any(&name, language.settings))
}

pub fn is_manifest(path: &Path) -> bool {
    let name = file_name(path);
    all().any(|language| matches_any(&name, language.manifests))
}

pub fn is_package(folder: &Path) -> bool {
    files_in(folder).any(|name| is_manifest(Path::new(&name)))
}

/// Whether a build or an install makes this folder again.
pub fn is_rebuildable(folder: &Path) -> bool {
    let name = file_name(folder);
    all().any(|language| is_listed(&name, language.rebuildable_folders)) || is_marked_as_rebuildable(folder)
}

/// Whether a tool has left a file in this folder by which it is known as rebuildable, whatever its name.
pub fn is_marked_as_rebuildable(folder: &Path) -> bool {
    let has_marker = |language: &Language| {
        let mut markers = language.rebuildable_markers.split_whitespace();
        // A build within the sources leaves its marker beside the manifest.
        markers.any(|marker| folder.join(marker).exists()) && !language.has_manifest_in(folder)
    };
    folder.join("CACHEDIR.TAG").exists() || all().any(has_marker)
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Whether `folder` holds a file that matches one of the patterns.
pub(super) fn has_file(folder: &Path, patterns: &str) -> bool {
    if patterns.contains('*') {
        files_in(folder).any(|name| matches_any(&name, patterns))
    } else {
        patterns.split_whitespace().any(|name| folder.join(name).exists())
    }
}

/// Whether `name` matches one of the space-separated patterns, each of which may hold one `*`.
pub(super) fn matches_any(name: &str, patterns: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    })
}

fn files_in(folder: &Path) -> impl Iterator<Item = String> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_their_support_files_are_known_in_each_language() {
        for path in [
            "tests/__init__.py",
            "conftest.py",
            "main_test.go",
            "pkg/testdata/in.txt",
            "cart.test.cts",
            "src/__snapshots__/a.snap",
            "spec/spec_helper.rb",
            "src/test/java/Helper.java",
            "app/src/androidTest/A.kt",
            "Cart.Tests/Helper.cs",
            "src/CartTest.php",
            "cart_unittest.cc",
        ] {
            assert!(is_test(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn a_name_that_merely_contains_test_is_no_test() {
        for path in ["src/latest.py", "contest/entry.go", "src/Contest.java", "testing/logger.go", "attestation.rb"] {
            assert!(!is_test(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn manifests_and_runner_settings_are_recipes() {
        for path in ["Makefile", "tests/CMakeLists.txt", "vitest.config.ts", ".mocharc.yml", "a/A.csproj", "tox.ini"] {
            assert!(is_recipe(Path::new(path)), "{path}");
        }
        assert!(!is_recipe(Path::new("src/config.ts")));
    }

    #[test]
    fn a_cmake_build_folder_is_rebuildable_unless_it_holds_the_sources() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("CMakeCache.txt"), "").unwrap();
        assert!(is_rebuildable(folder.path()));
        std::fs::write(folder.path().join("CMakeLists.txt"), "").unwrap();
        assert!(!is_rebuildable(folder.path()));
    }
}
