//! The session's way into the project's memory.

use std::path::PathBuf;

use anyhow::Result;

use super::EventSink;
use crate::config::{Home, Settings};
use crate::store::memory::Memory;

/// Opens the memory afresh for each use, since other sessions write to it too.
#[derive(Clone)]
pub struct ProjectMemory {
    home: Home,
    root: PathBuf,
    events: EventSink,
}

impl ProjectMemory {
    pub fn new(settings: &Settings, events: EventSink) -> Self {
        Self { home: settings.launch.home.clone(), root: settings.root.clone(), events }
    }

    /// Changes made through the result are credited to the current session.
    pub fn open(&self) -> Result<Memory> {
        Memory::open(&self.home, &self.root, &self.events.session_id())
    }
}
