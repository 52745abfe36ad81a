//! An entry with its rows on the screen.
//!
//! Syntax colours cost far more than a frame may take. So an entry is first laid out without them, and once it has
//! been drawn another thread lays it out again in colour.

use std::sync::{LazyLock, mpsc};

use ratatui::text::Line;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::entry::{Entry, Look};
use crate::frontend::tui::render::GrowingMarkdown;
use crate::platform;

type Rows = Vec<Line<'static>>;

pub struct Item {
    entry: Entry,
    is_expanded: bool,
    /// It is `None` until the rows are needed, and again after any change.
    layout: Option<Layout>,
}

struct Layout {
    look: Look,
    /// Whether the first row is a blank one, which parts the entry from the one before.
    has_gap: bool,
    rows: Rows,
    colours: Colours,
    growing: Option<GrowingMarkdown>,
}

enum Colours {
    /// The entry has not been drawn yet. Its first frame answers a key, and gets the processor to itself.
    NotYet,
    Wanted,
    Coming(oneshot::Receiver<Rows>),
    Settled,
}

struct ColourJob {
    entry: Entry,
    look: Look,
    reply: oneshot::Sender<Rows>,
}

static COLOUR_JOBS: LazyLock<mpsc::Sender<ColourJob>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<ColourJob>();
    std::thread::spawn(move || {
        platform::lower_thread_priority();
        for job in jobs.into_iter().filter(|job| !job.reply.is_closed()) {
            // The entry may have changed meanwhile.
            _ = job.reply.send(job.entry.rows(job.look));
        }
    });
    sender
});

impl Item {
    pub fn new(entry: Entry) -> Self {
        Self { entry, is_expanded: false, layout: None }
    }

    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    pub fn entry_mut(&mut self) -> &mut Entry {
        self.layout = None;
        &mut self.entry
    }

    /// Adds to the text of an answer or of reasoning, and keeps the rows that it has so far.
    pub fn append(&mut self, delta: &str) {
        if let Entry::Answer { text, .. } | Entry::Reasoning { text, .. } = &mut self.entry {
            *text += delta;
        }
    }

    pub fn is_expanded(&self) -> bool {
        self.is_expanded
    }

    pub fn set_expanded(&mut self, is_expanded: bool) {
        self.is_expanded = is_expanded;
        self.layout = None;
    }

    pub fn rows(&mut self, width: u16, has_gap: bool) -> &[Line<'static>] {
        self.layout.take_if(|layout| layout.look.width != width || layout.has_gap != has_gap);
        let layout = self.layout.get_or_insert_with(|| {
            let look = Look { width, is_expanded: self.is_expanded, is_coloured: false };
            let colours = if self.entry.has_code() { Colours::NotYet } else { Colours::Settled };
            let rows = with_gap(self.entry.rows(look), has_gap);
            let growing = self.entry.growing_text().map(|(_, style)| GrowingMarkdown::new(style, width, rows.len()));
            Layout { look, has_gap, rows, colours, growing }
        });
        if let Some((growing, (text, _))) = layout.growing.as_mut().zip(self.entry.growing_text()) {
            growing.update(text, &mut layout.rows);
        }
        &layout.rows
    }

    /// Asks for the coloured rows, or takes them if they have come. Returns whether they are still to come.
    pub fn poll_colours(&mut self) -> bool {
        let Some(layout) = &mut self.layout else { return false };
        match &mut layout.colours {
            Colours::NotYet => layout.colours = Colours::Wanted,
            Colours::Wanted => {
                let (reply, rows) = oneshot::channel();
                let look = Look { is_coloured: true, ..layout.look };
                // If the thread has gone, the receiver tells of it, and the rows stay plain.
                _ = COLOUR_JOBS.send(ColourJob { entry: self.entry.clone(), look, reply });
                layout.colours = Colours::Coming(rows);
            }
            Colours::Coming(rows) => match rows.try_recv() {
                Ok(rows) => {
                    layout.rows = with_gap(rows, layout.has_gap);
                    layout.colours = Colours::Settled;
                }
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Closed) => layout.colours = Colours::Settled,
            },
            Colours::Settled => {}
        }
        !matches!(layout.colours, Colours::Settled)
    }
}

fn with_gap(mut rows: Rows, has_gap: bool) -> Rows {
    if has_gap {
        rows.insert(0, Line::default());
    }
    rows
}
