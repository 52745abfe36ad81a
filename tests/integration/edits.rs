//! Edits keep what they do not change, and never overwrite the user's work.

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
    has(run.model.sent(), &["Changed on disk", "have changed since they were read"]);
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
fn an_edit_or_undo_never_strays_into_a_double_of_its_line() {
    let old = "def load():\n    return None\n";
    let users = "def load():\n    return 1\n\ndef save():\n    return None\n";
    let world = World::new(&[("io.py", old)]);
    let file = world.repo.join("io.py");
    let after_a_save = decide(move |_| {
        std::fs::write(&file, users).unwrap();
        patch("*** Update File: io.py\n@@\n def load():\n-    return None\n+    return 2")
    });
    has(&world.exec(vec![read("io.py"), after_a_save], &[]).model.results()[1], &["have changed since they were read"]);
    assert_eq!(world.text("io.py"), users);

    let world = World::new(&[("io.py", "def load():\n    pass\n")]);
    world.exec(vec![read("io.py"), replace("io.py", "    pass", "    return None")], &[]);
    world.write("io.py", users);
    assert_eq!((world.cli(&["undo"]).code, world.text("io.py").as_str()), (3, users));
}
