//! The completion menu above the composer: files after `@`, commands after `/`, and earlier prompts.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::frontend::tui::slash::CommandHelp;
use crate::frontend::tui::theme::theme;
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
}

impl Menu {
    pub fn of_files(query: &str, paths: &[String]) -> Self {
        let mut matches = fuzzy_matches(query, paths, Config::DEFAULT.match_paths());
        matches.sort_by_key(|(path, score)| (*path != query, Reverse(*score), path.len()));
        Self::of_matches(Source::Files, &matches)
    }

    pub fn of_prompts(query: &str, prompts: &[String]) -> Self {
        Self::of_matches(Source::Prompts, &fuzzy_matches(query, prompts, Config::DEFAULT))
    }

    fn of_matches(source: Source, matches: &[(&String, u32)]) -> Self {
        let best = matches.iter().take(MAX_MATCHES);
        let items = best.map(|(text, _)| Item { text: (*text).clone(), description: String::new() }).collect();
        Self { source, items, selected: 0 }
    }

    pub fn of_commands(typed: &str, mut commands: Vec<CommandHelp>) -> Self {
        commands.retain(|command| command.name.starts_with(typed));
        commands.sort_by_key(|command| command.name != typed);
        let item = |command: CommandHelp| Item { text: format!("/{}", command.name), description: command.help.into() };
        Self { source: Source::Commands, items: commands.into_iter().map(item).collect(), selected: 0 }
    }

    pub fn source(&self) -> Source {
        self.source
    }

    pub fn selected(&self) -> Option<&str> {
        self.items.get(self.selected).map(|item| item.text.as_str())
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
