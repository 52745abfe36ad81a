//! Tells a paste from typing, in a terminal that does not bracket its pastes.

use std::time::Duration;

use crossterm::event::{Event, EventStream, KeyCode, KeyModifiers};
use futures::StreamExt;

/// Nobody types this fast.
const GAP: Duration = Duration::from_millis(4);
/// Fewer may be messages that were typed ahead.
const FEWEST_LINE_BREAKS: usize = 4;

fn typed(input: &Event) -> Option<char> {
    let key = input.as_key_press_event()?;
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Enter, KeyModifiers::NONE) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        (KeyCode::Char(letter), KeyModifiers::NONE) => Some(letter),
        _ => None,
    }
}

/// `first`, and after an Enter whatever follows at once: as one paste if that is many lines.
pub async fn starting_with(first: Event, keyboard: &mut EventStream) -> Vec<Event> {
    let (mut inputs, mut line_breaks) = (vec![first], 0);
    while let Some(last) = inputs.last().and_then(typed) {
        line_breaks += usize::from(last == '\n');
        // A long paste comes in pieces.
        let patience = if line_breaks < FEWEST_LINE_BREAKS { GAP } else { 25 * GAP };
        if line_breaks > 0
            && let Ok(Some(Ok(next))) = tokio::time::timeout(patience, keyboard.next()).await
        {
            inputs.push(next);
        } else {
            break;
        }
    }
    if line_breaks < FEWEST_LINE_BREAKS {
        return inputs;
    }
    let text = inputs.iter().filter_map(typed).collect();
    std::iter::once(Event::Paste(text)).chain(inputs.pop().filter(|last| typed(last).is_none())).collect()
}
