//! What an agent is for, and the most that it may do.

use crate::config::{PermissionClass, PrivateCopy, Profile, Rules, Settings};
use crate::context;
use crate::policy::Bounds;
use crate::tools::{Audience, ToolSet};

/// An agent's profile, if it has one, within the limits of its parent's.
#[derive(Clone)]
pub struct Role {
    profile: Option<Profile>,
    bounds: Bounds,
    is_sub_agent: bool,
}

impl Role {
    pub fn main(profile: Option<Profile>, copy: Option<PrivateCopy>) -> Self {
        let bounds = match &profile {
            Some(profile) => Bounds::within(copy).narrowed(profile),
            None => Bounds::within(copy),
        };
        Self { profile, bounds, is_sub_agent: false }
    }

    /// Returns the role of a sub-agent, which never has more authority than its parent.
    pub fn child(&self, profile: Profile) -> Self {
        Self { bounds: self.bounds.clone().narrowed(&profile), profile: Some(profile), is_sub_agent: true }
    }

    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    pub fn may_change_files(&self) -> bool {
        self.bounds.permission_class > PermissionClass::Propose
    }

    pub fn may_delegate(&self) -> bool {
        !self.is_sub_agent
    }

    pub fn system_prompt(&self) -> String {
        let mut prompt = context::SYSTEM_PROMPT.to_owned();
        if let Some(profile) = &self.profile {
            prompt += &format!("\nIn this conversation you are the agent `{}`.\n{}\n", profile.name, profile.body);
        }
        prompt
    }

    /// Returns the checks that the profile itself names.
    pub fn own_checks(&self) -> &[String] {
        self.profile.as_ref().map_or(&[], |profile| &profile.checks)
    }

    /// Returns the checks that decide whether the work is done. The user's judge the whole turn, not a sub-agent's part.
    pub fn required_checks(&self, settings: &Settings) -> Vec<String> {
        let users = if self.is_sub_agent { &[][..] } else { &settings.checks };
        [self.own_checks(), users].concat()
    }

    pub fn max_steps(&self, settings: &Settings) -> u32 {
        match self.profile.as_ref().and_then(|profile| profile.max_steps) {
            Some(own) => settings.max_steps.min(own.get()),
            None => settings.max_steps,
        }
    }

    /// Returns those of the `available` tools that this role is offered.
    pub fn choose_tools(&self, available: &ToolSet, settings: &Settings, rules: &Rules, has_skills: bool) -> ToolSet {
        let audience = Audience {
            permission_class: self.bounds.permission_class,
            is_sub_agent: self.is_sub_agent,
            has_skills,
            api: settings.endpoint.api,
            rules,
        };
        let profiles_tools = self.profile.as_ref().and_then(|profile| profile.tools.as_ref());
        let allow_lists = [profiles_tools, settings.launch.allowed_tools.as_ref()];
        available
            .narrowed(&audience, |name| allow_lists.iter().flatten().all(|list| list.iter().any(|tool| tool == name)))
    }
}
