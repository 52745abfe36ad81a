//! The Unix signals that the interface reacts to.

use std::io;

use tokio::signal::unix::{self, SignalKind, signal};

/// What a signal asks of the interface.
pub enum Signal {
    /// Leave with this exit code, which is 128 plus the signal's number.
    Exit(u8),
    /// The process was stopped and has been continued.
    Resumed,
}

/// Listens for all of them.
pub struct Signals {
    terminate: unix::Signal,
    hang_up: unix::Signal,
    interrupt: unix::Signal,
    quit: unix::Signal,
    resumed: unix::Signal,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            hang_up: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            quit: signal(SignalKind::quit())?,
            resumed: signal(SignalKind::from_raw(libc::SIGCONT))?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            biased;
            _ = self.terminate.recv() => Signal::Exit(143),
            _ = self.hang_up.recv() => Signal::Exit(129),
            _ = self.interrupt.recv() => Signal::Exit(130),
            _ = self.quit.recv() => Signal::Exit(131),
            _ = self.resumed.recv() => Signal::Resumed,
        }
    }

    /// Drops any Ctrl+C or Ctrl+\ that was pressed while another program had the terminal, as it was meant for that.
    pub fn forget_keyboard_signals(&mut self) -> io::Result<()> {
        self.interrupt = signal(SignalKind::interrupt())?;
        self.quit = signal(SignalKind::quit())?;
        Ok(())
    }
}
