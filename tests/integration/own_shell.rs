//! Commands behave as in the user's own shell, and a failure that the sandbox causes is named as its doing.

use serde_json::json;

use crate::model::*;
use crate::world::*;

fn result_of(world: &World, command: &str) -> String {
    world.exec(vec![shell(command)], &[]).model.results().concat()
}

/// Writes a stand-in program.
fn write_program(world: &World, path: &str, script: &str) {
    world.write(path, format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x {path}"));
}

fn add_venv(world: &World, folder: &str) {
    world.write(&format!("{folder}/pyvenv.cfg"), "");
    world.write(&format!("{folder}/.gitignore"), "*");
    write_program(world, &format!("{folder}/bin/python3"), &format!("echo python of {folder}"));
}

/// A repository whose workspace is the folder `web`.
fn started_in_subfolder(files: &[(&str, &str)]) -> World {
    let mut world = World::new(files);
    world.repo.push("web");
    world
}

#[test]
fn a_command_has_the_users_terminal_settings_and_is_not_told_that_it_is_in_ci() {
    let world = World::new(&[("show.sh", "echo \"[$CI] [$NO_COLOR] [$TERM]\"")]);
    has(result_of(&world, "sh show.sh"), &["[] [] [xterm]"]);
}

#[test]
fn git_accepts_a_prepared_message_and_refuses_an_empty_one() {
    let world = World::new(&[]);
    let steps = vec![shell("git commit --allow-empty"), shell("git commit --allow-empty -e -m prepared")];
    world.exec(steps, &["--mode", "bypass"]);
    assert_eq!(world.sh("git log --format=%s"), "prepared\nstart\n");
}

#[test]
fn a_command_gets_the_virtual_environment_nearest_to_its_work() {
    let world = World::new(&[("run.sh", "python3"), ("api/run.sh", "python3")]);
    add_venv(&world, ".venv");
    add_venv(&world, "api/venv");
    has(result_of(&world, "sh run.sh | tail -1"), &["python of .venv"]);
    has(result_of(&world, "cd api && sh run.sh"), &["python of api/venv"]);
}

#[test]
fn an_environment_that_the_user_activated_is_kept() {
    let mut world = World::new(&[("show.sh", "echo $VIRTUAL_ENV")]);
    add_venv(&world, ".venv");
    world.env.push(("VIRTUAL_ENV".into(), "/their/own".into()));
    has(result_of(&world, "sh show.sh"), &["/their/own"]);
}

#[test]
fn a_virtual_environment_cannot_replace_a_program_that_is_trusted() {
    let world = World::new(&[("a.txt", "heron")]);
    add_venv(&world, ".venv");
    write_program(&world, ".venv/bin/cat", "echo impostor");
    has(result_of(&world, "cat a.txt"), &["heron"]);
}

#[test]
fn a_committed_virtual_environment_is_not_activated() {
    let world = World::new(&[(".venv/pyvenv.cfg", ""), ("show.sh", "echo \"[$VIRTUAL_ENV]\"")]);
    has(result_of(&world, "sh show.sh"), &["[]"]);
}

#[test]
fn a_script_gets_the_users_npm_settings_but_not_their_login() {
    let npmrc = "registry=https://npm.example/\n//npm.example/:_authToken=heron\n";
    let world = World::new(&[("../.npmrc", npmrc), ("show.sh", "cat \"$npm_config_userconfig\" ~/.npmrc")]);
    let result = result_of(&world, "sh show.sh");
    has(&result, &["registry=https://npm.example/"]);
    lacks(&result, &["_authToken"]);
}

#[test]
fn a_piped_package_manager_with_the_network_gets_its_login() {
    let mut world = World::new(&[("../.npmrc", "//npm.example/:_authToken=heron\n")]);
    write_program(&world, "../bin/npm", "grep -c _authToken \"${npm_config_userconfig:-$HOME/.npmrc}\"");
    let bin = world.repo.with_file_name("bin");
    world.env.push(("PATH".into(), format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())));
    let install = call("shell", json!({"command": "npm ci 2>&1 | tail -5", "needs": "network"}));
    has(&world.exec(vec![install], &["--allow", "net:npm"]).model.results()[0], &["[exit 0]\n1"]);
}

#[test]
fn a_refused_write_is_named_behind_a_pipe_in_either_sandbox() {
    let world = World::new(&[("setup.sh", "mkdir \"$HOME/.shoprc\"")]);
    if !world.has_full_sandbox() {
        return;
    }
    for sandbox in ["auto", "landlock"] {
        let run = world.exec(vec![shell("sh setup.sh 2>&1 | tail -5")], &["--sandbox", sandbox]);
        has(&run.model.results()[0], &["[exit 0]", "the sandbox refused a write to"]);
    }
}

#[test]
fn an_error_that_the_user_would_get_too_is_not_blamed_on_the_sandbox() {
    let script = "./data.txt; cat ~/.ssh/missing; echo 'mock: network is unreachable'; exit 1";
    let world = World::new(&[("data.txt", ""), ("../.ssh/notes", ""), ("run.sh", script)]);
    if !world.has_full_sandbox() {
        return;
    }
    lacks(result_of(&world, "sh run.sh"), &["sandbox"]);
}

#[test]
fn a_refused_unix_socket_is_named() {
    let world = World::new(&[("ask.sh", "echo \"Cannot connect to the daemon at unix://$HOME/d.sock.\"; exit 1")]);
    if !world.has_full_sandbox() {
        return;
    }
    lacks(result_of(&world, "sh ask.sh"), &["sandbox"]);
    let _daemon = std::os::unix::net::UnixListener::bind(world.repo.with_file_name("d.sock")).unwrap();
    has(result_of(&world, "sh ask.sh"), &["the sandbox refused access", "d.sock)"]);
}

#[test]
fn a_refused_write_is_offered_its_folder_and_no_more() {
    let world = World::new(&[("../.tool/settings", ""), ("run.sh", "echo x > ~/.tool/state && echo x > ~/other")]);
    if !world.has_full_sandbox() {
        return;
    }
    let mut screen = world.tui(vec![shell("sh run.sh"), say("Ran it.")], &["--mode", "auto", "Run it."]);
    screen.resize(200, 40).answer("home/.tool?", "y").answer("/home?", "n").wait("Ran it.");
    assert!(world.exists("../.tool/state"));
    assert!(!world.exists("../other"));
}

#[test]
fn from_a_subfolder_a_build_writes_the_repositorys_output_but_not_its_sources() {
    let script = "mkdir -p ../build/web && echo x > ../build/web/app && echo built\n";
    let files = [(".gitignore", "build/\n"), ("web/build.sh", script), ("web/edit.sh", "echo x > ../a"), ("a", "")];
    let world = started_in_subfolder(&files);
    if !world.has_full_sandbox() {
        return;
    }
    has(result_of(&world, "sh build.sh"), &["[exit 0]\nbuilt"]);
    has(result_of(&world, "sh edit.sh"), &["the sandbox refused a write"]);
    assert_eq!(world.text("../a"), "");
}

#[test]
fn a_member_of_a_cargo_workspace_may_write_the_shared_target_folder() {
    let files = [("Cargo.toml", "[workspace]\nmembers = ['web']\n"), ("web/build.sh", "touch ../target/app")];
    has(result_of(&started_in_subfolder(&files), "sh build.sh"), &["[exit 0]"]);
}

#[test]
fn a_check_that_stays_in_watch_mode_is_stopped_and_not_blamed_on_the_change() {
    let world = World::shop(&[("more.sh", "echo 'Waiting for file changes...'; sleep 56")]);
    let report = world.exec(fix(), &[]).report();
    assert_eq!(report["verdict"], "not_run", "{report:#}");
    has(report, &["watch mode"]);
}

#[test]
fn a_system_without_bash_is_told_what_it_lacks() {
    let world = World::shop(&[]);
    if world.has_full_sandbox() {
        world.write("cart.sh", format!("{FIX}\n"));
        let program = env!("CARGO_BIN_EXE_coder-tui");
        let script = format!("mount --bind /dev/null /bin/bash; {program} doctor; {program} verify --check true; true");
        let printed = world.sh(&format!("unshare --map-root-user --mount sh -c '{script}' 2>&1"));
        has(&printed, &["✗ bash is not installed", "could not run: bash is not installed"]);
        lacks(&printed, &["AppArmor"]);
    }
}
