//! Extractors whose refusals are JSON and name the cause.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures::StreamExt;
use serde::de::DeserializeOwned;

use crate::error::ApiError;

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// A JSON object, whatever the content type says. An empty body counts as `{}`.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let declared = request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok());
        // A little over the limit is still read, so that the client is not cut off before it hears why.
        if declared.and_then(|length| length.parse::<usize>().ok()).is_some_and(|length| length > 32 * MAX_BODY_BYTES) {
            return Err(too_large());
        }
        let body = tokio::time::timeout(BODY_TIMEOUT, read(request.into_body())).await.map_err(|_| {
            let message = format!("The request's body took over {} seconds to arrive.", BODY_TIMEOUT.as_secs());
            ApiError::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", message)
        })?;
        parse(body?).map(Self)
    }
}

async fn read(body: Body) -> Result<Vec<u8>, ApiError> {
    let (mut chunks, mut bytes, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while length <= 32 * MAX_BODY_BYTES
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|_| ApiError::bad_request("The request's body broke off."))?;
        length += chunk.len();
        if length <= MAX_BODY_BYTES {
            bytes.extend_from_slice(&chunk);
        }
    }
    if length > MAX_BODY_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn too_large() -> ApiError {
    let message = format!("The request's body is over the limit of {MAX_BODY_BYTES} bytes. Shorten the prompt.");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
}

fn parse<T: DeserializeOwned>(mut body: Vec<u8>) -> Result<T, ApiError> {
    replace_lone_surrogates(&mut body);
    let json = match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii() {
        [] => b"{}",
        json @ [b'{', ..] => json,
        _ => return Err(ApiError::bad_request("The request's body must be a JSON object.")),
    };
    let not_json = |error: &serde_json::Error| ApiError::bad_request(format!("The body is not valid JSON: {error}."));
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        if error.inner().is_data() {
            ApiError::bad_request(format!("The body is not as expected: {error}."))
        } else {
            not_json(error.inner())
        }
    })?;
    deserializer.end().map_err(|error| not_json(&error))?;
    Ok(value)
}

/// A JavaScript client that shortens a description can cut an emoji in two, and its half is no character.
fn replace_lone_surrogates(json: &mut [u8]) {
    let unit_at = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < json.len() {
        at += match unit_at(json, at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(json, at + 6), Some(0xdc00..=0xdfff)) => 12,
            Some(0xd800..=0xdfff) => {
                json[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            _ if json[at] == b'\\' => 2,
            _ => 1,
        };
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(rejection) => Err(ApiError::bad_request(rejection.body_text())),
        }
    }
}

/// The ids in the path. A malformed one is as unknown as any other.
pub struct Ids<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Ids<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|_| ApiError::not_found("agent or run"))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn text_of(literal: &str) -> String {
        parse::<BTreeMap<String, String>>(format!(r#"{{"a": "{literal}"}}"#).into()).unwrap()["a"].clone()
    }

    #[test]
    fn half_an_emoji_becomes_the_replacement_character() {
        assert_eq!(text_of(r"cut \ud83d\n"), "cut \u{fffd}\n");
        assert_eq!(text_of(r"\ude00\ud83d\uD83D\uDE00"), "\u{fffd}\u{fffd}😀");
        assert_eq!(text_of(r"\\ud83d"), r"\ud83d");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn escapes_read_as_javascript_would_show_them(units in prop::collection::vec(0xd7f0_u16..0xe010, 0..8)) {
            let literal: String = units.iter().map(|unit| format!(r"\u{unit:04x}")).collect();
            prop_assert_eq!(text_of(&literal), String::from_utf16_lossy(&units));
        }

        #[test]
        fn valid_json_is_left_alone(text in r#"(\\|u|d8|dc|00|"|é)*"#) {
            let json = serde_json::to_string(&text).unwrap();
            prop_assert_eq!(text_of(&json[1..json.len() - 1]), text);
        }
    }
}
