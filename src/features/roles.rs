//! The five roles, and running one of them in an agent session of its own.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::project::Project;
use super::{Interruption, protected};
use crate::agent;
use crate::config::{Profile, RuleSource, Settings, front_matter, markdown_files};
use crate::protocol::{Command, Event, Report};
use crate::text;

/// The folder in which a project can replace the roles' prompts.
const PROMPTS_FOLDER: &str = ".ai/prompts";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Writes the feature list from the spec.
    ProjectManager,
    /// Writes the architecture, `init.sh` and the guidelines.
    Architect,
    /// Implements a feature.
    Developer,
    /// Adds tests for a feature.
    Tester,
    /// Judges a feature's diff against its security checks and acceptance criteria.
    Reviewer,
}

impl Role {
    /// The role's agent profile. A file in `.ai/prompts/` can replace its prompt, but never its permissions.
    pub fn profile(self, settings: &Settings) -> Result<Profile> {
        let mut profile = Profile::parse(self.name(), self.name(), self.built_in_profile())?;
        let prompt_files = markdown_files(&settings.root.join(PROMPTS_FOLDER));
        if let Some((_, file)) = prompt_files.iter().find(|(name, _)| name.replace('-', "_") == self.name()) {
            let cannot_read = || format!("cannot read {}", file.display());
            let source = text::read(file).with_context(cannot_read)?;
            let (_, prompt) = front_matter::<serde::de::IgnoredAny>(&source).with_context(cannot_read)?;
            profile.body = prompt;
        }
        Ok(profile)
    }

    fn name(self) -> &'static str {
        match self {
            Self::ProjectManager => "project_manager",
            Self::Architect => "architect",
            Self::Developer => "developer",
            Self::Tester => "tester",
            Self::Reviewer => "reviewer",
        }
    }

    fn built_in_profile(self) -> &'static str {
        match self {
            Self::ProjectManager => include_str!("../../assets/roles/project_manager.md"),
            Self::Architect => include_str!("../../assets/roles/architect.md"),
            Self::Developer => include_str!("../../assets/roles/developer.md"),
            Self::Tester => include_str!("../../assets/roles/tester.md"),
            Self::Reviewer => include_str!("../../assets/roles/reviewer.md"),
        }
    }

    fn works_on_a_feature(self) -> bool {
        matches!(self, Self::Developer | Self::Tester | Self::Reviewer)
    }
}

/// One task for one role.
pub struct Assignment<'a> {
    pub role: Role,
    /// The feature on whose record the session, its time and its cost go.
    pub id: &'a str,
    pub task: &'a str,
    /// Takes the place of the settings' time limit for a turn.
    pub time_limit: Option<Duration>,
    /// Files that the role may not edit, besides the plan's.
    pub protected_files: &'a [String],
}

impl<'a> Assignment<'a> {
    pub fn new(role: Role, id: &'a str, task: &'a str) -> Self {
        Self { role, id, task, time_limit: None, protected_files: &[] }
    }

    /// Runs the task in a new session. Fails with an `Interruption` if the provider fails or the cost limit is reached.
    pub async fn run(self, project: &mut Project<'_>) -> Result<Report> {
        let settings = self.session_settings(project)?;
        project.ui().announce(&format!("{}: the {} is working", self.id, self.role.name().replace('_', " ")));
        let started = Instant::now();
        let report = self.run_session(project, settings).await?;
        project.record_usage(self.id, started.elapsed().as_secs_f64(), report.usage)?;

        if report.provider_failed {
            bail!(Interruption(report.blockers.join(" ")));
        }
        if stopped_at_cost_limit(&report) {
            let spent = project.spent_usd();
            bail!(Interruption(format!("Stopped after ${spent:.2}, as the next request could exceed --max-cost.")));
        }
        Ok(report)
    }

    fn session_settings(&self, project: &Project) -> Result<Settings> {
        let mut settings = project.settings().clone();
        settings.profile = Some(self.role.profile(&settings)?);
        settings.asks_for_lessons = false;
        settings.turn_timeout = self.time_limit.or(settings.turn_timeout);
        // The cost limit is for the whole run, so a session gets only what is left of it.
        if let Some(limit) = settings.max_cost {
            ensure!(
                project.spent_usd() < limit,
                Interruption(format!("Stopped, as the cost limit of ${limit} (--max-cost) has been reached."))
            );
            settings.max_cost = Some(limit - project.spent_usd());
        }
        // Only the developer has to make the project's checks pass.
        if self.role != Role::Developer {
            settings.checks = Vec::new();
            settings.skips_checks = true;
        }
        for name in self.protected_files {
            deny_edits(&mut settings, name)?;
        }
        if self.role.works_on_a_feature() {
            settings.commits_unattended = true;
            for name in protected::PLAN_FILES {
                deny_edits(&mut settings, name)?;
            }
        }
        Ok(settings)
    }

    async fn run_session(&self, project: &mut Project<'_>, settings: Settings) -> Result<Report> {
        let (mut connection, agent) = agent::start(settings, None)?;
        let mut has_sent_task = false;
        let report = loop {
            match connection.events.recv().await.context("the agent ended without a report")? {
                Event::State(state) if !has_sent_task => {
                    // The session's id is saved before it gets its task, so that its changes are found after a crash.
                    project.progress_mut().work_mut(self.id).sessions.push(state.session);
                    project.progress().save()?;
                    connection.commands.send(Command::Send(self.task.to_owned()))?;
                    has_sent_task = true;
                }
                Event::TurnFinished(report) => break *report,
                event => project.ui().show_event(&event),
            }
        };
        // Closing the connection tells the agent to end.
        drop(connection);
        agent.await?;
        Ok(report)
    }
}

fn deny_edits(settings: &mut Settings, name: &str) -> Result<()> {
    settings.rules.add(&format!("edit:{}", globset::escape(name)), false, RuleSource::Session)
}

fn stopped_at_cost_limit(report: &Report) -> bool {
    report.stop_reason == Some(crate::protocol::StopReason::CostLimit)
}
