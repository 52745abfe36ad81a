//! Turns edits into the diffs that front ends show.

use crate::edit::{Content, FileEdit};
use crate::protocol::{DiffText, FileDiff};
use crate::runtime::TurnEnv;
use crate::{text, validate};

/// A larger file is shown by its hunks alone, as its whole text would be copied and masked for every event.
const MAX_WHOLE_TEXT_BYTES: usize = 256 << 10;

/// Returns each edit with its secrets masked, and with warnings of new syntax errors and weakened tests.
pub fn show_diffs(env: &TurnEnv, files: &[FileEdit]) -> Vec<FileDiff> {
    tokio::task::block_in_place(|| {
        let weakenings = validate::weakenings(&env.workspace, files);
        let mut diffs = Vec::new();
        for file in files {
            let mut diff = file.show(&env.workspace, &env.redactor);
            let own_weakenings = weakenings.iter().filter(|found| found.path == file.path);
            diff.warnings.extend(own_weakenings.map(ToString::to_string));
            if let (Some(old), Some(new)) = (whole_text(env, &file.before), whole_text(env, &file.after)) {
                diff.text = Some(DiffText { old, new });
            }
            diffs.push(diff);
        }
        diffs
    })
}

fn whole_text(env: &TurnEnv, content: &Content) -> Option<String> {
    match content {
        Content::Absent => Some(String::new()),
        Content::File { bytes, .. } if bytes.len() <= MAX_WHOLE_TEXT_BYTES && !text::is_binary(bytes) => {
            Some(env.redactor.mask(&text::decode(bytes)).into_owned())
        }
        _ => None,
    }
}
