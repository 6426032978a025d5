//! One request on the wire: headers out; an event stream, or one JSON body, back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use reqwest::header::{HeaderMap, HeaderValue};
use secrecy::ExposeSecret;
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::timeout;
use url::Url;

use crate::budget::estimated_tokens;
use crate::fault::{Complaint, Fault};
use crate::ledger::Meter;
use crate::protocol::{Decoder, Flow, Turn};
use crate::provider::{self, Provider};
use crate::{Api, Endpoint};

/// A stream wraps each token in some 300 bytes.
const LARGEST_STREAM: usize = 48 << 20;
const LARGEST_JSON_BODY: usize = 8 << 20;
const LARGEST_ERROR_BODY: usize = 64 << 10;
/// A connection returns to the pool only once its body has ended, which normally follows the last event at once.
const WAIT_FOR_END_OF_BODY: Duration = Duration::from_millis(20);
/// A connection that closes any later may have reached the model.
const STALE_WITHIN: Duration = Duration::from_secs(2);

pub(crate) struct Transport {
    url: Url,
    headers: HeaderMap,
    api: Api,
    reach: plori_net::Reach,
    patience: Duration,
    /// llama.cpp closes a connection after each stream without announcing it.
    distrusts_keep_alive: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BodyError(String);

impl Transport {
    pub(crate) fn new(endpoint: &Endpoint, patience: Duration) -> Self {
        let mut headers = HeaderMap::new();
        let mut set = |name: &'static str, text: &str, is_secret| {
            let mut value = HeaderValue::try_from(text).expect("an endpoint's key is printable ASCII");
            value.set_sensitive(is_secret);
            headers.insert(name, value);
        };
        set("content-type", "application/json", false);
        if endpoint.api == Api::Messages {
            set("anthropic-version", "2023-06-01", false);
        }
        match (endpoint.key(), endpoint.api) {
            (Some(key), Api::Messages) => set("x-api-key", key.expose_secret(), true),
            (Some(key), _) => set("authorization", &format!("Bearer {}", key.expose_secret()), true),
            (None, _) => {}
        }
        if endpoint.provider == Provider::OpenCode {
            set("x-opencode-session", &uuid::Uuid::new_v4().to_string(), false);
        }
        let url = provider::request_url(&endpoint.base_url, endpoint.api);
        Self { url, headers, api: endpoint.api, reach: endpoint.reach, patience, distrusts_keep_alive: false.into() }
    }

    pub(crate) async fn exchange(&self, body: Vec<u8>, meter: &mut Meter) -> Result<Turn, Fault> {
        let response = timeout(self.patience, self.send(body)).await.map_err(|_| Fault::Stalled)?;
        meter.turned_away = match &response {
            Ok(response) => !response.status().is_success(),
            Err(fault) => !matches!(fault, Fault::Broken(_)),
        };
        let response = response?;
        let status = response.status();
        let retry_after = retry_after(response.headers());
        if status.is_redirection() {
            return Err(Fault::NotAnApi);
        }
        let mut chunks = response.bytes_stream().map_err(|error| BodyError(plori_net::describe(&error)));
        if !status.is_success() {
            let body = timeout(self.patience, collect(&mut chunks, LARGEST_ERROR_BODY)).await;
            let body = body.ok().and_then(Result::ok).unwrap_or_default();
            return Err(Fault::Complaint(Complaint::of_response(status.as_u16(), &body, retry_after)));
        }
        let turn = read(&mut chunks, self.api.decoder(), meter, self.patience).await;
        match &turn {
            Ok(_) => drop(timeout(WAIT_FOR_END_OF_BODY, collect(&mut chunks, LARGEST_ERROR_BODY)).await),
            Err(Fault::Complaint(_) | Fault::NotAnApi) => meter.turned_away = meter.estimated_output == 0,
            Err(_) => {}
        }
        turn.map_err(|fault| match fault {
            Fault::Complaint(complaint) => {
                Fault::Complaint(Complaint { retry_after: retry_after.or(complaint.retry_after), ..complaint })
            }
            other => other,
        })
    }

    async fn send(&self, body: Vec<u8>) -> Result<reqwest::Response, Fault> {
        let client = plori_net::client(self.reach, &self.url).await.map_err(|error| match error {
            plori_net::Error::NotPublic { .. } => Fault::NotPublic,
            other => Fault::Unreachable(other.to_string()),
        })?;
        let mut request = client.post(self.url.clone()).headers(self.headers.clone()).body(body);
        if self.distrusts_keep_alive.load(Ordering::Relaxed) {
            request = request.header("connection", "close");
        }
        let started = Instant::now();
        request.send().await.map_err(|error| {
            if error.is_connect() {
                Fault::Unreachable(plori_net::describe(&error))
            } else if started.elapsed() < STALE_WITHIN && !self.distrusts_keep_alive.swap(true, Ordering::Relaxed) {
                Fault::StaleConnection
            } else {
                Fault::Broken(plori_net::describe(&error))
            }
        })
    }
}

/// Goes by the first byte, because servers that ignore `stream` do not agree on a content type.
pub(crate) async fn read(
    chunks: impl Stream<Item = Result<Bytes, BodyError>> + Unpin,
    mut decoder: Box<dyn Decoder>,
    meter: &mut Meter,
    patience: Duration,
) -> Result<Turn, Fault> {
    let mut received = 0;
    let mut chunks = chunks.fuse().map(|chunk| {
        received += chunk.as_ref().map_or(0, Bytes::len);
        if received > LARGEST_STREAM { Err(BodyError("it is too long".into())) } else { chunk }
    });
    let mut content = chunks.by_ref().try_filter(|chunk| future::ready(!chunk.trim_ascii().is_empty()));
    let first = timeout(patience, content.try_next()).await.map_err(|_| Fault::Stalled)?.map_err(broken)?;
    let first = first.ok_or_else(|| broken("it was empty"))?;
    let opening = first.trim_ascii()[0];
    // The blank line completes a last event that lacks one.
    let mut body = stream::iter([Ok(first)]).chain(chunks).chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    match opening {
        b'<' => return Err(Fault::NotAnApi),
        b'{' | b'[' => {
            let json = timeout(patience, collect(&mut body, LARGEST_JSON_BODY)).await.map_err(|_| Fault::Stalled)?;
            decoder.whole(parse(&json.map_err(broken)?)?, &mut meter.counts);
        }
        _ => follow(SseByteStream::new(body), decoder.as_mut(), meter, patience).await?,
    }
    let turn = decoder.finish().ok_or_else(|| broken("it ended early"))?;
    meter.estimated_output = estimated_tokens(turn.with_reasoning.len());
    Ok(turn)
}

async fn follow(
    events: impl Stream<Item = Result<sse_stream::Sse, sse_stream::Error>>,
    decoder: &mut dyn Decoder,
    meter: &mut Meter,
    patience: Duration,
) -> Result<(), Fault> {
    // Comments and pings keep a connection open, but are no sign that the model is working.
    let payloads = events.try_filter_map(|event| {
        let is_ping = event.event.as_deref() == Some("ping");
        future::ok(event.data.filter(|data| !is_ping && !data.trim().is_empty()))
    });
    let mut payloads = std::pin::pin!(payloads);
    while let Some(data) = timeout(patience, payloads.try_next()).await.map_err(|_| Fault::Stalled)?.map_err(broken)? {
        if data.trim() == "[DONE]" {
            decoder.done();
            break;
        }
        let event = parse(data.as_bytes())?;
        meter.estimated_output += 1;
        if decoder.event(event, &mut meter.counts) == Flow::Ended {
            break;
        }
    }
    Ok(())
}

fn parse(json: &[u8]) -> Result<Value, Fault> {
    let value = serde_json::from_slice(json).map_err(|_| broken("it is not valid JSON"))?;
    match Complaint::within(&value) {
        Some(complaint) => Err(Fault::Complaint(complaint)),
        None if value.is_object() => Ok(value),
        None => Err(broken("it is not a JSON object")),
    }
}

fn broken(reason: impl ToString) -> Fault {
    Fault::Broken(reason.to_string())
}

async fn collect(
    mut chunks: impl Stream<Item = Result<Bytes, BodyError>> + Unpin,
    limit: usize,
) -> Result<Vec<u8>, BodyError> {
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(BodyError("it is too long".into()));
        }
    }
    Ok(body)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until =
        |text| Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let precise = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    precise.or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| until(text))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_retry_after() {
        let wait = |name: &'static str, value: &str| {
            retry_after(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
        };
        assert_eq!(wait("retry-after", "20"), Some(Duration::from_secs(20)));
        assert_eq!(wait("retry-after", "1.5"), Some(Duration::from_millis(1500)));
        assert_eq!(wait("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        assert_eq!(wait("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert!(wait("retry-after", &in_an_hour).unwrap() > Duration::from_secs(3000));
        for nonsense in ["-1", "soon", "NaN", "1e999"] {
            assert_eq!(wait("retry-after", nonsense), None);
        }
    }
}
