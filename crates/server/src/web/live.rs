//! Keeps a session's page up to date with server-sent events. It reads only when Postgres announces a change.

use std::convert::Infallible;
use std::time::Duration;

use askama::Template;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use plori_store::Topic;
use serde::Deserialize;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::access::Unchecked;
use super::cookies;
use super::problem::Problem;
use super::session::{Choice, EVENTS_AT_ONCE, RunUsage, Sight};
use super::view::{Page, Transcript};
use crate::AppState;

/// A busy run's events are sent together, not with a round of queries each.
const GATHER: Duration = Duration::from_millis(100);
/// Should a notice be lost, an unfinished run's page is stale for no longer than this.
const RECHECK: Duration = Duration::from_secs(60);

/// What the page that follows the session was drawn from.
#[derive(Deserialize)]
pub(super) struct Drawn {
    #[serde(default)]
    seen: u64,
    /// False when it shows one part of a long, finished transcript.
    #[serde(default)]
    tail: bool,
}

struct Follower {
    state: AppState,
    agent_id: Uuid,
    cookie: Option<String>,
    choice: Choice,
    drawn: Drawn,
    page: mpsc::Sender<Event>,
}

pub(super) async fn follow(
    State(state): State<AppState>,
    unchecked: Unchecked,
    headers: HeaderMap,
    Query(choice): Query<Choice>,
    Query(drawn): Query<Drawn>,
) -> Page {
    let sight = Sight::of(&state, &unchecked.repository, unchecked.account.as_ref(), &choice).await?;
    let (page, mut events) = mpsc::channel(1);
    let cookie = cookies::SESSION.read(&state, &headers);
    let follower =
        Follower { state: state.clone(), agent_id: unchecked.repository.id, cookie, choice, drawn, page: page.clone() };
    tokio::spawn(async move {
        tokio::select! {
            () = page.closed() => {}
            () = state.shutdown.cancelled() => {}
            // After a problem the stream just ends, and the page loads itself again a little later.
            ended = follower.until_changed(&sight) => if ended.is_ok() {
                let _ = page.send(Event::default().event("changed").data("now")).await;
            },
        }
    });
    let stream =
        futures::stream::poll_fn(move |context| events.poll_recv(context).map(|event| event.map(Ok::<_, Infallible>)));
    // The header asks nginx not to hold events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(stream).keep_alive(KeepAlive::default())).into_response())
}

impl Follower {
    async fn until_changed(mut self, first: &Sight) -> Result<(), Problem> {
        let mut agent = self.state.store.watch(Topic::Agent(self.agent_id));
        let mut run = self.state.store.watch(Topic::Run(first.run.id));
        loop {
            let sight = self.look().await?;
            if sight.run.id != first.run.id {
                return Ok(());
            }
            let changed = sight.fingerprint() != self.drawn.seen;
            let tailing = sight.insider && self.drawn.tail;
            if tailing && sight.run.transcript_seq > self.choice.after {
                self.send_new_events(&sight).await?;
            }
            if changed {
                return Ok(());
            }
            tokio::select! {
                _ = agent.changed() => {}
                _ = run.changed(), if tailing => tokio::time::sleep(GATHER).await,
                () = tokio::time::sleep(RECHECK), if sight.run.finished_at.is_none() => {}
            }
        }
    }

    /// Checks the viewer's rights each time, so that signing out or being removed ends the stream.
    async fn look(&self) -> Result<Sight, Problem> {
        let store = &self.state.store;
        let account = match &self.cookie {
            Some(cookie) => store.signed_in_account(cookie).await?,
            None => None,
        };
        let repository = store.repository_for(account.as_ref(), self.agent_id).await?.ok_or_else(Problem::not_found)?;
        Sight::of(&self.state, &repository, account.as_ref(), &self.choice).await
    }

    async fn send_new_events(&mut self, sight: &Sight) -> Result<(), Problem> {
        while self.choice.after < sight.run.transcript_seq {
            let entries = self.state.store.transcript(sight.run.id, self.choice.after, EVENTS_AT_ONCE).await?;
            let Some(last) = entries.last() else { break };
            self.choice.after = last.seq;
            let html = Transcript::new(entries.into_iter().map(|entry| entry.event)).render()?;
            self.send(Event::default().event("entries").id(self.choice.after.to_string()), &html).await;
        }
        self.send(Event::default().event("usage"), &RunUsage::of(&sight.run).render()?).await;
        Ok(())
    }

    async fn send(&self, event: Event, html: &str) {
        // An event's data has one kind of line end, and HTML reads the others as that one anyway.
        let html = html.replace("\r\n", "\n").replace('\r', "\n");
        // A page that has gone is noticed by `follow`.
        let _ = self.page.send(event.data(html)).await;
    }
}
