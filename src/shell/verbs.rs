//! Finds the verb in the arguments of a tool that we know nothing else about, such as `view` in `acme pr view 7`.

use serde::Deserialize;

use super::args::is_one_of;
use crate::text::pattern;

/// What a verb says about a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VerbKind {
    Reading,
    /// It usually changes only this machine.
    Local,
    /// With the network, it may well change something on a server.
    Changing,
    /// It runs what the next word names.
    Running,
}

/// The verbs that tools commonly use, as lists of words.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    reading: String,
    local: String,
    changing: String,
    running: String,
}

/// Whether the word could be a subcommand, rather than a path, a number or free text.
pub fn is_name(word: &str) -> bool {
    pattern!(r"^[a-z][a-zA-Z0-9_:-]*$").is_match(word)
}

impl Vocabulary {
    /// A compound such as `deploy:staging`, `apps:info` or `list-users` has the kind of its pieces.
    pub fn kind(&self, word: &str) -> Option<VerbKind> {
        if !is_name(word) {
            return None;
        }
        if is_one_of(word, &self.running) {
            return Some(VerbKind::Running);
        }
        let kinds =
            [(VerbKind::Changing, &self.changing), (VerbKind::Local, &self.local), (VerbKind::Reading, &self.reading)];
        let has_piece_in = |list: &str| word.split([':', '-', '_']).any(|piece| is_one_of(piece, list));
        kinds.into_iter().find(|(_, list)| has_piece_in(list)).map(|(kind, _)| kind)
    }

    /// How many of `args` it takes to reach the end of the verb, or `None` if they have none. Where that is in doubt
    /// the count errs on the high side, since a longer rule covers less. `is_file` tells names that are not verbs.
    pub fn verb_end(&self, args: &[&str], is_file: impl Fn(&str) -> bool) -> Option<usize> {
        let mut last_name_end = None;
        for (at, arg) in args.iter().enumerate().take_while(|(_, arg)| **arg != "--") {
            let may_be_value = at > 0 && args[at - 1].starts_with('-');
            match self.kind(arg) {
                Some(VerbKind::Running) if !may_be_value => {
                    let names_its_target = args.get(at + 1).is_some_and(|next| !next.starts_with('-'));
                    return Some(if names_its_target { at + 2 } else { args.len() });
                }
                // In `acme release view`, the first verb turns out to be a noun.
                Some(_) if !may_be_value => {
                    return Some(at + args[at..].iter().take_while(|word| self.kind(word).is_some()).count());
                }
                _ if is_name(arg) && !is_file(arg) => last_name_end = Some(at + 1),
                _ => {}
            }
        }
        last_name_end
    }
}
