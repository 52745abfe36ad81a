//! What one piece of work passes on to the next: the developer's note, the lessons, and the summary of the run.

use std::time::Instant;

use anyhow::Result;
use tokio::sync::mpsc;

use super::list::{Feature, FeatureList, Status};
use super::project::Project;
use super::{LIST_FILE, NOTES_FILE, notes, tagged};
use crate::agent::Standalone;
use crate::logging::LogError;
use crate::store::memory::{Author, Memory};
use crate::text::redact::Redactor;
use crate::text::{self, pattern};

/// This is part of the task and not of the prompt, so that it holds for a project that overrides the prompt.
pub const NOTE_REQUEST: &str = "End with a short note for the next developer, in three lines that start with \
    `Decisions:`, `Traps:` and `Remaining:`. Leave out what the code itself shows.";
const LESSONS_PROMPT: &str = include_str!("../../assets/roles/lessons.md");
/// The name under which a run writes to the memory.
const MEMORY_SOURCE: &str = "features";
const MAX_NOTE_LENGTH: usize = 1500;
const MAX_LESSONS: usize = 3;
const MAX_FEATURES_NAMED: usize = 6;
const MAX_TITLE_WIDTH: usize = 40;
const MAX_ENDING_WIDTH: usize = 160;

/// Picks the developer's note from what it said. If it gave none in the form asked for, its last message stands in.
pub fn developers_note(messages: &[String]) -> Option<String> {
    let label = pattern!(r"(?im)^\W*(decisions|traps|remaining)\b");
    let note = messages.iter().rfind(|message| label.is_match(message)).or(messages.last())?;
    Some(text::clip(note.trim(), MAX_NOTE_LENGTH).into_owned())
}

/// The story of the work on a feature. It has no command's output, so that no file can plant a lesson.
pub fn story(project: &Project, feature: &Feature, ending: &str) -> String {
    let work = project.progress().work(&feature.id).cloned().unwrap_or_default();
    let mut story = feature.definition();
    story += &tagged("failed_tries", &work.setbacks.join("\n"));
    story += &tagged("developers_notes", &work.notes.join("\n\n"));
    story += &tagged("testers_note", &work.testers_note.unwrap_or_default());
    story += &tagged("reviewers_remarks", &work.reviewers_remarks);
    format!("{story}\n{ending}")
}

/// Asks the model for lessons from a feature's story. They go into `progress.md`, and are proposed for the memory.
pub async fn learn(project: &mut Project<'_>, feature: &Feature, story: &str) -> Result<()> {
    // If the cost limit has been reached, the next role says so.
    let Ok(settings) = project.next_session_settings() else { return Ok(()) };
    if !settings.asks_for_lessons {
        return Ok(());
    }
    let started = Instant::now();
    let (events, _) = mpsc::unbounded_channel();
    let session = Standalone::open(settings, events, project.cancel_token().clone())?;
    let (answer, usage) = session.ask_model(LESSONS_PROMPT, story).await;
    session.close().await;
    project.record_usage(&feature.id, started.elapsed().as_secs_f64(), usage)?;

    let Some(mut memory) = open_memory(project) else { return Ok(()) };
    let mut lessons = Vec::new();
    for lesson in answer.lines().filter_map(|line| line.trim().strip_prefix("- ")).take(MAX_LESSONS) {
        // The memory refuses a lesson that holds a secret, and then it is not written down either.
        if memory.add(lesson, Author::Reflection, &Redactor::shared()).log_error("cannot propose a lesson").is_some() {
            lessons.push(format!("- {lesson}\n"));
        }
    }
    if lessons.is_empty() {
        return Ok(());
    }
    notes::append(&project.settings().root, &format!("## {} lessons\n{}", feature.id, lessons.concat()))
}

/// Leaves what has been built as the memory's account of the last session. `ending` says how the run ended.
pub fn tell_next_session(project: &Project, ending: &str) {
    let Some(list) = FeatureList::load(&project.path(LIST_FILE)).log_error("cannot sum up the run") else { return };
    let named = |status| {
        let name = |feature: &Feature| format!("{} {}", feature.id, text::fit(&feature.title, MAX_TITLE_WIDTH));
        let mut names: Vec<String> = list.with_status(status).map(name).collect();
        // The latest features are the most likely to matter.
        names.reverse();
        names
    };
    let completed = named(Status::Completed);
    let mut summary = format!(
        "`features run` has built and committed {} of the {} features in {LIST_FILE}; {NOTES_FILE} has the notes. {}",
        completed.len(),
        list.features().len(),
        text::fit(ending, MAX_ENDING_WIDTH)
    );
    for (label, names) in [("Built", completed), ("Blocked", named(Status::Blocked))] {
        if !names.is_empty() {
            summary += &format!(" {label}: {}.", text::list(&names, MAX_FEATURES_NAMED));
        }
    }
    if let Some(mut memory) = open_memory(project) {
        memory.save_summary(&Redactor::shared().mask(&summary)).log_error("cannot update the memory");
    }
}

fn open_memory(project: &Project) -> Option<Memory> {
    let settings = project.settings();
    Memory::open(&settings.launch.home, &settings.root, MEMORY_SOURCE).log_error("cannot open the memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_note_is_not_lost_to_a_later_word_about_a_repair() {
        let messages = ["**Decisions:** cents.\nTraps: none".to_owned(), "Fixed the typo.".to_owned()];
        assert_eq!(developers_note(&messages).as_ref(), Some(&messages[0]));
    }
}
