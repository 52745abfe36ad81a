//! Mends a failed format check without the model, on the turn's own lines.

use super::session::Session;
use crate::edit::{self, Content, FileEdit, Proposal};
use crate::exec::{Confinement, ExitReason, JobSpec};
use crate::policy::Ruling;
use crate::protocol::{CallKind, Level};
use crate::validate::{self, Check};

impl Session {
    /// Formats the lines that this turn changed, as an ordinary edit. Returns whether one landed.
    pub async fn format(&mut self, check: &Check, changes: &[FileEdit]) -> bool {
        let mut files = Vec::new();
        for change in changes.iter().filter(|change| change.path.starts_with(&check.folder)).take(100) {
            files.extend(self.formatted(check, change).await.filter(FileEdit::changes_something));
        }
        let outcome = self.propose("format", Ok(Proposal { files, notes: Vec::new() })).await;
        if !outcome.entered.is_empty() {
            self.desk.notify(Level::Info, format!("Formatted the changed lines for `{}`.", check.command));
            self.tell(&format!("The program formatted your changes. {}", outcome.observation.text));
        }
        !outcome.entered.is_empty()
    }

    async fn formatted(&self, check: &Check, change: &FileEdit) -> Option<FileEdit> {
        let (now, result) = (Content::read(&change.path).ok()?, tempfile::NamedTempFile::new().ok()?);
        let formatter = validate::formatter(check, &change.path)?;
        // The check that runs the same tool has been permitted, but a rule may deny this use of it.
        if self.decide(&self.invocation(&formatter, check.folder.clone(), CallKind::Check).action).await.ruling
            == Ruling::Deny
        {
            return None;
        }
        let command = format!("{formatter} > {}", shlex::try_quote(result.path().to_str()?).ok()?);
        let job = self.desk.runner.start(JobSpec::new(&command, &check.folder, &Confinement::default())).await.ok()?;
        let ending = job.finish(self.desk.settings().command_timeout, &self.cancel, drop).await;
        let formatted =
            std::fs::read(result.path()).ok().filter(|bytes| ending == ExitReason::Exited(0) && !bytes.is_empty())?;
        let after = edit::keep_near(change.before.bytes().map_or(&[][..], |bytes| bytes), now.bytes()?, &formatted)?;
        Some(FileEdit::new(change.path.clone(), now.clone(), now.with_bytes(after)))
    }
}
