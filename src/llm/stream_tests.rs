//! Tests the readers of all three APIs on unusual streams, and on streams recorded from real providers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::fault::Fault;
use super::{Ending, Item, Progress, Reply, read_reply, sse};
use crate::config::Api;

/// Reads a stream in small chunks, and returns the reply with the progress that was reported.
async fn read_bytes(api: Api, bytes: &[u8]) -> (Result<Reply, Fault>, Vec<Progress>) {
    let events = sse::events(futures::stream::iter(bytes.chunks(7).map(Ok)), Duration::from_secs(5));
    let mut seen = Vec::new();
    let reply = read_reply(api, events, &mut |progress| seen.push(progress)).await;
    (reply, seen)
}

#[tokio::test]
async fn a_bom_a_bad_byte_and_a_missing_last_blank_line_lose_nothing() {
    let stream = b"\xef\xbb\xbf: hi\r\n\r\ndata: {\"type\":\"response.output_text.delta\",\"delta\":\"a\xffb\"}\n\ndata: {\"type\":\"response.completed\"}";
    let (reply, seen) = read_bytes(Api::Responses, stream).await;
    assert!(reply.is_ok());
    assert_eq!(seen, [Progress::Text("a\u{fffd}b".to_owned())]);
}

#[tokio::test]
async fn an_unfinished_reply_is_a_broken_stream() {
    for (api, stream) in [
        (
            Api::Responses,
            r#"{"type":"response.output_item.added","output_index":0,"item":{}} {"type":"response.completed"}"#,
        ),
        (Api::Chat, r#"{"choices":[{"delta":{"content":"a"}}]}"#),
        (
            Api::Anthropic,
            r#"{"type":"content_block_start","index":0,"content_block":{"type":"text"}} {"type":"message_stop"}"#,
        ),
    ] {
        let stream: String = stream.split(' ').map(|event| format!("data: {event}\n\n")).collect();
        assert!(matches!(read_bytes(api, stream.as_bytes()).await.0, Err(Fault::BrokenStream(_))), "{stream}");
    }
}

#[tokio::test]
async fn a_rate_limit_event_gives_the_wait_in_its_message() {
    let stream =
        b"data: {\"type\":\"error\",\"code\":\"rate_limit_exceeded\",\"message\":\"Please try again in 1.5s.\"}\n\n";
    let Err(Fault::Api(error)) = read_bytes(Api::Responses, stream).await.0 else { panic!("no error") };
    assert_eq!(error.wait, Some(Duration::from_millis(1500)));
}

#[tokio::test]
async fn chat_fragments_merge_by_id_then_index() {
    let fragments = [
        json!({"index": 1, "id": "a", "function": {"name": "one", "arguments": "{\"x\""}, "extra_content": {"sign": 1}}),
        json!({"index": 1, "id": "", "function": {"name": "", "arguments": ":1}"}}),
        json!({"index": 1, "id": "b", "function": {"name": "two"}}),
        json!({"index": 2, "id": ""}),
    ];
    let stream: String = fragments
        .iter()
        .map(|call| {
            format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}))
        })
        .collect();
    let reply = read_bytes(Api::Chat, stream.as_bytes()).await.0.unwrap();
    assert_eq!(
        reply.calls.iter().map(|call| (&*call.id, &*call.name, &*call.input)).collect::<Vec<_>>(),
        [("a", "one", "{\"x\":1}"), ("b", "two", "")]
    );
    assert!(matches!(&reply.items[0], Item::Chat(message) if message["tool_calls"][0]["extra_content"]["sign"] == 1));
}

async fn read_events(api: Api, events: &[Value]) -> Result<Reply, Fault> {
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    read_bytes(api, stream.as_bytes()).await.0
}

#[tokio::test]
async fn the_reason_that_follows_a_bare_failure_is_read() {
    let events = [
        json!({"type": "response.failed", "response": {"error": null}}),
        json!({"type": "error", "error": {"type": "too_many_requests", "message": "Slow down."}}),
    ];
    assert_eq!(read_events(Api::Responses, &events).await.unwrap_err().into_words(), "Slow down");
}

#[tokio::test]
async fn an_unknown_finish_reason_breaks_the_reply_off_and_no_call_runs() {
    let delta = json!({"content": "I will", "tool_calls": [{"id": "a", "function": {"name": "shell"}}]});
    let events = [json!({"choices": [{"delta": delta, "finish_reason": "preempted"}]})];
    let reply = read_events(Api::Chat, &events).await.unwrap();
    assert_eq!(reply.ending, Ending::BrokenOff("preempted".to_owned()));
    assert!(reply.calls.is_empty());
}

#[tokio::test]
async fn the_pieces_of_a_signed_thought_are_joined() {
    let piece = |detail: Value| json!({"choices": [{"delta": {"reasoning_details": [detail]}}]});
    let events = [
        piece(json!({"type": "reasoning.text", "index": 0, "text": "Let "})),
        piece(json!({"type": "reasoning.text", "index": 0, "text": "me."})),
        piece(json!({"type": "reasoning.text", "index": 0, "signature": "abc"})),
        json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}),
    ];
    let reply = read_events(Api::Chat, &events).await.unwrap();
    let Item::Chat(message) = &reply.items[0] else { panic!("not a chat message") };
    let joined = json!([{"type": "reasoning.text", "index": 0, "text": "Let me.", "signature": "abc"}]);
    assert_eq!(message["reasoning_details"], joined);
}

#[tokio::test]
#[ignore = "needs the recorded streams in ../shared"]
async fn recorded_streams_read_as_the_official_sdks_read_them() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/recorded");
    let all: BTreeMap<String, Value> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let recorded: Vec<_> = all.iter().filter(|(name, _)| name.ends_with(".sse")).collect();
    assert!(recorded.len() >= 13);
    for (name, expected) in recorded {
        let api = serde_json::from_value(name.split('-').next().into()).unwrap();
        let (reply, seen) = read_bytes(api, &std::fs::read(folder.join(name)).unwrap()).await;
        if !expected["error"].is_null() {
            assert!(matches!(reply, Err(Fault::Api(_))), "{name}");
            continue;
        }
        let reply = reply.unwrap();
        let reasoning: String = seen
            .iter()
            .filter_map(|seen| if let Progress::Reasoning(text) = seen { Some(text.as_str()) } else { None })
            .collect();
        let runnable = expected["tool_calls"].as_array().unwrap().iter().filter(|call| call["status"] != "incomplete");
        let calls: Vec<_> = runnable
            .map(|call| json!([call["id"], call["name"], call["arguments"], call["kind"] == "custom"]))
            .collect();
        assert_eq!(
            reply.calls.iter().map(|call| json!([call.id, call.name, call.input, call.freeform])).collect::<Vec<_>>(),
            calls,
            "{name}"
        );
        assert_eq!(json!([reply.text, reasoning]), json!([expected["text"], expected["reasoning"]]), "{name}");
        let is_cut = expected["incomplete_reason"] == "max_output_tokens";
        assert_eq!(reply.ending, if is_cut { Ending::OutputLimit } else { Ending::Finished }, "{name}");
        let counted =
            if api == Api::Chat { ["prompt_tokens", "completion_tokens"] } else { ["input_tokens", "output_tokens"] };
        assert_eq!(
            json!([reply.usage.input_tokens, reply.usage.output_tokens]),
            json!(counted.map(|field| &expected["usage"][field])),
            "{name}"
        );
        assert_eq!(
            reply.items.iter().filter(|item| item.is_reasoning()).count(),
            expected["encrypted_content_sha256"].as_array().map_or(0, Vec::len),
            "{name}"
        );
        let replayed = serde_json::to_string(&reply.items).unwrap();
        assert!(
            expected["signatures"]
                .as_array()
                .into_iter()
                .flatten()
                .all(|signature| replayed.contains(&signature.to_string())),
            "{name}"
        );
    }
}
