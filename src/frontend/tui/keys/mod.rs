//! Key bindings: the defaults, with the user's changes.

mod chord;
mod table;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use crossterm::event::KeyEvent;

use self::chord::Chord;
pub use self::chord::{is_enter, letter, typed_char};
pub use self::table::{Action, Scope};
use self::table::{DEFINITIONS, Definition, YIELDING};
use crate::config::Settings;
use crate::text;

/// The keys of every action.
pub struct Keys {
    bindings: Vec<Binding>,
}

#[derive(Clone)]
struct Binding {
    definition: &'static Definition,
    /// The keys as the config spells them.
    labels: Vec<String>,
    chords: Vec<Chord>,
}

/// A key and what it does, for the bottom line.
pub struct Hint {
    pub key: String,
    pub help: &'static str,
}

impl Hint {
    pub fn new(key: &str, help: &'static str) -> Self {
        Self { key: key.to_owned(), help }
    }
}

impl Binding {
    fn new(definition: &'static Definition, keys: &str) -> Result<Self> {
        let labels: Vec<String> = keys.split_whitespace().map(str::to_owned).collect();
        let chords = labels.iter().map(|label| Chord::parse(label)).collect::<Result<_>>()?;
        Ok(Self { definition, labels, chords })
    }

    /// The index of a key that `other` has too, in a scope where both apply.
    fn shared_key(&self, other: &Self) -> Option<usize> {
        let scopes = [self.definition.scope, other.definition.scope];
        let can_meet = scopes[0] == scopes[1] || scopes.contains(&Scope::Anywhere) || scopes.contains(&Scope::Prompt);
        self.chords.iter().position(|chord| can_meet && other.chords.contains(chord))
    }

    /// Gives up the keys that `others` use.
    fn yield_to(&mut self, others: &[Self]) {
        while let Some(index) = others.iter().find_map(|other| self.shared_key(other)) {
            self.chords.remove(index);
            self.labels.remove(index);
        }
    }
}

impl Keys {
    /// Fails if the config names an unknown action or key, or binds one key twice.
    pub fn of(settings: &Settings) -> Result<Self> {
        Self::new(&settings.ui.keys, |name| place_in_config(name, settings))
    }

    /// `rebound` maps an action's name to its keys. `place` tells where an action is bound, for an error message.
    pub(super) fn new(rebound: &BTreeMap<String, String>, place: impl Fn(&str) -> String) -> Result<Self> {
        let names: Vec<&str> = DEFINITIONS.iter().map(|definition| definition.name).collect();
        if let Some(unknown) = rebound.keys().find(|name| !names.contains(&name.as_str())) {
            let advice = text::nearest(unknown, names).map(|name| format!("; did you mean `{name}`?"));
            bail!("{} is not an action{}", place(unknown), advice.unwrap_or_default());
        }
        let mut bindings = Vec::new();
        for definition in DEFINITIONS {
            let keys = rebound.get(definition.name).map_or(definition.keys, String::as_str);
            bindings.push(Binding::new(definition, keys).with_context(|| place(definition.name))?);
        }
        let is_users = |binding: &Binding| rebound.contains_key(binding.definition.name);
        let users: Vec<Binding> = bindings.iter().filter(|binding| is_users(binding)).cloned().collect();
        for binding in &mut bindings {
            if YIELDING.contains(&binding.definition.action) && !is_users(binding) {
                binding.yield_to(&users);
            }
        }
        for (index, binding) in bindings.iter().enumerate() {
            let name = binding.definition.name;
            if binding.definition.action == Action::GoToPrompt {
                let is_safe = !binding.chords.is_empty() && !binding.chords.iter().any(|chord| chord.is_text());
                ensure!(is_safe, "{} needs a free key that typing cannot produce, such as f3", place(name));
            }
            if let Some(other) = bindings[..index].iter().find(|other| other.shared_key(binding).is_some()) {
                bail!("{} and keys.{name} have the same key; rebind one of them", place(other.definition.name));
            }
        }
        Ok(Self { bindings })
    }

    /// What `key` does in `scope`.
    pub fn action(&self, scope: Scope, key: KeyEvent) -> Option<Action> {
        let chord = Chord::of(key);
        let mut in_scope = self.bindings.iter().filter(|binding| binding.definition.scope == scope);
        in_scope.find(|binding| binding.chords.contains(&chord)).map(|binding| binding.definition.action)
    }

    fn binding(&self, action: Action) -> &Binding {
        // The table declares the actions and their definitions in the same order.
        &self.bindings[action as usize]
    }

    /// The first key of an action, as the user would write it.
    pub fn label(&self, action: Action) -> &str {
        self.binding(action).labels.first().map_or("", String::as_str)
    }

    pub fn hint(&self, action: Action) -> Hint {
        self.hint_as(action, self.binding(action).definition.help)
    }

    /// A hint with words that suit the moment better than the table's.
    pub fn hint_as(&self, action: Action, help: &'static str) -> Hint {
        Hint::new(self.label(action), help)
    }

    /// Lists every key by scope, with those of `first` at the top.
    pub fn help(&self, first: Option<Scope>) -> String {
        let mut sections: Vec<&[Binding]> =
            self.bindings.chunk_by(|a, b| a.definition.scope == b.definition.scope).collect();
        sections.sort_by_key(|section| Some(section[0].definition.scope) != first);
        let mut help = String::new();
        for section in sections {
            help += &format!("{:?}\n", section[0].definition.scope);
            for binding in section {
                help += &format!("  {:30} {}\n", binding.labels.join(" "), binding.definition.help);
            }
            help += "\n";
        }
        help
    }
}

/// The file, line and key at which the user's config binds the action `name`.
fn place_in_config(name: &str, settings: &Settings) -> String {
    let file = settings.launch.home.config_file();
    let binds_it =
        |line: &str| line.split('=').next().is_some_and(|key| key.trim().trim_start_matches("keys.") == name);
    match text::read(&file).unwrap_or_default().lines().position(binds_it) {
        Some(index) => format!("{}: line {}: keys.{name}", file.display(), index + 1),
        None => format!("{}: keys.{name}", file.display()),
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::{KeyCode, KeyModifiers};

    use super::*;

    fn rebind(name: &str, keys: &str) -> Result<Keys> {
        Keys::new(&[(name.to_owned(), keys.to_owned())].into(), |name| format!("keys.{name}"))
    }

    fn error_of(name: &str, keys: &str) -> String {
        format!("{:#}", rebind(name, keys).err().unwrap())
    }

    #[test]
    fn a_rebound_action_answers_to_its_new_keys_only() {
        let keys = rebind("apply", "Ctrl+Y f3").unwrap();
        let action = |modifiers| keys.action(Scope::Review, KeyEvent::new(KeyCode::Char('y'), modifiers));
        assert_eq!(action(KeyModifiers::CONTROL), Some(Action::Apply));
        assert_eq!(action(KeyModifiers::NONE), None);
    }

    #[test]
    fn a_misspelt_action_gets_a_suggestion() {
        assert!(error_of("aply", "y").contains("did you mean `apply`"));
    }

    #[test]
    fn a_key_that_is_in_use_is_refused() {
        assert!(error_of("apply", "n").contains("same key"));
    }

    #[test]
    fn the_second_key_cannot_be_one_that_types() {
        assert!(error_of("go_to_prompt", "z").contains("typing cannot produce"));
    }

    #[test]
    fn the_second_key_makes_way_for_a_binding_of_the_users() {
        assert_eq!(rebind("apply", "y ctrl+y").unwrap().label(Action::GoToPrompt), "f2");
    }

    #[test]
    fn an_unknown_key_is_refused() {
        assert!(error_of("apply", "hyperspace").contains("not a key"));
    }
}
