//! Runs real commands in real repositories, and checks that undo gives back every byte.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use tokio_util::sync::CancellationToken;

use crate::config::Home;
use crate::edit::{ChangeLog, Content, Direction, WriteScope};
use crate::workspace::{Workspace, entries};

/// So many files that git's index is relied on, and the files are not simply hashed.
const MANY_FILES: &str = "mkdir many && for n in $(seq 1100); do echo \"file $n\" > many/$n.txt; done";
/// The pause keeps the index entries from being racy.
const COMMIT: &str = "sleep 0.05 && git add -A && git commit -qm all";

struct Project {
    folder: tempfile::TempDir,
    /// The workspace, relative to the folder.
    root: &'static str,
}

impl Project {
    /// Runs `setup` in a new repository.
    fn new(setup: &[&str]) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), root: "repo" };
        std::fs::create_dir(project.path("repo")).unwrap();
        project.sh(&format!("git init -q && {}", setup.join(" && ")));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn sh(&self, script: &str) {
        let config = "'user.name=a' 'user.email=a@example.com' 'protocol.file.allow=always' 'maintenance.auto=false'";
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path(self.root));
        let output = shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_PARAMETERS", config).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// A change log whose snapshot has been taken.
    fn track(&self) -> ChangeLog {
        let workspace = Workspace::new(&self.path(self.root), &[], &Home::at(&self.path("state")));
        let mut log = ChangeLog::open(&workspace, &self.path("state")).unwrap().0;
        log.begin_turn("session", "task");
        log.start_tracking(|| {}, &CancellationToken::new()).unwrap();
        log
    }

    fn copies(&self) -> usize {
        entries(&self.path("state/blobs")).count()
    }

    fn run(&self, log: &mut ChangeLog, command: &str, scope: WriteScope) {
        log.sync_user_changes();
        log.begin_command(command, scope).unwrap();
        self.sh(command);
        assert!(log.end_command(false).error.is_none());
    }

    /// Runs a command that names no file, undoes it, and asserts that the files are as before.
    fn assert_undone(&self, mut log: ChangeLog, command: &str, scope: WriteScope) {
        let before = contents(&self.path(self.root), false);
        self.run(&mut log, command, scope);
        assert!(contents(&self.path(self.root), false) != before, "the command changed nothing");
        let plan = log.plan(Direction::Undo).unwrap().unwrap();
        log.reverse(&plan).unwrap();
        let after = contents(&self.path(self.root), false);
        let differing: Vec<_> =
            before.keys().chain(after.keys()).filter(|at| before.get(*at) != after.get(*at)).collect();
        assert!(differing.is_empty(), "{differing:?}\n{}", plan.outcome());
    }
}

/// The scope of a command in the sandbox, which keeps it out of git's folder.
fn sandboxed() -> WriteScope {
    WriteScope { may_write_git: false, ..WriteScope::default() }
}

fn contents(root: &Path, with_git: bool) -> BTreeMap<PathBuf, Content> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).filter_entry(move |entry| with_git || entry.file_name() != ".git");
    walk.build().flatten().map(|entry| (entry.path().to_owned(), Content::read(entry.path()).unwrap())).collect()
}

#[test]
fn only_what_git_does_not_hold_is_copied_and_the_repository_is_not_written() {
    let project = Project::new(&[MANY_FILES, COMMIT, "echo mine > many/1.txt && echo new > untracked.txt"]);
    let git_before = contents(&project.path("repo/.git"), true);
    let log = project.track();
    assert_eq!(project.copies(), 2);
    project.assert_undone(log, "echo x | tee many/1.txt many/2.txt && rm untracked.txt many/3.txt", sandboxed());
    assert!(contents(&project.path("repo/.git"), true) == git_before);
}

#[test]
fn a_copied_repository_with_an_outdated_index_needs_no_copies() {
    let mut project = Project::new(&[MANY_FILES, COMMIT, "cp -r . ../copy"]);
    project.root = "copy";
    let log = project.track();
    assert_eq!(project.copies(), 0);
    project.assert_undone(log, "rm many/1*", sandboxed());
}

#[test]
fn converted_files_come_back_with_their_own_bytes_and_no_filter_is_run() {
    let project = Project::new(&[
        MANY_FILES,
        "git config filter.flip.clean 'touch ../filter-ran; tr a-z A-Z' && git config filter.flip.smudge 'tr A-Z a-z'",
        r"printf '* text=auto\n*.flip filter=flip\n*.id ident\n' > .gitattributes",
        r"printf 'a\r\nb\r\n' > crlf && printf 'a\r\nb\n' > mixed && echo Mixed > a.flip && echo '$Id: 1 $' > a.id",
        COMMIT,
        "rm ../filter-ran",
    ]);
    let log = project.track();
    assert_eq!(project.copies(), 4);
    project.assert_undone(log, "rm crlf mixed a.flip a.id many/1.txt", sandboxed());
    assert!(!project.path("filter-ran").exists());
}

#[test]
fn autocrlf_keeps_no_line_ending_from_coming_back() {
    let mixed = r"git config core.autocrlf input && printf 'a\r\nb\n' > mixed";
    let project = Project::new(&[MANY_FILES, mixed, COMMIT]);
    project.assert_undone(project.track(), "rm mixed", sandboxed());
}

#[test]
fn a_file_that_was_checked_out_with_crlf_under_other_settings_comes_back_so() {
    let checkout = "rm many/1.txt && git -c core.autocrlf=true checkout many/1.txt && sleep 0.05 && touch .git/index";
    let project = Project::new(&[MANY_FILES, COMMIT, checkout]);
    project.assert_undone(project.track(), "rm many/1.txt", sandboxed());
}

#[test]
fn changes_that_git_is_told_to_overlook_come_back() {
    let project = Project::new(&[
        MANY_FILES,
        COMMIT,
        "git update-index --assume-unchanged many/1.txt && git update-index --skip-worktree many/2.txt",
        "echo 'mine 1' > many/1.txt && echo 'mine 2' > many/2.txt",
    ]);
    project.assert_undone(project.track(), "rm many/1.txt many/2.txt", sandboxed());
}

#[test]
fn a_command_that_deletes_loose_objects_with_the_files_can_be_undone() {
    let project = Project::new(&[MANY_FILES, COMMIT]);
    project.assert_undone(project.track(), "rm -rf .git many/1*", WriteScope::default());
}

#[test]
fn a_command_that_discards_packed_objects_with_the_files_can_be_undone() {
    let project = Project::new(&[MANY_FILES, COMMIT, "git gc -q"]);
    let rewrite = "git rm -q many/1* && git commit -q --amend -m less && git reflog expire --expire=now --all";
    project.assert_undone(project.track(), &format!("{rewrite} && git gc -q --prune=now"), WriteScope::default());
    assert!(project.copies() < 300, "only the removed files are copied");
}

#[test]
fn a_file_that_git_has_let_go_of_is_copied_before_the_next_command() {
    let project = Project::new(&[MANY_FILES, COMMIT]);
    let log = project.track();
    project.sh("git rm -q --cached many/1.txt && git commit -q --amend -m less");
    project.sh("git reflog expire --expire=now --all && git gc -q --prune=now");
    project.assert_undone(log, "rm many/1.txt", sandboxed());
}

#[test]
fn old_content_outlasts_the_repository() {
    let project = Project::new(&[MANY_FILES, COMMIT]);
    let mut log = project.track();
    project.run(&mut log, "rm many/1.txt", sandboxed());
    project.sh("rm -rf .git");
    log.reverse(&log.plan(Direction::Undo).unwrap().unwrap()).unwrap();
    assert_eq!(std::fs::read(project.path("repo/many/1.txt")).unwrap(), b"file 1\n");
}

#[test]
fn the_files_of_a_submodule_and_of_a_nested_repository_come_back() {
    let few_files = "for n in $(seq 20); do echo $PWD $n > $n.txt; done";
    let project = Project::new(&[
        &format!("git init -q ../library && (cd ../library && {few_files} && {COMMIT})"),
        &format!("git submodule -q add ../library sub && {COMMIT}"),
        &format!("git init -q nested && (cd nested && {few_files} && {COMMIT})"),
    ]);
    let log = project.track();
    assert_eq!(project.copies(), 20, "the submodule's objects are safe in the outer repository");
    project.assert_undone(log, "rm -rf sub nested", sandboxed());
}

#[test]
fn a_subfolder_of_a_linked_worktree_relies_on_git_too() {
    let mut project = Project::new(&[MANY_FILES, COMMIT, "git worktree add -q ../linked"]);
    project.root = "linked/many";
    let log = project.track();
    assert_eq!(project.copies(), 0);
    project.assert_undone(log, "rm 1*", sandboxed());
}

#[test]
fn a_sha256_repository_is_relied_on_too() {
    let project = Project::new(&["rm -rf .git && git init -q --object-format=sha256", MANY_FILES, COMMIT]);
    let log = project.track();
    assert_eq!(project.copies(), 0);
    project.assert_undone(log, "rm many/1.txt", sandboxed());
}

#[test]
fn modes_links_and_odd_names_come_back() {
    let project = Project::new(&[
        "mkdir -m 700 private && mkdir sealed && echo a > private/a && echo b > sealed/b && chmod 444 sealed/b",
        "chmod 555 sealed && ln -s private link && echo c > 'two\nlines' && echo d > tool && chmod 755 tool",
        COMMIT,
    ]);
    let command = "chmod -R u+w sealed && rm -r private sealed link two* && chmod 644 tool && ln -s tool private";
    project.assert_undone(project.track(), command, sandboxed());
    project.sh("chmod u+w sealed");
}

#[test]
fn a_file_that_a_command_both_ignores_and_changes_comes_back() {
    let project = Project::new(&["mkdir notes && echo a > notes/a && echo old > old.db && echo '*.db' > .gitignore"]);
    project.assert_undone(project.track(), "echo notes > .gitignore && echo b > notes/a", sandboxed());
}

#[test]
fn a_change_without_a_copy_leaves_the_state_before_the_turn_partly_unknown() {
    let project = Project::new(&["truncate -s 17M large.bin && echo a > dev.db && echo '*.db' > .gitignore"]);
    let mut log = project.track();
    for (command, is_known) in [("echo b > new.txt", true), ("rm large.bin", false), ("echo b > dev.db", false)] {
        log.begin_turn("session", command);
        project.run(&mut log, command, sandboxed());
        assert_eq!(log.is_baseline_complete(), is_known, "{command}");
        assert_eq!(log.plan(Direction::Undo).unwrap().unwrap().lost.is_empty(), is_known, "{command}");
    }
}

#[test]
fn an_interrupt_stops_the_first_copy() {
    let project = Project::new(&[MANY_FILES]);
    let workspace = Workspace::new(&project.path("repo"), &[], &Home::at(&project.path("state")));
    let mut log = ChangeLog::open(&workspace, &project.path("state")).unwrap().0;
    let cancel = CancellationToken::new();
    cancel.cancel();
    assert!(log.start_tracking(|| {}, &cancel).is_err() && !log.is_tracking());
    assert_eq!(project.copies(), 0);
}
