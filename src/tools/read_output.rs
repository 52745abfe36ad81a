//! `read_output` pages or searches the stored output of an earlier call, and waits for or stops a background command.

use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use tokio::time::{Instant, sleep};

use super::shell::longest_timeout;
use super::tool::{parse_arguments, spec};
use super::{CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::context::compress::FAILURE_BUDGET;
use crate::context::output::{self, Kind};
use crate::context::paging;
use crate::exec::Job;
use crate::llm::{Call, ToolSpec};
use crate::protocol::CallKind;
use crate::runtime::CallHandle;
use crate::text;

const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// New output ends a wait only after a pause, so that a command that prints all the time is not answered line by line.
const PAUSE: Duration = Duration::from_secs(2);

pub struct ReadOutput;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    #[serde(deserialize_with = "number_or_digits")]
    id: u64,
    /// Regex for lines
    pattern: Option<String>,
    offset: Option<usize>,
    limit: Option<usize>,
    /// Wait for its end, new output or a match
    wait_s: Option<f64>,
    /// End the command first
    stop: Option<bool>,
}

/// Models often send an id in quotes.
fn number_or_digits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    value.to_string().trim_matches('"').parse().map_err(serde::de::Error::custom)
}

impl Tool for ReadOutput {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("read_output", "Page or search an earlier or background command's output.")
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(parse_arguments::<Args>(call)?))
    }
}

#[async_trait]
impl PreparedCall for Args {
    fn describe(&self) -> CallDescription {
        if self.stop == Some(true) {
            return CallDescription::new(CallKind::Read, format!("stop job {}", self.id));
        }
        if self.wait_s.is_some_and(|seconds| seconds > 0.0) {
            return CallDescription::new(CallKind::Read, format!("wait for job {}", self.id));
        }
        CallDescription::new(CallKind::Read, format!("read output {}", self.id))
    }

    fn is_read_only(&self) -> bool {
        self.stop != Some(true)
    }

    async fn run(self: Box<Self>, context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let env = &context.runtime.env;
        let jobs = &context.runtime.services.jobs;
        let pattern = self.pattern.as_deref().filter(|pattern| !pattern.is_empty()).map(Regex::new).transpose();
        let pattern = pattern.map_err(|error| ToolError::failed(format!("invalid pattern: {error}")))?;
        if self.stop == Some(true) {
            jobs.stop(self.id).await;
        }
        let job = jobs.runner().job(self.id);
        let mut news_start = None;
        if let (Some(job), Some(seconds)) = (&job, self.wait_s)
            && seconds > 0.0
        {
            let limit = Duration::from_secs_f64(seconds.min(longest_timeout(&env.settings).as_secs_f64()));
            tokio::select! {
                () = job.wait_for_all_processes() => {}
                () = self.wait_for_output(job, pattern.as_ref()) => {}
                () = sleep(limit) => {}
                () = jobs.foreground().until_released(true) => {}
                () = env.cancel.cancelled() => {}
            }
            news_start = Some(job.seen_bytes());
        }

        let Some(stored) = jobs.stored_output(self.id) else {
            return Err(ToolError::Failed(format!("no command has the id {}", self.id)));
        };
        if let Some(job) = job {
            job.mark_seen(stored.text.len());
        }
        Ok(tokio::task::block_in_place(|| match news_start {
            Some(start) if pattern.is_none() && self.offset.is_none() => {
                self.read_news(&stored.text, start, &stored.state, &context.focus)
            }
            _ => self.read(&stored.text, self.offset, pattern.as_ref(), &stored.state),
        }))
    }
}

impl Args {
    /// Completes once the job has printed a line that matches or, without a pattern, something new.
    async fn wait_for_output(&self, job: &Job, pattern: Option<&Regex>) {
        let mut bytes_written = 0;
        let mut last_write = Instant::now();
        loop {
            let has_written = job.output_bytes() != bytes_written;
            if has_written {
                bytes_written = job.output_bytes();
                last_write = Instant::now();
            }
            let is_done = match pattern {
                Some(pattern) => has_written && tokio::task::block_in_place(|| self.has_match(&job.output(), pattern)),
                None => last_write.elapsed() >= PAUSE && job.output().len() > job.seen_bytes(),
            };
            if is_done {
                return;
            }
            sleep(LOOK_INTERVAL).await;
        }
    }

    fn has_match(&self, output: &str, pattern: &Regex) -> bool {
        let skipped = self.offset.unwrap_or(1).saturating_sub(1);
        text::fold_long_lines(output).lines().skip(skipped).any(|line| pattern.is_match(line))
    }

    /// Shows what follows the first `seen_bytes`. If that is long, the whole log is shortened as any command's is.
    fn read_news(&self, log: &str, seen_bytes: usize, state: &str, focus: &str) -> ToolOutput {
        let (seen, news) = log.split_at(log.floor_char_boundary(seen_bytes));
        if news.is_empty() {
            return ToolOutput::new(format!("[{state}; no new output.]"), state);
        }
        if news.len() > FAILURE_BUDGET {
            let excerpt = output::for_model(log, Kind::Other, self.id, focus);
            return ToolOutput::new(format!("{excerpt}\n[{state}.]"), state);
        }
        let first_line = text::fold_long_lines(seen).matches('\n').count() + 1;
        ToolOutput { summary: state.to_owned(), ..self.read(log, Some(first_line), None, state) }
    }

    fn read(&self, log: &str, offset: Option<usize>, pattern: Option<&Regex>, state: &str) -> ToolOutput {
        let log = text::fold_long_lines(log);
        let matching = log.lines().enumerate().filter(|(_, line)| pattern.is_none_or(|pattern| pattern.is_match(line)));
        let page = paging::page(matching, offset, self.limit);
        let total = text::count(log.lines().count(), "line");
        let more = page.next.map(|next| format!("; go on with offset {next}")).unwrap_or_default();
        ToolOutput::new(format!("{}[{state}; {total} in all{more}.]", page.text), text::count(page.lines.len(), "line"))
    }
}
