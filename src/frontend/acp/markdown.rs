//! Editors draw text as Markdown. This keeps the program's words, and the names and output in them, as they are.

use crate::protocol::{FileDiff, LineKind, Report, Status, StopReason, Verdict};
use crate::text::{self, pattern};

/// Puts text in a code block that nothing in it can close.
pub fn fence(language: &str, text: &str) -> String {
    let longest_run = text.split(|char| char != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text::printable(text).trim_end_matches('\n'))
}

/// Escapes what would become a link, an image, HTML or emphasis. What stands between backticks stays code.
pub fn escape(text: &str) -> String {
    let escape_unless_kept = |found: &regex::Captures| match found.name("kept") {
        Some(kept) => kept.as_str().to_owned(),
        None => format!("\\{}", &found[0]),
    };
    // An underscore within a word is never emphasis.
    let syntax = pattern!(r"(?<kept>`[^`\n]+`|[[:alnum:]](?:_+[[:alnum:]])+)|[\\`*_\[<~&]");
    syntax.replace_all(&text::printable(text), escape_unless_kept).replace('\n', "  \n")
}

pub fn diff(files: &[FileDiff]) -> String {
    let mut blocks = Vec::new();
    for file in files {
        let hunks: Vec<String> = file.hunks.iter().map(|hunk| hunk.to_text()).collect();
        blocks.push(format!("{}\n\n{}", escape(&file.headline()), fence("diff", &hunks.join("@@\n"))));
    }
    blocks.join("\n\n")
}

/// Returns the words that end a turn. They are empty if it only talked, and leave out the model's own summary.
pub fn report(report: &Report) -> String {
    let has_verdict = !report.files_changed.is_empty() || !report.checks.is_empty();
    let mut lines = Vec::new();
    if has_verdict {
        lines.push(format!("**{}**\n", escape(&headline(report))));
    }
    // The editor shows the user's own interrupt, and the error that a failed provider causes.
    let is_stop_shown = report.provider_failed || report.stop_reason == Some(StopReason::Interrupted);
    for line in report.sections().into_iter().flat_map(|section| section.lines) {
        match line.kind {
            LineKind::Summary | LineKind::Status | LineKind::Evidence | LineKind::ProposedPatch => {}
            LineKind::FilesChanged | LineKind::Verdict if !has_verdict => {}
            LineKind::Blocker if is_stop_shown => {}
            LineKind::Verdict => lines.push(format!("- {}", escape(&report.validation))),
            LineKind::Failure => lines.push(format!("  - {}", escape(line.text.trim()))),
            _ => lines.push(format!("- {}", escape(&line.text))),
        }
    }
    for patch in &report.proposed_patches {
        lines.push(format!("\nProposed, and not applied:\n\n{}", fence("diff", patch)));
    }
    lines.join("\n")
}

fn headline(report: &Report) -> String {
    let symbol = match (report.verdict, report.status) {
        (Verdict::Passed, Status::Completed) => '✓',
        (_, Status::Failed) => '✗',
        _ => '!',
    };
    format!("{symbol} Verdict: {}", report.headline())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_cannot_close_its_fence() {
        assert_eq!(fence("", "a\n```\n# b\n"), "````\na\n```\n# b\n````");
    }

    #[test]
    fn names_stay_text_and_commands_stay_code() {
        assert_eq!(
            escape("`pytest *` fails test_a_b in __init__.py: ![x](y) <b>"),
            r"`pytest *` fails test_a_b in \_\_init\_\_.py: !\[x](y) \<b>"
        );
    }

    #[test]
    fn a_turn_that_only_talked_has_no_closing_words() {
        assert_eq!(report(&Report { summary: "It rounds.".into(), ..Report::default() }), "");
    }
}
