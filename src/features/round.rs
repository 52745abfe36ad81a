//! `features run`. Every step is stored before the next begins, so a killed run goes on where it was.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::commit::Git;
use super::list::{Feature, List, Status};
use super::progress::Work;
use super::roles::Role;
use super::testing::{Class, Failure, Rig};
use super::{Interruption, Project, review};
use crate::edit::{Content, Document, Replacement};
use crate::protocol::{Report, Verdict};
use crate::text;

const PROGRESS: &str = "progress.md";
const CORE_RETESTED: usize = 3;
const USUAL_MINUTES: u64 = 15;
/// A developer's time budget is this many times the estimate.
const SLACK: u64 = 3;

impl Project<'_> {
    /// Returns whether nothing is blocked.
    pub async fn run(&mut self, most_features: usize, retries: u32) -> Result<bool> {
        self.list()?;
        self.need_key()?;
        ensure!(
            !self.git().ask(&["rev-parse", "--git-dir"]).is_empty(),
            "each feature becomes a commit, so this must be a git repository; run `git init`"
        );
        if self.spec_has_changed() {
            self.init(None).await?;
        }
        let question =
            "Run init.sh and the list's test cases (sandboxed), and make one commit for each completed feature?";
        self.progress.has_consent = self.progress.has_consent || self.overseer.agrees(question);
        ensure!(
            self.progress.has_consent,
            Interruption("Nothing was done without your consent; pass --yes to give it.".to_owned())
        );
        for _ in 0..most_features {
            let list = self.list()?;
            if list.next().is_none_or(|feature| feature.status == Status::Pending) {
                self.look_for_regressions(&list).await?;
            }
            let Some(feature) = self.list()?.next().cloned() else { break };
            self.work_on(&feature.id, retries).await?;
        }
        Ok(self.list()?.features.iter().all(|feature| feature.status != Status::Blocked))
    }

    fn git(&self) -> Git<'_> {
        Git { root: &self.settings.root }
    }

    fn fresh_work(&mut self) -> Result<Work> {
        Ok(Work {
            base: self.git().ask(&["rev-parse", "--verify", "HEAD"]),
            recipes: self.recipes()?,
            ..Work::default()
        })
    }

    async fn look_for_regressions(&mut self, list: &List) -> Result<()> {
        let mut core: Vec<&Feature> =
            list.features.iter().filter(|feature| feature.is_core && feature.status == Status::Completed).collect();
        let first = self.progress.rounds * CORE_RETESTED % core.len().max(1);
        core.rotate_left(first);
        self.progress.rounds += 1;
        let (rig, mut broken) = (Rig::new(&self.settings), None);
        let unready = rig.initialise().await;
        for feature in core.into_iter().take(if unready.is_none() { CORE_RETESTED } else { 0 }) {
            broken = rig.first_failure(&feature.tests).await.map(|failure| (feature, failure));
            if broken.is_some() {
                break;
            }
        }
        rig.close().await;
        if let Some(failure) = unready
            .as_ref()
            .or(broken.as_ref().map(|(_, failure)| failure).filter(|failure| failure.class == Class::Environment))
        {
            bail!(Interruption(format!("The environment is not ready: {}\n{}", failure.reason, failure.detail)));
        }
        let Some((feature, failure)) = broken else { return Ok(()) };
        let work = Work {
            feedback: format!("It worked, and now {}\n{}", failure.reason, failure.detail),
            is_regression: true,
            ..self.fresh_work()?
        };
        let record = self.progress.of(&feature.id);
        record.regressions += u32::from(record.work.replace(work).is_none());
        self.set_status(&feature.id, Status::Regression, Some(&failure.reason))
    }

    async fn work_on(&mut self, id: &str, retries: u32) -> Result<()> {
        if self.progress.of(id).work.is_none()
            || (self.list()?.get(id)?.status == Status::Pending && self.changes(id)?.is_empty())
        {
            self.progress.of(id).work = Some(self.fresh_work()?);
        }
        loop {
            let (feature, work) = (self.list()?.get(id)?.clone(), self.progress.work(id).clone());
            let failure = match feature.status {
                // Someone has edited the list meanwhile.
                Status::Completed | Status::Blocked => return Ok(()),
                _ if self.git().closing(id, &work.base).is_some() => return self.complete(&feature),
                Status::Testing => match self.judge(&feature).await? {
                    None => return self.complete(&feature),
                    failure => failure,
                },
                _ => self.develop(&feature).await?,
            };
            let Some(failure) = failure else { continue };
            if failure.class != Class::Code || work.failures >= retries {
                return self.give_up(&feature, &failure);
            }
            self.progress.of(id).retries += 1;
            let work = self.progress.work(id);
            (work.failures, work.feedback) = (work.failures + 1, format!("{}\n{}", failure.reason, failure.detail));
            self.set_status(id, Status::Bug, Some(&failure.reason))?;
        }
    }

    async fn develop(&mut self, feature: &Feature) -> Result<Option<Failure>> {
        self.progress.of(&feature.id).attempts += u32::from(feature.status != Status::InProgress);
        self.set_status(&feature.id, Status::InProgress, None)?;
        let (progress, commits) =
            (text::read(&self.path(PROGRESS)).unwrap_or_default(), self.git().ask(&["log", "-5", "--format=%h %s"]));
        let begun = Some(self.diff(&feature.id)?)
            .filter(|diff| !diff.is_empty())
            .map(|diff| text::clip(&diff, 12_000).into_owned())
            .unwrap_or_default();
        let parts = [
            ("to_fix", self.progress.work(&feature.id).feedback.clone()),
            ("done_so_far", begun),
            ("progress", text::tail(&progress, 3000).to_owned()),
            ("recent_commits", commits),
        ];
        let context: String = parts
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(tag, text)| format!("\n<{tag}>\n{}\n</{tag}>", text.trim()))
            .collect();
        let budget = Duration::from_secs(60 * SLACK * feature.estimate_minutes.unwrap_or(USUAL_MINUTES).max(1));
        let report = self
            .play(Role::Developer, &feature.id, &format!("Implement {}{context}", feature.brief()), Some(budget))
            .await?;
        if let Some(name) = self.judge_among(&feature.id, &report.files_changed)? {
            let failure = Failure::in_code(format!("the developer changed {name}, which judges its work"));
            return self.give_up(feature, &failure).map(|()| None);
        }
        let failure = failure_in(&report).or_else(|| self.dropped_step(&feature.id).map(Failure::in_code));
        if failure.is_none() {
            self.set_status(&feature.id, Status::Testing, None)?;
        }
        Ok(failure)
    }

    async fn judge(&mut self, feature: &Feature) -> Result<Option<Failure>> {
        let (id, code) = (feature.id.as_str(), |reason: String| Some(Failure::in_code(reason)));
        let task = format!("Test {}\n<diff>\n{}\n</diff>", feature.brief(), text::clip(&self.diff(id)?, 30_000));
        let tested = self.play(Role::Tester, id, &task, None).await?;
        let bounds = crate::policy::Bounds::default().narrowed(&Role::Tester.profile(&self.settings)?);
        if let Some(file) = tested
            .files_changed
            .iter()
            .find(|file| !bounds.may_change(file) && tested.risks.iter().any(|risk| risk.contains(*file)))
        {
            return Ok(code(format!("the tester changed {file}, which is no test; check that change")));
        }
        let rig = Rig::new(&self.settings);
        let failure = match rig.initialise().await {
            None => rig.first_failure(&feature.tests).await,
            unready => unready,
        };
        rig.close().await;
        if failure.is_some() {
            return Ok(failure);
        }
        let mut task = review::task(feature, &self.diff(id)?);
        for _ in 0..2 {
            match review::objection(feature, &self.play(Role::Reviewer, id, &task, None).await?.summary) {
                Ok(objection) => return Ok(objection.and_then(|why| code(format!("the reviewer sent it back: {why}")))),
                Err(fault) => task += &format!("\n\nYour last review did not count, as {fault}."),
            }
        }
        Ok(code("the reviewer gave no complete answer".to_owned()))
    }

    fn complete(&mut self, feature: &Feature) -> Result<()> {
        let (id, mut changes, work) =
            (&feature.id, self.changes(&feature.id)?, self.progress.work(&feature.id).clone());
        if self.git().closing(id, &work.base).is_none() {
            if let tangled @ [_, ..] = &self.git().set_aside_tangled(&mut changes)[..] {
                self.overseer.tell(&format!(
                    "{id}: left out of the commit, as your own uncommitted work is in the same lines: {}",
                    tangled.join(", ")
                ));
            }
            let scope = Some(text::pattern!(r"\W+").replace_all(feature.category.trim(), "-").to_lowercase())
                .filter(|scope| !scope.is_empty())
                .unwrap_or("app".to_owned());
            let subject = format!(
                "{}({scope}): {} [Closes #{id}]",
                if work.is_regression { "fix" } else { "feat" },
                text::fit(&feature.title, 60)
            );
            // The `git commit` of a killed run may have got there first.
            if let Err(error) = self.git().commit(&changes, &format!("{subject}\n\n{}\n", feature.description))
                && self.git().closing(id, &work.base).is_none()
            {
                bail!(Interruption(format!("{id} is ready, but {error:#}")));
            }
        }
        self.git().refresh(&changes)?;
        let commit = self.git().closing(id, &work.base).unwrap_or_default();
        let files: Vec<String> = changes
            .iter()
            .filter_map(|change| Some(change.path.strip_prefix(&self.settings.root).ok()?.display().to_string()))
            .collect();
        let outcome = if work.is_regression { "mended" } else { "completed" };
        self.note_progress(&format!(
            "## {id} {outcome}: {}\nCommit {commit}. Files: {}. Passed: {}.\n",
            feature.title,
            text::list(&files, 20),
            feature.tests.join("; ")
        ))?;
        let commits = &mut self.progress.of(id).commits;
        commits.extend(Some(commit).filter(|commit| !commits.contains(commit)));
        self.close(id, Status::Completed, None)
    }

    fn give_up(&mut self, feature: &Feature, failure: &Failure) -> Result<()> {
        let reason = format!("{}: {}", format!("{:?}", failure.class).to_lowercase(), failure.reason);
        self.roll_back(&feature.id)?;
        self.note_progress(&format!("## {} blocked: {}\nRolled back. {reason}\n", feature.id, feature.title))?;
        self.close(&feature.id, Status::Blocked, Some(&reason))
    }

    fn close(&mut self, id: &str, status: Status, reason: Option<&str>) -> Result<()> {
        self.set_status(id, status, reason)?;
        self.progress.of(id).work = None;
        self.progress.save()
    }

    fn note_progress(&self, entry: &str) -> Result<()> {
        let path = crate::workspace::follow_links(&self.path(PROGRESS));
        let content = Content::read(&path)?;
        let document = Document::parse(content.bytes().map_or(&[], |bytes| bytes))
            .with_context(|| format!("{PROGRESS} is not text"))?;
        if document.texts().join("\n").contains(entry.trim_end()) {
            return Ok(());
        }
        let lines = entry
            .replace(|c: char| !c.is_ascii() && !document.is_unicode(), "?")
            .split('\n')
            .map(str::to_owned)
            .collect();
        let longer = document.replace(
            &[Replacement { range: document.lines.len()..document.lines.len(), lines }],
            Some(true),
            &Default::default(),
        );
        Ok(content.with_bytes(longer.map_err(anyhow::Error::msg)?.to_bytes()).write(&path)?)
    }
}

fn failure_in(report: &Report) -> Option<Failure> {
    let (class, reason) = match report.verdict {
        Verdict::Failed => (Class::Code, report.validation.clone()),
        _ if report.blockers.is_empty() => return None,
        _ if report.status == crate::protocol::Status::Failed => (Class::Code, report.blockers.join(" ")),
        _ if !report.refused.is_empty() => {
            (Class::Environment, [&report.blockers[..], &report.refused].concat().join(" "))
        }
        _ => (Class::Requirement, report.blockers.join(" ")),
    };
    Some(Failure {
        class,
        reason,
        detail: report.commands_run.iter().rev().find_map(|run| run.output.clone()).unwrap_or_default(),
    })
}
