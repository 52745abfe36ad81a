//! A picture of every pane and dialog, in a small and in a large terminal.

use std::time::{Duration, Instant};

use crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::app::App;
use super::frame::Frame;
use super::keys::Keys;
use super::slash::SlashCommands;
use super::status::Status;
use crate::protocol::{
    CallInfo, CallKind, Event, FileDiff, FileList, LabelledDiff, PatchLine, Preview, Report, Sign, StepStatus, Usage,
    Verdict,
};
use crate::text::pattern;

pub const SIZES: [(u16, u16); 2] = [(80, 24), (160, 50)];
/// The time between two keys, which is too long for them to be taken for typing.
const KEY_GAP: Duration = Duration::from_secs(2);

/// The interface in a terminal of one size, on a simulated clock.
struct Stage {
    app: App,
    frame: Frame,
    now: Instant,
}

impl Stage {
    fn show(&mut self, events: impl IntoIterator<Item = Event>) -> &mut Self {
        for event in events {
            self.app.handle_event(event);
        }
        self.draw()
    }

    fn draw(&mut self) -> &mut Self {
        self.frame.clear();
        self.app.draw(&mut self.frame);
        self.app.remember_frame(self.frame.buffer());
        self
    }

    fn input(&mut self, input: event::Event) -> &mut Self {
        self.now = self.now.max(Instant::now()) + KEY_GAP;
        self.app.handle_input(input, self.now);
        self.app.tick(self.now + KEY_GAP);
        self.draw()
    }

    fn press(&mut self, keys: impl IntoIterator<Item = KeyCode>) -> &mut Self {
        for key in keys {
            self.input(event::Event::Key(key.into()));
        }
        self
    }

    fn write(&mut self, text: &str) -> &mut Self {
        self.press(text.chars().map(KeyCode::Char))
    }

    fn control(&mut self, letter: char) -> &mut Self {
        self.input(event::Event::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)))
    }

    fn ask(&mut self, prompt: Value) -> &mut Self {
        self.show([Event::Prompt(1, parse(prompt))])
    }
}

/// Compares the screen with the snapshot of this name and size. The status line is left out, and the spinner and its
/// clock are held still.
pub fn assert_screen(name: &str, frame: &Frame) {
    let buffer = frame.buffer();
    let Rect { width, height, .. } = buffer.area;
    let mut picture = String::new();
    for cells in buffer.content.chunks(width.into()).skip(1) {
        picture += cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end();
        picture.push('\n');
    }
    let picture = pattern!(r"\p{Braille} (.*) · \d+ s").replace(&picture, "⠋ $1 · 0 s");
    insta::with_settings!(
        {snapshot_path => "../../../snapshots", prepend_module_to_snapshot => false, omit_expression => true},
        { insta::assert_snapshot!(format!("{name}_{width}x{height}"), picture) }
    );
}

/// Plays `scene` at each size, and compares the screen with its snapshot.
fn check(name: &str, scene: impl Fn(&mut Stage) -> &mut Stage) {
    for (columns, rows) in SIZES {
        let folder = tempfile::tempdir().unwrap();
        let keys = Keys::new(&Default::default(), str::to_owned).unwrap();
        let commands = SlashCommands::new(Box::new(|| Ok(String::new())));
        let history_file = folder.path().join("prompts.json");
        let app = App::new(keys, Status::default(), commands, history_file, mpsc::unbounded_channel().0);
        let mut stage = Stage { app, frame: Frame::blank(columns, rows), now: Instant::now() };
        assert_screen(name, &scene(stage.draw()).frame);
    }
}

fn parse<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// A change of `hunks` hunks to one file.
fn diff(path: &str, hunks: usize) -> FileDiff {
    let hunk = |index: usize| {
        let line = |sign: &str, at: usize, text: &str| json!({"sign": sign, "number": 20 * index + at, "text": text});
        json!({"lines": [
            line("context", 1, "def total(prices):"),
            line("context", 2, "    \"\"\"Add the prices up.\"\"\""),
            line("removed", 3, "    amount = sum(round(price) for price in prices)"),
            line("added", 3, "    amount = round(sum(prices))"),
            line("context", 4, "    return amount"),
            line("context", 5, ""),
        ]})
    };
    let hunks: Vec<Value> = (0..hunks).map(hunk).collect();
    parse(json!({"path": path, "state": "modified", "hunks": hunks, "warnings": []}))
}

fn started(id: u64, kind: CallKind, title: &str) -> Event {
    Event::CallStarted(CallInfo { id, kind, title: title.to_owned(), ..CallInfo::default() })
}

fn finished(id: u64, ok: bool, summary: &str) -> Event {
    Event::CallFinished { id, ok, summary: summary.to_owned(), millis: 1200 }
}

fn test_log() -> String {
    let passes: String = (1..=30).map(|number| format!("test_cart.py::test_{number} PASSED\n")).collect();
    passes + "E   assert 3 == 4\nFAILED test_cart.py::test_rounds_once\n1 failed, 30 passed\n"
}

fn plan(last_step: StepStatus) -> Event {
    let steps = json!([{"text": "Find the fault", "status": "done"}, {"text": "Round once", "status": last_step}]);
    Event::Plan(parse(json!({"objective": "Totals are rounded once", "steps": steps})))
}

/// A turn up to the point where the model is about to edit.
fn inquiry() -> Vec<Event> {
    vec![
        Event::TurnStarted,
        Event::UserMessage("The total is a penny off. Fix it.".to_owned()),
        plan(StepStatus::Active),
        started(1, CallKind::Read, "read cart.py"),
        finished(1, true, "41 lines"),
        started(2, CallKind::Command, "pytest -v"),
        Event::Output { id: 2, tail: test_log() },
        finished(2, false, "30 passed, 1 failed"),
        Event::Requesting,
        Event::Message("Each price is rounded **before** the sum, so the errors add up.".to_owned()),
    ]
}

fn whole_turn() -> Vec<Event> {
    let report = Report {
        verdict: Verdict::Passed,
        files_changed: vec!["cart.py".to_owned()],
        validation: "`pytest` passed after the last change.".to_owned(),
        ..Report::default()
    };
    let mut events = inquiry();
    events.extend([
        Event::Applied { call: CallInfo::default(), files: vec![diff("cart.py", 1)] },
        plan(StepStatus::Done),
        Event::Message("The sum is rounded once.".to_owned()),
        started(3, CallKind::Check, "pytest"),
        Event::Output { id: 3, tail: "31 passed\n".to_owned() },
        finished(3, true, "31 passed"),
        Event::TurnFinished(Box::new(report)),
    ]);
    events
}

fn review(files: &[FileDiff]) -> Value {
    json!({"review": {"call": CallInfo::default(), "files": files}})
}

#[test]
fn the_welcome() {
    check("welcome", |stage| stage);
}

#[test]
fn a_long_queue_shows_its_end_and_a_message_behind_a_command_does_not_steer() {
    let queue = ["Use tabs.", "/effort high", "/compact the tests", "Now the discounts."].map(str::to_owned);
    check("queue", |stage| stage.show(inquiry()).show([Event::Queued(queue.to_vec())]));
}

#[test]
fn a_finished_turn_shows_its_diff_and_output_inline() {
    check("conversation", |stage| stage.show(whole_turn()));
}

#[test]
fn an_open_plan_stands_below_a_running_command() {
    let running = [started(3, CallKind::Command, "pytest -x"), Event::Output { id: 3, tail: test_log() }];
    check("plan", |stage| stage.show(inquiry()).show(running.clone()));
}

#[test]
fn a_folded_message_keeps_its_end_and_a_folded_failure_its_error() {
    let coverage = "cart.py   100%\n".repeat(20);
    let events = [
        Event::UserMessage(format!("This fails:\n{}Why?", test_log())),
        started(1, CallKind::Command, "npm test"),
        Event::Output { id: 1, tail: format!("    AssertionError: 3 is not 4\n{coverage}") },
        finished(1, false, "1 failed"),
    ];
    check("folded_rows", |stage| stage.show(events.clone()));
}

#[test]
fn the_list_of_tasks() {
    let task = |name: &str, state: &str, verdict: Option<Verdict>| json!({"name": name, "state": state, "detail": "cart.py", "usage": Usage::default(), "verdict": verdict});
    let tasks = [task("add-tax", "running", None), task("rename-total", "done", Some(Verdict::Passed))];
    check("tasks", |stage| stage.show(whole_turn()).show([Event::Task(parse(json!({"list": tasks})))]));
}

#[test]
fn a_patch_shows_as_it_streams() {
    let lines = [
        PatchLine::File("cart.py".to_owned()),
        PatchLine::Line(Sign::Removed, "    amount = sum(round(price) for price in prices)".to_owned()),
        PatchLine::Line(Sign::Added, "    amount = round(sum(prices))".to_owned()),
    ];
    check("streaming_patch", |stage| stage.show(inquiry()).show(lines.clone().map(Event::PatchLine)));
}

#[test]
fn an_old_command_is_selected_and_expanded() {
    check("expanded_row", |stage| {
        stage.show(whole_turn()).press([KeyCode::Tab, KeyCode::Home, KeyCode::Down, KeyCode::Down, KeyCode::Enter]);
        stage.show([Event::StoredOutput { id: 2, text: test_log() }])
    });
}

#[test]
fn a_search_opens_the_row_that_hides_its_match() {
    check("search", |stage| stage.show(whole_turn()).control('f').input(event::Event::Paste("def total".to_owned())));
}

#[test]
fn a_small_review_leaves_the_conversation_what_it_does_not_need() {
    let passes = Event::Preview(1, Preview::Passes("pytest: 31 passed".to_owned()));
    check("small_review", |stage| stage.show(inquiry()).ask(review(&[diff("cart.py", 1)])).show([passes.clone()]));
}

#[test]
fn a_large_review_takes_the_whole_height_and_keeps_the_reason() {
    let files = [diff("cart.py", 4), diff("invoice.py", 2), diff("refund.py", 2)];
    check("large_review", |stage| stage.show(inquiry()).ask(review(&files)).write("j "));
}

#[test]
fn a_comment_on_a_line() {
    check("review_comment", |stage| {
        stage.show(inquiry()).ask(review(&[diff("cart.py", 2)])).write("c").press([KeyCode::Down]).write("Keep this")
    });
}

#[test]
fn a_command_prompt() {
    let prompt = json!({"permission": {
        "call": CallInfo::default(), "title": "Run this?", "subject": "pip install pytest",
        "reason": "it uses the network", "rules": ["shell(pip install *)"], "must_confirm": false,
    }});
    check("permission", |stage| stage.show(inquiry()).ask(prompt.clone()));
}

#[test]
fn a_question() {
    let question = json!({"call": CallInfo::default(), "question": "Round halves how?", "options": ["Up", "To even"]});
    check("question", |stage| stage.show(inquiry()).ask(json!({"question": question})));
}

#[test]
fn a_choice() {
    let options = ["The files", "The conversation", "Both"];
    let choice = json!({"title": "Rewind what?", "detail": "", "diffs": [], "options": options});
    check("choice", |stage| stage.show(whole_turn()).ask(json!({"choose": choice})));
}

#[test]
fn a_merge_conflict() {
    let diffs = [LabelledDiff::new("Changed by the task", diff("cart.py", 1))];
    let options = ["Review the rest, and keep my lines", "Merge nothing"];
    let choice = json!({"title": "The task conflicts", "detail": "", "diffs": diffs, "options": options});
    check("conflict", |stage| stage.show(whole_turn()).ask(json!({"choose": choice})));
}

#[test]
fn a_checklist() {
    let choices = json!([
        {"group": "Edited by the model", "label": "cart.py", "ticked": true},
        {"group": "Changed by a command", "label": "uv.lock", "ticked": false},
    ]);
    let checklist = json!({"title": "Undo these?", "detail": "Your own changes stay.", "choices": choices});
    check("checklist", |stage| stage.show(whole_turn()).ask(json!({"checklist": checklist})));
}

#[test]
fn the_viewer_with_a_text() {
    check("text_viewer", |stage| stage.show([Event::ShowText { title: "Full output".to_owned(), text: test_log() }]));
}

#[test]
fn the_viewer_with_a_diff_side_by_side() {
    let changes = Event::ShowDiff { title: "Changes".to_owned(), files: vec![diff("cart.py", 2)] };
    check("diff_viewer", |stage| stage.show([changes.clone()]).write("s"));
}

#[test]
fn the_help() {
    check("help", |stage| stage.write("?"));
}

#[test]
fn the_menu_of_commands() {
    check("command_menu", |stage| stage.write("/re"));
}

#[test]
fn the_menu_of_files_after_a_long_paste() {
    let paths = ["cart.py", "billing/", "billing/invoice.py", "billing/tax.py"].map(str::to_owned);
    let files = FileList { paths: paths.to_vec(), recent: vec![paths[3].clone()], ..FileList::default() };
    check("file_menu", |stage| {
        stage.input(event::Event::Paste(test_log())).write(" @").show([Event::Files(files.clone())])
    });
}
