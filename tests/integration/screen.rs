//! The program in a pseudo-terminal, with an emulator to look at it.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::model::{Model, Step};
use crate::world::{BINARY, World};

const ROWS: u16 = 30;
const COLUMNS: u16 = 120;
/// Keys that are this far apart are not taken for typing.
const DELIBERATE_GAP: Duration = Duration::from_millis(700);

/// A running TUI. Dropping it ends the program.
pub struct Screen {
    pub model: Model,
    pub child: Box<dyn Child + Send + Sync>,
    pub emulator: Arc<Mutex<vt100::Parser>>,
    /// Every byte that the program has written, for what the emulator does not keep.
    printed: Arc<Mutex<Vec<u8>>>,
    terminal: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    last_key: Instant,
}

impl World {
    /// Starts the TUI in this world's repository, with a model that replies with `steps`.
    pub fn tui(&self, steps: Vec<Step>, args: &[&str]) -> Screen {
        let model = Model::start(steps, self.aside);
        let pty = native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.env_clear();
        for (name, value) in &self.env {
            command.env(name, value);
        }
        command.env("OPENAI_BASE_URL", &model.url);
        command.args(args);
        command.cwd(&self.repo);
        let parser = vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
        let emulator = Arc::new(Mutex::new(parser));
        let mut output = pty.master.try_clone_reader().unwrap();
        let fed = emulator.clone();
        let printed = Arc::new(Mutex::new(Vec::new()));
        let record = printed.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 16384];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                record.lock().unwrap().extend(&buffer[..length]);
                fed.lock().unwrap().process(&buffer[..length]);
            }
        });
        Screen {
            model,
            child: pty.slave.spawn_command(command).unwrap(),
            emulator,
            printed,
            keyboard: pty.master.take_writer().unwrap(),
            terminal: pty.master,
            last_key: Instant::now(),
        }
    }
}

impl Screen {
    pub fn text(&self) -> String {
        self.emulator
            .lock()
            .unwrap()
            .screen()
            .rows(0, 500)
            .map(|row| row.trim_end().to_owned())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.lock().unwrap()).into_owned()
    }

    /// Waits until `text` is on the screen.
    #[track_caller]
    pub fn wait(&mut self, text: &str) -> &mut Self {
        let start = Instant::now();
        while !self.text().contains(text) {
            assert!(start.elapsed() < Duration::from_secs(60), "no {text:?} on the screen:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(20));
        }
        self
    }

    pub fn keys(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.last_key = Instant::now();
        self
    }

    /// Waits for `prompt`, and then presses each key by itself, as a user who is not typing would.
    #[track_caller]
    pub fn answer(&mut self, prompt: &str, keys: &str) -> &mut Self {
        self.wait(prompt);
        std::thread::sleep(Duration::from_millis(100));
        for key in keys.chars() {
            std::thread::sleep(DELIBERATE_GAP.saturating_sub(self.last_key.elapsed()));
            self.wait_until_ready().keys(&key.to_string());
        }
        self
    }

    /// Waits until the open prompt takes keys, which its hints show by turning bold.
    #[track_caller]
    pub fn wait_until_ready(&mut self) -> &mut Self {
        crate::world::until("the prompt to take keys", || {
            let emulator = self.emulator.lock().unwrap();
            emulator.screen().cell(emulator.screen().size().0.get() - 1, 1).unwrap().bold()
        });
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.emulator.lock().unwrap().screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.terminal.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    /// The screen for a snapshot: without the status line and the times, which differ from run to run. A time is
    /// blanked, because a step that takes less than a millisecond shows none.
    pub fn picture(&self) -> String {
        std::thread::sleep(Duration::from_millis(200));
        let text = self.text();
        let blanks = |time: &regex::Captures| " ".repeat(time[0].chars().count());
        regex::Regex::new(r"[\d.]+\u{a0}s").unwrap().replace_all(text.split_once('\n').unwrap().1, blanks).into_owned()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // The program may have ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
