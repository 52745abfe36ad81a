//! Types at the whole interface on a simulated clock, and looks at what the agent is sent.

use std::time::{Duration, Instant};

use crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::sync::mpsc;

use crate::frontend::tui::app::App;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::keys::Keys;
use crate::frontend::tui::slash::SlashCommands;
use crate::frontend::tui::status::Status;
use crate::protocol::{
    Answer, CallInfo, Choice, Command, Event, FileDiff, Grant, HunkComment, HunkState, Prompt, ReviewEvidence,
};

const CTRL_Y: &str = "\x19";
const ESC: &str = "\x1b";
/// The milliseconds between two deliberate keys.
const DELIBERATE: u64 = 2000;

struct User {
    app: App,
    now: Instant,
    commands: mpsc::UnboundedReceiver<Command>,
    _folder: tempfile::TempDir,
}

impl User {
    fn with_keys(rebound: &[(&str, &str)]) -> Self {
        let (sender, commands) = mpsc::unbounded_channel();
        let folder = tempfile::tempdir().unwrap();
        let rebound = rebound.iter().map(|(name, keys)| ((*name).to_owned(), (*keys).to_owned())).collect();
        let keys = Keys::new(&rebound, str::to_owned).unwrap();
        let slash_commands = SlashCommands::new(Box::new(|| Ok(String::new())));
        let app = App::new(keys, Status::default(), slash_commands, folder.path().join("prompts.json"), sender);
        Self { app, now: Instant::now(), commands, _folder: folder }
    }

    fn at(prompt: Prompt) -> Self {
        let mut user = Self::with_keys(&[]);
        user.is_asked(1, prompt);
        user
    }

    fn is_asked(&mut self, id: u64, prompt: Prompt) {
        self.app.handle_event(Event::Prompt(id, prompt));
        self.app.draw(&mut Frame::blank(80, 24));
        self.now = self.now.max(Instant::now());
        self.waits(DELIBERATE);
    }

    fn waits(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.app.tick(self.now);
    }

    /// Presses each key, and waits `gap` milliseconds after it.
    fn types(&mut self, text: &str, gap: u64) -> &mut Self {
        for char in text.chars() {
            let key = match char {
                '\r' => KeyCode::Enter.into(),
                '↓' => KeyCode::Down.into(),
                '\x1b' => KeyCode::Esc.into(),
                '\x01'..='\x1a' => KeyEvent::new(KeyCode::Char((char as u8 + 0x60).into()), KeyModifiers::CONTROL),
                _ => KeyCode::Char(char).into(),
            };
            self.app.handle_input(event::Event::Key(key), self.now);
            self.waits(gap);
        }
        self
    }

    /// Lets a minute pass, and returns the answers so far, apart from changes of the ticks.
    fn answers(&mut self) -> Vec<Answer> {
        self.waits(60_000);
        let mut answers = Vec::new();
        while let Ok(command) = self.commands.try_recv() {
            match command {
                Command::Answer(_, Answer::Ticked(_)) => {}
                Command::Answer(_, answer) => answers.push(answer),
                _ => {}
            }
        }
        answers
    }

    fn draft(&mut self) -> String {
        self.app.context().composer.text()
    }
}

fn permission(must_confirm: bool) -> Prompt {
    Prompt::Permission {
        call: CallInfo::default(),
        title: "Run?".into(),
        subject: "true".into(),
        reason: "it is a test".into(),
        rules: vec!["true".into()],
        must_confirm,
    }
}

fn review() -> Prompt {
    let hunk = |number: usize| serde_json::json!({"lines": [{"sign": "added", "number": number, "text": "new"}]});
    let file = serde_json::json!({"path": "a", "state": "modified", "hunks": [hunk(1), hunk(20)], "warnings": []});
    let files: Vec<FileDiff> = vec![serde_json::from_value(file).unwrap()];
    Prompt::Review { call: CallInfo::default(), files, reason: None }
}

fn checklist() -> Prompt {
    let choice = Choice { group: String::new(), label: "one".into(), ticked: true };
    Prompt::Checklist { title: "Undo?".into(), detail: String::new(), choices: vec![choice.clone(), choice] }
}

fn question() -> Prompt {
    Prompt::Question { call: CallInfo::default(), question: "Which?".into(), options: vec!["first".into()] }
}

fn apply(ticks: [bool; 2]) -> Answer {
    Answer::Apply { ticks: vec![ticks.to_vec()], rest_of_turn: false, comment: None, hunk_comments: Vec::new() }
}

fn any_prompt() -> impl Strategy<Value = Prompt> {
    prop::sample::select(vec![permission(false), permission(true), review(), checklist()])
}

/// Sentences that begin with letters which are bound in some dialog.
const SENTENCE: &str = "[yapncejksxtuJK]{1,4}[a-z ]{0,6}[lmo][a-z ]{0,12}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_sentence_reaches_the_composer_whole_and_answers_nothing(
        prompt in any_prompt(), sentence in SENTENCE, gap in 0..400_u64,
    ) {
        let mut user = User::at(prompt);
        prop_assert_eq!(user.types(&sentence, gap).draft(), sentence);
        prop_assert_eq!(user.types("\r", 0).answers(), []);
    }

    #[test]
    fn so_does_that_of_a_user_who_has_been_typing_slowly(
        prompt in any_prompt(), sentence in SENTENCE, gap in 400..4000_u64,
    ) {
        let mut user = User::with_keys(&[]);
        user.types("fix it\r", gap).waits(60_000);
        user.is_asked(1, prompt);
        prop_assert_eq!(user.types(&sentence, gap).draft(), sentence);
        prop_assert_eq!(user.answers(), []);
    }

    #[test]
    fn no_key_answers_while_there_is_a_draft(
        prompt in any_prompt(), text in "[yapncejk x]{1,12}", gap in 0..60_000_u64,
    ) {
        let mut user = User::at(prompt);
        prop_assert_eq!(user.types("o", gap).types(&text, gap).answers(), []);
    }

    #[test]
    fn no_text_at_any_speed_gives_a_lasting_grant_that_must_be_confirmed(
        keys in prop::collection::vec(("[apy\r l]", 0..10_000_u64), 1..8),
    ) {
        let mut user = User::at(permission(true));
        for (key, gap) in keys {
            user.types(&key, gap);
        }
        let is_lasting = |answer: &Answer| matches!(answer, Answer::Allow(Grant::Session | Grant::Project));
        prop_assert!(!user.answers().iter().any(is_lasting));
    }
}

#[test]
fn one_key_answers() {
    assert_eq!(User::at(permission(false)).types("y", 0).answers(), [Answer::Allow(Grant::Once)]);
    assert_eq!(User::at(permission(false)).types("p", 0).answers(), [Answer::Allow(Grant::Project)]);
    assert_eq!(User::at(review()).types("n", 0).answers(), [Answer::Reject { comment: None }]);
    assert_eq!(User::at(checklist()).types("\r", 0).answers(), [Answer::Checked(vec![true, true])]);
}

#[test]
fn enter_gives_a_held_answer_at_once() {
    let mut user = User::at(permission(false));
    user.types("y", 100).types("\r", 0);
    assert!(matches!(user.commands.try_recv(), Ok(Command::Answer(1, Answer::Allow(Grant::Once)))));
}

#[test]
fn escape_takes_a_held_answer_back() {
    let mut user = User::at(permission(false));
    assert_eq!(user.types("y", 300).types(ESC, 0).answers(), []);
    assert_eq!(user.draft(), "");
}

#[test]
fn a_lasting_grant_that_must_be_confirmed_takes_the_second_key() {
    let mut user = User::at(permission(true));
    assert_eq!(user.types("p\r", DELIBERATE).answers(), []);
    assert_eq!(user.types(CTRL_Y, 0).answers(), [Answer::Allow(Grant::Project)]);
}

#[test]
fn a_sentence_that_waits_at_the_second_key_is_still_whole() {
    assert_eq!(User::at(permission(true)).types("please", 30_000).draft(), "please");
}

#[test]
fn a_word_made_of_bound_letters_applies_nothing() {
    let mut user = User::at(review());
    assert_eq!(user.types("sky", 150).answers(), []);
    assert_eq!(user.types(" blue", 150).draft(), "sky blue");
}

#[test]
fn a_tick_and_a_quick_answer_need_no_pause_between_them() {
    assert_eq!(User::at(review()).types("j", DELIBERATE).types(" y", 150).answers(), [apply([true, false])]);
}

#[test]
fn ticks_that_typing_changed_are_put_back_and_deliberate_ones_stay() {
    let mut user = User::at(review());
    user.types(" ", DELIBERATE).types("xml is fine\r", 100).waits(DELIBERATE);
    assert_eq!(user.types("y", 0).answers(), [apply([false, true])]);
}

#[test]
fn the_user_can_answer_and_keep_their_draft() {
    let mut user = User::at(permission(false));
    user.types("then push", 100).types(CTRL_Y, 100);
    assert_eq!(user.types("y", 0).answers(), [Answer::Allow(Grant::Once)]);
    assert_eq!(user.draft(), "then push");
}

#[test]
fn a_paste_answers_nothing() {
    let mut user = User::at(permission(false));
    user.app.handle_input(event::Event::Paste("y".into()), user.now);
    assert_eq!(user.answers(), []);
    assert_eq!(user.draft(), "y");
}

#[test]
fn nor_does_a_paste_without_brackets() {
    assert_eq!(User::at(permission(false)).types("y\r", 0).answers(), []);
    assert_eq!(User::at(checklist()).types("\rtext", 0).answers(), []);
    assert_eq!(User::at(checklist()).types("j \r", 0).answers(), []);
}

#[test]
fn a_letter_that_is_bound_by_the_user_may_begin_a_sentence_too() {
    let mut user = User::with_keys(&[("allow_once", "w enter")]);
    user.is_asked(1, permission(false));
    assert_eq!(user.types("wait\r\r", 100).answers(), []);
}

#[test]
fn an_answer_that_is_bound_to_a_control_key_is_given_at_once() {
    let mut user = User::with_keys(&[("allow_once", "ctrl+y")]);
    user.is_asked(1, permission(false));
    user.types(CTRL_Y, 0);
    assert!(matches!(user.commands.try_recv(), Ok(Command::Answer(1, Answer::Allow(Grant::Once)))));
}

#[test]
fn a_key_for_an_older_version_of_a_review_does_not_apply_the_newer() {
    let mut user = User::at(review());
    user.types("y", 100).is_asked(1, review());
    assert_eq!(user.answers(), []);
}

#[test]
fn a_prompt_that_comes_during_a_review_is_shown_above_it() {
    let mut user = User::at(review());
    user.is_asked(2, permission(false));
    assert_eq!(user.types("y", 0).answers(), [Answer::Allow(Grant::Once)]);
    assert_eq!(user.types("y", 0).answers(), [apply([true, true])]);
}

#[test]
fn a_text_that_is_typed_at_a_question_answers_it() {
    assert_eq!(User::at(question()).types("just one\r", 100).answers(), [Answer::Text("just one".into())]);
}

#[test]
fn a_draft_from_before_a_question_does_not_answer_it() {
    let mut user = User::with_keys(&[]);
    user.types("also fix", 100).is_asked(1, question());
    assert_eq!(user.types(" the docs\r", 100).answers(), []);
}

/// A review whose second hunk no test runs.
fn user_with_evidence() -> User {
    let mut user = User::at(review());
    let hunks = vec![vec![Some(HunkState::Exercised), Some(HunkState::Untested)]];
    user.app.handle_event(Event::ReviewEvidence(1, ReviewEvidence { hunks, ..ReviewEvidence::default() }));
    user
}

#[test]
fn a_key_goes_to_the_untested_hunk() {
    assert_eq!(user_with_evidence().types("u y", DELIBERATE).answers(), [apply([true, false])]);
}

#[test]
fn the_request_for_tests_numbers_the_lines_without_the_unticked_hunks() {
    let mut user = User::at(review());
    user.types(" ", DELIBERATE);
    let hunks = vec![vec![None, Some(HunkState::Untested)]];
    user.app.handle_event(Event::ReviewEvidence(1, ReviewEvidence { hunks, ..ReviewEvidence::default() }));
    let comment = Some("No test runs all that changed in a:19. Please add tests that do.".to_owned());
    assert_eq!(
        user.types("t", 0).answers(),
        [Answer::Apply { ticks: vec![vec![false, true]], rest_of_turn: false, comment, hunk_comments: Vec::new() }]
    );
}

#[test]
fn a_change_of_the_ticks_drops_the_evidence() {
    let mut user = user_with_evidence();
    user.types(" ", DELIBERATE);
    assert_eq!(user.app.context().panes.diff().untested_count(), 0);
}

#[test]
fn a_sentence_does_not_ask_for_tests() {
    let mut user = user_with_evidence();
    assert_eq!(user.types("use the other", 200).answers(), []);
    assert_eq!(user.draft(), "use the other");
}

#[test]
fn each_comment_holds_back_its_own_hunk() {
    let mut user = User::at(review());
    user.types("jc", DELIBERATE).types("why?\r", 100).waits(DELIBERATE);
    user.types("c", DELIBERATE).types("↓rename\r", 100).waits(DELIBERATE);
    let comment = |line, text: &str| HunkComment { file: 0, hunk: 1, line, text: text.into() };
    let hunk_comments = vec![comment(None, "why?"), comment(Some(0), "rename")];
    let expected = Answer::Apply { ticks: vec![vec![true, false]], rest_of_turn: false, comment: None, hunk_comments };
    assert_eq!(user.types("y", 0).answers(), [expected]);
}

#[test]
fn a_comment_that_is_emptied_lets_its_hunk_land() {
    let mut user = User::at(review());
    user.types("c", DELIBERATE).types("hm\r", 100).waits(DELIBERATE);
    user.types("c", DELIBERATE).types("\x15\r", 100).waits(DELIBERATE);
    assert_eq!(user.types("y", 0).answers(), [apply([true, true])]);
}

#[test]
fn a_comment_outlives_its_hunk() {
    let mut user = User::at(review());
    user.types("jc", DELIBERATE).types("why?\r", 100);
    let Prompt::Review { call, mut files, reason } = review() else { unreachable!() };
    files[0].hunks.pop();
    user.is_asked(1, Prompt::Review { call, files, reason });
    let comment = Some("a: why?".to_owned());
    let expected = Answer::Apply { ticks: vec![vec![true]], rest_of_turn: false, comment, hunk_comments: Vec::new() };
    assert_eq!(user.types("y", 0).answers(), [expected]);
}
