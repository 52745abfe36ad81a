//! Gets a test runner's report for machines, without changing what the command does.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::expand::{self, Expansion};
use super::job::Job;
use super::{Run, quote};
use crate::lang::Report;
use crate::logging::LogError;
use crate::{shell, text};

const MAX_REPORT_BYTES: u64 = 32 << 20;

/// A command as it is really started, with the temporary folder that its report goes to.
pub struct Reporting {
    command: String,
    folder: Option<TempDir>,
}

impl Reporting {
    /// Asks for a report if the command, which starts in `folder`, is one test runner that can give it.
    pub fn request(command: &str, folder: &Path) -> Self {
        Self::try_request(command, folder).unwrap_or_else(|| Self::none(command))
    }

    /// Leaves the command as it is.
    pub fn none(command: &str) -> Self {
        Self { command: command.to_owned(), folder: None }
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    /// Corrects the run's findings by the report. If the runner wrote none, its console output has to do.
    pub fn apply_to(&self, mut run: Run) -> Run {
        let report = self.folder.as_ref().and_then(|folder| text::read_bytes(&file_in(folder), MAX_REPORT_BYTES).ok());
        if let Some(report) = report.filter(|report| !report.is_empty()) {
            run.findings.apply_report(&text::decode(&report));
        }
        run
    }

    fn try_request(command: &str, start: &Path) -> Option<Self> {
        let expansion = Expansion::of(command, start);
        let jobs: Vec<&Job> = expansion.jobs().collect();
        let ([job], []) = (&jobs[..], &expansion.lines[..]) else { return None };
        let report = job.tool()?.report?;
        let script = shell::parse(command, start);
        if !expand::is_plain(&script) || command.contains(['#', '\n']) {
            return None;
        }
        let folder = tempfile::tempdir().log_error("cannot create a folder for a test report")?;
        let file = quote(file_in(&folder).to_str()?);
        let command = match report {
            Report::OnRequest(option) => {
                // The option is added at the end, so the runner must be last, and must not write a report already.
                let is_last = script.parts.last()?.texts() == job.words;
                let has_own_ideas = job.words.iter().any(|word| word.contains("junit") || word == "--");
                if !is_last || has_own_ideas {
                    return None;
                }
                format!("{command} {option}{file}")
            }
            // The files are copied by the command itself, as those of a private view are gone once it ends.
            Report::Always(pattern) => format!(
                "({command}); status=$?; find {} -path {} -newer {} -exec cat {{}} + > {file} 2>/dev/null; exit $status",
                quote(Path::new(".").join(job.folder.strip_prefix(start).ok()?).to_str()?),
                quote(pattern),
                quote(start_stamp(&folder)?.to_str()?),
            ),
        };
        Some(Self { command, folder: Some(folder) })
    }
}

fn file_in(folder: &TempDir) -> PathBuf {
    folder.path().join("report.xml")
}

/// Creates a file whose time tells the reports of this run from those of earlier ones.
fn start_stamp(folder: &TempDir) -> Option<PathBuf> {
    let stamp = folder.path().join("start");
    std::fs::write(&stamp, "").log_error("cannot write to the folder for a test report")?;
    Some(stamp)
}
