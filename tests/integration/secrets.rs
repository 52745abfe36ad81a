//! Values from secret files and settings files reach neither the model nor the disk, whatever prints them.

use serde_json::json;

use crate::model::{Step, call, decide, read, replace, shell};
use crate::world::{World, has, lacks};

const MASK: &str = concat!("[MASKED-", "SECRET]");
/// Nothing about its shape says that it is a secret.
const VALUE: &str = "Wren-2210";

/// Runs `steps`, and asserts that something was masked and that [`VALUE`] got nowhere.
#[track_caller]
fn assert_stays_secret(world: &World, steps: Vec<Step>, flags: &[&str]) {
    let run = world.exec(steps, flags);
    let results = run.model.results().concat();
    has(&results, &[MASK]);
    lacks(results + &run.out + &run.err + &world.sh("cat $CODER_TUI_HOME/sessions/*/*"), &[VALUE]);
}

#[test]
fn a_value_from_an_ignored_subfolder_is_masked_without_its_name() {
    let world = World::new(&[(".gitignore", "local/\n"), ("local/api/v2/.env", &format!("MAILER={VALUE}\n"))]);
    assert_stays_secret(&world, vec![shell("find local -type f | xargs cut -d= -f2 | sed 's/^/got /'")], &[]);
}

#[test]
fn a_value_from_a_utf16_file_is_masked() {
    let world = World::new(&[("run.log", &format!("signing in with {VALUE}\n"))]);
    let content = format!("\u{feff}MAILER={VALUE}\r\n");
    world.write(".env", content.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    assert_stays_secret(&world, vec![read("run.log")], &[]);
}

#[test]
fn a_file_that_a_command_creates_is_known_before_that_commands_output_is_shown() {
    let script = "mkdir -p new/deep; value=Wren-$((2200 + 10)); echo MAILER=$value > new/deep/.env; echo got $value\n";
    let world = World::new(&[("setup.sh", script), (".gitignore", ".env\n")]);
    assert_stays_secret(&world, vec![shell("sh setup.sh")], &[]);
}

#[test]
fn a_value_that_is_printed_first_and_saved_later_is_masked_in_the_result() {
    let script = "value=Wren-$((2200 + 10)); echo got $value; sleep 0.3; echo MAILER=$value > .env\n";
    let world = World::new(&[("setup.sh", script), (".gitignore", ".env\n")]);
    let run = world.exec(vec![shell("sh setup.sh")], &[]);
    has(run.model.results().concat(), &[MASK]);
    lacks(run.model.sent() + &world.sh("cat $CODER_TUI_HOME/sessions/*/output*"), &[VALUE]);
}

#[test]
fn a_value_that_the_user_changes_in_mid_session_is_masked() {
    let world = World::new(&[(".gitignore", ".env\n"), ("api/.env", "MAILER=Lark-9931\n")]);
    let file = world.repo.join("api/.env");
    let change_then_print = decide(move |_| {
        std::fs::write(&file, format!("MAILER={VALUE}\n")).unwrap();
        shell("find api -type f | xargs cat")
    });
    assert_stays_secret(&world, vec![shell("ls"), change_then_print], &[]);
}

#[test]
fn a_secret_file_that_may_be_searched_is_masked() {
    let world = World::new(&[("api/secrets.yml", &format!("mailer: {VALUE}\n"))]);
    assert_stays_secret(&world, vec![call("search", json!({"pattern": "mailer"}))], &["--mode", "bypass"]);
}

#[test]
fn a_secret_file_outside_the_search_is_learnt_when_a_command_names_it() {
    let world = World::new(&[("node_modules/mail/.env", &format!("MAILER={VALUE}\n"))]);
    assert_stays_secret(&world, vec![shell("cat node_modules/mail/.env")], &["--mode", "bypass"]);
}

#[test]
fn a_password_from_a_settings_file_is_masked_without_its_name() {
    let world = World::new(&[("src/main/app.properties", &format!("db.password={VALUE}\n"))]);
    assert_stays_secret(&world, vec![shell("find src -type f | xargs cut -d= -f2 | sed 's/^/got /'")], &[]);
}

#[test]
fn an_edit_next_to_a_masked_password_keeps_the_password() {
    let world = World::new(&[("app.yml", "db: {password: \"sunflower\", port: 1}\n")]);
    let line = |password: &str, port: u16| format!("db: {{password: \"{password}\", port: {port}}}");
    let run = world.exec(vec![read("app.yml"), replace("app.yml", &line(MASK, 1), &line(MASK, 2))], &[]);
    lacks(run.model.sent(), &["sunflower"]);
    assert_eq!(world.text("app.yml"), line("sunflower", 2) + "\n");
}

#[test]
fn a_secret_file_that_is_too_large_is_named() {
    let world = World::new(&[(".gitignore", "*.tfstate\n")]);
    std::fs::File::create(world.repo.join("all.tfstate")).unwrap().set_len(17 << 20).unwrap();
    let run = world.exec(vec![shell("ls")], &[]);
    has(run.err, &["Not every value of all.tfstate is masked", "over the limit"]);
}

#[test]
fn a_fifo_with_the_name_of_a_secret_file_holds_nothing_up() {
    let world = World::new(&[(".gitignore", ".env\n")]);
    world.sh("mkfifo .env");
    has(world.exec(vec![shell("echo up-$((1 + 1))")], &[]).model.results().concat(), &["up-2"]);
}
