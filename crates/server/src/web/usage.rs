//! Runs and tokens over the last month.

use std::cmp::Reverse;
use std::collections::HashMap;

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use plori_store::dashboard::DayUsage;
use time::{Date, Duration, OffsetDateTime};
use uuid::Uuid;

use super::account::Allowance;
use super::view::{Chart, Frame, Page, format, show};
use super::visit::SignedIn;
use crate::AppState;

const DAYS: i64 = 30;
const REPOSITORIES_LISTED: usize = 100;

#[derive(Template)]
#[template(path = "account/usage.html")]
struct UsagePage<'a> {
    frame: Frame,
    allowance: Allowance,
    charts: [Chart; 2],
    totals: Vec<Total<'a>>,
}

struct Total<'a> {
    agent_id: Uuid,
    repository: &'a str,
    runs: i64,
    tokens: i64,
}

pub(super) async fn page(State(state): State<AppState>, SignedIn { account, frame }: SignedIn) -> Page {
    let first_day = OffsetDateTime::now_utc().date() - Duration::days(DAYS - 1);
    let usage = state.store.usage_since(&account, first_day).await?;
    let charts = [
        Chart::new("Runs", "run", by_day(&usage, first_day, |day| day.runs)),
        Chart::new("Tokens", "token", by_day(&usage, first_day, |day| day.tokens)),
    ];
    let allowance = Allowance::of(&state, &account).await?;
    show(StatusCode::OK, UsagePage { frame, allowance, charts, totals: by_repository(&usage) })
}

fn by_day(usage: &[DayUsage], first_day: Date, amount: fn(&DayUsage) -> i64) -> Vec<(Date, i64)> {
    let days = (0..DAYS).map(|offset| first_day + Duration::days(offset));
    days.map(|day| (day, usage.iter().filter(|used| used.day == day).map(amount).sum())).collect()
}

/// Heaviest first.
fn by_repository(usage: &[DayUsage]) -> Vec<Total<'_>> {
    let mut totals = HashMap::new();
    for DayUsage { agent_id, repository, runs, tokens, .. } in usage {
        let total = totals.entry(agent_id).or_insert(Total { agent_id: *agent_id, repository, runs: 0, tokens: 0 });
        total.runs += runs;
        total.tokens += tokens;
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|total| (Reverse((total.tokens, total.runs)), total.repository));
    totals.truncate(REPOSITORIES_LISTED);
    totals
}
