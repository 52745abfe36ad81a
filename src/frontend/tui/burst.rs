//! Tells a paste from typing, in a terminal that does not mark its pastes with brackets.

use std::time::Duration;

use crossterm::event::{Event, EventStream, KeyCode, KeyModifiers};
use futures::StreamExt;

/// Nobody types two keys within this time.
const KEY_GAP: Duration = Duration::from_millis(4);
/// A long paste arrives in pieces, up to this far apart.
const PIECE_GAP: Duration = Duration::from_millis(100);
/// Fewer lines than this may be messages that were typed ahead.
const MIN_PASTED_LINES: usize = 4;

/// Returns `first` and, if it is Enter, the keys that follow at once. Many lines are returned as one paste.
pub async fn starting_with(first: Event, keyboard: &mut EventStream) -> Vec<Event> {
    let mut events = vec![first];
    let mut lines = 0;
    while let Some(last) = events.last().and_then(typed_char) {
        lines += usize::from(last == '\n');
        if lines == 0 {
            break;
        }
        let gap = if lines < MIN_PASTED_LINES { KEY_GAP } else { PIECE_GAP };
        let Ok(Some(Ok(next))) = tokio::time::timeout(gap, keyboard.next()).await else { break };
        events.push(next);
    }
    if lines < MIN_PASTED_LINES {
        return events;
    }
    let mut merged = vec![Event::Paste(events.iter().filter_map(typed_char).collect())];
    merged.extend(events.pop_if(|last| typed_char(last).is_none()));
    merged
}

/// The character that an event stands for if it is part of a paste.
fn typed_char(event: &Event) -> Option<char> {
    let key = event.as_key_press_event()?;
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Enter, KeyModifiers::NONE) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        (KeyCode::Char(letter), KeyModifiers::NONE) => Some(letter),
        _ => None,
    }
}
