//! A session's page: one run of a pull request, with its findings and transcript, beside the others.

use std::hash::{DefaultHasher, Hash, Hasher};

use askama::Template;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use plori_review::{Command, Outcome, ReviewResult};
use plori_store::Cancel;
use plori_store::dashboard::{Account, Repository, Role, RunEnding, RunFilter, RunRow};
use serde::Deserialize;
use uuid::Uuid;

use super::access::{Unchecked, is_visible};
use super::claim;
use super::problem::Problem;
use super::view::{FindingCard, Frame, Page, RunView, Transcript, address, format, markdown, show};
use crate::AppState;

/// An event can hold 32 KB of output, so this bounds a page however long the run was.
pub(super) const EVENTS_AT_ONCE: i64 = 200;
const RUNS_LISTED: i64 = 30;

/// Which run an address asks for. Without `run`, it is the newest of the session that the viewer may see.
#[derive(Clone, Deserialize)]
pub(super) struct Choice {
    pub session: Option<Uuid>,
    pub run: Option<Uuid>,
    /// The read-only token of a private repository's run.
    t: Option<String>,
    /// The last transcript event that the viewer already has.
    #[serde(default)]
    pub after: i32,
}

/// What one viewer may see of a session.
pub(super) struct Sight {
    pub run: RunRow,
    /// Newest first.
    runs: Vec<RunRow>,
    /// Whether they may also read the transcript and stop the run.
    pub insider: bool,
}

#[derive(Template)]
#[template(path = "parts/usage.html")]
pub(super) struct RunUsage<'a> {
    run: &'a RunRow,
}

impl askama::filters::HtmlSafe for RunUsage<'_> {}

#[derive(Template)]
#[template(path = "session.html")]
struct SessionPage<'a> {
    frame: Frame,
    repository: &'a Repository,
    sight: &'a Sight,
    run: &'a RunRow,
    ending: &'a RunEnding,
    /// The last review before this run, if this one gave none.
    earlier: Option<(RunRow, ReviewResult)>,
    transcript: Transcript,
    first_event: i32,
    last_event: i32,
    claim: Option<String>,
    live: String,
}

impl Sight {
    pub async fn of(
        state: &AppState,
        repository: &Repository,
        account: Option<&Account>,
        choice: &Choice,
    ) -> Result<Self, Problem> {
        let store = &state.store;
        let named = match choice.run {
            Some(id) => Some(store.run_rows(RunFilter::One(id), 1).await?.pop().ok_or_else(Problem::not_found)?),
            None => None,
        };
        let session_id = named.as_ref().map(|run| run.session_id).or(choice.session).ok_or_else(Problem::not_found)?;
        let user = account.and_then(|account| account.github_id).filter(|_| !repository.enterprise);
        let runs = match (is_visible(repository), user) {
            (true, _) => store.run_rows(RunFilter::OfSession { session_id, actor_id: None }, RUNS_LISTED).await?,
            (false, Some(_)) => {
                store.run_rows(RunFilter::OfSession { session_id, actor_id: user }, RUNS_LISTED).await?
            }
            (false, None) => Vec::new(),
        };
        let run = named.or_else(|| runs.first().cloned()).filter(|run| run.agent_id == repository.id);
        let run = run.ok_or_else(Problem::not_found)?;

        let insider = repository.role >= Role::Member || user.is_some() && run.actor_id == user;
        let has_token = choice.t.as_ref().is_some_and(|token| store.keys().may_read_run(run.id, token));
        if insider || has_token || repository.public {
            Ok(Self { run, runs, insider })
        } else {
            Err(Problem::not_found())
        }
    }

    /// Changes whenever the page would, apart from its transcript and token counts.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.insider.hash(&mut hasher);
        self.runs.iter().chain([&self.run]).for_each(|run| (run.id, &run.status).hash(&mut hasher));
        hasher.finish()
    }
}

impl<'a> RunUsage<'a> {
    pub fn of(run: &'a RunRow) -> Self {
        Self { run }
    }

    /// Totals of nothing but unreported counts are unknown, not zero.
    fn tokens(&self, total: &i64) -> String {
        let unreported = self.run.model_requests > 0 && self.run.input_tokens == 0;
        format::tokens((!unreported).then_some(total.unsigned_abs()))
    }
}

impl SessionPage<'_> {
    /// The findings that stand, from this run or an earlier one.
    fn review(&self) -> Option<&ReviewResult> {
        self.earlier.as_ref().map(|(_, result)| result).or(own_review(self.ending))
    }

    fn summary(&self) -> Option<&str> {
        let result = self.ending.result.as_ref().filter(|result| result.outcome == Outcome::Succeeded)?;
        // The footer is HTML for GitHub, and this page says the same in its own way.
        let text = result.markdown.rsplit_once("\n\n<sub>").map_or(result.markdown.as_str(), |(text, _footer)| text);
        (self.ending.request.command == Command::Summary).then_some(text)
    }

    fn why_cancelled(&self) -> &'static str {
        match self.run.cause.as_deref() {
            Some("user_stop") => "Someone stopped this run.",
            Some("superseded") => "A newer push took this run's place.",
            Some("abandoned") => "The job that started this run stopped asking for its result.",
            _ => "The job that started this run cancelled it.",
        }
    }

    /// Where the transcript's last page starts.
    fn last_page(&self) -> i64 {
        i64::from(self.run.transcript_seq - 1) / EVENTS_AT_ONCE * EVENTS_AT_ONCE
    }
}

fn own_review(ending: &RunEnding) -> Option<&ReviewResult> {
    let reviewed = |result: &&ReviewResult| result.outcome == Outcome::Succeeded;
    ending.result.as_ref().filter(reviewed).filter(|_| ending.request.command != Command::Summary)
}

pub(super) async fn page(state: &AppState, unchecked: Unchecked, choice: Choice) -> Page {
    let Unchecked { repository, account, frame } = unchecked;
    let sight = Sight::of(state, &repository, account.as_ref(), &choice).await?;
    let run = &sight.run;
    let ending = state.store.run_ending(run.id).await?.ok_or_else(Problem::not_found)?;
    let earlier =
        if own_review(&ending).is_none() && is_visible(&repository) { earlier_review(state, run).await? } else { None };
    let events =
        if sight.insider { state.store.transcript(run.id, choice.after, EVENTS_AT_ONCE).await? } else { Vec::new() };
    let last_event = events.last().map_or(choice.after, |entry| entry.seq);

    let tail = run.finished_at.is_none() || last_event >= run.transcript_seq;
    let (session, seen, tail) = (run.session_id.to_string(), sight.fingerprint().to_string(), tail.to_string());
    let named_run = choice.run.map(|id| id.to_string());
    let mut query = vec![("session", session.as_str()), ("seen", &seen), ("tail", &tail)];
    query.extend(named_run.as_deref().map(|id| ("run", id)));
    query.extend(choice.t.as_deref().map(|token| ("t", token)));

    let page = SessionPage {
        frame,
        repository: &repository,
        sight: &sight,
        run,
        ending: &ending,
        earlier,
        transcript: Transcript::new(events.into_iter().map(|entry| entry.event)),
        first_event: choice.after,
        last_event,
        claim: claim::offer(state, &repository),
        live: address(&format!("/agent/{}/live", repository.id), &query),
    };
    show(StatusCode::OK, page)
}

async fn earlier_review(state: &AppState, run: &RunRow) -> Result<Option<(RunRow, ReviewResult)>, Problem> {
    let Some(earlier) = state.store.run_rows(RunFilter::ReviewsBefore(run), 1).await?.pop() else { return Ok(None) };
    let result = state.store.run_ending(earlier.id).await?.and_then(|ending| ending.result);
    // An earlier clean review says nothing about this run's commit.
    Ok(result.filter(|result| result.findings.iter().any(|finding| finding.is_open())).map(|result| (earlier, result)))
}

pub(super) async fn stop(
    State(state): State<AppState>,
    unchecked: Unchecked,
    Path((_, run_id)): Path<(Uuid, Uuid)>,
) -> Page {
    let choice = Choice { session: None, run: Some(run_id), t: None, after: 0 };
    let sight = Sight::of(&state, &unchecked.repository, unchecked.account.as_ref(), &choice).await?;
    if !sight.insider {
        return Err(Problem::not_found());
    }
    state.store.cancel_run(run_id, Cancel::UserStop).await?;
    Ok(Redirect::to(&sight.run.href()).into_response())
}
