//! One `LISTEN` connection for each process, fanned out in memory. Notices can be lost, so every waiter has a
//! slow fallback of its own.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use sqlx::Executor;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::{Result, Store, in_time};

const CHANNEL: &str = "plori";
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// After this much silence the connection is tested, since a broken one is silent too.
const QUIET_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Any change to the run, its transcript too.
    Run(Uuid),
    /// What the run's poll would return has changed.
    Feed(Uuid),
    /// The run has ended, or gone back to the queue.
    Lease(Uuid),
    /// The run's job token has arrived in this process.
    JobToken(Uuid),
    /// One of the agent's runs was queued, was leased or ended.
    Agent(Uuid),
    Queue,
    /// Some disk no longer belongs to an agent.
    Disks,
}

pub(crate) struct Watchers {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    listening: Once,
}

impl Default for Watchers {
    fn default() -> Self {
        Self { topics: Mutex::default(), listening: Once::new() }
    }
}

impl Watchers {
    fn topics(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<()>>> {
        self.topics.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Sees every change from the moment it was made, so make it before reading.
pub struct Watch {
    store: Store,
    topic: Topic,
    receiver: Option<watch::Receiver<()>>,
}

impl Watch {
    /// May return when nothing has changed. Safe to cancel.
    pub async fn changed(&mut self) {
        if let Some(receiver) = &mut self.receiver {
            // The sender stays in the map for as long as it has a receiver.
            let _ = receiver.changed().await;
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut topics = self.store.shared.watchers.topics();
        self.receiver = None;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}

impl Store {
    pub fn watch(&self, topic: Topic) -> Watch {
        self.listen();
        let receiver = self.shared.watchers.topics().entry(topic).or_default().subscribe();
        Watch { store: self.clone(), topic, receiver: Some(receiver) }
    }

    /// Wakes this process's watchers of the topic.
    pub fn wake(&self, topic: Topic) {
        if let Some(sender) = self.shared.watchers.topics().get(&topic) {
            sender.send_replace(());
        }
    }

    pub(crate) fn is_watched(&self, topic: Topic) -> bool {
        self.shared.watchers.topics().contains_key(&topic)
    }

    pub(crate) async fn announce(&self, notice: &str) -> Result<()> {
        sqlx::query!("SELECT FROM pg_notify($1, $2)", CHANNEL, notice).execute(&self.pool).await?;
        Ok(())
    }

    /// Starts the listener, which runs until the store is closed.
    pub(crate) fn listen(&self) {
        self.shared.watchers.listening.call_once(|| {
            let store = self.clone();
            tokio::spawn(async move {
                let relay = async {
                    loop {
                        if let Err(error) = store.relay_notices().await {
                            tracing::warn!(%error, "lost the connection for notices");
                        }
                        sleep(RECONNECT_PAUSE).await;
                    }
                };
                tokio::select! {
                    () = relay => {}
                    () = store.keep_forgetting_job_tokens() => {}
                    () = store.pool.close_event() => {}
                }
            });
        });
    }

    async fn relay_notices(&self) -> Result<()> {
        let own_pool = PgPoolOptions::new()
            .max_connections(1)
            .acquire_timeout(Duration::from_secs(2))
            .connect_lazy_with((*self.pool.connect_options()).clone());
        let mut listener = PgListener::connect_with(&own_pool).await?;
        listener.eager_reconnect(false);
        in_time(async { Ok(listener.listen(CHANNEL).await?) }).await?;
        for sender in self.shared.watchers.topics().values() {
            sender.send_replace(());
        }
        loop {
            match timeout(QUIET_TIME, listener.try_recv()).await {
                Ok(notice) => match notice? {
                    Some(notice) => self.relay(notice.payload()),
                    None => return Ok(()),
                },
                Err(_) => match timeout(QUIET_TIME, listener.execute("")).await {
                    Ok(answer) => _ = answer?,
                    Err(_) => return Ok(()),
                },
            }
        }
    }

    /// A notice is a kind, then a run's id, then the run's agent or a sealed token. The triggers write most of them.
    fn relay(&self, notice: &str) {
        let mut words = notice.split(' ');
        let (kind, run_id, rest) = (words.next(), words.next().map(Uuid::try_parse), words.next().unwrap_or_default());
        let (kind, run_id) = match (kind, run_id) {
            (Some("disks"), _) => return self.wake(Topic::Disks),
            (Some("token_wanted"), Some(Ok(run_id))) => return self.offer_job_token(run_id),
            (Some("token"), Some(Ok(run_id))) => return self.accept_job_token(run_id, rest),
            (Some(kind), Some(Ok(run_id))) => (kind, run_id),
            _ => return,
        };
        self.wake(Topic::Run(run_id));
        match kind {
            "transcript" => return,
            "feed" => return self.wake(Topic::Feed(run_id)),
            "queued" => self.wake(Topic::Queue),
            "ended" => self.forget_job_token(run_id),
            _ => {}
        }
        self.wake(Topic::Feed(run_id));
        if kind != "leased" {
            self.wake(Topic::Lease(run_id));
        }
        if let Ok(agent_id) = rest.parse() {
            self.wake(Topic::Agent(agent_id));
        }
    }
}
