//! Parses a stream of server-sent events into JSON values.

use std::time::Duration;

use eventsource_stream::{Event, EventStreamError, Eventsource};
use futures::{Stream, StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fault::{ApiError, Fault, root_cause};

const MAX_LINE_BYTES: usize = 16 << 20;

/// Yields the JSON data of each event in `body`. It fails at an event that reports an error, and if no bytes arrive for
/// `idle_timeout`, so a server can keep the stream alive with comments.
pub fn events<B: AsRef<[u8]>>(
    body: impl Stream<Item = reqwest::Result<B>>,
    idle_timeout: Duration,
) -> impl Stream<Item = Result<Value, Fault>> {
    // The parser panics on a leading byte order mark, stops at invalid UTF-8 and drops an unterminated last event.
    // So it is given text that is already decoded, between blank lines.
    let text = stream::try_unfold((Box::pin(body), ChunkDecoder::new()), move |(mut body, mut decoder)| async move {
        let next = tokio::time::timeout(idle_timeout, body.next()).await;
        let Some(chunk) = next.map_err(|_| Fault::silence(idle_timeout))? else { return Ok(None) };
        let text = decoder.decode(chunk.map_err(|error| Fault::BrokenStream(root_cause(error)))?.as_ref())?;
        Ok(Some((text, (body, decoder))))
    });
    let blank_line = || stream::iter([Ok("\n\n".to_owned())]);
    blank_line().chain(text).chain(blank_line()).eventsource().filter_map(|event| async { parse_event(event) })
}

/// Reads an event's data as the type that its API gives it.
pub fn parse<T: DeserializeOwned>(data: Value) -> Result<T, Fault> {
    serde_json::from_value(data).map_err(|_| Fault::malformed())
}

/// Returns `None` for an event whose data is not a JSON object, such as `[DONE]` or a keep-alive.
fn parse_event(event: Result<Event, EventStreamError<Fault>>) -> Option<Result<Value, Fault>> {
    let event = match event {
        Ok(event) => event,
        Err(EventStreamError::Transport(fault)) => return Some(Err(fault)),
        Err(_) => return Some(Err(Fault::malformed())),
    };
    let data: Result<Value, _> = serde_json::from_str(&event.data);
    if event.event == "error" {
        return Some(Err(ApiError::parse(&data.unwrap_or(event.data.into())).into()));
    }
    if !event.data.trim_start().starts_with('{') {
        return None;
    }
    let Ok(data) = data else { return Some(Err(Fault::malformed())) };
    Some(match ApiError::in_event(&data) {
        Some(error) => Err(error.into()),
        None => Ok(data),
    })
}

/// Decodes UTF-8 that arrives in chunks, and limits the length of a line.
struct ChunkDecoder {
    decoder: encoding_rs::Decoder,
    /// The length of the line that has not ended yet.
    line_bytes: usize,
}

impl ChunkDecoder {
    fn new() -> Self {
        Self { decoder: encoding_rs::UTF_8.new_decoder(), line_bytes: 0 }
    }

    fn decode(&mut self, chunk: &[u8]) -> Result<String, Fault> {
        // There is room even if every byte becomes a replacement character, so the whole chunk is always decoded.
        let mut text = String::with_capacity(chunk.len() * 3 + 16);
        _ = self.decoder.decode_to_string(chunk, &mut text, false);
        self.line_bytes = match text.rfind('\n') {
            Some(newline) => text.len() - newline,
            None => self.line_bytes + text.len(),
        };
        if self.line_bytes > MAX_LINE_BYTES {
            return Err(Fault::Setup("The provider sent an event of over 16 MiB; check base_url.".to_owned()));
        }
        Ok(text)
    }
}
