//! Decisions on whole command lines. The commands are only judged here, never run.

mod grants;
mod rules;
mod table;
mod toolchains;

use std::collections::HashSet;

use super::{Action, ActionAnalyzer, Bounds, Decision, Needs, PolicyContext, Ruling, decide, rules_for};
use crate::config::{Home, RuleSource, Rules};
use crate::protocol::Mode;
use crate::workspace::Workspace;

/// A folder with `a.txt`, `src/lib.rs`, `.env` and a `link` to that.
struct Project {
    _folder: tempfile::TempDir,
    workspace: Workspace,
    /// What the model says that each command needs.
    needs: Option<Needs>,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("src")).unwrap();
        for name in ["a.txt", ".env", "src/lib.rs"] {
            std::fs::write(root.join(name), "x").unwrap();
        }
        std::os::unix::fs::symlink(".env", root.join("link")).unwrap();
        Self { workspace: Workspace::new(&root, &[], &Home::at(&root.join("state"))), _folder: folder, needs: None }
    }

    fn online() -> Self {
        Self { needs: Some(Needs::Network), ..Self::new() }
    }

    fn action(&self, command: &str) -> Action {
        let analyzer = ActionAnalyzer { workspace: &self.workspace, created: &HashSet::new(), own_processes: None };
        analyzer.command(&crate::shell::parse(command, &self.workspace.root), self.needs)
    }

    fn decision(&self, command: &str, mode: Mode, allow: &[&str], deny: &[&str]) -> Decision {
        in_context(mode, allow, deny, |context| decide(&self.action(command), context))
    }

    fn ruling(&self, command: &str, mode: Mode, allow: &[&str], deny: &[&str]) -> Ruling {
        self.decision(command, mode, allow, deny).ruling
    }

    /// The rules that a prompt in default mode would offer.
    fn suggestion(&self, command: &str) -> Vec<String> {
        in_context(Mode::Default, &[], &[], |context| rules_for(&self.action(command), context))
    }
}

fn in_context<R>(mode: Mode, allow: &[&str], deny: &[&str], judge: impl FnOnce(PolicyContext) -> R) -> R {
    let mut rules = Rules::default();
    for rule in allow {
        rules.add(rule, true, RuleSource::Flag).unwrap();
    }
    for rule in deny {
        rules.add(rule, false, RuleSource::Flag).unwrap();
    }
    judge(PolicyContext {
        mode,
        rules: &rules,
        has_sandbox: true,
        attended: true,
        is_disposable: false,
        bounds: &Bounds::default(),
    })
}

/// Splits a list of commands at each `¦`.
fn each(commands: &str) -> impl Iterator<Item = &str> {
    commands.split('¦').map(str::trim)
}
