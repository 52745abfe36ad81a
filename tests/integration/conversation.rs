//! The conversation on the screen, and the habits of a terminal: the mouse, pastes, mentions and the title.

use serde_json::json;

use crate::model::*;
use crate::screen::Screen;
use crate::world::*;

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const HOME: &str = "\x1b[H";

/// The column and row at which `text` is on the screen, counted from 1 as a terminal reports the mouse.
fn position_of(screen: &Screen, text: &str) -> (usize, usize) {
    let shown = screen.text();
    let (row, line) = shown.lines().enumerate().find(|(_, line)| line.contains(text)).unwrap();
    (line[..line.find(text).unwrap()].chars().count() + 1, row + 1)
}

/// A stand-in for one of the desktop's programs, on an X11 desktop.
fn install_xclip(world: &mut World, script: &str) {
    world.write("bin/xclip", format!("#!/bin/sh\n{script}\n"));
    world.sh("chmod +x bin/xclip");
    let path = format!("{}/bin:{}", world.repo.display(), std::env::var("PATH").unwrap());
    world.env.extend([("PATH".into(), path), ("DISPLAY".into(), ":99".into())]);
}

#[test]
fn any_row_of_a_resumed_session_can_be_opened() {
    let world = World::shop(&[("notes.txt", "the heron waits\n")]);
    let steps = [vec![read("notes.txt"), shell("seq -f row-%g. 20")], fix()].concat();
    world.exec(steps, &["--mode", "bypass"]);

    let mut screen = world.tui(vec![], &["resume", "--last"]);
    screen.wait("Conversation").resize(120, 60).wait(&format!("+ {FIX}")).wait("row-20.");
    lacks(screen.text(), &["row-1.", "heron"]);
    screen.keys("\t").wait("select").keys(&format!("{HOME}{DOWN}\r")).wait("the heron waits");
    screen.keys(&format!("{DOWN}\r")).wait("row-1.").keys(&format!("{UP}\x0f")).wait("Full output");
}

#[test]
fn a_click_expands_a_row() {
    let world = World::new(&[]);
    let mut screen = world.tui(vec![shell("seq -f row-%g. 12")], &["--mode", "bypass", "Count."]);
    screen.wait("Done.").wait("enter send");
    let (column, row) = position_of(&screen, "row-12.");
    screen.keys(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m")).wait("row-1.");
}

#[test]
fn a_patch_shows_before_its_call_is_complete() {
    let world = World::new(&[]);
    let item = json!({"type": "custom_tool_call", "call_id": "1", "name": "apply_patch", "input": ""});
    let events = [
        json!({"type": "response.output_text.delta", "delta": "I will add a.txt"}),
        json!({"type": "response.output_item.added", "item": item}),
        json!({"type": "response.custom_tool_call_input.delta", "delta": "*** Begin Patch\n*** Add File: a.txt\n+fir"}),
        json!({"type": "response.custom_tool_call_input.delta", "delta": "st line\n+seco"}),
    ];
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let unfinished = Step::Stall(format!("200 OK\r\ncontent-type: text/event-stream\r\n\r\n{stream}"));
    let mut screen = world.tui(vec![unfinished], &["Write."]);
    screen.wait("I will add a.txt").wait("writing a.txt +1").wait("+ first line").keys("\x1b").wait("enter send");
    lacks(screen.text(), &["first line"]);
}

#[test]
fn a_long_paste_is_a_chip_until_it_is_opened() {
    let world = World::new(&[]);
    let log: String = (0..40).map(|number| format!("row {number}\r")).collect();
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Describe a task").keys(&format!("\x1b[200~{log}\x1b[201~")).wait("[paste 1: 40 lines]");
    screen.keys("\x0f").wait("row 39").keys("\r").wait("Done.");
    has(screen.model.sent(), &["row 0\\nrow 1\\n", "row 39"]);
}

#[test]
fn a_mentioned_folder_is_listed_for_the_model() {
    let world = World::new(&[("billing/invoice.py", "A = 1\n"), ("billing/tax.py", "B = 2\n")]);
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Describe a task").keys("Look at @billing/").wait("billing/tax.py").keys("\r").wait("Done.");
    has(screen.model.sent(), &["Look at @billing/\"", "billing/invoice.py\\nbilling/tax.py"]);
}

#[test]
fn the_file_that_was_saved_last_is_offered_first() {
    let world = World::new(&[("a.txt", ""), ("b.txt", ""), ("c.txt", ""), ("deep/zebra.txt", "")]);
    world.sh("touch -t 202001010000 *.txt");
    world.tui(vec![], &[]).wait("Describe a task").keys("@").wait("▸ deep/zebra.txt");
}

#[test]
fn an_ignored_path_that_is_typed_in_full_is_not_swapped_for_another() {
    let world = World::new(&[(".gitignore", "notes\n"), ("notes", "mine\n"), ("notes.example", "theirs\n")]);
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Describe a task").keys("Read @notes").wait("notes.example").keys("\r").wait("Done.");
    lacks(screen.model.sent(), &["theirs"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_image_on_the_clipboard_reaches_the_model() {
    let mut world = World::new(&[]);
    install_xclip(&mut world, r"printf '\211PNG\r\n\032\npixels'");
    let mut screen = world.tui(vec![], &[]);
    screen.wait("Describe a task").keys("See\x16").wait("See [image 1: 14 bytes]").keys("\r").wait("Done.");
    has(screen.model.sent(), &["data:image/png;base64,iVBORw0KGgpwaXhlbHM="]);
}

#[test]
#[cfg(target_os = "linux")]
fn pasting_an_image_names_the_program_that_is_missing() {
    let mut world = World::new(&[]);
    let nowhere = world.repo.display().to_string();
    world.env.extend([("PATH".into(), nowhere), ("WAYLAND_DISPLAY".into(), "none".into())]);
    world.tui(vec![], &[]).wait("Describe a task").keys("\x16").wait("needs wl-paste").wait("wl-clipboard");
}

#[test]
#[cfg(target_os = "linux")]
fn a_drag_copies_the_text_without_the_border() {
    let mut world = World::new(&[]);
    install_xclip(&mut world, "cat > partial; mv partial copied");
    let mut screen = world.tui(vec![say("first words\nsecond line")], &["Talk."]);
    screen.wait("second line").wait("enter send");
    let (column, row) = position_of(&screen, "words");
    let next_row = row + 1;
    screen.keys(&format!("\x1b[<0;{column};{row}M\x1b[<32;8;{next_row}M\x1b[<0;8;{next_row}m")).wait("Copied.");
    until("the copy", || world.exists("copied"));
    assert_eq!(world.text("copied"), "words\nsecond");
}

#[test]
fn the_title_and_a_notification_tell_an_absent_user_of_a_prompt() {
    let world = World::new(&[]);
    let mut screen = world.tui(vec![add("new.txt", "x")], &[]);
    screen.wait("Describe a task").keys("Write.\r\x1b[O").wait("hunk 1/1");
    until("the title", || screen.printed().contains("\x1b]2;● Waiting for you"));
    has(screen.printed(), &["\x1b]2;Ready", "\x1b]9;coder-tui: Waiting for your answer"]);
}
