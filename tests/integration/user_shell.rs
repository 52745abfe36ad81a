//! Commands that the user types after `!`.

use crate::model::*;
use crate::screen::Screen;
use crate::world::*;

fn world_with(script: &str) -> World {
    let mut world = World::new(&[("script.sh", script)]);
    world.env.push(("SHELL".into(), "bash".into()));
    world
}

fn run(world: &World, command: &str) -> Screen {
    let mut screen = world.tui(vec![say("Noted.")], &[]);
    screen.wait("Describe a task").keys(&format!("!{command}\r"));
    screen
}

/// Waits for the command's row, sends a message, and returns what the model was sent.
fn sent_after(screen: &mut Screen, result: &str) -> String {
    screen.wait(result).keys("See?\r").wait("Noted.");
    screen.model.sent()
}

#[test]
fn a_password_reaches_the_command_and_neither_the_model_nor_the_disk() {
    let world = world_with(
        "stty -echo; printf 'Pass%s: ' word; read -r word </dev/tty; stty echo\necho; echo \"${#word} letters: $word\"",
    );
    let mut screen = run(&world, "sh script.sh");
    screen.wait("Password:").keys("quince-4471\r");
    let sent = sent_after(&mut screen, "exit 0");
    has(&sent, &["11 letters: [typed by the user]"]);
    lacks(sent + &world.stored(), &["quince"]);
}

#[test]
fn an_answer_that_the_terminal_echoes_stays_from_the_model_too() {
    let world = world_with("printf 'To%s? ' ken; read -r token; echo \"${#token} letters\"");
    let mut screen = run(&world, "sh script.sh");
    screen.wait("Token?").keys("quince").wait("Token? quince").keys("\r");
    let sent = sent_after(&mut screen, "exit 0");
    has(&sent, &["6 letters"]);
    lacks(sent, &["quince"]);
}

#[test]
fn a_secret_file_that_the_command_has_just_written_is_masked() {
    let world =
        world_with("mkdir -p api/conf; echo SIGNER=Zq81mmT0pLx93KKd02ab > api/conf/.env; cut -d= -f2 api/conf/.env");
    let mut screen = run(&world, "sh script.sh");
    lacks(sent_after(&mut screen, "exit 0"), &["Zq81mmT0pLx93KKd02ab"]);
}

#[test]
fn the_users_alias_runs_in_the_project_wherever_their_start_up_file_goes() {
    let world = world_with("");
    world.sh("echo \"alias mark='touch marked'; cd\" > ~/.bashrc");
    run(&world, "mark").wait("exit 0");
    assert!(world.exists("marked"));
}

#[test]
fn ctrl_c_ends_a_flood_and_not_the_session() {
    let world = world_with("yes flood-$((6 * 7))");
    let mut screen = run(&world, "sh script.sh");
    screen.wait("flood-42").keys("\x03");
    has(sent_after(&mut screen, "exit 130"), &["flood-42"]);
}

#[test]
fn the_command_learns_of_a_resize() {
    let world = world_with("trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.05; done");
    let mut screen = run(&world, "sh script.sh");
    screen.wait("30 120").resize(110, 20);
    has(sent_after(&mut screen, "exit 0"), &["20 110"]);
}

#[test]
fn a_full_screen_programs_display_is_not_sent() {
    let world = world_with(r"printf '\033[?1049hcanvas'; read -r _; printf '\033[?1049lclosed\n'");
    let mut screen = run(&world, "sh script.sh");
    screen.wait("canvas").keys("\r");
    let sent = sent_after(&mut screen, "exit 0");
    has(&sent, &["full-screen program", "closed"]);
    lacks(sent, &["canvas"]);
}

#[test]
fn a_signal_ends_the_session_and_the_command() {
    let world = world_with("echo waiting-$((6 * 7)); sleep 67");
    let mut screen = run(&world, "sh script.sh");
    screen.wait("waiting-42");
    world.sh(&format!("kill -TERM {}", screen.child.process_id().unwrap()));
    assert_eq!(screen.child.wait().unwrap().exit_code(), 143);
    until("the command to end", || !world.has_process("67"));
}
