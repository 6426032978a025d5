//! Prometheus metrics, on a listener of their own.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use plori_store::QueueFigures;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::AppState;

pub struct Metrics {
    requests: Family<Answer, Counter>,
    durations: Family<Route, Histogram>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    route: String,
    status: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Route {
    route: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Ended {
    status: String,
    cause: Option<String>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))),
        }
    }
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: u16, duration: Duration) {
        self.requests.get_or_create(&Answer { route: route.to_owned(), status }).inc();
        self.durations.get_or_create(&Route { route: route.to_owned() }).observe(duration.as_secs_f64());
    }
}

pub fn router(state: AppState) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(state)
}

async fn scrape(State(state): State<AppState>) -> impl IntoResponse {
    let figures = state.store.queue_figures().await;
    let mut registry = Registry::with_prefix("plori");
    registry.register("http_requests", "Requests that this process answered", state.metrics.requests.clone());
    registry.register("http_request_duration_seconds", "Time to the answer's head", state.metrics.durations.clone());
    let waiting = ConstGauge::new(state.polls.waiting() as u64);
    registry.register("polls_waiting", "Long polls that this process holds", waiting);
    let up = ConstGauge::new(u64::from(figures.is_ok()));
    registry.register("database_up", "Whether the database answered this scrape", up);
    if let Ok(figures) = figures {
        register_queue(&mut registry, figures);
    }
    let mut body = String::new();
    text::encode(&mut body, &registry).expect("writing to a string cannot fail");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body)
}

/// These are the whole service's, so every process reports the same.
fn register_queue(registry: &mut Registry, figures: QueueFigures) {
    for (name, help, count) in [
        ("runs_queued", "Runs waiting for a worker", figures.queued),
        ("runs_startable", "Queued runs that no account limit holds back", figures.startable),
        ("runs_running", "Runs that a worker has", figures.running),
    ] {
        registry.register(name, help, ConstGauge::new(count));
    }
    let oldest = ConstGauge::new(figures.oldest_queued_seconds);
    registry.register("oldest_queued_run_seconds", "The age of the oldest queued run", oldest);
    let ended = Family::<Ended, Gauge<u64, AtomicU64>>::default();
    for (status, cause, count) in figures.recently_ended {
        ended.get_or_create(&Ended { status, cause }).set(count.unsigned_abs());
    }
    registry.register("runs_ended_recently", "Runs that ended in the last five minutes", ended);
}
