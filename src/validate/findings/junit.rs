//! Reads a runner's report in JUnit XML, which is exact where its console output must be recognised.

use super::{Failure, Findings, Tally};
use crate::logging::LogError;

/// Replaces the counts and failing tests that were read from the console with those of the report.
///
/// `reports` may be several documents in a row. If any is faulty, the findings stay as they are.
pub fn apply(reports: &str, findings: &mut Findings) {
    let mut tally = Tally::default();
    let mut failed = Vec::new();
    let documents = crate::text::pattern!(r"(?m)<\?xml [^>]*\?>").split(reports);
    for document in documents.filter(|document| !document.trim().is_empty()) {
        let Some(document) = roxmltree::Document::parse(document).log_error("cannot read a test report") else {
            return;
        };
        for test in document.descendants().filter(|element| element.has_tag_name("testcase")) {
            let has = |tag| test.children().any(|child| child.has_tag_name(tag));
            if has("failure") || has("error") {
                tally.failed += 1;
                let parts = ["classname", "name"].into_iter().filter_map(|name| test.attribute(name));
                failed.push(Failure::test(&parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("."), 0));
            } else if has("skipped") {
                tally.skipped += 1;
            } else {
                tally.passed += 1;
            }
        }
    }
    let on_console: Vec<Failure> = findings.failures.extract_if(.., |failure| failure.is_test).collect();
    for failure in failed {
        // The console's spelling of a name is the one that the runner takes as an argument.
        findings.add(on_console.iter().find(|named| named.key == failure.key).cloned().unwrap_or(failure));
    }
    findings.tally = Some(tally);
    findings.is_partial = findings.stopped_early || findings.is_full();
}
