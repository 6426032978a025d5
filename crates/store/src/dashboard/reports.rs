//! Use by day for an account, and activation and retention for the operator.

use serde::Serialize;
use time::Date;
use uuid::Uuid;

use super::Account;
use crate::{Result, Store};

/// One repository on one UTC day.
#[derive(Debug)]
pub struct DayUsage {
    pub agent_id: Uuid,
    pub repository: String,
    pub day: Date,
    pub runs: i64,
    pub tokens: i64,
}

/// The repositories first seen in one UTC week.
#[derive(Debug, Default, Serialize)]
pub struct Cohort {
    /// Its Monday.
    pub week: String,
    pub repositories: i64,
    pub exchanges: i64,
    /// Those that started a run.
    pub activated: i64,
    pub claimed: i64,
    /// Those whose first run was at least 14 days ago.
    pub past_week_two: i64,
    /// Those of `past_week_two` with a run from 7 to 14 days after their first.
    pub retained: i64,
}

impl Store {
    pub async fn usage_since(&self, account: &Account, first_day: Date) -> Result<Vec<DayUsage>> {
        let days = sqlx::query_as!(
            DayUsage,
            r#"SELECT a.id AS agent_id, a.repository, u.day AS "day!", u.runs AS "runs!", u.tokens AS "tokens!"
               FROM agents a, LATERAL (
                   SELECT (created_at AT TIME ZONE 'UTC')::date AS day, count(*) AS runs,
                       sum(input_tokens + output_tokens)::bigint AS tokens
                   FROM runs WHERE agent_id = a.id AND created_at >= $3 GROUP BY 1
               ) u
               WHERE a.id IN (SELECT agents_open_to($1, $2))"#,
            account.id,
            account.github_id,
            first_day.midnight().assume_utc(),
        );
        Ok(days.fetch_all(&self.pool).await?)
    }

    /// This week and the ones before it, oldest first. A week in which nothing new was seen is left out.
    pub async fn cohorts(&self, weeks: i32) -> Result<Vec<Cohort>> {
        let cohorts = sqlx::query_as!(
            Cohort,
            r#"SELECT to_char(date_trunc('week', created_at AT TIME ZONE 'UTC'), 'YYYY-MM-DD') AS "week!",
                   count(*) AS "repositories!",
                   coalesce(sum((SELECT sum(exchanges) FROM exchange_counts WHERE agent_id = a.id)), 0)::bigint
                       AS "exchanges!",
                   count(first_run_at) AS "activated!",
                   count(first_claimed_at) AS "claimed!",
                   count(*) FILTER (WHERE first_run_at <= now() - interval '336 hours') AS "past_week_two!",
                   count(*) FILTER (WHERE first_run_at <= now() - interval '336 hours' AND EXISTS (
                       SELECT FROM runs r WHERE r.agent_id = a.id
                           AND r.created_at >= a.first_run_at + interval '168 hours'
                           AND r.created_at < a.first_run_at + interval '336 hours'
                   )) AS "retained!"
               FROM agents a
               WHERE created_at >= date_trunc('week', now(), 'UTC') - make_interval(hours => 168 * ($1 - 1))
               GROUP BY 1 ORDER BY 1"#,
            weeks,
        );
        Ok(cohorts.fetch_all(&self.pool).await?)
    }
}
