//! Undo takes back the work that the user means, and says what it cannot.

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::model::*;
use crate::world::*;

const BYPASS: &[&str] = &["--mode", "bypass"];

fn edit(name: &str, old: &str, new: &str) -> Vec<Step> {
    vec![read(name), replace(name, old, new)]
}

fn two_files() -> World {
    World::new(&[("a.txt", "one\n"), ("b.txt", "two\n")])
}

fn both(world: &World) -> String {
    world.text("a.txt") + &world.text("b.txt")
}

fn copies(world: &World) -> usize {
    world.sh("find $CODER_TUI_HOME -path '*/blobs/*'").lines().count()
}

#[test]
fn undo_covers_commands_spares_later_work_and_can_be_redone() {
    let world = World::without_git(&[("a.txt", &numbered_lines()), ("gone.txt", "keep\n")]);
    let mut steps = edit("a.txt", "line 3", "theirs");
    steps.push(shell("rm gone.txt; mkdir new; echo x > new/made.txt"));
    assert_eq!(world.exec(steps, BYPASS).report()["files_changed"], json!(["a.txt", "gone.txt", "new/made.txt"]));
    world.write("a.txt", world.text("a.txt").replace("line 35", "mine"));
    assert_eq!(world.cli(&["undo"]).code, 0);
    assert_eq!(world.text("a.txt"), numbered_lines().replace("line 35", "mine"));
    assert!(world.text("gone.txt") == "keep\n" && !world.exists("new"));
    assert!(world.cli(&["undo", "--redo"]).code == 0 && world.exists("new/made.txt"));
    world.write("a.txt", world.text("a.txt").replace("theirs", "overlap"));
    assert!(world.cli(&["undo"]).code == 3 && world.exists("new/made.txt"));
}

#[test]
fn a_question_copies_nothing() {
    let world = World::without_git(&[("a.txt", "one\n")]);
    world.exec(vec![read("a.txt"), shell("cat a.txt")], &[]);
    assert_eq!(copies(&world), 0);
}

#[test]
fn an_ignored_file_that_a_command_names_comes_back() {
    let world = World::new(&[(".gitignore", "*.db\n"), ("wipe.sh", "echo > \"${1#*=}\"\n")]);
    for command in ["echo x > dev.db", "sed -i 1d *.db", "sh wipe.sh --file=dev.db", "mv dev.db moved.txt"] {
        world.write("dev.db", "rows\n");
        has(&world.exec(vec![shell(command)], BYPASS).report()["files_changed"], &["dev.db"]);
        lacks(world.cli(&["undo"]).out, &["Not restored"]);
        assert_eq!(world.text("dev.db") + &world.sh("git status --porcelain"), "rows\n", "{command}");
    }
}

#[test]
fn an_ignored_file_that_a_script_changes_is_named() {
    let world =
        World::new(&[(".gitignore", "data\n"), ("data/deep/a.csv", "1\n"), ("run.sh", "echo > data/deep/a.csv")]);
    has(&world.exec(vec![shell("sh run.sh")], &[]).report()["risks"], &["data/deep/a.csv"]);
    has(world.cli(&["undo"]).out, &["Not restored: data/deep/a.csv (ignored)"]);
}

#[test]
fn undo_brings_back_none_of_gits_own_files() {
    let world = two_files();
    world.write(".git/index.lock", "");
    world.exec(vec![shell("rm .git/index.lock a.txt")], BYPASS);
    assert!(!world.exists(".git/index.lock"));
    world.cli(&["undo"]);
    assert!(world.exists("a.txt") && !world.exists(".git/index.lock"));
}

#[test]
fn a_secret_file_that_a_command_only_mentions_is_not_copied() {
    let world = World::new(&[(".gitignore", ".env\n"), (".env", "TOKEN=plover-4471-dune\n"), ("run.sh", "touch a")]);
    world.exec(vec![shell("sh run.sh .env")], BYPASS);
    lacks(world.stored(), &["plover-4471-dune"]);
}

#[test]
fn undo_keeps_the_only_copy_of_a_file_that_a_script_moved_out_of_ignored_data() {
    let world = World::new(&[(".gitignore", "data\n"), ("data/raw/a.csv", "1\n"), ("run.sh", "mv data/raw/a.csv .")]);
    world.exec(vec![shell("sh run.sh")], &[]);
    has(world.cli(&["undo"]).out, &["a.csv (moved from an ignored place"]);
    assert_eq!(world.text("a.csv"), "1\n");
}

#[test]
fn a_file_that_is_too_large_to_copy_is_named_before_the_command_runs() {
    let world = World::new(&[("a.txt", "")]);
    world.sh("truncate -s 17M large.bin");
    let run = world.exec(vec![shell("echo x > large.bin")], BYPASS);
    has(&run.report()["risks"], &["Undo cannot take back", "large.bin"]);
    has(world.cli(&["undo"]).out, &["Not restored: large.bin"]);
}

#[test]
fn a_tracked_file_is_never_ignored() {
    let world = World::new(&[(".gitignore", "lib/\n"), (".ignore", "*.txt\n"), ("run.sh", "echo 2 > lib/kept.txt")]);
    world.write("lib/kept.txt", "plover\n");
    world.write("lib/untracked.txt", "plover\n");
    world.sh("git add -f lib/kept.txt && git commit -qm lib");
    let run = world.exec(vec![call("search", json!({"pattern": "plover"})), shell("sh run.sh")], &[]);
    has(&run.model.results()[0], &["lib/kept.txt"]);
    lacks(&run.model.results()[0], &["untracked"]);
    world.cli(&["undo"]);
    assert_eq!(world.text("lib/kept.txt"), "plover\n");
}

#[test]
fn an_ignore_file_that_is_a_pipe_or_huge_is_named_and_passed_over() {
    let world = World::new(&[("pipe/a.txt", "one\n"), ("huge/a.txt", "one\n")]);
    world.sh("mkfifo pipe/.gitignore && truncate -s 3G huge/.ignore");
    let run = world.exec(vec![call("search", json!({"pattern": "one"})), shell("echo two > pipe/a.txt")], &[]);
    has(&run.err, &["pipe/.gitignore is not used", "huge/.ignore is not used"]);
    assert_eq!(run.report()["files_changed"], json!(["pipe/a.txt"]));
}

#[test]
fn starting_runs_no_filter_that_the_repository_names() {
    for name in ["x", "x=y"] {
        let world = repository_with_filter(name);
        has(world.exec(vec![shell("echo two > a.txt")], &[]).model.sent(), &["uncommitted changes: none"]);
        assert!(!world.exists("../ran"), "{name}");
    }
}

#[test]
fn a_repository_with_a_filter_needs_no_option_that_debian_11s_git_lacks() {
    let mut world = repository_with_filter("x");
    world.stand_in("git", r#"case $* in *--config-env*) exit 129; esac; exec $REAL "$@""#);
    has(world.exec(vec![], &[]).model.sent(), &["uncommitted changes: none"]);
}

#[test]
fn a_git_too_old_to_tell_whose_a_filter_is_runs_none() {
    let mut world = repository_with_filter("x");
    world.stand_in("git", r#"case $* in *--show-scope*) exit 129; esac; exec $REAL "$@""#);
    let run = world.exec(vec![shell("echo two > b.txt")], &[]);
    assert!(!world.exists("../ran"));
    lacks(run.model.sent(), &["uncommitted changes: none"]);
    has(world.cli(&["doctor"]).out, &["✗ git:", "2.30"]);
}

fn repository_with_filter(name: &str) -> World {
    let world = World::new(&[("a.txt", "one\n"), (".gitattributes", &format!("* filter={name}\n"))]);
    world.sh(&format!(
        "git config filter.{name}.clean 'touch ../ran; cat' && git config filter.{name}.required true
         touch -t 200001010000 a.txt"
    ));
    world
}

#[test]
fn a_command_does_not_run_if_its_changes_cannot_be_recorded() {
    let world = two_files();
    world.cli(&["undo"]);
    world.sh("cd $CODER_TUI_HOME/workspaces/* && mkdir sequence");
    let run = world.exec(vec![shell("echo theirs > a.txt")], &[]);
    has(&run.model.results()[0], &["cannot be recorded"]);
    assert_eq!(world.text("a.txt"), "one\n");
}

/// Runs the program in a user namespace that `unshare` makes with `options`, after the shell command `setup`.
/// Returns what it prints, or `None` if the machine allows no such namespace.
fn run_in_namespace(world: &World, options: &str, setup: &str, model: &Model, args: &str) -> Option<String> {
    if world.sh(&format!("unshare {options} sh -c '{setup}' 2>/dev/null && echo works || true")).is_empty() {
        report_skip("it needs user namespaces");
        return None;
    }
    let program = format!("OPENAI_BASE_URL={} exec \"{}\" {args}", model.url, env!("CARGO_BIN_EXE_coder-tui"));
    Some(world.sh(&format!("unshare {options} sh -c '{setup} && {program}' 2>&1 </dev/null")))
}

#[test]
fn running_out_of_file_watches_is_named_and_changes_are_still_found() {
    let world = World::new(&[("a/a.txt", ""), ("b/b.txt", ""), ("c/c.txt", ""), ("run.sh", "echo x > c/c.txt")]);
    let model = Model::start(vec![shell("sh run.sh")], "");
    let few_watches = "echo 2 > /proc/sys/user/max_inotify_watches";
    let Some(printed) = run_in_namespace(&world, "-r", few_watches, &model, "exec Go.") else { return };
    has(printed, &["no file watches left", "Changed: c/c.txt"]);
}

#[test]
fn an_ordinary_user_gets_read_only_files_and_folders_back() {
    let world = World::new(&[("sealed/a.txt", "one\n"), ("linked.txt", "one\n")]);
    world.sh("ln linked.txt ../link && chmod 444 sealed/a.txt linked.txt && chmod 555 sealed");
    world.exec(
        vec![shell("chmod -R u+w sealed linked.txt; echo two | tee sealed/* linked.txt; chmod -R u-w *")],
        BYPASS,
    );
    assert_eq!(world.text("sealed/a.txt"), "two\n");
    let as_user = "--map-user=1000 --map-group=1000";
    if run_in_namespace(&world, as_user, "true", &Model::start(vec![], ""), "undo").is_some() {
        assert_eq!(world.text("sealed/a.txt") + &world.text("../link"), "one\none\n");
        has(world.sh("ls -ld sealed linked.txt"), &["dr-xr-xr-x", "-r--r--r--"]);
    }
    world.sh("chmod u+w sealed");
}

#[test]
fn undo_covers_a_background_command_that_has_ended() {
    let world = two_files();
    let written = world.repo.join("b.txt");
    let later = json!({"command": "sleep 0.6; echo c > b.txt", "background": true});
    let once_it_has_ended = decide(move |_| {
        until("the write", || std::fs::read(&written).unwrap() == b"c\n");
        std::thread::sleep(Duration::from_millis(200));
        read("b.txt")
    });
    world.exec(vec![call("shell", later), once_it_has_ended], &[]);
    world.cli(&["undo"]);
    assert_eq!(world.text("b.txt"), "two\n");
}

/// Runs a command that writes `a.txt`, and kills the program once that is recorded. Returns when it was last alive.
fn kill_during_a_command(world: &World) -> std::fs::File {
    let model = Model::start(vec![shell("echo bad > a.txt; sleep 51")], "");
    let mut child = world.spawn(&model, &["exec", "Go."]);
    let bad = &blake3::hash(b"bad\n").to_hex()[..32];
    until("the change to be recorded", || world.stored().contains(bad));
    child.kill().and_then(|()| child.wait()).unwrap();
    until("the command to end", || !world.has_process("sleep"));
    std::fs::File::open(world.sh("ls $CODER_TUI_HOME/workspaces/*/checkpoints/*").trim()).unwrap()
}

#[test]
fn the_last_write_of_a_killed_command_is_undone_too() {
    let world = two_files();
    let checkpoint = kill_during_a_command(&world);
    world.write("a.txt", "worse\n");
    checkpoint.set_modified(SystemTime::now()).unwrap();
    has(world.cli(&["undo"]).out, &["a.txt", "cut off"]);
    assert_eq!(world.text("a.txt"), "one\n");
}

#[test]
fn a_write_well_after_a_kill_is_the_users() {
    let world = two_files();
    kill_during_a_command(&world).set_modified(SystemTime::now() - Duration::from_secs(10)).unwrap();
    world.write("a.txt", "mine\n");
    assert_eq!((world.cli(&["undo"]).code, world.text("a.txt").as_str()), (3, "mine\n"));
}

#[test]
fn another_sessions_writes_stay_out_of_the_report() {
    let world = two_files();
    let model = Model::start(vec![shell("touch started; until [ -e ../go ]; do sleep 0.05; done")], "");
    let first = world.spawn(&model, &["exec", "Wait.", "--json"]);
    until("the command", || world.exists("started"));
    let mut steps = edit("a.txt", "one", "ONE");
    steps.push(shell("echo TWO > b.txt"));
    assert_eq!(world.exec(steps, &[]).report()["files_changed"], json!(["a.txt", "b.txt"]));
    world.write("../go", "");
    let report: serde_json::Value = serde_json::from_slice(&first.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(report["files_changed"], json!(["started"]));
}

#[test]
fn a_session_undoes_its_own_turn_and_asks_before_it_undoes_anothers() {
    let world = two_files();
    let mut screen = world.tui(edit("a.txt", "one", "ONE"), &["--mode", "auto", "Task A"]);
    screen.wait("not verified");
    world.exec(edit("b.txt", "two", "TWO"), &[]);
    screen.keys("/undo\r").wait("Undid “Task A”");
    screen.keys("/undo\r").wait("another session");
    assert_eq!(both(&world), "one\nTWO\n");
}

#[test]
fn undo_asks_before_it_reaches_past_the_last_turn() {
    let world = two_files();
    let steps = [edit("a.txt", "one", "ONE"), vec![say("Changed."), say("An answer.")]].concat();
    let mut screen = world.tui(steps, &["--mode", "auto", "Task A"]);
    screen.wait("not verified").keys("A question\r").wait("An answer.");
    screen.keys("/undo\r").wait("changed no files");
    assert_eq!(world.text("a.txt"), "ONE\n");
    screen.answer("Yes, undo it", "j\r").wait("Undid “Task A”");
    assert_eq!(world.text("a.txt"), "one\n");
}

#[test]
fn undo_crosses_a_commit_of_its_files_only_when_told_to() {
    let world = two_files();
    world.exec(edit("a.txt", "one", "ONE"), &[]);
    world.sh("git commit -qam mine");
    let refused = world.cli(&["undo"]);
    has(refused.err, &["committed since", "--yes"]);
    assert_eq!((refused.code, both(&world).as_str()), (3, "ONE\ntwo\n"));
    assert_eq!((world.cli(&["undo", "--yes"]).code, both(&world).as_str()), (0, "one\ntwo\n"));
}

#[test]
fn a_commit_of_other_files_is_no_obstacle() {
    let world = two_files();
    world.exec(edit("a.txt", "one", "ONE"), &[]);
    world.sh("echo mine > b.txt && git commit -qm mine b.txt");
    assert_eq!((world.cli(&["undo"]).code, both(&world).as_str()), (0, "one\nmine\n"));
}

#[test]
fn the_last_turn_is_the_one_that_ran_last_whatever_the_clock_said() {
    let world = two_files();
    world.exec(edit("a.txt", "one", "ONE"), &[]);
    world.sh("cd $CODER_TUI_HOME/workspaces/*/checkpoints && mv * 29990101-000000-000000.jsonl && rm ../sequence");
    world.exec(edit("b.txt", "two", "TWO"), &[]);
    world.cli(&["undo"]);
    assert_eq!(both(&world), "ONE\ntwo\n");
}

#[test]
fn sessions_and_undo_follow_a_moved_repository_but_not_a_copy() {
    let mut world = two_files();
    let report = world.exec(edit("a.txt", "one", "ONE"), &[]).report();
    let session = report["session"].as_str().unwrap();
    // Copying and removing is what a move to another file system does.
    world.sh("cp -a . ../copy");
    let original = world.repo.clone();
    world.repo.set_file_name("copy");
    lacks(world.cli(&["session", "list"]).out, &[session]);
    std::fs::remove_dir_all(original).unwrap();
    has(world.cli(&["session", "list"]).out, &[session]);
    let told = format!("The workspace is now {}.", world.repo.display());
    has(world.exec(vec![], &["--resume", session]).model.sent(), &[&told]);
    assert_eq!((world.cli(&["undo"]).code, world.text("a.txt").as_str()), (0, "one\n"));
}

/// Puts a stored sample in place of the workspace's state.
fn install_sample(world: &World, format: u32) {
    world.cli(&["undo"]);
    let sample = format!("{}/tests/stored/{format}/workspace", env!("CARGO_MANIFEST_DIR"));
    world.sh(&format!(
        "root=$PWD && cd $CODER_TUI_HOME/workspaces/* && cp -r '{sample}'/* .
         for file in $(grep -rl /WORKSPACE .); do sed \"s|/WORKSPACE|$root|g\" $file > new && mv new $file; done"
    ));
}

#[test]
fn a_checkpoint_of_the_first_release_follows_a_renamed_folder() {
    let mut world = World::without_git(&[("cart.sh", &format!("{FIX}\n"))]);
    install_sample(&world, 1);
    world.sh("mv $PWD ../renamed");
    world.repo.set_file_name("renamed");
    assert!(world.cli(&["undo"]).code == 0 && world.text("cart.sh").contains(BUG));
}

/// Never change `tests/stored/2`; add a folder for each new format.
#[test]
fn a_checkpoint_of_format_two_still_opens() {
    let world = World::without_git(&[("a.txt", "one\n")]);
    install_sample(&world, 2);
    has(world.cli(&["undo"]).out, &["Undid “Remove the folder.”: private/b.txt."]);
    assert_eq!(world.text("private/b.txt"), "two\n");
    has(world.sh("ls -ld private"), &["drwx------"]);
    has(world.cli(&["undo", "--redo"]).out, &["Redid “Remove the folder.”"]);
    has(world.cli(&["undo", "--redo"]).out, &["Redid “Shout.”"]);
    assert_eq!(world.text("a.txt"), "ONE\n");
}
