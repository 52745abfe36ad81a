//! An approved program gets what it needs, and nothing beside it does.

use std::process::Command;

use super::Project;
use crate::config::Home;
use crate::exec::Purpose::{self, GitSettings, Logins, Signing, WholeTree};
use crate::policy::Ruling::{Allow, Ask, Classify, Confirm, Deny};
use crate::policy::{Decision, Reason};
use crate::protocol::Mode;
use crate::workspace::Workspace;

/// A repository with an SSH remote. The branch `topic` changes `a.txt`, and `theirs` is only on the remote.
fn repository(more_setup: &str) -> Project {
    let mut project = Project::new();
    let root = project.workspace.root.clone();
    let setup = "git init -qb main && git config user.name Test && git config user.email test@example.com
        git config commit.gpgsign false && git config tag.gpgsign false && git config push.autosetupremote false
        git add . && git commit -qm start && git switch -qc topic && echo y > a.txt && git commit -qam topic
        git switch -q main && git remote add origin git@example.invalid:shop.git
        git update-ref refs/remotes/origin/theirs topic";
    let status =
        Command::new("sh").args(["-ec", &format!("{setup}\n{more_setup}")]).current_dir(&root).status().unwrap();
    assert!(status.success());
    project.workspace = Workspace::new(&root, &[], &Home::at(&root.join("state")));
    project
}

fn started_in_src(mut project: Project) -> Project {
    let root = &project.workspace.root;
    project.workspace = Workspace::new(&root.join("src"), &[], &Home::at(&root.join("state")));
    project
}

/// What the programs of the command get once the user has approved it.
fn purposes(project: &Project, command: &str) -> Vec<Purpose> {
    let grants = project.decision(command, Mode::Bypass, &[], &[]).confinement.grants;
    grants.into_iter().flat_map(|grant| grant.purposes).collect()
}

fn in_auto_mode(project: &Project, command: &str, allow: &[&str]) -> Decision {
    project.decision(command, Mode::Auto, allow, &[])
}

fn words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap()
}

#[test]
fn git_gets_only_what_this_repository_makes_it_need() {
    let project = repository("");
    for (command, expected) in [
        ("git commit -m x", &[][..]),
        ("git commit -S -m x", &[Signing]),
        ("git switch topic", &[]),
        ("git switch -c new", &[]),
        ("git switch theirs", &[GitSettings]),
        ("git checkout -b new origin/theirs", &[GitSettings]),
        ("git branch -m other", &[GitSettings]),
        ("git fetch", &[Logins]),
        ("git fetch . topic", &[]),
        ("git push -u origin main", &[Logins, GitSettings]),
    ] {
        assert_eq!(purposes(&project, command), expected, "{command}");
    }
}

#[test]
fn whatever_makes_commits_signs_if_the_repository_says_so() {
    let project = repository("git config commit.gpgsign true");
    for command in ["git commit -m x", "git merge topic", "git rebase topic", "git cherry-pick topic"] {
        assert_eq!(purposes(&project, command), [Signing], "{command}");
    }
}

#[test]
fn in_a_subfolder_a_switch_that_changes_files_above_it_asks_first() {
    let project = started_in_src(repository(""));
    assert_eq!(in_auto_mode(&project, "git switch topic", &[]).ruling, Confirm);
    assert_eq!(in_auto_mode(&project, "git switch topic", &["git switch"]).ruling, Allow);
    assert_eq!(purposes(&project, "git switch topic"), [WholeTree]);
    assert_eq!(in_auto_mode(&project, "git switch -c new", &[]).ruling, Allow);
}

#[test]
fn a_switch_that_would_change_a_denied_file_is_denied_before_it_starts() {
    let project = repository("");
    assert_eq!(project.ruling("git switch topic", Mode::Auto, &["git switch"], &["edit:a.txt"]), Deny);
    assert_eq!(project.ruling("git switch topic", Mode::Auto, &[], &["edit:src"]), Allow);
}

#[test]
fn the_rest_of_the_line_gains_nothing_from_a_grant() {
    let decision = in_auto_mode(&repository(""), "./script.sh && git add . && git push", &["git push"]);
    let line = &decision.confinement;
    assert_eq!(decision.ruling, Allow);
    assert!(!line.network && !line.unsandboxed && !line.writes_git && line.revealed.is_empty());
    let names: Vec<&str> = line.grants.iter().map(|grant| grant.name.as_str()).collect();
    assert_eq!(names, ["git push", "git add"]);
}

#[test]
fn a_script_does_not_ride_out_of_the_sandbox_with_a_publish() {
    let decision = in_auto_mode(&Project::new(), "./script.sh && npm publish", &["./script.sh", "npm publish"]);
    assert_eq!(decision.reason, Reason::RidesAlong("`script.sh`".to_owned()));
}

#[test]
fn reading_from_a_server_needs_a_rule_or_the_classifier() {
    let project = repository("");
    assert_eq!(in_auto_mode(&project, "gh pr view 7", &[]).ruling, Classify);
    assert_eq!(in_auto_mode(&project, "git fetch", &["git"]).ruling, Classify);
    assert_eq!(in_auto_mode(&project, "git fetch", &["net:git fetch"]).ruling, Allow);
    assert_eq!(project.ruling("gh pr view 7", Mode::Default, &[], &[]), Ask);
}

#[test]
fn a_rule_gives_nothing_to_git_with_an_option_that_runs_a_program() {
    let project = repository("git config commit.gpgsign true");
    for command in ["git fetch --upload-pack=./x", "git rebase -x ./x topic", "git -c core.sshCommand=./x fetch"] {
        let decision = in_auto_mode(&project, command, &["net:git fetch", "git rebase"]);
        assert!(decision.confinement.grants.is_empty(), "{command}");
        assert!(decision.ruling != Allow || !decision.confinement.unsandboxed, "{command}");
    }
}

#[test]
fn a_grant_matches_the_judged_words_and_no_new_risk() {
    let decision = in_auto_mode(&repository(""), "git push origin \"$(git branch --show-current)\"", &["git push"]);
    let pattern = &decision.confinement.grants[0].pattern;
    assert!(pattern.matches(&words("git push origin main")));
    for other in ["git push other main", "git push origin --force", "git push origin --exec=./x", "git fetch origin"] {
        assert!(!pattern.matches(&words(other)), "{other}");
    }
}

#[test]
fn switching_off_the_editor_does_not_take_a_command_out_of_its_rule() {
    let project = repository("");
    for command in ["GIT_EDITOR=true git rebase --continue", "git -c core.editor=true rebase --continue"] {
        assert_eq!(in_auto_mode(&project, command, &["git rebase"]).ruling, Allow, "{command}");
    }
    assert_eq!(in_auto_mode(&project, "GIT_EDITOR=./x git rebase --continue", &["git rebase"]).ruling, Confirm);
}

#[test]
fn the_prompt_says_what_git_gets() {
    let explanation = in_auto_mode(&repository(""), "git push -u origin main", &[]).explanation();
    for phrase in ["`git push`", "logins and ssh-agent", "branch settings"] {
        assert!(explanation.contains(phrase), "{explanation}");
    }
}

#[test]
fn a_deny_rule_keeps_git_inside_the_sandbox() {
    assert_eq!(repository("").ruling("git push", Mode::Bypass, &[], &["unsandboxed:git"]), Deny);
}
