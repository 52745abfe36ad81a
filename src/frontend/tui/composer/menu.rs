//! The completion menu above the composer: files and folders after `@`, commands after `/`, and earlier prompts.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::slash::CommandHelp;
use crate::frontend::tui::theme::theme;
use crate::protocol::FileList;
use crate::text;

const MAX_SHOWN: usize = 8;
const MAX_MATCHES: usize = 50;

/// What a menu lists.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Files,
    Commands,
    Prompts,
}

struct Item {
    text: String,
    description: String,
}

/// The items that match what has been typed, with the best first.
pub struct Menu {
    source: Source,
    items: Vec<Item>,
    selected: usize,
    /// Whether the first item is a path that the user has typed in full.
    is_first_typed: bool,
}

impl Menu {
    /// A path that was typed in full comes first, even if it is an ignored one, so that Enter never swaps it for
    /// another. Then come the recent files, if they match nearly as well as the best.
    pub fn of_files(query: &str, files: &FileList) -> Self {
        let mut matches = fuzzy_matches(query, &files.paths, Config::DEFAULT.match_paths());
        let best_score = matches.iter().map(|(_, score)| *score).max().unwrap_or(0);
        matches.sort_by_cached_key(|(path, score)| {
            let is_near_best = 4 * score >= 3 * best_score;
            let recency = files.recent.iter().position(|recent| is_near_best && recent == *path);
            (recency.unwrap_or(usize::MAX), Reverse(*score), path.len())
        });

        let on_disk = files.root.join(query);
        let is_typed = !query.is_empty() && !files.paths.is_empty() && on_disk.exists() && !query.ends_with('.');
        let typed = if on_disk.is_dir() && !query.ends_with('/') { format!("{query}/") } else { query.to_owned() };
        if is_typed {
            matches.retain(|(path, _)| **path != typed);
            matches.insert(0, (&typed, best_score));
        }
        Self { is_first_typed: is_typed, ..Self::of_matches(Source::Files, &matches) }
    }

    pub fn of_prompts(query: &str, prompts: &[String]) -> Self {
        Self::of_matches(Source::Prompts, &fuzzy_matches(query, prompts, Config::DEFAULT))
    }

    fn of_matches(source: Source, matches: &[(&String, u32)]) -> Self {
        let best = matches.iter().take(MAX_MATCHES);
        let items = best.map(|(text, _)| Item { text: (*text).clone(), description: String::new() }).collect();
        Self { source, items, selected: 0, is_first_typed: false }
    }

    pub fn of_commands(typed: &str, mut commands: Vec<CommandHelp>) -> Self {
        commands.retain(|command| command.name.starts_with(typed));
        commands.sort_by_key(|command| command.name != typed);
        let item = |command: CommandHelp| Item { text: format!("/{}", command.name), description: command.help.into() };
        let items = commands.into_iter().map(item).collect();
        Self { source: Source::Commands, items, selected: 0, is_first_typed: false }
    }

    pub fn source(&self) -> Source {
        self.source
    }

    pub fn selected(&self) -> Option<&str> {
        self.items.get(self.selected).map(|item| item.text.as_str())
    }

    pub fn is_selection_typed(&self) -> bool {
        self.is_first_typed && self.selected == 0
    }

    /// Moves the selection, wrapping round at either end.
    pub fn move_selection(&mut self, rows: isize) {
        self.selected = (self.selected as isize + rows).rem_euclid(self.items.len().max(1) as isize) as usize;
    }

    pub fn lines(&self, width: u16) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        if self.source == Source::Prompts {
            lines.push(Line::styled(" Earlier prompts that match what you type:", theme().muted));
        }
        let first = (self.selected + 1).saturating_sub(MAX_SHOWN);
        for (index, item) in self.items.iter().enumerate().skip(first).take(MAX_SHOWN) {
            let is_selected = index == self.selected;
            let marker = if is_selected { " ▸ " } else { "   " };
            let style = if is_selected { theme().accent.bold() } else { Style::new() };
            let name = text::fit(&text::printable(&item.text), usize::from(width).saturating_sub(4));
            lines.push(Line::from(vec![
                Span::styled(format!("{marker}{name:14}"), style),
                Span::styled(format!(" {}", text::printable(&item.description)), theme().muted),
            ]));
        }
        lines
    }
}

/// The candidates that match `query`, each with its score.
fn fuzzy_matches<'a>(query: &str, candidates: &'a [String], config: Config) -> Vec<(&'a String, u32)> {
    Pattern::parse(query, CaseMatching::Smart, Normalization::Smart).match_list(candidates, &mut Matcher::new(config))
}
