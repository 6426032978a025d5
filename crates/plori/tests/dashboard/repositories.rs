//! A repository's pages: runs, memory, export, reset and deletion.

use plori_testkit::github::{Fault, Visibility};
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::ModelReply;
use plori_testkit::wait;
use serde_json::{Value, json};

use crate::support::{ASIDE, FINDING, NOTE, World, finding};

#[test]
fn edited_memory_is_what_the_next_review_reads() {
    let world = World::start();
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let run = world.review(&pull);
    let note = run.at(&format!("memory/{}", world.service.sql("SELECT id FROM memories")));

    owner.submit(&note, &[("note", "Use pytest.")]).has("Use pytest.").lacks(NOTE).has("By a maintainer");
    // At the limit, where a browser's CRLF must count as one character.
    let longest = format!("Cents\r\n{}", "é".repeat(494));
    owner.submit(&run.at("memory"), &[("note", &longest)]).has("The note is saved.");
    let too_long = format!("{longest}!");
    owner.post(&run.at("memory"), &[("note", &too_long)]).is(422).has("this one has 501").has("é!");
    owner.post(&note, &[("note", " ")]).is(422).has("cannot be empty");
    owner.submit(&format!("{note}/delete"), &[]).lacks("Use pytest.");

    let calls_before = world.model.count();
    world.review(&pull);
    let request = &world.model.calls()[calls_before].raw;
    assert!(request.contains("Cents") && !request.contains("pytest") && !request.contains(NOTE));
}

#[test]
fn a_repository_is_exported_reset_and_then_really_deleted() {
    let world = World::start();
    let pull = world.pull("octo/diary", Visibility::Private);
    let owner = world.claimed(pull.repository());
    let run = world.review(&pull);
    owner.get("/").has("99 runs left this month").has("Simplify the shipping rule").has("1 finding");
    let tokens = world.service.sql("SELECT to_char(input_tokens + output_tokens, 'FM999,999,999') FROM runs");
    owner.get("/usage").has("1 run in 30 days").has(&format!("{tokens} tokens in 30 days")).has("octo/diary");

    let export = owner.get(&run.at("export"));
    let records: Vec<Value> = export.body.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(records[0]["memory"][0], NOTE);
    assert_eq!(records[1]["result"]["findings"][0]["title"], FINDING);
    assert_eq!((records.len() - 2).to_string(), world.service.sql("SELECT count(*) FROM transcript_events"));
    export.has(ASIDE);

    assert_eq!(world.disks().len(), 1);
    owner.submit(&run.at("reset"), &[]).has("The workspace is reset.");
    wait::until("the old disk to go", || world.disks().is_empty().then_some(()));
    owner.get(&run.page()).has(FINDING);
    owner.get(&run.at("memory")).has(NOTE);

    world.endless_run(pull.repository());
    owner.post(&run.at("delete"), &[("confirm", "diary")]).is(422).has("Nothing was deleted.");
    owner.submit(&run.at("delete"), &[("confirm", "octo/diary")]).has("data is deleted.");
    wait::until("the run and the disk to go", || {
        (world.model.in_flight() == 0 && world.disks().is_empty()).then_some(())
    });
    let dump = world.service.dump();
    for trace in ["diary", "FREE_SHIPPING", FINDING, NOTE, ASIDE] {
        assert!(!dump.contains(trace), "{trace} is still stored");
    }
}

#[test]
fn a_run_that_gave_no_review_never_looks_clean() {
    let world = World::start();
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let run = world.review(&pull);
    let mut watching = owner.watch(&owner.get(&run.page()));

    world.github.inject("info/refs", 100, Fault::Status(404));
    owner.post(&run.at("reset"), &[]);
    assert_eq!(world.ended(&world.start_run(&pull))["status"], "failed");
    watching.until("event: changed");
    owner.get(&run.page()).has("This run failed").has("the review before").has(FINDING).lacks("No actionable findings");
}

#[test]
fn long_histories_and_transcripts_come_in_pages_that_miss_nothing() {
    let world = World::start();
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let run = world.review(&pull);
    // All at one instant, which is the hard case for paging by time.
    world.service.sql(
        "INSERT INTO runs (id, agent_id, session_id, idempotency_hash, command, title, head_sha, order_json, own_model,
             charged, owner, status, created_at, finished_at)
         SELECT gen_random_uuid(), agent_id, session_id, int4send(n), command, 'Older ' || n || '.', head_sha,
             order_json, false, '{}', owner, 'cancelled', now() - interval '1 day', now()
         FROM runs, generate_series(1, 70) n",
    );
    world.service.sql(&format!(
        "DELETE FROM transcript_events;
         INSERT INTO transcript_events SELECT '{0}', n, 1, json_build_object('type', 'notice', 'text', 'Event ' || n || '.')
         FROM generate_series(1, 450) n;
         UPDATE runs SET transcript_seq = 450 WHERE id = '{0}'",
        run.id,
    ));

    for (first, next, item, count) in [
        (format!("/agent/{}", run.agent), "\">Older runs", "Older", 70),
        (run.page(), "#steps\">Later events", "Event", 450),
    ] {
        let mut pages = vec![owner.get(&first).body];
        while let Some((before, _)) = pages.last().unwrap().split_once(next) {
            let address = before.rsplit_once('"').unwrap().1.replace("&#38;", "&").replace("&amp;", "&");
            pages.push(owner.get(&address).body);
        }
        assert_eq!(pages.len(), 3);
        let all = pages.concat();
        assert!((1..=count).all(|n| all.matches(&format!(">{item} {n}.<")).count() == 1), "{item}");
    }
}

#[test]
fn a_summary_and_a_dismissal_each_read_as_what_they_are() {
    let world = World::scripted(
        |call| match () {
            () if call.is_judge() => ModelReply::confirm(),
            () if call.has_tool("submit_review") => ModelReply::review(json!([finding()])),
            () => ModelReply::text("It **shortens** the rule."),
        },
        |service| service,
    );
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let run = world.review(&pull);
    let id = world.poll(&run)["result"]["findings"][0]["id"].as_str().unwrap().to_owned();
    let command = |comment: &str| {
        WorkflowRun::on_comment(&pull, "octo", comment).agent(world.service.url()).run().assert_outcome("succeeded");
        owner.get(&run.page())
    };

    command("/summary")
        .has("It <strong>shortens</strong> the rule.")
        .lacks("sub&")
        .has("the review before")
        .has(FINDING);
    command(&format!("/dismiss {id} intended")).has("Dismissed").has(FINDING).lacks("No actionable findings");
}
