//! The JSON API, through the real binary on real Postgres.

mod claims;
mod exchange;
mod identity;
mod isolation;
mod keys;
mod limits;
mod malformed;
mod queue;
mod quotas;
mod reviews;
mod runs;
mod sessions;

use plori_testkit::api::World;
use plori_testkit::model::ScriptedModel;
use plori_testkit::service::Service;

type Settings<'a> = &'a [(&'a str, &'a str)];

/// A service with no worker, whose runs stay queued.
fn api_only(settings: Settings) -> World {
    with_worker(ScriptedModel::clean(), &[settings, &[("PLORI_ROLE", "api")]].concat())
}

fn with_worker(model: ScriptedModel, settings: Settings) -> World {
    World::start(Service::builder(env!("CARGO_BIN_EXE_plori")).envs(settings.iter().copied()), model)
}

/// Calls `act` with every item at the same moment.
fn race<Item: Sync, T: Send>(items: &[Item], act: impl Fn(&Item) -> T + Sync) -> Vec<T> {
    let line = std::sync::Barrier::new(items.len());
    std::thread::scope(|scope| {
        let start = |item| {
            line.wait();
            act(item)
        };
        let racers: Vec<_> = items.iter().map(|item| scope.spawn(move || start(item))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    })
}

fn count_status(replies: &[plori_testkit::api::Reply], status: u16) -> usize {
    replies.iter().filter(|reply| reply.status == status).count()
}
