//! The composer, where the user writes to the agent: the draft, its completion menu and the earlier prompts.

mod chips;
mod history;
mod menu;
pub mod paste;

use std::io;
use std::path::PathBuf;

use crossterm::event::KeyEvent;
use ratatui::layout::Rect;
use ratatui::text::Line;

use self::chips::Chips;
use self::history::History;
use self::menu::{Menu, Source};
use super::compositor::Region;
use super::context::Outbox;
use super::field::TextField;
use super::frame::Frame;
use super::slash::{self, SlashCommands};
use super::theme::theme;
use crate::protocol::{Command, FileList};
use crate::text;

const MAX_HISTORY_QUERY_COLUMNS: usize = 100;

/// The draft, and what helps to write it.
pub struct Composer {
    field: TextField,
    chips: Chips,
    menu: Option<Menu>,
    history: History,
    /// The workspace's files, for `@`. It is `None` until they have been asked for.
    files: Option<FileList>,
}

impl Composer {
    pub fn new(history_file: PathBuf) -> Self {
        let field = TextField::new(" › ", "Describe a task");
        Self { field, chips: Chips::default(), menu: None, history: History::new(history_file), files: None }
    }

    pub fn field(&self) -> &TextField {
        &self.field
    }

    /// The text area cannot style a part of its text, so the chips are found and coloured in the cells that it drew.
    pub fn draw(&self, region: Region, frame: &mut Frame) {
        self.field.draw(region, frame);
        if !self.has_chips() {
            return;
        }
        let buffer = frame.buffer_mut();
        for row in region.area.rows() {
            // With one byte for each cell, an offset in this text is a column.
            let symbols = row.positions().map(|cell| buffer[cell].symbol());
            let text: String = symbols.map(|symbol| if symbol.len() == 1 { symbol } else { "?" }).collect();
            for chip in self.chips.ranges(&text) {
                buffer
                    .set_style(Rect { x: row.x + chip.start as u16, width: chip.len() as u16, ..row }, theme().accent);
            }
        }
    }

    /// The draft, with the content of each chip in place of its label.
    pub fn text(&self) -> String {
        self.chips.unfold(&self.field.text())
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
        self.chips.unfold(&self.field.take())
    }

    pub fn insert(&mut self, text: &str) {
        self.field.insert(text);
    }

    pub fn paste(&mut self, text: &str) {
        if self.is_empty() && paste::only_looks_like_a_command(text) {
            // A draft that starts with a space is never run.
            self.field.insert(" ");
        }
        // A shell command is never folded, as the user must see what they run.
        let is_command = self.field.text().chars().chain(text.chars()).next() == Some('!');
        if is_command {
            self.field.insert(text);
        } else {
            self.field.insert(&self.chips.fold(text));
        }
    }

    pub fn paste_image(&mut self, png: &[u8]) -> io::Result<()> {
        let label = self.chips.add_image(png)?;
        let gap = if self.field.word_before_caret().is_empty() { "" } else { " " };
        self.field.insert(&format!("{gap}{label} "));
        Ok(())
    }

    pub fn has_chips(&self) -> bool {
        !self.chips.ranges(&self.field.text()).is_empty()
    }

    /// Puts the content of each chip into the draft, where it can be read and edited.
    pub fn open_chips(&mut self) {
        self.field.set(&self.text());
    }

    pub fn edit(&mut self, key: KeyEvent) {
        self.field.keeping_whole(|line| self.chips.ranges(line), |field| field.handle_key(key));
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
        } else if !self.field.keeping_whole(|line| self.chips.ranges(line), |field| field.move_vertically(rows))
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

    pub fn set_files(&mut self, files: FileList) {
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
            Source::Files => menu.is_selection_typed(),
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
            // With no space after a folder, typing goes on inside it.
            Source::Files if item.ends_with('/') => self.field.replace_word_before_caret(&format!("@{item}")),
            Source::Files => self.field.replace_word_before_caret(&format!("@{item} ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::{KeyCode, KeyModifiers};

    use super::*;

    fn log() -> String {
        (0..40).map(|number| format!("row {number}\n")).collect()
    }

    /// The draft is `see [chip] now`, with the caret just after the chip.
    fn with_chip() -> Composer {
        let mut composer = Composer::new(PathBuf::new());
        composer.insert("see ");
        composer.paste(&log());
        composer.insert(" now");
        for _ in 0.." now".len() {
            composer.edit(KeyCode::Left.into());
        }
        composer
    }

    fn control(code: KeyCode) -> KeyEvent {
        KeyEvent::new(code, KeyModifiers::CONTROL)
    }

    #[test]
    fn a_long_paste_is_shown_as_a_chip_and_sent_whole() {
        let mut composer = with_chip();
        assert_eq!(composer.field.text(), "see [paste 1: 40 lines] now");
        assert_eq!(composer.take(), format!("see {} now", log()));
    }

    #[test]
    fn any_key_that_deletes_a_part_of_a_chip_deletes_all_of_it() {
        for key in [KeyCode::Backspace.into(), control(KeyCode::Backspace), control(KeyCode::Char('w'))] {
            let mut composer = with_chip();
            composer.edit(key);
            assert_eq!(composer.take(), "see  now");
        }
        for key in [KeyCode::Delete.into(), control(KeyCode::Delete)] {
            let mut composer = with_chip();
            composer.edit(KeyCode::Left.into());
            composer.edit(key);
            assert_eq!(composer.take(), "see  now");
        }
    }

    #[test]
    fn the_caret_steps_over_a_chip() {
        let mut composer = with_chip();
        composer.edit(control(KeyCode::Left));
        composer.insert("<");
        composer.edit(KeyCode::Right.into());
        composer.insert(">");
        assert_eq!(composer.take(), format!("see <{}> now", log()));
    }

    #[test]
    fn a_shell_command_is_never_folded() {
        let mut composer = Composer::new(PathBuf::new());
        composer.insert("!");
        composer.paste(&log());
        assert!(!composer.has_chips());
    }

    #[test]
    fn words_are_deleted_in_both_directions() {
        let mut composer = Composer::new(PathBuf::new());
        composer.insert("one two three");
        composer.edit(control(KeyCode::Backspace));
        composer.edit(KeyCode::Home.into());
        composer.edit(control(KeyCode::Delete));
        assert_eq!(composer.take(), " two ");
    }
}
