//! The permission table, as one pure function.

use std::path::Path;

use super::Bounds;
use super::action::{Action, Class, FileUse, Needs, Opening, Program};
use crate::config::{Access, Rule, RuleEntry, Rules, Source};
use crate::exec::Confinement;
use crate::protocol::Mode;
use crate::shell::{self, Hazard, Reach};

#[derive(Clone, Copy)]
pub struct PolicyContext<'a> {
    pub mode: Mode,
    pub rules: &'a Rules,
    pub has_sandbox: bool,
    /// Whether a person can be asked.
    pub attended: bool,
    pub bounds: &'a Bounds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    /// Allow on the classifier's clear yes; else ask.
    Classify,
    Ask,
    /// Ask, even where the user has waved the rest of a turn's edits through.
    Confirm,
    Deny,
}

#[derive(Debug)]
pub struct Decision {
    pub ruling: Ruling,
    pub reason: String,
    /// How the command runs if it goes ahead.
    pub confinement: Confinement,
}

pub fn decide(action: &Action, context: PolicyContext) -> Decision {
    let judge = Judge { action, rules: context.rules };
    let (ruling, reason) = action.outside.as_ref().map_or_else(|| judge.rule(context), |outside| outside.rule(context));
    // A prompt grants a command together with what it evidently needs.
    let generous = context.mode == Mode::Bypass || matches!(ruling, Ruling::Ask | Ruling::Confirm);
    let confinement = judge.confinement(generous);
    let excess =
        context.bounds.exceeded_by(action, &confinement, context.has_sandbox).filter(|_| ruling != Ruling::Deny);
    let (ruling, reason) = excess.map_or((ruling, reason), |why| (Ruling::Deny, why));
    Decision { ruling, reason, confinement }
}

struct Judge<'a> {
    action: &'a Action,
    rules: &'a Rules,
}

impl Judge<'_> {
    fn rule(&self, context: PolicyContext) -> (Ruling, String) {
        let PolicyContext { mode, has_sandbox, attended, .. } = context;
        let action = self.action;
        if let Some(entry) = self.rules.denying().find(|entry| self.denies(&entry.rule, false)) {
            return (Ruling::Deny, format!("the rule `{}` ({}) denies it", entry.text, entry.source.name()));
        }
        if let Some(reason) = self.prohibition() {
            return (Ruling::Deny, format!("{reason}, which is prohibited"));
        }
        let concern = self.concern();
        if mode == Mode::Plan && (concern.is_some() || !action.is_read_only()) {
            return (
                Ruling::Deny,
                format!("plan mode only reads{}", concern.map(|why| format!(", and {why}")).unwrap_or_default()),
            );
        }
        if let Some(entry) =
            self.rules.denying().find(|entry| self.denies(&entry.rule, true)).filter(|_| !action.is_users_check)
        {
            return (
                Ruling::Confirm,
                format!("part of it is only known at run time, so the deny rule `{}` may apply", entry.text),
            );
        }
        if mode == Mode::Bypass {
            return (Ruling::Allow, String::new());
        }
        if let Some(concern) = concern {
            return (Ruling::Confirm, concern);
        }
        if let Some(why) = action.unclear.clone().filter(|_| !action.is_users_check) {
            return (Ruling::Ask, why);
        }
        if action.needs == Some(Needs::Network) && !self.is_granted(network_words) {
            return (
                if mode == Mode::Auto && attended { Ruling::Classify } else { Ruling::Ask },
                "it needs the network".to_owned(),
            );
        }
        match self.unpermitted(has_sandbox) {
            None => (Ruling::Allow, String::new()),
            Some(_) if mode == Mode::Auto && (has_sandbox || action.is_edit) => (Ruling::Allow, String::new()),
            Some(why) if has_sandbox || action.is_edit => (Ruling::Ask, why),
            Some(why) => (
                if mode == Mode::Auto { Ruling::Classify } else { Ruling::Ask },
                format!("{why}, and there is no sandbox here"),
            ),
        }
    }

    /// With `possibly`, words that are unknown count as matching.
    fn denies(&self, rule: &Rule, possibly: bool) -> bool {
        let action = self.action;
        let runs = |words: &[String]| {
            (possibly && action.unclear.is_some())
                || action.programs.iter().any(|program| program.is_denied_by(words, possibly))
        };
        match rule {
            Rule::Command(words) => runs(words),
            Rule::Network(words) => {
                (action.needs.is_some() || action.programs.iter().any(|program| program.wants_network)) && runs(words)
            }
            Rule::Unsandboxed(words) => self.confinement(false).unsandboxed && runs(words),
            Rule::Path(access, glob) => action.files.iter().any(|file| {
                let applies = *access == file.access
                    || (*access == Access::Edit && file.access == Access::Delete)
                    || (*access == Access::Read && action.is_edit);
                let covers = |path: &Path| path.ancestors().any(|folder| glob.is_match(folder));
                // As in an ignore file, a bare name holds in every folder.
                let by_name =
                    !glob.glob().glob().contains('/') && Path::new(&file.name).iter().any(|name| glob.is_match(name));
                let holds_it = file.access != Access::Read && Path::new(glob.glob().glob()).starts_with(&file.name);
                applies
                    && (covers(Path::new(&file.name))
                        || covers(Path::new(&file.alias))
                        || covers(&file.path)
                        || by_name
                        || holds_it)
            }),
            Rule::Host { name, .. } => {
                let mut reaching = action.programs.iter().filter(|program| program.class != Class::ReadOnly);
                reaching.any(|program| {
                    program
                        .part
                        .words
                        .iter()
                        .any(|word| word.text.to_lowercase().split(['/', '@', ':']).any(|piece| piece == name))
                })
            }
        }
    }

    /// Only the user's own rules lift the two lists; a project's never do.
    fn own_rules(&self) -> impl Iterator<Item = &RuleEntry> {
        self.rules.allowing().filter(|entry| entry.source != Source::Project)
    }

    /// Whether a rule spells out the hazard itself: `git push` does, `git` does not.
    fn is_lifted(&self, program: &Program) -> bool {
        self.own_rules().filter_map(|entry| any_words(&entry.rule)).any(|words| {
            let spelled: Vec<&str> = words.iter().map(String::as_str).collect();
            let names_it =
                shell::hazard(&spelled).is_some_and(|hazard| hazard == Hazard::Kills || Some(hazard) == program.hazard);
            program.is_allowed_by(words) && (names_it || words.len() >= program.part.words.len())
        })
    }

    fn prohibition(&self) -> Option<&'static str> {
        let standing = self.action.programs.iter().filter(|program| !self.is_lifted(program));
        let named = standing
            .filter_map(
                |program| if let Some(Hazard::Prohibited(reason)) = program.hazard { Some(reason) } else { None },
            )
            .next();
        named.or(self.action.runs_download.then_some("it runs a download as a script"))
    }

    /// The first thing on the must-confirm list that no rule lifts.
    fn concern(&self) -> Option<String> {
        let action = self.action;
        let confinement = self.confinement(false);
        let is_opened =
            confinement.unsandboxed || !confinement.also_writable.is_empty() || !confinement.revealed.is_empty();
        let of_programs = action.programs.iter().filter(|program| !self.is_lifted(program)).find_map(|program| {
            match program.hazard {
                Some(Hazard::Confirm { reason, .. }) => Some(reason.to_owned()),
                _ => None,
            }
        });
        let of_files = || {
            action
                .files
                .iter()
                .filter(|file| !self.names_file(file, self.own_rules()))
                .find_map(|file| file.concern.clone())
        };
        let leaves = action.needs == Some(Needs::Unsandboxed) && !self.is_granted(unsandboxed_words);
        // What a rule opens for one part must not be open to the parts beside it.
        let rides_along = || {
            let has_own_reason = |(index, program): (usize, &Program)| {
                let opens_file = action.files.iter().any(|file| {
                    file.opening != Opening::Nothing && file.by.as_ref().is_some_and(|(by, _)| *by == index)
                });
                program.class == Class::ReadOnly
                    || program.hazard.is_some()
                    || opens_file
                    || self
                        .own_rules()
                        .filter_map(|entry| any_words(&entry.rule))
                        .any(|words| program.is_allowed_by(words))
            };
            is_opened && (action.side_effect.is_some() || !action.programs.iter().enumerate().all(has_own_reason))
        };
        let listed = of_programs.or_else(of_files).filter(|_| !action.is_users_check);
        listed.or_else(|| {
            (leaves || (!action.is_users_check && rides_along())).then(|| "it reaches outside the sandbox".to_owned())
        })
    }

    fn names_file<'r>(&self, file: &FileUse, mut rules: impl Iterator<Item = &'r RuleEntry>) -> bool {
        rules.any(|entry| match (&entry.rule, any_words(&entry.rule), &file.by) {
            (Rule::Path(access, glob), ..) => {
                let inside = Path::new(&file.name).is_relative();
                // A relative glob such as `**` never reaches outside the workspace.
                let candidate = if glob.glob().glob().starts_with('/') {
                    Some(file.path.as_path())
                } else {
                    inside.then(|| Path::new(&file.name))
                };
                *access == file.access
                    && candidate.is_some_and(|path| path.ancestors().any(|folder| glob.is_match(folder)))
            }
            (_, Some(words), Some((program, word))) => {
                words.contains(word) && self.action.programs[*program].is_allowed_by(words)
            }
            _ => false,
        })
    }

    /// Whether the user's rules of one kind cover every part that is more than a read.
    fn is_granted(&self, kind: fn(&RuleEntry) -> Option<&[String]>) -> bool {
        let mut acting = self.action.programs.iter().filter(|program| program.class != Class::ReadOnly).peekable();
        let understood = self.action.unclear.is_none() && self.action.side_effect.is_none() && acting.peek().is_some();
        understood
            && acting.all(|program| self.rules.allowing().filter_map(kind).any(|words| program.is_allowed_by(words)))
    }

    /// Why default mode would ask, if it would.
    fn unpermitted(&self, has_sandbox: bool) -> Option<String> {
        let action = self.action;
        let by_rule = |(index, program): &(usize, &Program)| {
            let mut own_files =
                action.files.iter().filter(|file| file.by.as_ref().is_some_and(|(by, _)| by == index)).peekable();
            let only_deletes_named = program.part.program() == "rm"
                && program.part.variable.is_none()
                && own_files.peek().is_some()
                && own_files.all(|file| self.names_file(file, self.rules.allowing()));
            only_deletes_named
                || self
                    .rules
                    .allowing()
                    .filter_map(|entry| any_words(&entry.rule))
                    .any(|words| program.is_allowed_by(words))
        };
        let mut programs =
            action.programs.iter().enumerate().filter(|(_, program)| {
                program.class == Class::Other || (program.class == Class::Check && !has_sandbox)
            });
        let of_programs = programs.find(|program| !by_rule(program)).map(|(_, program)| {
            match (&program.part.variable, program.class) {
                (Some(name), _) => format!("setting {name} can change what `{}` does", program.part.program()),
                (_, Class::Check) => "it runs the project's code".to_owned(),
                _ => format!("`{}` is neither a known read nor one of the project's checks", program.part.program()),
            }
        });
        let mut written = action.files.iter().filter(|file| file.access != Access::Read && file.by.is_none());
        let of_files = written
            .find(|file| !self.names_file(file, self.rules.allowing()))
            .map(|file| format!("it writes to {}", file.name));
        of_files.or(of_programs).or(action.side_effect.clone()).filter(|_| !action.is_users_check)
    }

    fn confinement(&self, generous: bool) -> Confinement {
        let Action { programs, files, needs, .. } = self.action;
        let wants_network = programs.iter().any(|program| program.wants_network);
        let needs_host = |program: &Program| {
            matches!(program.hazard, Some(Hazard::Confirm { reach: Reach::Host, .. } | Hazard::Prohibited(_)))
        };
        let writable =
            |file: &FileUse| if let Opening::Writable(folder) = &file.opening { Some(folder.clone()) } else { None };
        let unsandboxed =
            programs.iter().any(needs_host) || files.iter().any(|file| file.opening == Opening::Everything);
        Confinement {
            read_only: self.action.is_read_only(),
            writes_git: programs.iter().any(|program| program.writes_git),
            network: *needs == Some(Needs::Network) || (generous && wants_network) || self.is_granted(network_words),
            unsandboxed: unsandboxed || *needs == Some(Needs::Unsandboxed) || self.is_granted(unsandboxed_words),
            hidden: Vec::new(),
            protected: self
                .rules
                .denying()
                .filter_map(|entry| {
                    if let Rule::Path(Access::Edit, glob) = &entry.rule {
                        Some(glob.glob().glob().into())
                    } else {
                        None
                    }
                })
                .collect(),
            also_writable: files.iter().filter_map(writable).collect(),
            revealed: files
                .iter()
                .filter(|file| file.opening == Opening::Reveal)
                .map(|file| file.path.clone())
                .collect(),
        }
    }
}

fn any_words(rule: &Rule) -> Option<&[String]> {
    if let Rule::Command(words) | Rule::Network(words) | Rule::Unsandboxed(words) = rule { Some(words) } else { None }
}

fn network_words(entry: &RuleEntry) -> Option<&[String]> {
    if let Rule::Network(words) | Rule::Unsandboxed(words) = &entry.rule { Some(words) } else { None }
}

fn unsandboxed_words(entry: &RuleEntry) -> Option<&[String]> {
    if let (Rule::Unsandboxed(words), false) = (&entry.rule, entry.source == Source::Project) {
        Some(words)
    } else {
        None
    }
}
