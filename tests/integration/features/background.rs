//! `/features run`: a run in the TUI's pane of background tasks.

use super::team::*;
use crate::model::*;

const DOWN: &str = "\x1b[B";

#[test]
fn a_run_asks_in_its_task_and_builds_on_a_branch_of_its_own() {
    let world = project(&[part(1)], &[]);
    let mut screen = world.tui(builders(), &[]);
    screen.wait("gpt-").keys("/features run\r").wait("needs an answer");
    screen.keys("/tasks features\r").wait("Yes").wait_until_ready();
    screen.keys(DOWN).answer("Run init.sh", "\r").wait("Gate: passed");
    assert_eq!(world.sh("git status --porcelain; git show coder/features:part1.txt"), "done\n");
}

#[test]
fn a_stopped_run_goes_on_where_it_was() {
    let world = project(&[part(1)], &[]);
    let mut steps = vec![shell("echo done > part1.txt"), shell("sleep 600")];
    steps.extend(team(|_| None));
    let mut screen = world.tui(steps, &[]);
    screen.wait("gpt-").keys("/features run --yes\r").wait("sleep 600").keys("/tasks stop\r").wait("is stopped");
    screen.keys("/features run --yes\r").wait("is done: passed");
    assert_eq!(world.sh("git show coder/features:part1.txt"), "done\n");
}

#[test]
fn an_unknown_option_starts_no_run() {
    let world = project(&[part(1)], &[]);
    world.tui(vec![], &[]).wait("gpt-").keys("/features run --fast\r").wait("takes only --limit");
}
