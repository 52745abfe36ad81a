//! A call's row in the conversation, from its start to its result.

use std::time::Instant;

use super::EventSink;
use crate::protocol::{CallId, CallInfo, CallKind, Event};

/// Shows one call. Its start and its end are each shown once, however often they are reported.
pub struct CallHandle {
    events: EventSink,
    info: CallInfo,
    progress: Progress,
    may_ask: bool,
}

enum Progress {
    Waiting,
    Started(Instant),
    Finished,
}

impl CallHandle {
    pub(super) fn new(events: EventSink, info: CallInfo) -> Self {
        Self { events, info, progress: Progress::Waiting, may_ask: true }
    }

    pub fn id(&self) -> CallId {
        self.info.id
    }

    pub fn tool(&self) -> &str {
        &self.info.tool
    }

    /// Describes the call for an event or a prompt.
    pub fn info(&self) -> CallInfo {
        let mut info = self.info.clone();
        if let Some(agent) = self.events.sub_agent_name() {
            info.title = format!("{agent} › {}", info.title);
        }
        info
    }

    /// Says what the call does, once that is known. It has no effect on a row that is already shown.
    pub fn describe(&mut self, kind: CallKind, title: impl Into<String>, paths: Vec<String>) {
        self.info.kind = kind;
        self.info.title = title.into();
        self.info.paths = paths;
    }

    /// Returns a handle with a new id for another go at the same call, such as a rerun outside the sandbox.
    pub fn another_attempt(&self) -> Self {
        let mut attempt = self.events.new_call(&self.info.tool, self.info.kind, &self.info.title);
        attempt.info.paths.clone_from(&self.info.paths);
        attempt
    }

    /// Lets the call run only if it needs no approval.
    pub fn forbid_asking(&mut self) {
        self.may_ask = false;
    }

    pub fn may_ask(&self) -> bool {
        self.may_ask
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.progress, Progress::Waiting)
    }

    pub fn start(&mut self) {
        self.start_as_of(Instant::now());
    }

    /// Shows the start of a call whose work began at `started`.
    pub fn start_as_of(&mut self, started: Instant) {
        if self.is_waiting() {
            self.events.show(Event::CallStarted(self.info()));
            self.progress = Progress::Started(started);
        }
    }

    /// Shows the result, after the start if that has not been shown.
    pub fn finish(&mut self, ok: bool, summary: impl Into<String>) {
        self.start();
        if let Progress::Started(started) = std::mem::replace(&mut self.progress, Progress::Finished) {
            let millis = started.elapsed().as_millis() as u64;
            tracing::info!(id = self.id(), tool = self.tool(), ok, millis, "call finished");
            self.events.show(Event::CallFinished { id: self.id(), ok, summary: summary.into(), millis });
        }
    }
}

impl Drop for CallHandle {
    /// A call that a panic has cut off must not look as if it were still running.
    fn drop(&mut self) {
        if matches!(self.progress, Progress::Started(_)) {
            self.finish(false, "cut off");
        }
    }
}
