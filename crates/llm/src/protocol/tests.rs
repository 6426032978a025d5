//! Providers' replies as they write them, and seeded damage to those.

use std::time::Duration;

use futures::stream;
use serde_json::json;

use super::*;
use crate::fault::Fault;
use crate::ledger::Meter;

async fn decode(api: Api, wire: &[u8], chunk_bytes: usize) -> (Result<Turn, Fault>, Counts) {
    let chunks = stream::iter(wire.chunks(chunk_bytes).map(|chunk| Ok(Bytes::copy_from_slice(chunk))));
    let mut meter = Meter::default();
    (crate::transport::read(chunks, api.decoder(), &mut meter, Duration::from_secs(60)).await, meter.counts)
}

fn framed(events: &[Value]) -> Vec<u8> {
    events.iter().flat_map(|event| format!(": working\r\n\r\ndata: {event}\r\n\r\n").into_bytes()).collect()
}

async fn turn_of(api: Api, events: &[Value]) -> (Turn, Counts) {
    let (turn, counts) = decode(api, &framed(events), 7).await;
    (turn.unwrap(), counts)
}

fn history(entries: &[u8]) -> Value {
    serde_json::from_slice(&[b"[", entries, b"]"].concat()).unwrap()
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

fn sample(api: Api) -> Vec<Value> {
    let block =
        |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let item = |item: Value| json!({"type": "response.output_item.done", "item": item});
    match api {
        Api::Chat => vec![
            delta(
                json!({"reasoning": "hm", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "h"}]}),
            ),
            delta(
                json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "m", "signature": "s"}]}),
            ),
            delta(
                json!({"reasoning_content": "", "reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}]}),
            ),
            delta(json!({"content": "añade", "tool_calls": [{"index": 0, "id": "a", "function": {"name": "grep"}}]})),
            delta(
                json!({"tool_calls": [{"index": 0, "function": {"arguments": "{\"z\":1,"}, "extra_content": {"google": 1}}]}),
            ),
            delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "\"a\":2}"}}]})),
            json!({"choices": [{"finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 100, "completion_tokens": 9,
                "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens_details": {"reasoning_tokens": 4}}}),
        ],
        Api::Responses => vec![
            json!({"type": "response.output_item.added", "item": {"type": "reasoning", "encrypted_content": "par"}}),
            item(json!({"type": "reasoning", "id": "rs", "encrypted_content": "partial no more"})),
            json!({"type": "response.output_text.delta", "delta": "añade"}),
            item(json!({"type": "message", "id": "m", "phase": "commentary", "content": [{"text": "añade"}]})),
            item(json!({"type": "function_call", "call_id": "a", "name": "grep", "arguments": "{\"z\":1,\"a\":2}"})),
            json!({"type": "response.completed", "response": {"usage": {"input_tokens": 100, "output_tokens": 9,
                "input_tokens_details": {"cached_tokens": 60}, "output_tokens_details": {"reasoning_tokens": 4}}}}),
        ],
        Api::Messages => vec![
            json!({"type": "message_start", "message": {"usage":
                {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}}}),
            block(0, json!({"type": "thinking", "thinking": ""})),
            more(0, json!({"type": "signature_delta", "signature": "s"})),
            block(1, json!({"type": "redacted_thinking", "data": "x"})),
            block(2, json!({"type": "text", "text": ""})),
            more(2, json!({"type": "text_delta", "text": "añade"})),
            block(3, json!({"type": "tool_use", "id": "a", "name": "grep", "input": {}})),
            more(3, json!({"type": "input_json_delta", "partial_json": "{\"z\":1,\"a\":2}"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}),
            json!({"type": "message_stop"}),
        ],
    }
}

#[tokio::test]
async fn every_protocol_gives_the_same_reply_however_it_is_chunked() {
    let call = ToolCall { id: "a".into(), name: "grep".into(), arguments: r#"{"z":1,"a":2}"#.into() };
    for api in Api::ALL {
        let wire = framed(&sample(api));
        for (wire, chunk_bytes) in [(&*wire, 1), (&*wire, 13), (&*wire, 1 << 20), (wire.trim_ascii_end(), 64)] {
            let (turn, counts) = decode(api, wire, chunk_bytes).await;
            assert_eq!(turn.unwrap().reply, Reply { text: "añade".into(), calls: vec![call.clone()] }, "{api}");
            assert_eq!((counts.input, counts.cached, counts.output), (Some(100), Some(60), Some(9)), "{api}");
            assert_eq!(counts.reasoning, (api != Api::Messages).then_some(4));
        }
    }
}

#[tokio::test]
async fn chat_keeps_the_reasoning_fields_that_came_and_adds_none() {
    let (turn, _) = turn_of(Api::Chat, &sample(Api::Chat)).await;
    let replayed = &history(&turn.with_reasoning)[0];
    assert_eq!((&replayed["reasoning"], &replayed["reasoning_content"]), (&json!("hm"), &json!("")));
    assert_eq!(replayed["tool_calls"][0]["extra_content"], json!({"google": 1}));
    assert_eq!(
        replayed["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "hm", "signature": "s"}, {"type": "reasoning.encrypted", "data": "x"}])
    );
    let plain = history(&turn.without_reasoning).to_string();
    assert!(!plain.contains("reasoning") && !plain.contains("extra_content"), "{plain}");

    let (turn, _) =
        turn_of(Api::Chat, &[delta(json!({"content": "<think>a</think>\nb", "reasoning": null})), finish("stop")])
            .await;
    assert_eq!(turn.reply.text, "b");
    assert_eq!(history(&turn.with_reasoning), json!([{"role": "assistant", "content": "<think>a</think>\nb"}]));
}

#[tokio::test]
async fn responses_and_messages_replay_their_reasoning_unchanged() {
    let events = sample(Api::Responses);
    let (turn, _) = turn_of(Api::Responses, &events).await;
    assert_eq!(history(&turn.with_reasoning), json!([events[1]["item"], events[3]["item"], events[4]["item"]]));

    let (turn, _) = turn_of(Api::Messages, &sample(Api::Messages)).await;
    let content = &history(&turn.with_reasoning)[0]["content"];
    assert_eq!(content[0], json!({"type": "thinking", "thinking": "", "signature": "s"}));
    assert_eq!(content[1], json!({"type": "redacted_thinking", "data": "x"}));
    assert!(turn.with_reasoning.ends_with(br#""input":{"z":1,"a":2}}]}"#));
}

#[tokio::test]
async fn chat_tells_calls_apart_however_a_server_marks_them() {
    let piece = |index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: Value| {
        delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}))
    };
    let (a, b, whole) = (Some("a"), Some("b"), json!(r#"{"n":1}"#));
    let (opening, rest) = (json!(r#"{"n""#), json!(":1}"));
    for mut events in [
        vec![
            piece(Some(0), a, a, opening.clone()),
            piece(Some(1), b, b, whole.clone()),
            piece(Some(0), None, None, rest.clone()),
        ],
        vec![piece(None, None, a, whole.clone()), piece(None, None, b, json!({"n": 1}))],
        vec![piece(Some(0), a, a, whole.clone()), piece(Some(0), b, b, whole.clone())],
        vec![piece(Some(0), a, a, opening), piece(Some(0), a, a, rest), piece(Some(1), a, b, whole)],
    ] {
        events.push(finish("stop"));
        let calls = turn_of(Api::Chat, &events).await.0.reply.calls;
        let described: Vec<_> = calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
        assert_eq!(described, [r#"a{"n":1}"#, r#"b{"n":1}"#]);
        assert!(!calls[0].id.is_empty() && calls[0].id != calls[1].id);
    }
}

#[tokio::test]
async fn a_cut_is_not_hidden_by_a_later_stop() {
    let (turn, _) = turn_of(Api::Chat, &[delta(json!({"content": "a"})), finish("length"), finish("stop")]).await;
    assert_eq!(turn.stop, Stop::OutputCap);
}

#[tokio::test]
async fn a_stream_cut_at_any_byte_is_never_a_turn() {
    for api in Api::ALL {
        let wire = framed(&sample(api));
        for length in 0..wire.trim_ascii_end().len() {
            let (turn, _) = decode(api, &wire[..length], 4096).await;
            assert!(matches!(turn, Err(Fault::Broken(_))), "{api} at {length}: {turn:?}");
        }
    }
}

fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let mut children: Vec<_> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.u8(..5) > 0 {
        let child = random.usize(..children.len());
        return damage(children[child], random);
    }
    let junk =
        [json!(null), json!(-1), json!(u64::MAX), json!(""), json!("\"}\0\\"), json!([7]), json!({}), json!(true)];
    *value = random.choice(junk).unwrap();
}

#[tokio::test]
async fn damaged_replies_never_panic_or_spoil_the_history() {
    let mut random = fastrand::Rng::with_seed(2027);
    let mut survivors = 0;
    for round in 0..6000 {
        let api = Api::ALL[round % 3];
        let mut events = sample(api);
        for _ in 0..random.usize(1..4) {
            let (one, another) = (random.usize(..events.len()), random.usize(..events.len()));
            match random.u8(..5) {
                0 => events.swap(one, another),
                1 => events[one] = events[another].clone(),
                _ => damage(&mut events[one], &mut random),
            }
        }
        let mut wire =
            if random.u8(..10) == 0 { events.pop().unwrap().to_string().into_bytes() } else { framed(&events) };
        if random.u8(..5) == 0 {
            let place = random.usize(..wire.len());
            wire[place] = random.u8(..);
        }
        if let (Ok(turn), _) = decode(api, &wire, random.usize(20..400)).await {
            survivors += 1;
            assert!(history(&turn.with_reasoning)[0].is_object() && history(&turn.without_reasoning)[0].is_object());
            assert!(turn.reply.calls.iter().all(|call| !call.id.is_empty() && !call.name.is_empty()));
        }
    }
    assert!(survivors > 1000, "only {survivors} reached the end of a decoder");
}
