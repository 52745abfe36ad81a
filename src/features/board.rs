//! The board: the features grouped by status, under a progress bar.

use anyhow::Result;

use super::LIST_FILE;
use super::list::{Feature, FeatureList, Status};
use crate::config::Settings;

const BAR_WIDTH: usize = 20;

/// Renders the board of the workspace's feature list as text.
pub fn board(settings: &Settings) -> Result<String> {
    let list = FeatureList::load(&settings.root.join(LIST_FILE))?;
    let mut text = progress_line(&list);
    for status in Status::ALL {
        let cards: String = list.with_status(status).map(|feature| card(&list, feature)).collect();
        if !cards.is_empty() {
            text += &format!("\n{}\n{cards}", status.name());
        }
    }
    Ok(text)
}

fn progress_line(list: &FeatureList) -> String {
    let total = list.features().len();
    let completed = list.with_status(Status::Completed).count();
    let filled = BAR_WIDTH * completed / total;
    let mut line = format!("{}{} {completed} of {total} completed", "█".repeat(filled), "░".repeat(BAR_WIDTH - filled));
    if let Some(next) = list.next_feature() {
        line += &format!("; next is {}", next.id);
    }
    line + "\n"
}

fn card(list: &FeatureList, feature: &Feature) -> String {
    let core = if feature.is_core { ", core" } else { "" };
    let mut card = format!("  {}  {}  (priority {}{core})", feature.id, feature.title, feature.priority);
    let unmet = list.unmet_dependencies(feature);
    if feature.status == Status::Pending && !unmet.is_empty() {
        card += &format!("  waits for {}", unmet.join(", "));
    } else if feature.status == Status::Blocked {
        card += &format!("\n        {}", feature.blocked_reason);
    }
    card + "\n"
}
