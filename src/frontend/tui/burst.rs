//! Tells a paste from typing, in a terminal that does not mark its pastes with brackets.

use std::time::Duration;

use crossterm::event::Event;
use futures::StreamExt;

use super::keys;
use super::terminal::Keyboard;

/// Nobody types two keys within this time.
const KEY_GAP: Duration = Duration::from_millis(4);
/// A long paste arrives in pieces, up to this far apart.
const PIECE_GAP: Duration = Duration::from_millis(100);
/// Fewer lines than this may be messages that were typed ahead.
const MIN_PASTED_LINES: usize = 4;

/// Returns `first` and the keys that came with it. Many lines are returned as one paste.
///
/// Keys that arrive together are handled together, with no frame between them, so that their times show that they
/// were pasted.
pub async fn starting_with(first: Event, keyboard: &mut Keyboard) -> Vec<Event> {
    let mut events = vec![first];
    let mut lines = 0;
    while let Some(last) = events.last().and_then(typed_char) {
        lines += usize::from(last == '\n');
        let next = if lines > 0 {
            let gap = if lines < MIN_PASTED_LINES { KEY_GAP } else { PIECE_GAP };
            tokio::time::timeout(gap, keyboard.next()).await.unwrap_or(None)
        } else if crossterm::event::poll(Duration::ZERO).unwrap_or(false) {
            // Asking the stream itself would wake its thread whenever no key is there, and so delay the frame.
            Some(crossterm::event::read())
        } else {
            None
        };
        let Some(Ok(next)) = next else { break };
        events.push(next);
    }
    if lines < MIN_PASTED_LINES {
        return events;
    }
    let mut merged = vec![Event::Paste(events.iter().filter_map(typed_char).collect())];
    merged.extend(events.pop_if(|last| typed_char(last).is_none()));
    merged
}

fn typed_char(event: &Event) -> Option<char> {
    keys::typed_char(event.as_key_press_event()?)
}
