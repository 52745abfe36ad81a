//! The output of `verify`: the diff with the evidence in its margin, and annotations for GitHub Actions.

use std::path::Path;

use crate::protocol::{Evidence, FileDiff, HunkEvidence, HunkState, Report, Sign, Status};
use crate::text;

/// Each changed line starts with its hunk's state. Test code has none.
pub fn diff(files: &[FileDiff], evidence: &Evidence) -> String {
    let mut text = String::new();
    for file in files {
        text += &format!("{}\n", file.headline());
        let path = file.moved_to.as_ref().unwrap_or(&file.path);
        for (position, hunk) in file.hunks.iter().enumerate() {
            // A rename is shown as a hunk, but is none of the evidence's.
            let index = position.checked_sub(usize::from(file.moved_to.is_some()));
            let found = evidence.hunks.iter().find(|found| found.path == *path && Some(found.index) == index);
            if position > 0 {
                text += "          ⋮\n";
            }
            for line in &hunk.lines {
                let is_changed = matches!(line.sign, Sign::Added | Sign::Removed);
                let margin = found.filter(|_| is_changed).map_or("", |found| found.state.words());
                let number = if line.sign == Sign::Note { String::new() } else { line.number.to_string() };
                text += format!("{margin:9} │{number:>5} {}{}", line.sign.symbol(), line.text).trim_end();
                text.push('\n');
            }
        }
        text.push('\n');
    }
    text
}

/// Returns workflow commands. `folder` is the workspace's path from the top of the repository.
pub fn github_annotations(report: &Report, folder: &Path) -> String {
    let mut commands = String::new();
    let mut annotate = |level: &str, hunk: &HunkEvidence, title: &str, message: &str| {
        let file = escape_property(&folder.join(&hunk.path).to_string_lossy());
        let (start, end) = (hunk.start, hunk.end);
        commands += &format!("::{level} file={file},line={start},endLine={end},title={title}::{}\n", escape(message));
    };
    for hunk in report.evidence.hunks_in(HunkState::Untested) {
        annotate("warning", hunk, "Untested", "No test runs all that changed here.");
    }
    for hunk in report.evidence.hunks_in(HunkState::Unknown) {
        annotate("notice", hunk, "Not known to be tested", hunk.reason.as_deref().unwrap_or_default());
    }
    let already_annotated = report.evidence.describe_untested();
    for risk in report.risks.iter().filter(|risk| !already_annotated.contains(risk)) {
        commands += &format!("::warning title=Risk::{}\n", escape(risk));
    }
    for blocker in &report.blockers {
        commands += &format!("::error title=Blocker::{}\n", escape(blocker));
    }
    let level = if report.status == Status::Completed { "notice" } else { "error" };
    commands + &format!("::{level} title={}::{}\n", escape_property(&report.headline()), escape(&report.validation))
}

/// Keeps the runner from obeying any workflow command that the change, or a test's name, may hold.
pub fn as_plain_log(log: &str) -> String {
    let token = format!("{:032x}", fastrand::u128(..));
    format!("::stop-commands::{token}\n{log}::{token}::\n")
}

fn escape(message: &str) -> String {
    text::printable(message).replace('%', "%25").replace('\n', "%0A")
}

fn escape_property(value: &str) -> String {
    escape(value).replace(':', "%3A").replace(',', "%2C")
}
