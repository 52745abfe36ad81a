//! Takes the terminal over, and gives it back however the program ends.

use std::io::{self, Write, stdout};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange, EventStream,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::{Attribute, Print, SetAttribute};
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use futures::stream::{SelectAll, select_all};
use nix::sys::signal::{Signal, killpg};
use ratatui::buffer::Buffer;
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};

use super::attention::{RESTORE_TITLE, SAVE_TITLE};
use super::clipboard;
use super::frame::Frame;
use super::repaint::repaint;
use crate::logging::LogError;

// These ask for the buttons, the wheel and drags only. Reports of every movement would wake an idle session.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";
const EXIT_PANIC: i32 = 101;

/// The terminal's input. `SelectAll` polls the stream only when it has woken: at any other time crossterm's thread holds
/// a lock, and trying for that gives up the processor.
pub type Keyboard = SelectAll<EventStream>;

/// The terminal in full-screen mode. Dropping it restores the terminal.
pub struct Screen {
    shown: Frame,
    /// A blank frame to draw the next one into. Reusing it spares each frame a large allocation.
    spare: Frame,
    /// It is dropped while another program has the terminal, as it would steal that program's keys.
    input: Option<Keyboard>,
    captures_mouse: bool,
    /// The sequence that has set the title, or nothing while the terminal has its own.
    title: String,
}

impl Screen {
    pub fn open(captures_mouse: bool) -> io::Result<Self> {
        restore_on_panic();
        let mut screen = Self {
            shown: Frame::default(),
            spare: Frame::default(),
            input: None,
            captures_mouse,
            title: String::new(),
        };
        screen.take_over()?;
        Ok(screen)
    }

    pub fn input(&mut self) -> &mut Keyboard {
        self.input.get_or_insert_with(|| select_all([EventStream::new()]))
    }

    /// Has the terminal announce any unread keys again. Crossterm overlooks those that arrive together with a resize,
    /// until the next key comes. On Linux, setting the terminal's modes wakes its readers, even if no mode changes.
    pub fn announce_unread_keys(&self) -> io::Result<()> {
        Ok(tcsetattr(stdout(), OptionalActions::Now, &tcgetattr(stdout())?)?)
    }

    /// Returns the cells that are now on the screen.
    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<&Buffer> {
        self.follow_size()?;
        render(&mut self.spare);
        // A frame is sent in one piece, so that the terminal wakes once and the cursor does not flicker.
        stdout().write_all(&repaint(&self.shown, &self.spare)?)?;
        stdout().flush()?;
        std::mem::swap(&mut self.shown, &mut self.spare);
        self.spare.clear();
        Ok(self.shown.buffer())
    }

    /// Starts from a blank screen if the terminal's size has changed. Crossterm's `size` would open `/dev/tty` each time.
    fn follow_size(&mut self) -> io::Result<()> {
        let size = tcgetwinsize(stdout())?;
        if self.shown.area().as_size() != (size.ws_col, size.ws_row).into() {
            self.shown = Frame::blank(size.ws_col, size.ws_row);
            self.spare = Frame::blank(size.ws_col, size.ws_row);
            self.redraw()?;
        }
        Ok(())
    }

    fn take_over(&mut self) -> io::Result<()> {
        self.title.clear();
        enable_raw_mode()?;
        let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
        let mouse = Print(if self.captures_mouse { MOUSE_ON } else { "" });
        execute!(
            stdout(),
            EnterAlternateScreen,
            EnableBracketedPaste,
            EnableFocusChange,
            keys,
            mouse,
            Print(SAVE_TITLE)
        )
    }

    /// Puts the terminal in its ordinary state for as long as `work` runs.
    pub async fn lend<R>(&mut self, work: impl Future<Output = R>) -> io::Result<R> {
        self.input = None;
        restore();
        let result = work.await;
        self.take_over()?;
        // Keys that the other program left unread were meant for it, and may be a password.
        while crossterm::event::poll(Duration::ZERO)? {
            crossterm::event::read()?;
        }
        self.redraw()?;
        Ok(result)
    }

    /// Makes the next frame draw everything. Another program may have left a colour on, so that is undone first.
    pub fn redraw(&mut self) -> io::Result<()> {
        execute!(stdout(), SetAttribute(Attribute::Reset), Clear(ClearType::All))?;
        self.shown.clear();
        Ok(())
    }

    /// Takes the terminal over again after the process was stopped, as the shell will have reset it.
    pub async fn retake(&mut self) -> io::Result<()> {
        self.lend(async {}).await
    }

    /// Stops the process, as Ctrl+Z does in any program.
    pub async fn suspend(&mut self) -> Result<()> {
        Ok(self.lend(async { killpg(nix::unistd::getpgrp(), Signal::SIGTSTP) }).await??)
    }

    /// Opens `file` in the user's editor, and waits until that ends.
    pub async fn edit(&mut self, file: &Path) -> Result<()> {
        let mut editors = ["VISUAL", "EDITOR"].into_iter().flat_map(std::env::var);
        let editor = editors.find(|editor| !editor.is_empty()).unwrap_or("vi".to_owned());
        // The trap keeps a Ctrl+C that is meant for the editor from ending the shell around it.
        let mut command = tokio::process::Command::new("sh");
        command.args(["-c", &format!("trap : INT; {editor} \"$1\""), "sh"]).arg(file);
        let status = self.lend(async { command.status().await }).await?.context("cannot start the editor")?;
        ensure!(status.success(), "`{editor}` failed ({status}); set EDITOR to your editor.");
        Ok(())
    }

    pub fn copy(&self, text: String) -> io::Result<()> {
        execute!(stdout(), CopyToClipboard::to_clipboard_from(&text))?;
        clipboard::write_text(text);
        Ok(())
    }

    /// Sends a control sequence that draws nothing.
    pub fn send(&self, sequence: &str) -> io::Result<()> {
        execute!(stdout(), Print(sequence))
    }

    /// Sends the sequence that sets the title, unless it is the one that was sent last.
    pub fn set_title(&mut self, sequence: String) -> io::Result<()> {
        if self.title != sequence {
            self.send(&sequence)?;
            self.title = sequence;
        }
        Ok(())
    }

    /// Returns whether this program has the mouse afterwards.
    pub fn toggle_mouse(&mut self) -> io::Result<bool> {
        self.captures_mouse = !self.captures_mouse;
        execute!(stdout(), Print(if self.captures_mouse { MOUSE_ON } else { MOUSE_OFF }))?;
        Ok(self.captures_mouse)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    execute!(
        stdout(),
        Print(RESTORE_TITLE),
        Print(MOUSE_OFF),
        PopKeyboardEnhancementFlags,
        DisableFocusChange,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    )
    .log_error("cannot restore the screen");
    disable_raw_mode().log_error("cannot restore the terminal's mode");
}

/// Makes a panic on this thread restore the terminal, so that its message can be read, and end the program.
/// A panic on another thread is only logged, because it ends one turn and not the session.
fn restore_on_panic() {
    let print_panic = std::panic::take_hook();
    let screen_thread = std::thread::current().id();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!(%panic);
        if std::thread::current().id() == screen_thread {
            restore();
            print_panic(panic);
            std::process::exit(EXIT_PANIC);
        }
    }));
}
