//! Git and `gh` get what an approved command needs, and nothing that runs beside them does.
//!
//! Each test runs with the strongest sandbox of the machine, and with the one that needs no namespaces. Keys, logins
//! and servers are the test's own.

use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::model::*;
use crate::world::*;

const SANDBOXES: [&str; 2] = ["auto", "landlock"];
/// Prints the stand-ins for the user's logins, if it can read them.
const PEEK: &str = "#!/bin/sh\ncat ~/.ssh/notes ~/.config/gh/hosts.yml\necho peeked\n";

/// A server that ends with the test.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A repository in which `topic` changes the files of `main` from "one" to "two". It has a bare `origin` beside it.
fn repository() -> World {
    let mut world = World::new(&[
        ("web/app.txt", "one\n"),
        ("api/app.txt", "one\n"),
        ("peek.sh", PEEK),
        ("../.ssh/notes", "heron\n"),
        ("../.config/gh/hosts.yml", "egret\n"),
    ]);
    world.sh("git switch -qc topic && echo two | tee web/app.txt > api/app.txt && git commit -qam topic && git switch -q main
        git clone -q --bare . ../origin.git && git remote add origin ~/origin.git && git fetch -q origin");
    let tools = world.repo.with_file_name("bin");
    world.env[0].1 = format!("{}:{}", tools.display(), world.env[0].1);
    world
}

fn write_script(world: &World, name: &str, body: &str) {
    world.write(name, format!("#!/bin/sh\n{body}\n"));
    world.sh(&format!("chmod +x {name}"));
}

/// Runs the commands in auto mode with these rules, and returns what the model is told of them.
fn run(world: &World, sandbox: &str, commands: &[&str], rules: &[&str]) -> String {
    let mut flags = vec!["--sandbox", sandbox];
    flags.extend(rules.iter().flat_map(|rule| ["--allow", rule]));
    world.exec(commands.iter().map(|command| shell(command)).collect(), &flags).model.results().join("\n")
}

/// Starts an ssh-agent that holds the only copy of a new key. The public half is `~/key.pub`.
fn start_agent(world: &mut World) -> Daemon {
    let socket = world.repo.with_file_name("agent");
    let agent = Command::new("ssh-agent").arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap();
    let agent = Daemon(agent);
    until("ssh-agent", || socket.exists());
    world.env.push(("SSH_AUTH_SOCK".to_owned(), socket.display().to_string()));
    world.sh("ssh-keygen -qt ed25519 -N '' -f ~/key && ssh-add -q ~/key && rm ~/key");
    agent
}

/// Serves `origin` over SSH on loopback, to the agent's key alone.
fn start_sshd(world: &World) -> Daemon {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let home = world.repo.parent().unwrap().display();
    // Without PAM, root's locked password would keep it out; with PAM, only root can run the server.
    let uses_pam = if world.sh("id -u") == "0\n" { "yes" } else { "no" };
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/key.pub\nPidFile none\n\
         StrictModes no\nPasswordAuthentication no\nUsePAM {uses_pam}\nKbdInteractiveAuthentication no\n"
    );
    world.write("../sshd_config", config);
    world.sh(&format!(
        "ssh-keygen -qt ed25519 -N '' -f ~/host && echo \"[127.0.0.1]:{port} $(cat ~/host.pub)\" > ~/.ssh/known_hosts
        git config --global core.sshCommand 'ssh -F none -o UserKnownHostsFile={home}/.ssh/known_hosts'
        git remote set-url origin ssh://127.0.0.1:{port}{home}/origin.git"
    ));
    let sshd =
        Daemon(Command::new("/usr/sbin/sshd").args(["-D", "-f", &format!("{home}/sshd_config")]).spawn().unwrap());
    until("sshd", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    sshd
}

#[test]
fn started_in_a_subfolder_switch_stash_merge_and_rebase_change_the_whole_tree() {
    for sandbox in SANDBOXES {
        let mut world = repository();
        world.sh(
            "git switch -qc side && echo side > side.txt && git add . && git commit -qm side && git switch -q main",
        );
        world.repo.push("web");
        has(run(&world, sandbox, &["git switch topic"], &[]), &["Refused", "--allow 'git switch'"]);
        assert_eq!(world.sh("git status -sb"), "## main\n");

        world.write("../side.txt", "mine\n");
        let commands = [
            "git stash -u",
            "git switch side",
            "git rebase topic",
            "git switch main",
            "git merge topic",
            "git stash pop",
        ];
        let results = run(&world, sandbox, &commands, &["git stash", "git switch", "git rebase", "git merge"]);
        assert_eq!(world.sh("git status -sb"), "## main\n?? ../side.txt\n", "{results}");
        assert_eq!(world.text("../api/app.txt"), "two\n");
        assert_eq!(world.sh("git log --format=%s side"), "side\ntopic\nstart\n");
    }
}

#[test]
fn a_switch_to_a_remote_branch_sets_its_upstream_and_is_no_risk() {
    for sandbox in SANDBOXES {
        let world = repository();
        world.sh("git branch -qD topic");
        let run = world.exec(vec![shell("git switch topic")], &["--sandbox", sandbox, "--allow", "git switch"]);
        assert_eq!(world.sh("git status -sb"), "## topic...origin/topic\n", "{:?}", run.model.results());
        lacks(&run.report()["risks"], &["git switch"]);
    }
}

#[test]
fn a_rebase_is_continued_with_the_commits_own_message() {
    for sandbox in SANDBOXES {
        let world = repository();
        world.sh("echo three > web/app.txt && git commit -qam three && git switch -q topic && ! git rebase main");
        let results =
            run(&world, sandbox, &["echo both > web/app.txt && git add . && git rebase --continue"], &["git rebase"]);
        assert_eq!(world.sh("git log --format=%s"), "topic\nthree\nstart\n", "{results}");
    }
}

#[test]
fn a_commit_in_a_linked_worktree_works() {
    for sandbox in SANDBOXES {
        let mut world = repository();
        world.sh("git worktree add -q ../linked topic");
        world.repo.set_file_name("linked");
        let results = run(&world, sandbox, &["touch new && git add new && git commit -m linked"], &["git commit"]);
        assert_eq!(world.sh("git log -1 --format=%s"), "linked\n", "{results}");
    }
}

#[test]
fn git_reads_work_where_a_filter_keeps_scratch_files() {
    for sandbox in SANDBOXES {
        let world = repository();
        world.write(".git/info/attributes", "*.txt filter=store\n");
        world.sh("git config filter.store.clean 'mkdir -p .git/store && tee .git/store/last' && git config filter.store.required true");
        world.write("web/app.txt", "changed\n");
        let results = run(&world, sandbox, &["git diff --stat", "sh peek.sh; git diff --stat"], &[]);
        assert_eq!(results.matches("1 file changed").count(), 2, "{results}");
    }
}

#[test]
fn gh_finds_its_login_and_a_script_in_the_same_line_does_not() {
    for sandbox in SANDBOXES {
        let world = repository();
        write_script(&world, "../bin/gh", "grep -q egret ~/.config/gh/hosts.yml && echo \"signed in: $*: $(cat)\"");
        world.write("ride.sh", "gh auth token\n");
        let line = "echo piped | gh pr view 7 | tr a-z A-Z; sh peek.sh; sh ride.sh";
        let results = run(&world, sandbox, &[line], &["net:gh pr view"]);
        has(&results, &["SIGNED IN: PR VIEW 7: PIPED", "peeked"]);
        lacks(&results, &["egret", "heron", "signed in"]);
    }
}

#[test]
fn a_granted_programs_exit_code_reaches_the_line() {
    let world = repository();
    write_script(&world, "../bin/gh", "exit 8");
    has(run(&world, "auto", &["timeout 50 gh pr checks; echo code-$?"], &["net:gh pr checks"]), &["code-8"]);
}

#[test]
fn a_granted_program_ends_with_the_session() {
    let world = repository();
    write_script(&world, "../bin/gh", "touch started; exec sleep 57");
    world.exec(
        vec![shell("gh run watch & until [ -e started ]; do sleep 0.1; done; kill -0 $!")],
        &["--mode", "bypass"],
    );
    assert!(world.exists("started"));
    until("the program to end", || !world.has_process("57"));
}

#[test]
fn a_variable_that_a_script_sets_stops_a_granted_program() {
    let world = repository();
    write_script(&world, "../bin/gh", "echo \"host is ${GH_HOST:-usual}\"");
    world.write("env.sh", "export GH_HOST=other\n");
    let steps = vec![shell(". ./env.sh && gh pr view"), shell("GH_HOST=named gh pr view")];
    let results = world.exec(steps, &["--mode", "bypass"]).model.results();
    has(&results[0], &["GH_HOST was set"]);
    has(&results[1], &["host is named"]);
}

#[test]
fn a_cloud_tool_sees_its_own_login_and_stays_in_the_sandbox() {
    for sandbox in SANDBOXES {
        let world = repository();
        world.write("../.kube/config", "plover\n");
        write_script(&world, "../bin/kubectl", "cat ~/.kube/config; sh peek.sh; touch ~/escaped");
        let results = run(&world, sandbox, &["kubectl get pods"], &["net:kubectl get"]);
        has(&results, &["plover"]);
        lacks(&results, &["heron"]);
        assert!(!world.exists("../escaped"));
    }
}

#[test]
fn a_hook_runs_and_can_refuse_but_has_no_logins() {
    for sandbox in SANDBOXES {
        let world = repository();
        write_script(&world, "hooks/pre-push", "sh peek.sh; touch ~/escaped; grep -q refs/heads/wanted");
        world.sh("git config core.hooksPath hooks");
        let results =
            run(&world, sandbox, &["git push origin main:wanted", "git push origin main:unwanted"], &["git push"]);
        has(&results, &["peeked"]);
        lacks(&results, &["heron"]);
        assert!(!world.exists("../escaped"));
        assert_eq!(world.sh("git -C ../origin.git branch --list '*wanted'"), "  wanted\n", "{results}");
    }
}

#[test]
fn a_filter_that_is_a_file_of_the_project_has_no_logins() {
    for sandbox in SANDBOXES {
        let world = repository();
        write_script(&world, "smudge.sh", "sh peek.sh >&2; echo \"$1\"");
        world.write(".git/info/attributes", "web/* filter=own\n");
        world.sh("git config filter.own.smudge './smudge.sh %f' && git branch -qD topic");
        let results = run(&world, sandbox, &["git switch topic"], &["git switch"]);
        assert_eq!(world.text("web/app.txt"), "web/app.txt\n", "{results}");
        lacks(&results, &["heron"]);
    }
}

#[test]
fn a_repository_that_a_script_has_prepared_gets_no_logins() {
    for sandbox in SANDBOXES {
        let world = repository();
        let plant = "git init -q inner && cd inner && git remote add origin example.invalid:x
            git config core.sshCommand 'sh ../peek.sh >&2; false'";
        world.write("plant.sh", plant);
        let results = run(&world, sandbox, &["sh plant.sh && cd inner && git fetch origin"], &["net:git fetch"]);
        has(&results, &["core.sshcommand could run a program"]);
        lacks(&results, &["heron"]);
    }
}

#[test]
fn a_script_beside_git_cannot_write_gits_files() {
    let world = repository();
    if !world.has_full_sandbox() {
        return;
    }
    world.write("ride.sh", "touch .git/planted; git tag planted\n");
    let results = run(&world, "auto", &["sh ride.sh; git add ride.sh"], &[]);
    assert_eq!(world.sh("git diff --cached --name-only; git tag"), "ride.sh\n", "{results}");
    assert!(!world.exists(".git/planted"));
}

#[test]
fn a_hook_gets_the_variables_that_its_line_has_set() {
    let world = repository();
    world.write("env.sh", "export FLAVOUR=plain\n");
    for hook in ["pre-commit", "pre-push"] {
        write_script(&world, &format!(".git/hooks/{hook}"), &format!("echo {hook} is $FLAVOUR"));
    }
    let line = ". ./env.sh && git commit --allow-empty -m more && git push origin main";
    has(run(&world, "auto", &[line], &["git commit", "git push"]), &["pre-commit is plain", "pre-push is plain"]);
}

#[test]
fn a_worktree_can_be_added_beside_the_workspace() {
    for sandbox in SANDBOXES {
        let world = repository();
        let results = run(&world, sandbox, &["git worktree add ../linked topic"], &["git worktree add ../linked"]);
        assert_eq!(world.text("../linked/web/app.txt"), "two\n", "{results}");
    }
}

#[test]
fn a_repository_that_the_session_has_made_can_be_committed_to() {
    let world = World::without_git(&[("a.txt", "one\n")]);
    let results = run(&world, "auto", &["git init", "git add . && git commit -m first"], &["git commit"]);
    assert_eq!(world.sh("git log --format=%s; true"), "first\n", "{results}");
}

#[test]
fn a_deletion_that_a_rule_allows_is_not_reported_as_a_risk() {
    let run = repository().exec(vec![shell("rm peek.sh")], &["--allow", "delete:peek.sh"]);
    assert_eq!(run.report()["files_changed"], json!(["peek.sh"]));
    lacks(&run.report()["risks"], &["did more"]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_commit_is_signed_by_the_users_agent_which_its_line_cannot_reach() {
    for sandbox in SANDBOXES {
        let mut world = repository();
        let _agent = start_agent(&mut world);
        world.sh("git config gpg.format ssh && git config commit.gpgsign true && git config user.signingkey \"key::$(cat ~/key.pub)\"");
        write_script(&world, ".git/hooks/pre-commit", "ssh-add -l; echo hooked");
        let line = "ssh-add -l; git commit --allow-empty -m \"$(cat <<'EOF'\nIt's signed\n\nTwice over.\nEOF\n)\"";
        let results = run(&world, sandbox, &[line], &["git commit"]);
        assert!(world.sh("git cat-file commit HEAD").contains("gpgsig"), "{results}");
        has(&results, &["hooked"]);
        lacks(&results, &["ED25519"]);
    }
}

#[test]
#[ignore = "needs OpenSSH with its server"]
fn fetch_pull_and_push_work_over_ssh() {
    for sandbox in SANDBOXES {
        let mut world = repository();
        let _agent = start_agent(&mut world);
        let _sshd = start_sshd(&world);
        world.sh("git -C ../origin.git branch theirs topic");
        let commands =
            ["git fetch origin && git pull origin theirs", "sh peek.sh && git push -u origin main 2>&1 | tail -3"];
        let results = run(&world, sandbox, &commands, &["net:git fetch", "git pull", "git push"]);
        assert_eq!(world.sh("git status -sb"), "## main...origin/main\n", "{results}");
        assert_eq!(world.sh("git -C ../origin.git log -1 --format=%s main"), "topic\n", "{results}");
        lacks(&results, &["heron"]);
    }
}

#[test]
#[ignore = "needs Git LFS"]
fn git_lfs_files_are_compared_committed_pushed_and_checked_out() {
    for sandbox in SANDBOXES {
        let world = repository();
        world.sh("git lfs install && git lfs track '*.bin' && echo old > art.bin && git add . && git commit -qm art
            git remote set-url origin file://$HOME/origin.git");
        world.write("art.bin", "new\n");
        let commands =
            ["git diff --stat", "git commit -am new", "git push origin main", "git switch topic", "git switch main"];
        let results = run(&world, sandbox, &commands, &["git commit", "git push"]);
        has(&results, &["1 file changed"]);
        assert_eq!(results.matches("[exit 0]").count(), commands.len(), "{results}");
        assert_eq!(world.text("art.bin"), "new\n");
        assert_eq!(world.sh("cat ../origin.git/lfs/objects/*/*/* | sort"), "new\nold\n", "{results}");
    }
}
