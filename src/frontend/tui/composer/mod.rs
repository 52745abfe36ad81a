//! The composer, where the user writes to the agent: the draft, its completion menu and the earlier prompts.

mod history;
mod menu;
pub mod paste;

use std::path::PathBuf;

use crossterm::event::KeyEvent;
use ratatui::text::Line;

use self::history::History;
use self::menu::{Menu, Source};
use super::context::Outbox;
use super::field::TextField;
use super::slash::{self, SlashCommands};
use crate::protocol::Command;
use crate::text;

const MAX_HISTORY_QUERY_COLUMNS: usize = 100;

/// The draft, and what helps to write it.
pub struct Composer {
    field: TextField,
    menu: Option<Menu>,
    history: History,
    /// The workspace's files, for `@`. It is `None` until they have been asked for.
    files: Option<Vec<String>>,
}

impl Composer {
    pub fn new(history_file: PathBuf) -> Self {
        let field = TextField::new(" › ", "Describe a task");
        Self { field, menu: None, history: History::new(history_file), files: None }
    }

    pub fn field(&self) -> &TextField {
        &self.field
    }

    pub fn text(&self) -> String {
        self.field.text()
    }

    pub fn is_empty(&self) -> bool {
        self.field.is_empty()
    }

    pub fn set(&mut self, text: &str) {
        self.field.set(text);
    }

    /// Returns the draft, and leaves the composer empty.
    pub fn take(&mut self) -> String {
        self.menu = None;
        self.field.take()
    }

    pub fn insert(&mut self, text: &str) {
        self.field.insert(text);
    }

    pub fn paste(&mut self, text: &str) {
        if self.is_empty() && paste::only_looks_like_a_command(text) {
            // A draft that starts with a space is never run.
            self.field.insert(" ");
        }
        self.field.insert(text);
    }

    pub fn edit(&mut self, key: KeyEvent) {
        self.field.handle_key(key);
    }

    pub fn delete_to_line_start(&mut self) {
        self.field.delete_to_line_start();
    }

    pub fn add_to_history(&mut self, prompt: &str) {
        self.history.add(prompt);
    }

    /// Moves up or down: in the menu if it is open, else in the draft, and past its edge through the earlier prompts.
    pub fn move_vertically(&mut self, rows: isize) {
        if let Some(menu) = &mut self.menu {
            menu.move_selection(rows);
        } else if !self.field.move_vertically(rows)
            && let Some(prompt) = self.history.browse(rows, self.field.text())
        {
            self.field.set(&prompt);
        }
    }

    pub fn has_menu(&self) -> bool {
        self.menu.is_some()
    }

    pub fn has_selection(&self) -> bool {
        self.menu.as_ref().is_some_and(|menu| menu.selected().is_some())
    }

    pub fn menu_lines(&self, width: u16) -> Option<Vec<Line<'static>>> {
        self.menu.as_ref().map(|menu| menu.lines(width))
    }

    pub fn close_menu(&mut self) {
        self.menu = None;
    }

    /// Opens the menu of the earlier prompts that match the draft.
    pub fn search_history(&mut self) {
        let mut prompts = self.history.prompts();
        prompts.reverse();
        self.menu = Some(Menu::of_prompts(&text::fit(&self.text(), MAX_HISTORY_QUERY_COLUMNS), &prompts));
    }

    pub fn set_files(&mut self, files: Vec<String>) {
        self.files = Some(files);
    }

    /// Makes the next `@` ask for the files again.
    pub fn forget_files(&mut self) {
        self.files = None;
    }

    /// Opens, updates or closes the menu to suit the word at the caret.
    pub fn refresh_menu(&mut self, commands: &SlashCommands, outbox: &Outbox) {
        if self.menu.as_ref().is_some_and(|menu| menu.source() == Source::Prompts) {
            return self.search_history();
        }
        let word = self.field.word_before_caret();
        self.menu = if let Some(query) = word.strip_prefix('@') {
            if self.files.is_none() {
                outbox.send(Command::ListFiles);
            }
            Some(Menu::of_files(query, self.files.get_or_insert_default()))
        } else if let Some(typed) = slash::parse(word)
            && self.field.is_exactly(word)
        {
            Some(Menu::of_commands(typed.name, commands.all()))
        } else {
            None
        };
        if !self.has_selection() {
            self.menu = None;
        }
    }

    /// Whether Enter should send the draft after completing it: for a command, or a path that was typed in full.
    pub fn is_selection_final(&self) -> bool {
        let Some(menu) = &self.menu else { return false };
        match menu.source() {
            Source::Commands => true,
            Source::Files => self.field.word_before_caret().get(1..) == menu.selected(),
            Source::Prompts => false,
        }
    }

    /// Puts the menu's selected item into the draft, and closes the menu.
    pub fn complete(&mut self) {
        let Some(menu) = self.menu.take() else { return };
        let Some(item) = menu.selected() else { return };
        match menu.source() {
            Source::Prompts => self.field.set(item),
            Source::Commands => self.field.replace_word_before_caret(&format!("{item} ")),
            Source::Files if item.contains(' ') => self.field.replace_word_before_caret(&format!("@\"{item}\" ")),
            Source::Files => self.field.replace_word_before_caret(&format!("@{item} ")),
        }
    }
}
