//! The full-screen interface, driven through a real terminal.

use serde_json::json;

use crate::model::*;
use crate::world::*;

const ESC: &str = "\x1b";

macro_rules! snapshot {
    ($name:literal, $screen:expr) => {
        insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, { insta::assert_snapshot!($name, $screen.picture()) })
    };
}

fn two_hunks() -> Vec<Step> {
    vec![
        read("cart.sh"),
        patch(&format!("*** Update File: cart.sh\n@@\n-{BUG}\n+{FIX}\n@@\n-# line 35\n+total() {{ echo 0; }}")),
    ]
}

fn long_cart() -> World {
    World::shop(&[("cart.sh", &format!("{BUG}\n{}", numbered_lines().replace("line", "# line")))])
}

#[test]
fn a_diff_is_tested_hunk_by_hunk_before_it_lands_and_can_be_undone() {
    let world = long_cart();
    if !world.has_full_sandbox() {
        return;
    }
    let plan = call(
        "update_plan",
        json!({"steps": [{"text": "Find the fault", "status": "done"}, {"text": "Add, not subtract", "status": "active"}]}),
    );
    let mut screen = world.tui(
        [vec![plan], two_hunks(), vec![say("It **adds** now:\n\n- `total 2 3` is 5")]].concat(),
        &["Fix the total.", "--check", "sh test.sh"],
    );
    screen.wait("adds (also without").answer("hunk 1/2", "j ").wait("it passes").wait("exercised");
    snapshot!("review", screen);
    assert_eq!(world.sh("git status --porcelain"), "");
    screen.answer("it passes", "y").wait("1 of 1 hunk exercised");
    snapshot!("report", screen);
    has(screen.model.results().last().unwrap(), &["NOT applied", "echo 0"]);
    assert!(world.text("cart.sh").contains(FIX) && world.text("cart.sh").contains("# line 35"));
    screen.keys("/diff\r").wait("Changes of the last turn").keys("q/undo\r").wait("Undid");
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn a_review_says_that_its_evidence_is_on_the_way() {
    // Only the run on the old code is held up.
    let world = World::shop(&[("more.sh", "while [ -n \"$status\" ] && [ ! -e ../go-on ]; do sleep 0.1; done\n")]);
    if world.has_full_sandbox() {
        let mut screen = world.tui(fix(), &["Fix the total.", "--check", "sh test.sh"]);
        screen.wait("it passes").wait("evidence…");
        world.write("../go-on", "");
        lacks(screen.wait("exercised").text(), &["evidence…"]);
    }
}

#[test]
fn a_review_follows_the_users_saves_and_takes_their_edit_or_comment() {
    let mut world = long_cart();
    world.env.push((
        "EDITOR".into(),
        "sed -i.bak s/line.12/saved\\ too/ cart.sh; sleep 0.5; sed -i.bak s/echo.0/echo\\ 7/".into(),
    ));
    let mut screen = world.tui([two_hunks(), vec![add("new.txt", "x")]].concat(), &["Fix it."]);
    screen.wait("hunk 1/2");
    // As an editor saves: the file is empty for a moment.
    world.sh("text=$(sed 's/line 34/saved meanwhile/' cart.sh); { sleep 0.1; echo \"$text\"; } > cart.sh");
    screen.answer("saved meanwhile", "e").answer("echo 7", "y").answer("new.txt (new)", "c");
    screen.wait("comment ›").keys("not needed\r");
    until("the comment", || screen.model.sent().contains("Comment on this hunk: not needed"));
    has(
        screen.model.sent() + &world.text("cart.sh"),
        &["The user rewrote your edit", "# saved too", "# saved meanwhile\ntotal() { echo 7; }"],
    );
    assert!(!world.exists("new.txt"));
}

#[test]
fn a_commented_hunk_is_held_back_and_its_revision_shows_what_is_new() {
    let world = long_cart();
    let revision = patch("*** Update File: cart.sh\n@@\n-# line 35\n+none() { echo 0; }");
    let mut screen = world.tui([two_hunks(), vec![revision, say("Renamed.")]].concat(), &["Fix it."]);
    screen.answer("hunk 1/2", "jc").wait("comment ›").keys("\x1b[B\x1b[Bcall it none\r");
    screen.answer("✎ line 36: call it none", "y").wait("You asked: call it none").wait("It had: total() { echo 0; }");
    assert!(world.text("cart.sh").contains(FIX) && world.text("cart.sh").contains("# line 35"));
    let account = ["landed: cart.sh:1", "Comment on cart.sh:36 (`+total() { echo 0; }`): call it none"];
    has(screen.model.results().last().unwrap(), &account);
    screen.answer("• 36 + none()", "y").wait("Renamed.").wait("› cart.sh:36: call it none");
}

#[test]
fn asking_for_changes_again_and_again_starts_no_cooldown() {
    let world = World::new(&[]);
    let mut screen = world.tui((0..4).map(|round| add("new.txt", &format!("draft{round}"))).collect(), &["Write."]);
    for round in 0..3 {
        screen.answer(&format!("+ draft{round}"), "c").wait("comment ›").keys("again\r");
    }
    screen.answer("+ draft3", "y");
    until("the file", || world.exists("new.txt"));
}

#[test]
fn a_save_withdraws_only_the_hunk_that_it_touches() {
    let world = long_cart();
    let mut screen = world.tui([two_hunks(), vec![say("Seen.")]].concat(), &["Fix it."]);
    screen.wait("hunk 1/2");
    world.sh("sed -i.bak 's/line 35/my own words/' cart.sh");
    screen.answer("hunk 1/1", "y").wait("Seen.");
    has(world.text("cart.sh"), &[FIX, "# my own words"]);
    has(&screen.model.results()[1], &["has just changed the lines of cart.sh:36"]);
}

#[test]
fn a_sentence_typed_at_a_command_prompt_becomes_a_message() {
    let world = World::new(&[]);
    let mut screen = world.tui(vec![shell("touch denied"), say("Stopped.")], &["--sandbox", "off", "Go."]);
    screen.wait("Conversation").resize(80, 24).wait("touch denied").wait_until_ready();
    snapshot!("command_prompt_80x24", screen);
    screen.keys("please don't").wait("› please don't");
    snapshot!("command_prompt_with_draft_80x24", screen);
    screen.keys("\r").answer("queued: please don't", "n").wait("Stopped.");
    assert!(!world.exists("denied"));
    has(screen.model.sent(), &["please don't"]);
}

#[test]
fn a_grant_for_the_project_covers_the_rule_shown() {
    let world = World::new(&[]);
    let steps = vec![shell("mkdir one"), shell("mkdir two"), say("Both made.")];
    let mut screen = world.tui(steps, &["--sandbox", "off", "Go."]);
    screen.answer("mkdir one", "p").wait("Both made.").keys("/permissions\r").wait("saved for this project");
    assert!(world.exists("two") && !world.exists(".coder"));
}

#[test]
fn a_lasting_grant_on_the_must_confirm_list_waits_for_the_second_key() {
    let world = World::new(&[("a.txt", "a\n")]);
    let mut screen = world.tui(vec![shell("git commit --allow-empty -m wanted"), say("Committed.")], &["Go."]);
    screen.answer("this project", "p").wait("Press ctrl+y to always allow it");
    lacks(world.sh("git log --format=%s"), &["wanted"]);
    screen.keys("\x19").wait("Committed.");
    has(world.sh("git log --format=%s"), &["wanted"]);
}

#[test]
fn escape_interrupts_a_message_steers_and_escape_twice_rewinds() {
    let world = World::new(&[]);
    let steps = vec![
        together(&[shell("touch started; sleep 57"), shell("touch late")]),
        shell("until [ -e go ]; do sleep 0.05; done"),
        say("Steered."),
    ];
    let mut screen = world.tui(steps, &["--mode", "bypass", "First."]);
    until("the command", || world.exists("started"));
    screen
        .keys(ESC)
        .wait("Interrupted")
        .keys("Second.\r")
        .wait("until [")
        .keys("Use tabs.\r")
        .wait("queued: Use tabs.");
    world.write("go", "");
    screen.wait("Steered.").wait("enter send");
    assert!(!world.exists("late") && !world.has_process("57"));
    has(&screen.model.requests()[2], &["Use tabs."]);
    screen.keys(ESC);
    std::thread::sleep(std::time::Duration::from_millis(100));
    screen
        .keys(ESC)
        .answer("Rewind to before", "j\r")
        .answer("Rewind what?", "j\r")
        .answer("a save of yours", "\r")
        .wait("Rewound");
    assert!(!world.exists("started") && screen.text().contains("› First.") && !screen.text().contains("Steered."));
}

#[test]
fn pastes_mentions_history_own_commands_and_resume() {
    let world = World::shop(&[
        (".coder/commands/greet.md", "Greet $ARGUMENTS warmly."),
        (".coder/commands/git/pr.md", "Draft it."),
    ]);
    let mut screen = world.tui(vec![say("One."), say("Two."), say("Three.")], &[]);
    screen
        .wait("sandbox")
        .keys("\x1b[200~first\r\nsecond 表示e\u{301}\x1b[201~\x7f @car")
        .wait("▸ cart.sh")
        .keys("\t\r")
        .wait("No files changed");
    has(screen.model.sent(), &["first\\nsecond 表示 @cart.sh", BUG]);
    screen
        .keys("!echo own-$((6*7))\r")
        .wait("exit 0")
        .keys("/greet herons\r")
        .wait("Two.")
        .keys("/git:pr\r")
        .wait("Three.")
        .keys("/remember Prices are in pence\r")
        .wait("Remembered");
    has(screen.model.sent(), &["own-42", "Greet herons warmly.", "Draft it."]);
    screen.keys("/quit\r").wait("Resume with: coder-tui resume");
    screen.child.wait().unwrap();
    let mut screen = world.tui(vec![], &["resume", "--last"]);
    screen.wait("Two.").keys("\x12pence").wait("▸ /remember Prices");
    has(world.exec(vec![], &[]).model.sent(), &["Prices are in pence"]);
}

#[test]
fn text_cannot_drive_the_terminal_which_survives_any_size_and_is_restored() {
    let world = World::new(&[]);
    let long: String = (0..80).map(|n| format!("paragraph {n} 表示🙂\n\n")).collect();
    let mut screen = world.tui(vec![say(&format!("{long}\x1b[?1049l\u{202e} the end"))], &["Talk."]);
    screen.wait("␛[?1049l<U+202E> the end").keys("\x06paragraph 7 表").wait("paragraph 8 ");
    for (columns, rows) in [(20, 5), (4, 2), (200, 60)] {
        screen.resize(columns, rows);
        std::thread::sleep(std::time::Duration::from_millis(150));
    }
    screen.wait("paragraph 7 ");
    world.sh(&format!("kill -TERM {}", screen.child.process_id().unwrap()));
    assert_eq!(screen.wait("Resume with").child.wait().unwrap().exit_code(), 143);
    let emulator = screen.emulator.lock().unwrap();
    let state = emulator.screen();
    assert!(
        !state.alternate_screen()
            && !state.bracketed_paste()
            && !state.hide_cursor()
            && state.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    );
}

#[test]
fn the_first_run_takes_a_key_or_opens_the_demo() {
    let mut world = World::new(&[]);
    world.env.retain(|(name, _)| name != "OPENAI_API_KEY");
    let mut demo = world.tui(vec![], &[]);
    demo.wait("Welcome")
        .keys("jjjjj\r")
        .wait("replayed model (demo)")
        .answer("chmod +x", "y")
        .answer("hunk 1/3", "j ")
        .wait("✓\u{a0}exercised")
        .answer("!\u{a0}untested", "y")
        .wait("✓ passed");
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Welcome").keys("\rtyped-key-123\r").wait("Describe a task").keys("Hello\r").wait("Done.");
    has(
        screen.model.sent() + &world.sh("ls -l $CODER_TUI_HOME/openai-api-key"),
        &["Bearer typed-key-123", "-rw-------"],
    );
}

#[test]
fn a_colour_that_the_users_command_leaves_on_does_not_tint_the_screen() {
    let world = World::new(&[]);
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Describe a task").keys("!printf '\\033[41m'\r").wait("exit 0");
    let emulator = screen.emulator.lock().unwrap();
    let (rows, columns) = emulator.screen().size();
    for row in 0..rows.get() {
        for column in 0..columns.get() {
            assert_eq!(emulator.screen().cell(row, column).unwrap().bgcolor(), vt100::Color::Default);
        }
    }
}

#[test]
fn a_paste_without_brackets_is_one_draft() {
    let world = World::new(&[]);
    let mut screen = world.tui(vec![say("Read it.")], &[]);
    screen.wait("Describe a task").keys(&(0..40).map(|n| format!("row {n}\r")).collect::<String>()).wait("40 lines]");
    screen.keys("keep src/a.py\x17end").wait("keep end").keys("\r").wait("Read it.");
    has(&screen.model.requests()[0], &["row 0\\nrow 1\\n", "row 39\\nkeep end"]);
}

#[test]
fn the_output_on_the_screen_survives_a_kill() {
    let world = World::new(&[]);
    let mut screen = world.tui(vec![shell("echo row-$((6 * 7)); sleep 61")], &["Go."]);
    screen.wait("row-42");
    world.sh(&format!("kill -9 {}", screen.child.process_id().unwrap()));
    drop(screen);
    world.tui(vec![], &["resume", "--last"]).wait("row-42");
}

#[test]
fn ctrl_c_in_the_editor_is_the_editors() {
    let mut world =
        World::new(&[("editor.sh", "trap 'echo written > $1; kill $!; exit 0' INT; sleep 60 & echo editing; wait")]);
    world.env.push(("EDITOR".into(), "sh editor.sh".into()));
    let mut screen = world.tui(vec![say("Still here.")], &[]);
    screen
        .wait("Describe a task")
        .keys("\x07")
        .wait("editing")
        .keys("\x03")
        .wait("written")
        .keys("\r")
        .wait("Still here.");
}

#[test]
#[cfg(target_os = "linux")]
fn a_key_that_comes_with_a_resize_is_not_held_back() {
    let world = World::new(&[]);
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Describe a task");
    for round in 0..60 {
        screen.resize(100 + round % 2, 30).keys(&format!("\x15round {round}.")).wait(&format!("round {round}."));
    }
}
