//! Takes up a stored session where it stopped, however it stopped.

use std::collections::{BTreeMap, BTreeSet};

use super::conversation::Conversation;
use super::verify::Unverified;
use crate::config::Settings;
use crate::protocol::{CallId, Event, Level, Mode, Report, Usage, Verdict};
use crate::runtime::Services;
use crate::store::{Fact, JournalContents, Record, Setup, Shown, StoredSession};
use crate::text;

const MAX_REPLAYED_OUTPUT_BYTES: usize = 2000;

/// Goes on in the session's last mode, unless the user has named one. Bypass must be chosen anew each time, and
/// `exec` keeps its own mode, since a script that resumes a plan means to have it carried out.
pub fn restore_mode(services: &Services, settings: &Settings, stored: &StoredSession) {
    if settings.launch.interactive
        && settings.launch.flags.mode.is_none()
        && let Some(mode) = stored.last_mode()
        && mode != Mode::Bypass
    {
        services.permissions.set_mode(mode);
    }
}

/// Fills a new `conversation` from the stored session, and goes on in its journal. `setup` is what it goes on with.
pub async fn restore(
    services: &Services,
    setup: &Setup,
    stored: StoredSession,
    conversation: &mut Conversation,
) -> CheckHistory {
    let events = &services.events;
    let earlier_setup = stored.last_setup().cloned();
    let earlier_root = stored.last_root().map(std::path::Path::to_owned);
    let StoredSession { journal, contents: JournalContents { records, damaged } } = stored;

    let mut replay = Replay::default();
    let mut checks = CheckHistory::default();
    let mut usage = Usage::default();
    let mut file_hashes = BTreeMap::new();
    for record in records {
        conversation.replay(&record);
        match record {
            Record::Turn { text, checkpoint } => {
                let index = services.changes.adopt_turn(&checkpoint, journal.id(), &text).await;
                conversation.begin_turn(&text, index);
                checks.unverified.get_or_insert(Unverified { first: index, task: text, is_baseline_complete: true });
            }
            Record::WeakeningsApproved(tests) => checks.approved_weakenings.extend(tests),
            Record::Knows { path, hash } => {
                file_hashes.insert(path, hash);
            }
            Record::Fact(Fact::Usage(more)) => usage.add(more),
            Record::Shown(shown) => {
                if let Shown::TurnFinished(report) | Shown::Rechecked(report) | Shown::Checked(report) = &shown {
                    checks.note_report(report, conversation.turns().last().map(|turn| turn.checkpoint));
                }
                if let Some(event) = shown.into_event() {
                    replay.push(event);
                }
            }
            _ => {}
        }
    }
    events.switch_journal(journal, usage, replay.last_call);
    let was_cut_off = replay.is_in_turn;
    if services.prompter.is_attended() {
        replay.show(services);
    }
    conversation.end_turn();
    conversation.repair_history();
    conversation.known_files().restore(&services.workspace, file_hashes);

    if was_cut_off {
        events.send(Event::Notice(Level::Warning, "The last turn was cut off; say “go on” to continue it.".to_owned()));
    }
    if damaged > 0 {
        events.send(Event::Notice(
            Level::Warning,
            format!("Skipped {} in the journal.", text::count(damaged, "damaged record")),
        ));
    }
    if let Some(earlier) = earlier_setup
        && (&earlier.base_url, &earlier.model, &earlier.agent) != (&setup.base_url, &setup.model, &setup.agent)
    {
        events.notify(
            Level::Warning,
            format!("This session was with {}; it goes on with {}.", describe(&earlier), describe(setup)),
        );
    }
    if let Some(earlier) = earlier_root.filter(|earlier| *earlier != services.workspace.root) {
        let now = services.workspace.root.display();
        let earlier = earlier.display();
        conversation.push_note(&format!("The workspace is now {now}. Earlier messages were about it at {earlier}."));
    }
    conversation.recall_instructions();
    services.status.publish();
    checks
}

/// What later checks need to know of a stored session.
#[derive(Default)]
pub struct CheckHistory {
    /// The turns since the last verdict.
    pub unverified: Option<Unverified>,
    pub approved_weakenings: Vec<String>,
}

impl CheckHistory {
    /// A turn that had no check to run leaves nothing of its own to take up.
    fn note_report(&mut self, report: &Report, checkpoint: Option<usize>) {
        self.unverified.take_if(|unverified| {
            report.verdict != Verdict::NotRun || (report.checks.is_empty() && Some(unverified.first) == checkpoint)
        });
    }
}

/// What a stored session once showed, and what it left unfinished.
#[derive(Default)]
struct Replay {
    events: Vec<Event>,
    open_calls: BTreeSet<CallId>,
    last_call: CallId,
    is_in_turn: bool,
}

impl Replay {
    fn push(&mut self, event: Event) {
        match &event {
            Event::TurnStarted => self.is_in_turn = true,
            Event::TurnFinished(_) => self.is_in_turn = false,
            Event::CallStarted(call) => {
                self.open_calls.insert(call.id);
                self.last_call = self.last_call.max(call.id);
            }
            Event::CallFinished { id, .. } => {
                self.open_calls.remove(id);
            }
            _ => {}
        }
        self.events.push(event);
    }

    fn show(self, services: &Services) {
        let sink = &services.events;
        for event in self.events {
            let command = match &event {
                Event::CallStarted(call) if call.kind.runs_in_shell() => Some(call.id),
                _ => None,
            };
            sink.send(event);
            if let Some(id) = command
                && let Some(tail) = services.jobs.stored_tail(id, MAX_REPLAYED_OUTPUT_BYTES)
            {
                sink.send(Event::Output { id, tail });
            }
        }
        for id in self.open_calls {
            sink.send(Event::CallFinished { id, ok: false, summary: "cut off".to_owned(), millis: 0 });
        }
        sink.send(Event::Resumed);
    }
}

fn describe(setup: &Setup) -> String {
    let profile = setup.agent.as_ref().map(|name| format!(" as {name}")).unwrap_or_default();
    format!("{} at {}{profile}", setup.model, setup.base_url)
}
