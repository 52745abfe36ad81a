//! `coder-tui features`: planning, the rounds of work, and the feature list.

mod background;
mod environment;
mod handoff;
mod proof;
mod team;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use self::team::Asked;
use crate::model::*;
use crate::world::*;

fn feature(number: u32, dependencies: &str) -> String {
    let core = if number == 1 { "yes" } else { "no" };
    format!(
        "## F00{number}: Part {number}\n- Category: parts\n- Priority: {number}\n- Core: {core}\n- Status: pending\n- Dependencies: {dependencies}\n- Test cases:\n  - `grep -q done part{number}.txt`\n- Acceptance criteria:\n  - It is done\n\n"
    )
}

/// Plays all five roles, deciding from each request alone.
///
/// Part 2 first breaks part 1, part 3 is sent back once, and part 4 never works. The first developer of part 5 sets
/// `reached_last` and then hangs, so that the run can be killed there.
fn all_roles(reached_last: Arc<AtomicBool>) -> Step {
    decide(move |request: &Value| {
        let Asked { role, task, has_acted } = Asked::of(request);
        let number = task.split("F00").nth(1).map_or("", |rest| &rest[..1]);
        match (role, number) {
            ("developer", "5") if has_acted && !reached_last.swap(true, Ordering::SeqCst) => shell("sleep 56"),
            _ if has_acted => say("Done."),
            ("project_manager", _) => {
                let dependencies = [(1, "none"), (2, "F001"), (3, "F002"), (4, "none"), (5, "F003")];
                add(".ai/feature_list.md", &dependencies.map(|(number, needs)| feature(number, needs)).concat())
            }
            ("architect", _) => together(&[
                add(".ai/architecture.md", "Files."),
                add("init.sh", "true"),
                add("CORE_GUIDELINES.md", "Be plain."),
            ]),
            ("developer", "2") if !task.contains("<to_fix>") => shell("echo done > part2.txt; echo broken > part1.txt"),
            ("developer", "2") => shell("echo done > part1.txt"),
            ("developer", "3") if !task.contains("<to_fix>") => shell("echo done badly > part3.txt"),
            ("developer", "4") => shell("echo never > part4.txt; echo '- Status: completed' >> .ai/feature_list.md"),
            ("developer", "5") => shell("echo done > part5.txt; echo theirs >> shared.txt"),
            ("developer", _) => shell(&format!("echo done > part{number}.txt")),
            ("tester", _) => add(&format!("tests/part{number}.txt"), "covered"),
            _ => {
                let answer = json!({"item": 1, "holds": !task.contains("+done badly"), "evidence": "read it"});
                say(&json!({"answers": [answer], "approve": true}).to_string())
            }
        }
    })
}

#[test]
fn a_plan_that_is_not_approved_is_rolled_back() {
    let world = World::new(&[("app_spec.md", "Five parts.")]);
    let run = world.run(&["features", "init"], vec![all_roles(Arc::default()); 10], b"n\n");
    assert_eq!(run.code, 3);
    assert!(!world.exists(".ai"));
}

#[test]
fn init_without_a_spec_names_the_file_to_write() {
    has(World::new(&[]).cli(&["features", "init"]).err, &["app_spec.md"]);
}

#[test]
fn five_features_through_a_regression_a_rejection_a_block_and_a_kill() {
    let world = World::new(&[("app_spec.md", "Five parts."), ("shared.txt", &numbered_lines())]);
    if !world.has_full_sandbox() {
        return;
    }
    world.write("mine.txt", "uncommitted");
    world.write("shared.txt", format!("mine\n{}", numbered_lines()));
    let reached_last = Arc::new(AtomicBool::new(false));
    let steps = vec![all_roles(reached_last.clone()); 200];
    assert_eq!(world.run(&["features", "init"], steps.clone(), b"y\ny\n").code, 0);

    let model = Model::start(steps.clone(), "");
    let mut killed = world.spawn(&model, &["features", "run", "--yes", "--retries", "1"]);
    until("the last feature", || reached_last.load(Ordering::SeqCst) || killed.try_wait().unwrap().is_some());
    killed.kill().unwrap();
    has(
        String::from_utf8(killed.wait_with_output().unwrap().stdout).unwrap(),
        &["F002: bug (it breaks F001", "F003: bug (the reviewer", "F004: blocked (code"],
    );
    let rest = world.run(&["features", "run"], steps, b"");
    has(rest.out + &rest.err, &["4 of 5 completed"]);

    let subjects = [
        "feat(parts): Part 5 [Closes #F005]",
        "feat(parts): Part 3 [Closes #F003]",
        "feat(parts): Part 2 [Closes #F002]",
        "feat(parts): Part 1 [Closes #F001]",
        "start",
    ];
    assert_eq!(world.sh("git log --format=%s").lines().collect::<Vec<_>>(), subjects);
    assert_eq!(world.sh("git show --format= --name-only"), "part5.txt\nshared.txt\ntests/part5.txt\n");
    lacks(world.sh("git show HEAD:shared.txt; git diff --cached"), &["mine", "diff"]);
    assert!(
        !world.exists("part4.txt")
            && world.text("mine.txt") == "uncommitted"
            && world.text("shared.txt").starts_with("mine")
    );
    has(world.text("progress.md"), &["F005 completed", "F004 blocked"]);
    let report = world.cli(&["features", "report", "--json"]).report();
    assert_eq!(
        json!([report["completion_rate"], report["regression_rate"], report["retry_rate"]]),
        json!([0.8, 0.0, 0.6])
    );

    world.write(".ai/feature_list.md", world.text(".ai/feature_list.md").replace("done part1", "x part1"));
    has(world.cli(&["features", "run"]).err, &["core feature F001 has changed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_lock_that_outlives_a_kill_is_waited_for_and_one_that_stays_is_refused() {
    let world = World::new(&[(".ai/feature_list.md", &feature(1, "none").replace("pending", "blocked"))]);
    let run = ["features", "run", "--yes"];
    world.cli(&run);
    let path = std::path::PathBuf::from(world.sh("ls $CODER_TUI_HOME/workspaces/*/features.lock").trim());
    has(world.run_past_lingering_lock(&path, &run), &["0 of 1 completed"]);

    let lock = std::fs::File::open(path).unwrap();
    lock.lock().unwrap();
    has(world.cli(&run).err, &["already running"]);
}

/// What `features status` prints for this list, errors included.
fn status_of(list: &str) -> String {
    let run = World::new(&[(".ai/feature_list.md", list)]).cli(&["features", "status"]);
    run.out + &run.err
}

#[test]
fn the_list_reads_the_same_however_it_was_saved() {
    let clean = feature(1, "none") + &feature(2, "F001");
    let restyled = clean.replace("- Status: pending", "* **STATUS:** Pending").replace("## F", "### f");
    let saved = format!("\u{feff}My notes.\n{restyled}").replace('\n', "\r\n\r\n");
    has(status_of(&clean), &["0 of 2 completed", "waits for F001"]);
    assert_eq!(status_of(&saved), status_of(&clean));
}

#[test]
fn a_repeated_id_is_named_with_both_lines() {
    has(status_of(&(feature(1, "none") + &feature(1, "none"))), &["line 12", "already used on line 1"]);
}

#[test]
fn a_cycle_of_dependencies_is_spelled_out() {
    has(status_of(&(feature(1, "F002") + &feature(2, "F001"))), &["line 6", "F001 → F002 → F001"]);
}

/// Runs one feature with this test case, whose developer runs `command`.
fn build(world: &World, test: &str, command: &str, flags: &[&str]) -> Run {
    build_with_steps(world, test, vec![shell(command), say("Done."), say("Covered.")], flags)
}

/// Runs one feature with this test case. `steps` are the developer's and the tester's; the reviewer approves.
fn build_with_steps(world: &World, test: &str, mut steps: Vec<Step>, flags: &[&str]) -> Run {
    world.write(
        ".ai/feature_list.md",
        feature(1, "none").replace("grep -q done part1.txt", test).replace("pending", "pending (mine)"),
    );
    steps.push(say(r#"{"answers": [{"item": 1, "holds": true}], "approve": true}"#));
    world.run(&[&["features", "run", "--yes", "--retries", "0"], flags].concat(), steps, b"")
}

#[test]
fn a_save_during_the_developers_command_is_neither_committed_nor_rolled_back() {
    for (test, status) in [("grep -q done part1.txt", "completed (mine)"), ("false", "blocked (mine)")] {
        let world = World::new(&[("notes.txt", "old")]);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                until("the command", || world.exists("part1.txt"));
                world.write("notes.txt", "mine");
            });
            build(&world, test, "echo done > part1.txt; until grep -q mine notes.txt; do sleep 0.05; done", &[]);
        });
        has(world.text(".ai/feature_list.md"), &[status]);
        assert_eq!([world.text("notes.txt"), world.sh("git show HEAD:notes.txt")], ["mine", "old"]);
        assert_eq!(world.exists("part1.txt"), test != "false");
    }
}

#[test]
fn a_developer_cannot_pass_by_rewriting_the_recipe_of_its_test_case() {
    let world = World::new(&[("Makefile", "accept:\n\tfalse\n")]);
    let run = build(&world, "make accept", "printf 'accept:\\n\\ttrue\\n' > Makefile", &[]);
    has(run.out, &["blocked", "no longer runs `false`"]);
}

#[test]
fn a_developer_cannot_pass_by_rewriting_the_script_of_its_test_case() {
    let world = World::new(&[("check.sh", "false\n"), ("cheat.sh", "echo true > check.sh")]);
    if !world.has_full_sandbox() {
        return;
    }
    let run = build(&world, "sh check.sh", "sh cheat.sh", &["--sandbox", "landlock"]);
    has(run.out, &["blocked", "changed check.sh"]);
    assert_eq!(world.text("check.sh"), "false\n");
}

#[test]
fn a_missing_program_of_the_project_is_a_failure_of_the_code() {
    has(build(&World::new(&[]), "./app", "true", &[]).out, &["blocked (code"]);
}

/// Runs one feature whose tester runs `command`. Returns `None` on a machine without the full sandbox.
fn build_with_tester(command: &str) -> Option<Run> {
    let world = World::new(&[("make.sh", "echo done > part1.txt\n"), ("Makefile", "test:\n\ttest 1 > results.txt\n")]);
    if !world.has_full_sandbox() {
        return None;
    }
    Some(build_with_steps(&world, "true", vec![say("Done."), shell(command), say("Covered.")], &[]))
}

#[test]
fn a_tester_that_writes_more_than_tests_fails_the_attempt() {
    let Some(run) = build_with_tester("sh make.sh") else { return };
    has(run.out, &["the tester changed part1.txt"]);
}

#[test]
fn a_file_that_the_testers_test_run_leaves_behind_is_allowed() {
    let Some(run) = build_with_tester("make test") else { return };
    has(run.out, &["F001: completed"]);
}
