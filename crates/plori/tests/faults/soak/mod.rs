//! Many tenants' runs through two API processes and three workers, while those are killed and Postgres crashes.
//!
//! The seed (`SOAK_SEED`) fixes the jobs, and which fault follows which job. It cannot fix what the processes are doing
//! at that moment.

mod audit;
mod havoc;
mod tenant;

use std::iter::repeat_n;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use plori_testkit::api::{Api, World};
use plori_testkit::postgres::Cluster;

use self::havoc::Fleet;
use self::tenant::{Job, PULLS, Tenant};
use crate::{service, start_worker};

/// Fewer than a tenant has pull requests, so that some must wait.
const RUNS_IN_FLIGHT: usize = 2;

struct Size {
    tenants: usize,
    /// Each tenant's quota. It sends one round of jobs more than that.
    runs_each: usize,
    jobs_at_once: usize,
    jobs_per_fault: usize,
    lease_seconds: u32,
}

#[test]
#[ignore = "takes minutes: run tests/run --soak"]
fn a_thousand_runs_of_fifty_tenants() {
    soak(&Size { tenants: 50, runs_each: 20, jobs_at_once: 24, jobs_per_fault: 10, lease_seconds: 12 });
}

#[test]
fn in_short() {
    soak(&Size { tenants: 6, runs_each: 8, jobs_at_once: 12, jobs_per_fault: 8, lease_seconds: 3 });
}

fn soak(size: &Size) {
    let seed = std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().expect("SOAK_SEED is a number"));
    let (mut random, started) = (fastrand::Rng::with_seed(seed), Instant::now());
    let mut cluster = Cluster::start();
    let builder = service().role("api").database(cluster.database()).envs([
        ("PLORI_ACCOUNT_RUNS_PER_MONTH", size.runs_each.to_string()),
        ("PLORI_ACCOUNT_RUNS_IN_FLIGHT", RUNS_IN_FLIGHT.to_string()),
        ("PLORI_SERVICE_RUNS_PER_DAY", (2 * size.tenants * size.runs_each).to_string()),
        ("PLORI_LEASE_SECONDS", size.lease_seconds.to_string()),
    ]);
    let mut world = World::start(builder, tenant::model());
    let (mut replica, mut workers) = (world.service.replica().start(), [(); 3].map(|()| start_worker(&world)));
    audit::watch(&world);
    let tenants: Vec<_> = (0..size.tenants).map(|number| Tenant::new(&world, number)).collect();

    let mut rounds: Vec<_> = tenants.iter().flat_map(|tenant| vec![tenant; size.runs_each / PULLS + 1]).collect();
    random.shuffle(&mut rounds);
    let jobs: Vec<Job> = rounds.into_iter().flat_map(|tenant| tenant.round(&tenants, &mut random)).collect();

    let lease = Duration::from_secs(size.lease_seconds.into());
    let api = Api::balanced([world.service.url(), replica.url()]);
    let mut fleet = Fleet::new([&mut world.service, &mut replica], &mut workers, &mut cluster, lease, random);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        // Jobs are let in between faults, so that every fault meets work however fast the machine is.
        let (queue, waiting) = mpsc::sync_channel::<&Job>(size.jobs_per_fault);
        let work = |waiting: Arc<Mutex<mpsc::Receiver<_>>>| {
            let api = &api;
            let jobs = std::iter::from_fn(move || waiting.lock().unwrap().recv().ok());
            scope.spawn(move || jobs.map(|job| Job::carry_out(job, api)).collect::<Vec<_>>())
        };
        let runners: Vec<_> = repeat_n(Arc::new(Mutex::new(waiting)), size.jobs_at_once).map(work).collect();
        for batch in jobs.chunks(size.jobs_per_fault) {
            batch.iter().for_each(|job| queue.send(job).expect("a runner that has not failed"));
            fleet.suffer();
        }
        drop(queue);
        runners.into_iter().flat_map(|runner| runner.join().unwrap()).collect()
    });
    let faults = fleet.summary();

    let runs = audit::check(&world, &replica, &workers, size, &outcomes);
    println!("Soak of {} tenants with seed {seed}, in {} s", size.tenants, started.elapsed().as_secs());
    println!("Faults: {faults}\n{runs}");
    println!("No run was lost, finished twice, over quota or seen by another tenant.");
}

/// Each name with how often it occurs.
fn tally<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", ")
}
