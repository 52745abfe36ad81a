//! Every action, with its name in the config, its default keys and its help. Dispatch, the hints and the help page
//! all come from this one table.

/// Where a key applies. The same key may be bound in several scopes, unless one is `Anywhere` or `Prompt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Anywhere,
    Composer,
    Permission,
    Review,
    List,
    Viewer,
    /// Any dialog.
    Prompt,
}

/// One row of the table.
pub struct Definition {
    pub scope: Scope,
    pub action: Action,
    /// The name under `[keys]` in the config.
    pub name: &'static str,
    /// The default keys, separated by spaces.
    pub keys: &'static str,
    pub help: &'static str,
}

/// The default keys of these actions make way for the user's own bindings, which may be older than they are.
pub const YIELDING: &[Action] =
    &[Action::Background, Action::GoToPrompt, Action::PasteImage, Action::NextUntested, Action::AskForTests];

macro_rules! table {
    ($($scope:ident: $($action:ident $name:literal $keys:literal $help:literal,)+;)+) => {
        /// Something that a key can do.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($($action,)+)+ }

        pub const DEFINITIONS: &[Definition] = &[$($(
            Definition { scope: Scope::$scope, action: Action::$action, name: $name, keys: $keys, help: $help },
        )+)+];
    };
}

table! {
    Composer:
        Send "send" "enter" "send",
        Newline "newline" "shift+enter alt+enter ctrl+j" "new line",
        Older "older" "up" "earlier prompt, or take a queued message back",
        Newer "newer" "down" "later prompt",
        SearchHistory "search_history" "ctrl+r" "search earlier prompts",
        EditDraft "edit_draft" "ctrl+g" "write in $EDITOR",
        PasteImage "paste_image" "ctrl+v alt+v" "paste an image from the clipboard",
        ApplyWithComment "apply_with_comment" "ctrl+s" "in a review's comment: send it, and hold nothing back",
        DeleteToStart "delete_to_start" "ctrl+u" "delete to line start (also ctrl+a/e/k/w/y)",
        QuitIfEmpty "quit" "ctrl+d" "quit, if the draft is empty",;
    Anywhere:
        Escape "interrupt" "esc" "close or interrupt; twice to rewind",
        Cancel "cancel" "ctrl+c" "clear or interrupt; twice to quit",
        Background "background" "ctrl+b" "let the running command go on in the background",
        NextPane "next_pane" "tab" "select rows of the conversation; next pane",
        NextMode "next_mode" "shift+tab" "next mode",
        PageUp "page_up" "pageup" "scroll up",
        PageDown "page_down" "pagedown" "scroll down",
        Zoom "zoom" "ctrl+t" "zoom the pane",
        FullOutput "full_output" "ctrl+o" "view the selected row or the last output; open a chip",
        Find "find" "ctrl+f" "search the conversation, or the open output",
        Copy "copy" "ctrl+x" "copy the selected row, the open command or the last answer",
        Redraw "redraw" "ctrl+l" "redraw",
        Suspend "suspend" "ctrl+z" "suspend",
        Help "help" "? f1" "keys",;
    Permission:
        AllowOnce "allow_once" "y" "once",
        AllowSession "allow_session" "a" "this session",
        AllowProject "allow_project" "p" "this project",
        Deny "deny" "n" "deny",
        DenyWithComment "deny_with_comment" "c" "deny with a comment",;
    Review:
        Apply "apply" "y" "apply",
        Reject "reject" "n" "reject",
        ToggleHunk "toggle_hunk" "space" "toggle",
        NextHunk "next_hunk" "j down" "next",
        PreviousHunk "previous_hunk" "k up" "previous",
        Comment "comment" "c" "comment",
        EditFile "edit_file" "e" "edit",
        ApplyAll "apply_all" "a" "all this turn",
        NextUntested "next_untested" "u" "untested",
        AskForTests "ask_for_tests" "t" "apply, ask for tests",
        NextFile "next_file" "J right" "next file",
        PreviousFile "previous_file" "K left" "previous file",
        ToggleFile "toggle_file" "x" "toggle file",
        SideBySide "side_by_side" "s" "side by side",;
    List:
        Choose "choose" "enter" "confirm",
        ToggleItem "toggle_item" "space" "toggle",
        NextItem "next_item" "j down" "next",
        PreviousItem "previous_item" "k up" "previous",;
    Viewer:
        Close "close" "q" "close",
        LineDown "line_down" "j down" "down",
        LineUp "line_up" "k up" "up",
        Top "top" "g home" "top",
        Bottom "bottom" "G end" "end",;
    Prompt:
        GoToPrompt "go_to_prompt" "ctrl+y f2" "turn from a draft to the prompt; confirm a lasting grant",;
}
