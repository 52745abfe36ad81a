//! Takes the terminal over, and gives it back however the program ends.

use std::io::{self, Stdout, Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange, EventStream,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::Print;
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use nix::sys::signal::{Signal, killpg};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

// Buttons and the wheel only. Reports of every movement would wake an idle session.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

pub struct Screen {
    pub terminal: Terminal<CrosstermBackend<io::BufWriter<Stdout>>>,
    /// Absent while another program has the terminal, whose keys it would steal.
    input: Option<EventStream>,
    mouse: bool,
}

fn take_over(mouse: bool) -> io::Result<()> {
    enable_raw_mode()?;
    let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(
        stdout(),
        EnterAlternateScreen,
        EnableBracketedPaste,
        EnableFocusChange,
        keys,
        Print(if mouse { MOUSE_ON } else { "" })
    )
}

fn give_back() {
    execute!(
        stdout(),
        Print(MOUSE_OFF),
        PopKeyboardEnhancementFlags,
        DisableFocusChange,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    )
    .ok();
    disable_raw_mode().ok();
}

impl Screen {
    pub fn open(mouse: bool) -> io::Result<Self> {
        let (report_panic, own_thread) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            tracing::error!(%panic);
            // Other threads' work may fail without ending the session.
            if std::thread::current().id() != own_thread {
                return;
            }
            give_back();
            report_panic(panic);
            std::process::exit(101);
        }));
        let terminal = Terminal::new(CrosstermBackend::new(io::BufWriter::with_capacity(64 << 10, stdout())))?;
        let screen = Self { terminal, input: None, mouse };
        take_over(mouse).map(|()| screen)
    }

    pub fn input(&mut self) -> &mut EventStream {
        self.input.get_or_insert_with(EventStream::new)
    }

    async fn lent<R>(&mut self, work: impl Future<Output = R>) -> io::Result<R> {
        self.input = None;
        give_back();
        let result = work.await;
        take_over(self.mouse)?;
        self.redraw().map(|()| result)
    }

    /// Without asking the terminal where its cursor is, which some never answer.
    pub fn redraw(&mut self) -> io::Result<()> {
        execute!(stdout(), crossterm::terminal::Clear(crossterm::terminal::ClearType::All))?;
        self.terminal.swap_buffers();
        Ok(())
    }

    /// After a stop from outside, the shell has reset the terminal.
    pub async fn retake(&mut self) -> io::Result<()> {
        self.lent(async {}).await
    }

    pub async fn suspend(&mut self) -> Result<()> {
        Ok(self.lent(async { killpg(nix::unistd::getpgrp(), Signal::SIGTSTP) }).await??)
    }

    pub async fn edit(&mut self, file: &Path) -> Result<()> {
        let editor = ["VISUAL", "EDITOR"]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.is_empty()))
            .unwrap_or("vi".to_owned());
        let mut command = tokio::process::Command::new("sh");
        command.args(["-c", &format!("trap : INT; {editor} \"$1\""), "sh"]).arg(file);
        let status = self.lent(async { command.status().await }).await?.context("cannot start the editor")?;
        ensure!(status.success(), "`{editor}` failed ({status}); set EDITOR to your editor.");
        Ok(())
    }

    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(stdout(), crossterm::clipboard::CopyToClipboard::to_clipboard_from(text))
    }

    pub fn ring(&self) -> io::Result<()> {
        stdout().write_all(b"\x07").and_then(|()| stdout().flush())
    }

    /// Returns whether the mouse is now ours.
    pub fn toggle_mouse(&mut self) -> io::Result<bool> {
        self.mouse = !self.mouse;
        execute!(stdout(), Print(if self.mouse { MOUSE_ON } else { MOUSE_OFF })).map(|()| self.mouse)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // Ratatui would otherwise complain on a terminal that has gone.
        self.terminal.show_cursor().ok();
        give_back();
    }
}
