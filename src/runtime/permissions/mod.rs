//! The session's mode and rules, and the way from the policy's decision to a yes or a no.

mod authorizer;
mod classifier;
mod denial;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

pub use self::authorizer::{Approval, Authorizer};
pub use self::denial::Denial;
use crate::config::{RuleEntry, RuleSource, Rules, Settings};
use crate::policy::{self, ActionAnalyzer, Bounds, PolicyContext, Ruling};
use crate::protocol::Mode;
use crate::workspace::Workspace;

/// The mode and the rules, both of which the user can change at any moment. Clones share them.
#[derive(Clone)]
pub struct Permissions {
    /// Says where this project's saved rules are kept.
    settings: Arc<Settings>,
    state: Arc<Mutex<State>>,
}

struct State {
    mode: Mode,
    rules: Rules,
    /// How many commands the user has approved that `review` mode would not have asked about.
    avoidable_prompts: usize,
}

impl Permissions {
    pub fn new(settings: Arc<Settings>) -> Self {
        let state = State { mode: settings.mode, rules: settings.rules.clone(), avoidable_prompts: 0 };
        Self { settings, state: Arc::new(Mutex::new(state)) }
    }

    pub fn mode(&self) -> Mode {
        self.state.lock().mode
    }

    pub fn set_mode(&self, mode: Mode) {
        self.state.lock().mode = mode;
    }

    /// Returns how many there have been, with this one.
    fn count_avoidable_prompt(&self) -> usize {
        let mut state = self.state.lock();
        state.avoidable_prompts += 1;
        state.avoidable_prompts
    }

    /// Returns a copy of the rules as they are now.
    pub fn rules(&self) -> Rules {
        self.state.lock().rules.clone()
    }

    /// Adds a rule, and stores it for later sessions if its source is [`RuleSource::Saved`].
    pub fn add_rule(&self, rule: &str, allows: bool, source: RuleSource) -> Result<()> {
        self.state.lock().rules.add(rule, allows, source)?;
        if source == RuleSource::Saved {
            Rules::change_saved(&self.settings, |saved| saved.add(rule, allows, source))?;
        }
        Ok(())
    }

    /// Removes a rule from this session and from the saved rules, and returns where it came from.
    pub fn remove_rule(&self, rule: &str) -> Result<Vec<RuleSource>> {
        let sources: Vec<RuleSource> =
            self.state.lock().rules.0.extract_if(.., |entry| entry.text == rule).map(|entry| entry.source).collect();
        if sources.contains(&RuleSource::Saved) {
            Rules::change_saved(&self.settings, |saved| {
                saved.0.retain(|entry| entry.text != rule);
                Ok(())
            })?;
        }
        Ok(sources)
    }

    /// Takes over the project's rules from settings that were resolved again.
    pub fn replace_project_rules(&self, resolved: &Rules) {
        let is_the_projects = |entry: &RuleEntry| entry.source == RuleSource::Project;
        let rules = &mut self.state.lock().rules;
        rules.0.retain(|entry| !is_the_projects(entry));
        rules.0.extend(resolved.0.iter().filter(|entry| is_the_projects(entry)).cloned());
    }

    /// Returns a filter that goes by the mode and the rules as they are now.
    pub fn read_filter(&self, workspace: &Arc<Workspace>) -> ReadFilter {
        ReadFilter { workspace: workspace.clone(), mode: self.mode(), rules: self.rules() }
    }
}

/// Says which files may be quoted to the model without asking, such as those that a search comes across.
pub struct ReadFilter {
    workspace: Arc<Workspace>,
    mode: Mode,
    rules: Rules,
}

impl ReadFilter {
    pub fn allows(&self, path: &Path) -> bool {
        let analyzer = ActionAnalyzer { workspace: &self.workspace, created: &HashSet::new(), own_processes: None };
        let action = analyzer.read(&path.to_string_lossy(), false);
        let context = PolicyContext {
            mode: self.mode,
            rules: &self.rules,
            has_sandbox: true,
            attended: false,
            is_disposable: false,
            bounds: &Bounds::default(),
        };
        policy::decide(&action, context).ruling == Ruling::Allow
    }
}
