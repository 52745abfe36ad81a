//! Seeded properties of the edit engine, and a replay of real changes.

use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{ChangeLog, Content, Direction, FileEdit, Patch, Planner, Proposal, SeenFiles};
use crate::config::Home;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

fn temporary_workspace() -> (tempfile::TempDir, Workspace) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap().join("work");
    std::fs::create_dir(&root).unwrap();
    let workspace = Workspace::new(&root, &[], &Home::at(&root.with_file_name("state")));
    (folder, workspace)
}

fn file(bytes: &[u8]) -> Content {
    Content::Absent.with_bytes(bytes)
}

/// Plans the unified diff of the two as a patch, with more context each time that it is refused as ambiguous.
fn replay(workspace: &Workspace, old: &str, new: &str) -> Option<Vec<u8>> {
    let path = workspace.root.join("f");
    let mut seen = SeenFiles::default();
    std::fs::write(&path, old).unwrap();
    seen.record(&path, old.as_bytes().into(), []);
    [3, 12, 100_000].into_iter().find_map(|context| {
        let diff = similar::TextDiff::from_lines(old, new).unified_diff().context_radius(context).to_string();
        let patch = Patch::parse(&format!("*** Begin Patch\n*** Update File: f\n{diff}*** End Patch")).ok()?;
        let proposal = Planner { workspace, redactor: &Redactor::default(), seen: &mut seen, may_show: &|_| true }
            .plan_patch(&patch)
            .ok()?;
        Some(proposal.files.first().map_or(old.into(), |file| file.after.bytes().unwrap().to_vec()))
    })
}

fn text() -> impl Strategy<Value = String> {
    let line = prop::sample::select(&["a", "b", "c", "", "  a", "}", "é", "@@ x", "-", "+"][..]);
    (vec(line, 0..25), any::<bool>()).prop_map(|(lines, ends)| lines.join("\n") + if ends { "\n" } else { "" })
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop::sample::select(vec![&b"a\n"[..], b"b\n", b"c\r\n", b"\n", b"\xe9", b"\xef\xbb\xbf", b"d", b"\0"]), 0..30)
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_diff_applied_gives_exactly_the_target(old in text(), new in text()) {
        prop_assume!(old != new);
        prop_assert_eq!(replay(&temporary_workspace().1, &old, &new).map(|bytes| String::from_utf8(bytes).unwrap()), Some(new));
    }

    #[test]
    fn any_subset_of_hunks_gives_the_right_file(changes in vec((0..3_usize, 0..3_usize, any::<bool>()), 1..8), ending in "\r?\n") {
        let changes: Vec<_> = changes.into_iter().filter(|(gone, come, _)| gone + come > 0).collect();
        let lines = |label: &str, at: usize, count: usize| (0..count).map(|n| format!("{label} {at} {n}{ending}")).collect::<String>();
        let version = |applies: &dyn Fn(bool) -> bool| {
            let block = |(at, (gone, come, ticked)): (usize, &(usize, usize, bool))| lines("kept", at, 4) + &if applies(*ticked) { lines("new", at, *come) } else { lines("old", at, *gone) };
            file(changes.iter().enumerate().map(block).collect::<String>().as_bytes())
        };
        let edit = FileEdit::new("f".into(), version(&|_| false), version(&|_| true));
        prop_assert_eq!(edit.accepted_part(&changes.iter().map(|change| change.2).collect::<Vec<_>>()).after, version(&|ticked| ticked));
    }

    #[test]
    fn apply_then_undo_is_the_identity(files in vec((prop::option::of(bytes()), prop::option::of(bytes())), 1..4)) {
        let (_folder, workspace) = temporary_workspace();
        let content = |bytes: &Option<Vec<u8>>| bytes.as_deref().map_or(Content::Absent, file);
        let edits: Vec<FileEdit> = files.iter().enumerate().map(|(at, (old, new))| FileEdit::new(workspace.root.join(at.to_string()), content(old), content(new))).collect();
        edits.iter().for_each(|edit| edit.before.write(&edit.path).unwrap());
        let mut change_log = ChangeLog::open(&workspace, &workspace.own_folders[1]).unwrap().0;
        change_log.begin_turn("session", "task");
        change_log.apply(&Proposal { files: edits.clone(), notes: Vec::new() }).unwrap();
        for direction in [Direction::Undo, Direction::Redo] {
            change_log.plan(direction).unwrap().into_iter().for_each(|reversal| change_log.reverse(&reversal).unwrap());
            for edit in &edits {
                prop_assert_eq!(&Content::read(&edit.path).unwrap(), if direction == Direction::Undo { &edit.before } else { &edit.after });
            }
        }
    }
}

#[test]
fn the_parser_and_the_planner_never_panic() {
    let pieces = [
        "*** Begin Patch\n",
        "*** End Patch\n",
        "*** Update File: f\n",
        "*** Add File: g\n",
        "*** Delete File: f\n",
        "*** Move to: h\n",
        "*** End of File\n",
        "@@",
        "@@ a\n",
        "\n",
        "\n",
        " a\n",
        "-a\n",
        "+é\n",
        "-",
        " ",
        "\\ No newline\n",
        "\r",
        "é",
        "```",
        "\0",
    ];
    let (_folder, workspace) = temporary_workspace();
    let mut random = fastrand::Rng::with_seed(1);
    let mut planned = 0;
    let path = workspace.root.join("f");
    let mut seen = SeenFiles::default();
    std::fs::write(&path, "a\n\né\n a").unwrap();
    seen.record(&path, std::fs::read(&path).unwrap().into(), []);
    for round in 0..20_000 {
        let body: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let source =
            if round % 4 == 0 { body } else { format!("*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch") };
        let Ok(patch) = Patch::parse(&source) else { continue };
        let redactor = Redactor::default();
        let mut planner = Planner { workspace: &workspace, redactor: &redactor, seen: &mut seen, may_show: &|_| true };
        if planner.plan_patch(&patch).is_ok() {
            planned += 1;
        }
    }
    assert!(planned > 100);
}

#[test]
#[ignore = "needs the crates that the build has downloaded"]
fn changes_between_published_versions_of_crates_replay_exactly() {
    let cargo = std::env::var_os("CARGO_HOME").map_or(std::env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    let mut crates: Vec<PathBuf> =
        glob::glob(&format!("{}/registry/src/*/*", cargo.display())).unwrap().flatten().collect();
    crates.sort();
    let name =
        |folder: &Path| crate::text::pattern!(r"-\d+\.\d+\.\d+.*").replace(&folder.to_string_lossy(), "").into_owned();
    let (_folder, workspace) = temporary_workspace();
    let mut replayed = 0;
    for pair in crates.windows(2).filter(|pair| name(&pair[0]) == name(&pair[1])) {
        for entry in ignore::Walk::new(&pair[0]).flatten() {
            let read = |path: &Path| {
                std::fs::read_to_string(path)
                    .ok()
                    .filter(|text| text.len() < 60_000 && !text.contains(['\r', '\0', '\u{feff}']))
            };
            let counterpart = pair[1].join(entry.path().strip_prefix(&pair[0]).unwrap());
            let Some((old, new)) = read(entry.path()).zip(read(&counterpart)) else { continue };
            if old == new {
                continue;
            }
            assert!(replay(&workspace, &old, &new) == Some(new.into_bytes()), "{}", entry.path().display());
            replayed += 1;
        }
    }
    println!("{replayed} changes replayed");
    assert!(replayed >= 500);
}
