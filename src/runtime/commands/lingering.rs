//! Recognises a command that has done its work but will never exit: a watcher, or a server in the foreground.

use std::time::Duration;

use super::ShellCommand;
use crate::exec::{IdleMeter, Job};
use crate::shell;
use crate::text::{self, pattern};
use crate::validate::Findings;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// How long a command must have done nothing. The weaker the sign, the longer the wait, as a test may just be sleeping.
const IDLE_AFTER_WATCH_PROMPT: Duration = Duration::from_secs(2);
const IDLE_WHILE_SERVING: Duration = Duration::from_secs(10);
const IDLE_WHILE_WATCHING: Duration = Duration::from_secs(30);
/// A watcher's prompt, or the totals of its run, are within this much of the end of its output.
const MAX_LAST_WORDS_BYTES: usize = 600;

/// Completes once the job lingers, and never otherwise.
pub async fn wait(command: &ShellCommand, job: &Job) {
    let mut meter = IdleMeter::new(job);
    loop {
        tokio::time::sleep(LOOK_INTERVAL).await;
        if lingers(command, job, meter.idle_time()) {
            return;
        }
    }
}

fn lingers(command: &ShellCommand, job: &Job, idle: Duration) -> bool {
    if idle < IDLE_AFTER_WATCH_PROMPT || command.is_read_only() || command.script.backgrounds {
        return false;
    }
    let tail = job.tail();
    let last_words = text::tail(&tail, MAX_LAST_WORDS_BYTES);
    let watch_prompt = pattern!(r"(?im)^.{0,50}\b((waiting|watching) for (file )?changes|watch usage)\b");
    if watch_prompt.is_match(last_words) && (idle >= IDLE_WHILE_SERVING || job.watches_files()) {
        return true;
    }
    if command.stage().is_some() {
        return idle >= IDLE_WHILE_WATCHING && job.watches_files() && Findings::read(last_words).tally.is_some();
    }
    // In a longer script, the next step may be only a `sleep` away.
    let acting_parts = command.script.parts.iter().filter(|part| !part.is_wrapper && !shell::effects(part).read_only);
    acting_parts.count() == 1
        && (idle >= IDLE_WHILE_SERVING && !job.servers().is_empty()
            || idle >= IDLE_WHILE_WATCHING && job.watches_files())
}
