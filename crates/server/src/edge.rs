//! What every request goes through: an id, the limits on its address, a log line and the metrics.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU32;
use std::time::Instant;

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tracing::Instrument;
use tracing::field::Empty;
use uuid::Uuid;

use crate::AppState;
use crate::client_address::client_address;
use crate::error::{ApiError, ErrorCode};

const BAD_CREDENTIALS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(600).unwrap();

pub struct AddressLimits {
    requests: DefaultKeyedRateLimiter<IpAddr>,
    bad_credentials: DefaultKeyedRateLimiter<IpAddr>,
}

impl AddressLimits {
    pub fn new(requests_per_minute: NonZeroU32) -> Self {
        Self {
            requests: RateLimiter::keyed(Quota::per_minute(requests_per_minute)),
            bad_credentials: RateLimiter::keyed(Quota::per_minute(BAD_CREDENTIALS_PER_MINUTE)),
        }
    }

    pub fn forget_quiet_addresses(&self) {
        self.requests.retain_recent();
        self.bad_credentials.retain_recent();
    }
}

pub fn check_rate<Key: Clone + Eq + std::hash::Hash>(
    limiter: &DefaultKeyedRateLimiter<Key>,
    key: &Key,
    message: impl FnOnce() -> String,
) -> Result<(), ApiError> {
    limiter
        .check_key(key)
        .map_err(|refusal| ApiError::too_many("rate_limited", message(), refusal.wait_time_from(limiter.clock().now())))
}

pub async fn around_request(
    State(state): State<AppState>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let request_id = Uuid::new_v4().to_string();
    let client = client_address(peer.ip(), request.headers(), &state.config.trusted_proxies);
    let method = request.method().clone();
    // The route stands in for the address, whose query can hold a token.
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("other", MatchedPath::as_str);
    let is_probe = matches!(route, "/healthz" | "/readyz");

    let span = tracing::info_span!("request", request_id, agent_id = Empty, run_id = Empty);
    let mut response = if is_probe {
        next.run(request).instrument(span.clone()).await
    } else {
        within_limits(&state, client, request, next).instrument(span.clone()).await.into_response()
    };

    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    if !is_probe {
        let code = response.extensions().get::<ErrorCode>().map(|code| code.0);
        let ms = elapsed.as_millis() as u64;
        span.in_scope(|| tracing::info!(%method, route, status, code, ms, %client, "answered"));
    }
    state.metrics.count_request(route, status, elapsed);
    if let Ok(request_id) = HeaderValue::try_from(request_id) {
        response.headers_mut().insert("x-request-id", request_id);
    }
    response
}

async fn within_limits(state: &AppState, client: IpAddr, request: Request, next: Next) -> Result<Response, ApiError> {
    let (limits, network) = (&state.address_limits, network_of(client));
    check_rate(&limits.requests, &network, || {
        let limit = state.config.requests_per_minute;
        format!("This address has made more than {limit} requests in a minute. Wait, then try again.")
    })?;
    let response = next.run(request).await;
    // Judged afterwards, because runners with good credentials may share the address.
    if response.status() == StatusCode::UNAUTHORIZED {
        check_rate(&limits.bad_credentials, &network, || {
            format!("This address has sent over {BAD_CREDENTIALS_PER_MINUTE} bad credentials in a minute. Fix them.")
        })?;
    }
    Ok(response)
}

/// One machine commonly has a whole IPv6 /64.
fn network_of(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}
