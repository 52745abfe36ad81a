//! What each role is told, and what it passes on.

use super::team::*;
use crate::model::*;
use crate::world::*;

#[test]
fn a_developers_note_reaches_the_progress_notes_and_the_next_developer() {
    let world = project(&[part(1), part(2)], &[]);
    let steps = team(|asked| {
        let ends_first = asked.role == "developer" && asked.has_acted && asked.task.starts_with("Implement F001");
        if ends_first { Some(say("Decisions: prices are in pence.\nTraps: none.")) } else { write_part(asked) }
    });
    let run = run(&world, steps, &[]);
    has(world.text("progress.md"), &["> Decisions: prices are in pence."]);
    has(&tasks_of(&run, "developer")[1], &["prices are in pence"]);
}

#[test]
fn a_lesson_from_a_failure_reaches_the_next_roles_and_is_proposed_for_the_memory() {
    let mut world = project(&[feature(1, "pending", "false"), part(2)], &[]);
    world.aside = "- Run the linter first.";
    let run = run(&world, builders(), &["--retries", "0"]);
    has(&run.model.asides()[0], &["It was given up: `false` failed"]);
    has(&tasks_of(&run, "developer")[1], &["Run the linter first."]);
    has(&tasks_of(&run, "tester")[1], &["Run the linter first."]);
    has(world.cli(&["mem", "status"]).out, &["Run the linter first."]);
}

#[test]
fn no_lessons_are_asked_for_when_reflect_is_off() {
    let world = project(&[part(1)], &[]);
    world.configure("reflect = false");
    assert!(run(&world, builders(), &[]).model.asides().is_empty());
}

#[test]
fn the_session_after_a_run_is_told_what_was_built() {
    let world = project(&[part(1)], &[]);
    ends_with_code(&run(&world, builders(), &[]), 0);
    has(
        world.exec(vec![], &[]).model.sent(),
        &["has built and committed 1 of the 1 features", "Gate: passed", "F001 Part 1"],
    );
}

#[test]
fn the_tester_gets_the_test_standard_and_the_reviewer_the_architecture() {
    let architecture = "## Folders\nOne file a part.\n## Test standard\nRun the real program.\n";
    let world = project(&[part(1)], &[(".ai/architecture.md", architecture), ("CORE_GUIDELINES.md", "Be plain.")]);
    let run = run(&world, builders(), &[]);
    has(&tasks_of(&run, "tester")[0], &["<test_standard>\nRun the real program.\n</test_standard>"]);
    has(&tasks_of(&run, "reviewer")[0], &["One file a part.", "Be plain.", "quality"]);
}

#[test]
fn an_override_has_either_name_and_any_other_file_is_named() {
    let world = project(
        &[part(1)],
        &[
            (".ai/prompts/Developer_prompt.md", "Write in haiku."),
            (".ai/prompts/tester.md", "Test twice."),
            (".ai/prompts/tester_prompt.md", "Test thrice."),
            (".ai/prompts/coder.txt", "Unused."),
        ],
    );
    let run = run(&world, builders(), &[]);
    has(run.model.sent(), &["Write in haiku.", "Test twice."]);
    has(&run.out, &["prompts/coder.txt is not used", "prompts/tester_prompt.md is not used"]);
    lacks(&run.out, &["built-in prompt"]);
}

#[test]
fn a_user_with_an_override_is_told_once_that_the_built_in_prompt_has_changed() {
    let world = project(&[feature(1, "completed", "true")], &[(".ai/prompts/tester.md", "Test twice.")]);
    world.cli(&["features", "report"]);
    // This is all that an earlier release needs to have stored.
    world.sh(
        r#"for folder in "$CODER_TUI_HOME"/workspaces/*/; do echo '{"format": 1}' > "$folder/features.json"; done"#,
    );
    has(run(&world, vec![], &[]).out, &["The built-in prompt of the role tester has changed"]);
    has(world.stored(), &["Hold to the project's test standard"]);
    lacks(run(&world, vec![], &[]).out, &["built-in prompt"]);
}
