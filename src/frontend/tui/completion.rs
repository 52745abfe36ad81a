//! The menu above the composer: files after `@`, commands after `/`, and earlier prompts.

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use ratatui::text::{Line, Span};

use super::theme::theme;
use crate::text;

const MAX_SHOWN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Files,
    Commands,
    Prompts,
}

pub struct Menu {
    pub source: Source,
    /// Each with a description.
    items: Vec<(String, String)>,
    selected: usize,
}

impl Menu {
    pub fn fuzzy(source: Source, query: &str, candidates: &[String]) -> Self {
        let mut matcher =
            Matcher::new(if source == Source::Files { Config::DEFAULT.match_paths() } else { Config::DEFAULT });
        let mut matches =
            Pattern::parse(query, CaseMatching::Smart, Normalization::Smart).match_list(candidates, &mut matcher);
        if source == Source::Files {
            matches.sort_by_key(|(path, score)| (*path != query, std::cmp::Reverse(*score), path.len()));
        }
        Self {
            source,
            items: matches.into_iter().take(50).map(|(item, _)| (item.clone(), String::new())).collect(),
            selected: 0,
        }
    }

    pub fn of_commands<'a>(typed: &str, commands: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut items: Vec<_> = commands
            .filter(|(name, _)| name.starts_with(typed))
            .map(|(name, help)| (format!("/{name}"), help.to_owned()))
            .collect();
        items.sort_by_key(|(name, _)| name[1..] != *typed);
        Self { source: Source::Commands, items, selected: 0 }
    }

    pub fn selected(&self) -> Option<&str> {
        self.items.get(self.selected).map(|(item, _)| item.as_str())
    }

    pub fn step(&mut self, by: isize) {
        self.selected = (self.selected as isize + by).rem_euclid(self.items.len().max(1) as isize) as usize;
    }

    pub fn lines(&self, width: u16) -> Vec<Line<'static>> {
        let line = |(index, (item, help)): (usize, &(String, String))| {
            let (marker, style) =
                if index == self.selected { (" ▸ ", theme().accent.bold()) } else { ("   ", Default::default()) };
            Line::from(vec![
                Span::styled(
                    format!("{marker}{:14}", text::fit(&text::printable(item), usize::from(width).saturating_sub(4))),
                    style,
                ),
                Span::styled(format!(" {}", text::printable(help)), theme().muted),
            ])
        };
        let heading = (self.source == Source::Prompts)
            .then(|| Line::styled(" Earlier prompts that match what you type:", theme().muted));
        let items = self.items.iter().enumerate().skip((self.selected + 1).saturating_sub(MAX_SHOWN)).take(MAX_SHOWN);
        heading.into_iter().chain(items.map(line)).collect()
    }
}
