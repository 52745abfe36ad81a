//! Tells a user who is in another window what the session is doing: in the terminal's title, and by a notification.

use crate::text;

/// These keep the title that the terminal had, and bring it back. One that cannot do so gets an empty title.
pub const SAVE_TITLE: &str = "\x1b[22;0t";
pub const RESTORE_TITLE: &str = "\x1b]2;\x07\x1b[23;0t";
const MAX_FOLDER_COLUMNS: usize = 40;

/// Whose move it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Ready,
    Working,
    /// A prompt is open.
    Waiting,
}

/// Why the user is called back.
#[derive(Clone, Copy)]
pub enum Alert {
    Prompt,
    TurnEnded,
    CheckFailed,
}

/// The sequence that sets the title.
pub fn title(phase: Phase, folder: &str) -> String {
    let state = match phase {
        Phase::Ready => "Ready",
        Phase::Working => "Working",
        Phase::Waiting => "● Waiting for you",
    };
    format!("\x1b]2;{state} · {} · coder-tui\x07", shown(folder))
}

/// The sequences that ask for a desktop notification and ring the bell. A terminal ignores what it does not know.
pub fn notification(alert: Alert, folder: &str) -> String {
    let news = match alert {
        Alert::Prompt => "Waiting for your answer",
        Alert::TurnEnded => "The turn has ended",
        Alert::CheckFailed => "A check has failed",
    };
    let folder = shown(folder);
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    // Several terminals know both forms, and would show two notifications.
    let knows_only_777 = variable("TERM").starts_with("rxvt") || !variable("VTE_VERSION").is_empty();
    let request = if knows_only_777 {
        format!("\x1b]777;notify;coder-tui;{news} in {folder}\x07")
    } else {
        format!("\x1b]9;coder-tui: {news} in {folder}\x07")
    };
    if variable("TMUX").is_empty() { format!("{request}\x07") } else { format!("\x1bPtmux;\x1b{request}\x1b\\\x07") }
}

fn shown(folder: &str) -> String {
    text::fit(&text::printable(folder), MAX_FOLDER_COLUMNS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_name_cannot_end_the_title() {
        assert_eq!(title(Phase::Ready, "a\x07\x1b[2Jb"), "\x1b]2;Ready · a␇␛[2Jb · coder-tui\x07");
    }
}
