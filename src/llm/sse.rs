//! Server-sent events as JSON values.

use std::time::Duration;

use eventsource_stream::{EventStreamError, Eventsource};
use futures::{Stream, StreamExt, stream};
use serde_json::Value;

use super::error::{self, Failure};

const MAX_LINE_LENGTH: usize = 16 << 20;

/// The parser panics on a byte order mark, stops at invalid UTF-8 and drops an unterminated last event,
/// so it is fed decoded text with a blank line at the end. Idleness is timed on bytes: comments count as life.
pub fn events<B: AsRef<[u8]>>(
    body: impl Stream<Item = reqwest::Result<B>>,
    idle: Duration,
) -> impl Stream<Item = Result<Value, Failure>> {
    let start = (Box::pin(body), encoding_rs::UTF_8.new_decoder(), 0);
    let text = stream::try_unfold(start, move |(mut body, mut decoder, line_length)| async move {
        let Some(chunk) = tokio::time::timeout(idle, body.next()).await.map_err(|_| error::silent(idle))? else {
            return Ok(None);
        };
        let chunk = chunk.map_err(error::from_transport)?;
        let mut text = String::with_capacity(chunk.as_ref().len() * 3 + 16);
        let _ = decoder.decode_to_string(chunk.as_ref(), &mut text, false);
        let line_length = text.rfind('\n').map_or(line_length + text.len(), |at| text.len() - at);
        if line_length > MAX_LINE_LENGTH {
            return Err(Failure::Final("The provider sent an event of over 16 MiB; check base_url.".to_owned()));
        }
        Ok(Some((text, (body, decoder, line_length))))
    });
    let blank = || stream::iter([Ok("\n\n".to_owned())]);
    blank().chain(text).chain(blank()).eventsource().filter_map(|event| async {
        match event {
            // Such as `[DONE]`, or a server's own keep-alive.
            Ok(event) if !event.data.trim_start().starts_with('{') => None,
            Ok(event) => {
                Some(serde_json::from_str(&event.data).map_err(|_| error::transient("the stream was malformed")))
            }
            Err(EventStreamError::Transport(failure)) => Some(Err(failure)),
            Err(_) => Some(Err(error::transient("the stream was malformed"))),
        }
    })
}
