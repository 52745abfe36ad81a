//! Runs one role in a session of its own, and finds or takes back what its sessions changed.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::judges::OFF_LIMITS;
use super::{Interruption, Project};
use crate::agent;
use crate::config::{Profile, Settings, Source, front_matter, markdown_files};
use crate::edit::{ChangeLog, FileEdit};
use crate::protocol::{Command, Event, Report};
use crate::text;
use crate::workspace::Workspace;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    ProjectManager,
    Architect,
    Developer,
    Tester,
    Reviewer,
}

impl Role {
    /// A file in `.ai/prompts/` replaces the role's words, never its authority.
    pub fn profile(self, settings: &Settings) -> Result<Profile> {
        let (name, source) = match self {
            Self::ProjectManager => ("project_manager", include_str!("../../assets/roles/project_manager.md")),
            Self::Architect => ("architect", include_str!("../../assets/roles/architect.md")),
            Self::Developer => ("developer", include_str!("../../assets/roles/developer.md")),
            Self::Tester => ("tester", include_str!("../../assets/roles/tester.md")),
            Self::Reviewer => ("reviewer", include_str!("../../assets/roles/reviewer.md")),
        };
        let mut profile = Profile::parse(name, name, source)?;
        if let Some((_, file)) = markdown_files(&settings.root.join(".ai/prompts"))
            .into_iter()
            .find(|(own, _)| own.replace('-', "_") == name)
        {
            profile.body = text::read(&file)
                .map_err(Into::into)
                .and_then(|source| front_matter::<serde::de::IgnoredAny>(&source))
                .with_context(|| file.display().to_string())?
                .1;
        }
        Ok(profile)
    }
}

impl Project<'_> {
    /// The session is put on `id`'s record before it can change anything.
    pub(super) async fn play(&mut self, role: Role, id: &str, task: &str, budget: Option<Duration>) -> Result<Report> {
        let mut settings =
            Settings { profile: Some(role.profile(&self.settings)?), reflects: false, ..self.settings.clone() };
        settings.total_timeout = budget.or(settings.total_timeout);
        if let Some(limit) = settings.max_cost.as_mut() {
            anyhow::ensure!(
                self.spent < *limit,
                Interruption(format!("The cost limit of ${limit} (--max-cost) is spent."))
            );
            *limit -= self.spent;
        }
        if role == Role::Developer {
            self.judging_files(id)?.iter().try_for_each(|name| {
                settings.rules.add(&format!("edit:{}", globset::escape(name)), false, Source::Session)
            })?;
        }
        if role != Role::Developer {
            (settings.checks, settings.skips_checks) = (Vec::new(), true);
        }
        if !matches!(role, Role::ProjectManager | Role::Architect) {
            settings.commits_unattended = true;
            OFF_LIMITS
                .iter()
                .try_for_each(|name| settings.rules.add(&format!("edit:{name}"), false, Source::Session))?;
        }
        self.overseer.tell(&format!(
            "{id}: the {} is at work",
            settings.profile.as_ref().map_or("", |profile| &profile.name).replace('_', " ")
        ));
        let ((mut connection, agent), started, mut is_sent) =
            (agent::start(settings, None)?, std::time::Instant::now(), false);
        let report = loop {
            match connection.events.recv().await.context("the agent ended without a report")? {
                Event::State(state) if !std::mem::replace(&mut is_sent, true) => {
                    self.progress.work(id).sessions.push(state.session);
                    self.progress.save()?;
                    connection.commands.send(Command::Send(task.to_owned()))?;
                }
                Event::TurnFinished(report) => break *report,
                event => self.overseer.watch(&event),
            }
        };
        drop(connection);
        agent.await?;
        let record = self.progress.of(id);
        record.seconds += started.elapsed().as_secs_f64();
        record.usage.add(report.usage);
        self.spent += report.usage.cost_usd.unwrap_or(0.0);
        self.progress.save()?;
        if report.provider_failed || report.blockers.iter().any(|blocker| blocker.contains("--max-cost")) {
            bail!(Interruption(if report.provider_failed {
                report.blockers.join(" ")
            } else {
                format!("The next request would pass --max-cost; ${:.2} is spent.", self.spent)
            }));
        }
        Ok(report)
    }

    fn change_log_of(&mut self, id: &str) -> Result<ChangeLog> {
        let mut change_log =
            ChangeLog::open(&Workspace::of(&self.settings), &self.settings.launch.home.workspace(&self.settings.root))?
                .0;
        change_log.adopt_sessions(&self.progress.work(id).sessions)?;
        Ok(change_log)
    }

    pub(super) fn changes(&mut self, id: &str) -> Result<Vec<FileEdit>> {
        Ok(self.change_log_of(id)?.changes_since(0))
    }

    pub(super) fn diff(&mut self, id: &str) -> Result<String> {
        let (workspace, redactor) = (Workspace::of(&self.settings), crate::text::redact::Redactor::shared());
        let diffs = self.changes(id)?.into_iter().map(|change| change.show(&workspace, &redactor));
        Ok(diffs
            .map(|diff| {
                format!(
                    "--- {}\n{}",
                    diff.headline(),
                    diff.hunks.iter().map(|hunk| format!("@@\n{}", hunk.to_text())).collect::<String>()
                )
            })
            .collect())
    }

    /// With our own undo. A file in which the user has since changed the same lines stays as it is.
    pub(super) fn roll_back(&mut self, id: &str) -> Result<()> {
        let mut change_log = self.change_log_of(id)?;
        if let Some(mut reversal) = change_log.plan_rewind(0)? {
            let kept: Vec<String> = reversal
                .files
                .extract_if(.., |file| file.overlaps)
                .map(|file| format!("{} (you changed the same lines)", file.name))
                .collect();
            reversal.lost.extend(kept);
            change_log.reverse(&reversal)?;
            self.overseer.tell(&reversal.outcome());
        }
        Ok(())
    }
}
