//! `exec --attempts`. What depends on the kind of sandbox is tested with namespaces and with Landlock alone.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;

use crate::model::*;
use crate::world::*;

const SANDBOXES: [&str; 2] = ["auto", "landlock"];
const WRONG: &str = "total() { echo 0; }";

/// Returns steps that give each new session the next script.
pub fn each_follows(scripts: Vec<Vec<Step>>) -> Vec<Step> {
    let unused = Mutex::new(scripts.into_iter());
    let sessions: Mutex<HashMap<String, std::vec::IntoIter<Step>>> = Mutex::default();
    let step = decide(move |request| {
        let mut sessions = sessions.lock().unwrap();
        let steps = sessions
            .entry(request["prompt_cache_key"].to_string())
            .or_insert_with(|| unused.lock().unwrap().next().unwrap_or_default().into_iter());
        steps.next().unwrap_or(say("Done."))
    });
    vec![step; 200]
}

/// Lists what is in the state folder's `tasks`.
pub fn task_folders(world: &World) -> Vec<std::path::PathBuf> {
    world.state.join("tasks").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn change_to(line: &str) -> Vec<Step> {
    vec![read("cart.sh"), replace("cart.sh", BUG, line)]
}

fn race(world: &World, scripts: Vec<Vec<Step>>, flags: &[&str]) -> Run {
    let count = scripts.len().to_string();
    world.exec(each_follows(scripts), &[&["--attempts", &count, "--max-iterations", "0"], flags].concat())
}

fn attempts(run: &Run) -> Vec<Value> {
    run.report()["attempts"].as_array().unwrap().clone()
}

fn shop(more: &[(&str, &str)]) -> Option<World> {
    let world = World::shop(more);
    if world.has_sandbox("private views") { Some(world) } else { None }
}

#[test]
fn only_the_winner_lands_and_undo_takes_it_back() {
    for sandbox in SANDBOXES {
        let Some(world) = shop(&[]) else { return };
        let loser = [vec![add("junk.txt", "x")], change_to(WRONG)].concat();
        let run = race(&world, vec![loser, fix()], &["--sandbox", sandbox]).ends(0, "passed");

        assert_eq!(world.sh("git status --porcelain"), " M cart.sh\n");
        assert_eq!(attempts(&run).iter().filter(|attempt| attempt["chosen"] == true).count(), 1);
        has(&run.report()["attempts"], &["still fail as they did before"]);
        assert_eq!(run.report()["usage"]["output_tokens"], 50 * run.model.requests().len());
        assert!(task_folders(&world).is_empty());
        assert_eq!(world.cli(&["undo"]).code, 0);
        assert_eq!(world.sh("git status --porcelain"), "");
    }
}

#[test]
fn when_none_passes_nothing_lands_and_an_attempt_goes_on_in_its_copy() {
    let Some(world) = shop(&[]) else { return };
    let run = race(&world, vec![change_to(WRONG), change_to(WRONG)], &["--check", "sh test.sh"]).ends(1, "failed");
    assert_eq!(run.report()["files_changed"], serde_json::json!([]));

    let session = attempts(&run)[1]["session"].as_str().unwrap().to_owned();
    world.exec(vec![read("cart.sh"), replace("cart.sh", WRONG, FIX)], &["--resume", &session]).ends(0, "passed");
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_eq!(task_folders(&world).len(), 2);
}

#[test]
fn an_attempt_sees_uncommitted_ignored_and_secret_files_and_git() {
    for sandbox in SANDBOXES {
        let Some(world) = shop(&[(".gitignore", "deps\n.env\n")]) else { return };
        let needs =
            "grep -q 19 deps/rate && grep -q TOKEN .env && git diff --name-only | grep -q cart.sh || status=1\n";
        world.write("more.sh", needs);
        world.write("deps/rate", "19\n");
        world.write(".env", "TOKEN=wren-81734-heron\n");
        race(&world, vec![fix(), vec![]], &["--sandbox", sandbox, "--check", "sh test.sh"]).ends(0, "passed");
        assert_eq!(world.sh("git status --porcelain"), " M cart.sh\n?? more.sh\n");
    }
}

#[test]
fn an_attempt_can_reach_neither_the_users_tree_nor_their_git_nor_the_state_folder() {
    for sandbox in SANDBOXES {
        let Some(world) = shop(&[]) else { return };
        world.configure("# a private remark\n");
        // The path is put together at run time, so nothing can re-point it.
        let script = "real=\"$HOME/sh\"op; echo x > \"$real/stray\"; echo x > \"$real/.git/stray\"; cat \"$real/AGENTS.md\"; \
                      cat \"$CODER_TUI_HOME/config.toml\"";
        let steps = vec![add("pry.sh", script), shell("sh pry.sh"), shell("git commit -qam mine")];
        let run = race(&world, vec![steps, fix()], &["--sandbox", sandbox, "--mode", "bypass"]).ends(0, "passed");

        let results = run.model.results().join("\n");
        has(&results, &["a task cannot write to git's own files"]);
        lacks(&results, &["a private remark", "Test with"]);
        assert!(!world.exists("stray") && !world.exists(".git/stray"));
        assert_eq!(world.sh("git log --format=%s"), "start\n");
    }
}

#[test]
fn an_attempt_is_judged_on_its_own_code_when_a_variable_names_the_project() {
    for sandbox in SANDBOXES {
        let Some(mut world) = shop(&[]) else { return };
        world.write("test.sh", TESTS.replace(". ./cart.sh", ". \"$SHOP/cart.sh\""));
        world.env.push(("SHOP".into(), world.repo.display().to_string()));
        let run = race(&world, vec![change_to(WRONG), fix()], &["--sandbox", sandbox]).ends(0, "passed");
        has(&run.report()["evidence"]["now_passing"], &["adds"]);
        has(world.text("cart.sh"), &[FIX]);
    }
}

#[test]
fn the_projects_path_in_a_changed_file_comes_back_as_it_was() {
    let Some(world) = shop(&[]) else { return };
    let header = format!("# see {}/AGENTS.md\n\n\n", world.repo.display());
    world.write("cart.sh", format!("{header}{BUG}\n"));
    race(&world, vec![fix(), vec![]], &[]).ends(0, "passed");
    assert_eq!(world.text("cart.sh"), format!("{header}{FIX}\n"));
}

#[test]
fn of_two_that_pass_the_smaller_diff_wins() {
    let Some(world) = shop(&[]) else { return };
    let run = race(&world, vec![change_to(&format!("# Adds.\n# Really.\n{FIX}")), fix()], &[]).ends(0, "passed");
    assert_eq!(world.text("cart.sh"), format!("{FIX}\n"));
    has(&run.report()["attempts"], &["its diff is larger"]);
}

#[test]
fn an_attempt_that_fails_a_rivals_new_test_loses_despite_its_smaller_diff() {
    for sandbox in SANDBOXES {
        let test = "import unittest\nimport cart\n\nclass Cart(unittest.TestCase):\n    def test_two(self):\n        self.assertEqual(cart.double(2), 4)\n";
        let instructions = "Test with `python3 -m unittest`.\n";
        let world = World::new(&[
            ("cart.py", "def double(n):\n    return n\n"),
            ("test_cart.py", test),
            ("AGENTS.md", instructions),
        ]);
        if !world.has_sandbox("private views") {
            return;
        }
        let change = |line| vec![read("cart.py"), replace("cart.py", "    return n", line)];
        let more = test.replace("test_two", "test_three").replace("(2), 4", "(3), 6");
        let thorough = [change("    return n + n"), vec![add("test_more.py", &more)]].concat();
        let run = race(&world, vec![change("    return n * n"), thorough], &["--sandbox", sandbox]).ends(0, "passed");
        has(world.text("cart.py"), &["n + n"]);
        has(&run.report()["attempts"], &["another attempt's new tests"]);
    }
}

#[test]
fn the_cost_limit_covers_all_attempts_together() {
    let Some(world) = shop(&[]) else { return };
    let busy = || (0..40).map(|number| add(&format!("{number}.txt"), "x")).collect();
    let run = race(&world, vec![busy(), busy(), busy()], &["--max-cost", "0.15"]);
    let report = run.report();
    assert_eq!(report["stop_reason"], "cost_limit");
    assert!(report["usage"]["cost_usd"].as_f64().unwrap() <= 0.15, "{report:#}");
}

#[test]
fn an_attempt_that_is_far_behind_a_flawless_one_is_stopped() {
    let Some(world) = shop(&[]) else { return };
    let stuck = decide(|_| {
        std::thread::sleep(Duration::from_secs(600));
        say("Too late.")
    });
    let run = race(&world, vec![vec![stuck], fix()], &[]).ends(0, "passed");
    has(&run.report()["attempts"], &["it was stopped"]);
}

#[test]
fn a_winner_that_conflicts_with_the_users_save_is_kept_and_does_not_land() {
    let Some(world) = shop(&[]) else { return };
    let cart = world.repo.join("cart.sh");
    let save = decide(move |_| {
        std::fs::write(&cart, "total() { expr $1 + $2; }\n").unwrap();
        say("Fixed.")
    });
    let run = race(&world, vec![[fix(), vec![save]].concat(), vec![]], &[]);
    assert_eq!(run.code, 3, "{}", run.out);
    has(&run.report()["blockers"], &["the same lines of cart.sh"]);
    has(world.text("cart.sh"), &["expr"]);
    assert_eq!(task_folders(&world).len(), 1);
}

#[test]
fn a_bad_number_of_attempts_is_refused_before_any_request() {
    let world = World::shop(&[]);
    for number in ["0", "9", "many"] {
        let run = world.exec(vec![], &["--attempts", number]);
        assert_eq!((run.code, run.model.requests().len()), (2, 0));
    }
}

/// Half of the kills fall anywhere in the attempts, and half in the landing, which is a small part of the time.
#[test]
fn kills_at_random_moments_leave_the_tree_whole_and_nothing_behind() {
    use std::io::{BufRead, BufReader};

    const KILLS: usize = 30;
    const FILES: usize = 15;
    let Some(world) = shop(&[]) else { return };
    let new_files: Vec<String> = (0..FILES).map(|number| format!("*** Add File: docs/{number}.md\n+text")).collect();
    let script = || [fix(), vec![patch(&new_files.join("\n"))]].concat();
    let arguments = ["exec", "Fix it.", "--attempts", "2", "--evidence", "false", "--max-iterations", "0"];
    // Returns the program once it has begun to land the winner, with its progress, which must stay open.
    let run_until_landing = |model: &Model| {
        let mut child = world.spawn(model, &arguments);
        let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(progress.any(|line| line.unwrap().contains("Landing attempt")));
        (child, progress)
    };
    let new_model = || Model::start(each_follows(vec![script(), change_to(WRONG)]), "");

    let started = std::time::Instant::now();
    let (mut child, _progress) = run_until_landing(&new_model());
    let attempts_time = started.elapsed();
    assert!(child.wait().unwrap().success());
    let landing_time = started.elapsed() - attempts_time;
    let landed = world.sh("git status --porcelain -uall");
    assert_eq!(landed.lines().count(), FILES + 1);

    let mut random = fastrand::Rng::with_seed(22);
    for kill in 0..KILLS {
        world.sh("git checkout -q . && git clean -qfd");
        let model = new_model();
        let (mut child, _progress, span) = if kill % 2 == 0 {
            (world.spawn(&model, &arguments), None, attempts_time)
        } else {
            let (child, progress) = run_until_landing(&model);
            (child, Some(progress), landing_time)
        };
        std::thread::sleep(span.mul_f64(random.f64().powi(1 + kill as i32 % 2)));
        child.kill().unwrap();
        child.wait().unwrap();
        until("its commands to end", || !is_any_process_in(&world.state));
        // A child that was just starting keeps the locks for a moment, and a locked task is left for a later start.
        for folder in task_folders(&world) {
            let folder = std::fs::File::open(folder).unwrap();
            folder.lock().and_then(|()| folder.unlock()).unwrap();
        }

        assert_eq!(world.exec(vec![say("Hello.")], &[]).code, 0);
        let status = world.sh("git status --porcelain -uall --ignored");
        assert!(status.is_empty() || status == landed, "kill {kill} left:\n{status}");
        assert_eq!(world.text("cart.sh").trim(), if status.is_empty() { BUG } else { FIX });
        assert_eq!(task_folders(&world), Vec::<std::path::PathBuf>::new(), "kill {kill}");
        assert_eq!(world.sh("git worktree list; git branch; git stash list").lines().count(), 2);
    }
}

pub fn is_any_process_in(folder: &std::path::Path) -> bool {
    let mut processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.any(|process| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder)))
}
