//! The one way out of a session. What passes through here is masked, then journalled, and only then shown.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::CallHandle;
use crate::llm::{Item, Origin, ResultKind};
use crate::logging::LogError;
use crate::protocol::{CallId, CallInfo, CallKind, Event, Level, Report, Usage};
use crate::store::{Fact, Journal, Record, Shown};
use crate::text::redact::Redactor;
use crate::validate::report;

const WITHHELD: &str = "Something is withheld here, as its secrets could not be masked.";

/// Writes the journal and sends events to the front end. Clones share both.
#[derive(Clone)]
pub struct EventSink {
    redactor: Redactor,
    state: Arc<Mutex<State>>,
    /// The records that the report is computed from.
    report_records: Arc<Mutex<Vec<Record>>>,
    /// Whether this sink serves checks that belong to no turn.
    is_outside_turn: bool,
    /// The sub-agent that this sink serves, if it serves one.
    sub_agent: Option<SubAgent>,
}

#[derive(Clone)]
struct SubAgent {
    id: u64,
    name: Arc<str>,
}

struct State {
    journal: Journal,
    /// It is dropped when the session ends, which is how the front end learns of that.
    outbox: Option<mpsc::UnboundedSender<Event>>,
    /// The whole conversation's, sub-agents and side requests included.
    usage: Usage,
    last_call: CallId,
}

impl EventSink {
    pub fn new(journal: Journal, redactor: Redactor, outbox: mpsc::UnboundedSender<Event>) -> Self {
        let state = State { journal, outbox: Some(outbox), usage: Usage::default(), last_call: 0 };
        Self {
            redactor,
            state: Arc::new(Mutex::new(state)),
            report_records: Arc::default(),
            is_outside_turn: false,
            sub_agent: None,
        }
    }

    /// Returns a sink that shows a sub-agent's calls under its name, and keeps its conversation off the screen and out
    /// of what a resumed session restores.
    pub fn for_sub_agent(&self, name: &str) -> Self {
        // The id must not recur when the session is resumed.
        let sub_agent = SubAgent { id: fastrand::u32(1..).into(), name: name.into() };
        Self { sub_agent: Some(sub_agent), ..self.clone() }
    }

    /// Returns a sink with a report of its own, for checks that belong to no turn.
    pub fn outside_turn(&self) -> Self {
        Self { report_records: Arc::default(), is_outside_turn: true, ..self.clone() }
    }

    /// Shows an event, and journals it if a later look at the session should show it too. Returns whether it was shown
    /// as given. The caller must have masked an event that is not journalled.
    pub fn show(&self, event: Event) -> bool {
        if self.sub_agent.is_some() && belongs_to_conversation(&event) {
            return false;
        }
        if Shown::from_event(&event).is_none() {
            self.send(event);
            return true;
        }
        let stand_in = stand_in_for(&event);
        let masked = self.redactor.masked(event).log_error("cannot mask an event");
        let is_as_given = masked.is_some();
        let event = masked.unwrap_or(stand_in);
        if let Some(shown) = Shown::from_event(&event) {
            self.append(Record::Shown(shown));
        }
        self.send(event);
        is_as_given
    }

    /// Shows an event without journalling it, such as one that the journal already has.
    pub fn send(&self, event: Event) {
        if let Some(outbox) = &self.state.lock().outbox {
            // The front end may have gone, and the session then ends by itself.
            _ = outbox.send(event);
        }
    }

    pub fn notify(&self, level: Level, text: impl Into<String>) {
        self.show(Event::Notice(level, text.into()));
    }

    /// Warns the user now, and lists the same among the report's risks.
    pub fn warn_of_risk(&self, risk: String) {
        self.notify(Level::Warning, &risk);
        self.add_fact(Fact::Risk(risk));
    }

    pub fn add_fact(&self, fact: Fact) {
        self.record(Record::Fact(fact));
    }

    pub fn record(&self, record: Record) {
        if self.sub_agent.is_some() && is_main_agents_alone(&record) {
            return;
        }
        let masked = self.redactor.masked(record).log_error("cannot mask a record");
        self.append(masked.unwrap_or_else(|| Record::Fact(Fact::Blocker(WITHHELD.to_owned()))));
    }

    /// Journals an item of the history, and returns it with its secrets masked.
    pub fn record_item(&self, item: Item) -> Item {
        let stand_in = match &item {
            Item::Result { call_id, freeform, .. } => Item::Result {
                call_id: call_id.clone(),
                freeform: *freeform,
                output: WITHHELD.to_owned(),
                kind: ResultKind::Error,
            },
            _ => Item::Program(Origin::Note, WITHHELD.to_owned()),
        };
        let item = self.redactor.masked(item).log_error("cannot mask an item of the history").unwrap_or(stand_in);
        let stored = item.clone().into();
        if let Some(SubAgent { id, name }) = &self.sub_agent {
            // Sub-agents may work at once, so each item is journalled together with whose it is.
            let journal = &mut self.state.lock().journal;
            journal.append(Record::SubAgent { id: *id, profile: name.to_string() });
            journal.append(Record::Delegated(stored));
        } else {
            self.append(Record::Item(stored));
        }
        item
    }

    fn append(&self, record: Record) {
        let mut state = self.state.lock();
        if matches!(record, Record::Fact(_) | Record::Shown(Shown::Message(_) | Shown::Plan(_))) {
            self.report_records.lock().push(record.clone());
        }
        // Notices, prompts and checks alone are no session, so a launch with no message leaves nothing behind.
        let is_incidental = self.is_outside_turn
            || matches!(
                record,
                Record::Shown(Shown::Notice(..) | Shown::Prompt(..)) | Record::Answered(..) | Record::Mode(_)
            );
        if state.journal.has_records() || !is_incidental {
            state.journal.append(record);
        }
    }

    /// Gives a call its id. Nothing is shown until the handle is started or finished.
    pub fn new_call(&self, tool: &str, kind: CallKind, title: impl Into<String>) -> CallHandle {
        let mut state = self.state.lock();
        state.last_call += 1;
        let info =
            CallInfo { id: state.last_call, tool: tool.to_owned(), kind, title: title.into(), paths: Vec::new() };
        CallHandle::new(self.clone(), info)
    }

    pub(super) fn sub_agent_name(&self) -> Option<&str> {
        self.sub_agent.as_ref().map(|sub_agent| &*sub_agent.name)
    }

    pub fn add_usage(&self, usage: Usage) {
        self.state.lock().usage.add(usage);
        self.add_fact(Fact::Usage(usage));
    }

    pub fn total_usage(&self) -> Usage {
        self.state.lock().usage
    }

    /// Starts a new report.
    pub fn begin_turn(&self) {
        self.report_records.lock().clear();
        self.show(Event::TurnStarted);
    }

    /// Returns the report of the running turn so far.
    pub fn report(&self) -> Report {
        let state = self.state.lock();
        report::of_turn(state.journal.id(), &self.report_records.lock())
    }

    pub fn session_id(&self) -> String {
        self.state.lock().journal.id().to_owned()
    }

    pub fn session_folder(&self) -> PathBuf {
        self.state.lock().journal.folder().to_owned()
    }

    /// Says why the journal cannot be written, if it cannot.
    pub fn journal_error(&self) -> Option<String> {
        self.state.lock().journal.write_error().map(str::to_owned)
    }

    /// Goes on in another session, which has so far used `usage` and the call ids up to `last_call`.
    pub fn switch_journal(&self, journal: Journal, usage: Usage, last_call: CallId) {
        let mut state = self.state.lock();
        state.journal = journal;
        state.usage = usage;
        // Background jobs outlive the switch, and keep their ids.
        state.last_call = state.last_call.max(last_call);
    }

    /// Tells the front end that no more events will come, and gives up the journal.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.outbox = None;
        state.journal.release();
    }
}

fn belongs_to_conversation(event: &Event) -> bool {
    matches!(
        event,
        Event::Requesting
            | Event::ReasoningDelta(_)
            | Event::Reasoned { .. }
            | Event::TextDelta(_)
            | Event::Drafting(_)
            | Event::PatchLine(_)
            | Event::Message(_)
            | Event::Usage { .. }
            | Event::ContextUsed { .. }
            | Event::Compacted { .. }
    )
}

fn is_main_agents_alone(record: &Record) -> bool {
    matches!(
        record,
        Record::Replaced(_) | Record::Knows { .. } | Record::Fact(Fact::Proposed(_) | Fact::Validated { .. })
    )
}

/// Returns what is shown if the event cannot be masked. Front ends wait for the end of a turn, so that still comes.
fn stand_in_for(event: &Event) -> Event {
    let Event::TurnFinished(report) = event else { return Event::Notice(Level::Error, WITHHELD.to_owned()) };
    Event::TurnFinished(Box::new(Report {
        schema_version: report.schema_version,
        status: report.status,
        verdict: report.verdict,
        usage: report.usage,
        session: report.session.clone(),
        summary: WITHHELD.to_owned(),
        ..Report::default()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Home;
    use crate::protocol::Verdict;

    /// A secret that is also the name of a verdict cannot be masked without breaking the report's type.
    #[test]
    fn a_report_that_cannot_be_masked_is_withheld_and_still_ends_the_turn() {
        let folder = tempfile::tempdir().unwrap();
        let redactor = Redactor::default();
        redactor.learn("preexisting_failures");
        redactor.learn("tern-5513-plover");
        let (outbox, mut events) = mpsc::unbounded_channel();
        let sink = EventSink::new(Journal::new(&Home::at(folder.path()), folder.path(), "model"), redactor, outbox);

        let summary = "The key is tern-5513-plover.".to_owned();
        sink.show(Event::TurnFinished(Box::new(Report {
            verdict: Verdict::PreexistingFailures,
            summary,
            ..Report::default()
        })));

        let Ok(Event::TurnFinished(report)) = events.try_recv() else { panic!("the turn did not end") };
        assert_eq!(report.summary, WITHHELD);
        let journal = std::fs::read_to_string(sink.session_folder().join("journal.jsonl")).unwrap();
        assert!(!journal.contains("tern-5513"), "{journal}");
    }
}
