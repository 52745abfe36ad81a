//! Tells the model exactly how a review changed its edit.

use crate::protocol::{FileDiff, Hunk, Sign, Ticks};
use crate::text;

const MAX_SECTION_BYTES: usize = 6000;

/// `rewritten` names the files that the user changed in their editor. The result is empty if all landed as proposed.
pub fn write(diffs: &[FileDiff], ticks: &Ticks, rewritten: &[String], comment: Option<String>) -> String {
    let mut rejected = String::new();
    let mut users_version = String::new();
    for (diff, ticks) in diffs.iter().zip(ticks) {
        for (hunk, is_ticked) in diff.hunks.iter().zip(ticks) {
            if !is_ticked {
                rejected += &quote(diff, hunk);
            } else if rewritten.contains(&diff.path) {
                users_version += &quote(diff, hunk);
            }
        }
    }

    let mut account = String::new();
    if !rejected.is_empty() {
        account +=
            "The user rejected these hunks, so they are NOT applied; the others are. Do not resend them unasked:\n";
        account += &text::clip(&rejected, MAX_SECTION_BYTES);
    }
    if !users_version.is_empty() {
        account += "The user rewrote your edit. This is what landed:\n";
        account += &text::clip(&users_version, MAX_SECTION_BYTES);
    }
    if let Some(comment) = comment
        && !comment.is_empty()
    {
        account += &format!("The user says: {comment}");
    }
    account
}

fn quote(diff: &FileDiff, hunk: &Hunk) -> String {
    let first_change = hunk.lines.iter().find(|line| line.sign != Sign::Context);
    format!("@@ {} near line {}\n{}", diff.path, first_change.map_or(1, |line| line.number.max(1)), hunk.to_text())
}
