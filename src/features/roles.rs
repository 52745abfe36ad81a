//! The five roles, and running one of them in an agent session of its own.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::project::Project;
use super::{Interruption, RunEvent, prompts, protected};
use crate::agent;
use crate::config::{Profile, RuleSource, Settings};
use crate::protocol::{Command, Event, Report, StopReason};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Writes the feature list from the spec.
    ProjectManager,
    /// Writes the architecture, the test standard, `init.sh` and the guidelines, and mends `init.sh`.
    Architect,
    /// Implements a feature.
    Developer,
    /// Adds tests for a feature.
    Tester,
    /// Judges a feature's diff against its criteria, the evidence and the architecture.
    Reviewer,
}

impl Role {
    pub const ALL: [Self; 5] = [Self::ProjectManager, Self::Architect, Self::Developer, Self::Tester, Self::Reviewer];

    /// The role's agent profile. The project can replace its prompt, but never its permissions.
    pub fn profile(self, settings: &Settings) -> Result<Profile> {
        let mut profile = self.built_in_profile()?;
        if let Some(prompt) = prompts::override_of(self, &settings.root)? {
            profile.body = prompt;
        }
        Ok(profile)
    }

    pub fn built_in_profile(self) -> Result<Profile> {
        Profile::parse(self.name(), self.name(), self.source())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ProjectManager => "project_manager",
            Self::Architect => "architect",
            Self::Developer => "developer",
            Self::Tester => "tester",
            Self::Reviewer => "reviewer",
        }
    }

    fn source(self) -> &'static str {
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

/// A role's session that has ended.
pub struct Finished {
    pub report: Report,
    /// All that the role said, in order. The report has only the last message, which may be about a repair.
    pub messages: Vec<String>,
}

impl<'a> Assignment<'a> {
    pub fn new(role: Role, id: &'a str, task: &'a str) -> Self {
        Self { role, id, task, time_limit: None, protected_files: &[] }
    }

    /// Runs the task in a new session. Fails with an `Interruption` if the provider fails or the cost limit is reached.
    pub async fn run(self, project: &mut Project<'_>) -> Result<Finished> {
        project.ensure_not_stopped()?;
        let settings = self.session_settings(project)?;
        project.ui().show(RunEvent::RoleStarted { id: self.id.to_owned(), role: self.role });
        let started = Instant::now();
        let finished = self.run_session(project, settings).await?;
        let report = &finished.report;
        project.record_usage(self.id, started.elapsed().as_secs_f64(), report.usage)?;

        project.ensure_not_stopped()?;
        if report.provider_failed {
            bail!(Interruption(report.blockers.join(" ")));
        }
        if report.stop_reason == Some(StopReason::CostLimit) {
            let spent = project.spent().cost_usd.unwrap_or(0.0);
            bail!(Interruption(format!("Stopped after ${spent:.2}, as the next request could exceed --max-cost.")));
        }
        Ok(finished)
    }

    fn session_settings(&self, project: &Project) -> Result<Settings> {
        let mut settings = project.next_session_settings()?;
        settings.profile = Some(self.role.profile(&settings)?);
        // Lessons are drawn from a feature's whole story, which no single session knows.
        settings.asks_for_lessons = false;
        settings.turn_timeout = self.time_limit.or(settings.turn_timeout);
        // Only the developer has to make the project's checks pass.
        if self.role != Role::Developer {
            settings.checks = Vec::new();
            settings.skips_checks = true;
        }
        // The evidence is gathered once, for the whole feature and with the tester's tests.
        settings.gathers_evidence = false;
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

    async fn run_session(&self, project: &mut Project<'_>, settings: Settings) -> Result<Finished> {
        let (mut connection, agent) = agent::start(settings, None)?;
        let cancel = project.cancel_token().clone();
        let mut has_sent_task = false;
        let mut has_interrupted = false;
        let mut messages = Vec::new();
        let report = loop {
            let event = tokio::select! {
                event = connection.events.recv() => event.context("the agent ended without a report")?,
                () = cancel.cancelled(), if has_sent_task && !has_interrupted => {
                    connection.commands.send(Command::Interrupt)?;
                    has_interrupted = true;
                    continue;
                }
            };
            match event {
                Event::State(state) if !has_sent_task => {
                    // The session's id is saved before it gets its task, so that its changes are found after a crash.
                    project.progress_mut().work_mut(self.id).sessions.push(state.session);
                    project.progress().save()?;
                    connection.commands.send(Command::Send(self.task.to_owned()))?;
                    has_sent_task = true;
                }
                Event::TurnFinished(report) => break *report,
                // The turn was interrupted before it began, so it will have no report.
                Event::Unsent(_) if has_interrupted => break Report::default(),
                Event::Usage { total, .. } => {
                    let mut spent = project.spent();
                    spent.add(total);
                    project.ui().show(RunEvent::Spent(spent));
                }
                event => {
                    if let Event::Message(message) = &event {
                        messages.push(message.clone());
                    }
                    project.ui().show(RunEvent::Session(Box::new(event)));
                }
            }
        };
        // Closing the connection tells the agent to end.
        drop(connection);
        agent.await?;
        Ok(Finished { report, messages })
    }
}

fn deny_edits(settings: &mut Settings, name: &str) -> Result<()> {
    settings.rules.add(&format!("edit:{}", globset::escape(name)), false, RuleSource::Session)
}
