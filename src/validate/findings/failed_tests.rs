//! Reads the names of failing tests that depend on earlier lines, such as the file or suite that they are in.

use super::{Failure, Findings, Line};
use crate::text::pattern;

/// A group of tests that encloses later lines, in the output of `node --test`.
struct Suite<'a> {
    indent: usize,
    title: &'a str,
}

#[derive(Default)]
pub struct FailedTestReader<'a> {
    /// The test file or Cargo target whose results are being listed.
    file: &'a str,
    /// Outermost first.
    suites: Vec<Suite<'a>>,
    /// Whether `node --test` has begun to repeat its failures.
    in_recap: bool,
    /// The headings of failure reports, which stand in for names if the runner lists none.
    headings: Vec<Line<'a>>,
}

impl<'a> FailedTestReader<'a> {
    /// Remembers pytest's `___ test_name ___` and mocha's `1) title`.
    pub fn note_heading(&mut self, line: Line<'a>, findings: &Findings) {
        let title = if line.text.ends_with('_') {
            line.capture(pattern!(r"^_+ (\S*test.*?) _+$"))
        } else if line.text.starts_with("  ") && findings.tally.is_none() {
            // After its totals, mocha numbers the failures again, by their suites.
            line.capture(pattern!(r"^ +\d+\) (.+)$"))
        } else {
            None
        };
        self.headings.extend(title.map(|text| Line { text, ..line }));
    }

    /// Returns whether the line was understood.
    pub fn read(&mut self, line: Line<'a>, findings: &mut Findings) -> bool {
        if self.read_context(line) {
            return true;
        }
        let Some(failure) = self.named_test(line).or_else(|| self.nested_test(line, findings)) else { return false };
        findings.add(failure);
        true
    }

    pub fn finish(self, findings: &mut Findings) {
        if findings.failed_count() > 0 && findings.failed_tests().next().is_none() {
            for heading in self.headings {
                findings.add(Failure::test(heading.text, heading.index));
            }
        }
    }

    /// Reads a line that says which file or suite the following lines belong to.
    fn read_context(&mut self, line: Line<'a>) -> bool {
        let file = pattern!(
            r"(?x) ^(?:FAIL|PASS)\ +(\S+\.[cm]?[jt]sx?)(?:\ \(.*\))?$   # jest
              | ^\s+Running\ (?:unittests\ )?(\S+) | ^\s+(Doc-tests\ \S+)  # cargo test"
        );
        if let Some(file) = line.capture(file) {
            self.file = file;
            return true;
        }
        if let Some(title) = line.capture(pattern!(r"^\s*(?:# Subtest:|▶) (.*?)(?: \([\d.]+m?s\))?$")) {
            self.suites.retain(|outer| outer.indent < line.indent());
            self.suites.push(Suite { indent: line.indent(), title });
            return true;
        }
        self.in_recap |= line.text == "✖ failing tests:";
        false
    }

    fn named_test(&self, line: Line) -> Option<Failure> {
        let cargo_test = pattern!(r"^test (.+?) \.\.\. FAILED|^(\S+) --- FAILED$|^---- (.+) stdout ----$");
        if let Some(name) = line.capture(cargo_test) {
            // The name of a doc test holds its line number.
            let key = format!("{} {}", self.file, pattern!(r" \(line \d+\)").replace(name, ""));
            return Some(failed_test(line, name, &key));
        }
        let jest_title = line.capture(pattern!(r"^  ● (.+)$")).filter(|title| *title != "Console")?;
        let name = format!("{} › {jest_title}", self.file);
        Some(failed_test(line, &name, &name))
    }

    /// Reads a failure in TAP or in the output of `node --test`, and names it with its suites.
    fn nested_test(&self, line: Line, findings: &mut Findings) -> Option<Failure> {
        if self.in_recap {
            return None;
        }
        let title = line.capture(pattern!(r"^\s*not ok \d+ (?:- )?((?:[^#\\]|\\.)+)$|^\s*✖ (.+) \([\d.]+m?s\)$"))?;
        let suites = self.suites.iter().filter(|suite| suite.indent < line.indent());
        let name = suites.map(|suite| suite.title).chain([title]).collect::<Vec<_>>().join(" › ");
        // A file without `test()` calls is reported as one test, whatever fails in it.
        findings.is_partial |= pattern!(r"\.[cm]?[jt]s$").is_match(title);
        // Two files may each have a test of this name.
        let namesakes = findings.failures.iter().filter(|failure| failure.name == name).count();
        Some(failed_test(line, &name, &format!("{name} {namesakes}")))
    }
}

fn failed_test(line: Line, name: &str, key: &str) -> Failure {
    Failure { name: name.to_owned(), key: key.to_owned(), is_test: true, line: line.index }
}
