//! Compares what the jobs, the model and the database each saw during a soak.

use std::collections::{BTreeMap, BTreeSet};

use plori_testkit::api::{Run, World};
use plori_testkit::service::Service;
use serde_json::Value;

use super::tenant::{Outcome, secrets_in};
use super::{RUNS_IN_FLIGHT, Size, tally};
use crate::{assert_at_rest, ending};

/// Triggers see every committed state, also one that a later write hides.
const WATCH: &str = "
    create table seen (what text, subject text, amount bigint);
    create function see_run() returns trigger language plpgsql as $$ begin
        if (new.status, new.finished_at, new.result_json) is distinct from (old.status, old.finished_at, old.result_json)
            and coalesce(old.finished_at, new.finished_at) is not null then
            insert into seen values ('ending', new.id, 1);
        end if;
        if new.worker is not null and new.fence <> old.fence then
            insert into seen select 'in flight', new.account_id, count(*) from runs
            where account_id = new.account_id and worker is not null;
        end if;
        if new.token_required and not old.token_required then
            insert into seen values ('token required', new.id, 1);
        end if;
        return null;
    end $$;
    create trigger see after update on runs for each row execute function see_run();
    create function see_counter() returns trigger language plpgsql as $$ begin
        insert into seen values ('used', new.key, new.used);
        return null;
    end $$;
    create trigger see after insert or update on quota_counters for each row execute function see_counter();";

pub fn watch(world: &World) {
    world.service.sql(WATCH);
}

/// Panics unless every promise was kept, and gives the figures.
pub fn check(world: &World, replica: &Service, workers: &[Service], size: &Size, outcomes: &[Outcome]) -> String {
    let runs: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.run.as_ref()).collect();
    world.wait_until_settled();
    let charged = check_endings(world, outcomes);
    assert_at_rest(world, workers, charged);
    check_quotas(world, size, outcomes);
    check_secrets(world, workers.iter().chain([&world.service, replica]), outcomes);

    let completed = runs.iter().filter(|(_, page)| ending(page) == "completed").count();
    let restarted = number(world, "select count(*) from runs where attempts > 1");
    let resupplied = number(world, "select count(distinct subject) from seen where what = 'token required'");
    let pried = outcomes.iter().filter(|outcome| outcome.pried).count();
    assert!(runs.len() >= size.tenants * size.runs_each && completed > runs.len() / 2, "{completed} of {}", runs.len());
    assert!(restarted > 0 && pried > 0, "the soak tested too little");
    format!(
        "Runs: {} ({}); {} more jobs were refused for quota\n\
         {restarted} runs restarted, {resupplied} asked for their token again, {charged} were charged, \
         and {pried} jobs were refused another tenant's run",
        runs.len(),
        tally(runs.iter().map(|(_, page)| ending(page))),
        outcomes.len() - runs.len(),
    )
}

fn number(world: &World, query: &str) -> usize {
    world.service.sql(query).parse().unwrap()
}

/// The database has exactly the runs that the jobs saw, each ended once as its job was told. Gives how many must pay.
fn check_endings(world: &World, outcomes: &[Outcome]) -> u32 {
    let stored = world.service.sql(
        "select json_object_agg(id, json_build_object(
             'ending', coalesce(cause, status), 'events', feed_seq, 'attempts', attempts, 'charged', charged <> '{}',
             'requests', (select count(*) from model_requests where run_id = id),
             'endings', (select count(*) from seen where what = 'ending' and subject = id::text)
         )) from runs",
    );
    let mut stored: BTreeMap<String, Value> = serde_json::from_str(&stored).unwrap();
    let mut charged = 0;
    for outcome in outcomes {
        let Some((Run { id, .. }, page)) = &outcome.run else { continue };
        let row = stored.remove(id).unwrap_or_else(|| panic!("run {id} is lost, or two jobs were given it"));
        let seqs: Vec<_> =
            page["events"].as_array().unwrap().iter().map(|event| event["seq"].as_u64().unwrap()).collect();
        assert_eq!(seqs, Vec::from_iter(1..=row["events"].as_u64().unwrap()), "{row} {page}");
        assert!(row["ending"] == ending(page) && row["endings"] == 1, "{row} {page}");
        let must_pay = match ending(page) {
            "completed" => true,
            "client_cancel" if outcome.job.cancel_after.is_some() => row["requests"] != 0,
            "worker_lost" if row["attempts"] == 3 => false,
            _ => panic!("nothing explains this ending: {row} {page}"),
        };
        assert!(row["charged"] == must_pay && row["attempts"].as_u64() <= Some(3), "{row} {page}");
        charged += u32::from(must_pay);
    }
    assert_eq!(stored, BTreeMap::new(), "runs that no job knows of");
    charged
}

/// Each limit was reached, and never passed.
fn check_quotas(world: &World, size: &Size, outcomes: &[Outcome]) {
    let most_used = "select max(amount) from seen where what = 'used' and subject like 'account/%'";
    assert_eq!(number(world, most_used), size.runs_each);
    assert_eq!(number(world, "select max(amount) from seen where what = 'in flight'"), RUNS_IN_FLIGHT);
    for refused in outcomes.iter().filter(|outcome| outcome.run.is_none()) {
        let started =
            outcomes.iter().filter(|other| other.run.is_some() && other.job.tenant.secret == refused.job.tenant.secret);
        assert!(started.count() >= size.runs_each, "a job was refused while its tenant had quota");
    }
}

fn check_secrets<'a>(world: &World, processes: impl Iterator<Item = &'a Service>, outcomes: &[Outcome]) {
    let calls = world.model.calls();
    for call in &calls {
        assert_eq!(secrets_in(&call.raw).len(), 1, "{}", call.raw);
    }
    assert!(calls.iter().any(|call| call.tool_results().iter().any(|result| result.contains("secret-of"))));
    for outcome in outcomes {
        let page = outcome.run.iter().map(|(_, page)| page.to_string()).collect::<String>();
        assert!(secrets_in(&page).is_subset(&BTreeSet::from([outcome.job.tenant.secret.as_str()])), "{page}");
    }
    let in_anothers_transcript = "
        select run_id from transcript_events, regexp_matches(event_json, 'secret-of-([0-9]{3})', 'g') as found
        where 'tenant' || found[1]::integer || '/shop'
            <> (select repository from runs join agents on agents.id = agent_id where runs.id = run_id)";
    assert_eq!(world.service.sql(in_anothers_transcript), "");

    let logs: String = processes.map(Service::logs).collect();
    assert!(secrets_in(&logs).is_empty() && !logs.contains("panicked"));
    // Every job token begins with this.
    assert!(![logs, world.service.dump()].concat().contains("ghs_15368_"));
}
