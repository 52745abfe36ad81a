//! Tells apart the code and the tests that share a source file, so that one version's tests can meet the other's code.

use std::ops::Range;
use std::path::Path;

use crate::edit::{changed_runs, new_index};
use crate::lang;

/// A file's lines, with those of its tests taken out.
struct Separated<'a> {
    code: Vec<&'a str>,
    /// Each line of a test, with the index of the line of code that it stood before.
    tests: Vec<(usize, &'a str)>,
}

impl<'a> Separated<'a> {
    fn new(source: &'a str, test_ranges: &[Range<usize>]) -> Self {
        let mut separated = Self { code: Vec::new(), tests: Vec::new() };
        let mut offset = 0;
        for line in source.split_inclusive('\n') {
            if test_ranges.iter().any(|test| test.start < offset + line.len() && offset < test.end) {
                separated.tests.push((separated.code.len(), line));
            } else {
                separated.code.push(line);
            }
            offset += line.len();
        }
        separated
    }
}

pub fn without_tests(path: &Path, source: &str) -> String {
    Separated::new(source, &lang::embedded_tests(path, source)).code.concat()
}

/// Returns the code of `code_from` with the tests of `tests_from`, or `None` if both have the same tests.
pub fn transplant(path: &Path, code_from: &str, tests_from: &str) -> Option<String> {
    let host = Separated::new(code_from, &lang::embedded_tests(path, code_from));
    let donor = Separated::new(tests_from, &lang::embedded_tests(path, tests_from));
    if host.tests.iter().map(|(_, line)| line).eq(donor.tests.iter().map(|(_, line)| line)) {
        return None;
    }
    let runs = changed_runs(&donor.code, &host.code);
    let mut merged = String::new();
    let mut copied_to = 0;
    for (position, line) in donor.tests {
        // Tests at the end of the file stay there, whatever code was added before them.
        let is_at_end = donor.code[position..].iter().all(|line| line.trim().is_empty());
        let position =
            if is_at_end { host.code.len() } else { new_index(position, &runs).clamp(copied_to, host.code.len()) };
        merged += &host.code[copied_to..position].concat();
        if !merged.is_empty() && !merged.ends_with('\n') {
            merged.push('\n');
        }
        merged += line;
        copied_to = position;
    }
    Some(merged + &host.code[copied_to..].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(body: &str, assertion: &str) -> String {
        format!(
            "fn net() -> i32 {{\n    {body}\n}}\n\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn nets() {{ {assertion} }}\n}}\n"
        )
    }

    #[test]
    fn the_old_test_module_meets_the_new_code() {
        let merged =
            transplant(Path::new("lib.rs"), &file("89", "assert!(true)"), &file("90", "assert_eq!(net(), 90)"));
        assert_eq!(merged, Some(file("89", "assert_eq!(net(), 90)")));
    }

    #[test]
    fn a_file_whose_tests_are_unchanged_needs_nothing() {
        assert_eq!(transplant(Path::new("lib.rs"), &file("89", "run()"), &file("90", "run()")), None);
    }

    #[test]
    fn an_example_in_a_doc_comment_goes_back_before_its_function() {
        let old = "/// ```\n/// assert!(one() == 1);\n/// ```\nfn one() -> i32 { 1 }\n";
        let new = "use std::fmt;\n\nfn one() -> i32 { 1 }\n";
        assert_eq!(transplant(Path::new("lib.rs"), new, old), Some(format!("use std::fmt;\n\n{old}")));
    }
}
