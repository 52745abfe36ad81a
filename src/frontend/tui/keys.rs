//! One table drives dispatch, the hints and the help.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::config::Settings;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Anywhere,
    Composer,
    Permission,
    Review,
    List,
    Viewer,
}

macro_rules! table {
    ($($scope:ident: $($act:ident $name:literal $keys:literal $help:literal,)+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Act { $($($act,)+)+ }
        const TABLE: &[(Scope, Act, &str, &str, &str)] = &[$($((Scope::$scope, Act::$act, $name, $keys, $help),)+)+];
    };
}

table! {
    Composer:
        Send "send" "enter" "send",
        Newline "newline" "shift+enter alt+enter ctrl+j" "new line",
        Older "older" "up" "earlier prompt",
        Newer "newer" "down" "later prompt",
        SearchHistory "search_history" "ctrl+r" "search earlier prompts",
        EditDraft "edit_draft" "ctrl+g" "write in $EDITOR",
        ApplyWithComment "apply_with_comment" "ctrl+s" "in a review's comment: apply the ticked hunks with it",
        DeleteToStart "delete_to_start" "ctrl+u" "delete to line start (also ctrl+a/e/k/w/y)",
        QuitIfEmpty "quit" "ctrl+d" "quit, if the draft is empty",;
    Anywhere:
        Escape "interrupt" "esc" "close or interrupt; twice to rewind",
        Cancel "cancel" "ctrl+c" "clear or interrupt; twice to quit",
        NextPane "next_pane" "tab" "next pane",
        NextMode "next_mode" "shift+tab" "next mode",
        PageUp "page_up" "pageup" "scroll up",
        PageDown "page_down" "pagedown" "scroll down",
        Zoom "zoom" "ctrl+t" "zoom the pane",
        FullOutput "full_output" "ctrl+o" "full output",
        Find "find" "ctrl+f" "search the conversation, or the open output",
        Copy "copy" "ctrl+x" "copy the open command, or the last answer",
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
}

struct Binding {
    scope: Scope,
    act: Act,
    name: &'static str,
    labels: Vec<String>,
    keys: Vec<(KeyCode, KeyModifiers)>,
    help: &'static str,
}

pub struct Keys(Vec<Binding>);

fn parse(label: &str) -> Result<(KeyCode, KeyModifiers)> {
    let (prefixes, name) = label.rsplit_once('+').filter(|(_, name)| !name.is_empty()).unwrap_or(("", label));
    let mut modifiers = KeyModifiers::NONE;
    for prefix in prefixes.split('+').filter(|prefix| !prefix.is_empty()) {
        modifiers |= KeyModifiers::from_name(&prefix.to_uppercase().replace("CTRL", "CONTROL"))
            .with_context(|| format!("`{prefix}` is not ctrl, alt or shift"))?;
    }
    use KeyCode::{Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
    let named = [
        ("enter", Enter),
        ("esc", Esc),
        ("tab", Tab),
        ("space", Char(' ')),
        ("up", Up),
        ("down", Down),
        ("left", Left),
        ("right", Right),
        ("home", Home),
        ("end", End),
        ("pageup", PageUp),
        ("pagedown", PageDown),
    ];
    let function = || name.strip_prefix(['f', 'F'])?.parse().ok().map(KeyCode::F);
    let letter = || {
        name.parse::<char>().ok().map(|letter| {
            Char(if modifiers.contains(KeyModifiers::CONTROL) { letter.to_ascii_lowercase() } else { letter })
        })
    };
    let code = named
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .map(|(_, code)| *code)
        .or_else(letter)
        .or_else(function);
    Ok(normal(code.with_context(|| format!("`{name}` is not a key"))?, modifiers))
}

/// Terminals differ in how they report Shift.
fn normal(code: KeyCode, modifiers: KeyModifiers) -> (KeyCode, KeyModifiers) {
    match code {
        KeyCode::BackTab => (KeyCode::Tab, modifiers | KeyModifiers::SHIFT),
        KeyCode::Char(letter) if modifiers.contains(KeyModifiers::SHIFT) => {
            (KeyCode::Char(letter.to_ascii_uppercase()), modifiers - KeyModifiers::SHIFT)
        }
        _ => (code, modifiers),
    }
}

/// Where the user's config binds the action `name`, for a fault to start with.
fn place_of(name: &str, settings: &Settings) -> String {
    let file = settings.launch.home.config_file();
    let sets_it = |line: &str| line.split('=').next().is_some_and(|key| key.trim().trim_start_matches("keys.") == name);
    let line = text::read(&file).unwrap_or_default().lines().position(sets_it);
    format!("{}{}: keys.{name}", file.display(), line.map(|at| format!(": line {}", at + 1)).unwrap_or_default())
}

impl Keys {
    pub fn of(settings: &Settings) -> Result<Self> {
        Self::new(&settings.look.keys, |name| place_of(name, settings))
    }

    /// `rebound` maps an action's name to its keys, separated by spaces. `place` names an action in a fault.
    fn new(rebound: &BTreeMap<String, String>, place: impl Fn(&str) -> String) -> Result<Self> {
        if let Some(unknown) = rebound.keys().find(|name| !TABLE.iter().any(|row| row.2 == *name)) {
            let nearest =
                text::nearest(unknown, TABLE.iter().map(|row| row.2)).map(|name| format!("; did you mean `{name}`?"));
            bail!("{} is not an action{}", place(unknown), nearest.unwrap_or_default());
        }
        let bind = |&(scope, act, name, usual, help): &(Scope, Act, &'static str, &str, &'static str)| {
            let labels: Vec<String> =
                rebound.get(name).map_or(usual, String::as_str).split_whitespace().map(str::to_owned).collect();
            let keys = labels.iter().map(|label| parse(label)).collect::<Result<_>>().with_context(|| place(name))?;
            Ok(Binding { scope, act, name, labels, keys, help })
        };
        let bindings: Vec<Binding> = TABLE.iter().map(bind).collect::<Result<_>>()?;
        for (index, first) in bindings.iter().enumerate() {
            let can_meet =
                |other: &&Binding| other.scope == first.scope || [other.scope, first.scope].contains(&Scope::Anywhere);
            if let Some(second) = bindings[..index]
                .iter()
                .filter(can_meet)
                .find(|other| other.keys.iter().any(|key| first.keys.contains(key)))
            {
                bail!("{} and keys.{} have the same key; rebind one of them", place(second.name), first.name);
            }
        }
        Ok(Self(bindings))
    }

    pub fn act(&self, scope: Scope, key: KeyEvent) -> Option<Act> {
        self.0
            .iter()
            .find(|binding| binding.scope == scope && binding.keys.contains(&normal(key.code, key.modifiers)))
            .map(|binding| binding.act)
    }

    /// An action's first key, and what it does.
    pub fn hint(&self, act: Act) -> (String, &'static str) {
        let binding = self.0.iter().find(|binding| binding.act == act);
        binding.map(|binding| (binding.labels.first().cloned().unwrap_or_default(), binding.help)).unwrap_or_default()
    }

    /// With the keys of `first` at the top.
    pub fn help(&self, first: Option<Scope>) -> String {
        let section = |bindings: &[Binding]| {
            let rows: String = bindings
                .iter()
                .map(|binding| format!("  {:30} {}\n", binding.labels.join(" "), binding.help))
                .collect();
            format!("{:?}\n{rows}\n", bindings[0].scope)
        };
        let mut sections: Vec<&[Binding]> = self.0.chunk_by(|a, b| a.scope == b.scope).collect();
        sections.sort_by_key(|bindings| Some(bindings[0].scope) != first);
        sections.into_iter().map(section).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rebound_key_must_exist_and_be_free() {
        let rebound = |name: &str, keys: &str| {
            Keys::new(&[(name.to_owned(), keys.to_owned())].into(), |name| format!("keys.{name}"))
                .err()
                .map(|error| format!("{error:#}"))
        };
        assert_eq!(rebound("apply", "Ctrl+Y f2"), None);
        assert!(rebound("aply", "y").unwrap().contains("did you mean `apply`"));
        assert!(rebound("apply", "n").unwrap().contains("same key"));
        assert!(rebound("apply", "hyperspace").unwrap().contains("not a key"));
    }
}
