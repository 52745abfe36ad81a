//! Keys, pastes and the mouse. Each layer takes a key or passes it on: viewer, fields, menu, prompt, composer.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseEvent, MouseEventKind};

use super::app::{App, Effect};
use super::completion::{Menu, Source};
use super::composer::Composer;
use super::keys::{Act, Scope};
use super::panes::Pane;
use super::slash;
use crate::protocol::{Answer, Command, Level, Prompt, PromptId};
use crate::text;

const MAX_PASTE_BYTES: usize = 1 << 20;
/// With a draft in the composer, a letter answers a prompt only if no other key follows within this.
const SECOND_THOUGHT: Duration = Duration::from_millis(350);
const DOUBLE_PRESS: Duration = Duration::from_millis(1500);

impl App {
    pub fn take_input(&mut self, input: Event) {
        match input {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.take_key(key),
            Event::Paste(pasted) => self.paste(&pasted),
            Event::Mouse(mouse) => self.take_mouse(mouse),
            Event::FocusGained | Event::FocusLost => self.has_focus = input == Event::FocusGained,
            _ => {}
        }
    }

    fn paste(&mut self, pasted: &str) {
        if pasted.len() > MAX_PASTE_BYTES {
            let (size, limit) = (text::size(pasted.len() as u64), text::size(MAX_PASTE_BYTES as u64));
            return self.notify(
                Level::Warning,
                format!("That paste is {size}, over the limit of {limit}. Save it to a file, and attach that with @."),
            );
        }
        // A file dropped on the terminal arrives as its quoted path.
        let is_image = |path: &String| {
            text::pattern!(r"(?i)\.(png|jpe?g|gif|webp)$").is_match(path) && std::path::Path::new(path).is_file()
        };
        let linked = reqwest::Url::parse(pasted.trim()).ok().and_then(|url| url.to_file_path().ok());
        let spellings = [linked.map_or(pasted.trim().to_owned(), |path| path.display().to_string())]
            .into_iter()
            .chain(shlex::split(pasted).filter(|words| words.len() == 1).into_iter().flatten());
        let mention = spellings.filter(|path| path.len() < 4096).find(is_image).map(|path| format!(" @\"{path}\" "));
        let pasted = mention.as_deref().unwrap_or(pasted);
        // The space keeps pasted prose or Markdown from being run as a command.
        if self.composer.is_empty() && text::pattern!(r"^!(\[|.*[\r\n]\s*\S)").is_match(pasted) {
            self.composer.insert(" ");
        }
        let comment = self.dialogs.front_mut().and_then(|dialog| dialog.comment.as_mut());
        comment.or(self.search.as_mut()).unwrap_or(&mut self.composer).insert(pasted);
        self.typed_at = Some(Instant::now());
        self.refresh_menu();
    }

    fn take_mouse(&mut self, mouse: MouseEvent) {
        let pane =
            self.areas.iter().find(|(_, area)| area.contains((mouse.column, mouse.row).into())).map(|(pane, _)| *pane);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.scroll(pane, -3),
            MouseEventKind::ScrollDown => self.scroll(pane, 3),
            MouseEventKind::Down(_) => self.focus = pane.unwrap_or(self.focus),
            _ => {}
        }
    }

    /// Without a pane, a long prompt scrolls.
    fn scroll(&mut self, pane: Option<Pane>, rows: isize) {
        match (&mut self.viewer, pane) {
            (Some(viewer), _) => viewer.scroll(rows),
            (_, Some(Pane::Conversation)) => self.transcript.scroll(rows),
            (_, Some(Pane::Diff)) => self.diff.scroll(rows),
            (_, Some(Pane::Output)) => self.output.scroll(rows),
            (_, Some(Pane::Plan)) => {}
            (_, None) => {
                for dialog in self.dialogs.iter_mut().take(1) {
                    dialog.scroll = dialog.scroll.saturating_add_signed(rows);
                }
            }
        }
    }

    /// Passes a held key on to its prompt, once it is plain that it began no word.
    pub fn release_held_key(&mut self) {
        if let Some((id, act, ..)) = self.held_key.take_if(|(.., due)| Instant::now() >= *due) {
            self.act_in_dialog(id, act);
        }
    }

    fn take_key(&mut self, key: KeyEvent) {
        self.release_held_key();
        if let Some((_, _, first, _)) = self.held_key.take() {
            self.in_composer(first);
        }
        let is_text = matches!(key.code, KeyCode::Char(_))
            && key.modifiers.difference(crossterm::event::KeyModifiers::SHIFT).is_empty();
        let is_writing = !self.composer.is_empty()
            || self.search.is_some()
            || self.dialogs.front().is_some_and(|dialog| dialog.comment.is_some());
        let anywhere = self.keys.act(Scope::Anywhere, key).filter(|_| !(is_text && is_writing));
        let is_repeat = self
            .last_key
            .replace((anywhere, Instant::now()))
            .is_some_and(|(last, at)| last == anywhere && at.elapsed() < DOUBLE_PRESS);
        match anywhere {
            Some(Act::NextPane) if self.menu.is_some() => self.complete(),
            Some(act) => self.act_anywhere(act, is_repeat),
            None if self.in_search(key) => {}
            None if self.viewer.is_some() => self.in_viewer(key),
            None if self.in_comment(key) || self.in_dialog(key) => {}
            None => self.in_composer(key),
        }
    }

    fn act_anywhere(&mut self, act: Act, is_repeat: bool) {
        let focused =
            self.areas.iter().find(|(pane, _)| *pane == self.focus).map(|(_, area)| area.height.saturating_sub(2));
        let page = self.long_dialog_rows.or(focused).map_or(10, |rows| rows.saturating_sub(2).max(1) as isize);
        let paged = Some(self.focus).filter(|_| self.long_dialog_rows.is_none());
        match act {
            Act::Escape | Act::Cancel if (act == Act::Escape || self.menu.take().is_none()) && self.close_popup() => {
                self.last_key = Some((None, Instant::now()))
            }
            Act::Cancel if is_repeat => self.effects.push(Effect::Quit),
            Act::Cancel => {
                match self.composer.take() {
                    draft if draft.is_empty() => self.send(Command::Interrupt),
                    draft => self.history.add(&draft),
                }
                self.flash(&format!("{} again to quit", self.keys.hint(Act::Cancel).0));
            }
            Act::Escape if self.activity.is_some() || !self.dialogs.is_empty() => {
                self.last_key = Some((None, Instant::now()));
                self.send(Command::Interrupt);
            }
            Act::Escape if is_repeat => self.send(Command::Rewind),
            Act::Escape => self.is_zoomed = false,
            Act::NextPane => {
                let panes = self.panes();
                self.focus =
                    panes[panes.iter().position(|pane| *pane == self.focus).map_or(0, |at| (at + 1) % panes.len())];
            }
            Act::NextMode => self.send(Command::SetMode(self.state.mode.next())),
            Act::PageUp => self.scroll(paged, -page),
            Act::PageDown => self.scroll(paged, page),
            Act::Zoom => self.is_zoomed = !self.is_zoomed,
            Act::FullOutput if self.viewer.take().is_some() => {}
            Act::FullOutput => {
                if let Some(id) = self.output_of {
                    self.send(Command::ShowOutput(id));
                }
            }
            Act::Find if self.search.is_some() => self.find(true),
            Act::Find => (self.search, self.focus) = (Some(Composer::new("Search")), Pane::Conversation),
            Act::Copy => self.copy(""),
            Act::Redraw => self.effects.push(Effect::Redraw),
            Act::Suspend => self.effects.push(Effect::Suspend),
            Act::Help => self.show_help(),
            _ => {}
        }
    }

    fn close_popup(&mut self) -> bool {
        let comment = |app: &mut Self| app.dialogs.front_mut().and_then(|dialog| dialog.comment.take()).is_some();
        if self.search.take().is_some() || self.viewer.take().is_some() || self.menu.take().is_some() || comment(self) {
            self.transcript.sought.clear();
            return true;
        }
        let is_popup = self.dialogs.front().is_some_and(|dialog| dialog.is_popup());
        is_popup.then(|| self.answer(Answer::Reject { comment: None })).is_some()
    }

    fn answer(&mut self, answer: Answer) {
        let Some(id) = self.dialogs.front().map(|dialog| dialog.id) else { return };
        if !matches!(answer, Answer::Ticked(_) | Answer::Edit { .. }) {
            self.close(id);
        }
        self.send(Command::Answer(id, answer));
    }

    fn in_viewer(&mut self, key: KeyEvent) {
        match (self.keys.act(Scope::Viewer, key), &mut self.viewer) {
            (Some(Act::Close), _) => self.viewer = None,
            (Some(Act::LineDown), _) => self.scroll(None, 1),
            (Some(Act::LineUp), _) => self.scroll(None, -1),
            (Some(Act::Top), _) => self.scroll(None, -(1 << 30)),
            (Some(Act::Bottom), _) => self.scroll(None, 1 << 30),
            (_, Some(super::panes::Viewer::Diff(diff))) => {
                _ = self.keys.act(Scope::Review, key).map(|act| diff.act(act))
            }
            _ => {}
        }
    }

    fn in_comment(&mut self, key: KeyEvent) -> bool {
        let Some((scope, field)) =
            self.dialogs.front_mut().and_then(|dialog| Some((dialog.scope(), dialog.comment.as_mut()?)))
        else {
            return false;
        };
        let comment = Some(field.text()).filter(|comment| !comment.trim().is_empty());
        match self.keys.act(Scope::Composer, key) {
            Some(Act::Send) => self.answer(Answer::Reject { comment }),
            Some(Act::ApplyWithComment) if scope == Scope::Review => {
                self.answer(Answer::Apply { ticks: self.diff.ticks(), rest_of_turn: false, comment })
            }
            Some(Act::Newline) => field.area.insert_newline(),
            _ => field.input(key),
        }
        true
    }

    fn in_search(&mut self, key: KeyEvent) -> bool {
        let Some(field) = &mut self.search else { return false };
        let goes_on = matches!(self.keys.act(Scope::Composer, key), Some(Act::Send | Act::Older));
        if !goes_on {
            field.input(key);
        }
        self.typed_at = Some(Instant::now());
        self.find(goes_on);
        true
    }

    fn find(&mut self, goes_on: bool) {
        let query = self.search.as_ref().map(Composer::text).unwrap_or_default();
        let is_found = match &mut self.viewer {
            Some(super::panes::Viewer::Text(text)) => text.find(&query, goes_on),
            _ => self.transcript.find(&query, goes_on),
        };
        if !is_found {
            self.flash("No further match.");
        }
    }

    fn in_dialog(&mut self, key: KeyEvent) -> bool {
        let Some(dialog) = self.dialogs.front_mut().filter(|_| self.menu.is_none()) else { return false };
        if matches!(dialog.prompt, Prompt::Question { .. }) {
            dialog.owns_draft |= self.composer.is_empty() || dialog.wait(self.typed_at).is_none();
            if !self.composer.is_empty() || matches!(key.code, KeyCode::Char(_)) {
                return false;
            }
        }
        if dialog.wait(self.typed_at).is_some() {
            return false;
        }
        let scrolls = self.long_dialog_rows.is_some() && dialog.scope() == Scope::Permission;
        match (self.keys.act(dialog.scope(), key), self.keys.act(Scope::Viewer, key)) {
            (Some(act), _) if !self.composer.is_empty() && matches!(key.code, KeyCode::Char(_)) => {
                self.held_key = Some((dialog.id, act, key, Instant::now() + SECOND_THOUGHT))
            }
            (Some(act), _) => {
                let id = dialog.id;
                self.act_in_dialog(id, act);
            }
            (_, Some(act @ (Act::LineDown | Act::LineUp))) if scrolls && self.composer.is_empty() => {
                self.scroll(None, if act == Act::LineUp { -1 } else { 1 })
            }
            _ => return false,
        }
        true
    }

    fn act_in_dialog(&mut self, id: PromptId, act: Act) {
        let Some(dialog) =
            self.dialogs.front_mut().filter(|dialog| dialog.id == id && dialog.wait(self.typed_at).is_none())
        else {
            return;
        };
        if dialog.scope() == Scope::Review
            && std::mem::replace(&mut self.focus, Pane::Diff) != Pane::Diff
            && self.areas.iter().all(|(pane, _)| *pane != Pane::Diff)
        {
            // Nothing is approved unseen: the first key only brings the diff back.
            return;
        }
        if let Some(answer) = dialog.act(act, &mut self.diff) {
            self.answer(answer);
        }
    }

    fn in_composer(&mut self, key: KeyEvent) {
        self.typed_at = Some(Instant::now());
        let chosen = self.menu.as_ref().and_then(Menu::selected).map(str::to_owned);
        match (self.keys.act(Scope::Composer, key), &mut self.menu) {
            (Some(Act::Older), Some(menu)) => return menu.step(-1),
            (Some(Act::Newer | Act::SearchHistory), Some(menu)) => return menu.step(1),
            (Some(Act::Send), Some(menu)) if chosen.is_some() => {
                let sends = menu.source == Source::Commands
                    || (menu.source == Source::Files
                        && self.composer.word_before_caret().get(1..) == chosen.as_deref());
                self.complete();
                if sends {
                    self.submit();
                }
                return;
            }
            (Some(Act::Send), _) => self.submit(),
            (Some(Act::Newline), _) => self.composer.area.insert_newline(),
            (Some(act @ (Act::Older | Act::Newer)), _) => {
                if !self.composer.move_vertically(act == Act::Older)
                    && let Some(prompt) =
                        self.history.step(if act == Act::Older { -1 } else { 1 }, self.composer.text())
                {
                    self.composer.set(&prompt);
                }
                return;
            }
            (Some(Act::SearchHistory), _) => self.menu = Some(Menu::fuzzy(Source::Prompts, "", &[])),
            (Some(Act::EditDraft), _) => self.effects.push(Effect::EditDraft),
            (Some(Act::DeleteToStart), _) => drop(self.composer.area.delete_line_by_head()),
            (Some(Act::QuitIfEmpty), _) if self.composer.is_empty() => self.effects.push(Effect::Quit),
            _ if key.code == KeyCode::End && self.composer.is_empty() => self.transcript.follow(),
            _ => self.composer.input(key),
        }
        self.refresh_menu();
    }

    pub fn refresh_menu(&mut self) {
        let word = self.composer.word_before_caret().to_owned();
        let is_all = self.composer.area.lines() == [word.as_str()];
        self.menu = match (word.strip_prefix('@'), slash::parse(&word).filter(|_| is_all)) {
            _ if self.menu.as_ref().is_some_and(|menu| menu.source == Source::Prompts) => {
                let newest_first: Vec<String> = self.history.prompts().into_iter().rev().collect();
                Some(Menu::fuzzy(Source::Prompts, &text::fit(&self.composer.text(), 100), &newest_first))
            }
            (Some(query), _) => {
                if self.files.is_none() {
                    self.files = Some(Vec::new());
                    self.send(Command::ListFiles);
                }
                Some(Menu::fuzzy(Source::Files, query, self.files.as_deref().unwrap_or_default()))
                    .filter(|menu| menu.selected().is_some())
            }
            (_, Some((typed, _))) => {
                Some(Menu::of_commands(typed, slash::all(self))).filter(|menu| menu.selected().is_some())
            }
            _ => None,
        };
    }

    fn complete(&mut self) {
        let Some(menu) = self.menu.take() else { return };
        match (menu.source, menu.selected()) {
            (_, None) => {}
            (Source::Prompts, Some(prompt)) => self.composer.set(prompt),
            (Source::Commands, Some(command)) => self.composer.replace_word(&format!("{command} ")),
            (Source::Files, Some(path)) => self.composer.replace_word(&if path.contains(' ') {
                format!("@\"{path}\" ")
            } else {
                format!("@{path} ")
            }),
        }
    }

    fn submit(&mut self) {
        let draft = self.composer.take();
        let message = draft.trim_end().trim_start_matches('\n').to_owned();
        self.menu = None;
        if message.is_empty() {
            return;
        }
        self.transcript.follow();
        match (slash::parse(&message), message.strip_prefix('!')) {
            (Some((name, rest)), _) => {
                if !slash::run(self, name, rest) {
                    return self.composer.set(&message);
                }
            }
            _ if self.dialogs.front().is_some_and(|dialog| dialog.owns_draft) => {
                return self.answer(Answer::Text(message));
            }
            (_, Some(command)) => {
                self.wants_output = true;
                self.send(Command::Shell(command.trim().to_owned()));
            }
            _ => {
                self.queued.extend(self.activity.is_some().then(|| message.clone()));
                self.send(Command::Send(message.clone()));
            }
        }
        self.history.add(&message);
    }
}
