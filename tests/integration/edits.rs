//! Edits keep what they do not change, and undo takes back the agent's work and no more.

use serde_json::json;

use crate::model::*;
use crate::world::*;

#[test]
fn untouched_bytes_modes_and_links_stay() {
    let world = World::new(&[]);
    let utf16 = |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let cases: [(Vec<u8>, Vec<u8>); 5] = [
        (b"a\r\nold\r\nz\n".into(), b"a\r\n$1\r\nz\n".into()),
        (b"\xef\xbb\xbfold\n".into(), b"\xef\xbb\xbf$1\n".into()),
        (b"caf\xe9\nold\n".into(), b"caf\xe9\n$1\n".into()),
        (b"a\nold".into(), b"a\n$1".into()),
        (utf16("\u{feff}é\r\nold\r\n"), utf16("\u{feff}é\r\n$1\r\n")),
    ];
    for (name, (before, _)) in cases.iter().enumerate() {
        world.write(&name.to_string(), before);
    }
    world.sh("mv 0 real && ln -s real 0 && chmod 755 real");
    // Not every file system keeps them.
    let label = xattr::set(world.repo.join("real"), "user.label", b"kept").ok().map(|()| b"kept".to_vec());
    world.exec(
        ["0", "1", "2", "3", "4"].iter().flat_map(|name| [read(name), replace(name, "old", "$1")]).collect(),
        &[],
    );
    for (name, (_, after)) in cases.iter().enumerate() {
        assert_eq!(&std::fs::read(world.repo.join(name.to_string())).unwrap(), after);
    }
    world.sh("test -L 0 && test -x real");
    assert_eq!(xattr::get(world.repo.join("real"), "user.label").ok().flatten(), label);
}

#[test]
fn a_rejected_patch_changes_nothing_and_its_failed_hunk_can_be_resent() {
    let world = World::new(&[("a.txt", "one\n"), ("b.txt", "same\nx\nsame\n")]);
    let both = patch("*** Update File: a.txt\n@@\n-one\n+ONE\n*** Update File: b.txt\n@@\n-same\n+other");
    let steps = vec![read("a.txt"), read("b.txt"), both];
    has(&world.exec(steps.clone(), &[]).ends(1, "not_run").model.results()[2], &["b.txt", "lines 1, 3"]);
    assert_eq!(world.sh("git status --porcelain"), "");
    world.exec([steps, vec![patch("*** Update File: b.txt\n@@\n x\n-same\n+other")]].concat(), &[]).ends(0, "not_run");
    assert_eq!(world.text("a.txt") + &world.text("b.txt"), "ONE\nsame\nx\nother\n");
}

#[test]
fn an_edit_needs_a_read_and_never_overwrites_the_user() {
    let world = World::new(&[("a.txt", &numbered_lines())]);
    let save = |text: String, then: Step| {
        let path = world.repo.join("a.txt");
        decide(move |_| {
            std::fs::write(&path, &text).unwrap();
            then.clone()
        })
    };
    let lines = |start: u32| {
        call("edit_lines", json!({"edits": [{"path": "a.txt", "start": start, "end": start, "text": "new\n"}]}))
    };
    has(&world.exec(vec![replace("a.txt", "line 3", "x")], &[]).model.results()[0], &["not read", "3\tline 3"]);
    let mine = format!("mine\n{}", numbered_lines().replace("line 30\n", "mine too\n"));
    let run = world.exec(vec![read("a.txt"), save(mine.clone(), lines(20)), lines(30)], &[]);
    assert_eq!(world.text("a.txt"), mine.replace("line 20\n", "new\n"));
    has(run.model.sent(), &["Changed on disk", "have changed since you read them"]);
}

#[test]
fn a_patch_through_the_shell_is_reviewed_like_any_other_and_new_syntax_errors_are_told() {
    let world = World::new(&[("sub/a.py", "x = 1\n")]);
    let heredoc = shell(
        "cd sub && apply_patch <<'E'\n*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = (1\n*** End Patch\nE",
    );
    world.exec(vec![shell("cat sub/a.py"), heredoc.clone()], &["--mode", "default"]).ends(3, "not_run");
    has(
        &world.exec(vec![shell("cat sub/a.py"), heredoc], &[]).model.results()[1],
        &["Applied", "syntax error at line 1"],
    );
}

#[test]
fn undo_covers_commands_spares_later_work_and_can_be_redone() {
    let world = World::without_git(&[
        ("a.txt", &numbered_lines()),
        ("gone.txt", "keep\n"),
        (".gitignore", "*.log\n"),
        ("x.log", "old\n"),
    ]);
    let steps = vec![
        read("a.txt"),
        replace("a.txt", "line 3", "theirs"),
        shell("rm gone.txt; mkdir new; echo x > new/made.txt; echo y > x.log"),
    ];
    assert_eq!(
        world.exec(steps, &["--mode", "bypass"]).report()["files_changed"],
        json!(["a.txt", "gone.txt", "new/made.txt"])
    );
    world.write("a.txt", world.text("a.txt").replace("line 35", "mine"));
    has(world.cli(&["undo"]).out, &["Not restored: x.log"]);
    assert_eq!(
        (world.text("a.txt"), world.text("gone.txt"), world.exists("new")),
        (numbered_lines().replace("line 35", "mine"), "keep\n".into(), false)
    );
    assert!(world.cli(&["undo", "--redo"]).code == 0 && world.exists("new/made.txt"));
    world.write("a.txt", world.text("a.txt").replace("theirs", "overlap"));
    assert!(world.cli(&["undo"]).code == 3 && world.exists("new/made.txt"));
}

#[test]
fn undo_keeps_the_only_copy_of_a_moved_ignored_file_and_covers_tracked_ignored_ones() {
    let world = World::new(&[(".gitignore", "data/\nlib/\n"), ("data/app.csv", "1\n"), ("lib/k.txt", "1\n")]);
    world.sh("git add -f lib && git commit -qm lib");
    world.exec(vec![shell("mv data fixtures; echo 2 > lib/k.txt")], &["--mode", "bypass"]);
    has(world.cli(&["undo"]).out, &["fixtures/app.csv"]);
    assert_eq!(
        world.text("fixtures/app.csv") + &world.text("lib/k.txt") + &world.sh("git diff --cached; git stash list"),
        "1\n1\n"
    );
}

#[test]
fn a_command_that_is_killed_midway_can_be_undone() {
    let world = World::new(&[("a.txt", "good\n")]);
    let model = Model::start(vec![shell("echo bad > a.txt; sleep 51")], "");
    let mut child = world.spawn(&model, &["exec", "Go."]);
    until("the change to be recorded", || world.stored().contains("\"by\":\"command\""));
    child.kill().and_then(|()| child.wait()).unwrap();
    until("the command to end", || !world.has_process("sleep"));
    has(world.cli(&["undo"]).out, &["a.txt", "cut off"]);
    assert_eq!(world.text("a.txt"), "good\n");
}

#[test]
fn an_edit_or_undo_never_strays_into_a_double_of_its_line() {
    let old = "def load():\n    return None\n";
    let users = "def load():\n    return 1\n\ndef save():\n    return None\n";
    let world = World::new(&[("io.py", old)]);
    let file = world.repo.join("io.py");
    let after_a_save = decide(move |_| {
        std::fs::write(&file, users).unwrap();
        patch("*** Update File: io.py\n@@\n def load():\n-    return None\n+    return 2")
    });
    has(&world.exec(vec![read("io.py"), after_a_save], &[]).model.results()[1], &["have changed since you read them"]);
    assert_eq!(world.text("io.py"), users);

    let world = World::new(&[("io.py", "def load():\n    pass\n")]);
    world.exec(vec![read("io.py"), replace("io.py", "    pass", "    return None")], &[]);
    world.write("io.py", users);
    assert_eq!((world.cli(&["undo"]).code, world.text("io.py").as_str()), (3, users));
}

#[test]
fn undo_covers_an_ended_background_command_and_keeps_what_came_out_of_ignored_data() {
    let world = World::new(&[(".gitignore", "data\n"), ("data/raw/a.csv", "1\n"), ("b.txt", "b\n")]);
    let written = world.repo.join("b.txt");
    let later = json!({"command": "sleep 0.6; echo c > b.txt", "background": true});
    let once_it_has_ended = decide(move |_| {
        until("the write", || std::fs::read(&written).unwrap() == b"c\n");
        std::thread::sleep(std::time::Duration::from_millis(200));
        read("b.txt")
    });
    world.exec(vec![shell("mv data/raw/a.csv a.csv"), call("shell", later), once_it_has_ended], &[]);
    has(world.cli(&["undo"]).out, &["a.csv (moved from an ignored place"]);
    assert_eq!([world.text("a.csv"), world.text("b.txt")], ["1\n", "b\n"]);
}
