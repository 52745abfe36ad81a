//! A key with its modifiers, read from the config or from the terminal.

use anyhow::{Context, Result};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// A key and the modifiers held with it, in a form that is the same for every terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Chord {
    code: KeyCode,
    modifiers: KeyModifiers,
}

impl Chord {
    pub fn of(key: KeyEvent) -> Self {
        Self::new(key.code, key.modifiers)
    }

    /// Terminals differ in how they report Shift, so it is folded into the letter.
    fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        match code {
            KeyCode::BackTab => Self { code: KeyCode::Tab, modifiers: modifiers | KeyModifiers::SHIFT },
            KeyCode::Char(letter) if modifiers.contains(KeyModifiers::SHIFT) => {
                Self { code: KeyCode::Char(letter.to_ascii_uppercase()), modifiers: modifiers - KeyModifiers::SHIFT }
            }
            _ => Self { code, modifiers },
        }
    }

    /// Whether typing or pasting text can produce this key.
    pub fn is_text(self) -> bool {
        typed_char(KeyEvent::new(self.code, self.modifiers)).is_some()
    }

    /// Reads a label such as `y`, `ctrl+y` or `f2`.
    pub fn parse(label: &str) -> Result<Self> {
        let (prefixes, name) = match label.rsplit_once('+') {
            Some((prefixes, name)) if !name.is_empty() => (prefixes, name),
            _ => ("", label),
        };
        let mut modifiers = KeyModifiers::NONE;
        for prefix in prefixes.split('+').filter(|prefix| !prefix.is_empty()) {
            modifiers |= KeyModifiers::from_name(&prefix.to_uppercase().replace("CTRL", "CONTROL"))
                .with_context(|| format!("`{prefix}` is not ctrl, alt or shift"))?;
        }
        let code = match name.parse::<char>() {
            Ok(letter) if modifiers.contains(KeyModifiers::CONTROL) => KeyCode::Char(letter.to_ascii_lowercase()),
            Ok(letter) => KeyCode::Char(letter),
            Err(_) => named_key(&name.to_lowercase()).with_context(|| format!("`{name}` is not a key"))?,
        };
        Ok(Self::new(code, modifiers))
    }
}

fn named_key(name: &str) -> Option<KeyCode> {
    Some(match name {
        "enter" => KeyCode::Enter,
        "esc" => KeyCode::Esc,
        "tab" => KeyCode::Tab,
        "space" => KeyCode::Char(' '),
        "up" => KeyCode::Up,
        "down" => KeyCode::Down,
        "left" => KeyCode::Left,
        "right" => KeyCode::Right,
        "home" => KeyCode::Home,
        "end" => KeyCode::End,
        "pageup" => KeyCode::PageUp,
        "pagedown" => KeyCode::PageDown,
        _ => KeyCode::F(name.strip_prefix('f')?.parse().ok()?),
    })
}

/// The character that a key types, if it types one.
pub fn letter(key: KeyEvent) -> Option<char> {
    match key.code {
        KeyCode::Char(letter) if (key.modifiers - KeyModifiers::SHIFT).is_empty() => Some(letter),
        _ => None,
    }
}

/// The character that a key stands for in a text, including a line break or a tab.
pub fn typed_char(key: KeyEvent) -> Option<char> {
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Enter, KeyModifiers::NONE) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => letter(key),
    }
}

/// Whether this is Enter by itself.
pub fn is_enter(key: KeyEvent) -> bool {
    key.code == KeyCode::Enter && key.modifiers.is_empty()
}
