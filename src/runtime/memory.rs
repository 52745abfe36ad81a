//! The session's way into the project's memory.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
    /// Whether the user has changed the memory in this session since the model was last told.
    has_news: Arc<AtomicBool>,
}

impl ProjectMemory {
    pub fn new(settings: &Settings, events: EventSink) -> Self {
        Self { home: settings.launch.home.clone(), root: settings.root.clone(), events, has_news: Arc::default() }
    }

    /// Changes made through the result are credited to the current session.
    pub fn open(&self) -> Result<Memory> {
        Memory::open(&self.home, &self.root, &self.events.session_id())
    }

    /// Has a running turn hear of the user's change at its next step.
    pub fn announce_change(&self) {
        self.has_news.store(true, Ordering::Relaxed);
    }

    /// Returns whether a change has been announced since the last call.
    pub fn take_announcement(&self) -> bool {
        self.has_news.swap(false, Ordering::Relaxed)
    }
}
