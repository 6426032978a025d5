//! The faults of a soak, dealt like cards so that even a short one meets every kind.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{SIGCONT, SIGSTOP};
use plori_testkit::postgres::Cluster;
use plori_testkit::process::signal;
use plori_testkit::service::Service;

use super::tally;

type Fault = (&'static str, fn(&mut Fleet<'_>));

const DECK: [Fault; 8] = [
    ("worker killed", |fleet| fleet.kill_worker()),
    ("worker killed", |fleet| fleet.kill_worker()),
    ("API process killed", |fleet| fleet.kill_api()),
    ("API process killed", |fleet| fleet.kill_api()),
    ("Postgres crashed", |fleet| fleet.cluster.restart()),
    ("all five killed", |fleet| fleet.kill_all()),
    ("worker stopped", |fleet| fleet.any_worker().restart()),
    ("worker frozen", |fleet| fleet.freeze_worker()),
];

pub struct Fleet<'a> {
    apis: [&'a mut Service; 2],
    workers: &'a mut [Service],
    cluster: &'a mut Cluster,
    lease: Duration,
    random: fastrand::Rng,
    deck: Vec<Fault>,
    suffered: Vec<&'static str>,
}

impl<'a> Fleet<'a> {
    pub fn new(
        apis: [&'a mut Service; 2],
        workers: &'a mut [Service],
        cluster: &'a mut Cluster,
        lease: Duration,
        random: fastrand::Rng,
    ) -> Self {
        Self { apis, workers, cluster, lease, random, deck: Vec::new(), suffered: Vec::new() }
    }

    /// Returns once all is running again.
    pub fn suffer(&mut self) {
        if self.deck.is_empty() {
            self.deck = DECK.into();
            self.random.shuffle(&mut self.deck);
        }
        let (name, fault) = self.deck.pop().unwrap();
        self.pause();
        fault(self);
        self.suffered.push(name);
    }

    pub fn summary(self) -> String {
        assert!(self.suffered.len() >= DECK.len());
        tally(self.suffered)
    }

    fn pause(&mut self) {
        sleep(Duration::from_millis(self.random.u64(..300)));
    }

    fn any_worker(&mut self) -> &mut Service {
        &mut self.workers[self.random.usize(..self.workers.len())]
    }

    fn kill_worker(&mut self) {
        let worker = self.any_worker();
        worker.kill();
        worker.restart();
    }

    fn kill_api(&mut self) {
        let api = &mut self.apis[self.random.usize(..self.apis.len())];
        api.kill();
        api.restart();
    }

    /// Loses every copy of every job token.
    fn kill_all(&mut self) {
        let mut all: Vec<&mut Service> = self.apis.iter_mut().map(|api| &mut **api).chain(&mut *self.workers).collect();
        all.iter_mut().for_each(|process| process.kill());
        self.random.shuffle(&mut all);
        all.iter_mut().for_each(|process| process.restart());
    }

    /// For long enough that its runs go to others, while it still takes them for its own.
    fn freeze_worker(&mut self) {
        let worker = self.any_worker().pid();
        signal(worker, SIGSTOP);
        sleep(self.lease * 4 / 3);
        signal(worker, SIGCONT);
    }
}
